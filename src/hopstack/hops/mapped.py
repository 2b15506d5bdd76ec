"""Propagation on a large graph, whose edges may be in mapped files."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from scipy import sparse

from hopstack.hops.hops import Hops
from hopstack.hops.scaled import Scaled
from hopstack.hops.sparse import SparseMatrix, as_tensor
from hopstack.runtime.store.adjacency import by_strips
from hopstack.runtime.store.batched import Batched
from hopstack.runtime.store.rows import Rows, Tall, dense, joined

# A row of a block is one cache line. It does not follow the budget, so any run can reuse a block.
BLOCK_WIDTH = 16


class MappedHops(Hops):
    """No operator is multiplied out, and the columns go through it a block at a time."""

    store: Batched

    def filtered(
        self,
        operator: Scaled,
        columns: Tall,
        steps: int = 1,
        restart: float = 0,
        keep: bool = False,
    ) -> Tall:
        stage = "Stacking hops" if keep else None
        return propagate(self.store, krylov_filter, columns, operator, steps, restart, stage=stage)


def stepper(operator: Scaled, like: np.ndarray) -> Callable[[np.ndarray, np.ndarray, float], None]:
    """`step(block, out, keep)` makes `out` the operator times the block, plus `keep`·out.

    Blocks are like the one given. `out` may be the block itself.
    """
    left, right, diagonal = (
        torch.from_numpy(each.astype(like.dtype))[:, None]
        for each in (operator.left, operator.right, operator.diagonal)
    )
    width = like.shape[1]
    scaled = _cache_lines(len(like), width, like.dtype)

    def step(block: np.ndarray, out: np.ndarray, keep: float) -> None:
        own, result = as_tensor(block), torch.from_numpy(out)
        torch.mul(own, right, out=scaled[:, :width])
        for rows, gathered in by_strips(operator.adjacency, _gathered, scaled.numpy(), width=4):
            product = torch.from_numpy(gathered)[:, :width].mul_(left[rows])
            product.addcmul_(diagonal[rows], own[rows])
            torch.add(product, result[rows], alpha=keep, out=result[rows])

    return step


def _gathered(part: sparse.csr_array, _: slice, columns: np.ndarray) -> np.ndarray:
    if columns.dtype == np.float64:  # For which SciPy has the faster product.
        return part @ columns
    return (SparseMatrix.from_scipy(part) @ as_tensor(columns)).numpy()


def _cache_lines(rows: int, width: int, dtype: np.dtype) -> torch.Tensor:
    """Zeros, padded and placed so that reading a row misses the cache once. That saves a third."""
    if dtype == np.float32:
        width = 1 << max(width - 1, 0).bit_length()
    memory = np.zeros(rows * width + BLOCK_WIDTH, dtype)
    start = -memory.ctypes.data % (4 * BLOCK_WIDTH) // memory.itemsize
    return torch.from_numpy(memory[start : start + rows * width].reshape(rows, width))


def krylov_filter(block: np.ndarray, operator: Scaled, steps: int, restart: float) -> np.ndarray:
    """Repeat h ← (1 − restart)·L·h + restart·x. One step with no restart is L·x."""
    current, step = block.copy(), stepper(operator, block)
    for _ in range(steps):
        step(current, current, 0)
        if restart:
            torch.from_numpy(current).lerp_(as_tensor(block), restart)
    return current


def chebyshev_filter(block: np.ndarray, twice: Scaled, degree: int) -> np.ndarray:
    """Chebyshev's polynomial of half this operator, times the block."""
    previous, current, step = block.copy(), np.zeros_like(block), stepper(twice, block)
    step(previous, current, 0)
    current /= 2
    for _ in range(degree - 1):
        step(current, previous, -1)
        previous, current = current, previous
    return current


def propagate(
    work: Batched,
    kernel: Callable[..., np.ndarray],
    columns: Tall,
    operator: Scaled,
    *arguments: Any,
    stage: str | None = None,
) -> Rows:
    """`kernel(block, operator, *arguments)` for each block of the columns, side by side.

    The results of a named `stage` are kept, and those that the folder has are not computed again.
    """
    blocks, results = _column_blocks(work, columns), []
    for block in map(np.ascontiguousarray, blocks):
        if not stage:
            results.append(work.stored(kernel(block, operator, *arguments)))
            continue
        name = work.name_for(
            kernel.__name__, block, operator.name if work.mapped else "", arguments
        )
        found = work.find(name)
        results.append(
            work.keep(name, [kernel(block, operator, *arguments)]) if found is None else found
        )
        work.progress(stage, len(results), len(blocks))
    return Rows(joined, *results)


def one_hop(work: Batched, columns: Tall, operator: Scaled, stage: str | None = None) -> Rows:
    return propagate(work, krylov_filter, columns, operator, 1, 0.0, stage=stage)


def _column_blocks(work: Batched, columns: Tall) -> list[np.ndarray]:
    """Views of files or of memory, with at least one block even if there are no columns."""
    parts = columns.parts if isinstance(columns, Rows) and columns.function is joined else [columns]
    arrays = [p if isinstance(p, np.ndarray) else dense(work.stored(Rows(dense, p))) for p in parts]
    return [
        array[:, start : start + BLOCK_WIDTH]
        for array in arrays
        for start in range(0, max(array.shape[1], 1), BLOCK_WIDTH)
    ]
