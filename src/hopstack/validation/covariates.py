"""The ways in which labelled rows can differ from the rows to predict."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import sparse

from hopstack.features.blocks import Blocks
from hopstack.runtime.store.adjacency import nearest_source
from hopstack.runtime.store.rows import Matrix, dense, spans

# Rows whose labels are known, and rows that are asked about.
Query = tuple[np.ndarray, np.ndarray]

# Each hop counts for about a third of the one before.
_STEPS, _RESTART = 4, 0.7
MOST_COMPARED = 1000


@dataclass(frozen=True, eq=False)
class Covariate(ABC):
    """A number for each row that may make it easier or harder to predict.

    Attributes:
        name: What summary.json calls it.
        higher, lower: Words that finish "the labelled rows …".
        without_edges: The same two, where the only links are those to the nearest rows.
    """

    blocks: Blocks
    name: ClassVar[str]
    higher: ClassVar[str]
    lower: ClassVar[str]
    without_edges: ClassVar[tuple[str, str] | None] = None

    def words(self, gap: float) -> str:
        plain = self.blocks.inputs.link_nearest and self.without_edges
        return (plain or (self.higher, self.lower))[gap < 0]

    def applies(self) -> bool:
        """Whether this data has it."""
        return True

    @abstractmethod
    def values(self, queries: Sequence[Query]) -> list[np.ndarray]:
        """For each query, a value for each asked row."""


class Degree(Covariate):
    name, higher, lower = "degree", "have more links", "have fewer links"
    without_edges = "are more typical", "are less typical"

    def applies(self) -> bool:
        return GraphProximity(self.blocks).applies()

    def values(self, queries: Sequence[Query]) -> list[np.ndarray]:
        degrees = np.diff(self.blocks.inputs.reach.undirected.indptr)
        return [degrees[asked] for _, asked in queries]


class Size(Covariate):
    name, higher, lower = "size", "are larger", "are smaller"

    def applies(self) -> bool:
        return bool(np.ptp(self.blocks.inputs.entities.sizes))

    def values(self, queries: Sequence[Query]) -> list[np.ndarray]:
        return [self.blocks.inputs.entities.sizes[asked] for _, asked in queries]


class Nearness(Covariate):
    """How near a row is to the known rows. Holding out whole clusters lowers it.

    Attributes:
        clusters: What rows that lie together are called, in the plural.
    """

    clusters: ClassVar[str]

    @abstractmethod
    def hierarchy(self, rows: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's nearest anchor or −1, and SciPy's linkage of the anchors, which are rows too.

        Merges from a height of 1 up join what is unrelated.
        """


class GraphProximity(Nearness):
    name, clusters = "links", "neighbourhoods"
    higher, lower = "lie closer together in the graph", "lie further apart in the graph"
    without_edges = "are more often each other's nearest", "are less often each other's nearest"

    def applies(self) -> bool:
        """No link joins one whole graph to another."""
        return self.blocks.inputs.entities.share_ids and self.blocks.inputs.reach.adjacency.nnz > 0

    def values(self, queries: Sequence[Query]) -> list[np.ndarray]:
        """How often a short random walk from the row is at a known one."""
        inputs = self.blocks.inputs
        marks = np.zeros((inputs.reach.adjacency.shape[0], len(queries)), np.float32)
        for column, (known, _) in enumerate(queries):
            marks[known, column] = 1
        found = dense(inputs.reach.filtered(inputs.reach.walk, marks, _STEPS, _RESTART))
        return [found[asked, column] for column, (_, asked) in enumerate(queries)]

    def hierarchy(self, rows: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """By shared neighbours. A row with many others around counts for less, to keep it even."""
        from scipy.cluster.hierarchy import linkage

        nearest = self._nearest(rows, anchors)
        placed = np.flatnonzero(nearest >= 0)
        members = np.ones(len(placed)), (nearest[placed], placed)
        around = sparse.csr_array(members, (len(anchors), len(rows))) @ self._around(rows)
        shared = (around @ around.T).toarray()
        totals = shared.sum(axis=1)
        likeness = (shared / np.outer(totals, totals))[np.triu_indices(len(anchors), 1)]
        return nearest, linkage(1 - likeness / max(likeness.max(), 1e-30), "average")

    def _nearest(self, rows: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        links = self.blocks.inputs.reach.undirected
        places = np.full(links.shape[0], -1)
        places[anchors] = np.arange(len(anchors))
        if len(anchors) == len(rows):
            return places[rows]
        sources = nearest_source(links, anchors)
        return np.where(sources[rows] < 0, -1, places[sources[rows].clip(0)])

    def _around(self, rows: np.ndarray) -> sparse.csr_array:
        """Each row and its neighbours, of which a hub says the least. Rows have unit length."""
        links = self.blocks.inputs.reach.undirected
        own = sparse.csr_array(
            (np.ones(len(rows)), rows, np.arange(len(rows) + 1)), (len(rows), links.shape[1])
        )
        around = sparse.csr_array(links[rows] + own)
        around.data = (np.diff(links.indptr)[around.indices] + 1.0) ** -0.5
        around.data /= np.repeat(np.sqrt(around.power(2).sum(axis=1)), np.diff(around.indptr))
        return around


class Features(Nearness):
    name, clusters = "features", "clusters of alike rows"
    higher, lower = "have more similar features", "have more varied features"

    def applies(self) -> bool:
        return self.blocks.points(np.arange(1)).shape[1] > 0

    def values(self, queries: Sequence[Query]) -> list[np.ndarray]:
        """Minus the squared distance to the nearest."""
        return [
            -self._search(asked, known[:: 1 + len(known) // MOST_COMPARED])[1]
            for known, asked in queries
        ]

    def hierarchy(self, rows: np.ndarray, anchors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        from scipy.cluster.hierarchy import ward

        points = self.blocks.points(anchors)
        tree = ward(np.sqrt(_squared_distances(points, points)[np.triu_indices(len(anchors), 1)]))
        tree[:, 2] /= 1 + tree[-1, 2]
        return self._search(rows, anchors)[0].astype(int), tree

    def _search(self, rows: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        """A row of the nearest anchors' positions, over one of their squared distances."""
        theirs, found = self.blocks.points(anchors), []
        for part in spans(len(rows), len(anchors)):
            apart = _squared_distances(self.blocks.points(rows[part]), theirs)
            # Rounded, so that copies tie.
            found.append([apart.argmin(axis=1), apart.min(axis=1).round(4)])
        return np.hstack(found)


def _squared_distances(these: Matrix, those: Matrix) -> np.ndarray:
    these, those = these.astype(np.float64), those.astype(np.float64)
    apart = dense(these @ (-2 * those).T)
    apart += (those * those).sum(axis=1)
    apart += (these * these).sum(axis=1)[:, None]
    return apart.clip(0, out=apart)
