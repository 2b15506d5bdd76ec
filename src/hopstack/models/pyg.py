"""The GAT and Chebyshev baselines, with the weights of PyG's own convolutions."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from hopstack.hops.normalisation import normalised
from hopstack.hops.products import Features, as_dense, krylov_product
from hopstack.hops.sparse import SparseMatrix
from hopstack.nn.network import Network, Prepared, layer_sizes
from hopstack.runtime.messages import InputError


class _PyGStack(Network):
    rowwise = False

    def __init__(self, convs: Iterable[nn.Module], act: nn.Module, dropout: float) -> None:
        layers = nn.ModuleList(convs)
        super().__init__(len(layers), 1, "adjacency", dropout)
        self.convs, self.act = layers, act

    def convolve(self, conv: nn.Module, x: Features, adjacency: SparseMatrix) -> Tensor:
        raise NotImplementedError

    def layer_outputs(self, prepared: Prepared) -> list[Tensor]:
        (adjacency,), x, outputs = prepared.hops, prepared.x, []
        for conv in self.convs:
            x = self.convolve(conv, x, adjacency)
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

    def convolve(self, conv: nn.Module, x: Features, adjacency: SparseMatrix) -> Tensor:
        edge_index = torch.stack([adjacency.pattern.columns, adjacency.pattern.rows]).long()
        return conv(as_dense(x), edge_index)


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

    def convolve(self, conv: Any, x: Features, adjacency: SparseMatrix) -> Tensor:
        """What `ChebConv` computes, without sending every feature column along every edge."""
        weights = [linear.weight.T.contiguous() for linear in conv.lins]
        hops = [_shifted_laplacian(adjacency)] * (len(weights) - 1)
        return krylov_product(hops, x, weights, "chebyshev") + conv.bias


def _shifted_laplacian(adjacency: SparseMatrix) -> SparseMatrix:
    """L − I = −D^-½ A D^-½, without self-loops, as PyG has it."""
    rows, columns = adjacency.pattern.rows, adjacency.pattern.columns
    weights = adjacency.values * (rows != columns)
    zeros = weights.new_zeros(adjacency.shape[0])
    left, right, _ = normalised("laplacian-sym", zeros.index_add(0, rows, weights), zeros)
    return adjacency.with_values(left[rows] * weights * right[columns])
