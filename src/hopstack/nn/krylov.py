"""Truncated Krylov networks, from "Break the Ceiling" (Luan, Zhao, Chang and Precup, 2019)."""

from collections.abc import Iterable, Sequence

from torch import Tensor, nn

from hopstack.hops.bases import check_basis
from hopstack.hops.operators import Edges
from hopstack.hops.plain import accumulate
from hopstack.hops.products import Features, krylov_product, stored_krylov_rows
from hopstack.hops.sparse import SparseMatrix
from hopstack.nn.activations import Activation, make_activation
from hopstack.nn.classifier import Classifier
from hopstack.nn.graph_layer import GraphLayer
from hopstack.nn.linear import BlockLinear
from hopstack.nn.network import Network, Prepared
from hopstack.runtime.messages import InputError


class KrylovConv(GraphLayer):
    """One truncated Krylov layer, before its activation.

        X' = [X, LX, …, Lᵐ⁻¹X] W + b

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        num_blocks: The number of blocks m.
        operator: Which L to build from the edges. See `make_operator`.
        bias: Whether to learn b.
        basis: "powers", or "chebyshev" for Tₖ(L) in place of Lᵏ. Both span the same filters.
            Chebyshev's needs undirected edges, and is well conditioned with "stretched-sym".

    Shapes:
        Input: `x` `(N, in_channels)`, `edge_index` `(2, E)`, `edge_weight` `(E,)`.
        Output: `(N, out_channels)`.

    >>> import torch
    >>> KrylovConv(3, 8, num_blocks=4)(torch.ones(2, 3), torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([2, 8])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_blocks: int = 8,
        *,
        operator: str = "renormalised-sym",
        bias: bool = True,
        basis: str = "powers",
    ) -> None:
        super().__init__()
        check_basis(basis, operator)
        if num_blocks < 1:
            raise InputError(f"A Krylov layer has at least one block, not {num_blocks}.")
        self.in_channels, self.out_channels = in_channels, out_channels
        self.num_blocks, self.operator, self.basis = num_blocks, operator, basis
        self.linear = BlockLinear([in_channels] * num_blocks, out_channels, bias)

    def forward(self, x: Features, edge_index: Edges, edge_weight: Tensor | None = None) -> Tensor:
        x, hop = self.read(x, edge_index, edge_weight)
        return self.along(x, [hop] * (self.num_blocks - 1))

    def along(self, x: Features, hops: Sequence[SparseMatrix]) -> Tensor:
        """The layer, given the operator of each of its m − 1 products."""
        out = krylov_product(hops, x, list(self.linear.weights), self.basis)
        return out if self.linear.bias is None else accumulate(out, self.linear.bias)


class TruncatedKrylov(Network):
    """Every layer reads its input at m scales: equation 10 of "Break the Ceiling".

        H₀ = X,  Hₗ₊₁ = f([Hₗ, LHₗ, …, Lᵐ⁻¹Hₗ] Wₗ),  C = g(Hₙ Wₙ),  logits = Lᵖ C W

    Args:
        in_channels, hidden_channels, num_layers, out_channels: As for `Snowball`.
        num_blocks: The number of blocks m, for all hidden layers or for each.
        act, dropout, operator, classifier_act, propagate_output: As for `Snowball`.
        classifier_channels: The width of C. `None` makes C the identity on Hₙ.
        classifier_dropout: Whether a dense classifier's output is dropped too.
        basis: "powers" or "chebyshev". See `KrylovConv`.

    >>> import torch
    >>> model = TruncatedKrylov(3, 16, 3, 2, num_blocks=[8, 2])
    >>> model(torch.ones(5, 3), torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([5, 2])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int,
        *,
        num_blocks: int | Sequence[int] = 8,
        act: Activation = "tanh",
        dropout: float = 0.0,
        operator: str = "renormalised-sym",
        classifier_channels: int | None = None,
        classifier_act: Activation = "tanh",
        propagate_output: bool = False,
        classifier_dropout: bool = True,
        basis: str = "powers",
    ) -> None:
        depth = num_layers - 1
        blocks = list(num_blocks) if isinstance(num_blocks, Iterable) else [num_blocks] * depth
        super().__init__(num_layers, sum(blocks) - depth + propagate_output, operator, dropout)
        if len(blocks) != depth:
            raise InputError(f"There are {depth} hidden layers, but {len(blocks)} block counts.")
        self.num_blocks, self.propagate_output, self.basis = blocks, propagate_output, basis
        widths = [in_channels] + [hidden_channels] * depth
        self.convs = nn.ModuleList(
            KrylovConv(width, hidden_channels, count, operator=operator, basis=basis)
            for width, count in zip(widths, blocks, strict=False)
        )
        self.acts = nn.ModuleList(
            make_activation(act, hidden_channels, inplace=True) for _ in range(depth)
        )
        self.classifier = Classifier(
            widths[-1:],
            classifier_channels,
            out_channels,
            classifier_act,
            dropout * classifier_dropout,
        )

    def first_input(self, prepared: Prepared) -> list[Features] | None:
        first_hops = prepared.hops[: self.num_blocks[0] - 1] if self.convs else []
        return stored_krylov_rows(first_hops, prepared.x, self.basis)

    def layer_outputs(self, prepared: Prepared) -> list[Features]:
        hidden: list[Features] = []
        x, remaining = prepared.x, iter(prepared.hops)
        for conv, act in zip(self.convs, self.acts, strict=True):
            assert isinstance(conv, KrylovConv)
            hops = [next(remaining) for _ in range(conv.num_blocks - 1)]
            if prepared.stored and not hidden:
                x = self.hidden_layer(conv.linear, prepared.stored, act)
            else:
                x = self.drop(act(conv.along(x, hops)))
            hidden.append(x)
        return [*hidden, self.classifier([x], next(remaining, None))]
