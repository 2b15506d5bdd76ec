"""The dense product of networks, on oneDNN where that is faster than torch's default."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hopstack.hops.plain import accumulate, needs_gradient, suits_cpu_kernels

# A float32 matrix of more values than this overflows a CPU's cache, and is worked on in parts.
MOST_CACHED = 2**22
# With fewer multiply-adds, or a thinner factor, the call to oneDNN costs more than it saves.
_LEAST_WORK, _LEAST_SIDE = 2**22, 16


def dense_product(
    lefts: Sequence[Tensor], rights: Sequence[Tensor], addend: Tensor | None = None
) -> Tensor:
    """Σ leftᵢ·rightᵢ, plus a row or a matrix.

    >>> dense_product([torch.ones(1, 2)], [torch.ones(2, 1)], torch.ones(1))
    tensor([[3.]])
    """
    if not any(map(_suits_onednn, lefts, rights)):
        return _default_product(lefts, rights, addend)
    if needs_gradient(*lefts, *rights, addend):
        return _Product.apply(addend, *lefts, *rights)
    return _onednn_product(lefts, rights, addend)


def large_matrix(rows: int, columns: int) -> Tensor:
    """Unset. NumPy asks for huge pages, while faulting in torch's can outlast a product."""
    return torch.from_numpy(np.empty((rows, columns), np.float32))


def transposed(matrix: Tensor) -> Tensor:
    """`matrix.T.contiguous()`. Shuffling the channels of one pixel is that, 3 times as fast."""
    if not (matrix.numel() and matrix.is_contiguous() and suits_cpu_kernels(matrix)):
        return matrix.T.contiguous()
    pixel = matrix.view(1, 1, 1, -1).permute(0, 3, 1, 2)
    return torch.channel_shuffle(pixel, len(matrix)).view(matrix.shape[::-1])


def _default_product(
    lefts: Sequence[Tensor], rights: Sequence[Tensor], total: Tensor | None
) -> Tensor:
    for index, (left, right) in enumerate(zip(lefts, rights, strict=True)):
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


def _suits_onednn(left: Tensor, right: Tensor) -> bool:
    (rows, inner), columns = left.shape, right.shape[1]
    return (
        suits_cpu_kernels(left)
        and rows * inner * columns >= _LEAST_WORK
        and min(rows, inner, columns) >= _LEAST_SIDE
        and right.dtype == left.dtype
        and _has_onednn()
        and torch.backends.mkldnn.enabled
    )


@cache
def _has_onednn() -> bool:
    """On an AMD CPU with AVX-512, it is twice as fast as the MKL that torch multiplies with.

    The operator is the one that `torch.compile` calls. It is not public, so it is tried first.
    """
    if torch.backends.cpu.get_cpu_capability() != "AVX512":
        return False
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
    weight = right.T if right.T.is_contiguous() else right.contiguous().T
    linear = torch.ops.mkldnn._linear_pointwise  # noqa: SLF001
    if addend is None or addend.ndim == 1:
        return linear.default(left, weight, addend, "none", [], "")
    return linear.binary(left, addend, weight, None, "add")


def _onednn_product(
    lefts: Sequence[Tensor], rights: Sequence[Tensor], addend: Tensor | None = None
) -> Tensor:
    def part(rows: slice) -> Tensor:
        total = addend if addend is None or addend.ndim == 1 else addend[rows]
        for left, right in zip(lefts, rights, strict=True):
            total = _onednn(left[rows], right, total if total is None else total.contiguous())
        assert total is not None
        return total

    count, columns = len(lefts[0]), rights[0].shape[1]
    if count * columns <= MOST_CACHED:
        return part(slice(None))
    out, step = large_matrix(count, columns), max(MOST_CACHED // (4 * columns), 256)
    for start in range(0, count, step):
        out[start : start + step] = part(slice(start, start + step))
    return out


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
        left_grads = [
            dense_product([grad], [right.T]) if needed else None
            for right, needed in zip(rights, for_lefts, strict=True)
        ]
        right_grads = _inner_products(lefts, grad) if any(for_rights) else [None] * len(rights)
        addend_grad = None
        if ctx.needs_input_grad[0]:
            addend_grad = grad.sum(0) if ctx.adds_a_row else grad
        return addend_grad, *left_grads, *right_grads


def _inner_products(lefts: Sequence[Tensor], grad: Tensor) -> list[Tensor]:
    """Each leftᵀ·grad. oneDNN reads its first factor by rows, so the cheaper side is turned."""
    (rows, columns), width = grad.shape, sum(left.shape[1] for left in lefts)
    if rows * width <= (rows + width) * columns:
        return [dense_product([transposed(left)], [grad]) for left in lefts]
    turned = transposed(grad)
    return [transposed(dense_product([turned], [left])) for left in lefts]


def _halves(items: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
    return items[: len(items) // 2], items[len(items) // 2 :]
