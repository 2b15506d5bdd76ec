"""Turns rows, which are nodes or whole graphs, into a network's prepared input."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from hopstack.hops.operators import Edges, make_operator
from hopstack.hops.products import Features, compact, dense
from hopstack.hops.scaled import Scaled, as_sparse, as_tensor
from hopstack.hops.sparse import Pattern, SparseMatrix, ranges
from hopstack.messages import InputError
from hopstack.nn.network import Network, Prepared
from hopstack.store.work_folder import WorkFolder
from hopstack.training.device import seeded
from hopstack.training.problem import Examples, Inputs
from hopstack.training.schedule import Schedule

# The consistency loss reads at most this many unlabelled rows in a step.
_MOST_UNLABELLED = 50_000
# Many nodes, because each part has to recompute whatever its hubs reach.
_NODES_SCORED_AT_ONCE, _GRAPHS_SCORED_AT_ONCE = 2**17, 2048


@dataclass(frozen=True, eq=False)
class Batch:
    """Prepared rows, and the targets of the first of them. Any further rows are unlabelled."""

    prepared: Prepared
    targets: Tensor


class Source:
    """One network's view of one graph. Indices are worked out on the CPU, whatever the device."""

    def __init__(self, network: Network, inputs: Inputs, device: str) -> None:
        self.network, self.device, self.num_rows = network, device, inputs.num_rows
        self.offsets = None if inputs.offsets is None else torch.tensor(inputs.offsets)
        self.x = as_features(inputs.features)
        self.edges: Edges
        self.weights: Tensor | None = None
        if inputs.work is not None:
            self.edges = mapped_operator(inputs.work, inputs, network.operator)
            return
        self.x = compact(self.x)
        if self.offsets is not None:
            self.x = dense(self.x)
        edges = (inputs.adjacency if network.directed else inputs.undirected_adjacency()).tocoo()
        self.edges = torch.from_numpy(np.stack([edges.row, edges.col]))
        self.weights = torch.tensor(edges.data)
        if not network.directed:
            size, kind = self.x.shape[0], network.operator
            self.edges = make_operator(self.edges, self.weights, num_nodes=size, kind=kind)
            self.weights = None

    def prepare(
        self, rows: np.ndarray, fan_out: int | None = None, store: bool = False
    ) -> Prepared:
        wanted = torch.tensor(rows, dtype=torch.long)
        if self.offsets is not None:
            return self._cut_graphs(wanted, self.offsets).to(self.device)
        everything = fan_out is None and np.array_equal(rows, np.arange(self.num_rows))
        prepared = self.network.prepare(
            self.x,
            self.edges,
            self.weights,
            rows=None if everything else wanted,
            fan_out=fan_out,
            store=store,
        )
        return prepared.to(self.device)

    def in_parts(self, rows: np.ndarray, batched: bool, store: bool = False) -> Iterator[Prepared]:
        """These rows for scoring, with all their neighbours."""
        size = max(len(rows), 1)
        if self.offsets is not None:
            size = _GRAPHS_SCORED_AT_ONCE
        elif batched and self.network.rowwise:
            size = _NODES_SCORED_AT_ONCE
        for start in range(0, len(rows), size):
            yield self.prepare(rows[start : start + size], store=store)

    def _cut_graphs(self, graphs: Tensor, offsets: Tensor) -> Prepared:
        """Cut some blocks out of the block-diagonal operator, and close the gaps between them."""
        assert isinstance(self.edges, SparseMatrix)
        starts = offsets[graphs]
        new_offsets, nodes = ranges(starts, offsets[graphs + 1] - starts)
        block, count = self.edges[nodes], len(nodes)
        places = torch.arange(count, dtype=torch.int32)
        columns = block.pattern.columns - (nodes.int() - places).index_select(0, block.pattern.rows)
        pattern = Pattern(block.pattern.offsets, columns, count)
        pooling = SparseMatrix(Pattern(new_offsets, places, count), torch.ones(count))
        x = dense(self.x).index_select(0, nodes)
        return Prepared(x, [SparseMatrix(pattern, block.values, symmetric=True)], pooling=pooling)


class Afresh:
    """Rows for scoring, too many to hold prepared. Each pass samples the same neighbours."""

    def __init__(self, source: Source, rows: np.ndarray, schedule: Schedule) -> None:
        self.source, self.rows, self.schedule = source, rows, schedule

    def __len__(self) -> int:
        return math.ceil(len(self.rows) / self.schedule.batch_size)

    def __iter__(self) -> Iterator[Prepared]:
        for part in range(len(self)):
            rows = self.rows[part * self.schedule.batch_size :][: self.schedule.batch_size]
            with seeded(part, "cpu"):
                prepared = self.source.prepare(rows, self.schedule.fan_out or None)
            yield prepared


class Batches:
    """The training batches of one epoch, each time that it is iterated."""

    def __init__(self, source: Source, examples: Examples, schedule: Schedule) -> None:
        self.source, self.examples, self.schedule = source, examples, schedule
        self.size = min(schedule.batch_size or len(examples), len(examples))
        others = np.setdiff1d(np.arange(source.num_rows), examples.rows)
        self.unlabelled = others if schedule.consistency else others[:0]
        self.wanted_unlabelled = self.size if schedule.batch_size else _MOST_UNLABELLED
        varies = (
            self.size < len(examples)
            or schedule.fan_out
            or len(self.unlabelled) > self.wanted_unlabelled
        )
        self.only = None if varies else self._batch(examples, store=not schedule.noisy_input)

    def __iter__(self) -> Iterator[Batch]:
        if self.only is not None:
            yield from [self.only] * (self.schedule.batches_per_epoch or 1)
        else:
            yield from map(self.at, self.positions())

    def positions(self) -> Iterator[np.ndarray]:
        """Which of the examples each batch of an epoch holds."""
        count = len(self.examples)
        if self.schedule.batches_per_epoch:
            for _ in range(self.schedule.batches_per_epoch):
                yield torch.randperm(count)[: self.size].numpy()
        else:
            yield from (part.numpy() for part in torch.randperm(count).split(self.size))

    def at(self, positions: np.ndarray) -> Batch:
        return self._batch(self.examples.take(positions))

    def _batch(self, examples: Examples, store: bool = False) -> Batch:
        unlabelled = self.unlabelled
        if len(unlabelled) > self.wanted_unlabelled:
            unlabelled = unlabelled[
                torch.randint(len(unlabelled), [self.wanted_unlabelled]).numpy()
            ]
        rows = np.concatenate([examples.rows, unlabelled])
        prepared = self.source.prepare(rows, self.schedule.fan_out or None, store)
        targets = torch.tensor(examples.targets).to(self.source.device, non_blocking=True)
        return Batch(prepared, targets)


def as_features(features: np.ndarray | sparse.csr_array) -> Features:
    if isinstance(features, np.ndarray):
        return as_tensor(np.require(features, np.float32, "C"))
    return as_sparse(features, slice(0, features.shape[0]))


def mapped_operator(work: WorkFolder, inputs: Inputs, kind: str) -> SparseMatrix:
    """What `make_operator` builds, in the work folder."""
    links = inputs.undirected_adjacency()
    if links.nnz + inputs.num_rows > np.iinfo(np.int32).max:
        raise InputError("Neighbours can be sampled among at most a billion edges. Use auto.")
    matrix = work.stacked(Scaled.of_kind(links, kind).strips())
    return as_sparse(matrix, slice(0, inputs.num_rows))
