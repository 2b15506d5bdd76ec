"""`Pairs`: the entities of a task about links."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from hopstack.graph.data import Data
from hopstack.graph.entities import Entities
from hopstack.graph.tables import EdgeType, NodeType
from hopstack.schema.times import written

# With `where`, the column of a log that says which of its events are links.
IS_LINK = "(is a link)"


@dataclass(frozen=True, eq=False)
class Pairs(Entities):
    """Some nodes of the predicted type, each paired with every node that it could be linked to.

    The pairs are far too many to list, so a row of the task is one source.

    Attributes:
        sources: Their positions in their node type.
        edge_type: The links, which lead from the sources. The other edge types are evidence.
        directed: Whether a link within one node type goes only one way.
        at, horizon: With dates, the links to predict are those within the horizon from `at` on.
        counted_in: As for `DatedNodes`.
        whole_until: In a fit, the time from which the links are only partly there.
    """

    sources: np.ndarray
    edge_type: str
    directed: bool
    at: float = np.inf
    horizon: float | None = None
    counted_in: str | None = None
    whole_until: float = np.inf
    noun: ClassVar[str] = "sources"

    def __len__(self) -> int:
        return len(self.sources)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, sources=self.sources[rows])

    def written(self, time: float) -> str:
        return written(time, self.counted_in)


def pairs_of(data: Data) -> Pairs:
    assert isinstance(data.task.entities, Pairs)
    return data.task.entities


def links_of(data: Data) -> EdgeType:
    return data.dataset.edge_types[pairs_of(data).edge_type]


def targets_of(data: Data) -> NodeType:
    return data.dataset.node_types[links_of(data).target]
