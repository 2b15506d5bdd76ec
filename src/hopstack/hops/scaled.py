"""Propagation through the work folder. A task is one block of columns, here or on Ray."""

import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from scipy import sparse

from hopstack.hops.operators import OPERATORS
from hopstack.hops.sparse import Pattern, SparseMatrix
from hopstack.hops.stretch import stretching_gamma
from hopstack.parallel import run_tasks
from hopstack.store.rows import Rows, Tall, dense, entry_spans, joined, strip
from hopstack.store.work_folder import WorkFolder, digest

# A row of a block is one cache line. It does not follow the budget, so any run can reuse a block.
BLOCK_WIDTH = 16


@dataclass(frozen=True, eq=False)
class Scaled:
    """diag(left)·A·diag(right) + diag(diagonal). All operators have that form, and so share A."""

    adjacency: sparse.csr_array
    left: np.ndarray
    right: np.ndarray
    diagonal: np.ndarray

    @classmethod
    def of_kind(cls, adjacency: sparse.csr_array, kind: str) -> Self:
        """What `make_operator` builds from a symmetric adjacency."""
        form, scaling = OPERATORS[kind]
        left = right = np.ones(adjacency.shape[0])
        diagonal = left * (form in ("loops", "stretched"))
        degrees = row_totals(adjacency) + diagonal
        if scaling is not None:
            diagonal, degrees = diagonal + (degrees == 0), degrees + (degrees == 0)
            left, right = (1 / degrees, right) if scaling == "rw" else (degrees**-0.5,) * 2
            diagonal, degrees = diagonal / degrees, np.ones(len(degrees))
        if form == "laplacian":
            left, diagonal = -left, degrees - diagonal
        if form == "lazy":
            left, diagonal = left / 2, (1 + diagonal) / 2
        if form == "stretched":
            gamma = stretching_gamma(cls(adjacency, left, right, diagonal).times, len(left))
            left, diagonal = left / (1 + gamma), (gamma + diagonal) / (1 + gamma)
        return cls(adjacency, left, right, diagonal)

    def times(self, vector: np.ndarray) -> np.ndarray:
        scaled, parts = self.right * vector, entry_spans(self.adjacency.indptr)
        gathered = np.concatenate([strip(self.adjacency, rows) @ scaled for rows in parts])
        return self.left * gathered + self.diagonal * vector

    @cached_property
    def name(self) -> str:
        return digest(self.adjacency, self.left, self.right, self.diagonal)

    def strips(self) -> Iterator[sparse.csr_array]:
        """The matrix itself, in batches of rows."""
        for rows in entry_spans(self.adjacency.indptr):
            part = strip(self.adjacency, rows)
            values = np.repeat(self.left[rows], np.diff(part.indptr)) * self.right[part.indices]
            part.data = (values * part.data).astype(np.float32)
            loops = self.diagonal[rows].astype(np.float32)
            yield part + sparse.diags_array(loops, offsets=rows.start, shape=part.shape)

    def stepper(self, like: np.ndarray) -> Callable[[np.ndarray, np.ndarray, float], None]:
        """`step(block, out, keep)` makes `out` this matrix times the block, plus `keep`·out.

        Blocks are like the one given. `out` may be the block itself.
        """
        left, right, diagonal = (
            torch.from_numpy(each.astype(like.dtype))[:, None]
            for each in (self.left, self.right, self.diagonal)
        )
        width = like.shape[1]
        scaled = _cache_lines(len(like), width, like.dtype)

        def gathered(rows: slice) -> torch.Tensor:
            if like.dtype == np.float64:  # For which SciPy has the faster product.
                return torch.from_numpy(strip(self.adjacency, rows) @ scaled.numpy())
            return as_sparse(self.adjacency, rows) @ scaled

        def step(block: np.ndarray, out: np.ndarray, keep: float) -> None:
            own, result = as_tensor(block), torch.from_numpy(out)
            torch.mul(own, right, out=scaled[:, :width])
            for rows in entry_spans(self.adjacency.indptr, 4):
                product = gathered(rows)[:, :width].mul_(left[rows])
                product.addcmul_(diagonal[rows], own[rows])
                torch.add(product, result[rows], alpha=keep, out=result[rows])

        return step


def _cache_lines(rows: int, width: int, dtype: np.dtype) -> torch.Tensor:
    """Zeros, padded and placed so that reading a row misses the cache once. That saves a third."""
    if dtype == np.float32:
        width = 1 << max(width - 1, 0).bit_length()
    memory = np.zeros(rows * width + BLOCK_WIDTH, dtype)
    start = -memory.ctypes.data % (4 * BLOCK_WIDTH) // memory.itemsize
    return torch.from_numpy(memory[start : start + rows * width].reshape(rows, width))


def krylov_filter(block: np.ndarray, operator: Scaled, steps: int, restart: float) -> np.ndarray:
    """Repeat h ← (1 − restart)·L·h + restart·x. One step with no restart is L·x."""
    current, step = block.copy(), operator.stepper(block)
    for _ in range(steps):
        step(current, current, 0)
        if restart:
            torch.from_numpy(current).lerp_(as_tensor(block), restart)
    return current


def propagate(
    work: WorkFolder,
    kernel: Callable[..., np.ndarray],
    columns: Tall,
    operator: Scaled,
    *arguments: Any,
    stage: str | None = None,
) -> Rows:
    """`kernel(block, operator, *arguments)` for each block of the columns, side by side.

    The results of a named `stage` are kept, and those that the folder has are not computed again.
    """
    blocks = _column_blocks(work, columns)
    results: dict[int, Any] = {}

    def missing() -> Iterator[tuple[int, str, np.ndarray]]:
        for place, block in enumerate(map(np.ascontiguousarray, blocks)):
            name = digest(kernel.__name__, block, operator.name, arguments) if stage else ""
            if stage and (found := work.find(name)) is not None:
                results[place] = found
            else:
                yield place, name, block

    def run(task: tuple[int, str, np.ndarray], *shared: Any) -> np.ndarray:
        return kernel(task[-1], *shared)

    for (place, name, _), result in run_tasks(run, missing(), operator, *arguments):
        results[place] = work.keep(name, [result]) if stage else work.scratch(result)
        if stage:
            work.progress(stage, len(results), len(blocks))
    return Rows(joined, *(results[place] for place in range(len(blocks))))


def one_hop(work: WorkFolder, columns: Tall, operator: Scaled, stage: str | None = None) -> Rows:
    return propagate(work, krylov_filter, columns, operator, 1, 0.0, stage=stage)


def row_totals(adjacency: sparse.csr_array) -> np.ndarray:
    """In float64, without a copy of the matrix in it."""
    strips = (strip(adjacency, rows) for rows in entry_spans(adjacency.indptr))
    return np.concatenate([part.astype(np.float64).sum(axis=1) for part in strips])


def as_tensor(array: np.ndarray) -> torch.Tensor:
    """Without a copy, even of an array that Ray shares read-only. It must then only be read."""
    if array.flags.writeable:
        return torch.from_numpy(array)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array)


def as_sparse(matrix: sparse.csr_array, rows: slice) -> SparseMatrix:
    """These rows, without a copy of their entries."""
    offsets = matrix.indptr[rows.start : rows.stop + 1]
    entries = slice(offsets[0], offsets[-1])
    columns = as_tensor(matrix.indices[entries]).int()
    pattern = Pattern(as_tensor(offsets - offsets[0]).int(), columns, matrix.shape[1])
    return SparseMatrix(pattern, as_tensor(matrix.data[entries]))


def _column_blocks(work: WorkFolder, columns: Tall) -> list[np.ndarray]:
    """Views of files or of memory, with at least one block even if there are no columns."""
    parts = columns.parts if isinstance(columns, Rows) and columns.function is joined else [columns]
    arrays = [
        p if isinstance(p, np.ndarray) else dense(work.scratch(Rows(dense, p))) for p in parts
    ]
    return [
        array[:, start : start + BLOCK_WIDTH]
        for array in arrays
        for start in range(0, max(array.shape[1], 1), BLOCK_WIDTH)
    ]
