"""The one leak check, which every fit runs before it makes any feature."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from hopstack.graph.data import Data
from hopstack.graph.labels import Labels
from hopstack.graph.leaks.giveaways import Truth, is_sorted
from hopstack.graph.leaks.one_hot import one_hot_copies
from hopstack.graph.leaks.profile import FEWEST_OPEN, LEANED_ON, MANY_OPEN, Outcomes, Profile
from hopstack.graph.leaks.readings import WIDEST_MATRIX, Reading, Source, readings
from hopstack.graph.leaks.removal import without
from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError, listed, note
from hopstack.runtime.store.codec import stored
from hopstack.schema.cells import as_text
from hopstack.schema.guesses import Guess
from hopstack.schema.table import COLUMN_TYPES
from hopstack.schema.times import ALWAYS
from hopstack.targets.categorical import class_keys

# The sample of labelled rows is smaller where there are many columns. That of open ones is half.
_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 2_000, 20_000, 1_000_000
# As many as a dated model learns from.
_LATEST, _PERIODS = 50_000, 8


@stored("leaks")
@dataclass(frozen=True, eq=False)
class Leaks:
    """What a fit left out, and what it leans on, which later rows must therefore have.

    Attributes:
        profiles: By the key of their reading.
        latest: The cutoff time of the last label that was learned from.
        count, checksum: Of the fit's rows and their ids, to tell the rows that were added since.
    """

    left_out: list[Source] = field(default_factory=list)
    profiles: dict[str, Profile] = field(default_factory=dict)
    latest: float = ALWAYS
    count: int = 0
    checksum: int = 0

    @classmethod
    def of(cls, data: Data) -> Self:
        """Find them, and name each. A column whose type the user gave is none.

        Only the labels that a model may learn from are looked at.
        """
        task, dataset = data.task, data.dataset
        if (labels := task.labels) is None or not (seen := _seen(task, labels)).any():
            return cls()
        left_out = [*_one_hot(data, labels.only(seen)), *_dated_copies(data, labels, seen)]
        rows, times = np.flatnonzero(seen), _times(task)
        latest = float(times[rows].max())
        if task.dated is not None:
            rows = rows[times[rows] >= np.sort(times[rows])[-_LATEST:][0]]
        matrix = dataset.nodes.features
        tries = sum(table.columns.width + 1 for _, table in [*dataset.tables, ("", task.table)])
        tries += 0 if matrix is None else min(matrix.shape[1], WIDEST_MATRIX)
        count = int(np.clip(_MOST_CELLS // tries, _FEWEST_ROWS, _MOST_ROWS))
        asked = _some(_open_rows(task, latest), count // 2)
        rows = _some(rows, count)
        if not (labels.target.sampled or task.dated):  # They may be too rare for a sample.
            rows = np.union1d(rows, _some(np.flatnonzero(seen & labels.known), count // 10))
        sample = np.union1d(rows, asked)
        labelled, is_open, times = np.isin(sample, rows), np.isin(sample, asked), times[sample]
        # A test row's outcome has happened, so it does not show that a column is there before.
        awaited = is_open & ~_test_rows(task)[sample]
        truths = [*Truth.each_of(labels, sample, labelled, tries)]
        outcomes, profiles = Outcomes(labels, sample, labelled), {}
        periods, made = _periods(times, labelled), _made_rows(task)[sample]

        def is_gone(each: Reading) -> bool:
            links = (Source("link", name, "") for name, _ in each.path)
            return any(source in left_out for source in (each.source, *links))

        for found in readings(dataset, task, sample):
            together = outcomes.explained_together(found, times)
            for each in (each for each in found if not is_gone(each)):
                by_value = _has_values_of_its_own(each, times, labelled)
                profile = Profile.of(each, outcomes, together.get(each.source, 0), by_value)
                profile, compared = profile.over_time(each, periods), _compared(each, is_open, made)
                verdicts = filter(None, (truth.verdict(each, awaited) for truth in truths))
                if verdict := next(verdicts, None):
                    why = f", which {verdict} {labels.name!r}"
                elif lack := profile.lack(each, compared):
                    if compared.sum() < MANY_OPEN and not profile.lack_of_cells(each, compared):
                        _ask_about(each, lack, int(compared.sum()))
                    why = f", which the rows to predict lack: {lack}"
                else:
                    if profile.lean >= LEANED_ON:
                        # A later batch may well be all of one shop, and nothing could say so.
                        bare = each.shared or each.keep_as is None
                        profiles[each.key] = replace(profile, values=None) if bare else profile
                    continue
                left_out.append(each.source)
                note("repaired", f"Left out {each.source}{why}.{_keeping(each, 'keeps it')}")
        kept = {key: each for key, each in profiles.items() if each.source not in left_out}
        return cls(left_out, kept, latest, len(task), _checksum(task.table.ids))

    def removed_from(self, data: Data) -> Data:
        return without(data, self.left_out)

    def among(self, columns: set[str]) -> Self:
        """With the profiles of links, of matrices and of these columns only."""
        profiles = {
            key: each
            for key, each in self.profiles.items()
            if each.source.kind in ("link", "matrix") or each.source.column in columns
        }
        return replace(self, profiles=profiles)

    def require(self, data: Data) -> None:
        """Refuse rows that lack what the model leans on, since its estimate is not for them."""
        if not self.profiles:
            return
        task = data.task
        asked = _open_rows(task, self.latest)
        # The fit's own rows may come again without their labels, and would hide what the new lack.
        added = asked[asked >= self.count]
        if len(added) >= FEWEST_OPEN and _checksum(task.table.ids[: self.count]) == self.checksum:
            asked = added
        sample = _some(asked, _FEWEST_ROWS)
        # Variants of one molecule are one row.
        rows = pl.DataFrame({"id": task.table.ids.gather(sample), "time": _times(task)[sample]})
        if rows.n_unique() < FEWEST_OPEN:
            return
        everyone, made = np.ones(len(sample), bool), _made_rows(task)[sample]
        lacked = {
            each.source: (each, lack)
            for found in readings(data.dataset, task, sample, self.profiles)
            for each in found
            if (lack := self.profiles[each.key].lack(each, _compared(each, everyone, made)))
        }
        if lacked:
            (first, lack), *more = lacked.values()
            others = ", ".join(str(each.source) for each, _ in more[:7])
            named = first.keep_as is not None
            raise InputError(
                f"The model leans on {first.source}, which these rows lack: {lack}. "
                + f"So it is with {others}. " * bool(more)
                + "If it is filled only after the event, the estimate is false: fit again "
                + (f"with `ignore={first.source.name!r}`" if named else "without it")
                + ", or with these rows among the data."
                + _keeping(first, "scores them as they are")
            )


def without_leaks(data: Data) -> Data:
    return Leaks.of(data).removed_from(data)


def _keeping(reading: Reading, does: str) -> str:
    typed = f"{reading.source.name}={reading.keep_as}"
    return f" `type={typed!r}` {does}." if reading.keep_as else ""


def _ask_about(reading: Reading, lack: str, count: int) -> None:
    if reading.keep_as:
        raise InputError(
            f"Cannot tell from {count} rows to predict whether {reading.source} is known before "
            f"the label: {lack}. If it is set only after the event, leave it out with "
            f"`ignore={reading.source.name!r}`.{_keeping(reading, 'keeps it')}"
        )


def _made_rows(task: Task) -> np.ndarray:
    """Those that `at`, or the end of the data, made of every node."""
    return _times(task) == (np.inf if task.dated is None else task.dated.at)


def _compared(reading: Reading, is_open: np.ndarray, made: np.ndarray) -> np.ndarray:
    """Made rows lack the cells of a table of labels. Else they differ only in being idler."""
    return is_open if reading.source.kind == "entities" else is_open & ~made


def _periods(times: np.ndarray, labelled: np.ndarray) -> list[np.ndarray]:
    """The labelled rows, in about equal parts by date. Without dates there are none."""
    if (count := min(_PERIODS, labelled.sum() // MANY_OPEN)) < 2 or times.max() == ALWAYS:
        return []
    starts = np.sort(times[labelled])[:: labelled.sum() // count][1:count]
    period = np.searchsorted(starts, times, "right")
    found = [labelled & (period == each) for each in np.unique(period[labelled])]
    return found if len(found) > 1 else []


def _checksum(ids: pl.Series) -> int:
    return zlib.crc32(" ".join(ids.gather_every(1 + len(ids) // _FEWEST_ROWS)).encode())


def _times(task: Task) -> np.ndarray:
    return np.full(len(task), ALWAYS) if task.dated is None else task.dated.times


def _test_rows(task: Task) -> np.ndarray:
    return task.splits[0].test if task.splits else np.zeros(len(task), bool)


def _seen(task: Task, labels: Labels) -> np.ndarray:
    """The rows to learn from. Positives are set against all the other rows."""
    if labels.target.sampled:
        return task.trainable
    return ~_test_rows(task) & (_times(task) < task.cutoff)


def _open_rows(task: Task, latest: float) -> np.ndarray:
    """The rows to predict: those without a label, the later ones if dated, or else a test's."""
    if task.dated is None and task.labels is not None and not task.labels.target.sampled:
        return np.zeros(0, int)  # That positives have what the rest lack is what makes a feature.
    test, answerable = _test_rows(task), task.entities.answerable
    unlabelled = ~task.known & ~test & task.asked & answerable
    later = _times(task) >= latest
    choices = (unlabelled & later, unlabelled, (unlabelled | test) & answerable)
    if later.all() or not (unlabelled & later).any():
        return np.flatnonzero(next((c for c in choices if c.sum() >= FEWEST_OPEN), choices[2]))
    return np.flatnonzero(choices[0])


def _some(rows: np.ndarray, most: int) -> np.ndarray:
    """At random, since a stride could fall in step with the table."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _has_values_of_its_own(reading: Reading, times: np.ndarray, labelled: np.ndarray) -> bool:
    """Rows to predict may well agree in what goes by the date, or what a far hub has."""
    if reading.shared and len(reading.path) > 1:
        return False
    if times.max() == ALWAYS:
        return True
    seen = labelled[reading.owners]
    cells = pl.DataFrame({"time": times[reading.owners[seen]], "code": reading.codes[seen]})
    one_for_a_date = 2 * cells.n_unique() == 2 * cells["time"].n_unique() < len(cells)
    in_order = cells.sort("time", maintain_order=True)["code"].to_numpy()
    return not (one_for_a_date or is_sorted(in_order))


def _one_hot(data: Data, labels: Labels) -> list[Source]:
    nodes, dated = data.dataset.nodes, data.task.dated
    if not (data.task.entities.share_ids or (dated is not None and dated.own_rows)):
        return []
    told = [name for name, kind in nodes.column_types.items() if kind in COLUMN_TYPES]
    found = one_hot_copies(nodes.columns, labels.take(np.arange(len(nodes))))
    if copies := [name for name in found if name not in told]:
        Guess.LABEL_COPIES.say(len(copies), names=listed(copies), label=labels.name)
    return [Source("nodes", "", name) for name in copies]


def _dated_copies(data: Data, labels: Labels, seen: np.ndarray) -> Iterator[Source]:
    """A table that repeats the dated labels would show each before its horizon has passed."""
    if data.task.dated is None:
        return

    def counts(times: np.ndarray, cells: pl.Series) -> pl.DataFrame:
        pairs = pl.DataFrame({"time": times, "label": class_keys(as_text(cells))})
        return pairs.drop_nulls().group_by(pl.all()).len()

    rows, dataset = np.flatnonzero(seen & labels.known), data.dataset
    ours = counts(data.task.dated.times[rows], labels.target.text(labels.values[rows]))
    for kind, tables in (("other nodes", dataset.other_node_types), ("edges", dataset.edge_types)):
        for name, table in tables.items():
            for column in table.columns:
                if table.column_types.get(column.name) in COLUMN_TYPES:
                    continue
                if table.times is None or column.name.casefold() != labels.name.casefold():
                    continue
                same = ours.join(counts(table.times, column), on=ours.columns, how="semi")
                if 2 * same["len"].sum() > ours["len"].sum():
                    yield (source := Source(kind, name, column.name))
                    note("repaired", f"Left out {source}, which repeats the labels.")
