"""Edge weights, which come in any unit and are sometimes wildly uneven."""

import numpy as np
from scipy import sparse

from hopstack.store.rows import entry_spans, reciprocal, strip
from hopstack.store.store import Store

_FLOAT32 = np.finfo(np.float32)
# Weights drawn evenly from 0 to 1 leave three quarters of the edges, and exponential ones a half.
_EVEN_ENOUGH = 2 / 3


def typical_weight(adjacency: sparse.csr_array) -> float:
    """The median, which a few vast weights do not move."""
    weights = adjacency.data
    if not len(weights) or weights.min() == weights.max():  # Spares an unweighted graph the copy.
        return float(weights.max()) if len(weights) else 1.0
    return float(np.quantile(weights, 0.5, method="lower"))


def in_units_of(unit: float, adjacency: sparse.csr_array, store: Store) -> sparse.csr_array:
    def divided(rows: sparse.csr_array) -> sparse.csr_array:
        weights = (rows.data.astype(np.float64) / unit).clip(_FLOAT32.tiny, _FLOAT32.max)
        return _with_weights(rows, weights.astype(np.float32))

    return adjacency if unit == 1 else store.stored(store.rowwise(divided, adjacency))


def without_weights(adjacency: sparse.csr_array, store: Store) -> sparse.csr_array:
    def ones(rows: sparse.csr_array) -> sparse.csr_array:
        return _with_weights(rows, np.ones(rows.nnz, np.float32))

    return store.stored(store.rowwise(ones, adjacency))


def are_uneven(adjacency: sparse.csr_array) -> bool:
    """Whether a node's heavy edges drown out many of its others.

    A weighted mean over neighbours is as steady as a plain one over (Σw)²/Σw² of them.
    """
    if not adjacency.nnz or adjacency.data.min() == adjacency.data.max():
        return False
    parts = (strip(adjacency, rows).astype(np.float64) for rows in entry_spans(adjacency.indptr))
    left = sum(part.sum(axis=1) ** 2 @ reciprocal(part.power(2).sum(axis=1)) for part in parts)
    return bool(left < _EVEN_ENOUGH * adjacency.nnz)


def _with_weights(rows: sparse.csr_array, weights: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((weights, rows.indices, rows.indptr), rows.shape)
