"""`Inputs`: all that a model may read, but for the labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.units import Units
from hopstack.hops.hops import Hops
from hopstack.store.rows import Matrix
from hopstack.store.store import IN_MEMORY, Store


@dataclass(frozen=True)
class FeatureGroup:
    """The encoded columns `start:stop`, which all come from one of the user's columns.

    A "bag" is sparse and not negative, such as the words of a text. A "number" is standardised.
    """

    name: str
    kind: Literal["number", "category", "bag"]
    start: int
    stop: int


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
    """

    adjacency: sparse.csr_array
    features: Matrix
    groups: tuple[FeatureGroup, ...]
    ids: pl.Series
    units: Units
    directed: bool = False
    same_nodes: bool = True
    store: Store = IN_MEMORY

    @property
    def num_rows(self) -> int:
        """How many answers are wanted."""
        return len(self.units)

    @cached_property
    def hops(self) -> Hops:
        if not self.store.mapped:
            return Hops(self.adjacency, self.directed, self.store)
        from hopstack.hops.mapped import MappedHops

        return MappedHops(self.adjacency, self.directed, self.store)

    def within(self, nodes: np.ndarray) -> Self:
        """The subgraph of these nodes, whose positions ascend, in memory."""
        return replace(
            self,
            adjacency=self.adjacency[nodes][:, nodes],
            features=self.features[nodes],
            ids=self.ids.gather(nodes),
            units=self.units.within(nodes),
            store=IN_MEMORY,
        )
