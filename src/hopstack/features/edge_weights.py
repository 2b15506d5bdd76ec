"""Edge weights, which come in any unit and are sometimes wildly uneven."""

import numpy as np
from scipy import sparse

from hopstack.runtime.store.adjacency import of_strips, reweighted, weight_range
from hopstack.runtime.store.rows import reciprocal
from hopstack.runtime.store.store import Store

_FLOAT32, _HALF = np.finfo(np.float32), 2**16
# Weights drawn evenly from 0 to 1 leave three quarters of the edges, and exponential ones a half.
_EVEN_ENOUGH = 2 / 3


def typical_weight(adjacency: sparse.csr_array) -> float:
    """The lower median, which a few vast weights do not move."""
    least, greatest = weight_range(adjacency)
    if least == greatest:
        return least
    # Positive floats have the order of their bits, so two counts find it without a copy.
    rank, upper = (adjacency.nnz - 1) // 2, None
    for _ in range(2):
        below = np.append(0, np.cumsum(sum(of_strips(adjacency, _count_halves, upper))))
        half = int(np.searchsorted(below, rank, "right")) - 1
        rank, upper = rank - below[half], half + (upper or 0) * _HALF
    return float(np.array(upper, np.uint32).view(np.float32))


def _count_halves(part: sparse.csr_array, upper: int | None) -> np.ndarray:
    """Of the weights' upper 16 bits, or given those, of the lower."""
    high, low = np.divmod(part.data.astype(np.float32, copy=False).view(np.uint32), _HALF)
    return np.bincount(high if upper is None else low[high == upper], minlength=_HALF)


def in_units_of(unit: float, adjacency: sparse.csr_array, store: Store) -> sparse.csr_array:
    def divided(weights: np.ndarray) -> np.ndarray:
        exact = weights.astype(np.float64) / unit
        return exact.clip(_FLOAT32.tiny, _FLOAT32.max).astype(np.float32)

    return adjacency if unit == 1 else reweighted(adjacency, divided, store)


def are_uneven(adjacency: sparse.csr_array) -> bool:
    """Whether a node's heavy edges drown out many of its others.

    A weighted mean over neighbours is as steady as a plain one over (Σw)²/Σw² of them.
    """

    def left(rows: sparse.csr_array) -> float:
        part = rows.astype(np.float64)
        return part.sum(axis=1) ** 2 @ reciprocal(part.power(2).sum(axis=1))

    least, greatest = weight_range(adjacency)
    return least < greatest and bool(sum(of_strips(adjacency, left)) < _EVEN_ENOUGH * adjacency.nnz)
