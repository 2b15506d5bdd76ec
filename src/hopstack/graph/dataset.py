"""`Dataset`: node types and edge types with their tables, and each row's time."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from hopstack.graph.tables import EdgeType, FeatureTable, NodeType
from hopstack.schema.table import take_columns
from hopstack.schema.times import ALWAYS

# Along the edge type of this name, and whether from its targets to its sources.
Step = tuple[str, bool]


@dataclass(frozen=True, eq=False)
class Dataset:
    """What is known. It holds no labels: those are a `Task`'s.

    A plain graph has one node type, and its one edge type is held only as `matrix`.

    Attributes:
        node_types: By name. The first is the one that is predicted.
        matrix: The edges among the predicted nodes, of whatever type, but for dated ones. Weights
            are positive float32, the diagonal is empty, and it is symmetric unless `directed`.
        link_nearest: No edges were given, so each node is to be linked to its nearest neighbours.
    """

    node_types: dict[str, NodeType]
    matrix: sparse.csr_array
    edge_types: dict[str, EdgeType] = field(default_factory=dict)
    directed: bool = False
    link_nearest: bool = False

    @property
    def predicted(self) -> str:
        return next(iter(self.node_types))

    @property
    def nodes(self) -> NodeType:
        """Those that are predicted."""
        return self.node_types[self.predicted]

    @property
    def other_node_types(self) -> dict[str, NodeType]:
        return {name: each for name, each in self.node_types.items() if name != self.predicted}

    @property
    def sizes(self) -> dict[str, int]:
        return {name: len(each) for name, each in self.node_types.items()}

    @property
    def tables(self) -> list[tuple[str, FeatureTable]]:
        return [*self.node_types.items(), *self.edge_types.items()]

    def with_nodes(self, nodes: NodeType) -> Self:
        """With another table of the predicted type."""
        return replace(self, node_types=self.node_types | {self.predicted: nodes})

    def with_edge_types(self, *changed: EdgeType) -> Self:
        return replace(self, edge_types=self.edge_types | {each.name: each for each in changed})

    def listed_edge_types(self) -> dict[str, EdgeType]:
        """The edge types, and for a plain graph its one."""
        if self.edge_types:
            return self.edge_types
        edges = self.matrix.tocoo() if self.directed else sparse.triu(self.matrix, format="coo")
        ends = self.predicted, self.predicted, edges.row, edges.col
        return {"edges": EdgeType("edges", *ends, edges.data, symmetric=not self.directed)}

    def steps_from(self, node_type: str) -> list[Step]:
        both = (
            (name, backwards)
            for name, each in self.edge_types.items()
            for backwards in (False, True)[: 2 - each.symmetric]
        )
        return [step for step in both if self.ends_of(step)[0] == node_type]

    def ends_of(self, step: Step) -> tuple[str, str]:
        """The node type that a step leaves, and the one that it reaches."""
        edges = self.edge_types[step[0]]
        return (edges.target, edges.source) if step[1] else (edges.source, edges.target)

    def end_of(self, metapath: list[Step]) -> str:
        """The node type at which these steps arrive from the predicted one."""
        return self.ends_of(metapath[-1])[1] if metapath else self.predicted

    def reverse(self, step: Step) -> Step:
        return step if self.edge_types[step[0]].symmetric else (step[0], not step[1])

    def adjacency(self, step: Step | str) -> sparse.csr_array:
        """From the nodes that a step, or an edge type, leaves to those that it reaches."""
        name, backwards = step = (step, False) if isinstance(step, str) else step
        if step not in self._matrices:
            forwards = self.listed_edge_types()[name].matrix(self.sizes)
            self._matrices[step] = forwards.T.tocsr() if backwards else forwards
        return self._matrices[step]

    def is_to_one(self, step: Step) -> bool:
        """Whether it leads from no node to several. Each dated edge counts, as it is an event."""
        if step not in self._to_one:
            edges = self.edge_types[step[0]]
            if edges.times is None:
                most = np.diff(self.adjacency(step).indptr).max(initial=0)
            else:
                most = np.bincount(edges.sides(step[1])[0]).max(initial=0) + edges.symmetric
            self._to_one[step] = bool(most <= 1)
        return self._to_one[step]

    def follow(self, step: Step, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of a step's edges leave the nodes of a mask, and the mask of those they reach."""
        edges = self.edge_types[step[0]]
        crossed = np.zeros(len(edges), bool)
        reached = np.zeros(self.sizes[self.ends_of(step)[1]], bool)
        for near, far in map(edges.sides, (False, True) if edges.symmetric else step[1:]):
            crossed |= nodes[near]
            reached[far[nodes[near]]] = True
        return crossed, reached

    def union(self, strengths: Mapping[str, float] | None = None) -> sparse.csr_array:
        """One undirected graph of all the node types, in order. `strengths` scale edge types."""
        sizes = self.sizes
        firsts = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
        union = sparse.csr_array((sum(sizes.values()),) * 2, dtype=np.float32)
        for name, edges in self.edge_types.items():
            part = (edges.matrix(sizes) * (strengths or {}).get(name, 1)).tocoo()
            starts, ends = part.row + firsts[edges.source], part.col + firsts[edges.target]
            apart = starts != ends
            where = starts[apart].astype(np.int32), ends[apart].astype(np.int32)
            union = union.maximum(sparse.csr_array((part.data[apart], where), union.shape))
        return union.maximum(union.T).tocsr()

    def subgraph(self, nodes: np.ndarray, node_type: str | None = None) -> Self:
        """With only these nodes, in this order, of one type or else of the predicted one."""
        name = node_type or self.predicted
        places = np.full(self.sizes[name], -1, np.int32)
        places[nodes] = np.arange(len(nodes))
        return replace(
            self,
            node_types=self.node_types | {name: self.node_types[name].take(nodes)},
            matrix=self.matrix[nodes][:, nodes] if name == self.predicted else self.matrix,
            edge_types={key: each.moved(name, places) for key, each in self.edge_types.items()},
        )

    def neighbourhood(self, nodes: np.ndarray, hops: int) -> Self:
        """These predicted nodes, and those of any type that metapaths of up to `hops` steps reach.

        A metapath does not turn straight back, as from a user's items to their other users.
        """
        linked = replace(self, edge_types=self.listed_edge_types())
        kept = {name: np.zeros(size, bool) for name, size in self.sizes.items()}
        kept[self.predicted][nodes] = True
        leaving = dict.fromkeys(linked.steps_from(self.predicted), kept[self.predicted].copy())
        for _ in range(hops):
            onward: dict[Step, np.ndarray] = {}
            for step, mask in leaving.items():
                end, reached = linked.ends_of(step)[1], linked.follow(step, mask)[1]
                kept[end] |= reached
                back = linked.reverse(step)
                for after in set(linked.steps_from(end)) - ({back} - {step}):
                    onward[after] = onward.get(after, False) | reached
            leaving = onward
        found = self
        for name, mask in kept.items():
            found = found if mask.all() else found.subgraph(np.flatnonzero(mask), name)
        return found

    def dates(self, node_type: str) -> np.ndarray:
        """When each node of a type became known."""
        nodes = self.node_types[node_type]
        return np.full(len(nodes), ALWAYS) if nodes.times is None else nodes.times

    def times_of(self, edges: EdgeType) -> np.ndarray:
        """An edge without a date of its own is as late as the later of its ends."""
        if edges.times is not None and np.isfinite(edges.times).all():
            return edges.times
        starts, ends = self.dates(edges.source), self.dates(edges.target)
        later = np.maximum(starts[edges.starts], ends[edges.ends])
        return later if edges.times is None else np.where(edges.times > ALWAYS, edges.times, later)

    def as_of(self, time: float) -> Self:
        """As it stood just before a time. Later nodes keep their places, and lose their cells."""

        def early_edges(edges: EdgeType) -> EdgeType:
            times = self.times_of(edges)
            return replace(edges, times=times).take(np.flatnonzero(times < time))

        matrix = self.matrix
        if matrix.nnz and not (early := self.dates(self.predicted) < time).all():
            only_early = sparse.diags_array(early, dtype=matrix.dtype)
            matrix = (only_early @ matrix @ only_early).tocsr()
        return replace(
            self,
            matrix=matrix,
            node_types={
                name: blanked(each, self.dates(name) >= time)
                for name, each in self.node_types.items()
            },
            edge_types={name: early_edges(each) for name, each in self.edge_types.items()},
        )

    @cached_property
    def period(self) -> tuple[float, float]:
        """The times of its first and last dated rows. Without any: infinity and `ALWAYS`."""
        times = [*map(self.dates, self.node_types), *map(self.times_of, self.edge_types.values())]
        first = min(float(each.min(initial=np.inf, where=each > ALWAYS)) for each in times)
        return first, max(float(each.max(initial=ALWAYS)) for each in times)

    @cached_property
    def _matrices(self) -> dict[Step, sparse.csr_array]:
        return {}

    @cached_property
    def _to_one(self) -> dict[Step, bool]:
        return {}


def blanked(nodes: NodeType, rows: np.ndarray) -> NodeType:
    """Without the cells of the rows of this mask."""
    if not rows.any():
        return nodes
    columns = take_columns(nodes.columns, np.where(rows, -1, np.arange(len(nodes))))
    features = None if nodes.features is None else nodes.features * ~rows[:, None]
    features = sparse.csr_array(features) if sparse.issparse(features) else features
    return replace(nodes, columns=columns, features=features)
