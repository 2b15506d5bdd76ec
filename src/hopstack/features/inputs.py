"""`Inputs`: all that a model may read, but for the labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.features.block import Block
from hopstack.features.hetero_graph import HeteroGraph
from hopstack.graph.adjacency import no_edges
from hopstack.graph.data import Data
from hopstack.graph.entities import Entities, Nodes
from hopstack.hops.hops import Hops
from hopstack.runtime.store.batched import Batched
from hopstack.runtime.store.store import IN_MEMORY, Store


@dataclass(frozen=True, eq=False, kw_only=True)
class Inputs(Block):
    """A graph, and the featurizers' block with a row for each of its nodes.

    Attributes:
        adjacency: As a dataset's `matrix`, with the weights in the fit's unit.
        ids, node_type: Each node's id, and what the nodes are called.
        entities: What the answers are about.
        same_nodes: Whether an id that the training graph also has stands for the same node.
        link_nearest: Whether no edges were given, and these join each node to its nearest.
        store: Where these matrices live, and those that are made from them.
        hetero: The other node types and the edge types, if there are any.
        stride: The edges between two nearest nodes of one type, by which smoothing is stretched.
        of_graphs: The features that have a row for each whole graph, if there are any.
    """

    adjacency: sparse.csr_array
    ids: pl.Series
    entities: Entities
    node_type: str = "node"
    directed: bool = False
    same_nodes: bool = True
    link_nearest: bool = False
    store: Store = IN_MEMORY
    hetero: HeteroGraph | None = None
    stride: int = 1
    of_graphs: Block | None = None

    @classmethod
    def of_rows(cls, block: Block) -> Self:
        """Rows that are not linked, and have no ids."""
        count = block.features.shape[0]
        return cls(**vars(block), adjacency=no_edges(count), ids=pl.Series(), entities=Nodes(count))

    @property
    def num_rows(self) -> int:
        """How many answers are wanted."""
        return len(self.entities)

    @cached_property
    def hops(self) -> Hops:
        if not isinstance(self.store, Batched):
            return Hops(self.adjacency, self.directed, self.store)
        from hopstack.hops.mapped import MappedHops

        return MappedHops(self.adjacency, self.directed, self.store)

    @property
    def has_other_types(self) -> bool:
        return self.hetero is not None and len(self.hetero.node_types) > 1

    @property
    def union_stride(self) -> int:
        """Two, where all links go through other node types."""
        return 2 if self.has_other_types and not self.adjacency.nnz else 1

    @cached_property
    def reach(self) -> Hops:
        """The operators among the nodes of all types, of which these are the first."""
        if self.hetero is None or not self.has_other_types:
            return self.hops
        return Hops(self.hetero.weighted_union, False, self.store)

    def union(self) -> "Inputs":
        """All the node types as one plain graph, these first, each in columns of its own."""
        if (graph := self.hetero) is None or not self.has_other_types:
            return self
        # No id of a user's holds this separator.
        others = (f"\x1f{name}\x1f" + each.ids for name, each in graph.other_node_types.items())
        ids = pl.concat([self.ids, *(each.alias(self.ids.name) for each in others)])
        blocks = [self, *map(graph.node_block, graph.other_node_types)]
        parts = [sparse.csr_array(block.features) for block in blocks]
        return Inputs(
            **vars(Block.joined(blocks, sparse.block_diag(parts, format="csr", dtype=np.float32))),
            adjacency=graph.weighted_union,
            ids=ids,
            entities=Nodes(len(ids)),
            node_type=self.node_type,
            same_nodes=self.same_nodes,
            stride=self.union_stride,
        )

    def linking(self, data: Data) -> Data:
        """The data with these edges, if it came without any."""
        return data.with_dataset(matrix=self.adjacency) if data.dataset.link_nearest else data

    def within(self, nodes: np.ndarray) -> Self:
        """The subgraph of these nodes, whose positions ascend, in memory."""
        return replace(
            self,
            adjacency=self.adjacency[nodes][:, nodes],
            features=self.features[nodes],
            ids=self.ids.gather(nodes),
            entities=self.entities.within(nodes),
            store=IN_MEMORY,
            hetero=self.hetero and self.hetero.subgraph(nodes),
            of_graphs=self.of_graphs and self.of_graphs.take(self.entities.owners(nodes)),
        )
