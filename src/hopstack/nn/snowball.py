"""Snowball networks, from "Break the Ceiling" (Luan, Zhao, Chang and Precup, 2019)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hopstack.hops.operators import Edges
from hopstack.hops.products import (
    Features,
    Operand,
    Propagated,
    grouped,
    head,
    product,
    propagate,
    stored_propagation,
)
from hopstack.nn.activations import Activation, make_activation
from hopstack.nn.classifier import Classifier
from hopstack.nn.graph_layer import GraphLayer, checked_features
from hopstack.nn.linear import BlockLinear
from hopstack.nn.network import Network, Prepared
from hopstack.runtime.messages import InputError


class SnowballConv(GraphLayer):
    """One Snowball layer, before its activation.

        X' = L [H₀ H₁ … Hₗ] W + b

    Args:
        in_channels: The width of each earlier layer, or one width if they come concatenated.
        out_channels: The width of the output.
        operator: Which L to build from the edges. See `make_operator`.
        bias: Whether to learn b.

    Shapes:
        Input: a matrix `(N, F)` or a list of them, `edge_index` `(2, E)`, `edge_weight` `(E,)`.
        Output: `(N, out_channels)`.

    >>> conv = SnowballConv([3, 8], 8)
    >>> conv([torch.ones(2, 3), torch.ones(2, 8)], torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([2, 8])
    """

    def __init__(
        self,
        in_channels: int | Sequence[int],
        out_channels: int,
        *,
        operator: str = "renormalised-sym",
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.operator = in_channels, out_channels, operator
        widths = in_channels if isinstance(in_channels, Sequence) else [in_channels]
        self.linear = BlockLinear(widths, out_channels, bias)

    def forward(
        self, x: Features | Sequence[Features], edge_index: Edges, edge_weight: Tensor | None = None
    ) -> Tensor:
        blocks = x if isinstance(x, Sequence) else [x]
        _, hop = self.read(blocks[0], edge_index, edge_weight)
        return self.linear([Propagated(hop, checked_features(block)) for block in blocks])


class Snowball(Network):
    """Every layer reads all the layers before it: equation 9 of "Break the Ceiling".

        H₀ = X,  Hₗ₊₁ = f(L [H₀ … Hₗ] Wₗ),  C = g([H₀ … Hₙ] Wₙ),  logits = Lᵖ C W

    Args:
        in_channels: The number of features.
        hidden_channels: The width of each hidden layer.
        num_layers: The n hidden layers and the output layer.
        out_channels: The number of classes.
        act: The activation f. `None` gives the linear Snowball.
        dropout: The share of each hidden layer's output that is dropped in training.
        operator: Which L to build from the edges. See `make_operator`.
        classifier_channels: The width of C. `None` makes C the identity on [H₀ … Hₙ].
        classifier_act: The activation g of a dense classifier.
        propagate_output: Whether p is 1.

    >>> Snowball(3, 16, 4, 2)(torch.ones(5, 3), torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([5, 2])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int,
        *,
        act: Activation = "tanh",
        dropout: float = 0.0,
        operator: str = "renormalised-sym",
        classifier_channels: int | None = None,
        classifier_act: Activation = None,
        propagate_output: bool = True,
    ) -> None:
        depth = num_layers - 1
        super().__init__(num_layers, depth + propagate_output, operator, dropout)
        self.propagate_output = propagate_output
        widths = [in_channels] + [hidden_channels] * depth
        self.layers = nn.ModuleList(
            BlockLinear(widths[: layer + 1], hidden_channels) for layer in range(depth)
        )
        self.acts = nn.ModuleList(
            make_activation(act, hidden_channels, inplace=True) for _ in range(depth)
        )
        self.classifier = Classifier(
            widths, classifier_channels, out_channels, classifier_act, dropout
        )

    @property
    def linear(self) -> bool:
        """Whether every activation is the identity, as `krylov_filter` needs."""
        return all(isinstance(act, nn.Identity) for act in [*self.acts, self.classifier.act])

    def first_input(self, prepared: Prepared) -> list[Features] | None:
        return stored_propagation(prepared.hops[0], prepared.x) if self.layers else None

    def layer_outputs(self, prepared: Prepared) -> list[Features]:
        hidden: list[Features] = []
        # L·H₀, L·H₁, …: each is made once and read by all later layers. Concatenating them in
        # each layer would copy O(depth²) data.
        messages: list[Operand] = []
        for layer, act, hop in zip(self.layers, self.acts, prepared.hops, strict=False):
            assert isinstance(layer, BlockLinear)
            messages.append(propagate(hop, hidden[-1]) if hidden else prepared.propagated_x())
            messages = grouped(messages)
            hidden.append(self.hidden_layer(layer, messages, act))
        last_hop = prepared.hops[-1] if self.propagate_output else None
        return [*hidden, self.classifier([prepared.x, *hidden], last_hop, messages)]

    def run(self, prepared: Prepared) -> Tensor:
        if self.training or not self.linear:
            return super().run(prepared)
        # Horner's rule on the collapsed filter, which is only as wide as there are classes.
        x, (*lower, highest) = prepared.x, self.krylov_filter()
        logits = x @ highest[:-1] + highest[-1]
        for hop, block in zip(prepared.hops, reversed(lower), strict=True):
            logits = hop @ logits + head(x, hop.shape[0]) @ block[:-1] + block[-1]
        return prepared.pick(logits)

    def krylov_filter(self) -> Tensor:
        """The Krylov filter that a linear Snowball equals (section 4.3 of "Break the Ceiling").

        Returns:
            Θ of shape `(blocks, in_channels + 1, out_channels)`, such that without dropout the
            logits are Σₖ Lᵏ [X 1] Θₖ. The column of ones carries the biases.
        """
        if not self.linear:
            raise InputError("Only a Snowball without activations is one filter: pass act=None.")
        output, dense = self.classifier.output, self.classifier.dense
        shift = int(self.propagate_output)
        # For each of H₀ … Hₙ, and for the ones, what multiplies Lᵏ times it in the logits.
        terms = [_times_power(weight[None], shift) for weight in output.weights]
        ones = _bias(output)[None]
        if dense is not None:
            ones = _add(ones, _bias(dense) @ terms[0])
            terms = [_times(weight, terms[0]) for weight in dense.weights]
        for layer in reversed(self.layers):
            assert isinstance(layer, BlockLinear)
            last = terms.pop()
            ones = _add(ones, _bias(layer) @ last)
            pairs = zip(terms, layer.weights, strict=True)
            terms = [_add(term, _times_power(_times(weight, last), 1)) for term, weight in pairs]
        return torch.cat([terms[0], _add(ones, ones.new_zeros(len(terms[0]), 1, 1))], dim=1)


def _bias(layer: BlockLinear) -> Tensor:
    assert layer.bias is not None
    return layer.bias[None]


def _times(matrix: Tensor, polynomial: Tensor) -> Tensor:
    """A matrix times each coefficient of a polynomial, all in one product."""
    side_by_side = product(matrix, polynomial.transpose(0, 1).flatten(1))
    return side_by_side.unflatten(1, (len(polynomial), -1)).transpose(0, 1)


def _times_power(polynomial: Tensor, power: int) -> Tensor:
    """Multiply by Lᵖᵒʷᵉʳ a polynomial in L, whose coefficients run along the first axis."""
    return nn.functional.pad(polynomial, (0, 0, 0, 0, power, 0))


def _add(first: Tensor, second: Tensor) -> Tensor:
    """Add two such polynomials, which may differ in degree."""
    shorter, longer = sorted((first, second), key=len)
    return longer + nn.functional.pad(shorter, (0, 0, 0, 0, 0, len(longer) - len(shorter)))
