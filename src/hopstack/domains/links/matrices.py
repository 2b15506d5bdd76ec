"""Work on the rows of matrices. A row's result never depends on the rows beside it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from hopstack.runtime.parallel.threads import threaded
from hopstack.runtime.store.rows import Matrix, dense, entry_spans, reciprocal, strip, unit_rows

_ROUNDS = 4
# Unit vectors on this grid have exact products in float32, in whatever order BLAS adds them up.
_GRID = 2**11


def mixed(keys: np.ndarray, salt: int = 0) -> np.ndarray:
    """64 bits that look random, by the finaliser of SplitMix64."""
    keys = keys + np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    keys = (keys ^ keys >> 30) * 0xBF58476D1CE4E5B9
    keys = (keys ^ keys >> 27) * 0x94D049BB133111EB
    return keys ^ keys >> 31


def random_signs(keys: np.ndarray, width: int) -> np.ndarray:
    words = np.column_stack([mixed(keys, salt) for salt in range(-(-width // 64))])
    return np.unpackbits(words.view(np.uint8), axis=1)[:, :width] * np.float32(2) - 1


def lengths(matrix: sparse.csr_array) -> np.ndarray:
    return np.diff(matrix.indptr)


def rows_of(matrix: sparse.csr_array) -> np.ndarray:
    """The row of each entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), lengths(matrix))


def counting(counts: np.ndarray) -> np.ndarray:
    """
    >>> counting(np.array([2, 0, 3]))
    array([0, 1, 0, 1, 2])
    """
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def from_rows(values: Any, columns: np.ndarray, counts: np.ndarray, width: int) -> sparse.csr_array:
    """A matrix with `counts` of these entries in each row."""
    offsets = np.append(0, np.cumsum(counts)).astype(np.int32)
    parts = np.asarray(values, np.float32), columns.astype(np.int32, copy=False), offsets
    return sparse.csr_array(parts, (len(counts), width))


def with_values(matrix: sparse.csr_array, values: np.ndarray) -> sparse.csr_array:
    parts = values.astype(np.float32, copy=False), matrix.indices, matrix.indptr
    return sparse.csr_array(parts, matrix.shape)


def ones(matrix: sparse.csr_array) -> sparse.csr_array:
    return with_values(matrix, np.ones(matrix.nnz, np.float32))


def only(matrix: sparse.csr_array, kept: np.ndarray) -> sparse.csr_array:
    """The entries of a mask."""
    counts = np.diff(np.append(0, np.cumsum(kept))[matrix.indptr])
    return from_rows(matrix.data[kept], matrix.indices[kept], counts, matrix.shape[1])


def power(values: np.ndarray, exponent: float) -> np.ndarray:
    """Zero stays zero."""
    return (np.where(values > 0, values, 1) ** exponent * (values > 0)).astype(np.float32)


def times(
    matrix: sparse.csr_array, rows: np.ndarray | None = None, columns: np.ndarray | None = None
) -> sparse.csr_array:
    """With a factor for each row, and one for each column."""
    values = matrix.data
    if rows is not None:
        values = values * np.repeat(rows.astype(np.float32), lengths(matrix))
    return with_values(matrix, values if columns is None else values * columns[matrix.indices])


def scaled(matrix: sparse.csr_array, rows: float, columns: float = 0) -> sparse.csr_array:
    """Divided by these powers of its rows' sums and of its columns' sums."""
    return times(matrix, power(matrix.sum(axis=1), -rows), power(matrix.sum(axis=0), -columns))


def strongest(matrix: sparse.csr_array, most: int | np.ndarray) -> sparse.csr_array:
    """The largest entries of each row, of which none is negative. Ties go to the later column.

    >>> strongest(sparse.csr_array(np.float32([[3, 1, 1, 0], [0, 2, 0, 0]])), 2).toarray()
    array([[3., 0., 1., 0.],
           [0., 2., 0., 0.]], dtype=float32)
    """
    counts, ends = np.minimum(lengths(matrix), most), matrix.indptr[1:]
    if not len(long := np.flatnonzero(counts < lengths(matrix))):
        return matrix.sorted_indices()
    # Floats that are not negative sort as their bits do.
    keys = matrix.data.view(np.int32).astype(np.int64) << 32 | matrix.indices
    bounds = matrix.indptr[long].tolist(), ends[long].tolist(), counts[long].tolist()
    for start, end, count in zip(*bounds, strict=True):
        keys[start:end].partition(end - start - count)
    keys = keys[np.repeat(ends - counts, counts) + counting(counts)]
    values = (keys >> 32).astype(np.int32).view(np.float32)
    found = from_rows(values, keys & 2**32 - 1, counts, matrix.shape[1])
    found.sort_indices()
    return found


def ranks(matrix: sparse.csr_array) -> np.ndarray:
    """Each entry's place in its row, from 0 for the largest. Ties go to the later entry."""
    bits = matrix.data.view(np.int32).astype(np.int64)
    keys = (rows_of(matrix).astype(np.int64) << 33) + np.where(bits < 0, -(2**31) - bits, bits)
    found, counts = np.empty(len(keys), np.int32), lengths(matrix)
    found[np.argsort(keys, kind="stable")] = np.repeat(counts - 1, counts) - counting(counts)
    return found


def entries(pairs: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Where these are among the entries of `pairs`, whose columns are in order."""
    width = np.int64(pairs.shape[1])
    return np.searchsorted(rows_of(pairs) * width + pairs.indices, rows * width + columns)


def values_at(matrix: sparse.csr_array, pairs: sparse.csr_array) -> np.ndarray:
    """The matrix's value at each entry of `pairs`, whose columns are in order."""
    found = matrix.multiply(ones(pairs))
    values = np.zeros(pairs.nnz, np.float32)
    values[entries(pairs, rows_of(found), found.indices)] = found.data
    return values


def pruned_product(left: sparse.csr_array, right: sparse.csr_array, most: int) -> sparse.csr_array:
    """The strongest entries in each row of a product, which is never held whole."""
    work = np.append(0, np.cumsum(ones(left) @ lengths(right)))
    spans = list(entry_spans(work.astype(np.int64), 4))
    parts = threaded(lambda rows: strongest(strip(left, rows) @ right, most), spans)
    return sparse.vstack(list(parts), format="csr")


def product(matrix: sparse.csr_array, columns: np.ndarray) -> np.ndarray:
    """`matrix @ columns`, on several threads."""
    found = np.empty((matrix.shape[0], columns.shape[1]), np.float32)

    def fill(rows: slice) -> None:
        found[rows] = strip(matrix, rows) @ columns

    list(threaded(fill, list(entry_spans(matrix.indptr, 32))))
    return found


def eigenvectors(operator: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> np.ndarray:
    """About the leading ones of a positive semidefinite operator, and zeros past its rank."""
    basis = start
    for _ in range(_ROUNDS):
        basis = operator(basis)
        squares, turn = np.linalg.eigh((basis.T @ basis).astype(np.float64))
        values = np.sqrt(squares * (squares > 1e-6 * squares[-1]))[::-1]
        basis = basis @ (turn[:, ::-1] * reciprocal(values)).astype(np.float32)
    return basis


def compacted(features: Matrix, most: int = 256) -> np.ndarray:
    """Unit rows of at most so many columns, by latent semantic analysis. Rare ones count more."""
    count, width = features.shape
    rarity = np.log1p(count * reciprocal((features != 0).sum(axis=0))).astype(np.float32)
    weighted = features @ sparse.diags_array(rarity)
    if width <= (most := int(np.clip(2**25 // max(count, 1), 64, most))):
        return unit_rows(dense(weighted))
    weighted = sparse.diags_array(power((weighted**2).sum(axis=1), -0.5)) @ weighted
    start = random_signs(np.arange(width, dtype=np.uint64), most)
    vectors = weighted @ eigenvectors(lambda basis: weighted.T @ (weighted @ basis), start)
    return unit_rows(vectors - vectors.mean(axis=0) * vectors.any(axis=1)[:, None])


def whitened(features: Matrix) -> np.ndarray:
    """Compacted, with about the same variance in every direction. Large values are damped first."""
    signs: Any = np.sign(features) if isinstance(features, np.ndarray) else features.sign()
    vectors = compacted(signs * abs(features) ** 0.5, 512)
    vectors = vectors - vectors.mean(axis=0) * vectors.any(axis=1, keepdims=True)
    variances, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
    return vectors @ (axes * power(variances + variances.mean() / 10, -0.5)).astype(np.float32)


def directions(vectors: np.ndarray) -> np.ndarray:
    """Unit rows, whose cosines are the same to the last bit in any batch."""
    return np.rint(unit_rows(vectors) * _GRID) / np.float32(_GRID)
