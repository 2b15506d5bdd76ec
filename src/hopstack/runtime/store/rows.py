"""Matrices by their rows: dense, sparse, or too large to hold and so made a batch at a time."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

Matrix: TypeAlias = np.ndarray | sparse.csr_array

CELLS_AT_ONCE = 2**22
# More rows than this add little to what is learned from them.
MANY_ROWS = 200_000


class Rows:
    """`function(*parts)` for a function that treats each row alone, computed for the rows asked.

    >>> Rows(np.add, np.eye(3), np.ones((3, 1)))[1:]
    array([[1., 2., 1.],
           [1., 1., 2.]])
    """

    def __init__(self, function: Callable[..., Matrix], *parts: Any) -> None:
        self.function, self.parts = function, parts

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.parts[0].shape[0], self[:1].shape[1]

    def __getitem__(self, rows: np.ndarray | slice) -> Matrix:
        return self.function(*(part[rows] for part in self.parts))


Tall: TypeAlias = Matrix | Rows


def joined(*parts: np.ndarray) -> np.ndarray:
    """Side by side."""
    return np.hstack(parts)


def dense(matrix: Tall) -> np.ndarray:
    matrix = matrix[:] if isinstance(matrix, Rows) else matrix
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def spans(count: int, width: int) -> Iterator[slice]:
    """Batches of `count` rows, each of which has `width` cells."""
    step = max(1, CELLS_AT_ONCE // max(width, 1))
    return (slice(start, min(start + step, count)) for start in range(0, max(count, 1), step))


def entry_spans(offsets: np.ndarray, width: int = 1) -> Iterator[slice]:
    """Batches of a CSR matrix's rows, where each row and each entry stands for `width` cells."""
    count, step = len(offsets) - 1, max(1, CELLS_AT_ONCE // max(width, 1))
    by_entries = np.searchsorted(offsets, np.arange(step, offsets[-1], step, dtype=offsets.dtype))
    cuts = np.union1d(by_entries, [*range(0, count, step), count]).tolist()
    return (slice(start, stop) for start, stop in pairwise(cuts if count else [0, 0]))


def batches(matrix: Tall) -> Iterator[Matrix]:
    return (matrix[rows] for rows in spans(matrix.shape[0], row_cells([matrix])))


def row_cells(parts: Sequence[Tall]) -> int:
    """About how many values a row of these matrices takes, counting what it is made from."""

    def cells(part: Tall) -> int:
        if isinstance(part, Rows):
            return max(cells(part[:1]), row_cells(part.parts))
        stored = getattr(part, "nnz", math.prod(part.shape))
        return stored // max(part.shape[0], 1)

    return sum(map(cells, parts))


def strip(matrix: sparse.csr_array, rows: slice) -> sparse.csr_array:
    """`matrix[rows]` for reading only. It is faster, since SciPy need not test each column."""
    offsets = matrix.indptr[rows.start : rows.stop + 1]
    entries = slice(offsets[0], offsets[-1])
    # Given to the constructor, views of so much larger arrays would be copied.
    part = sparse.csr_array((len(offsets) - 1, matrix.shape[1]), dtype=matrix.dtype)
    part.data, part.indices = matrix.data[entries], matrix.indices[entries]
    part.indptr = offsets - offsets[0]
    return part


def moments(matrix: Tall) -> tuple[np.ndarray, np.ndarray]:
    """The columns' means and XᵀX, in float64."""
    sums, products = np.zeros(matrix.shape[1]), np.zeros((matrix.shape[1],) * 2)
    for batch in batches(matrix):
        values = dense(batch).astype(np.float64)
        sums += values.sum(axis=0)
        products += values.T @ values
    return sums / matrix.shape[0], products


def reciprocal(values: np.ndarray) -> np.ndarray:
    """1/values, and zero where the value is zero."""
    return (values != 0) / np.where(values != 0, values, 1)


def unit_rows(matrix: np.ndarray) -> np.ndarray:
    # The floor keeps rounding errors from being blown up into a direction.
    return matrix / np.maximum(np.linalg.norm(matrix, axis=1, keepdims=True), 1e-6)


def some_of(rows: np.ndarray, most: int, random: np.random.Generator | int = 0) -> np.ndarray:
    """In order. At random, since a stride could fall in step with a table."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(random).choice(rows, most, replace=False))
