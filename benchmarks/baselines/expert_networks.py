"""Our networks as an expert would write them for speed, in torch's public operations.

Each computes only the rows that its answers need, stores L·X or the rows of the Krylov matrix where
that is cheaper, keeps X sparse, transposes each sparse matrix once, never concatenates, and draws
16 bits for each dropout. They use nothing of hopstack but a network as a holder of weights.
"""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor, nn
from torch.nn import functional

from benchmarks.baselines.pyg_networks import AdaReLU

Product = Callable[[Tensor], Tensor]
Forward = Callable[[], Tensor]


class _SparseProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, forth: Product, back: Product) -> Tensor:
        ctx.back = back
        return forth(x.detach())

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return ctx.back(grad.contiguous()), None, None


class _OneDNNProduct(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _onednn(x, weight)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor]:
        (x, weight), grad = ctx.saved_tensors, grad.contiguous()
        return _onednn(grad, weight.T) if ctx.needs_input_grad[0] else None, _onednn(x.T, grad)


def _onednn(left: Tensor, right: Tensor) -> Tensor:
    return functional.linear(left.contiguous().to_mkldnn(), right.T).to_dense()


@dataclass(frozen=True)
class Kernels:
    """torch's usual products: its CSR tensor, and `addmm`."""

    device: str
    # How many dense multiply-adds take as long as a sparse one.
    sparse_cost = 8

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(array)).to(self.device)

    def csr(self, matrix: sparse.csr_array) -> Product:
        with warnings.catch_warnings(action="ignore"):
            return torch.sparse_csr_tensor(*self.parts(matrix), matrix.shape).matmul

    def parts(self, matrix: sparse.csr_array) -> tuple[Tensor, ...]:
        matrix.sort_indices()
        indices = (each.astype(np.int32) for each in (matrix.indptr, matrix.indices))
        return (*map(self.tensor, indices), self.tensor(matrix.data))

    def times(self, matrix: sparse.csr_array, symmetric: bool = False) -> Product:
        forth = self.csr(matrix)
        back = forth if symmetric else self.csr(matrix.T.tocsr())
        return lambda x: _SparseProduct.apply(x, forth, back) if x.requires_grad else forth(x)

    def dense(self, x: Tensor, weight: Tensor, total: Tensor | None = None) -> Tensor:
        """x·W, added to a bias or written over a sum so far."""
        if total is None:
            return x @ weight
        return torch.addmm(total, x, weight) if total.ndim == 1 else total.addmm_(x, weight)

    def cost(self, matrix: sparse.csr_array) -> int:
        return min(self.sparse_cost * matrix.nnz, matrix.shape[0] * matrix.shape[1])

    def stored(self, matrix: sparse.csr_array) -> Callable[[Tensor, Tensor], Tensor]:
        """Like `dense`, for a constant x that is kept in its cheaper form."""
        if self.cost(matrix) < self.sparse_cost * matrix.nnz:
            return partial(self.dense, self.tensor(matrix.toarray()))
        product = self.times(matrix)
        return lambda weight, total=None: _plus(product(weight), total)

    def propagated(self, hop: sparse.csr_array, x: sparse.csr_array) -> Callable[..., Tensor]:
        """Like `stored`, for L·X."""
        if self.cost(moved := hop @ x) <= self.sparse_cost * hop.nnz + self.cost(x):
            return self.stored(moved)
        first, second = self.stored(x), self.times(hop)
        return lambda weight, total=None: _plus(second(first(weight)), total)


class TunedKernels(Kernels):
    """The fastest that we found in torch: `embedding_bag`, and oneDNN's tensors on a CPU."""

    sparse_cost = 6

    def csr(self, matrix: sparse.csr_array) -> Product:
        offsets, columns, values = self.parts(matrix)
        options = {"mode": "sum", "per_sample_weights": values, "include_last_offset": True}
        return lambda x: functional.embedding_bag(columns, x, offsets, **options)

    def dense(self, x: Tensor, weight: Tensor, total: Tensor | None = None) -> Tensor:
        if not x.is_cpu or min(weight.shape) < 16:
            return super().dense(x, weight, total)
        return _plus(_OneDNNProduct.apply(x, weight), total)


def _plus(product: Tensor, total: Tensor | None) -> Tensor:
    return product if total is None else product.add_(total)


def dropout(x: Tensor, network: Any) -> Tensor:
    if not network.training or not network.dropout:
        return x
    if not x.is_cpu:
        return functional.dropout(x, network.dropout)
    bits = torch.empty(x.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
    levels = bits.view(torch.int16)[: x.numel()].view(x.shape)
    kept = (levels >= round(network.dropout * 2**16) - 2**15).view(torch.uint8)
    return x * kept.float().mul_(1 / (1 - network.dropout))


def sliced(
    operator: sparse.csr_array, x: sparse.csr_array, rows: np.ndarray, steps: int
) -> tuple[list[sparse.csr_array], sparse.csr_array]:
    """Each product's matrix and the features, cut to what the rows need. The rows come first."""
    hops = []
    for _ in range(steps):
        block = operator[rows]
        rows = np.concatenate([rows, np.setdiff1d(block.indices, rows)])
        hops.insert(0, block[:, rows])
    return hops, x[rows]


def snowball(ours: Any, kernels: Kernels, hops: Sequence[Any], x: Any) -> Forward:
    inputs = [kernels.propagated(hop, x[: hop.shape[1]]) for hop in hops]
    products, output = list(map(kernels.times, hops)), ours.classifier.output

    def forward() -> Tensor:
        messages, hidden = [], None
        for layer, hop, first in zip(ours.layers, products, inputs, strict=False):
            messages += [] if hidden is None else [hop(hidden)]
            total = read(messages, layer, first(layer.weights[0], layer.bias))
            hidden = dropout(total if ours.linear else total.tanh_(), ours)
        total = read(messages, output, inputs[-1](output.weights[0], output.bias))
        return total + products[-1](hidden @ output.weights[-1])

    def read(messages: list[Tensor], layer: Any, total: Tensor) -> Tensor:
        for message, weight in zip(messages, list(layer.weights)[1:], strict=False):
            fits = len(message) == len(total)
            total = kernels.dense(message if fits else message[: len(total)], weight, total)
        return total

    return forward


def krylov(ours: Any, kernels: Kernels, hops: Sequence[Any], x: Any) -> Forward:
    layer, output, rows = ours.convs[0].linear, ours.classifier.output, hops[-1].shape[0]
    heads = [x, *(x[: hop.shape[0]] for hop in hops)]
    by_horner = sum(map(kernels.cost, heads)) + sum(kernels.sparse_cost * hop.nnz for hop in hops)
    if stores := rows * x.shape[1] * len(heads) < by_horner:
        blocks, block = [kernels.stored(x[:rows])], x.toarray()
        for hop in hops:
            block = hop @ block
            blocks.append(kernels.stored(sparse.csr_array(block[:rows])))
    else:
        blocks, products = list(map(kernels.stored, heads)), list(map(kernels.times, hops))

    def forward() -> Tensor:
        if stores:
            total = layer.bias
            for block, weight in zip(blocks, layer.weights, strict=True):
                total = block(weight, total)
        else:
            weights = list(layer.weights)[::-1]
            total = blocks[0](weights[0])
            for hop, block, weight in zip(products, blocks[1:], weights[1:], strict=True):
                total = block(weight, hop(total))
            total = total.add_(layer.bias)
        return torch.addmm(output.bias, dropout(total.tanh_(), ours), output.weights[0])

    return forward


def gcn(ours: Any, kernels: Kernels, hops: Sequence[Any], x: Any) -> Forward:
    (first, second), read, hop = ours.layers, kernels.propagated(hops[0], x), kernels.times(hops[1])
    return lambda: hop(dropout(read(first.weight, first.bias).relu_(), ours) @ second.weight).add_(
        second.bias
    )


def fb_gcn(ours: Any, kernels: Kernels, hops: Sequence[Any], x: Any) -> Forward:
    """For γ = 0, where C·P·a + (2 − C)·(b − P·b) takes one product."""
    read, (first, second) = kernels.stored(x), map(kernels.times, hops)

    def bank(conv: Any, hop: Product, signal: Callable[[Any], Tensor]) -> Tensor:
        balance = 2 * conv.mix.logit.sigmoid()
        high = (2 - balance) * signal(conv.high)
        moved = hop(balance * signal(conv.low) - high)
        return moved.add_(high[: len(moved)])

    def forward() -> Tensor:
        hidden = bank(ours.convs[0], first, lambda c: c.act(read(c.extract.weight, c.extract.bias)))
        x = dropout(hidden, ours)
        return bank(ours.output, second, lambda c: torch.addmm(c.extract.bias, x, c.extract.weight))

    return forward


def fb_gin(
    ours: Any, kernels: Kernels, adjacency: Any, x: np.ndarray, sizes: np.ndarray
) -> Forward:
    offsets, ones = np.append(0, sizes.cumsum()), np.ones(len(x), np.float32)
    pool = kernels.times(sparse.csr_array((ones, np.arange(len(x)), offsets)))
    hop, features = kernels.times(adjacency, symmetric=True), kernels.tensor(x)
    degrees = kernels.tensor(adjacency @ ones)[:, None]

    def layer(h: Tensor, gather: Any, perceptron: Any) -> Tensor:
        a, b = (
            act(kernels.dense(h, linear.weight, linear.bias))
            for linear, act in (gather.extract_low, gather.extract_high)
        )
        balance = 2 * gather.mix.logit.sigmoid()
        low, high = balance * a, (2 - balance) * b
        h = hop(low - high).addcmul(gather.low.filters.log_scale.exp(), low).addcmul_(degrees, high)
        for linear, norm in (perceptron[:2], perceptron[3:5]):
            h = nn.BatchNorm1d.forward(norm, kernels.dense(h, linear.weight.T)).relu_()
        return h

    def forward() -> Tensor:
        layers = [features]
        for parts in zip(ours.gathers, ours.perceptrons, strict=True):
            layers.append(layer(layers[-1], *parts))
        votes = [readout(pool(h)) for readout, h in zip(ours.readouts, layers, strict=True)]
        return dropout(torch.stack(votes), ours).sum(0)

    return forward


def with_plain_activations(ours: nn.Module) -> nn.Module:
    for module in list(ours.modules()):
        for name, child in module.named_children():
            if type(child).__name__ == "AdaReLU":
                setattr(module, name, AdaReLU())
    return ours


def fused_optimiser(name: str, parameters: list[Tensor], **options: float) -> torch.optim.Adam:
    """torch fuses no RMSprop, but that is Adam without momentum and long past its bias."""
    if name == "adam":
        return torch.optim.Adam(parameters, fused=True, **options)
    optimiser = torch.optim.Adam(parameters, betas=(0.0, 0.99), fused=True, **options)
    for each in parameters:
        means = {key: torch.zeros_like(each) for key in ("exp_avg", "exp_avg_sq")}
        optimiser.state[each] = means | {"step": each.new_full((), 1e6)}
    return optimiser


NETWORKS = {
    "snowball": snowball,
    "linear-snowball": snowball,
    "krylov": krylov,
    "gcn": gcn,
    "fb-gcn": fb_gcn,
}
