"""`HeteroGraph`: a dataset of several node types or edge types, with its features encoded."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from hopstack.features.block import Block
from hopstack.graph.dataset import Dataset, Step
from hopstack.runtime.store.rows import reciprocal
from hopstack.schema.schema import Schema


@dataclass(frozen=True, eq=False)
class HeteroGraph(Dataset):
    """Its tables hold only `features`. The predicted nodes' are the inputs', as is their matrix.

    Attributes:
        node_layouts, edge_layouts: For each table that has features, a block of them without rows.
        strengths: What an edge of each type weighs in the union.
        schema: It says whether this is a part of large data, beyond which no feature may reach.
    """

    node_layouts: dict[str, Block] = field(default_factory=dict)
    edge_layouts: dict[str, Block] = field(default_factory=dict)
    strengths: dict[str, float] = field(default_factory=dict)
    schema: Schema = field(default_factory=Schema)

    @property
    def size(self) -> int:
        """Its nodes and edges."""
        return sum(len(table) for _, table in self.tables)

    @cached_property
    def weighted_union(self) -> sparse.csr_array:
        return self.union(self.strengths)

    def node_block(self, name: str) -> Block:
        return replace(self.node_layouts[name], features=self.node_types[name].features)

    def edge_block(self, name: str) -> Block:
        return replace(self.edge_layouts[name], features=self.edge_types[name].features)

    def mean(self, step: Step, columns: np.ndarray) -> np.ndarray:
        """For each node that it leaves, the mean of the columns of those that it reaches."""
        links = self.adjacency(step)
        return links @ columns * reciprocal(links.sum(axis=1)).astype(np.float32)[:, None]
