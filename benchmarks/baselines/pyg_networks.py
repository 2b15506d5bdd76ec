"""Our networks as a good PyG user would write them, starting from our weights.

Each has a CSR adjacency, normalised once, and the Krylov matrix is computed once. They use
nothing of hopstack but its initial weights.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GCNConv, MessagePassing, global_add_pool
from torch_geometric.utils import degree, spmm


def _weight(ours: Any) -> nn.Parameter:
    blocks = list(ours.weights) if hasattr(ours, "weights") else [ours.weight]
    return nn.Parameter(torch.cat([block.detach().T for block in blocks], dim=1))


def _linear(ours: Any) -> nn.Linear:
    linear = nn.Linear(1, 1)
    linear.weight, linear.bias = _weight(ours), ours.bias
    return linear


def _gcn_conv(ours: Any) -> GCNConv:
    conv = GCNConv(1, 1, normalize=False)
    conv.lin.weight, conv.bias = _weight(ours), ours.bias
    return conv


class Snowball(nn.Module):
    def __init__(self, ours: Any) -> None:
        super().__init__()
        self.convs = nn.ModuleList(map(_gcn_conv, ours.layers))
        self.output = _gcn_conv(ours.classifier.output)
        self.act, self.dropout = (
            nn.Identity() if ours.linear else nn.Tanh(),
            nn.Dropout(ours.dropout),
        )

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        for conv in self.convs:
            x = torch.cat([x, self.dropout(self.act(conv(x, adjacency)))], dim=1)
        return self.output(x, adjacency)


class GCN(nn.Module):
    def __init__(self, ours: Any) -> None:
        super().__init__()
        self.first, self.second = map(_gcn_conv, ours.layers)
        self.dropout = nn.Dropout(ours.dropout)

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        return self.second(self.dropout(self.first(x, adjacency).relu()), adjacency)


class Krylov(nn.Module):
    """Takes the matrix that `krylov_matrix` gives in place of the features."""

    def __init__(self, ours: Any) -> None:
        super().__init__()
        hidden, output = _linear(ours.convs[0].linear), _linear(ours.classifier.output)
        self.layers = nn.Sequential(hidden, nn.Tanh(), nn.Dropout(ours.dropout), output)

    def forward(self, stack: Tensor, adjacency: Tensor) -> Tensor:
        return self.layers(stack)


def krylov_matrix(x: Tensor, adjacency: Tensor, blocks: int) -> Tensor:
    stack = x.new_empty(len(x), blocks, x.shape[1])
    for block in range(blocks):
        stack[:, block] = x = spmm(adjacency, x) if block else x
    return stack.flatten(1)


class AdaReLU(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.ceiling: Tensor | None = None

    def forward(self, x: Tensor) -> Tensor:
        if self.training:
            newest = x.detach().square().mean(0).sqrt()
            self.ceiling = newest if self.ceiling is None else self.ceiling.lerp(newest, 0.1)
        x = functional.leaky_relu(x)
        return x if self.ceiling is None else x.clamp(max=self.ceiling)


class FilterBankConv(nn.Module):
    """For γ = 0, where the low-pass filter is the adjacency itself."""

    def __init__(self, ours: Any, hidden: bool) -> None:
        super().__init__()
        self.low, self.high = (
            nn.Sequential(_linear(channel.extract), AdaReLU() if hidden else nn.Identity())
            for channel in (ours.low, ours.high)
        )
        self.logit = ours.mix.logit

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        a, b, balance = self.low(x), self.high(x), 2 * self.logit.sigmoid()
        return balance * spmm(adjacency, a) + (2 - balance) * (b - spmm(adjacency, b))


class FBGCN(nn.Module):
    def __init__(self, ours: Any) -> None:
        super().__init__()
        self.first = FilterBankConv(ours.convs[0], hidden=True)
        self.second = FilterBankConv(ours.output, hidden=False)
        self.dropout = nn.Dropout(ours.dropout)

    def forward(self, x: Tensor, adjacency: Tensor) -> Tensor:
        return self.second(self.dropout(self.first(x, adjacency)), adjacency)


class FBGINConv(MessagePassing):
    def __init__(self, gather: Any, perceptron: Sequence[Any]) -> None:
        super().__init__(aggr="add")
        self.low, self.high = (
            nn.Sequential(_linear(linear), AdaReLU())
            for linear, _ in (gather.extract_low, gather.extract_high)
        )
        self.log_scale, self.logit = gather.low.filters.log_scale, gather.mix.logit
        width = gather.out_channels
        self.perceptron = nn.Sequential(
            *(perceptron[0], nn.BatchNorm1d(width), nn.ReLU()),
            *(perceptron[3], nn.BatchNorm1d(width), nn.ReLU()),
        )

    def forward(self, x: Tensor, edge_index: Tensor, degrees: Tensor) -> Tensor:
        a, b, balance = self.low(x), self.high(x), 2 * self.logit.sigmoid()
        low = self.log_scale.exp() * a + self.propagate(edge_index, x=a)
        high = degrees * b - self.propagate(edge_index, x=b)
        return self.perceptron(balance * low + (2 - balance) * high)


class FBGIN(nn.Module):
    def __init__(self, ours: Any) -> None:
        super().__init__()
        self.convs = nn.ModuleList(map(FBGINConv, ours.gathers, ours.perceptrons))
        self.readouts, self.dropout = ours.readouts, nn.Dropout(ours.dropout)

    def forward(self, graphs: Any) -> Tensor:
        layers, degrees = [graphs.x], degree(graphs.edge_index[1], graphs.num_nodes)[:, None]
        for conv in self.convs:
            layers.append(conv(layers[-1], graphs.edge_index, degrees))
        votes = [
            self.dropout(readout(global_add_pool(x, graphs.batch, graphs.num_graphs)))
            for readout, x in zip(self.readouts, layers, strict=True)
        ]
        return torch.stack(votes).sum(0)


NETWORKS = {
    "snowball": Snowball,
    "linear-snowball": Snowball,
    "krylov": Krylov,
    "gcn": GCN,
    "fb-gcn": FBGCN,
    "fb-gin": FBGIN,
}
