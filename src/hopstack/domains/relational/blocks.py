"""The blocks of a graph with several node types or edge types: a stack for each metapath."""

from collections.abc import Collection

import numpy as np
from scipy import sparse

from hopstack.domains.graphs.node_blocks import NodeBlocks
from hopstack.domains.relational.metapaths import metapaths_in
from hopstack.features.block import Block
from hopstack.features.blocks import Basis, learned
from hopstack.features.embedding import Pca
from hopstack.features.hetero_graph import HeteroGraph
from hopstack.features.inputs import Inputs
from hopstack.graph.dataset import Step
from hopstack.graph.metapaths import Metapath
from hopstack.runtime.store.rows import MANY_ROWS, Tall, dense, reciprocal

# The names of a metapath's blocks start with these.
SUMMARY, TOTALS, MEANS, VOTES = "summary of ", "totals of ", "features of ", "labels of "
# A label is hidden from its own row together with a part of the others.
_PARTS, _PARTS_OF_MANY, _MANY_LABELS = 10, 4, 20_000
# Imagined labels at the mean, which temper the vote of a few real ones.
_IMAGINED = 1.0
# A total stops growing with the walks at about so many, lest hubs be outliers.
_MANY_WALKS = 10
# Past this many nodes and edges, `auto` does without the union.
_LARGEST_UNION = 1_000_000
_MOST_CELLS = 120_000_000


class MetapathBlocks(NodeBlocks):
    """Beside the predicted nodes' own blocks, four for each metapath, and those of the `union`."""

    @property
    def graph(self) -> HeteroGraph:
        assert self.inputs.hetero is not None
        return self.inputs.hetero

    @learned
    def pcas(self, seed: int) -> dict[str, Pca]:
        """For the columns of each other node type, and of each edge type."""
        graph = self.graph
        parts = {name: graph.node_block(name) for name in graph.node_layouts}
        parts |= {_of_edges(name): graph.edge_block(name) for name in graph.edge_layouts}
        return {name: Pca.fit(_as_inputs(part), seed) for name, part in parts.items()}

    @learned
    def paths(self, seed: int) -> dict[str, Metapath]:
        """Those whose blocks fit in memory."""
        found: dict[str, Metapath] = {}
        cells = 0
        for name, metapath in metapaths_in(self.graph).items():
            if self.graph.schema.parted_by and not self._stays_in_a_part(metapath):
                continue
            width = self._leading(metapath.end(self.graph), np.arange(1)).shape[1] * 2 + 2
            if (cells := cells + width * self.inputs.num_rows) <= _MOST_CELLS or not found:
                found[name] = metapath
        return found

    @learned
    def union_basis(self, seed: int) -> Basis:
        """It is filled as the union's blocks are asked for."""
        return {}

    @property
    def union(self) -> NodeBlocks:
        """All the node types as one graph. Its first rows are ours, so the labels are the same."""
        if not self.inputs.has_other_types:
            return self

        def made() -> NodeBlocks:
            return NodeBlocks(
                self.inputs.union(), self.labels, self.union_basis, self.seed, self.device
            )

        return self.once("union", lambda: self.shared("union", made).supervised(self.labels))

    @property
    def affords_union(self) -> bool:
        small = self.graph.size <= _LARGEST_UNION and not self.graph.schema.parted_by
        return self.inputs.has_other_types and small

    def learn_everything(self, but: Collection[str] = ()) -> None:
        """The union's embedding takes the place of ours."""
        super().learn_everything({*but, "embedding"} if self.affords_union else but)

    def release(self) -> None:
        super().release()
        if "union" in self._shared:
            self._shared["union"].release()

    def returning(self) -> list[str]:
        """The metapaths that arrive at the predicted node type, and so bring labels."""
        return [
            name
            for name, metapath in self.paths.items()
            if metapath.end(self.graph) == self.graph.predicted
        ]

    def of_linked_tables(self) -> list[str]:
        return [SUMMARY + name for name, metapath in self.paths.items() if not metapath.returns]

    def overview(self) -> list[str]:
        direct = [
            name
            for name, metapath in self.paths.items()
            if len(metapath.edge_types) == 1 and not metapath.returns
        ]
        return [*super().overview(), *(SUMMARY + name for name in direct)]

    def __getitem__(self, name: str) -> Tall:
        if name.startswith(VOTES):
            return self.once(name, lambda: self._votes(self.paths[name.removeprefix(VOTES)]))
        if name == "embedding" and "positions" in self.union_basis:
            return self.union[name][: self.inputs.num_rows]
        return super().__getitem__(name)

    def compute(self, name: str) -> Tall:
        if name.startswith(SUMMARY):
            return self._summary(self.paths[name.removeprefix(SUMMARY)])
        if name.startswith(TOTALS):
            return self._totals(name.removeprefix(TOTALS))
        if name.startswith(MEANS):
            metapath = self.paths[name.removeprefix(MEANS)]
            return self._carried(metapath, self._compact(metapath.end(self.graph)))
        return super().compute(name)

    def has_many_columns(self, metapath: str) -> bool:
        """Whether its summary leaves out some of what its nodes' words say."""
        return self._pca(self.paths[metapath].end(self.graph)).components.shape[1] > 16

    def feature_agreement(self) -> float:
        """For each edge, where it takes several to reach a neighbour."""
        return max(super().feature_agreement(), 0) ** (1 / self.inputs.union_stride)

    def _of_neighbours(self, columns: Tall) -> tuple[np.ndarray, Tall]:
        if self.inputs.union_stride == 1:
            return super()._of_neighbours(columns)
        count, hops = self.inputs.num_rows, self.inputs.reach
        given = np.zeros((hops.adjacency.shape[0], columns.shape[1] + 1))
        given[:count, :-1], given[:count, -1] = columns, 1
        masses = dense(hops.near_and_next(0, given)[1])[:count]
        return np.flatnonzero(masses[:, -1] > 1e-9), masses[:, :-1] * reciprocal(masses[:, -1:])

    def _stays_in_a_part(self, metapath: Metapath) -> bool:
        """One that returns would bring labels, of which a model has only the sample's."""
        graph = self.graph
        steps = (graph.schema.stays_in_a_part(*graph.ends_of(step)) for step in metapath.outward)
        return metapath.end(graph) != graph.predicted and all(steps)

    def _pca(self, node_type: str) -> Pca:
        return self.pca if node_type == self.graph.predicted else self.pcas[node_type]

    def _block(self, node_type: str) -> Block:
        return (
            self.inputs if node_type == self.graph.predicted else self.graph.node_block(node_type)
        )

    def _compact(self, node_type: str) -> np.ndarray:
        return self._pca(node_type).transform(self._block(node_type).features)

    def _leading(self, node_type: str, rows: np.ndarray | None = None) -> np.ndarray:
        pca, features = self._pca(node_type), self._block(node_type).features
        if rows is not None:
            return pca.leading(features[rows[: features.shape[0]]])
        return self.shared(f"leading columns of {node_type}", lambda: pca.leading(features))

    def _carried(self, metapath: Metapath, columns: np.ndarray) -> np.ndarray:
        return self._means([*metapath.outward, *metapath.homeward(self.graph)], columns)

    def _means(self, steps: list[Step], columns: np.ndarray) -> np.ndarray:
        """Over the walks that arrive. The columns are those of the nodes at their end."""
        carried = np.column_stack([columns, np.ones(len(columns), np.float32)])
        for step in reversed(steps):
            carried = self.graph.mean(step, carried)
        return (carried[:, :-1] * reciprocal(carried[:, -1:])).astype(np.float32)

    def _summary(self, metapath: Metapath) -> np.ndarray:
        """How many walks there are, the mean of where they arrive, and of their last edges.

        A metapath that returns also gives the high half: how the node differs from that mean.
        """
        graph, steps = self.graph, [*metapath.outward, *metapath.homeward(self.graph)]
        theirs = self._leading(end := metapath.end(graph))
        counts = np.ones(len(theirs))
        for step in reversed(steps):
            counts = graph.adjacency(step) @ counts
        parts = [np.log1p(counts)[:, None], low := self._carried(metapath, theirs)]
        if end == graph.predicted:
            parts.append(theirs - low)
        if steps[-1][0] in graph.edge_layouts and not metapath.returns:
            parts.append(self._means(steps[:-1], self._of_edges(steps[-1])))
        return np.hstack(parts, dtype=np.float32)

    def _totals(self, metapath: str) -> np.ndarray:
        """The count and the totals, levelling off. In a mean, one row says as much as twenty."""
        summary = dense(self[SUMMARY + metapath])
        width = self._leading(self.paths[metapath].end(self.graph)).shape[1]
        counts = 1 - _MANY_WALKS / (np.expm1(summary[:, :1]) + _MANY_WALKS)
        return np.hstack([counts, counts * summary[:, 1 : 1 + width]])

    def _of_edges(self, step: Step) -> np.ndarray:
        """For each node that a step leaves, its edges' mean, total and greatest features."""
        edge_type, count = self.graph.edge_types[step[0]], self.graph.adjacency(step).shape[0]
        features = self.pcas[_of_edges(step[0])].leading(self.graph.edge_block(step[0]).features)
        owners = edge_type.ends if step[1] else edge_type.starts
        if edge_type.symmetric:
            owners, features = np.append(owners, edge_type.ends), np.vstack([features, features])
        members = sparse.csr_array(
            (np.ones(len(owners)), (owners, np.arange(len(owners)))), (count, len(owners))
        )
        totals, degrees = members @ features, np.diff(members.indptr)
        greatest = np.zeros_like(totals)
        if len(owners):
            starts = members.indptr[:-1][degrees > 0]
            greatest[degrees > 0] = np.maximum.reduceat(features[members.indices], starts)
        return np.hstack([totals * reciprocal(degrees)[:, None], np.arcsinh(totals), greatest])

    def _votes(self, metapath: Metapath) -> np.ndarray:
        """How the labels along a metapath differ from the mean label, and then how many there are.

        A labelled row gets the vote of the labels outside its own part. Merely taking its own label
        out would let trees read that label from what is missing.
        """
        known, given = self.known, self.label_matrix(np.float32)
        if len(known):
            given[known.rows, :-1] -= known.matrix().mean(axis=0) * given[known.rows, -1:]
        votes = self._vote(metapath, given)
        count = _PARTS if len(known) < _MANY_LABELS else _PARTS_OF_MANY
        for part in range(min(count, len(known))):
            rows, hidden = known.rows[part::count], given.copy()
            hidden[rows] = 0
            votes[rows] = self._vote(metapath, hidden)[rows]
        return votes

    def _vote(self, metapath: Metapath, given: np.ndarray) -> np.ndarray:
        """Labels add up where the metapath turns, and the means of those places come home."""
        graph = self.graph
        there, back = (
            (metapath.outward, metapath.homeward(graph))
            if metapath.returns
            else ([], metapath.outward)
        )
        for step in reversed(back):
            given = graph.adjacency(step) @ given
        votes = given / (given[:, -1:] + _IMAGINED)
        for step in reversed(there):
            votes = graph.mean(step, votes)
        return votes


def _of_edges(edge_type: str) -> str:
    return f"the edges of {edge_type}"


def _as_inputs(part: Block) -> Inputs:
    """Some of the rows, which are enough to find their main directions."""
    count = part.features.shape[0]
    return Inputs.of_rows(part.take(np.arange(0, count, 1 + count // MANY_ROWS)))
