"""Networks that classify whole graphs: GIN (Xu et al., 2019) and its filter-bank form."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from hopstack.hops.dense import kernel_for, padded, padded_rows
from hopstack.hops.operators import Edges
from hopstack.hops.plain import needs_plain
from hopstack.hops.products import Features, as_dense, product
from hopstack.hops.sparse import SparseMatrix
from hopstack.nn.activations import Activation, make_activation
from hopstack.nn.filters import (
    Concatenation,
    FilterPair,
    WeightedSum,
    inner,
    make_mix,
    weighted_sum,
)
from hopstack.nn.linear import Linear
from hopstack.nn.network import Network, Prepared
from hopstack.nn.norms import BatchNorm
from hopstack.nn.tape import Tape


class _Sum(nn.Module):
    """(1 + γ)·xᵢ + Σxⱼ, where γ is GIN's ε."""

    def __init__(self, channels: int, gamma: float, learn_gamma: bool) -> None:
        super().__init__()
        self.out_channels, self.filters = channels, FilterPair(gamma, learn_gamma)

    def forward(self, x: Tensor, adjacency: SparseMatrix) -> Tensor:
        return weighted_sum(adjacency @ x, 1, x, 1 + self.filters.gamma)


class _SumAndDifference(nn.Module):
    """low = (1 + γ)·aᵢ + Σaⱼ and high = Σ(bᵢ − bⱼ), mixed, with a = f(x W_L) and b = f(x W_H)."""

    def __init__(self, extractor: Callable[[], Any], low: _Sum, mix: nn.Module) -> None:
        super().__init__()
        self.extract_low, self.extract_high = extractor(), extractor()
        self.out_channels, self.low, self.mix = low.out_channels, low, mix

    def forward(self, x: Tensor, adjacency: SparseMatrix) -> Tensor:
        a, b = self.extract_low(x), self.extract_high(x)
        if isinstance(self.mix, WeightedSum) and not needs_plain() and not adjacency.requires_grad:
            balance = self.mix.balance
            own = balance * (1 + self.low.filters.gamma)
            return _MixedSums.apply(adjacency, a, b, balance, 2 - balance, own)
        return self.mix(self.low(a, adjacency), adjacency.row_sums * b - adjacency @ b)

    def on_tape(self, tape: Tape, x: Tensor, adjacency: SparseMatrix, rows: int) -> Tensor:
        """For AdaReLU and a weighted sum. The rows after the first `rows` are padding."""
        assert isinstance(self.mix, WeightedSum)
        (low, low_act), (high, high_act) = self.extract_low, self.extract_high
        times, onward, gradients = kernel_for(x, low.weight), tape.learned, tape.gradients
        a, back_from_a = low_act.with_step(times(x, low.weight, low.bias), rows)
        b, back_from_b = high_act.with_step(times(x, high.weight, high.bias), rows)
        logit, alpha = self.mix.logit, self.mix.balance
        terms = a, b, alpha, 2 - alpha, alpha * (1 + self.low.filters.gamma)

        def back(grad: Tensor) -> Tensor:
            of_a, of_b, *scalars = _mixed_sums_gradients(grad, adjacency, *terms)
            # α = 2·sigmoid(logit), β = 2 − α, and ε = α·exp(log_scale).
            alpha, beta, epsilon, of_alpha, of_beta, of_epsilon = map(float, [*terms[2:], *scalars])
            of_logit = beta / 2 * (alpha * (of_alpha - of_beta) + epsilon * of_epsilon)
            gradients[logit] = grad.new_full((), of_logit)
            if (log_scale := self.low.filters.log_scale) is not None:
                gradients[log_scale] = grad.new_full((), epsilon * of_epsilon)
            columns, of_x = x.t().contiguous(), None
            for linear, of_out in ((low, back_from_a(of_a)), (high, back_from_b(of_b))):
                gradients[linear.bias] = of_out.sum(0)
                gradients[linear.weight] = times(columns, of_out, None)
                of_x = times(of_out, linear.weight.t(), of_x) if onward else None
            return grad if of_x is None else of_x

        tape.record(back)
        tape.learned = True
        return _mixed_sums(adjacency, *terms)


def _mixed_sums(adjacency: SparseMatrix, *terms: Tensor) -> Tensor:
    """A·(α·a − β·b) + ε·a + β·D·b: both channels and their mix, in one product each way."""
    a, b, alpha, beta, epsilon = terms
    gathered = adjacency @ (alpha * a).addcmul_(beta, b, value=-1)
    return gathered.addcmul_(epsilon, a).addcmul_(beta * adjacency.row_sums, b)


def _mixed_sums_gradients(grad: Tensor, adjacency: SparseMatrix, *terms: Tensor) -> list[Tensor]:
    a, b, alpha, beta, epsilon = terms
    spread = (adjacency if adjacency.symmetric else adjacency.T) @ grad
    less_own = spread.addcmul(adjacency.row_sums.to(grad.dtype), grad, value=-1)
    scalars = inner(spread, a), -inner(less_own, b), inner(grad, a)
    # Second derivatives would need the two as they were.
    times = torch.mul if torch.is_grad_enabled() else Tensor.mul_
    return [times(spread, alpha).addcmul_(epsilon, grad), times(less_own, -beta), *scalars]


class _MixedSums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, adjacency: SparseMatrix, *terms: Tensor) -> Tensor:
        ctx.adjacency = adjacency
        ctx.save_for_backward(*terms)
        return _mixed_sums(adjacency, *terms)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return None, *_mixed_sums_gradients(grad, ctx.adjacency, *ctx.saved_tensors)


class GIN(Network):
    """The one-channel baseline: hᵢ' = MLP((1 + γ)·hᵢ + Σhⱼ). Every layer is summed into the logits.

    The arguments are `FBGIN`'s. `gather` builds what stands in for the sum, from its input's width.
    """

    rowwise = False

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int,
        *,
        dropout: float = 0.0,
        gamma: float = 0.0,
        learn_gamma: bool = False,
        readout_scale: float = 1.0,
        gather: Callable[[int], _SumAndDifference] | None = None,
    ) -> None:
        super().__init__(num_layers, 1, "adjacency", dropout)
        widths = [in_channels] + [hidden_channels] * (num_layers - 1)
        gathers = [gather(w) if gather else _Sum(w, gamma, learn_gamma) for w in widths[:-1]]
        self.gathers = nn.ModuleList(gathers)
        self.perceptrons = nn.ModuleList(
            _perceptron(each.out_channels, hidden_channels) for each in gathers
        )
        self.readouts = nn.ModuleList(nn.Linear(channels, out_channels) for channels in widths)
        self.readout_scale = readout_scale

    def forward(
        self,
        x: Features,
        edge_index: Edges,
        edge_weight: Tensor | None = None,
        batch: Tensor | None = None,
        batch_size: int | None = None,
    ) -> Tensor:
        """The logits of every graph. As in PyG, `batch` gives each node's graph.

        `batch_size`, the number of graphs, spares reading it back from `batch`.
        """
        if batch is None and edge_weight is not None and not edge_weight.is_floating_point():
            raise TypeError("The third argument is edge_weight. Pass the graphs as batch=….")
        graphs: dict[str, Any] = {"batch": batch, "batch_size": batch_size}
        return self.run(self.prepare(x, edge_index, edge_weight, store=False, **graphs))

    def prepare(
        self,
        x: Features,
        edge_index: Edges,
        edge_weight: Tensor | None = None,
        *,
        batch: Tensor | None = None,
        batch_size: int | None = None,
        **options: Any,
    ) -> Prepared:
        """As for any network, except that `rows` picks graphs."""
        prepared = super().prepare(x, edge_index, edge_weight, **options)
        ones = prepared.hops[0].values.new_ones(x.shape[0])
        nodes = torch.arange(len(ones), device=ones.device)
        if batch is None:
            batch, batch_size = torch.zeros_like(nodes), 1
        shape = batch_size or int(batch.max()) + 1, len(nodes)
        pooling = SparseMatrix.from_entries(batch, nodes, ones, shape)
        return replace(prepared, pooling=pooling)

    def layer_outputs(self, prepared: Prepared) -> list[Tensor]:
        assert prepared.pooling is not None
        x = as_dense(prepared.x)
        pooled = [prepared.pooling @ x]
        for gather, perceptron in zip(self.gathers, self.perceptrons, strict=True):
            x = perceptron(gather(x, prepared.hops[0]))
            pooled.append(prepared.pooling @ x)
        votes = [readout(sums) for readout, sums in zip(self.readouts, pooled, strict=True)]
        return [*pooled, self.readout_scale * self.drop(torch.stack(votes)).sum(0)]


class _Projection(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        return product(x, self.weight.T, self.bias)


def _perceptron(in_channels: int, width: int) -> nn.Module:
    return nn.Sequential(
        *(_Projection(in_channels, width, False), BatchNorm(width), nn.ReLU(inplace=True)),
        *(_Projection(width, width, False), BatchNorm(width), nn.ReLU(inplace=True)),
    )


class FBGIN(GIN):
    """GIN with a second channel, from "Complete the Missing Half" (Luan et al., 2020).

        low = (1 + γ)·aᵢ + Σaⱼ,  high = Σ(bᵢ − bⱼ),  a = f(h W_L),  b = f(h W_H)
        hᵢ' = MLP(mix(low, high)),  logits = Σₗ dropout((Σᵢ hᵢ⁽ˡ⁾) Wₗ)

    The paper gives no equation for this network, so this is our reading of it.

    Args:
        in_channels, hidden_channels, out_channels: As for `Snowball`.
        num_layers: The hidden layers and the output layer. GIN's "5 layers" is 5.
        dropout: The share of each layer's vote that is dropped in training.
        gamma: The self-loop weight γ, which GIN calls ε.
        learn_gamma: False for FB-GIN-0, true for FB-GIN-ε.
        readout_scale: A factor on the logits. Sums over nodes are large, so about 0.01 suits a
            standardised number.
        act, threshold, mix, balance: As for `FilterBankConv`, but "concat" starts at random.

    >>> edge_index, batch = torch.tensor([[0, 1], [1, 0]]), torch.tensor([0, 0, 1])
    >>> FBGIN(3, 16, 5, 4)(torch.ones(3, 3), edge_index, batch=batch).shape
    torch.Size([2, 4])
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        num_layers: int,
        out_channels: int,
        *,
        dropout: float = 0.0,
        gamma: float = 0.0,
        learn_gamma: bool = False,
        readout_scale: float = 1.0,
        act: Activation = "adarelu",
        threshold: float | str = "rms",
        mix: str = "sum",
        balance: float = 1.0,
    ) -> None:
        def gather(channels: int) -> _SumAndDifference:
            def extractor() -> nn.Module:
                activation = make_activation(act, hidden_channels, threshold, inplace=True)
                return nn.Sequential(Linear(channels, hidden_channels), activation)

            low = _Sum(hidden_channels, gamma, learn_gamma)
            if mix == "concat":
                return _SumAndDifference(extractor, low, Concatenation(hidden_channels, None))
            return _SumAndDifference(extractor, low, make_mix(mix, hidden_channels, balance))

        sizes = in_channels, hidden_channels, num_layers, out_channels
        super().__init__(*sizes, dropout=dropout, readout_scale=readout_scale, gather=gather)
        self.taped = act == "adarelu" and mix == "sum"

    def run_on_tape(self, tape: Tape, prepared: Prepared) -> Tensor:
        """The batch is padded once, with nodes that have no edges and belong to no graph."""
        assert prepared.pooling is not None
        readouts: list[Any] = list(self.readouts)
        layers: list[Any] = list(zip(self.gathers, self.perceptrons, strict=True))
        graphs, rows = prepared.pooling.shape
        size = padded_rows(rows, readouts[-1].in_features)
        x, pooling = padded(as_dense(prepared.x), size), prepared.pooling.enlarged(graphs, size)
        adjacency = prepared.hops[0].enlarged(size, size)
        kept = self.mask(x.new_empty(self.num_layers, graphs, readouts[0].out_features))

        def vote(x: Tensor, layer: int) -> Tensor:
            side, readout = tape.term(), readouts[layer]
            out = side.dense(side.spread(pooling, x), readout.weight, readout.bias, turned=True)
            return side.times(out, self.readout_scale * kept[layer])

        votes = [vote(x, 0)]
        for gather, (first, first_norm, _, second, second_norm, _) in layers:
            x = gather.on_tape(tape, x, adjacency, rows)
            for linear, norm in ((first, first_norm), (second, second_norm)):
                x = tape.dense(x, linear.weight, turned=True)
                x = tape.relu(tape.batch_norm(x, norm, rows))
            votes.append(vote(x, len(votes)))
        return torch.stack(votes).sum(0)
