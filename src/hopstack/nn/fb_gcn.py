"""FB-GCN and FB-GraphSAGE, from "Complete the Missing Half" (Luan et al., 2020)."""

from typing import Any

from torch import nn

from hopstack.hops.products import Features
from hopstack.nn.activations import Activation
from hopstack.nn.filter_bank_conv import FilterBankConv
from hopstack.nn.network import Network, Prepared, layer_sizes


class FBGCN(Network):
    """A stack of filter-bank layers: equations 9 and 10 of "Complete the Missing Half".

    The last layer has no activation.

    Args:
        in_channels, hidden_channels, num_layers, out_channels, dropout: As for `Snowball`.
        act: The activation of the hidden layers.
        operator: Which P to build from the edges. See `make_operator`.
        balance: Where each layer's C starts. From 1, accuracy with few labels can collapse.
        **options: The other arguments of `FilterBankConv`.

    >>> import torch
    >>> FBGCN(3, 16, 2, 2)(torch.ones(5, 3), torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([5, 2])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int,
        *,
        act: Activation = "adarelu",
        dropout: float = 0.0,
        operator: str = "affinity-sym",
        balance: float = 1.9,
        **options: Any,
    ) -> None:
        super().__init__(num_layers, num_layers, operator, dropout)
        options["balance"] = balance
        *hidden, last = layer_sizes(in_channels, hidden_channels, num_layers, out_channels)
        self.convs = nn.ModuleList(FilterBankConv(*size, act=act, **options) for size in hidden)
        self.output = FilterBankConv(*last, act=None, **options)

    def layer_outputs(self, prepared: Prepared) -> list[Features]:
        x, hidden = prepared.x, []
        for conv, hop in zip(self.convs, prepared.hops, strict=False):
            assert isinstance(conv, FilterBankConv)
            x = conv.dropped(x, hop, self.dropout)
            hidden.append(x)
        return [*hidden, self.output(x, prepared.hops[-1])]


class FBGraphSAGE(FBGCN):
    """FB-GCN with GraphSAGE's summary of each node's neighbours, AGG, in place of P.

        low = (γ·aᵢ + AGG aⱼ)/(1 + γ),  high = (bᵢ − AGG bⱼ)/(1 + γ),  a = f(h W_L),  b = f(h W_H)

    These are equations 11 and 12 of "Complete the Missing Half". To train on sampled neighbours,
    call `run(prepare(x, edge_index, rows=batch, fan_out=25))`.

    Args:
        in_channels, hidden_channels, num_layers, out_channels: As for `Snowball`.
        aggr: The summary AGG, which is "mean", "pool" (a maximum) or "lstm".
        **options: The other arguments of `FBGCN`, except `operator`.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int,
        *,
        aggr: str = "mean",
        **options: Any,
    ) -> None:
        sizes = in_channels, hidden_channels, num_layers, out_channels
        super().__init__(*sizes, operator="affinity-rw", aggr=aggr, **options)
