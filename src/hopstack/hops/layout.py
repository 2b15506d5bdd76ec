"""Large dense matrices on a CPU: where they lie, and filling and reading them in parts."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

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


def picked(matrix: Tensor, places: Tensor) -> Tensor:
    """The values at some places of the flattened matrix."""
    return matrix.flatten().gather(0, places)
