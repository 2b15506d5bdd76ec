"""The point-in-time join: the columns of each `Aggregation`, as of each entity's cutoff time."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.domains.temporal.aggregations import Aggregation
from hopstack.domains.temporal.events import Events, digests, fading
from hopstack.domains.temporal.narrow import Encoded, Named
from hopstack.domains.temporal.totals import totals
from hopstack.features.block import Feature, aggregated
from hopstack.graph.dataset import Dataset, Step
from hopstack.graph.entities import DatedNodes
from hopstack.schema.times import ALWAYS, span_in_words
from hopstack.schema.words import plural

# The weight of an imagined typical event, towards which a faded history's means return.
_IMAGINED = 0.05
# An event that is this many of the longest span old is as good as none.
_OLDEST = 8
# So many more than an entity's latest few events are taken, so as not to part tied ones.
_MOST_TIED = 64

TableKey = tuple[Literal["nodes", "edges", "labels", "own"], str]
LABELS: TableKey = ("labels", "")


class Stream(NamedTuple):
    """Events, and in their order the node that each leads to, and its row of each table or −1."""

    events: Events
    far: np.ndarray
    rows: dict[TableKey, np.ndarray]

    def emptied(self) -> Self:
        none = self.far[:0]
        return type(self)(Events.of(none, np.zeros(0)), none, dict.fromkeys(self.rows, none))

    def carried(
        self, tables: dict[TableKey, Named], far_columns: int, gap: float
    ) -> Iterator[tuple[Feature, np.ndarray]]:
        """Each column of its tables, with a value for each event."""
        for key, rows in self.rows.items():
            (values, columns), gaps = tables[key], np.flatnonzero(rows < 0)
            for place, column in enumerate(columns[:far_columns] if key[0] == "nodes" else columns):
                found = values[:, place][rows] if len(values) else np.empty(len(rows), np.float32)
                found[gaps] = gap
                yield column, found


@dataclass(frozen=True, eq=False)
class Shared:
    """What a fit's joins of one dataset make only once.

    Attributes:
        streams: By their step, and by whether it leaves an entity's own row.
        tables: Those that have been encoded already.
    """

    streams: dict[tuple[Step, bool], Stream] = field(default_factory=dict)
    tables: dict[TableKey, Encoded] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class PointInTimeJoin:
    """`nodes` and `times` are those of the `entities`, and then those of the earlier labels.

    It works on whole streams of events. A scorer, which has an index, overrides the methods that
    are told which nodes are wanted, and gives only their events.

    Attributes:
        tables: The columns of each node type, of each edge type, and of the labels.
        settles_ties: Whether events of one time are taken by what they hold, and not as they came.
    """

    dataset: Dataset
    entities: DatedNodes
    nodes: np.ndarray
    times: np.ndarray
    tables: dict[TableKey, Encoded]
    settles_ties: bool
    shared: Shared
    _made: dict[Hashable, Any] = field(default_factory=dict)

    def columns(self, aggregation: Aggregation) -> Named:
        """For each span a count and the means, the ages, and the totals. Nodes are averaged."""
        # Those that reach no event keep zeros, so the rest need be worked out only where one is.
        stream, asked, last = self.seen(aggregation, summed=True)
        if not len(asked):
            stream = stream.emptied()
        found = [*self._faded(aggregation, stream, last, self.times[asked])]
        if aggregation.windows:
            found += self._totals(aggregation, stream, last, self.times[asked])
        values = np.empty((len(self.entities), len(found)), np.float32, order="F")
        for column, (_, each) in zip(values.T, found, strict=True):
            column[:] = np.bincount(asked, each, len(values))
        values *= 1 / np.bincount(asked, minlength=len(values)).clip(1).astype(np.float32)[:, None]
        return Named(values, [column for column, _ in found])

    def _faded(
        self, aggregation: Aggregation, stream: Stream, last: np.ndarray, now: np.ndarray
    ) -> Iterator[tuple[Feature, np.ndarray]]:
        """Each column, for those who see the events up to the `last` as of `now`."""
        events, table = stream.events, aggregation.table
        scaled = {key: self.tables[key].scaled for key in stream.rows}
        moments, then = events.moments[last], events.times[last]
        names, lasts, sums = [], [], [events.by_moment(np.ones(len(events.keys), np.float32))]
        for name, each in stream.carried(scaled, aggregation.far_columns, 0):
            names.append(name)
            lasts.append(each[last])
            sums.append(events.by_moment(each))
        values = np.array(sums).T
        running, of_means = self._running(aggregation, events, values), aggregated(names, "mean")
        for span in aggregation.spans:
            faded = next(running).T.take(moments, axis=1) * fading(then, now, span)
            over = f" over {span_in_words(span)}" if span < np.inf else ""
            yield Feature(f"count{over}", table, None, "count", span), np.log1p(faded[0])
            means = faded[1:] / (faded[0] + _IMAGINED)
            for mean, each in zip(of_means, means, strict=True):
                yield Feature(mean.name + over, *mean[1:4], span), each
        if len(aggregation.spans) == 1:
            return
        oldest = _OLDEST * max(span for span in aggregation.spans if span < np.inf)
        for age, times in {"recency": then, "newness": events.times[events.firsts(last)]}.items():
            yield Feature(age, table, None, age), _freshness(times, now, oldest)
        if not aggregation.followed:
            latest = (values[moments, 1:] / values[moments, :1]).T if self.settles_ties else lasts
            yield from zip(aggregated(names, "latest"), latest, strict=True)

    def _running(
        self, aggregation: Aggregation, events: Events, values: np.ndarray
    ) -> Iterator[np.ndarray]:
        """For each span, the faded sums at each moment."""
        return (events.running(values, span) for span in aggregation.spans)

    def _totals(
        self, aggregation: Aggregation, stream: Stream, last: np.ndarray, now: np.ndarray
    ) -> Iterator[tuple[Feature, np.ndarray]]:
        events, table, counted = stream.events, aggregation.table, dict[Feature, np.ndarray]()
        for step in aggregation.last.outward:
            counted[Feature("count", table, None, "total")] = np.ones(len(stream.far), np.float32)
            counted[Feature("distinct dates", table, None, "distinct")] = events.opens
            if aggregation.counts_far_ends:
                name = f"distinct {plural(self.dataset.ends_of(step)[1])}, first seen"
                pairs = pl.Series(events.nodes.astype(np.int64) << 32 | stream.far)
                counted[Feature(name, table, None, "distinct")] = (
                    pairs.is_first_distinct().to_numpy()
                )
        amounts = {key: self.tables[key].amounts for key in stream.rows}
        carried = dict(stream.carried(amounts, aggregation.far_columns, np.nan))
        return totals(aggregation, events, last, now, counted, carried)

    def of_only(self, rows: np.ndarray) -> Self:
        """For these entities, with the same earlier labels."""
        kept = np.append(rows, np.arange(len(self.entities), len(self.nodes)))
        entities = self.entities.take(rows)
        return replace(self, entities=entities, nodes=self.nodes[kept], times=self.times[kept])

    def seen(
        self, aggregation: Aggregation, summed: bool = False
    ) -> tuple[Stream, np.ndarray, np.ndarray]:
        """Its events, and entities with the latest that they see of each node that they reach.

        If they are only to be `summed`, the early ones may have been summed already.
        """
        reached = self._reached(aggregation)
        asked, places = np.nonzero(reached[: len(self.entities)] >= 0)
        limits = self._limits(aggregation, len(aggregation.followed) + 1)[asked]
        stream = self._events_of(aggregation, reached[asked, places], limits, summed)
        found = stream.events.last_before(reached[asked, places], limits)
        return stream, asked[found >= 0], found[found >= 0]

    def tables_of(self, aggregation: Aggregation) -> list[TableKey]:
        """Those whose columns its edges carry."""
        steps = aggregation.last.outward
        return [
            key for s in steps for key in (("edges", s[0]), ("nodes", self.dataset.ends_of(s)[1]))
        ]

    def means(self, aggregation: Aggregation, table: TableKey, count: int) -> sparse.csr_array:
        """For each entity, weights on a table's rows that average its latest `count` events."""
        (events, _, of_tables), asked, last = self.seen(aggregation)
        count = max(count // max(aggregation.followed, default=1), 1)
        first = np.maximum(last - count + 1, events.firsts(last))
        first = np.searchsorted(events.moments, events.moments[first])
        sizes = (last + 1 - first).clip(max=count + _MOST_TIED)
        rows = of_tables[table][
            np.arange(sizes.sum()) + np.repeat(last + 1 - sizes.cumsum(), sizes)
        ]
        asked, rows = np.repeat(asked, sizes)[rows >= 0], rows[rows >= 0]
        totals = np.bincount(asked, minlength=len(self.entities))
        parts = 1 / totals[asked].astype(np.float32), rows, np.append(0, totals.cumsum())
        return sparse.csr_array(parts, (len(totals), len(self.tables[table].scaled.values)))

    def _limits(self, aggregation: Aggregation, length: int) -> np.ndarray:
        """For each entity, the time before which it sees the edges of this step of the way."""
        if length > aggregation.with_row:
            return self.times
        dates = np.where(
            self.nodes < 0, ALWAYS, self.dataset.dates(self.dataset.predicted)[self.nodes]
        )
        return np.where(dates == self.times, np.nextafter(dates, np.inf), self.times)

    def _reached(self, aggregation: Aggregation) -> np.ndarray:
        """For each entity, the nodes at the end of the metapath in a few columns, or −1."""
        reached = np.zeros_like(self.nodes) if aggregation.at == "all" else self.nodes
        reached, steps = reached[:, None], aggregation.metapath.outward
        for length, (step, followed) in enumerate(zip(steps, aggregation.followed, strict=True), 1):
            if (key := tuple(steps[:length])) not in self._made:
                limits = np.repeat(self._limits(aggregation, length), reached.shape[1])
                events, far, _ = self._latest(step, length == 1, reached.ravel(), limits, followed)
                if self.settles_ties and events.has_ties:
                    far = events.settled(far, partial(self._ranked, step))
                some = events.earlier(events.last_before(reached.ravel(), limits), followed)
                self._made[key] = np.append(far, np.int32(-1))[some].reshape(
                    len(reached), reached.shape[1] * followed
                )
            reached = self._made[key]
        return reached

    def _latest(
        self, step: Step, first: bool, nodes: np.ndarray, limits: np.ndarray, count: int
    ) -> Stream:
        """At least the last `count` edges of these nodes before their limits, with any ties."""
        return self.edges(step, first)

    def _events_of(
        self, aggregation: Aggregation, nodes: np.ndarray, limits: np.ndarray, summed: bool
    ) -> Stream:
        """At least those of these nodes before their limits."""
        return self.stream_of(aggregation)

    def _ranked(self, step: Step, far: np.ndarray) -> np.ndarray:
        ranks = np.bincount(far)
        nodes = np.flatnonzero(ranks)
        ranks[nodes] = self._ranks(step, nodes)
        return ranks[far]

    def _ranks(self, step: Step, nodes: np.ndarray) -> np.ndarray:
        """An order of some nodes that a step reaches, whatever the order of their rows."""
        dataset, name = self.dataset, self.dataset.ends_of(step)[1]
        keys = [self._by_id(name, nodes)]
        # A row that is reached by its own key may have no id but its number.
        if step[1] and dataset.edge_types[step[0]].times is None:
            keys.append(digests(self.tables["nodes", name].scaled.values[nodes]))
            for key, each in dataset.edge_types.items():
                if each.source == name and each.times is None and not each.symmetric:
                    starts, ends = self._leaving(key, nodes)
                    known = dataset.dates(each.target)[ends] <= dataset.dates(name)[nodes][starts]
                    keys.append(np.zeros_like(keys[0]))
                    np.maximum.at(keys[-1], starts, self._by_id(each.target, ends) * known)
        ranks = np.empty_like(keys[0])
        ranks[np.lexsort(keys)] = np.arange(len(ranks))
        return ranks

    def _leaving(self, edge_type: str, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The edges from these nodes: the place of each one's start among them, and its end."""
        relation = self.dataset.edge_types[edge_type]
        places = np.full(self.dataset.sizes[relation.source], -1, np.int32)
        places[nodes] = np.arange(len(nodes))
        starts = places[relation.starts]
        return starts[starts >= 0], relation.ends[starts >= 0]

    def _by_id(self, node_type: str, nodes: np.ndarray) -> np.ndarray:
        """Numbers from 1 that are in the order of these nodes' ids."""
        if node_type not in self._made:
            self._made[node_type] = self.dataset.node_types[node_type].ids.rank("min").to_numpy()
        return self._made[node_type][nodes]

    def stream_of(self, aggregation: Aggregation) -> Stream:
        if aggregation.at == "edges":
            return self.edges(aggregation.last.outward[0], first=not aggregation.followed)
        keys = (
            self.nodes[:, None] if aggregation.at == "theirs" else self._reached(aggregation)[:, :1]
        )
        keys = keys[len(self.entities) :, 0]
        rows = np.flatnonzero(keys >= 0)
        events = Events.of(keys[rows], self.times[len(self.entities) + rows] + self.entities.lag)
        return Stream(events, keys[:0], {LABELS: rows[events.order]})

    def edges(self, step: Step, first: bool) -> Stream:
        relation = self.dataset.edge_types[step[0]]
        # An entity that is a row sees that row's links, as long as they lead to the past.
        own = first and self.entities.own_rows and relation.times is None
        if (step, own) in self.shared.streams:
            return self.shared.streams[step, own]
        (near, far), edges = relation.sides(step[1]), np.arange(len(relation), dtype=np.int32)
        node_type = self.dataset.ends_of(step)[1]
        dates = self.dataset.dates(node_type)
        times = self.dataset.times_of(relation)
        if relation.symmetric:
            near, far, edges, times = (
                np.append(near, far),
                np.append(far, near),
                np.tile(edges, 2),
                np.tile(times, 2),
            )
        times = dates[far] if own else times
        if self.settles_ties and (others := _other_parents(self.dataset, step)) is not None:
            # A refund's lines do not come with their order, even if the refund is of the same day.
            theirs = (others[far] == times) & (times > ALWAYS)
            times = np.where(theirs, np.nextafter(times, np.inf), times)
        events = Events.of(near, times)
        far = far[events.order].astype(np.int32)
        rows: dict[TableKey, np.ndarray] = {
            ("edges", step[0]): edges[events.order],
            # A node that is dated after its edge had no columns yet.
            ("nodes", node_type): np.where(dates[far] <= events.times, far, -1),
        }
        self.shared.streams[step, own] = Stream(events, far, rows)
        return self.shared.streams[step, own]


def _other_parents(dataset: Dataset, step: Step) -> np.ndarray | None:
    """For each node at its end, the latest other row from which its edges may inherit a date.

    What a predicted row points to itself is known with that row, and does not count.
    """
    relation, end = dataset.edge_types[step[0]], dataset.ends_of(step)[1]
    keys = [each for each in dataset.edge_types.values() if each.times is None]
    known = {each.target for each in keys if each.source == dataset.predicted} - {dataset.predicted}
    known |= {name for name, each in dataset.node_types.items() if each.inherits}
    if relation.inherits:
        return None if end in known else dataset.dates(end)
    if not (step[1] and relation.times is None and dataset.node_types[end].inherits):
        return None
    latest = np.full(dataset.sizes[end], ALWAYS)
    for each in keys:
        if each.source == end and each is not relation and each.target not in known:
            np.maximum.at(latest, each.starts, dataset.dates(each.target)[each.ends])
    return latest


def _freshness(then: np.ndarray, now: np.ndarray, oldest: float) -> np.ndarray:
    """Minus the logarithm of the age, from zero for what is very old or has no date."""
    ages = np.subtract(now, then, out=np.full(len(then), oldest), where=then > ALWAYS)
    return np.log(oldest / ages.clip(min(1, oldest), oldest))
