"""What an answer is about: a node, or a whole graph."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Literal

import numpy as np
from scipy import sparse

from hopstack.graph.collection import GraphCollection
from hopstack.graph.graph import Graph

Data = Graph | GraphCollection
Task = Literal["nodes", "graphs"]


class Units(ABC):
    """The rows that are asked about, as groups of a graph's nodes.

    Attributes:
        task: Their name. Tables that differ by unit are keyed by it.
        share_ids: Whether a node's id can stand for the same node in another data set.
        offsets: Where each unit's nodes start, unless each is one node.
    """

    task: ClassVar[Task]
    share_ids: ClassVar[bool]
    offsets: np.ndarray | None

    @property
    @abstractmethod
    def sizes(self) -> np.ndarray:
        """How many nodes each has."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def within(self, nodes: np.ndarray) -> "Units":
        """Those that are left in the subgraph of these nodes, whose positions ascend."""

    def owners(self, nodes: np.ndarray) -> np.ndarray:
        """The positions of those units."""
        return np.unique(np.searchsorted(self.sizes.cumsum(), nodes, "right"))


@dataclass(frozen=True)
class Nodes(Units):
    count: int
    share_ids: ClassVar[bool] = True
    task, offsets = "nodes", None

    @property
    def sizes(self) -> np.ndarray:
        return np.ones(self.count, int)

    def __len__(self) -> int:
        return self.count

    def within(self, nodes: np.ndarray) -> Units:
        return Nodes(len(nodes))


class Questions(Nodes):
    """Each is a node as of a date, so an id does not tell one from another."""

    share_ids = False

    def within(self, nodes: np.ndarray) -> Units:
        return Questions(len(nodes))


@dataclass(frozen=True, eq=False)
class WholeGraphs(Units):
    offsets: np.ndarray
    task, share_ids = "graphs", False

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def within(self, nodes: np.ndarray) -> Units:
        return WholeGraphs(np.unique(np.searchsorted(nodes, self.offsets)))


def units_of(data: Data) -> Units:
    if isinstance(data, GraphCollection):
        return WholeGraphs(data.offsets)
    return Questions(data.num_nodes) if data.history else Nodes(data.num_nodes)


def noun_of(data: Data) -> str:
    """What the rows are called, in the plural."""
    return data.noun if isinstance(data, GraphCollection) else "nodes"


def answerable(data: Data) -> np.ndarray:
    """Which rows get an answer. A graph without nodes, as of an invalid SMILES, gets none."""
    return units_of(data).sizes > 0


def nodes_of(data: Data) -> Graph:
    """All the nodes, as one graph."""
    return data if isinstance(data, Graph) else data.union


def with_edges(data: Data, adjacency: sparse.csr_array) -> Data:
    """With the edges that the encoder made, if it came without any."""
    if isinstance(data, Graph) and data.link_nearest:
        return replace(data, adjacency=adjacency)
    return data
