"""Arrays that grow, and an index of a stream's events by node and time. Both can undo a change."""

from array import array
from bisect import bisect_left, insort
from collections.abc import Iterable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from hopstack.domains.temporal.events import Events
from hopstack.domains.temporal.point_in_time import Stream
from hopstack.schema.times import ALWAYS


class Growing:
    """Its spare rows take no memory until they are written."""

    def __init__(self, rows: np.ndarray) -> None:
        self.size, self._room = 0, rows[:0]
        self.extend(rows, ExitStack())

    @property
    def rows(self) -> np.ndarray:
        return self._room[: self.size]

    def extend(self, more: np.ndarray, undo: ExitStack) -> None:
        if (size := self.size + len(more)) > len(self._room):
            kept, self._room = (
                self.rows,
                np.empty((2 * size + 64, *more.shape[1:]), self._room.dtype),
            )
            self._room[: self.size] = kept
        self._room[self.size : size] = more
        undo.callback(setattr, self, "size", self.size)
        self.size = size


class Marks(NamedTuple):
    """One node's running sums at some of its moments: by moment, span and column."""

    times: np.ndarray
    sums: np.ndarray

    def before(self, time: float) -> "Marks":
        count = self.times.searchsorted(time)
        return self if count == len(self.times) else Marks(self.times[:count], self.sums[:count])


class Timeline:
    """The events of a stream keep their places. Added ones follow, and each node lists its own.

    Attributes:
        marks: By node, and then by what is summed. An event drops those that it would change.
    """

    def __init__(self, stream: Stream) -> None:
        events = stream.events
        self.times, self.far = Growing(events.times), Growing(_far_ends(stream))
        self.rows = {key: Growing(rows.astype(np.int32)) for key, rows in stream.rows.items()}
        self.starts = np.append(0, np.bincount(events.nodes).cumsum())
        self.added: dict[int, array[int]] = {}  # A list would take nine times the memory.
        self.marks: dict[int, dict[int, Marks]] = {}

    def extend(self, stream: Stream, undo: ExitStack) -> None:
        events, first = stream.events, self.times.size
        self.times.extend(events.times, undo)
        self.far.extend(_far_ends(stream), undo)
        for key, rows in stream.rows.items():
            self.rows[key].extend(rows, undo)
        times, nodes = self.times.rows, events.nodes.tolist()
        # They are in order of time, so the last one written for a node is its earliest.
        for node, time in dict(zip(nodes[::-1], events.times[::-1], strict=True)).items():
            marks = self.marks.get(node)
            undo.callback(self._restore, node, first, marks)
            if marks:
                self.marks[node] = {key: each.before(time) for key, each in marks.items()}
        for place, node in enumerate(nodes, first):
            insort(self.added.setdefault(node, array("i")), place, key=times.__getitem__)

    def _restore(self, node: int, size: int, marks: dict[int, Marks] | None) -> None:
        self.marks.pop(node, None)
        if marks:
            self.marks[node] = marks
        if kept := [place for place in self.added.pop(node, ()) if place < size]:
            self.added[node] = array("i", kept)

    def between(self, node: int, start: float, end: float, earlier: int = 0) -> np.ndarray:
        """The places of its events from `start` up to `end`, and of so many `earlier` with ties."""
        times, added = self.times.rows, self.added.get(node, ())
        first, stop = self._bounds(node)
        own, time_of = times[first:stop], times.__getitem__
        if earlier:
            ours, theirs = own.searchsorted(start), bisect_left(added, start, key=time_of)
            start = max(
                own[ours - earlier] if ours >= earlier else ALWAYS,
                times[added[theirs - earlier]] if theirs >= earlier else ALWAYS,
            )
        places = np.arange(first + own.searchsorted(start), first + own.searchsorted(end))
        late = added[bisect_left(added, start, key=time_of) : bisect_left(added, end, key=time_of)]
        return np.append(places, late) if late else places

    def first_time(self, node: int) -> float:
        places = [*range(*self._bounds(node))[:1], *self.added.get(node, [])[:1]]
        return self.times.rows[places].min()

    def all_of(self, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each event of these nodes, its node's place among them and its own."""
        last = len(self.starts) - 1
        first, stop = self.starts[nodes.clip(max=last)], self.starts[(nodes + 1).clip(max=last)]
        owners = np.repeat(np.arange(len(nodes)), sizes := stop - first)
        places = np.arange(len(owners)) + (stop - sizes.cumsum())[owners]
        late = [(k, x) for k, node in enumerate(nodes.tolist()) for x in self.added.get(node, ())]
        return tuple(np.hstack([[owners, places], np.array(late, int).reshape(-1, 2).T]))

    def stream(
        self, places: dict[int, np.ndarray], blanks: Iterable[tuple[int, float]] = ()
    ) -> Stream:
        """Of these events of each node, and of `blanks`, which have only a node and a time."""
        more = np.array([*blanks]).reshape(-1, 2)
        nodes = np.repeat(np.array([*places], int), [*map(len, places.values())])
        found = np.concatenate([np.arange(0), *places.values()])
        events = Events.of(
            np.append(nodes, more[:, 0]), np.append(self.times.rows[found], more[:, 1])
        )
        found = np.append(found, np.full(len(more), -1))[events.order]
        rows = {key: np.where(found < 0, -1, each.rows[found]) for key, each in self.rows.items()}
        return Stream(events, self.far.rows[found], rows)

    def _bounds(self, node: int) -> tuple[int, int]:
        return (self.starts[node], self.starts[node + 1]) if node < len(self.starts) - 1 else (0, 0)


def _far_ends(stream: Stream) -> np.ndarray:
    """Labels have none."""
    return stream.far if len(stream.far) else np.zeros(len(stream.events.times), np.int32)
