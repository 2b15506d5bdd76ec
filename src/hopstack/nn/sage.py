"""The one-channel GraphSAGE baseline (Hamilton, Ying and Leskovec, 2017)."""

from torch import Tensor, nn

from hopstack.hops.products import Features, Propagated, head
from hopstack.hops.sparse import SparseMatrix
from hopstack.nn.activations import Activation, make_activation
from hopstack.nn.aggregators import make_aggregator
from hopstack.nn.linear import Linear
from hopstack.nn.network import Network, Prepared, layer_sizes


class _SageLayer(nn.Module):
    """xᵢ W₁ + AGG(xⱼ) W₂ + b. The pool and the LSTM read the neighbours through a dense layer."""

    def __init__(
        self, in_channels: int, hidden_channels: int, out_channels: int, aggr: str
    ) -> None:
        super().__init__()
        self.aggregate = make_aggregator(aggr, hidden_channels)
        self.project = None if aggr == "mean" else Linear(in_channels, hidden_channels)
        self.own = Linear(in_channels, out_channels)
        gathered = in_channels if aggr == "mean" else hidden_channels
        self.neighbours = Linear(gathered, out_channels, bias=False)

    def forward(self, x: Features, hop: SparseMatrix) -> Tensor:
        if self.project is None:
            gathered = Propagated(hop, x)
        else:
            gathered = self.aggregate(self.project(x).relu(), hop)
        return self.own(head(x, hop.shape[0])) + self.neighbours(gathered)


class GraphSAGE(Network):
    """A stack of GraphSAGE layers."""

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int,
        *,
        aggr: str = "mean",
        act: Activation = "relu",
        dropout: float = 0.0,
    ) -> None:
        super().__init__(num_layers, num_layers, "affinity-rw", dropout)
        sizes = layer_sizes(in_channels, hidden_channels, num_layers, out_channels)
        self.layers = nn.ModuleList(_SageLayer(a, hidden_channels, b, aggr) for a, b in sizes)
        self.acts = nn.ModuleList(make_activation(act, hidden_channels) for _ in sizes[1:])

    def layer_outputs(self, prepared: Prepared) -> list[Tensor]:
        x, hidden = prepared.x, []
        for layer, act, hop in zip(self.layers, self.acts, prepared.hops, strict=False):
            x = self.drop(act(layer(x, hop)))
            hidden.append(x)
        return [*hidden, self.layers[-1](x, prepared.hops[-1])]
