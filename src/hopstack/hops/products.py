"""Products of operators, features and weights. Every choice made by cost is made here.

The choices are: sparse or dense storage, (L·X)·W or L·(X·W), and for a Krylov layer stored rows,
powers or Horner's rule. A cost counts dense multiply-adds for each column of the weights.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import overload

import torch
from scipy import sparse
from torch import Tensor

from hopstack.hops.bases import next_block
from hopstack.hops.dense import dense_product
from hopstack.hops.layout import in_strips, picked
from hopstack.hops.plain import accumulate, needs_gradient, remembered
from hopstack.hops.sparse import Pattern, SparseMatrix, row_products, strip_width

# Measured on a CPU: a sparse multiply-add takes about as long as this many dense ones.
SPARSE_COST = 5
# Likewise for a product that is wanted at single entries, and for moving a value to transpose it.
_SAMPLED_COST, _TRANSPOSE_COST = 10, 200
# So many blocks of at most this width are worth joining.
_GROUP, _NARROW = 4, 128
# Past this many values (1 GB), a product is recomputed on each pass and not stored.
MOST_STORED = 2**28

Features = Tensor | SparseMatrix


@dataclass(frozen=True, eq=False)
class Propagated:
    """L·X, left as two factors until the weights show which order is cheaper."""

    hop: SparseMatrix
    x: Features

    @property
    def shape(self) -> tuple[int, int]:
        return self.hop.shape[0], self.x.shape[1]

    @remembered
    def _multiplied_out(self) -> Tensor:
        return self.hop @ as_dense(self.x)

    def hops_first(self, out_width: int) -> bool:
        return isinstance(self.x, Tensor) and _hops_first([self.hop], self.x, out_width, 1)

    def __matmul__(self, weight: Tensor) -> Tensor:
        if self.hops_first(weight.shape[1]):
            return product(self._multiplied_out, weight)
        return self.hop @ product(self.x, weight)


Operand = Features | Propagated


def as_dense(x: Features) -> Tensor:
    return x if isinstance(x, Tensor) else x.to_dense()


@overload
def head(matrix: Tensor, count: int) -> Tensor: ...
@overload
def head(matrix: SparseMatrix, count: int) -> SparseMatrix: ...
@overload
def head(matrix: Propagated, count: int) -> Propagated: ...
def head(matrix: Operand, count: int) -> Operand:
    """The first rows."""
    if matrix.shape[0] == count:
        return matrix
    if isinstance(matrix, Propagated):
        hop = matrix.hop.head(count).narrowed
        return Propagated(hop, head(matrix.x, hop.shape[1]))
    return matrix[:count] if isinstance(matrix, Tensor) else matrix.head(count)


def cost(matrix: Operand) -> int:
    if isinstance(matrix, Propagated):
        return cost(matrix.hop) + cost(matrix.x)
    return matrix.numel() if isinstance(matrix, Tensor) else SPARSE_COST * matrix.nnz


def compact(x: Features) -> Features:
    """The same matrix, sparse or dense, whichever multiplies faster."""
    if x.requires_grad:
        return x
    size = x.shape[0] * x.shape[1]
    if isinstance(x, Tensor):
        return SparseMatrix.from_torch(x) if SPARSE_COST * x.count_nonzero() < size else x
    return x.to_dense() if size <= min(cost(x), MOST_STORED) else x


def mostly_kept(hop: SparseMatrix) -> bool:
    """Whether work on a product's input rows costs little more than work on its output rows."""
    return 4 * hop.shape[0] >= 3 * hop.shape[1]


def product(block: Operand, weight: Tensor, addend: Tensor | None = None) -> Tensor:
    """B·W, plus a row or a matrix."""
    if isinstance(block, Tensor):
        return dense_product([block], [weight], addend)
    return block @ weight if addend is None else accumulate(block @ weight, addend)


def block_product(
    blocks: Sequence[Operand], weights: Sequence[Tensor], rows: int, bias: Tensor | None = None
) -> Tensor:
    """The first rows of [B₀ B₁ …]·W + b, without copying the blocks side by side."""
    total, dense, dense_weights = bias, [], []
    for whole, weight in zip(blocks, weights, strict=True):
        if isinstance(block := head(whole, rows), Tensor):
            dense.append(block)
            dense_weights.append(weight)
        else:
            total = product(block, weight, total)
    total = dense_product(dense, dense_weights, total) if dense else total
    assert total is not None
    return total


def sampled_product(
    blocks: Sequence[Operand], weights: Sequence[Tensor], bias: Tensor | None, wanted: Pattern
) -> Tensor:
    """The values of `block_product` at some entries."""
    rows, columns = wanted.num_rows, wanted.num_columns
    parts = [] if bias is None else [bias.gather(0, wanted.columns.long())]
    pays = _SAMPLED_COST * len(wanted.columns) < (rows - _TRANSPOSE_COST) * columns
    whole, whole_weights = [], []
    for block, weight in zip(blocks, weights, strict=True):
        if pays and isinstance(block, Tensor):
            parts.append(row_products(head(block, rows), weight.T.contiguous(), wanted))
        else:
            whole.append(block)
            whole_weights.append(weight)
    if whole:
        parts.append(picked(block_product(whole, whole_weights, rows), wanted.places))
    return reduce(torch.add, parts)


def propagate(hop: SparseMatrix, x: Features) -> Operand:
    """L·X for many products with weights. A sparse X would fill in, so it is left as a factor."""
    return hop @ x if isinstance(x, Tensor) else Propagated(hop, x)


def grouped(blocks: list[Operand]) -> list[Operand]:
    """The same blocks, with the last few side by side in one if they are dense and narrow.

    Products with narrow blocks mostly move their sums through memory, so the one copy pays.
    """
    last = blocks[1:][-_GROUP:]
    narrow = [
        b for b in last if isinstance(b, Tensor) and b.shape[1] == last[-1].shape[1] <= _NARROW
    ]
    if len(narrow) < _GROUP:
        return blocks
    rows = narrow[-1].shape[0]
    return [*blocks[:-_GROUP], torch.cat([head(block, rows) for block in narrow], dim=1)]


def krylov_product(
    hops: Sequence[SparseMatrix], x: Features, weights: Sequence[Tensor], basis: str = "powers"
) -> Tensor:
    """[X, LX, L²X, …]·W in a basis, where `hops` are the products that lead to the wanted rows."""
    shape = hops[-1].shape[0] if hops else x.shape[0], weights[0].shape[1]
    if isinstance(x, Tensor):
        if _hops_first(hops, x, shape[1], len(weights)):
            return block_product(_krylov_blocks(hops, x, basis), weights, shape[0])
    elif not needs_gradient(x.values, *weights, *(hop.values for hop in hops)) and (
        width := strip_width(x, weights[0])
    ):
        return in_strips(
            lambda s: _horner(hops, x, [w[:, s] for w in weights], basis), shape, width
        )
    return _horner(hops, x, weights, basis)


def _horner(
    hops: Sequence[SparseMatrix], x: Features, weights: Sequence[Tensor], basis: str
) -> Tensor:
    """h ← L·h + X·Wₖ, which never forms a power of L times X.

    For Chebyshev's basis the same loop is Clenshaw's rule, whose last step is not doubled.
    """
    total, earlier = product(x, weights[-1]), None
    for degree, hop in zip(reversed(range(len(hops))), hops, strict=True):
        moved = hop @ total
        if basis == "chebyshev":
            moved = 2 * moved if degree else moved
            moved = moved if earlier is None else moved - earlier[: len(moved)]
            earlier = total
        total = product(head(x, hop.shape[0]), weights[degree], moved)
    return total


def stored_propagation(hop: SparseMatrix, x: Features) -> list[Features] | None:
    """The one block L·X, if multiplying it out makes every later product with weights cheaper."""
    most = hop.shape[0] * x.shape[1]
    if isinstance(x, SparseMatrix):
        most = min(most, int(x.pattern.lengths[hop.pattern.columns].sum()))
    if x.requires_grad or hop.requires_grad or most > MOST_STORED:
        return None
    if isinstance(x, Tensor):
        return [hop @ x]
    moved: sparse.csr_array = hop.to_scipy() @ x.to_scipy()
    stored = compact(SparseMatrix.from_scipy(moved.sorted_indices()).to(x.values.device))
    return [stored] if cost(stored) < cost(Propagated(hop, x)) else None


def stored_krylov_rows(
    hops: Sequence[SparseMatrix], x: Features, basis: str = "powers"
) -> list[Features] | None:
    """The wanted rows of X, LX, L²X, …, if multiplying by them is cheaper than Horner's rule."""
    if not hops or x.requires_grad or hops[0].requires_grad:
        return None
    rows, (nodes, width) = hops[-1].shape[0], x.shape
    size = rows * width * (len(hops) + 1)
    if size > _horner_cost(hops, x) or max(size, nodes * min(rows, width)) > MOST_STORED:
        return None
    if width <= rows:
        return [compact(block[:rows]) for block in _krylov_blocks(hops, as_dense(x), basis, rows)]
    # With few rows it is cheaper to push their indicators through Lᵀ than X through L.
    walks = torch.eye(rows, dtype=hops[0].values.dtype, device=hops[0].values.device)
    blocks, earlier = [_weigh_rows(walks, x)], None
    for hop in reversed(hops):
        if earlier is not None:  # It had not reached the newest nodes.
            earlier = torch.nn.functional.pad(earlier, (0, 0, 0, hop.shape[1] - len(earlier)))
        walks, earlier = next_block(basis, hop.T @ walks, earlier), _if_needed(basis, walks)
        blocks.append(_weigh_rows(walks, x))
    return blocks


def _weigh_rows(walks: Tensor, x: Features) -> Features:
    reached = x[: len(walks)] if isinstance(x, Tensor) else x.head(len(walks))
    return compact((reached.T @ walks).T.contiguous())


def _krylov_blocks(
    hops: Sequence[SparseMatrix], x: Tensor, basis: str, rows: int | None = None
) -> list[Tensor]:
    """X, LX, L²X, … in a basis. Given `rows`, only that many of each are kept in memory."""
    blocks, earlier = [x], None
    for hop in hops:
        x, earlier = next_block(basis, hop @ x, earlier), _if_needed(basis, x)
        blocks.append(x if rows is None else x[:rows].clone())
    return blocks


def _if_needed(basis: str, block: Tensor) -> Tensor | None:
    """Powers never look two blocks back, so they let go of that memory."""
    return None if basis == "powers" else block


def _horner_cost(hops: Sequence[SparseMatrix], x: Features) -> float:
    rows_multiplied = x.shape[0] + sum(hop.shape[0] for hop in hops)
    return sum(map(cost, hops)) + cost(x) * rows_multiplied / max(x.shape[0], 1)


def _hops_first(hops: Sequence[SparseMatrix], x: Tensor, out_width: int, blocks: int) -> bool:
    """Whether to propagate a dense X and then apply the weights, or the other way round."""
    rows, propagation = hops[-1].shape[0] if hops else len(x), sum(map(cost, hops))
    weights_first = _horner_cost(hops, x) if blocks > 1 else propagation + cost(x)
    return (propagation + rows * blocks * out_width) * x.shape[1] < weights_first * out_width
