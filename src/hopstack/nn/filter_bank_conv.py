"""The filter-bank layer of "Complete the Missing Half" (Luan, Zhao, Hua, Chang, Precup, 2020)."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn

from hopstack.hops.layout import in_strips
from hopstack.hops.operators import Edges
from hopstack.hops.plain import needs_gradient
from hopstack.hops.products import Features, as_dense, mostly_kept, product
from hopstack.hops.reach import entry_by_entry
from hopstack.hops.sparse import SparseMatrix, strip_width
from hopstack.nn.activations import Activation, activated_at, is_elementwise, make_activation
from hopstack.nn.ada_relu import AdaReLU
from hopstack.nn.aggregators import make_aggregator
from hopstack.nn.dropout import dropout, survivors
from hopstack.nn.filters import Concatenation, FilterPair, WeightedSum, make_mix, weighted_sum
from hopstack.nn.graph_layer import GraphLayer
from hopstack.nn.linear import Linear

# Called with the input and output widths, once for each channel.
Extractor = Callable[[int, int], nn.Module]


# A value that is gathered singly costs about as much as this many in a dense matrix.
_GATHERED_COST = 8


class _Channel(nn.Module):
    """Extract, activate and filter. Each channel has its own weights for all three."""

    def __init__(
        self, extract: nn.Module, act: nn.Module, aggregate: nn.Module, act_first: bool
    ) -> None:
        super().__init__()
        self.extract, self.act, self.aggregate, self.act_first = extract, act, aggregate, act_first
        self.second_act: nn.Module | None = None

    def extracted(self, x: Features) -> Tensor:
        return self.extract(x if isinstance(self.extract, Linear) else as_dense(x))

    def signal(self, x: Features) -> Tensor:
        """What the filter is applied to."""
        return self.act(self.extracted(x)) if self.act_first else self.extracted(x)

    def strip(self, x: Features, columns: slice) -> Tensor:
        """Some columns of the signal, outside training."""
        linear: Any = self.extract
        out = product(x, linear.weight[:, columns], linear.bias[columns])
        if not isinstance(self.act, AdaReLU):
            return self.act(out)
        return self.act.capped(out, self.act.ceiling.expand(len(linear.bias))[columns], True)

    def forward(
        self, x: Features, hop: SparseMatrix, apply_filter: Callable[[Tensor, Tensor], Tensor]
    ) -> Tensor:
        signal = self.signal(x)
        filtered = apply_filter(signal, self.aggregate(signal, hop))
        after = self.second_act if self.act_first else self.act
        return filtered if after is None else after(filtered)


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
        act_first: Whether f comes before the filter, or after it as in GCN. With "both", it
            comes on both sides, as in section 3.3.
        high_pass: Whether there is a second channel. Without it, X' = low.
        operator: Which P to build from the edges. See `make_operator`.
        aggr: "mean" multiplies by P. "pool" and "lstm" take its place, as in GraphSAGE.
        gamma: The self-loop weight γ, above −1.
        learn_gamma: Whether γ is learned, starting from `gamma`.
        mix: "sum" or "concat".
        balance: Where the learned C starts, between 0 (all high) and 2 (all low).
            The W of "concat" starts as that same sum.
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
        act_first: bool | Literal["both"] = True,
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
            made = _Channel(
                (extractor or Linear)(in_channels, out_channels),
                make_activation(act, out_channels, threshold, inplace=extractor is None),
                make_aggregator(aggr, out_channels),
                bool(act_first),
            )
            if act_first == "both":
                made.second_act = make_activation(act, out_channels, threshold)
            return made

        self.filters = FilterPair(gamma, learn_gamma)
        self.linear_filters = act_first not in (False, "both") and aggr == "mean"
        self.low = channel()
        self.high = channel() if high_pass else None
        self.mix = make_mix(mix, out_channels, balance) if high_pass else None

    def forward(self, x: Features, edge_index: Edges, edge_weight: Tensor | None = None) -> Tensor:
        x, hop = self.read(x, edge_index, edge_weight)
        if self._is_one_filter:
            if width := self._strip_width(x):
                shape = hop.shape[0], self.out_channels
                return in_strips(partial(self._strip, x, hop), shape, width)
            return self._filtered([channel.signal(x) for channel in self._channels], hop)
        low = self.low(x, hop, self.filters.low)
        if self.high is None or self.mix is None:
            return low
        return self.mix(low, self.high(x, hop, self.filters.high))

    def dropped(self, x: Features, hop: SparseMatrix, p: float) -> Features:
        """dropout(self(x, hop), p), of which only the values that survive are filtered."""
        read = (1 - p) * (hop.shape[0] + hop.nnz)
        pays = self.training and self._is_one_filter and _GATHERED_COST * read < hop.shape[1]
        if pays and (mask := survivors(hop.shape[0], self.out_channels, p, hop.values)):
            places, single = entry_by_entry(hop, mask.pattern)
            signals = [activated_at(c.act, c.extracted(x), places) for c in self._channels]
            filtered = self._filtered([signal[:, None] for signal in signals], single)
            return mask.with_values(filtered[:, 0] * mask.values)
        return dropout(self(x, hop), p, self.training)

    @property
    def _channels(self) -> list[_Channel]:
        return [self.low] if self.high is None else [self.low, self.high]

    @property
    def _is_one_filter(self) -> bool:
        """Whether all that follows the activation is linear, and keeps the columns apart."""
        return self.linear_filters and not isinstance(self.mix, Concatenation)

    def _strip_width(self, x: Features) -> int | None:
        """Scoring a wide layer a few columns at a time keeps all its passes in the cache."""
        extract, act = self.low.extract, self.low.act
        if self.training or torch.is_grad_enabled() or isinstance(x, Tensor):
            return None
        if type(extract) is not Linear or extract.bias is None:
            return None
        by_column = is_elementwise(act) or type(act) is AdaReLU
        return strip_width(x, extract.weight) if by_column else None

    def _strip(self, x: Features, hop: SparseMatrix, columns: slice) -> Tensor:
        return self._filtered([channel.strip(x, columns) for channel in self._channels], hop)

    def _filtered(self, signals: list[Tensor], hop: SparseMatrix) -> Tensor:
        if not isinstance(self.mix, WeightedSum):
            return self.filters.low(signals[0], hop @ signals[0])
        a, b = signals
        # Where few rows come out, it is cheaper to filter each channel and mix only those rows.
        if needs_gradient(a, b) and not mostly_kept(hop):
            return self.mix(self.filters.low(a, hop @ a), self.filters.high(b, hop @ b))
        # One product does, since C·LP·a + (2 − C)·HP·b = LP·(C·a − (2 − C)·b) + (2 − C)·b.
        balance = self.mix.balance
        difference = weighted_sum(a, balance, b, balance - 2, isinstance(self.low.extract, Linear))
        low = self.filters.low(difference, hop @ difference)
        return weighted_sum(low, 1, b[: len(low)], 2 - balance, inplace=True)
