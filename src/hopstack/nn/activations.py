"""Activations by name."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn

from hopstack.messages import unknown_name
from hopstack.nn.ada_relu import AdaReLU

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


def make_activation(
    act: Activation, channels: int, threshold: float | str = "rms", *, inplace: bool = False
) -> nn.Module:
    """An activation for one layer. Modules are copied, so that layers share no state.

    `inplace` allows it to overwrite its input, which saves allocating a wide layer twice.
    """
    if inplace and act == "tanh":
        return _Function(torch.tanh_)
    if act is None:
        return nn.Identity()
    if not isinstance(act, str):
        return copy.deepcopy(act) if isinstance(act, nn.Module) else _Function(act)
    if act not in ACTIVATIONS:
        raise unknown_name("activation", act, ACTIVATIONS)
    return AdaReLU(channels, threshold) if act == "adarelu" else _PLAIN[act]()
