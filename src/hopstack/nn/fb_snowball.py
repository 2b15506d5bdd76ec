"""The two papers joined: filter-bank layers that can be stacked deep."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from hopstack.hops.operators import Edges, edge_list
from hopstack.hops.products import Features
from hopstack.nn.activations import Activation
from hopstack.nn.filter_bank_conv import FilterBankConv
from hopstack.nn.linear import Linear
from hopstack.nn.network import Network, Prepared
from hopstack.nn.norms import make_norm
from hopstack.runtime.messages import InputError


class FBSnowball(Network):
    """Residual filter-bank layers, all of which the output reads side by side, as in a Snowball.

        H₀ = X W,  Hₗ₊₁ = (1 − g)·Hₗ + g·P Hₗ + s·FB(norm(Hₗ)),  logits = [H₀ … Hₙ] W / √(n + 1)

    g and s are learned for each layer and column, from ½ and from almost 0. So at any depth the
    network starts as a Krylov filter of lazy walks, and the filter banks come in as labels allow.

    Args:
        in_channels, hidden_channels, num_layers, out_channels: As for `Snowball`.
        act: The activation inside each channel.
        dropout: The share of each layer's input that is dropped in training.
        norm: "batch", "layer" or "none". Batch norm needs every row, so none can be skipped.
        norm_eps: This times n is added to the variance. A norm that blows small signals up undoes
            the weight decay, and a few labels are learned by heart. With thousands, lower it.
        directed: Give in-neighbours and out-neighbours a filter bank each.
        operator: Which P to build from the edges. See `make_operator`.
        gamma, **options: The other arguments of `FilterBankConv`.

    >>> FBSnowball(3, 16, 33, 2)(torch.ones(5, 3), torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([5, 2])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int,
        *,
        act: Activation = "relu",
        dropout: float = 0.0,
        norm: str = "batch",
        norm_eps: float = 0.2,
        directed: bool = False,
        operator: str = "affinity-rw",
        gamma: float = 0.0,
        **options: Any,
    ) -> None:
        depth, width = num_layers - 1, hidden_channels
        super().__init__(num_layers, depth, operator, dropout)
        self.directed, self.rowwise = directed, norm != "batch" and not directed

        def banks(count: int) -> nn.ModuleList:
            return nn.ModuleList(
                FilterBankConv(width, width, act=act, gamma=gamma, **options) for _ in range(count)
            )

        self.input = Linear(in_channels, width)
        self.norms = nn.ModuleList(make_norm(norm, width, norm_eps * depth) for _ in range(depth))
        self.convs, self.reverse_convs = banks(depth), banks(depth if directed else 0)
        self.output = Linear(width * num_layers, out_channels)
        self.gate_logits = nn.Parameter(torch.empty(depth, width))
        self.scales = nn.Parameter(torch.empty(depth, width))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.zeros_(self.gate_logits)
        nn.init.constant_(self.scales, 0.01)

    def prepare(
        self, x: Features, edge_index: Edges, edge_weight: Tensor | None = None, **options: Any
    ) -> Prepared:
        prepared = super().prepare(x, edge_index, edge_weight, **options)
        if not self.directed:
            return prepared
        if not isinstance(edge_index, Tensor):
            raise InputError("A directed FBSnowball builds two operators, so it needs the edges.")
        source, target, weight = edge_list(edge_index, edge_weight, x.shape[0], None)
        _, reverse = self.read(x, torch.stack([target, source]), weight)
        return replace(prepared, reverse=reverse)

    def layer_outputs(self, prepared: Prepared) -> list[Tensor]:
        hidden = [self.input(prepared.x).to(self.scales.dtype)]  # Full precision, even if mixed.
        layers = zip(prepared.hops, self.gate_logits.sigmoid(), self.scales, strict=True)
        for index, (hop, gate, scale) in enumerate(layers):
            h = hidden[-1]
            x = self.drop(self.norms[index](h))
            update = self.convs[index](x, hop)
            if prepared.reverse is not None:
                update = update + self.reverse_convs[index](x, prepared.reverse)
            hidden.append(h[: len(update)].lerp(hop @ h, gate).addcmul(scale, update))
        every_layer = torch.cat([h[: len(hidden[-1])] for h in hidden], dim=1)
        return [*hidden, self.output(self.drop(every_layer)) / len(hidden) ** 0.5]
