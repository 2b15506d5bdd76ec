"""What can be said of an entity's history: exact counts, means and totals in round windows."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from hopstack.domains.temporal.aggregations import Aggregation
from hopstack.domains.temporal.events import Events
from hopstack.domains.temporal.narrow import Narrow
from hopstack.domains.temporal.point_in_time import LABELS, PointInTimeJoin
from hopstack.domains.temporal.waits import timed
from hopstack.features.block import Feature
from hopstack.features.measures import LATEST, Measure, Reach, Sample
from hopstack.graph.dataset import blanked
from hopstack.graph.tables import FeatureTable
from hopstack.runtime.store.rows import Matrix, dense
from hopstack.schema.times import ALWAYS, DAY
from hopstack.schema.words import plural, singular

_ROUND_SPANS = DAY * np.array([1 / 1440, 1 / 144, 1 / 24, 1 / 4, 1, 7, 30, 90, 365, 1095])
# Texts and far histories are slow to measure. Only so many are, of those that the answers follow.
_MOST_COSTLY, _LEAST_FIT = 10, 0.05
_DIGITS = 12


def of_own_row(sample: Sample, entity: Narrow, node: Narrow) -> Iterator[Measure]:
    dated = sample.task.dated
    assert dated is not None
    dataset, rows, times = sample.dataset, sample.rows, dated.times[sample.rows]
    table, name = replace(sample.task.table, times=dated.times), dataset.predicted
    if all(column in table.columns for column in entity.encoder.sources()):
        yield from sample.columns("labels", entity.encoder, table, rows)
    dates = dataset.dates(name)[dated.nodes[rows]]
    nodes = replace(blanked(dataset.nodes.take(dated.nodes[rows]), dates > times), times=times)
    yield from sample.columns(name, node.encoder, nodes, np.arange(len(rows)))
    ages = np.where((dates > ALWAYS) & (dates <= times), times - dates, np.nan)
    feature = Feature(f"time since the {singular(name)}'s date", name, None, "days since")
    yield Measure(feature, ages / DAY, "age", unit="duration")


def of_histories(
    sample: Sample,
    join: PointInTimeJoin,
    aggregations: dict[str, Aggregation],
    narrows: dict[str, dict[str, Narrow]],
) -> Iterator[Measure]:
    """`narrows` has the columns that the model reads of the "nodes" and "edges" of each type."""
    dataset = join.dataset
    for name, skipped in _worth_trying(sample, aggregations).items():
        aggregation, path = aggregations[name], _path(name, dataset.predicted)
        if not sample.wants(path):
            continue
        stream, asked, last = join.seen(aggregation)
        if not len(asked):
            stream = stream.emptied()
        windows = _Windows(aggregation, stream.events, asked, last, join.entities.times)
        for (kind, table), rows in stream.rows.items():
            reach = windows.reach(path, table or "labels", rows)
            found: list[tuple[Measure, set[str] | None]]
            if (kind, table) == LABELS:
                found = [(each, None) for each in _labels(sample, join, reach.rows)]
            else:
                narrow = narrows[kind][table]
                kept = narrow.kept[: aggregation.far_columns if kind == "nodes" else None]
                cells = (
                    dataset.node_types[table]
                    if kind == "nodes"
                    else timed(dataset, dataset.edge_types[table])
                )
                found = [*_columns(sample, replace(narrow, kept=kept), cells, reach, skipped)]
            for each, levels in found:
                yield from reach.summed_up(each, sample, levels)
        if aggregation.at == "edges":
            step = aggregation.last.outward[0]
            # Rows that point to a node are its events, and otherwise the edges are.
            table = (
                dataset.ends_of(step)[1] if dataset.is_to_one(dataset.reverse(step)) else step[0]
            )
            yield from windows.counts(path, table)


class _Windows:
    """The events that each entity sees in each span before its cutoff, as runs of them."""

    def __init__(
        self,
        aggregation: Aggregation,
        events: Events,
        asked: np.ndarray,
        last: np.ndarray,
        times: np.ndarray,
    ) -> None:
        self.events, self.asked, self.last, self.times = events, asked, last, times
        self.steps, self.first = len(aggregation.followed), events.firsts(last)
        faded = [span for span in aggregation.spans if span < np.inf]
        # Weights that fade over a span add up to as much as a window of that span.
        nearest = np.abs(np.log(np.divide.outer(faded, _ROUND_SPANS))).argmin(axis=1)
        spans = {*aggregation.windows} - {np.inf}
        spans |= {s for s in _ROUND_SPANS[nearest] if all(abs(s / w - 1) > 0.3 for w in spans)}
        since = {span: times[asked] - span for span in sorted(spans)}
        since |= {LATEST: events.times[last]} if faded and not self.steps else {}
        self.starts: dict[float | None, np.ndarray] = {None: self.first}
        for span, time in since.items():
            before = events.last_before(events.nodes[last], time)
            self.starts[span] = np.clip(before + 1, self.first, last + 1)
        # Events that nobody sees are never read.
        edges = np.bincount(self.first, minlength=(size := len(events.keys) + 1))
        self.seen = np.cumsum(edges - np.bincount(last + 1, minlength=size))[:-1] > 0
        self.places = np.append(0, self.seen.cumsum())
        self.reached = np.bincount(asked, minlength=len(times)).clip(1)

    def reach(self, path: str, table: str, rows: np.ndarray) -> Reach:
        """`rows` are those of each event in the table, or −1."""
        if len(self.starts) == 1 and (self.first == self.last).all():
            known, shape = rows[self.last] >= 0, (len(self.times), rows.max(initial=0) + 1)
            where = self.asked[known], rows[self.last][known]
            links = sparse.csr_array((np.ones(len(where[0])), where), shape)
            return Reach.along(path, table, links, self.steps)
        used = np.bincount(rows[self.seen] + 1, minlength=1) > 0
        used[0] = True
        places = used.cumsum()[rows[self.seen] + 1] - 1

        def totals(values: Matrix) -> list[np.ndarray]:
            return self._totals(np.append(0, values)[places])

        spans, found = [*self.starts], np.flatnonzero(used)[1:] - 1
        return Reach(path, table, found, totals, self.steps, spans=spans, of_levels=False)

    def counts(self, path: str, table: str) -> Iterator[Measure]:
        """Of the events and of their dates, and the time since the latest and since the first."""
        seen = np.flatnonzero(self.seen)
        reach = Reach(path, table, seen, self._totals, self.steps, spans=[*self.starts])
        yield from reach.counts()
        if len(self.starts) == 1:
            return
        if self.events.has_ties:
            yield from reach.counts(self.events.opens[seen])
        rows, rest = re.split(r"(?= (?:of|to|from|by) )|$", path.split(" ", 1)[-1], maxsplit=1)
        for word, which, events in (("last", "latest", self.last), ("first", "first", self.first)):
            then = self.events.times[events]
            dated, ages = self.asked[then > ALWAYS], (self.times[self.asked] - then)[then > ALWAYS]
            counts = np.bincount(dated, minlength=len(self.times))
            days = np.bincount(dated, ages / DAY, len(self.times)) / np.where(
                counts, counts, np.nan
            )
            event = f"{word} {singular(rows)}{rest}"
            feature = Feature(f"time since the {event}", table, None, f"days since the {which}")
            says = f"{event} ", " ago"
            yield Measure(feature, days, which, path, "duration", (), says, self.steps)

    def _totals(self, values: Matrix) -> list[np.ndarray]:
        """Of a value for each event that is seen. The nodes that are reached are averaged."""
        sums = np.append(0, np.cumsum(values, dtype=float))
        # What the other entities' events add to the rounding errors must not show.
        digits = _DIGITS - int(np.log10(np.abs(sums).max() or 1))
        ends = sums[self.places[self.last + 1]]
        totals = ((ends - sums[self.places[each]]).round(digits) for each in self.starts.values())
        return [np.bincount(self.asked, each, len(self.times)) / self.reached for each in totals]


def _worth_trying(
    sample: Sample, aggregations: dict[str, Aggregation]
) -> dict[str, set[str | None]]:
    """The histories to measure, each with the columns that are not worth reading.

    The labels of all are the same for every entity of a date, so they tell none apart.
    """
    inputs, names = sample.blocks.inputs, [k for k, e in aggregations.items() if e.at != "all"]
    if sample.wanted is not None:
        return {name: set() for name in names}
    table = dense(inputs.features[sample.rows])
    answers = (sample.answers - sample.answers.mean(axis=0)).astype(np.float32)
    # The squared correlation of each of the model's own columns with its answers.
    fits = np.square(table.T @ answers / len(table)).sum(axis=1)
    fits /= (table.var(axis=0) + 1e-3) * (answers.var(axis=0).sum() + 1e-30)
    best, costly = dict[tuple[str, str | None], float](), set()
    for group in (each for each in inputs.groups if each.name in names):
        for k in range(group.start, group.stop):
            key = group.name, inputs.columns[k].column
            best[key] = max(best.get(key, 0), fits[k])
            if group.section == "far" or f"{key[1]}: " in inputs.columns[k].name:
                costly.add(key)
    tried = sorted(costly, key=lambda key: (-best[key], str(key)))[:_MOST_COSTLY]
    skipped = costly - {key for key in tried if best[key] > _LEAST_FIT}
    kept = dict.fromkeys(name for name, column in best if (name, column) not in skipped)
    return {name: {column for of, column in skipped if of == name} for name in kept}


def _path(name: str, predicted: str) -> str:
    """An aggregation's name, as that of some rows."""
    name = name.replace("earlier labels of those that", f"the earlier {plural(predicted)} that")
    return name.replace("earlier labels of", "the earlier rows of").replace("r labels", "r rows")


def _columns(
    sample: Sample, narrow: Narrow, table: FeatureTable, reach: Reach, skipped: set[str | None]
) -> Iterator[tuple[Measure, set[str] | None]]:
    """Those that the model reads, each with the levels that it reads."""
    names = {*narrow.owners, *(name for each in narrow.amounts for name in each)}
    products = {" × ".join(each): each for each in narrow.amounts if len(each) > 1}
    kept = {column.name for column in narrow.columns(reach.table)}
    encodings = [each for each in narrow.encoder.encodings if each.name in names]
    encodings = [each for each in encodings if not skipped & {*each.sources}]
    encoder = replace(narrow.encoder, encodings=encodings)
    if any(sample.wants(reach.path, name) for name in products):
        sample = replace(sample, wanted=None)
    found = {}
    for each in sample.columns(reach.table, encoder, table, reach.rows, reach.path):
        column, found[each.family] = each.feature.column, each.values
        yield each, {v for v in each.levels if {f"{column} = {v}", f"{column}: {v}"} & kept}
    for name, factors in products.items():
        if all(each in found for each in factors):
            product = np.prod([found[each] for each in factors], axis=0)
            yield Measure(Feature(name, reach.table, name), product, name), None


def _labels(sample: Sample, join: PointInTimeJoin, rows: np.ndarray) -> Iterator[Measure]:
    name, (scaled, amounts) = sample.blocks.target.name, join.tables[LABELS]
    if amounts.columns:
        yield Measure(Feature(name, "labels", name), 1.0 * amounts.values[rows, 0], "labels")
        return
    classes = [each.name.removeprefix("label = ") for each in scaled.columns]
    found = Measure(Feature(name, "labels", name), scaled.values[rows], "labels", levels=classes)
    yield from found.flags({sample.positive} if sample.positive in classes else {*classes})
