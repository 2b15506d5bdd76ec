"""LeakyReLU with a ceiling that follows the signal."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import torch
from torch import Tensor, nn

from hopstack.hops.plain import in_torch_func, needs_plain
from hopstack.nn.tape import Step
from hopstack.runtime.messages import InputError, unknown_name

# The squares of so many values stay in a CPU's cache.
_SQUARED_AT_ONCE = 2**18


def _l2(x: Tensor) -> Tensor:
    # Several times faster than `vector_norm` down the columns of a CPU matrix.
    rows = max(_SQUARED_AT_ONCE // max(x.shape[1], 1), 1)
    parts = x.split(rows) if x.is_cpu and x.shape[0] > rows else [x]
    return reduce(torch.add, [(part * part).sum(0) for part in parts]).sqrt()


THRESHOLDS: dict[str, Callable[[Tensor], Tensor]] = {
    "rms": lambda x: _l2(x) / len(x) ** 0.5,
    "mean-abs": lambda x: x.abs().mean(0),
    "l2-over-l0": lambda x: _l2(x) / x.count_nonzero(0).clamp(min=1),
}


class AdaReLU(nn.Module):
    """The activation of "Complete the Missing Half" (Luan et al., 2020), equation 8.

        AdaReLU(x) = min(LeakyReLU(x), T)

    An adaptive T has a value for each column. It is a running estimate from the rows seen in
    training, carries no gradient, and is frozen in evaluation, so a node's answer does not depend
    on its batch. Until the first training pass there is no ceiling.

    Args:
        channels: The number of columns. A constant threshold does not need it.
        threshold: A positive constant, or "rms" (‖x‖₂/√N), "mean-abs" (‖x‖₁/N) or "l2-over-l0"
            (‖x‖₂/‖x‖₀), where x is one column over the N nodes.
        negative_slope: LeakyReLU's slope below zero.
        momentum: The weight of the newest batch in the running estimate.

    >>> AdaReLU(threshold=2.0)(torch.tensor([[-1.0, 1.0, 3.0]]))
    tensor([[-0.0100,  1.0000,  2.0000]])
    """

    ceiling: Tensor
    inplace = False  # Whether it may overwrite its input.

    def __init__(
        self,
        channels: int | None = None,
        threshold: float | str = "rms",
        *,
        negative_slope: float = 0.01,
        momentum: float = 0.1,
    ) -> None:
        super().__init__()
        if isinstance(threshold, str):
            if threshold not in THRESHOLDS:
                raise unknown_name("threshold", threshold, THRESHOLDS)
            if channels is None:
                raise InputError(f"The {threshold!r} threshold is kept by column: pass `channels`.")
        elif not threshold > 0:
            raise InputError(f"A constant threshold must be positive, not {threshold}.")
        if negative_slope < 0:
            raise InputError(f"negative_slope must not be negative: {negative_slope}.")
        self.threshold, self.negative_slope, self.momentum = threshold, negative_slope, momentum
        self.register_buffer("ceiling", torch.empty(channels or 1))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        unset = torch.finfo(self.ceiling.dtype).max
        self.ceiling.fill_(unset if isinstance(self.threshold, str) else self.threshold)

    def forward(self, x: Tensor) -> Tensor:
        return self.capped(x, self.ceiling_after(x), self.inplace)

    def ceiling_after(self, x: Tensor) -> Tensor:
        """The threshold, once the running estimate has seen these rows."""
        if not (self.training and isinstance(self.threshold, str) and len(x)):
            return self.ceiling
        newest = THRESHOLDS[self.threshold](x.detach().to(self.ceiling.dtype))
        unset = self.ceiling >= torch.finfo(torch.float32).max
        # Not in place: an earlier pass may still need its own ceiling for its gradient.
        ceiling = torch.where(unset, newest, self.ceiling.lerp(newest, self.momentum))
        if not in_torch_func():  # Whose tensors must not outlive it.
            self.ceiling = ceiling
        return ceiling

    def capped(self, x: Tensor, ceiling: Tensor, inplace: bool = False) -> Tensor:
        ceiling = ceiling.to(x.dtype)
        if not needs_plain():
            return _CappedLeakyReLU.apply(x, ceiling, self.negative_slope, inplace)
        out = nn.functional.leaky_relu(x, self.negative_slope)
        return torch.where(out >= ceiling, ceiling, out)

    def with_step(self, x: Tensor, rows: int) -> tuple[Tensor, Step]:
        """For a tape: the result, written over x, and the step back. Further rows are padding."""
        ceiling, slope, aten = self.ceiling_after(x[:rows]), self.negative_slope, torch.ops.aten

        def back(grad: Tensor) -> Tensor:
            aten.threshold_backward.grad_input(grad, ceiling - x, 0, grad_input=grad)
            return aten.leaky_relu_backward.grad_input(grad, x, slope, True, grad_input=grad)

        return torch.minimum(nn.functional.leaky_relu_(x, slope), ceiling, out=x), back

    def extra_repr(self) -> str:
        return f"threshold={self.threshold!r}"


class _CappedLeakyReLU(torch.autograd.Function):
    """Keeps one matrix for the backward pass, and avoids torch's slow masks on a CPU."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, ceiling: Tensor, slope: float, inplace: bool) -> Tensor:
        out = nn.functional.leaky_relu(x, slope, inplace)
        if inplace:
            ctx.mark_dirty(x)
        torch.minimum(out, ceiling, out=out)
        ctx.save_for_backward(out, ceiling)
        ctx.slope = slope
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None, None]:
        out, ceiling = ctx.saved_tensors
        below_ceiling = torch.ops.aten.threshold_backward(grad, ceiling - out, 0)
        sloped = torch.ops.aten.leaky_relu_backward(below_ceiling, out, ctx.slope, True)
        return sloped, None, None, None
