"""Large dense matrices on a CPU: where they lie, and filling and reading them in parts."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from hopstack.hops.plain import suits_cpu_kernels

# A float32 matrix of more values than this overflows a CPU's cache, and is worked on in parts.
MOST_CACHED = 2**22
# oneDNN lays the weights out anew for each band of a product, which fewer rows would not repay.
_THINNEST_BAND = 256


def large_matrix(rows: int, columns: int) -> Tensor:
    """Unset. NumPy asks for huge pages, while faulting in torch's can outlast a product."""
    return torch.from_numpy(np.empty((rows, columns), np.float32))


def keep_freed_memory() -> None:
    """Spare each step of training the page faults of memory that the step before gave back.

    glibc keeps up to twice the largest block that it has seen freed, if that is under 32 MB.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8, device="cpu")


def in_bands(compute: Callable[[slice], Tensor], shape: tuple[int, int]) -> Tensor:
    """A matrix that is computed some rows at a time, if it is large."""
    if shape[0] * shape[1] <= MOST_CACHED:
        return compute(slice(0, shape[0]))
    out, step = large_matrix(*shape), max(MOST_CACHED // (4 * shape[1]), _THINNEST_BAND)
    for start in range(0, shape[0], step):
        out[start : start + step] = compute(slice(start, min(start + step, shape[0])))
    return out


def in_strips(compute: Callable[[slice], Tensor], shape: tuple[int, int], width: int) -> Tensor:
    """A matrix that is computed some columns at a time, so that the work stays in the cache."""
    out = large_matrix(*shape)
    for start in range(0, shape[1], width):
        out[:, start : start + width] = compute(slice(start, start + width))
    return out


def transposed(matrix: Tensor) -> Tensor:
    """`matrix.T.contiguous()`. Shuffling the channels of one pixel is that, 3 times as fast."""
    if not (matrix.numel() and matrix.is_contiguous() and suits_cpu_kernels(matrix)):
        return matrix.T.contiguous()
    pixel = matrix.view(1, 1, 1, -1).permute(0, 3, 1, 2)
    return torch.channel_shuffle(pixel, len(matrix)).view(matrix.shape[::-1])


def picked(matrix: Tensor, places: Tensor) -> Tensor:
    """The values at some places of the flattened matrix."""
    if suits_cpu_kernels(matrix):
        return _Picked.apply(matrix, places)
    return matrix.flatten()[places]


class _Picked(torch.autograd.Function):
    """torch's own backward pass would allocate the large gradient twice."""

    @staticmethod
    def forward(ctx: Any, matrix: Tensor, places: Tensor) -> Tensor:
        ctx.places, ctx.shape = places, matrix.shape
        return matrix.flatten().gather(0, places)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        zeros = large_matrix(*ctx.shape).zero_().flatten()
        return zeros.scatter_add_(0, ctx.places, grad).view(ctx.shape), None
