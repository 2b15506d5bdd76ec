"""The one-channel baselines that need no aggregator: GCN and a plain perceptron."""

from typing import Any

from torch import Tensor, nn

from hopstack.hops.products import Features, Operand, Propagated, stored_propagation
from hopstack.nn.activations import Activation, make_activation
from hopstack.nn.linear import Linear
from hopstack.nn.network import Network, Prepared, layer_sizes
from hopstack.nn.tape import Tape


class GCN(Network):
    """Hₗ₊₁ = f(L Hₗ W + b) (Kipf and Welling, 2017). Without an operator, a perceptron."""

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int,
        *,
        act: Activation = "relu",
        dropout: float = 0.0,
        operator: str | None = "renormalised-sym",
    ) -> None:
        super().__init__(
            num_layers, num_layers if operator else 0, operator or "adjacency", dropout
        )
        sizes = layer_sizes(in_channels, hidden_channels, num_layers, out_channels)
        self.layers = nn.ModuleList(Linear(*size) for size in sizes)
        self.acts = nn.ModuleList(make_activation(act, hidden_channels) for _ in sizes[1:])
        self.taped = act == "relu"

    def first_input(self, prepared: Prepared) -> list[Features] | None:
        return stored_propagation(prepared.hops[0], prepared.x) if prepared.hops else None

    def layer_outputs(self, prepared: Prepared) -> list[Tensor]:
        hops, hidden = prepared.hops, []
        x: Operand = prepared.propagated_x() if hops else prepared.x
        for index, (layer, act) in enumerate(zip(self.layers, self.acts, strict=False)):
            hidden.append(self.drop(act(layer(x))))
            x = Propagated(hops[index + 1], hidden[-1]) if hops else hidden[-1]
        return [*hidden, self.layers[-1](x)]

    def run_on_tape(self, tape: Tape, prepared: Prepared) -> Tensor:
        layers: list[Any] = list(self.layers)
        hops, (*hidden, last) = prepared.hops, layers
        x: Operand = prepared.propagated_x() if hops else prepared.x
        for index, layer in enumerate(hidden):
            out = tape.relu(tape.linear(x, layer.weight, layer.bias))
            if self.training:
                out = tape.times(out, self.mask(out))
            x = Propagated(hops[index + 1], out) if hops else out
        return tape.linear(x, last.weight, last.bias)
