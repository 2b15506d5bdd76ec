"""Dropout: 16 random bits for each value, or only the places of the few values that survive."""

import math

import numpy as np
import torch
from torch import Tensor

from hopstack.hops.plain import needs_plain, suits_cpu_kernels
from hopstack.hops.sparse import Pattern, SparseMatrix
from hopstack.runtime.messages import InputError

_LEVELS = 2**16
# From this dropout and this many values, a layer is cheaper as a sparse matrix of its survivors.
_SPARSE_FROM, _FEWEST_VALUES = 0.88, 2**16


def dropout(x: Tensor, p: float, training: bool = True) -> Tensor:
    """As torch's, but over ten times faster on a CPU, with `p` rounded to a multiple of 2⁻¹⁶."""
    _check(p)
    if not training or p == 0:
        return x
    if not x.is_cpu or needs_plain():
        return torch.nn.functional.dropout(x, p)
    return x * dropout_mask(x, p)


def dropout_mask(x: Tensor, p: float) -> Tensor:
    """What `dropout` multiplies x by on a CPU."""
    _check(p)
    if p == 0 or (dropped_levels := round(p * _LEVELS)) == _LEVELS:
        return torch.nn.functional.dropout(torch.ones_like(x), p)
    kept = _random_words((x.numel() + 3) // 4).view(np.uint16)[: x.numel()] >= dropped_levels
    mask = torch.from_numpy(kept.view(np.uint8)).to(x.dtype).view(x.shape)
    return mask.mul_(_LEVELS / (_LEVELS - dropped_levels))


def _check(p: float) -> None:
    if not 0 <= p <= 1:
        raise InputError(f"Dropout is a probability from 0 to 1, not {p}.")


def survivors(rows: int, columns: int, p: float, like: Tensor) -> SparseMatrix | None:
    """A dropout mask, if it keeps so few values that only those are worth computing."""
    size = rows * columns
    if not (_SPARSE_FROM <= p < 1 and suits_cpu_kernels(like) and size >= _FEWEST_VALUES):
        return None
    # The gaps between survivors are geometric, so nothing is drawn for a dropped value.
    random, places = np.random.Generator(_bits()), np.array([-1])
    while places[-1] < size:
        waits = random.standard_exponential(int((size - places[-1]) * (1 - p) * 1.02) + 64)
        gaps = (waits / -math.log(p)).astype(np.int64) + 1
        places = np.concatenate([places, places[-1] + gaps.cumsum()])
    starts = np.arange(rows + 1) * columns
    offsets = places[1:].searchsorted(starts)
    within = places[1 : offsets[-1] + 1] - starts[:-1].repeat(np.diff(offsets))
    parts = (torch.from_numpy(each.astype(np.int32)) for each in (offsets, within))
    pattern = Pattern(next(parts), next(parts), columns, is_sorted=True)
    return SparseMatrix(pattern, like.new_full([len(within)], 1 / (1 - p)))


def _random_words(count: int) -> np.ndarray:
    """Of 64 bits. NumPy draws them faster than torch, but takes longer to seed."""
    if count >= _FEWEST_VALUES // 4:
        return _bits().random_raw(count)
    return torch.empty(count, dtype=torch.int64, device="cpu").random_(-(2**63), None).numpy()


def _bits() -> np.random.BitGenerator:
    """Seeded from torch, so `torch.manual_seed` still decides the mask."""
    return np.random.SFC64(int(torch.randint(2**62, ())))
