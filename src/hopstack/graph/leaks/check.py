"""The one leak check, which every fit runs before it makes any feature."""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl

from hopstack.graph.data import Data
from hopstack.graph.labels import Labels
from hopstack.graph.leaks.giveaways import Truth
from hopstack.graph.leaks.label_copies import dated_copies, one_hot_copies
from hopstack.graph.leaks.missing_class import hiding_a_class, of_a_rare_class
from hopstack.graph.leaks.outcomes import LEANED_ON, Outcomes
from hopstack.graph.leaks.overwritten import overwritten
from hopstack.graph.leaks.profile import Profile
from hopstack.graph.leaks.readings import MORE, WIDEST_MATRIX, Reader, Reading, Source
from hopstack.graph.leaks.removal import sources_in, without
from hopstack.graph.leaks.sample import (
    FEWEST_OPEN,
    FEWEST_ROWS,
    MANY_OPEN,
    Sample,
    open_rows,
    seen_rows,
    times_of,
)
from hopstack.graph.leaks.set_by_labels import set_by_labels
from hopstack.runtime.messages import InputError, note_left_out
from hopstack.runtime.store.codec import stored
from hopstack.schema.times import ALWAYS
from hopstack.targets.classes import Classes

_LACKED = "which seems to be known only after the outcome"


@stored("leaks")
@dataclass(frozen=True, eq=False)
class Leaks:
    """What a fit left out, and what it leans on, which later rows must therefore have.

    Attributes:
        profiles: By the key of their reading.
        latest: The cutoff time of the last label that was learned from.
        count, checksum: Of the fit's rows and their ids, to tell the rows that were added since.
        dated_by: The column that gives the rows' ages in a job without `time`.
    """

    left_out: list[Source] = field(default_factory=list)
    profiles: dict[str, Profile] = field(default_factory=dict)
    latest: float = ALWAYS
    count: int = 0
    checksum: int = 0
    dated_by: str = ""

    @classmethod
    def of(cls, data: Data) -> Self:
        """Find them, and name each. A column whose type the user gave is none.

        Only the labels that a model may learn from are looked at.
        """
        task = data.task
        if (labels := task.labels) is None or not (seen := seen_rows(task, labels)).any():
            return cls()
        dated_by = next(iter(data.dates.own), "") if data.dates else ""
        check = _Check(data, labels, seen, dated_by)
        latest, checksum = float(times_of(task)[seen].max()), _checksum(task.table.ids)
        return cls(check.left_out, check.profiles(), latest, len(task), checksum, dated_by)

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
        asked = open_rows(task, self.latest)
        # The fit's own rows may come again without their labels, and would hide what the new lack.
        added = asked[asked >= self.count]
        if len(added) >= FEWEST_OPEN and _checksum(task.table.ids[: self.count]) == self.checksum:
            asked = added
        sample = Sample.to_predict(task, asked)
        # Variants of one molecule are one row.
        rows = pl.DataFrame({"id": task.table.ids.gather(sample.rows), "time": sample.times})
        if rows.n_unique() < FEWEST_OPEN:
            return
        found = [
            replace(each, keep_as=self.profiles[each.key].keep_as)
            for table in Reader(data.dataset, sample, only=self.profiles)
            for each in table
        ]
        dates = sample.dates(data.dataset.nodes, self.dated_by)
        lacked = {
            each.source: (each, lack)
            for each in found
            if (lack := self.profiles[each.key].lack(each, _compared(each, sample), dates))
        }
        if lacked:
            (first, lack), *more = lacked.values()
            others = ", ".join(str(each.source) for each, _ in more[:7])
            ignoring, keeping = _remedies(first, found, "predict anyway")
            raise InputError(
                f"The model relies on {first.source}, which is missing or different in the new "
                f"rows: {lack}. "
                + f"The same is true of {others}. " * bool(more)
                + "If it is filled in only after the outcome, the estimate is too high. Fit again "
                + f"{ignoring or 'without it'}, or with the rows to predict included in the "
                f"data.{keeping}"
            )


class _Check:
    """One run of it, which tells the user what it leaves out."""

    def __init__(self, data: Data, labels: Labels, seen: np.ndarray, dated_by: str) -> None:
        dataset, self.labels = data.dataset, labels
        self.left_out = [*one_hot_copies(data, labels.only(seen)), *_listed_in_config(data)]
        self.left_out = [*dict.fromkeys([*self.left_out, *dated_copies(data, labels, seen)])]
        self.left_out += _overwritten(data, seen, self.left_out)
        self.kept: dict[Reading, Profile] = {}
        # Those whose values the open rows lack, as they would if a class were rare among them.
        self.doubted: dict[Reading, tuple[Profile, str]] = {}
        # With dates, the labelled periods show how much the classes' shares vary.
        self.may_shift = data.task.dated is None and isinstance(labels.target, Classes)
        matrix, tables = dataset.nodes.features, [*dataset.tables, ("", data.task.table)]
        tries = sum(table.columns.width + 1 for _, table in tables)
        tries += 0 if matrix is None else min(matrix.shape[1], WIDEST_MATRIX)
        self.sample = sample = Sample.at_fit(data.task, labels, seen, tries)
        self.dates = sample.dates(dataset.nodes, dated_by)
        self.truths, outcomes = [*Truth.each_of(labels, sample, tries)], Outcomes(labels, sample)
        for found in Reader(dataset, sample, screen=outcomes.worth_reading):
            together = outcomes.together(found)
            for each in filter(self._remains, found):
                shared = together.get(each.source, 0)
                self._judge(each, Profile.of(each, outcomes, shared, self.dates))
        counts = any(each.aspect == MORE for each in self._leaned_on())
        if self.may_shift or (counts and isinstance(labels.target, Classes)):
            self._weigh_class_shares(outcomes, tries)

    def profiles(self) -> dict[str, Profile]:
        """Of what the model may lean on, and of the links that lead there."""
        leaned = self._leaned_on()
        ways = {e.path[: k + 1] for e in leaned if not e.shared for k in range(len(e.path))}
        links = [e for e in self.kept if e.source.kind == "link" and e.path in ways]
        # A later batch may well be all of one shop, and nothing could say so.
        return {
            each.key: replace(self.kept[each], values=None)
            if each.shared or each.keep_as is None
            else self.kept[each]
            for each in (*(link for link in links if not link.aspect), *leaned)
        }

    def _leaned_on(self) -> list[Reading]:
        return [k for k, each in self.kept.items() if each.lean >= LEANED_ON and self._remains(k)]

    def _remains(self, reading: Reading) -> bool:
        links = (Source("link", name, "") for name, _ in reading.path)
        return not any(source in self.left_out for source in (reading.source, *links))

    def _judge(self, reading: Reading, profile: Profile) -> None:
        compared = _compared(reading, self.sample)
        verdicts = (truth.verdict(reading, self.sample.awaited) for truth in self.truths)
        if verdict := next(filter(None, verdicts), None):
            self._leave_out(reading, f"which {verdict} {self.labels.name!r}")
        elif lack := profile.lack_of_cells(reading, compared, self.dates):
            self._leave_out(reading, f"{_LACKED}: {lack}")
        elif lack := profile.lack_of_values(reading, compared):
            if compared.sum() < MANY_OPEN:
                self._ask_about(reading, lack, compared)
            if self.may_shift and reading.source.kind != "link":
                self.doubted[reading] = profile, lack
            else:
                self._leave_out(reading, f"{_LACKED}: {lack}")
        elif profile.lean >= LEANED_ON or reading.source.kind == "link":
            self.kept[reading] = profile

    def _weigh_class_shares(self, outcomes: Outcomes, tries: int) -> None:
        honest = set(of_a_rare_class([*self.doubted], self._leaned_on(), outcomes, tries))
        for each in filter(self._remains, self.doubted):
            profile, lack = self.doubted[each]
            if each in honest:
                self.kept[each] = replace(profile, values=None)
            else:
                self._leave_out(each, f"{_LACKED}: {lack}")
        sign = (
            f"it suggests that one class of {self.labels.name!r} never occurs in the rows to "
            "predict"
        )
        for each, is_contradicted in hiding_a_class(self._leaned_on(), outcomes, tries):
            if not (self._remains(each) and (self.may_shift or each.aspect == MORE)):
                continue
            if is_contradicted:
                self._leave_out(
                    each, f"{_LACKED}: {sign}, while other columns suggest its usual share"
                )
            else:
                why = f"{sign}, and no other column confirms that"
                self._ask_about(each, why, self.sample.awaited)

    def _leave_out(self, reading: Reading, why: str) -> None:
        self.left_out.append(reading.source)
        note_left_out(
            "repaired", f"Left out {reading.source}, {why}.{_remedies(reading, self.kept)[1]}"
        )

    def _ask_about(self, reading: Reading, lack: str, is_open: np.ndarray) -> None:
        """Unless no option could give the answer."""
        ignoring, keeping = _remedies(reading, self.kept)
        if keeping:
            raise InputError(
                f"Cannot tell from {is_open.sum():,} rows to predict whether {reading.source} is "
                f"known before the outcome: {lack}. If it is filled in only afterwards, leave it "
                f"out {ignoring}.{keeping}"
            )


def without_leaks(data: Data) -> Data:
    return Leaks.of(data).removed_from(data)


def _overwritten(data: Data, seen: np.ndarray, known: list[Source]) -> list[Source]:
    dataset, entities = without(data, known).dataset, data.task.dated
    found = [*set_by_labels(dataset, data.task, seen)]
    share = data.parts.share if data.parts else 1
    found += overwritten(dataset, entities, seen, share) if entities is not None else []
    return announced(dict(found))


def announced(reasons: dict[Source, tuple[str, str]]) -> list[Source]:
    """Say why each is left out, and which `type` would keep it."""
    for source, (why, typed) in reasons.items():
        note_left_out(
            "repaired",
            f"Left out {source}, {why}." + f" To keep it, pass `type={typed!r}`." * bool(typed),
        )
    return [*reasons]


def _listed_in_config(data: Data) -> Iterator[Source]:
    for source in sources_in(data) if data.config.leaks else ():
        if (source.name or source.table) in data.config.leaks:
            note_left_out("repaired", f"Left out {source}, which the config file lists as a leak.")
            yield source


def _remedies(reading: Reading, found: Iterable[Reading], does: str = "keep it") -> tuple[str, str]:
    """How to leave it out and to keep it. A link goes by a column that was `found` beyond it."""
    beyond = (each for each in found if each.path == reading.path and reading.source.kind == "link")
    if (column := next((each for each in (reading, *beyond) if each.keep_as), None)) is None:
        return "", ""
    name, typed = (
        reading.source.name or column.source.table,
        f"{column.source.name}={column.keep_as}",
    )
    return f"with `ignore={name!r}`", f" To {does}, pass `type={typed!r}`."


def _compared(reading: Reading, sample: Sample) -> np.ndarray:
    """Rows that no table lists lack the cells of a table of labels. Else they are only idler."""
    return sample.is_open if reading.source.kind == "entities" else sample.listed


def _checksum(ids: pl.Series) -> int:
    return zlib.crc32(" ".join(ids.gather_every(1 + len(ids) // FEWEST_ROWS)).encode())
