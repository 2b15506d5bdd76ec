"""The filter-bank layer of "Complete the Missing Half" (Luan, Zhao, Hua, Chang, Precup, 2020)."""

from collections.abc import Callable

from torch import Tensor, nn

from hopstack.hops.operators import Edges
from hopstack.hops.products import Features, as_dense, mostly_kept
from hopstack.hops.sparse import SparseMatrix
from hopstack.nn.activations import Activation, make_activation
from hopstack.nn.aggregators import make_aggregator
from hopstack.nn.filters import FilterPair, WeightedSum, make_mix
from hopstack.nn.graph_layer import GraphLayer
from hopstack.nn.linear import Linear

# Called with the input and output widths, once for each channel.
Extractor = Callable[[int, int], nn.Module]


class _Channel(nn.Module):
    """Extract, activate and filter. Each channel has its own weights for all three."""

    def __init__(
        self, extract: nn.Module, act: nn.Module, aggregate: nn.Module, act_first: bool
    ) -> None:
        super().__init__()
        self.extract, self.act, self.aggregate, self.act_first = extract, act, aggregate, act_first

    def signal(self, x: Features) -> Tensor:
        """What the filter is applied to."""
        extracted = self.extract(x if isinstance(self.extract, Linear) else as_dense(x))
        return self.act(extracted) if self.act_first else extracted

    def forward(
        self, x: Features, hop: SparseMatrix, apply_filter: Callable[[Tensor, Tensor], Tensor]
    ) -> Tensor:
        signal = self.signal(x)
        filtered = apply_filter(signal, self.aggregate(signal, hop))
        return filtered if self.act_first else self.act(filtered)


class FilterBankConv(GraphLayer):
    """What a node shares with its neighbours, and how it differs.

        low = LP f(X W_L),  high = HP f(X W_H),  LP = (γI + P)/(1 + γ),  HP = I − LP
        X' = C·low + (2 − C)·high,  or  [low high] W

    These are equations 9 to 12 of "Complete the Missing Half". `high_pass`, `act_first` and `act`
    are the three switches of its Table 1.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        act: The activation f. An output layer has `None`.
        threshold: AdaReLU's threshold.
        act_first: Whether f comes before the filter, or after it as in GCN.
        high_pass: Whether there is a second channel. Without it, X' = low.
        operator: Which P to build from the edges. See `make_operator`.
        aggr: "mean" multiplies by P. "pool" and "lstm" take its place, as in GraphSAGE.
        gamma: The self-loop weight γ, above −1.
        learn_gamma: Whether γ is learned, starting from `gamma`.
        mix: "sum" or "concat".
        balance: Where the learned C starts, between 0 (all high) and 2 (all low).
        extractor: Builds a module from an input and an output width, to stand in for X·W.

    Shapes:
        Input: `x` `(N, in_channels)`, `edge_index` `(2, E)`, `edge_weight` `(E,)`.
        Output: `(N, out_channels)`.

    >>> import torch
    >>> FilterBankConv(3, 8)(torch.ones(2, 3), torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([2, 8])
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        *,
        act: Activation = "adarelu",
        threshold: float | str = "rms",
        act_first: bool = True,
        high_pass: bool = True,
        operator: str = "affinity-rw",
        aggr: str = "mean",
        gamma: float = 1.0,
        learn_gamma: bool = False,
        mix: str = "sum",
        balance: float = 1.0,
        extractor: Extractor | None = None,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.operator = in_channels, out_channels, operator

        def channel() -> _Channel:
            return _Channel(
                (extractor or Linear)(in_channels, out_channels),
                make_activation(act, out_channels, threshold),
                make_aggregator(aggr, out_channels),
                act_first,
            )

        self.filters = FilterPair(gamma, learn_gamma)
        self.linear_filters = act_first and aggr == "mean"
        self.low = channel()
        self.high = channel() if high_pass else None
        self.mix = make_mix(mix, out_channels, balance) if high_pass else None

    def forward(self, x: Features, edge_index: Edges, edge_weight: Tensor | None = None) -> Tensor:
        x, hop = self.read(x, edge_index, edge_weight)
        if self.high is None or self.mix is None:
            return self.low(x, hop, self.filters.low)
        # Where few rows come out, it is cheaper to filter each channel and mix only those rows.
        if self.linear_filters and isinstance(self.mix, WeightedSum) and mostly_kept(hop):
            # One product does, since C·LP·a + (2 − C)·HP·b = C·a − HP·(C·a − (2 − C)·b).
            balance = self.mix.balance
            low = balance * self.low.signal(x)
            difference = low.addcmul(balance - 2, self.high.signal(x))
            return low[: hop.shape[0]] - self.filters.high(difference, hop @ difference)
        return self.mix(self.low(x, hop, self.filters.low), self.high(x, hop, self.filters.high))
