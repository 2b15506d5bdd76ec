"""The point-in-time join: the columns of each `Aggregation`, as of each entity's cutoff time."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hopstack.domains.temporal.aggregations import Aggregation
from hopstack.domains.temporal.events import Events, fading
from hopstack.domains.temporal.narrow import Named
from hopstack.features.block import Feature, aggregated
from hopstack.graph.dataset import Dataset, Step
from hopstack.graph.entities import DatedNodes
from hopstack.schema.times import ALWAYS, span_in_words

# The weight of an imagined typical event, towards which a faded history's means return.
_IMAGINED = 0.05
# An event that is this many of the longest span old is as good as none.
_OLDEST = 8


class Stream(NamedTuple):
    """Events, with the node that each leads to and its values, both in the events' order."""

    events: Events
    far: np.ndarray
    values: Callable[[int], Named]


@dataclass(frozen=True, eq=False)
class PointInTimeJoin:
    """`nodes` and `times` are those of the `entities`, and then those of the earlier `labels`.

    Attributes:
        of_nodes, of_edges: The columns of each node type, and of each edge type.
    """

    dataset: Dataset
    entities: DatedNodes
    nodes: np.ndarray
    times: np.ndarray
    labels: Named
    of_nodes: dict[str, Named]
    of_edges: dict[str, Named]
    _made: dict[Hashable, Any] = field(default_factory=dict)

    def columns(self, aggregation: Aggregation) -> Named:
        """For each span a count and the means, and then the ages. Several nodes are averaged."""
        reached, stream = self._reached(aggregation), self._stream_of(aggregation)
        asked, places = np.nonzero(reached[: len(self.entities)] >= 0)
        found = stream.events.last_before(reached[asked, places], self.times[asked])
        # Those that reach no event keep zeros, so the rest need be worked out only where one is.
        asked, found = asked[found >= 0], found[found >= 0]
        shares = 1 / np.bincount(asked, minlength=len(self.entities)).clip(1).astype(np.float32)
        then, now = stream.events.times[found], self.times[asked]
        values, names = stream.values(aggregation.far_columns)
        parts: list[np.ndarray] = []
        titles: list[Feature] = []
        table = aggregation.last.edge_types[0] if aggregation.at == "edges" else "labels"

        def add(
            columns: np.ndarray, aggregate: str, span: float | None, of: list[Feature] | None
        ) -> None:
            parts.extend(
                np.bincount(asked, each, len(self.entities)).astype(np.float32) * shares
                for each in columns.T
            )
            over = f" over {span_in_words(span)}" if span and span < np.inf else ""
            called = (
                [Feature(aggregate, table, None, aggregate)]
                if of is None
                else aggregated(of, aggregate)
            )
            titles.extend(each._replace(name=each.name + over, span=span) for each in called)

        for span in aggregation.spans:
            sums = stream.events.running(values, span)[found] if len(found) else values[:0]
            sums *= fading(then, now, span)[:, None]
            add(np.log1p(sums[:, :1]), "count", span, None)
            add(sums[:, 1:] / (sums[:, :1] + _IMAGINED), "mean", span, names)
        if len(aggregation.spans) > 1:
            oldest = _OLDEST * max(span for span in aggregation.spans if span < np.inf)
            add(_freshness(then, now, oldest), "recency", None, None)
            add(_freshness(stream.events.firsts()[found], now, oldest), "newness", None, None)
            if not aggregation.followed:
                add(values[found, 1:], "latest", None, names)
        return Named(np.column_stack(parts), titles)

    def _reached(self, aggregation: Aggregation) -> np.ndarray:
        """For each entity, the nodes at the end of the metapath in a few columns, or −1."""
        reached = np.zeros_like(self.nodes) if aggregation.at == "all" else self.nodes
        reached, steps = reached[:, None], aggregation.metapath.outward
        for length, (step, followed) in enumerate(zip(steps, aggregation.followed, strict=True), 1):
            if (key := tuple(steps[:length])) not in self._made:
                events, far, _ = self._edges(step, first=length == 1)
                last = events.last_before(reached.ravel(), np.repeat(self.times, reached.shape[1]))
                some = events.earlier(last, followed)
                self._made[key] = np.append(far, np.int32(-1))[some].reshape(
                    len(reached), reached.shape[1] * followed
                )
            reached = self._made[key]
        return reached

    def _stream_of(self, aggregation: Aggregation) -> Stream:
        if aggregation.at == "edges":
            return self._edges(aggregation.last.outward[0], first=not aggregation.followed)
        keys = (
            self.nodes[:, None] if aggregation.at == "theirs" else self._reached(aggregation)[:, :1]
        )
        keys = keys[len(self.entities) :, 0]
        rows = np.flatnonzero(keys >= 0)
        events = Events.of(
            keys[rows], self.times[len(self.entities) + rows] + self.entities.horizon
        )
        return Stream(
            events, keys[:0], lambda _: _counted([(self.labels, rows[events.order], None)])
        )

    def _edges(self, step: Step, first: bool) -> Stream:
        relation = self.dataset.edge_types[step[0]]
        # An entity that is a row sees that row's links, as long as they lead to the past.
        own = first and self.entities.own_rows and relation.times is None
        if (step, own) in self._made:
            return self._made[step, own]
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
        events = Events.of(near, dates[far] if own else times)
        far = far[events.order].astype(np.int32)

        def values(far_columns: int) -> Named:
            theirs = self.of_nodes[node_type]
            theirs = Named(theirs.values[:, :far_columns], theirs.columns[:far_columns])
            # A node that is dated after its edge had no columns yet.
            there = dates[far] <= events.times
            return _counted(
                [
                    (self.of_edges[step[0]], edges[events.order], None),
                    (theirs, far, there),
                ]
            )

        self._made[step, own] = Stream(events, far, values)
        return self._made[step, own]


def _counted(parts: list[tuple[Named, np.ndarray, np.ndarray | None]]) -> Named:
    """A column of ones, and then those rows of each part, blanked outside its mask."""
    names = [name for part, _, _ in parts for name in part.columns]
    values, place = np.ones((len(parts[0][1]), 1 + len(names)), np.float32, order="F"), 1
    for part, rows, mask in parts:
        for column in part.values.T:
            values[:, place] = column[rows] if mask is None else column[rows] * mask
            place += 1
    return Named(values, names)


def _freshness(then: np.ndarray, now: np.ndarray, oldest: float) -> np.ndarray:
    """Minus the logarithm of the age, from zero for what is very old or has no date."""
    ages = np.subtract(now, then, out=np.full(len(then), oldest), where=then > ALWAYS)
    return np.log(oldest / ages.clip(min(1, oldest), oldest))[:, None]
