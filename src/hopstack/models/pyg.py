"""The GAT and Chebyshev baselines, made of PyG's own convolutions."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from hopstack.graph.products import dense
from hopstack.messages import InputError
from hopstack.nn.network import Network, Prepared, layer_sizes


class _PyGStack(Network):
    rowwise = False

    def __init__(self, convs: Iterable[nn.Module], act: nn.Module, dropout: float) -> None:
        layers = nn.ModuleList(convs)
        super().__init__(len(layers), 1, "adjacency", dropout)
        self.convs, self.act = layers, act

    def convolve(self, conv: nn.Module, x: Tensor, edge_index: Tensor, weight: Tensor) -> Tensor:
        return conv(x, edge_index, weight)

    def layer_outputs(self, prepared: Prepared) -> list[Tensor]:
        (adjacency,), x, outputs = prepared.hops, dense(prepared.x), []
        edge_index = torch.stack([adjacency.pattern.columns, adjacency.pattern.rows]).long()
        for conv in self.convs:
            x = self.convolve(conv, x, edge_index, adjacency.values)
            x = x if conv is self.convs[-1] else self.drop(self.act(x))
            outputs.append(x)
        return outputs


class GAT(_PyGStack):
    """Graph attention (Veličković et al., 2018). Each of the `heads` is `width` wide."""

    def __init__(
        self,
        features: int,
        width: int,
        num_layers: int,
        classes: int,
        *,
        heads: int,
        dropout: float,
    ) -> None:
        from torch_geometric.nn import GATConv

        *hidden, last = layer_sizes(features, width * heads, num_layers, classes)
        convs = [GATConv(size, width, heads, dropout=dropout) for size, _ in hidden]
        super().__init__([*convs, GATConv(*last, dropout=dropout)], nn.ELU(), dropout)

    def convolve(self, conv: nn.Module, x: Tensor, edge_index: Tensor, weight: Tensor) -> Tensor:
        return conv(x, edge_index)


class ChebNet(_PyGStack):
    """Chebyshev filters (Defferrard et al., 2016) with `num_blocks` terms."""

    def __init__(
        self,
        features: int,
        width: int,
        num_layers: int,
        classes: int,
        *,
        num_blocks: int,
        dropout: float,
    ) -> None:
        from torch_geometric.nn import ChebConv

        if not isinstance(num_blocks, int):
            raise InputError("cheb takes one number of blocks for all its layers.")
        sizes = layer_sizes(features, width, num_layers, classes)
        super().__init__([ChebConv(*size, K=num_blocks) for size in sizes], nn.ReLU(), dropout)
