"""Running sums over events, which say what a node's history was at any date in linear time.

Nothing here mixes one node's events with another's, or a later event with an earlier. So an answer
is the same to the last bit, whatever is dated at or after its cutoff.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hopstack.schema.times import ALWAYS, earliest_first

# An event that has faded this far is gone, which spares the processor its slow tiny numbers.
_FADED = 40
_FEW = 1000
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
        count, earliest = max(len(nodes), 1), earliest_first(times)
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
        return np.where(found >= self.firsts(events)[:, None], found, -1)

    def firsts(self, events: np.ndarray) -> np.ndarray:
        """For each of these events, the place of its node's first."""
        if len(self.nodes) < _FEW:  # Counting would pass over all the nodes that there are.
            return np.searchsorted(self.nodes, self.nodes[events])
        return self._starts[self.nodes[events]]

    @cached_property
    def _starts(self) -> np.ndarray:
        return np.append(0, np.bincount(self.nodes).cumsum())

    @cached_property
    def moments(self) -> np.ndarray:
        """Each event's moment, counted from 0. The events of one node and one time share one."""
        return self.opens.cumsum(dtype=np.int32) - 1

    @cached_property
    def opens(self) -> np.ndarray:
        """Which events are the first of their moment."""
        new = np.ones(len(self.keys), bool)
        new[1:] = (self.nodes[1:] != self.nodes[:-1]) | (self.times[1:] != self.times[:-1])
        return new

    @cached_property
    def has_ties(self) -> bool:
        return not self.opens.all()

    def settled(self, far: np.ndarray, rank: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The events' far ends, with those of one moment in order of a `rank` of up to 32 bits."""
        tied, far = np.flatnonzero(~(self.opens & np.append(self.opens[1:], True))), far.copy()
        keys = self.moments[tied].astype(np.int64) << 32 | rank(far[tied]).astype(np.int64)
        far[tied] = far[tied[np.argsort(keys, kind="stable")]]
        return far

    def by_moment(self, values: np.ndarray) -> np.ndarray:
        """The sum of each moment's values, in double precision, so that their order is lost."""
        sums = np.bincount(self.moments, values) if self.has_ties else values
        return sums.astype(np.float32, copy=False)

    def running(self, values: np.ndarray, span: float) -> np.ndarray:
        """At each moment, the sum of its node's moments' values so far, each faded by its age."""
        from scipy.linalg import get_lapack_funcs

        # Each sum is its value plus a part of the sum before: a bidiagonal system.
        goes_on, times = self._chain
        bands = np.zeros((2, len(times)), values.dtype, order="F")
        bands[1, :-1] = -fading(times[:-1], times[1:], span) * goes_on
        solve = get_lapack_funcs("tbtrs", dtype=values.dtype)
        return solve(bands, values, uplo="L", diag="U")[0] if len(times) else values

    @cached_property
    def _chain(self) -> tuple[np.ndarray, np.ndarray]:
        """Whether the next moment is of the same node, and each moment's time."""
        return np.diff(self.nodes[self.opens]) == 0, self.times[self.opens]

    def so_far(self, values: np.ndarray) -> np.ndarray:
        """The same without fading, and precise enough to take one from another."""
        return self.running(values.astype(float)[:, None], np.inf)[:, 0]

    def greatest(self, values: np.ndarray, last: np.ndarray) -> np.ndarray:
        """The greatest of a node's values up to each of the `last` events, or 0 if all are NaN."""
        # Complex numbers are ordered by their real parts first, so each node starts afresh.
        pairs = self.nodes.astype(complex)
        pairs.imag = np.fmax(values, -np.inf)
        found = np.maximum.accumulate(pairs, out=pairs).imag[last]
        return np.where(found > -np.inf, found, 0)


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


def _places(ascending: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """As `searchsorted`, which is several times as fast on sorted cutoffs."""
    order, places = np.argsort(wanted), np.empty(len(wanted), np.int64)
    places[order] = np.searchsorted(ascending, wanted[order])
    return places
