"""Moving columns of numbers along a graph's edges."""

from functools import cached_property

import numpy as np
from scipy import sparse

from hopstack.hops.multiply import repeated
from hopstack.hops.scaled import Scaled, row_totals
from hopstack.runtime.store.adjacency import both_ways, by_rows, of_strips, transposed
from hopstack.runtime.store.rows import Tall, dense, reciprocal
from hopstack.runtime.store.store import Store


class Hops:
    """A graph's operators, each built when it is first needed.

    Attributes:
        channels: The ways to walk: one, or in a directed graph along the edges and against them.
    """

    def __init__(self, adjacency: sparse.csr_array, directed: bool, store: Store) -> None:
        self.adjacency, self.directed, self.store = adjacency, directed, store
        self.channels = range(2 if directed else 1)
        self._matrices: dict[tuple[Scaled, float, np.dtype], sparse.csr_array] = {}

    @cached_property
    def undirected(self) -> sparse.csr_array:
        """The adjacency, with each edge both ways."""
        if not self.directed:
            return self.adjacency
        return both_ways(self.adjacency, self.backwards, self.store)

    @cached_property
    def backwards(self) -> sparse.csr_array:
        return transposed(self.adjacency, self.store) if self.directed else self.adjacency

    @cached_property
    def degrees(self) -> np.ndarray:
        """Each node's weighted degree with its self-loop, in typical edges."""
        return self.diffusion.left**-2 / self._typical_weight

    @cached_property
    def diffusion(self) -> Scaled:
        """L = D̃^-½ Ã D̃^-½, which ignores direction."""
        totals = row_totals(self.undirected)
        # A loop as heavy as the node's mean edge makes the unit of the weights irrelevant.
        means = totals * reciprocal(np.diff(self.undirected.indptr))
        loops = np.where(means, means, self._typical_weight)
        return Scaled.of_kind(self.undirected, "affinity-sym", loops)

    @cached_property
    def walks(self) -> list[Scaled]:
        """For each channel P = D⁻¹A, the mean over neighbours. It is zero where there are none."""
        channels = [self.adjacency, self.backwards][: len(self.channels)]
        return [Scaled.of_kind(each, "affinity-rw").without_loops() for each in channels]

    @cached_property
    def walk(self) -> Scaled:
        """P, when direction is ignored."""
        if not self.directed:
            return self.walks[0]
        return Scaled.of_kind(self.undirected, "affinity-rw").without_loops()

    def filtered(
        self,
        operator: Scaled,
        columns: Tall,
        steps: int = 1,
        restart: float = 0,
        keep: bool = False,
    ) -> Tall:
        """Repeat h ← (1 − restart)·L·h + restart·x, which sums the hops with fading weights.

        The result has the type of the columns. `keep` says that it is worth keeping through a kill.
        """
        start = dense(columns)
        if (key := (operator, restart, start.dtype)) not in self._matrices:
            self._matrices[key] = (1 - restart) * operator.matrix(start.dtype)
        return repeated(self._matrices[key], start, steps, restart)

    def smooth(self, columns: np.ndarray, steps: int, restart: float) -> np.ndarray:
        """A few columns, diffused."""
        start = columns.astype(np.float32, copy=False)
        return dense(self.filtered(self.diffusion, start, steps, restart))

    def smooth_features(self, columns: Tall, steps: int, restart: float) -> Tall:
        return self.filtered(self.diffusion, columns, steps, restart, keep=True)

    def step(self, channel: int, columns: Tall) -> Tall:
        """P times the columns."""
        return self.filtered(self.walks[channel], columns, keep=True)

    def counts(self, channel: int) -> np.ndarray:
        """How many neighbours each node has."""
        return np.diff(self.walks[channel].adjacency.indptr)

    def near_and_next(self, channel: int, given: np.ndarray) -> tuple[Tall, Tall]:
        """The mean of what is one step away, and of what is a step back from there but not home."""
        near = self.filtered(self.walks[channel], given)
        reached = self.filtered(self.walks[-1 - channel], near)
        return near, self.store.rowwise(_without_returns, reached, self._returning[channel], given)

    @cached_property
    def _returning(self) -> list[np.ndarray]:
        """For each channel, the chance that a step and a step back end where they began."""
        chances = []
        for walk, back in zip(self.walks, self.walks[::-1], strict=True):
            chances.append((back.left * by_rows(back.adjacency, _squares, walk.left))[:, None])
        return chances

    @cached_property
    def _typical_weight(self) -> float:
        total = sum(of_strips(self.undirected, lambda part: part.data.sum(dtype=np.float64)))
        return float(total / self.undirected.nnz) if self.undirected.nnz else 1.0


def _squares(part: sparse.csr_array, factors: np.ndarray) -> np.ndarray:
    return part.astype(np.float64).power(2) @ factors


def _without_returns(reached: np.ndarray, returning: np.ndarray, given: np.ndarray) -> np.ndarray:
    # Rounded, or the subtraction's error would give the node's own label away.
    return (reached - returning * given).round(9)
