"""One graph, with its raw node data."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.labels import Labels, Split


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Graph:
    """A graph and what is known about its nodes. Build one with a `from_…` constructor.

    Attributes:
        adjacency: Entry (i, j) is the weight of the edge from i to j, as float32. Weights are
            positive, the diagonal is empty, and the matrix is symmetric unless `directed`.
        ids: Each node's id, as text.
        columns: The raw feature columns, if any. An estimator encodes them.
        features: A numeric matrix with a row for each node, if any.
        labels: The labels, if any.
        splits: The data's own splits. `fit` honours the first.
        directed: Whether an edge's direction matters.
    """

    adjacency: sparse.csr_array
    ids: pl.Series
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    features: np.ndarray | sparse.csr_array | None = None
    labels: Labels | None = None
    splits: tuple[Split, ...] = ()
    directed: bool = False

    @property
    def num_nodes(self) -> int:
        return self.adjacency.shape[0]

    @property
    def num_edges(self) -> int:
        return self.adjacency.nnz // (1 if self.directed else 2)

    def subgraph(self, nodes: np.ndarray) -> Self:
        """The nodes at these positions, in this order, and the edges between them."""
        return replace(
            self,
            adjacency=self.adjacency[nodes][:, nodes],
            ids=self.ids.gather(nodes),
            columns=self.columns[nodes] if self.columns.width else self.columns,
            features=None if self.features is None else self.features[nodes],
            labels=None if self.labels is None else self.labels.take(nodes),
            splits=tuple(split.take(nodes) for split in self.splits),
        )

    def __repr__(self) -> str:
        labelled = 0 if self.labels is None else int(self.labels.known.sum())
        return f"Graph(nodes={self.num_nodes}, edges={self.num_edges}, labelled={labelled})"
