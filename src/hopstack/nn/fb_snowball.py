"""The two papers joined: filter-bank layers that can be stacked deep."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from hopstack.graph.operators import Edges, edge_list
from hopstack.graph.products import Features
from hopstack.messages import InputError
from hopstack.nn.activations import Activation
from hopstack.nn.filter_bank_conv import FilterBankConv
from hopstack.nn.linear import Linear
from hopstack.nn.network import Network, Prepared, read_input
from hopstack.nn.norms import make_norm


class FBSnowball(Network):
    """Residual filter-bank layers, all of which the output reads side by side, as in a Snowball.

        H₀ = X W,  Hₗ₊₁ = Hₗ + FB(norm(Hₗ)),  logits = [H₀ … Hₙ] W / (n + 1)

    Args:
        in_channels: The number of features.
        hidden_channels: The width of each hidden layer.
        num_layers: The n filter-bank layers and the output layer.
        out_channels: The number of classes.
        act: The activation inside each channel.
        dropout: The share of each layer's input that is dropped in training.
        norm: "batch", "layer" or "none". Batch norm needs every row, so none can be skipped.
        directed: Give in-neighbours and out-neighbours a filter bank each.
        operator: Which P to build from the edges. See `make_operator`.
        **options: The other arguments of `FilterBankConv`.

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
        directed: bool = False,
        operator: str = "affinity-rw",
        **options: Any,
    ) -> None:
        depth, width = num_layers - 1, hidden_channels
        super().__init__(num_layers, depth, operator, dropout)
        self.directed, self.rowwise = directed, norm != "batch" and not directed

        def banks(count: int) -> nn.ModuleList:
            convs = (FilterBankConv(width, width, act=act, **options) for _ in range(count))
            return nn.ModuleList(convs)

        self.input = Linear(in_channels, width)
        self.norms = nn.ModuleList(make_norm(norm, width) for _ in range(depth))
        self.convs, self.reverse_convs = banks(depth), banks(depth if directed else 0)
        self.output = Linear(width * num_layers, out_channels)
        self.smoothing = nn.Parameter(torch.empty(depth, width))
        self.scale = nn.Parameter(torch.empty(depth, width))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        super().reset_parameters()
        import os

        nn.init.constant_(self.smoothing, 0)
        nn.init.constant_(self.scale, float(os.environ.get("SC", 0.01)))
        self.out_scale = self.num_layers ** -float(os.environ.get("OS", 0.5))
        self.sm = float(os.environ.get("SM", 0))

    def prepare(
        self, x: Features, edge_index: Edges, edge_weight: Tensor | None = None, **options: Any
    ) -> Prepared:
        prepared = super().prepare(x, edge_index, edge_weight, **options)
        if not self.directed:
            return prepared
        if not isinstance(edge_index, Tensor):
            raise InputError("A directed FBSnowball builds two operators, so it needs the edges.")
        source, target, weight = edge_list(edge_index, edge_weight, x.shape[0], None)
        _, reverse = read_input(x, torch.stack([target, source]), weight, self.operator)
        return replace(prepared, reverse=reverse)

    def layer_outputs(self, prepared: Prepared) -> list[Tensor]:
        hidden = [self.input(prepared.x)]
        for index, hop in enumerate(prepared.hops):
            x = self.drop(self.norms[index](hidden[-1]))
            update = self.convs[index](x, hop)
            if prepared.reverse is not None:
                update = update + self.reverse_convs[index](x, prepared.reverse)
            kept = hidden[-1][: len(update)].lerp(
                hop @ hidden[-1], (self.sm + self.smoothing[index]).sigmoid()
            )
            hidden.append(torch.addcmul(kept, self.scale[index], update))
        every_layer = torch.cat([h[: len(hidden[-1])] for h in hidden], dim=1)
        return [*hidden, self.output(self.drop(every_layer)) * self.out_scale]
