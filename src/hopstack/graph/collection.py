"""Many small graphs, stored as one."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.fields import row_numbers
from hopstack.graph.graph import Graph
from hopstack.graph.labels import Groups, Labels, Split, checked_labels
from hopstack.graph.origin import ROW_NUMBERS, Origin
from hopstack.graph.side_by_side import stack_graphs
from hopstack.runtime.messages import InputError


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GraphCollection:
    """A sequence of graphs, held as one block-diagonal graph.

    Attributes:
        union: All the graphs side by side. Node ids repeat from one graph to the next.
        offsets: Graph `g` is the nodes from `offsets[g]` up to `offsets[g + 1]`.
        ids: Each graph's id, as text.
        labels: The graphs' labels, if any.
        splits: The data's own splits of the graphs.
        groups: The graphs that stay in one fold, if any.
        origin: Where the graphs' ids came from.
    """

    noun: ClassVar[str] = "graphs"
    union: Graph
    offsets: np.ndarray
    ids: pl.Series
    labels: Labels | None = None
    splits: tuple[Split, ...] = ()
    groups: Groups | None = None
    origin: Origin = field(default_factory=Origin)

    @staticmethod
    def from_graphs(graphs: Any, labels: Any = None) -> "GraphCollection":
        """Gather `Graph`s, PyG `Data`s or NetworkX graphs. Without `labels`, PyG's `y` is used."""
        if not isinstance(graphs, GraphCollection):
            graphs = GraphCollection.gathered(graphs, own_labels=labels is None)
        if labels is None:
            return graphs
        labels = labels if isinstance(labels, Labels) else checked_labels(labels)
        if len(labels) != len(graphs):
            raise InputError(
                f"There are {len(labels):,} labels for {len(graphs):,} graphs. Give one for each."
            )
        return replace(graphs, labels=labels)

    @classmethod
    def gathered(cls, graphs: Any, own_labels: bool) -> Self:
        union, offsets, labels = stack_graphs(graphs, with_labels=own_labels)
        ids = row_numbers(len(offsets) - 1)
        return cls(union=union, offsets=offsets, ids=ids, labels=labels, origin=ROW_NUMBERS)

    def take(self, positions: Any) -> Self:
        """The graphs at these positions, in this order; or those where a mask is true."""
        positions = np.arange(len(self))[positions]
        starts, sizes = self.offsets[positions], np.diff(self.offsets)[positions]
        offsets = np.concatenate([[0], sizes.cumsum()])
        shifts = np.repeat(starts - offsets[:-1], sizes)
        nodes = np.arange(offsets[-1]) + shifts
        # Shifted rather than indexed, so that a graph taken twice is not linked to its copy.
        rows = self.union.adjacency[nodes]
        columns = (rows.indices - np.repeat(shifts, np.diff(rows.indptr))).astype(rows.indptr.dtype)
        adjacency = sparse.csr_array((rows.data, columns, rows.indptr), shape=(len(nodes),) * 2)
        return self.with_rows(
            positions,
            union=self.union.with_nodes(nodes, adjacency),
            offsets=offsets,
            ids=self.ids.gather(positions),
            labels=None if self.labels is None else self.labels.take(positions),
            splits=tuple(split.take(positions) for split in self.splits),
            groups=self.groups and self.groups.take(positions),
        )

    def with_rows(self, positions: np.ndarray, **fields: Any) -> Self:
        """With these fields, and whatever else a subclass holds for the graphs at `positions`."""
        return replace(self, **fields)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> Graph:
        index = range(len(self))[index]
        start, stop = self.offsets[index : index + 2]
        adjacency = self.union.adjacency[start:stop, start:stop]
        return self.union.with_nodes(np.arange(start, stop), adjacency)

    def __iter__(self) -> Iterator[Graph]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"GraphCollection(graphs={len(self)}, nodes={self.union.num_nodes})"
