"""Activations by name."""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from hopstack.hops.layout import picked
from hopstack.hops.plain import has_avx512, suits_cpu_kernels
from hopstack.nn.ada_relu import AdaReLU
from hopstack.runtime.messages import unknown_name

# A name, any pointwise function or module, or `None` for the identity.
Activation = str | Callable[[Tensor], Tensor] | None

_PLAIN: dict[str, type[nn.Module]] = {
    "identity": nn.Identity,
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "leaky-relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "sigmoid": nn.Sigmoid,
}
ACTIVATIONS = (*_PLAIN, "adarelu")


class _Function(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor) -> Tensor:
        return self.function(x)


class _TanhInPlace(nn.Tanh):
    def forward(self, x: Tensor) -> Tensor:
        return _NumPyTanh.apply(x) if suits_cpu_kernels(x) and has_avx512() else x.tanh_()


class _NumPyTanh(torch.autograd.Function):
    """Measured on an AMD CPU with AVX-512, NumPy's is ten times as fast as torch's."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        values = x.detach().numpy()
        np.tanh(values, out=values)
        ctx.mark_dirty(x)
        ctx.save_for_backward(x)
        return x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return torch.ops.aten.tanh_backward(grad, *ctx.saved_tensors)


def is_elementwise(act: nn.Module) -> bool:
    """Whether it is known to treat all values alike, whatever their row and column."""
    return type(act) in (*_PLAIN.values(), _TanhInPlace)


def activated_at(act: nn.Module, x: Tensor, places: Tensor) -> Tensor:
    """The values of act(x) at some places of the flattened x."""
    if isinstance(act, AdaReLU):
        ceiling = act.ceiling_after(x).expand(x.shape[1]).gather(0, places % x.shape[1])
        return act.capped(picked(x, places), ceiling)
    if is_elementwise(act):
        return act(picked(x, places))
    return picked(act(x), places)


def make_activation(
    act: Activation, channels: int, threshold: float | str = "rms", *, inplace: bool = False
) -> nn.Module:
    """An activation for one layer. Modules are copied, so that layers share no state.

    `inplace` allows it to overwrite its input, which saves allocating a wide layer twice.
    """
    if inplace and act == "tanh":
        return _TanhInPlace()
    if act is None:
        return nn.Identity()
    if not isinstance(act, str):
        return copy.deepcopy(act) if isinstance(act, nn.Module) else _Function(act)
    if act not in ACTIVATIONS:
        raise unknown_name("activation", act, ACTIVATIONS)
    if act != "adarelu":
        return _PLAIN[act]()
    adaptive = AdaReLU(channels, threshold)
    adaptive.inplace = inplace
    return adaptive
