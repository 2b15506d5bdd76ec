"""The dense product of networks, on oneDNN where that is faster than torch's default."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hopstack.hops.layout import MOST_CACHED, in_bands
from hopstack.hops.plain import accumulate, has_avx512, needs_gradient, suits_cpu_kernels

# With fewer multiply-adds, or shorter sums, the call to oneDNN costs more than it saves. The
# default takes as long for a narrow result as for one of 32 columns.
_LEAST_WORK, _SHORTEST_SUM, _NARROW = 2**22, 16, 32
# oneDNN compiles and keeps each new shape, and batches all differ in their rows. Below this many
# multiply-adds, rows are padded to one of a few sizes, or left to the default if narrow.
_WORTH_COMPILING = 2**26
_FEWEST_PADDED = 256
# Up to so many multiply-adds NumPy stays on one thread, and is quicker than torch to start.
_TINY = 2**18

# left·right, plus a row or a matrix.
Kernel = Callable[[Tensor, Tensor, Tensor | None], Tensor]


def dense_product(
    lefts: Sequence[Tensor], rights: Sequence[Tensor], addend: Tensor | None = None
) -> Tensor:
    """Σ leftᵢ·rightᵢ, plus a row or a matrix.

    >>> dense_product([torch.ones(1, 2)], [torch.ones(2, 1)], torch.ones(1))
    tensor([[3.]])
    """
    if not _suits_onednn(lefts, rights[0]):
        return _default_product(lefts, rights, addend)
    if not needs_gradient(*lefts, *rights, addend):
        return _onednn_product(lefts, rights, addend)
    if len(lefts[0]) >= len(rights[0]):
        return _Product.apply(addend, *lefts, *rights)
    # The weights outweigh the result. Taken apart, their gradients can be used up one by one.
    for left, right in zip(lefts, rights, strict=True):
        addend = _Product.apply(addend, left, right)
    assert addend is not None
    return addend


def kernel_for(left: Tensor, right: Tensor) -> Kernel:
    """One that suits this product and its two gradients, on a CPU and out of autograd's sight."""
    if left.numel() * right.shape[1] <= _TINY:
        return _numpy
    if _suits_onednn([left], right) and _usual_rows([left], right) == left.shape[0]:
        return _onednn
    return lambda left, right, addend: dense_product([left], [right], addend)


def _numpy(left: Tensor, right: Tensor, addend: Tensor | None) -> Tensor:
    with np.errstate(all="ignore"):
        out = torch.from_numpy(left.numpy() @ right.detach().numpy())
    return out if addend is None else out.add_(addend)


def padded_rows(rows: int, width: int) -> int:
    """The rows that spare a chain of products of this width from padding each of them."""
    left, right = torch.empty(1).expand(rows, width), torch.empty(1).expand(width, width)
    return _usual_rows([left], right) if _suits_onednn([left], right) else rows


def _default_product(
    lefts: Sequence[Tensor], rights: Sequence[Tensor], total: Tensor | None
) -> Tensor:
    for index, (left, right) in enumerate(zip(lefts, rights, strict=True)):
        if right.shape[1] < _NARROW <= right.shape[0] and left.is_cpu:
            right = right.T.contiguous().T  # MKL is then twice as fast.
        if total is None:
            total = left @ right
        elif index == 0:
            total = torch.addmm(total, left, right)
        elif suits_cpu_kernels(left):
            total.addmm_(left, right)
        else:
            total = accumulate(total, left @ right)
    assert total is not None
    return total


def _suits_onednn(lefts: Sequence[Tensor], right: Tensor) -> bool:
    rows, (inner, columns) = lefts[0].shape[0], right.shape
    least = _LEAST_WORK if columns >= _NARROW else _WORTH_COMPILING // 2
    return (
        not torch.compiler.is_compiling()
        and _work(lefts, right) >= least
        and (inner >= _SHORTEST_SUM or rows * columns > MOST_CACHED)
        and all(map(suits_cpu_kernels, [*lefts, right]))
        and has_avx512()
        and not _is_intel()
        and _has_onednn()
        and bool(torch.backends.mkldnn.enabled)
    )


def _work(lefts: Sequence[Tensor], right: Tensor) -> int:
    return sum(left.numel() for left in lefts) * max(right.shape[1], _NARROW)


def _usual_rows(lefts: Sequence[Tensor], right: Tensor) -> int:
    """The rows to compute: those of the product, or up to 6% more."""
    rows = lefts[0].shape[0]
    if rows < _FEWEST_PADDED or right.shape[1] < _NARROW or _work(lefts, right) >= _WORTH_COMPILING:
        return rows
    return rows + -rows % 2 ** (rows.bit_length() - 5)


def _first_rows(matrix: Tensor, rows: int) -> Tensor:
    """Not as a view, which autograd would neither let be overwritten nor add to in place."""
    if matrix.shape[0] == rows:
        return matrix
    return matrix[:rows] if matrix.requires_grad else matrix.resize_(rows, matrix.shape[1])


def padded(matrix: Tensor, rows: int) -> Tensor:
    if matrix.shape[0] == rows:
        return matrix
    return torch.cat([matrix, matrix.new_zeros(rows - matrix.shape[0], matrix.shape[1])])


@cache
def _is_intel() -> bool:
    """There MKL is the faster. A torch that is too old to say is taken not to be on one."""
    says = hasattr(torch.cpu, "get_capabilities")
    return says and "Intel" in torch.cpu.get_capabilities().get("cpu_name", "")


@cache
def _has_onednn() -> bool:
    """On an AMD CPU with AVX-512, it is twice as fast as the MKL that torch multiplies with.

    The operator is the one that `torch.compile` calls. It is not public, so it is tried first.
    """
    square = torch.arange(4, dtype=torch.float32, device="cpu").view(2, 2)
    try:
        return all(
            _onednn(square, square, addend).equal(square @ square + addend)
            for addend in (square[0], square)
        )
    except (AttributeError, RuntimeError, TypeError):
        return False


def _onednn(left: Tensor, right: Tensor, addend: Tensor | None) -> Tensor:
    # With gaps between the rows of this factor, oneDNN falls back on a loop 1,000 times slower.
    weight = right.t()
    weight = weight if right.is_contiguous() else weight.contiguous()
    linear = torch.ops.mkldnn._linear_pointwise  # noqa: SLF001
    if addend is None or addend.ndim == 1:
        return linear.default(left, weight, addend, "none", [], "")
    return linear.binary(left, addend.contiguous(), weight, None, "add")


def _onednn_product(
    lefts: Sequence[Tensor], rights: Sequence[Tensor], addend: Tensor | None = None
) -> Tensor:
    shape = lefts[0].shape[0], rights[0].shape[1]

    def part(rows: slice) -> Tensor:
        some = addend if addend is None or addend.ndim == 1 else addend[rows]
        return _onednn_sum([left[rows] for left in lefts], rights, some)

    if shape[0] * shape[1] > MOST_CACHED:
        return in_bands(part, shape)
    usual = _usual_rows(lefts, rights[0])
    if usual == shape[0]:
        return _onednn_sum(lefts, rights, addend)
    added = addend if addend is None or addend.ndim == 1 else padded(addend, usual)
    out = _onednn_sum([padded(left, usual) for left in lefts], rights, added)
    return _first_rows(out, shape[0])


def _onednn_sum(lefts: Sequence[Tensor], rights: Sequence[Tensor], total: Tensor | None) -> Tensor:
    for left, right in zip(lefts, rights, strict=True):
        total = _onednn(left, right, total)
    assert total is not None
    return total


class _Product(torch.autograd.Function):
    """The arguments are the addend, then every left factor, then every right one."""

    @staticmethod
    def forward(ctx: Any, addend: Tensor | None, *factors: Tensor) -> Tensor:
        ctx.save_for_backward(*factors)
        ctx.adds_a_row = addend is not None and addend.ndim == 1
        return _onednn_product(*_halves(factors), addend)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (lefts, rights), grad = _halves(ctx.saved_tensors), grad.contiguous()
        for_lefts, for_rights = _halves(ctx.needs_input_grad[1:])
        rows, usual = grad.shape[0], _usual_rows(lefts, rights[0])
        whole = padded(grad, usual)
        left_grads = [
            _first_rows(dense_product([whole], [right.t()]), rows) if needed else None
            for right, needed in zip(rights, for_lefts, strict=True)
        ]
        right_grads: Sequence[Tensor | None] = [None] * len(rights)
        if any(for_rights):
            lefts = [padded(left, usual) for left in lefts]
            right_grads = _right_gradients(lefts, whole, not rights[0].is_contiguous())
        addend_grad = None
        if ctx.needs_input_grad[0]:
            addend_grad = grad.sum(0) if ctx.adds_a_row else grad
        return addend_grad, *left_grads, *right_grads


def _right_gradients(lefts: Sequence[Tensor], grad: Tensor, by_column: bool) -> list[Tensor]:
    """Each leftᵀ·grad, laid out like its weights. oneDNN needs one of the factors turned."""
    (rows, columns), width = grad.shape, sum(left.shape[1] for left in lefts)
    if not by_column and rows * width <= (rows + width) * columns:
        return [dense_product([left.T.contiguous()], [grad]) for left in lefts]
    turned = grad.T.contiguous()
    products = [dense_product([turned], [left]) for left in lefts]
    return [each.T if by_column else each.T.contiguous() for each in products]


def _halves(items: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
    return items[: len(items) // 2], items[len(items) // 2 :]
