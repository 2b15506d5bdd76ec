"""The entities of a task: what each prediction is about."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl

from hopstack.chemistry.structures import Structures
from hopstack.graph.labels import LabelHistory
from hopstack.schema.times import INSTANT, written

Level = Literal["nodes", "graphs"]


class Entities(ABC):
    """Each is one node of the graph that a model reads, or a run of its nodes.

    Attributes:
        level: Which of those. Tables that differ by it are keyed by it.
        noun: What users call them, in the plural.
        share_ids: Whether a node's id can stand for the same node in another data set.
        offsets: Where each one's nodes start, unless each is one node.
    """

    level: ClassVar[Level] = "nodes"
    noun: ClassVar[str] = "nodes"
    share_ids: ClassVar[bool] = False
    offsets: np.ndarray | None = None

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: np.ndarray) -> Self: ...

    @property
    def sizes(self) -> np.ndarray:
        """How many nodes each has."""
        return np.ones(len(self), int)

    @property
    def answerable(self) -> np.ndarray:
        """Which get an answer. A graph without nodes, as of an invalid SMILES, gets none."""
        return np.ones(len(self), bool) if self.offsets is None else self.sizes > 0

    @property
    def cohorts(self) -> np.ndarray:
        """A number for each. Only those that share one can be ranked against each other."""
        return np.zeros(len(self), np.int8)

    def owners(self, nodes: np.ndarray) -> np.ndarray:
        """The positions of the entities that these nodes are part of."""
        return nodes

    def within(self, nodes: np.ndarray) -> Self:
        """Those that are left in the subgraph of these nodes, whose positions ascend."""
        return self.take(self.owners(nodes))


@dataclass(frozen=True)
class Nodes(Entities):
    """All the nodes of the predicted type, in order."""

    count: int
    share_ids: ClassVar[bool] = True

    def __len__(self) -> int:
        return self.count

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(len(rows))


@dataclass(frozen=True, eq=False)
class FromEvents:
    """What an outcome made of a log.

    Attributes:
        count: How many events it has.
        labels: The `id`, `time` and `outcome` of them all, of which a task may hold only a sample.
        past: For each entity, the outcome in each of its last periods, the latest first. Then the
            `age` in seconds of its latest event that counts.
        so_far: For each entity, the `count` of different times of those events, and their `first
            age`. These too are null if it has none.
        source: The `Questions` and the `Outcomes` that made it, if the data is to be served.
    """

    count: int
    labels: pl.DataFrame
    past: pl.DataFrame
    so_far: pl.DataFrame
    source: Any = None

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, past=self.past[rows], so_far=self.so_far[rows])


@dataclass(frozen=True, eq=False)
class DatedNodes(Entities):
    """Nodes of the predicted type, each as of a cutoff time. A node may be there at several.

    Attributes:
        nodes, times: Each one's position in its node type, and its cutoff in seconds since 1970.
        horizon: How long after its cutoff a label becomes known.
        own_rows: Whether each is as of its own row's date. It sees that row, though no earlier.
        at: The time that was asked about. No model for it may learn from anything later.
        earlier: Labels of other cutoffs, which are history to these.
        known_at_horizon: Whether a label is known as its horizon ends, and not only after that.
        counted_in: The unit of the user's times, such as "days", if they count from some start.
        calendar: The `Calendar` of the log, if there is one.
        from_events: Present if their labels are made from a log.
    """

    nodes: np.ndarray
    times: np.ndarray
    horizon: float
    own_rows: bool = False
    at: float = np.inf
    earlier: LabelHistory = field(default_factory=LabelHistory)
    known_at_horizon: bool = True
    counted_in: str | None = None
    calendar: Any = None
    from_events: FromEvents | None = None
    noun: ClassVar[str] = "rows"

    def __len__(self) -> int:
        return len(self.nodes)

    def take(self, rows: np.ndarray) -> Self:
        made = self.from_events and self.from_events.take(rows)
        return replace(self, nodes=self.nodes[rows], times=self.times[rows], from_events=made)

    def written(self, time: float) -> str:
        return written(time, self.counted_in)

    @property
    def lag(self) -> float:
        """A label dated t is an event of t + lag, and so is seen by any cutoff strictly after that.

        That is from t + horizon on, but never at t itself, where an entity would see its own label.
        """
        return max(self.horizon - INSTANT * self.known_at_horizon, 0.0)

    @property
    def cohorts(self) -> np.ndarray:
        return self.times


@dataclass(frozen=True, eq=False)
class WholeGraphs(Entities):
    """Graph `g` is the nodes from `offsets[g]` up to `offsets[g + 1]`."""

    offsets: np.ndarray = field()
    level: ClassVar[Level] = "graphs"
    noun: ClassVar[str] = "graphs"

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, offsets=np.append(0, self.sizes[rows].cumsum()))

    @property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    def nodes_of(self, rows: np.ndarray) -> np.ndarray:
        """The nodes of these graphs, one graph after another."""
        sizes = self.sizes[rows]
        return np.arange(sizes.sum()) + np.repeat(
            self.offsets[rows] - sizes.cumsum() + sizes, sizes
        )

    def owners(self, nodes: np.ndarray) -> np.ndarray:
        return np.unique(np.searchsorted(self.offsets[1:], nodes, "right"))

    def within(self, nodes: np.ndarray) -> Self:
        offsets = np.unique(np.searchsorted(nodes, self.offsets))
        return replace(super().within(nodes), offsets=offsets)


@dataclass(frozen=True, eq=False)
class Molecules(WholeGraphs):
    """Graphs of atoms. A row that holds no molecule is kept, and has no nodes.

    Attributes:
        written: Each one's SMILES, as the user wrote it, under the name of its column.
        stripped: Which lost a smaller part, such as a salt's counter-ion.
    """

    structures: Structures
    written: pl.Series
    stripped: np.ndarray
    noun: ClassVar[str] = "molecules"

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            super().take(rows),
            structures=self.structures.take(rows),
            written=self.written.gather(rows),
            stripped=self.stripped[rows],
        )
