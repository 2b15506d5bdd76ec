"""`Inputs`: all that a model may read, but for the labels."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.domains.relational.hetero_graph import HeteroGraph
from hopstack.features.compounds import Compounds
from hopstack.features.groups import Encoded, FeatureGroup
from hopstack.graph.units import Nodes, Units
from hopstack.hops.hops import Hops
from hopstack.runtime.store.batched import Batched
from hopstack.runtime.store.rows import Matrix
from hopstack.runtime.store.store import IN_MEMORY, Store


@dataclass(frozen=True, eq=False, kw_only=True)
class Inputs:
    """A graph with encoded features.

    Attributes:
        adjacency: As in `Graph`, with the weights in the encoder's unit.
        features: Finite float32 values, a row for each node. There may be no columns.
        groups: Where the columns of `features` come from.
        ids: Each node's id.
        units: What the answers are about.
        same_nodes: Whether an id that the training graph also has stands for the same node.
        store: Where these matrices live, and those that are made from them.
        web: The other kinds of node and the named relations, if there are any.
        stride: The edges between two nearest nodes of one kind, by which smoothing is stretched.
        compounds: If the graphs are molecules, their structures and other columns.
        times: For questions, each one's date. Their features are their history as of then.
        sections: For questions, the columns that are their "own", "near" and "far" history.
    """

    adjacency: sparse.csr_array
    features: Matrix
    groups: tuple[FeatureGroup, ...]
    ids: pl.Series
    units: Units
    directed: bool = False
    same_nodes: bool = True
    store: Store = IN_MEMORY
    web: HeteroGraph | None = None
    stride: int = 1
    compounds: Compounds | None = None
    times: np.ndarray | None = None
    sections: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def noun(self) -> str:
        """What the units are called, in the plural."""
        if self.times is not None:
            return "questions"
        return "molecules" if self.compounds else self.units.task

    @property
    def num_rows(self) -> int:
        """How many answers are wanted."""
        return len(self.units)

    @cached_property
    def hops(self) -> Hops:
        if not isinstance(self.store, Batched):
            return Hops(self.adjacency, self.directed, self.store)
        from hopstack.hops.mapped import MappedHops

        return MappedHops(self.adjacency, self.directed, self.store)

    @property
    def has_other_kinds(self) -> bool:
        return self.web is not None and bool(self.web.ids)

    @property
    def union_stride(self) -> int:
        """Two, where all links go through other kinds."""
        return 2 if self.has_other_kinds and not self.adjacency.nnz else 1

    @cached_property
    def reach(self) -> Hops:
        """The operators among the nodes of all kinds, of which these are the first."""
        return Hops(self.web.union, False, self.store) if self.web and self.web.ids else self.hops

    def union(self) -> "Inputs":
        """All the kinds as one plain graph, whose first nodes are these."""
        if not (self.web and self.web.ids):
            return self
        # No id of a user's holds this separator.
        others = (f"\x1f{name}\x1f" + ids for name, ids in self.web.ids.items())
        ids = pl.concat([self.ids, *(each.alias(self.ids.name) for each in others)])
        return Inputs(
            adjacency=self.web.union,
            **self.web.side_by_side(Encoded(self.features, self.groups))._asdict(),
            ids=ids,
            units=Nodes(len(ids)),
            same_nodes=self.same_nodes,
            stride=self.union_stride,
        )

    def within(self, nodes: np.ndarray) -> Self:
        """The subgraph of these nodes, whose positions ascend, in memory."""
        return replace(
            self,
            compounds=self.compounds and self.compounds.take(self.units.owners(nodes)),
            adjacency=self.adjacency[nodes][:, nodes],
            features=self.features[nodes],
            ids=self.ids.gather(nodes),
            units=self.units.within(nodes),
            store=IN_MEMORY,
            web=self.web and self.web.within(nodes),
            times=None if self.times is None else self.times[nodes],
        )
