"""Moving columns of numbers along a graph's edges."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from scipy import sparse

from hopstack.hops.sparse import SparseMatrix
from hopstack.store.rows import Matrix, Tall, dense
from hopstack.training.problem import Inputs


class Hops:
    """A graph's operators, each built when it is first needed."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs, self.channels = inputs, range(2 if inputs.directed else 1)

    @cached_property
    def degrees(self) -> np.ndarray:
        """Each node's weighted degree, with a self-loop as heavy as its mean edge."""
        return self._looped.sum(axis=1)

    @cached_property
    def diffusion(self) -> SparseMatrix:
        """L = D̃^-½ Ã D̃^-½, which ignores direction."""
        scale = sparse.diags_array(self.degrees**-0.5)
        return SparseMatrix.from_scipy((scale @ self._looped @ scale).astype(np.float32))

    @cached_property
    def walks(self) -> list[sparse.csr_array]:
        """P = D⁻¹A, the mean over neighbours. A directed graph has two: along and against edges."""
        adjacency = self._inputs.adjacency.astype(np.float64)
        channels = [adjacency, adjacency.T] if self._inputs.directed else [adjacency]
        return [
            sparse.csr_array(sparse.diags_array(reciprocal(links.sum(axis=1))) @ links)
            for links in channels
        ]

    def smooth(self, columns: np.ndarray, steps: int, restart: float) -> np.ndarray:
        start = torch.tensor(columns, dtype=torch.float32)
        return krylov_filter(self.diffusion, start, steps, restart).numpy()

    def smooth_features(self, columns: Tall, steps: int, restart: float) -> Tall:
        return self.smooth(dense(columns), steps, restart)

    def step(self, channel: int, columns: Tall) -> Tall:
        """P times the columns."""
        return multiplier(self.walks[channel])(dense(columns))

    def counts(self, channel: int) -> np.ndarray:
        """How many neighbours each node has."""
        return np.diff(self.walks[channel].indptr)

    def near_and_next(self, channel: int, given: np.ndarray) -> tuple[Tall, Tall]:
        """The mean of what is one step away, and of what is a step back from there but not home."""
        walk, back = self.walks[channel], self.walks[-1 - channel]
        near, returning = walk @ given, back.multiply(walk.T).sum(axis=1)[:, None]
        return near, without_returns(back @ near, returning, given)

    @cached_property
    def _looped(self) -> sparse.csr_array:
        links = self._inputs.undirected_adjacency().astype(np.float64)
        loops, typical = loop_weights(links, links.sum(axis=1))
        return sparse.csr_array((links + sparse.diags_array(loops)) / typical)


def loop_weights(links: sparse.csr_array, totals: np.ndarray) -> tuple[np.ndarray, float]:
    """Each node's self-loop, and the weight of a typical edge."""
    # A loop that follows the node's own edges makes the unit of the weights irrelevant.
    typical = totals.sum() / links.nnz if links.nnz else 1.0
    return np.where(totals > 0, totals * reciprocal(np.diff(links.indptr)), typical), typical


def without_returns(reached: np.ndarray, returning: np.ndarray, given: np.ndarray) -> np.ndarray:
    # Rounded, or the subtraction's error would give the node's own label away.
    return (reached - returning * given).round(9)


def krylov_filter(
    diffusion: SparseMatrix, start: torch.Tensor, steps: int, restart: float
) -> torch.Tensor:
    """Repeat h ← (1 − restart)·L·h + restart·x, which sums the hops with fading weights."""
    current = start
    for _ in range(steps):
        current = torch.lerp(diffusion @ current, start, restart)
    return current


def multiplier(matrix: Matrix) -> Callable[[np.ndarray], np.ndarray]:
    """`matrix @ …` in float32, through the fast product if the matrix is sparse."""
    if isinstance(matrix, np.ndarray):
        return lambda columns: matrix @ columns.astype(np.float32, copy=False)
    prepared = SparseMatrix.from_scipy(matrix.astype(np.float32, copy=False))
    return lambda columns: (prepared @ torch.tensor(columns, dtype=torch.float32)).numpy()


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1/values, and zero where the value is zero."""
    return (values != 0) / np.where(values != 0, values, 1)


def unit_rows(matrix: np.ndarray) -> np.ndarray:
    # The floor keeps rounding errors from being blown up into a direction.
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-6)
