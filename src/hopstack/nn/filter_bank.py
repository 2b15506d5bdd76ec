"""A high-pass channel for any PyG convolution."""

import inspect
from typing import Any

from torch import Tensor, nn

from hopstack.messages import InputError
from hopstack.nn.activations import Activation, make_activation
from hopstack.nn.filters import FilterPair, make_mix
from hopstack.nn.network import read_input, reset_children


class FilterBank(nn.Module):
    """Takes a convolution as the low-pass channel, and adds the half that it leaves out.

        X' = C·conv(X) + (2 − C)·HP f(X W),  HP = (I − P)/(1 + γ)

    Args:
        conv: Any module that is called as `conv(x, edge_index)`.
        in_channels: The width of the input, if it cannot be read from `conv`.
        out_channels: The width of `conv`'s output, likewise.
        act, threshold, operator, gamma, learn_gamma, mix, balance: As for `FilterBankConv`.

    >>> import torch
    >>> from torch_geometric.nn import GATConv
    >>> conv = FilterBank(GATConv(3, 8, heads=2))
    >>> conv(torch.ones(2, 3), torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([2, 16])
    """

    def __init__(
        self,
        conv: nn.Module,
        in_channels: int | None = None,
        out_channels: int | None = None,
        *,
        act: Activation = "adarelu",
        threshold: float | str = "rms",
        operator: str = "affinity-rw",
        gamma: float = 1.0,
        learn_gamma: bool = False,
        mix: str = "sum",
        balance: float = 1.0,
    ) -> None:
        super().__init__()
        found_in, found_out = _widths(conv)
        in_channels, out_channels = in_channels or found_in, out_channels or found_out
        if out_channels is None:
            raise InputError(f"{type(conv).__name__} does not show its width: pass out_channels.")
        self.conv, self.operator = conv, operator
        self.conv_takes_weights = "edge_weight" in inspect.signature(conv.forward).parameters
        self.linear = (
            nn.Linear(in_channels, out_channels)
            if in_channels is not None and in_channels > 0
            else nn.LazyLinear(out_channels)
        )
        self.act = make_activation(act, out_channels, threshold)
        self.filters = FilterPair(gamma, learn_gamma)
        self.mix = make_mix(mix, out_channels, balance)

    def reset_parameters(self) -> None:
        reset_children(self)

    def forward(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None, **options: Any
    ) -> Tensor:
        """`options` go to the convolution, and so does `edge_weight` if it takes one."""
        if not isinstance(edge_index, Tensor):
            raise InputError(
                "FilterBank needs edge_index, which its convolution normalises itself."
            )
        if self.conv_takes_weights and edge_weight is not None:
            options["edge_weight"] = edge_weight
        _, hop = read_input(x, edge_index, edge_weight, self.operator)
        signal = self.act(self.linear(x))
        return self.mix(
            self.conv(x, edge_index, **options), self.filters.high(signal, hop @ signal)
        )


def _widths(conv: nn.Module) -> tuple[int | None, int | None]:
    """A convolution's input and output widths: its own, or those of the perceptron inside it."""
    heads = getattr(conv, "heads", 1) if getattr(conv, "concat", False) else 1
    if isinstance(out := getattr(conv, "out_channels", None), int):
        own = getattr(conv, "in_channels", None)
        return own if isinstance(own, int) else None, out * heads
    inputs, outputs = _sizes_within(conv, "in"), _sizes_within(conv, "out")
    # GIN's perceptron reads X. Others may read more (EdgeConv's does), so theirs is left to infer.
    reads_x = inputs and type(conv).__name__ == "GINConv"
    return inputs[0] if reads_x else None, outputs[-1] if outputs else None


def _sizes_within(conv: nn.Module, side: str) -> list[int]:
    names = f"{side}_features", f"{side}_channels"
    sizes = [getattr(module, name, None) for module in conv.modules() for name in names]
    return [size for size in sizes if isinstance(size, int)]
