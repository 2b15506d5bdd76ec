"""Running sums over events, which say what a node's history was at any date in linear time.

Nothing here mixes one node's events with another's, or a later event with an earlier. So an answer
is the same to the last bit, whatever is dated at or after its cutoff.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hopstack.schema.times import ALWAYS

# An event that has faded this far is gone, which spares the processor its slow tiny numbers.
_FADED = 40
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Events:
    """Sorted by node, and then by time.

    Attributes:
        order: Where each was among those that were given.
        keys: Its node times the number of events, plus its place in `by_time`.
    """

    order: np.ndarray
    nodes: np.ndarray
    times: np.ndarray
    keys: np.ndarray
    by_time: np.ndarray

    @classmethod
    def of(cls, nodes: np.ndarray, times: np.ndarray) -> Self:
        count, earliest = max(len(nodes), 1), np.argsort(times, kind="stable")
        keys = np.sort(nodes[earliest].astype(np.int64) * count + np.arange(len(nodes)))
        order = earliest[keys % count].astype(np.int32)
        return cls(order, (keys // count).astype(np.int32), times[order], keys, times[earliest])

    def last_before(self, nodes: np.ndarray, times: np.ndarray) -> np.ndarray:
        """Each node's latest event strictly before its time, or −1. Node −1 has none."""
        if not len(self.keys):
            return np.full(len(nodes), -1)
        wanted = nodes.astype(np.int64) * len(self.keys) + _places(self.by_time, times)
        found = _places(self.keys, wanted) - 1
        return np.where((found >= 0) & (self.nodes[found] == nodes), found, -1)

    def earlier(self, events: np.ndarray, count: int) -> np.ndarray:
        """Each event and the ones before it of its node, in `count` columns, or −1."""
        found = events[:, None] - np.arange(count)
        if not len(self.keys):
            return np.full_like(found, -1)
        same = self.nodes[found.clip(0)] == self.nodes[events, None]
        return np.where(same & (found >= 0), found, -1)

    def firsts(self) -> np.ndarray:
        """For each event, the place of its node's first."""
        return _starts(np.diff(self.nodes, prepend=-1) != 0)

    @cached_property
    def ties(self) -> np.ndarray:
        """For each event, the place of the first with its node and its time."""
        new = np.ones(len(self.keys), bool)
        new[1:] = (self.nodes[1:] != self.nodes[:-1]) | (self.times[1:] != self.times[:-1])
        return _starts(new)

    @cached_property
    def has_ties(self) -> bool:
        return bool((self.ties[1:] == self.ties[:-1]).any())

    def settled(self, ranks: np.ndarray) -> np.ndarray:
        """An order in which only tied events have moved, by their `ranks` of up to 32 bits."""
        return np.argsort(self.ties.astype(np.int64) << 32 | ranks.astype(np.int64), kind="stable")

    def running(self, values: np.ndarray, span: float) -> np.ndarray:
        """At each event, the sum of its node's values so far, each faded by its age."""
        from scipy.linalg.lapack import stbtrs

        # Each sum is its value plus a part of the sum before: a bidiagonal system.
        bands = np.zeros((2, len(self.keys)), np.float32, order="F")
        same = self.nodes[1:] == self.nodes[:-1]
        bands[1, :-1] = -fading(self.times[:-1], self.times[1:], span) * same
        return stbtrs(bands, values, uplo="L", diag="U")[0]


def fading(then: np.ndarray, now: np.ndarray, span: float) -> np.ndarray:
    """What is left of an event's weight. One without a date counts only over an endless span."""
    if span == np.inf:
        return np.ones(len(then), np.float32)
    ages = np.subtract(now, then, out=np.full(len(then), np.inf), where=then > ALWAYS) / span
    return np.exp(-ages.clip(0, _FADED)).astype(np.float32) * (ages < _FADED)


def digests(values: np.ndarray) -> np.ndarray:
    """32 bits for each row of float32, by which to put rows in an order of their own."""
    found = np.zeros(len(values), np.uint64)
    for column in values.T:
        found += column.view(np.uint32)
        found *= _MIXER
    return found >> np.uint64(32)


def _starts(new: np.ndarray) -> np.ndarray:
    return np.flatnonzero(new).astype(np.int32)[new.cumsum() - 1]


def _places(ascending: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """As `searchsorted`, which is several times as fast on sorted cutoffs."""
    order, places = np.argsort(wanted), np.empty(len(wanted), np.int64)
    places[order] = np.searchsorted(ascending, wanted[order])
    return places
