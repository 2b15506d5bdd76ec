"""What each question could have known: the columns of each `Aggregation`, as of its own date."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hopstack.domains.relational.hetero_graph import Step
from hopstack.domains.temporal.aggregations import Aggregation
from hopstack.domains.temporal.events import Events, fading
from hopstack.graph.history import History
from hopstack.graph.relations import Relation
from hopstack.schema.times import ALWAYS, span_in_words

# The weight of an imagined typical event, towards which a faded history's means return.
_IMAGINED = 0.05
# An event that is this many of the longest span old is as good as none.
_OLDEST = 8


class Named(NamedTuple):
    values: np.ndarray
    names: list[str]


class Stream(NamedTuple):
    """Events, with the node that each leads to and its values, both in the events' order."""

    events: Events
    far: np.ndarray
    values: Callable[[int], Named]


@dataclass(frozen=True, eq=False)
class PointInTimeJoin:
    """Questions are a `nodes` and a `times` each. The first `count` are asked.

    Attributes:
        labelled, labels: The questions that have a label, and those labels as columns.
        of_kinds, of_edges: The columns of each kind's nodes, and of each relation's edges.
    """

    history: History
    relations: dict[str, Relation]
    nodes: np.ndarray
    times: np.ndarray
    count: int
    labelled: np.ndarray
    labels: Named
    of_kinds: dict[str, Named]
    of_edges: dict[str, Named]
    _made: dict[Hashable, Any] = field(default_factory=dict)

    def columns(self, look: Aggregation) -> Named:
        """For each span a count and the means, and then the ages. Several nodes are averaged."""
        reached, stream = self._reached(look), self._stream_of(look)
        asked, places = np.nonzero(reached[: self.count] >= 0)
        found = stream.events.last_before(reached[asked, places], self.times[asked])
        # Those that reach no event keep zeros, so the rest need be worked out only where one is.
        asked, found = asked[found >= 0], found[found >= 0]
        shares = 1 / np.bincount(asked, minlength=self.count).clip(1).astype(np.float32)
        then, now = stream.events.times[found], self.times[asked]
        values, names = stream.values(look.far_columns)
        parts: list[np.ndarray] = []
        titles: list[str] = []

        def add(columns: np.ndarray, *called: str) -> None:
            parts.extend(
                np.bincount(asked, each, self.count).astype(np.float32) * shares
                for each in columns.T
            )
            titles.extend(called)

        for span in look.spans:
            over = "" if span == np.inf else f" over {span_in_words(span)}"
            sums = stream.events.running(values, span)[found] if len(found) else values[:0]
            sums *= fading(then, now, span)[:, None]
            add(np.log1p(sums[:, :1]), f"count{over}")
            add(sums[:, 1:] / (sums[:, :1] + _IMAGINED), *(f"mean {name}{over}" for name in names))
        if len(look.spans) > 1:
            oldest = _OLDEST * max(span for span in look.spans if span < np.inf)
            add(_freshness(then, now, oldest), "recency")
            add(_freshness(stream.events.firsts()[found], now, oldest), "newness")
            if not look.followed:
                add(values[found, 1:], *(f"latest {name}" for name in names))
        return Named(np.column_stack(parts), titles)

    def _reached(self, look: Aggregation) -> np.ndarray:
        """For each question, the nodes at the end of the way in a few columns, or −1."""
        reached = np.zeros_like(self.nodes) if look.at == "all" else self.nodes
        reached, steps = reached[:, None], look.way.outward
        for length, (step, followed) in enumerate(zip(steps, look.followed, strict=True), 1):
            if (key := tuple(steps[:length])) not in self._made:
                events, far, _ = self._edges(step, first=length == 1)
                last = events.last_before(reached.ravel(), np.repeat(self.times, reached.shape[1]))
                some = events.earlier(last, followed)
                self._made[key] = np.append(far, np.int32(-1))[some].reshape(
                    len(reached), reached.shape[1] * followed
                )
            reached = self._made[key]
        return reached

    def _stream_of(self, look: Aggregation) -> Stream:
        if look.at == "edges":
            return self._edges(look.last.outward[0], first=not look.followed)
        keys = self.nodes[:, None] if look.at == "theirs" else self._reached(look)[:, :1]
        keys = keys[self.labelled, 0]
        rows = np.flatnonzero(keys >= 0)
        events = Events.of(keys[rows], self.times[self.labelled[rows]] + self.history.horizon)
        return Stream(
            events, keys[:0], lambda _: _counted([(self.labels, rows[events.order], None)])
        )

    def _edges(self, step: Step, first: bool) -> Stream:
        relation, dates = self.relations[step[0]], self.history.dates
        # A question that is a row sees that row's links, as long as they lead to the past.
        own = first and self.history.own_rows and relation.times is None
        if (step, own) in self._made:
            return self._made[step, own]
        near, far = (
            (relation.ends, relation.starts) if step[1] else (relation.starts, relation.ends)
        )
        kind, edges = (
            relation.source if step[1] else relation.target,
            np.arange(len(relation), dtype=np.int32),
        )
        times = self.history.times_of(relation)
        if relation.symmetric:
            near, far, edges, times = (
                np.append(near, far),
                np.append(far, near),
                np.tile(edges, 2),
                np.tile(times, 2),
            )
        events = Events.of(near, dates[kind][far] if own else times)
        far = far[events.order].astype(np.int32)

        def values(far_columns: int) -> Named:
            theirs = self.of_kinds[kind]
            theirs = Named(theirs.values[:, :far_columns], theirs.names[:far_columns])
            # A node that is dated after its edge had no columns yet.
            there = dates[kind][far] <= events.times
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
    names = [name for part, _, _ in parts for name in part.names]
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
