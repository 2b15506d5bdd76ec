"""Dropout that draws 16 random bits for each value."""

import numpy as np
import torch
from torch import Tensor

from hopstack.hops.plain import needs_plain
from hopstack.messages import InputError

_LEVELS = 2**16


def dropout(x: Tensor, p: float, training: bool = True) -> Tensor:
    """As torch's, but over ten times faster on a CPU, with `p` rounded to a multiple of 2⁻¹⁶."""
    if not 0 <= p <= 1:
        raise InputError(f"Dropout is a probability from 0 to 1, not {p}.")
    if not training or p == 0:
        return x
    dropped_levels = round(p * _LEVELS)
    if not x.is_cpu or dropped_levels == _LEVELS or needs_plain():
        return torch.nn.functional.dropout(x, p)
    # Seeded from torch, so `torch.manual_seed` still decides the mask.
    bits = np.random.SFC64(int(torch.randint(2**62, ()))).random_raw((x.numel() + 3) // 4)
    kept = bits.view(np.uint16)[: x.numel()] >= dropped_levels
    mask = torch.from_numpy(kept.view(np.uint8)).to(x.dtype).view(x.shape)
    return x * mask.mul_(_LEVELS / (_LEVELS - dropped_levels))
