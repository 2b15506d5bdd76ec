"""A matrix times dense columns, outside networks. The kernel is chosen here, by size alone."""

from collections.abc import Callable
from itertools import pairwise
from operator import matmul

import numpy as np
from scipy import sparse

from hopstack.runtime.parallel.threads import thread_count, threaded
from hopstack.runtime.store.rows import Matrix, strip

# torch's kernel is several times faster than SciPy's, but takes seconds to import. The products of
# a fit win those back from about this many entries. Whether torch happens to be imported already
# plays no part, or the same seed could round differently.
_ENTRIES_FOR_TORCH = 2**20
# Multiply-adds that are worth starting a thread for.
_WORK_FOR_A_THREAD = 2**21
# So many columns stay in the cache through all the steps of a filter.
_NARROW = 32


def multiply(matrix: Matrix, columns: np.ndarray) -> np.ndarray:
    """`matrix @ columns`, in float32 unless the matrix is in float64."""
    if isinstance(matrix, np.ndarray):
        return matrix @ columns.astype(np.float32, copy=False)
    columns = np.ascontiguousarray(columns, matrix.dtype)
    if _is_for_torch(matrix):
        from hopstack.hops.sparse import SparseMatrix, as_tensor

        return (SparseMatrix.from_scipy(matrix) @ as_tensor(columns)).numpy()
    parts = matrix.nnz * columns.shape[1] // _WORK_FOR_A_THREAD
    if parts < 2 or matrix.format != "csr" or (parts := min(parts, thread_count())) < 2:
        return matrix @ columns
    cuts = np.searchsorted(matrix.indptr, np.arange(1, parts) * matrix.nnz // parts).tolist()
    strips = [strip(matrix, slice(*rows)) for rows in pairwise([0, *cuts, matrix.shape[0]])]
    return np.vstack(list(threaded(lambda part: part @ columns, strips)))


def repeated(matrix: sparse.csr_array, start: np.ndarray, steps: int, share: float) -> np.ndarray:
    """Repeat h ← matrix·h + share·start."""

    def of(columns: np.ndarray, times: Callable[..., np.ndarray] = matmul) -> np.ndarray:
        current = np.ascontiguousarray(columns)
        added = share * current if share else None
        for _ in range(steps):
            current = times(matrix, current)
            if added is not None:
                current += added
        return current

    parts = min(start.shape[1] // _NARROW, matrix.nnz * start.shape[1] // _WORK_FOR_A_THREAD)
    if parts < 2 or _is_for_torch(matrix):
        return of(start, multiply)
    return np.hstack([*threaded(of, np.array_split(start, parts, axis=1))])


def has_own_threads(entries: int) -> bool:
    """Whether products with a sparse matrix of this size take all the cores."""
    return entries >= _ENTRIES_FOR_TORCH


def _is_for_torch(matrix: sparse.csr_array) -> bool:
    return bool(has_own_threads(matrix.nnz) and matrix.dtype == np.float32)


def transposed(matrix: Matrix) -> Matrix:
    """Laid out for many products."""
    return matrix.T if isinstance(matrix, np.ndarray) else matrix.T.tocsr()
