"""A high-pass channel for any PyG convolution."""

import inspect
from typing import Any

import torch
from torch import Tensor, nn

from hopstack.hops.operators import edge_list, make_operator
from hopstack.nn.activations import Activation, make_activation
from hopstack.nn.filters import FilterPair, make_mix
from hopstack.nn.graph_layer import reset_children
from hopstack.nn.mask_holder import MaskHolder
from hopstack.runtime.messages import InputError

# One width, or that of the sources and that of the targets. An unknown one is inferred.
Widths = int | tuple[int, int] | None


class FilterBank(MaskHolder):
    """Takes a convolution as the low-pass channel, and adds the half that it leaves out.

        X' = C·conv(X) + (2 − C)·HP f(X W),  HP = (I − P)/(1 + γ)

    Args:
        conv: Any module that is called as `conv(x, edge_index, ...)`.
        in_channels: The width of the input, if it cannot be read from `conv`. As in PyG, a pair
            gives sources and targets a W each.
        out_channels: The width of `conv`'s output, likewise.
        act, threshold, operator, gamma, learn_gamma, mix, balance: As for `FilterBankConv`.

    >>> from torch_geometric.nn import GATConv
    >>> conv = FilterBank(GATConv(3, 8, heads=2))
    >>> conv(torch.ones(2, 3), torch.tensor([[0, 1], [1, 0]])).shape
    torch.Size([2, 16])
    """

    def __init__(
        self,
        conv: nn.Module,
        in_channels: Widths = None,
        out_channels: int | None = None,
        *,
        act: Activation = "adarelu",
        threshold: float | str = "rms",
        operator: str = "affinity-rw",
        gamma: float = 1.0,
        learn_gamma: bool = False,
        mix: str = "sum",
        balance: float = 1.0,
    ) -> None:
        super().__init__(aggr=None, flow=getattr(conv, "flow", "source_to_target"))
        found_in, found_out = _widths(conv)
        in_channels, out_channels = in_channels or found_in, out_channels or found_out
        if out_channels is None:
            raise InputError(f"{type(conv).__name__} does not show its width: pass out_channels.")
        self.conv, self.operator = conv, operator
        self.conv_arguments = list(inspect.signature(conv.forward).parameters)
        source, *target = in_channels if isinstance(in_channels, tuple) else [in_channels]
        self.linear = _linear(source, out_channels)
        apart = target and not operator.endswith("-sym")
        self.target_linear = _linear(target[0], out_channels) if apart else None
        self.act = make_activation(act, out_channels, threshold)
        self.filters = FilterPair(gamma, learn_gamma)
        self.mix = make_mix(mix, out_channels, balance)

    __repr__ = nn.Module.__repr__

    @property
    def add_self_loops(self) -> bool:
        """`to_hetero` refuses a layer that would link two node types by their numbers."""
        return getattr(self.conv, "add_self_loops", False)

    def reset_parameters(self) -> None:
        reset_children(self)

    def forward(
        self,
        x: Tensor | tuple[Tensor, Tensor],
        edge_index: Tensor,
        edge_weight: Any = None,
        *arguments: Any,
        **options: Any,
    ) -> Any:
        """Takes what the convolution takes, and returns what it returns.

        Args:
            x: The nodes' features, or a pair: those of the sources and those of the targets.
            edge_index: A `(2, E)` tensor, or a sparse `adj_t`.
            edge_weight: A weight for each edge, which the convolution gets too if it takes one.
                Anything else in this place, such as rows of `edge_attr`, is only passed on.
            *arguments, **options: Passed on.
        """
        if not isinstance(edge_index, Tensor):
            raise InputError(
                "FilterBank needs edge_index, which its convolution normalises itself."
            )
        weight = edge_weight if self._are_weights(edge_weight, options) else None
        if arguments or weight is not edge_weight:
            arguments = edge_weight, *arguments
        elif weight is not None and "edge_weight" in self.conv_arguments:
            options["edge_weight"] = weight
        high = self._high_pass(x, edge_index, weight)
        low = self.conv(x, edge_index, *arguments, **options)
        if isinstance(low, tuple):  # With attention weights, say.
            return self.mix(low[0], high), *low[1:]
        return self.mix(low, high)

    def _are_weights(self, third: Any, options: dict[str, Any]) -> bool:
        needed = ["edge_type", *["edge_attr"] * (getattr(self.conv, "edge_dim", None) == 1)]
        is_its_own = any(
            name in needed and name not in options for name in self.conv_arguments[2:3]
        )
        return isinstance(third, Tensor) and third.ndim == 1 and not is_its_own

    def _high_pass(
        self, x: Tensor | tuple[Tensor, Tensor], edge_index: Tensor, edge_weight: Tensor | None
    ) -> Tensor:
        two_sided = not isinstance(x, Tensor) or self.target_linear is not None
        sources, targets = (x, x) if isinstance(x, Tensor) else x
        if two_sided and (targets is None or self.operator.endswith("-sym")):
            raise InputError(
                "Two-sided input needs the targets' features, and an operator that is not "
                "symmetric, such as 'affinity-rw'."
            )
        count = max(len(sources), len(targets))
        source, target, weight = edge_list(edge_index, edge_weight, count, None)
        if self.flow == "target_to_source":
            source, target, sources, targets = target, source, targets, sources
        signal = self.linear(sources)
        if two_sided:
            # The two sides make one graph, whose first nodes are the targets.
            own = (self.target_linear or self.linear)(targets)
            signal, source = torch.cat([own, signal]), source + len(targets)
        hop = make_operator(
            torch.stack([source, target]),
            weight,
            num_nodes=len(signal),
            kind=self.operator,
            dtype=sources.dtype,
            edge_mask=self.edge_mask(),
        )
        signal = self.act(signal)
        return self.filters.high(signal, (hop @ signal)[: len(targets)])

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        """Weights that were saved before the targets had their own serve both sides."""
        for name in ("weight", "bias"):
            if self.target_linear and (shared := f"{prefix}linear.{name}") in state:
                state.setdefault(f"{prefix}target_linear.{name}", state[shared])
        super()._load_from_state_dict(state, prefix, *rest)


def _linear(in_channels: int | None, out_channels: int) -> nn.Module:
    if in_channels is None or in_channels < 1:
        return nn.LazyLinear(out_channels)
    return nn.Linear(in_channels, out_channels)


def _widths(conv: nn.Module) -> tuple[Widths, int | None]:
    """A convolution's input and output widths: its own, or those of the perceptron inside it."""
    heads = getattr(conv, "heads", 1) if getattr(conv, "concat", False) else 1
    if isinstance(out := getattr(conv, "out_channels", None), int):
        own = getattr(conv, "in_channels", None)
        return own if isinstance(own, int | tuple) else None, out * heads
    # GINEConv has a further layer beside its perceptron, for the edges' attributes.
    inner = dict(conv.named_children()).get("nn", conv)
    inputs, outputs = _sizes_within(inner, "in"), _sizes_within(inner, "out")
    # GIN's perceptron reads X. Others may read more (EdgeConv's does), so theirs is left to infer.
    reads_x = inputs and type(conv).__name__ == "GINConv"
    return inputs[0] if reads_x else None, outputs[-1] if outputs else None


def _sizes_within(conv: nn.Module, side: str) -> list[int]:
    names = f"{side}_features", f"{side}_channels"
    sizes = [getattr(module, name, None) for module in conv.modules() for name in names]
    return [size for size in sizes if isinstance(size, int)]
