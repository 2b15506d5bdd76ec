"""Many small graphs, stored as one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from hopstack.graph.graph import Graph
from hopstack.graph.labels import Labels, Split


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GraphCollection:
    """A sequence of graphs, held as one block-diagonal graph.

    Attributes:
        union: All the graphs side by side. Node ids repeat from one graph to the next.
        offsets: Graph `g` is the nodes from `offsets[g]` up to `offsets[g + 1]`.
        ids: Each graph's id, as text.
        labels: The graphs' labels, if any.
        splits: The data's own splits of the graphs.
    """

    union: Graph
    offsets: np.ndarray
    ids: pl.Series
    labels: Labels | None = None
    splits: tuple[Split, ...] = ()

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, index: int) -> Graph:
        index = range(len(self))[index]
        return self.union.subgraph(np.arange(self.offsets[index], self.offsets[index + 1]))

    def __iter__(self) -> Iterator[Graph]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"GraphCollection(graphs={len(self)}, nodes={self.union.num_nodes})"
