"""An operator as factors around a SciPy adjacency, so that all operators share its entries."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from operator import matmul
from typing import Any, Self

import numpy as np
from scipy import sparse

from hopstack.hops.normalisation import normalised
from hopstack.runtime.store.adjacency import by_rows
from hopstack.runtime.store.digest import digest
from hopstack.runtime.store.rows import entry_spans, strip

# Lanczos nears the least eigenvalue from above, within about 1/steps² where they lie densest.
_STEPS, _MARGIN = 100, 1e-3


@dataclass(frozen=True, eq=False)
class Scaled:
    """diag(left)·A·diag(right) + diag(diagonal), with no self-loops in A."""

    adjacency: sparse.csr_array
    left: np.ndarray
    right: np.ndarray
    diagonal: np.ndarray

    @classmethod
    def of_kind(cls, adjacency: sparse.csr_array, kind: str, loops: Any = 0.0) -> Self:
        """What `make_operator` builds, given these self-loops."""
        totals = row_totals(adjacency)
        loops = np.broadcast_to(loops, totals.shape)
        factors = normalised(kind, totals, loops, stretch=lambda f: cls(adjacency, *f).gamma())
        return cls(adjacency, *factors)

    def gamma(self) -> float:
        """The γ with which (γI + L)/(1 + γ) has its least eigenvalue just above −1.

        Its spectrum then fills [−1, 1], where Chebyshev's basis is well conditioned. L must be
        symmetric, with 1 for its greatest eigenvalue.
        """
        return -(1 + min(self._least_eigenvalue(), 0) - _MARGIN) / 2

    def _least_eigenvalue(self) -> float:
        """By the bare recurrence, which keeps three vectors where SciPy's `eigsh` keeps twenty."""
        from scipy.linalg import eigvalsh_tridiagonal

        size = len(self.left)
        residual, vector = np.random.default_rng(0).standard_normal(size), np.zeros(size)
        diagonal: list[float] = []
        lengths: list[float] = []
        while len(diagonal) < _STEPS and (length := float(np.linalg.norm(residual))) > 1e-6:
            vector, earlier = residual / length, vector
            residual = self.times(vector) - length * earlier
            diagonal.append(float(vector @ residual))
            lengths.append(length)
            residual -= diagonal[-1] * vector
        return float(eigvalsh_tridiagonal(diagonal, lengths[1:])[0]) if diagonal else 0

    def without_loops(self) -> Self:
        return replace(self, diagonal=np.zeros_like(self.diagonal))

    def times(self, vector: np.ndarray) -> np.ndarray:
        gathered = by_rows(self.adjacency, matmul, self.right * vector)
        return self.left * gathered + self.diagonal * vector

    @cached_property
    def name(self) -> str:
        return digest(self.adjacency, self.left, self.right, self.diagonal)

    def strips(self, dtype: Any = np.float32) -> Iterator[sparse.csr_array]:
        """The matrix itself, in batches of rows."""
        for rows in entry_spans(self.adjacency.indptr):
            part = strip(self.adjacency, rows)
            values = np.repeat(self.left[rows], np.diff(part.indptr)) * self.right[part.indices]
            part.data = (values * part.data).astype(dtype)
            loops = self.diagonal[rows].astype(dtype)
            yield part + sparse.diags_array(loops, offsets=rows.start, shape=part.shape)

    def matrix(self, dtype: Any = np.float32) -> sparse.csr_array:
        return sparse.vstack(list(self.strips(dtype)), format="csr")


def row_totals(adjacency: sparse.csr_array) -> np.ndarray:
    """In float64, without a copy of the matrix in it."""
    return by_rows(adjacency, lambda part: part.astype(np.float64).sum(axis=1))
