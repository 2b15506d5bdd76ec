"""`Index`: dated data, encoded and sorted once. `History` then reads only a part of it."""

from collections.abc import Hashable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from hopstack.domains.temporal.aggregations import Aggregation
from hopstack.domains.temporal.choice import NODE
from hopstack.domains.temporal.events import Events
from hopstack.domains.temporal.featurizer import History
from hopstack.domains.temporal.narrow import Encoded, Named
from hopstack.domains.temporal.point_in_time import (
    LABELS,
    PointInTimeJoin,
    Shared,
    Stream,
    TableKey,
)
from hopstack.features.setup import Setup
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset, Step
from hopstack.graph.entities import DatedNodes
from hopstack.graph.tables import EdgeType, NodeType
from hopstack.graph.task import Task
from hopstack.online.cells import Unusual, nulls
from hopstack.online.dated.timeline import Growing, Marks, Timeline
from hopstack.online.engine import Ids
from hopstack.schema.times import ALWAYS

# A long history has a mark of its running sums after every so many events.
_BETWEEN_MARKS = 64
_NO_CELLS = pl.DataFrame()


class Index:
    """Nodes, edges and labels keep the numbers that the batch gave them, and new ones follow.

    Attributes:
        ids: Those of the node types that keys or questions name.
        timelines: Of each step that is followed, and of the labels of each aggregation.
        labelled: The time of each predicted node's latest label.
    """

    def __init__(self, history: History, data: Data, setup: Setup) -> None:
        dataset, entities = data.dataset, data.task.dated
        assert entities is not None
        self.history, self.nobody = history, entities.take(np.arange(0))
        join = history.join(dataset, data.task, setup, Shared()).of_only(np.arange(0))
        self.base = join.dataset
        self._dataset: Dataset | None = None
        self.dates = {name: Growing(dataset.dates(name)) for name in dataset.node_types}
        self.edges: dict[str, dict[str, Any]] = {
            name: {
                k: Growing(v)
                for k in ("starts", "ends", "times")
                if (v := getattr(each, k)) is not None
            }
            for name, each in self.base.edge_types.items()
        }
        self._empty = {k: each.take(np.arange(0)) for k, each in self.base.edge_types.items()}
        tables = join.tables | {
            NODE: history.node.transform(dataset.nodes, dataset.predicted, setup)
        }
        self.tables = {
            key: [(Growing(values), columns) for values, columns in each]
            for key, each in tables.items()
        }
        pointed_to = {each.target for each in dataset.edge_types.values()} | {dataset.predicted}
        self.ids = {
            name: Ids(each.ids, name)
            for name, each in dataset.node_types.items()
            if name != data.schema.events or data.schema.table or name in pointed_to
        }
        self.labelled = Growing(np.full(len(dataset.nodes), ALWAYS))
        np.maximum.at(self.labelled.rows, join.nodes[join.nodes >= 0], join.times[join.nodes >= 0])
        self.latest_label = join.times.max(initial=ALWAYS)
        self.steps = {self._key(*each): each for each in self._steps()}
        self.timelines: dict[Hashable, Timeline] = {
            key: Timeline(join.edges(*each)) for key, each in self.steps.items()
        }
        self.of_labels = [each for each in history.aggregations.values() if each.at != "edges"]
        self.timelines |= {id(each): Timeline(join.stream_of(each)) for each in self.of_labels}
        self.join(self.dataset, self.nobody).mark_long_histories()

    @property
    def dataset(self) -> Dataset:
        """With all the nodes, edges and times, and no id or cell."""
        if self._dataset is None:
            node_types = {
                name: NodeType(
                    nulls(dates.size),
                    columns=_NO_CELLS,
                    times=dates.rows,
                    inherits=self.base.node_types[name].inherits,
                )
                for name, dates in self.dates.items()
            }
            edge_types = {
                name: replace(
                    self._empty[name], weights=None, **{k: v.rows for k, v in parts.items()}
                )
                for name, parts in self.edges.items()
            }
            self._dataset = replace(self.base, node_types=node_types, edge_types=edge_types)
        return self._dataset

    def encoded(self, key: TableKey, whole: bool = True) -> Encoded:
        width = None if whole else 0
        return Encoded(*(Named(v.rows[:, :width], names[:width]) for v, names in self.tables[key]))

    def join(self, dataset: Dataset, entities: DatedNodes, whole: bool = True) -> "IndexedJoin":
        """Unless it is `whole`, it only finds events, and has no columns but the labels'."""
        tables = {key: self.encoded(key, whole or key == LABELS) for key in self.tables}
        parts = entities.nodes, entities.times, tables, self.history.settles_ties, Shared()
        return IndexedJoin(dataset, entities, *parts, index=self)

    def timeline(self, step: Step, first: bool) -> Timeline:
        return self.timelines[self._key(step, first)]

    def timeline_of(self, each: Aggregation) -> Timeline:
        if each.at != "edges":
            return self.timelines[id(each)]
        return self.timeline(each.last.outward[0], not each.followed)

    def add_rows(self, key: TableKey, encoded: Encoded, undo: ExitStack) -> None:
        for (rows, _), (values, _) in zip(self.tables[key], encoded, strict=True):
            rows.extend(values, undo)

    def add_nodes(self, name: str, times: np.ndarray, undo: ExitStack) -> None:
        self._changes(undo)
        self.dates[name].extend(times, undo)
        if name == self.base.predicted:
            self.labelled.extend(np.full(len(times), ALWAYS), undo)

    def add_edges(self, added: dict[str, EdgeType], old: dict[str, int], undo: ExitStack) -> None:
        """Once their ends are there. `old` says how many nodes of each type were there before."""
        new = replace(self.dataset, edge_types=self._empty | added)
        join = PointInTimeJoin(
            new, self.nobody, self.nobody.nodes, self.nobody.times, {}, True, Shared()
        )
        for key, (step, first) in self.steps.items():
            if step[0] in added:
                stream = join.edges(step, first)
                self._check_labels_stay(key, stream.events, old[new.ends_of(step)[0]])
                rows = stream.rows["edges", step[0]] + self.edges[step[0]]["starts"].size
                self.timelines[key].extend(
                    stream._replace(rows=stream.rows | {("edges", step[0]): rows}), undo
                )
        self._changes(undo)
        for name, edges in added.items():
            for part, rows in self.edges[name].items():
                rows.extend(getattr(edges, part), undo)

    def add_labels(
        self, nodes: np.ndarray, labels: Encoded, are_new: bool, undo: ExitStack
    ) -> None:
        """Of new nodes, as of their own dates. Unless they `are_new`, all the labels hold them."""
        times, first = self.dates[self.base.predicted].rows[nodes], self.tables[LABELS][0][0].size
        self.labelled.rows[nodes] = times
        undo.callback(setattr, self, "latest_label", self.latest_label)
        self.latest_label = max(self.latest_label, times.max())
        self.add_rows(LABELS, labels, undo)
        join = replace(self.join(self.dataset, self.nobody), nodes=nodes, times=times)
        for each in (each for each in self.of_labels if are_new or each.at != "all"):
            stream = join.stream_of(each)
            self.timeline_of(each).extend(
                stream._replace(rows={LABELS: stream.rows[LABELS] + first}), undo
            )

    def _changes(self, undo: ExitStack) -> None:
        undo.callback(setattr, self, "_dataset", self._dataset)
        self._dataset = None

    def _check_labels_stay(self, key: Hashable, events: Events, old: int) -> None:
        """A label counts for the node that its metapath led to, which a late edge may change."""
        for each in (each for each in self.of_labels if each.at == "shared"):
            for length, step in enumerate(each.metapath.outward):
                latest = self.latest_label
                if self._key(step, not length) == key:
                    latest = latest if length else self.labelled.rows[events.nodes]
                    if ((events.nodes < old) & (events.times <= latest) & (latest > ALWAYS)).any():
                        raise Unusual

    def _key(self, step: Step, first: bool) -> tuple[Step, bool]:
        return step, first and self.nobody.own_rows and self.base.edge_types[step[0]].times is None

    def _steps(self) -> Iterator[tuple[Step, bool]]:
        """Those that are followed, and the keys by which ties among their far ends are settled."""
        edge_types = self.base.edge_types
        for each in self.history.aggregations.values():
            for length, step in enumerate([*each.metapath.outward, *each.last.outward]):
                yield step, not length
            ends = {edge_types[name].source for name, back in each.metapath.outward if back}
            keys = (k for k, e in edge_types.items() if e.source in ends and e.times is None)
            yield from (((name, False), False) for name in keys)


@dataclass(frozen=True, eq=False, kw_only=True)
class IndexedJoin(PointInTimeJoin):
    """Its streams have only the events that its entities reach, from the latest mark on."""

    index: Index
    _resumed: dict[int, Marks] = field(default_factory=dict)

    def mark_long_histories(self) -> None:
        for each in filter(self._is_resumable, self.index.history.aggregations.values()):
            nodes = np.flatnonzero(
                np.diff(self.index.timeline_of(each).starts) > 2 * _BETWEEN_MARKS
            )
            stream = self._events_of(each, nodes, np.full(len(nodes), np.inf), summed=True)
            next(self._faded(each, stream, np.arange(0), np.zeros(0)))

    def _latest(
        self, step: Step, first: bool, nodes: np.ndarray, limits: np.ndarray, count: int
    ) -> Stream:
        timeline, spans = self.index.timeline(step, first), _spans(nodes, limits)
        return timeline.stream({k: timeline.between(k, *span, count) for k, span in spans.items()})

    def _events_of(
        self, aggregation: Aggregation, nodes: np.ndarray, limits: np.ndarray, summed: bool
    ) -> Stream:
        timeline, places, blanks = self.index.timeline_of(aggregation), {}, []
        resumes = summed and self._is_resumable(aggregation)
        self._resumed.clear()
        for node, (earliest, latest) in _spans(nodes, limits).items():
            start, marks = ALWAYS, timeline.marks.get(node, {}).get(id(aggregation))
            if resumes and marks and len((marks := marks.before(earliest)).times):
                # One blank keeps the time of the node's first event, and one takes the mark's sums.
                blanks += [(node, timeline.first_time(node)), (node, marks.times[-1])]
                self._resumed[node], start = marks, np.nextafter(marks.times[-1], np.inf)
            places[node] = timeline.between(node, start, latest)
        return timeline.stream(places, blanks)

    def _running(
        self, aggregation: Aggregation, events: Events, values: np.ndarray
    ) -> Iterator[np.ndarray]:
        """The same steps from the same sums as in the batch, and so the same bits."""
        nodes, marks = np.array([*self._resumed], int), [*self._resumed.values()]
        if not marks:
            found = [*super()._running(aggregation, events, values)]
        else:
            blanks = events.nodes.searchsorted(nodes)
            sums, found = np.array([each.sums[-1] for each in marks]), []
            values[events.moments[blanks]] = 0
            for place, span in enumerate(aggregation.spans):
                values[events.moments[blanks + 1]] = sums[:, place]
                found.append(events.running(values, span))
            values[events.moments[blanks + 1]] = sums[:, -1]
        if len(events.nodes) > 2 * _BETWEEN_MARKS and self._is_resumable(aggregation):
            self._mark(aggregation, events, [*found, values])
        return iter(found)

    def _mark(self, aggregation: Aggregation, events: Events, sums: list[np.ndarray]) -> None:
        timeline = self.index.timeline_of(aggregation)
        nodes, firsts, counts = np.unique(events.nodes, return_index=True, return_counts=True)
        for k in np.flatnonzero(counts > 2 * _BETWEEN_MARKS):
            places = np.arange(firsts[k] + counts[k] - 1, firsts[k] + 1, -_BETWEEN_MARKS)
            times, distinct = np.unique(events.times[places], return_index=True)
            moments, known = events.moments[places[distinct]], timeline.marks.get(nodes[k], {})
            found = Marks(times, np.stack([each[moments] for each in sums], axis=1))
            if (old := known.get(id(aggregation))) and len(old.times):
                later = times > old.times[-1]
                found = Marks(
                    *(np.concatenate([a, b[later]]) for a, b in zip(old, found, strict=True))
                )
            timeline.marks[int(nodes[k])] = known | {id(aggregation): found}

    def _is_resumable(self, each: Aggregation) -> bool:
        """Marks hold faded sums. Totals in windows need the events themselves."""
        totals = each.windows and (each.at == "edges" or self.tables[LABELS].amounts.columns)
        return not totals and bool(each.followed or self.settles_ties)

    def _ranked(self, step: Step, far: np.ndarray) -> np.ndarray:
        nodes, places = np.unique(far, return_inverse=True)
        return self._ranks(step, nodes)[places]

    def _leaving(self, edge_type: str, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        timeline = self.index.timeline((edge_type, False), first=False)
        owners, places = timeline.all_of(nodes)
        return owners, timeline.far.rows[places]

    def _by_id(self, node_type: str, nodes: np.ndarray) -> np.ndarray:
        ids = self.index.ids.get(node_type)
        texts = [ids.texts[node] if ids else str(node) for node in nodes.tolist()]
        ranks = {text: rank for rank, text in enumerate(sorted({*texts}), 1)}
        return np.array([ranks[text] for text in texts], np.uint32)


@dataclass(frozen=True, eq=False, kw_only=True)
class IndexedHistory(History):
    """The fit's own featurizer, on an `index` of the data."""

    index: Index

    def join(self, dataset: Dataset, task: Task, setup: Setup, made: Shared) -> PointInTimeJoin:
        assert task.dated is not None
        return self.index.join(
            dataset, task.dated, self.node_types is self.index.history.node_types
        )

    def _warn(self, dataset: Dataset, task: Task) -> None:
        """That was done when the data was read."""

    def _of_nodes(
        self, dataset: Dataset, entities: DatedNodes, setup: Setup, made: Shared
    ) -> Named:
        if self.node.has_waits and dataset.nodes.columns.width:
            return super()._of_nodes(dataset, entities, setup, made)
        values, columns = self.index.encoded(NODE).scaled
        return Named(values[entities.nodes], columns)


def _spans(nodes: np.ndarray, limits: np.ndarray) -> dict[int, tuple[float, float]]:
    """Each node's earliest and latest limit."""
    found: dict[int, tuple[float, float]] = {}
    for node, limit in zip(nodes.tolist(), limits.tolist(), strict=True):
        earliest, latest = found.get(node, (limit, limit))
        found[node] = min(earliest, limit), max(latest, limit)
    found.pop(-1, None)
    return found
