"""Turns rows, which are nodes or whole graphs, into a network's prepared input."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from hopstack.features.inputs import Inputs
from hopstack.hops.operators import Edges, make_operator
from hopstack.hops.products import Features, as_dense, compact
from hopstack.hops.scaled import Scaled
from hopstack.hops.sparse import Pattern, SparseMatrix, as_tensor, ranges
from hopstack.models.training.schedule import Schedule
from hopstack.nn.network import Network, Prepared
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.work_folder import WorkFolder

# Many nodes, because each part has to recompute whatever its hubs reach.
_NODES_SCORED_AT_ONCE, _GRAPHS_SCORED_AT_ONCE = 2**17, 2048


class Feed:
    """One network's view of one graph. Indices are worked out on the CPU, whatever the device."""

    def __init__(self, network: Network, inputs: Inputs, device: str) -> None:
        self.network, self.inputs, self.device = network, inputs, device
        self.num_rows = inputs.num_rows

    @staticmethod
    def of(network: Network, inputs: Inputs, device: str) -> "Feed":
        in_memory = _GraphFeed if inputs.entities.level == "graphs" else Feed
        return (_MappedFeed if inputs.store.mapped else in_memory)(network, inputs, device)

    @cached_property
    def x(self) -> Features:
        return compact(as_features(self.inputs.features))

    @cached_property
    def edges(self) -> tuple[Edges, Tensor | None]:
        """With their weights, unless they are a finished operator."""
        network, inputs = self.network, self.inputs
        adjacency = inputs.adjacency if network.directed else inputs.hops.undirected
        edges = adjacency.tocoo()
        # As in `Hops`, a row gathers from its columns, which matters to a row that joined later.
        ends = [edges.row, edges.col] if network.directed else [edges.col, edges.row]
        pairs = torch.from_numpy(np.stack(ends))
        weights = torch.tensor(edges.data)
        if network.directed:
            return pairs, weights
        return make_operator(pairs, weights, num_nodes=len(inputs.ids), kind=network.operator), None

    def prepare(
        self,
        rows: np.ndarray,
        fan_out: int | None = None,
        store: bool = False,
        random: torch.Generator | None = None,
    ) -> Prepared:
        everything = fan_out is None and np.array_equal(rows, np.arange(self.num_rows))
        prepared = self.network.prepare(
            self.x,
            *self.edges,
            rows=None if everything else torch.tensor(rows, dtype=torch.long),
            fan_out=fan_out,
            store=store,
            generator=random,
        )
        return prepared.to(self.device)

    def in_parts(self, rows: np.ndarray, batched: bool, store: bool = False) -> Iterator[Prepared]:
        """These rows for scoring, with all their neighbours."""
        size = self._scored_at_once(batched) or max(len(rows), 1)
        for start in range(0, len(rows), size):
            yield self.prepare(rows[start : start + size], store=store)

    def validation(self, rows: np.ndarray, schedule: Schedule) -> Iterable[Prepared]:
        """These rows, for scoring after every epoch."""
        return list(self.in_parts(rows, schedule.batch_size > 0, store=True))

    def nodes_in_a_batch(self, schedule: Schedule, depth: int) -> int:
        """At most, if the labelled rows reach every node."""
        reached = schedule.batch_size * (schedule.fan_out + 1) ** (depth + 1)
        return min(self.num_rows, reached) if reached and schedule.fan_out else self.num_rows

    def _scored_at_once(self, batched: bool) -> int | None:
        return _NODES_SCORED_AT_ONCE if batched and self.network.rowwise else None


class _GraphFeed(Feed):
    @cached_property
    def x(self) -> Tensor:
        return as_dense(as_features(self.inputs.features))

    @cached_property
    def offsets(self) -> Tensor:
        return torch.tensor(self.inputs.entities.offsets)

    def prepare(
        self,
        rows: np.ndarray,
        fan_out: int | None = None,
        store: bool = False,
        random: torch.Generator | None = None,
    ) -> Prepared:
        """Cut some blocks out of the block-diagonal operator, and close the gaps between them."""
        operator, graphs = self.edges[0], torch.tensor(rows, dtype=torch.long)
        assert isinstance(operator, SparseMatrix)
        starts = self.offsets[graphs]
        new_offsets, nodes = ranges(starts, self.offsets[graphs + 1] - starts)
        block, count = operator[nodes], len(nodes)
        places = torch.arange(count, dtype=torch.int32)
        columns = block.pattern.columns - (nodes.int() - places).index_select(0, block.pattern.rows)
        hop = SparseMatrix(Pattern(block.pattern.offsets, columns, count), block.values, True)
        pooling = SparseMatrix(Pattern(new_offsets, places, count), torch.ones(count))
        return Prepared(self.x.index_select(0, nodes), [hop], pooling=pooling).to(self.device)

    def nodes_in_a_batch(self, schedule: Schedule, depth: int) -> int:
        nodes = len(self.inputs.ids)
        return min(nodes, (schedule.batch_size or self.num_rows) * nodes // self.num_rows)

    def _scored_at_once(self, batched: bool) -> int | None:
        return _GRAPHS_SCORED_AT_ONCE


class _MappedFeed(Feed):
    @cached_property
    def x(self) -> Features:
        return as_features(self.inputs.features)

    @cached_property
    def edges(self) -> tuple[Edges, Tensor | None]:
        return mapped_operator(self.inputs, self.network.operator), None

    def validation(self, rows: np.ndarray, schedule: Schedule) -> Iterable[Prepared]:
        return _LazyValidation(self, rows, schedule)

    def nodes_in_a_batch(self, schedule: Schedule, depth: int) -> int:
        if schedule.fan_out:
            return super().nodes_in_a_batch(schedule, depth)
        return min(self.num_rows, schedule.batch_size)


class _LazyValidation:
    """Rows for scoring, too many to hold prepared. Each pass samples the same neighbours."""

    def __init__(self, feed: Feed, rows: np.ndarray, schedule: Schedule) -> None:
        self.feed, self.rows, self.schedule = feed, rows, schedule

    def __iter__(self) -> Iterator[Prepared]:
        size, fan_out = self.schedule.batch_size, self.schedule.fan_out or None
        for part, start in enumerate(range(0, len(self.rows), size)):
            random = torch.Generator().manual_seed(part)
            yield self.feed.prepare(self.rows[start : start + size], fan_out, random=random)


def as_features(features: np.ndarray | sparse.csr_array) -> Features:
    if isinstance(features, np.ndarray):
        return as_tensor(np.require(features, np.float32, "C"))
    return SparseMatrix.from_scipy(features)


def mapped_operator(inputs: Inputs, kind: str) -> SparseMatrix:
    """What `make_operator` builds, in the work folder."""
    work, adjacency = inputs.store, inputs.hops.undirected
    assert isinstance(work, WorkFolder)
    if adjacency.nnz + inputs.num_rows > np.iinfo(np.int32).max:
        raise InputError("Neighbours can be sampled among at most a billion edges. Use auto.")
    return SparseMatrix.from_scipy(work.stacked(Scaled.of_kind(adjacency, kind).strips()))
