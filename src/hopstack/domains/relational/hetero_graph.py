"""`HeteroGraph`: the encoded node types around the predicted one, and their edge types."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.features.groups import Encoded, FeatureGroup
from hopstack.graph.relations import Relation, places_of, union_of
from hopstack.runtime.store.rows import Matrix, reciprocal

# Along a relation of this name, and whether from its targets to its sources.
Step = tuple[str, bool]
LONGEST_PATH = 3


@dataclass(frozen=True, eq=False)
class HeteroGraph:
    """The predicted `kind` has `count` nodes, whose features are the inputs' own.

    Attributes:
        ids, nodes: Those of each other kind.
        relations: By name, without their raw columns.
        edges: The features of the relations that have any, with a row for each edge.
        strengths: What an edge of each relation weighs in the union.
    """

    kind: str
    count: int
    ids: dict[str, pl.Series]
    nodes: dict[str, Encoded]
    relations: dict[str, Relation]
    edges: dict[str, Encoded]
    strengths: dict[str, float]

    @property
    def sizes(self) -> dict[str, int]:
        return {self.kind: self.count} | {name: len(ids) for name, ids in self.ids.items()}

    @property
    def size(self) -> int:
        """Its nodes and edges."""
        return sum(self.sizes.values()) + sum(map(len, self.relations.values()))

    @cached_property
    def union(self) -> sparse.csr_array:
        """The edges of all the relations, among the nodes of all the kinds."""
        return union_of([*self.relations.values()], self.sizes, self.strengths)

    def ends_of(self, step: Step) -> tuple[str, str]:
        """The kind that a step leaves, and the kind that it reaches."""
        relation, backwards = self.relations[step[0]], step[1]
        return (
            (relation.target, relation.source) if backwards else (relation.source, relation.target)
        )

    def steps_from(self, kind: str) -> list[Step]:
        both = (
            (name, back)
            for name, each in self.relations.items()
            for back in (False, True)[: 2 - each.symmetric]
        )
        return [step for step in both if self.ends_of(step)[0] == kind]

    def reverse(self, step: Step) -> Step:
        return step if self.relations[step[0]].symmetric else (step[0], not step[1])

    def links(self, step: Step) -> sparse.csr_array:
        """From the nodes that it leaves to those that it reaches."""
        if step not in self._matrices:
            forwards = self.relations[step[0]].matrix(self.sizes)
            self._matrices[step] = forwards.T.tocsr() if step[1] else forwards
        return self._matrices[step]

    def mean(self, step: Step, columns: np.ndarray) -> np.ndarray:
        """For each node that it leaves, the mean of the columns of those that it reaches."""
        links = self.links(step)
        return links @ columns * reciprocal(links.sum(axis=1)).astype(np.float32)[:, None]

    def is_to_one(self, step: Step) -> bool:
        return bool(np.diff(self.links(step).indptr).max(initial=0) <= 1)

    def keeping(self, kept: dict[str, np.ndarray]) -> Self:
        """With only these edges of the relations that are named."""
        relations = {name: self.relations[name].take(edges) for name, edges in kept.items()}
        described = {name: self.edges[name].take(kept[name]) for name in kept if name in self.edges}
        return replace(self, relations=self.relations | relations, edges=self.edges | described)

    def within(self, nodes: np.ndarray, kind: str | None = None) -> Self:
        """With only these nodes of one kind, or else of the predicted kind."""
        kind = kind or self.kind
        places = places_of(nodes, self.sizes[kind])
        web = self.keeping({name: e.surviving(kind, places) for name, e in self.relations.items()})
        web = replace(web, relations={k: e.moved(kind, places) for k, e in web.relations.items()})
        if kind == self.kind:
            return replace(web, count=len(nodes))
        ids, features = self.ids[kind].gather(nodes), self.nodes[kind].take(nodes)
        return replace(web, ids=self.ids | {kind: ids}, nodes=self.nodes | {kind: features})

    def edges_of(self, step: Step, nodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of a step's edges leave the nodes of a mask, and the mask of those they reach."""
        relation = self.relations[step[0]]
        sides = [(relation.starts, relation.ends), (relation.ends, relation.starts)]
        edges, reached = np.zeros(len(relation), bool), np.zeros(self.links(step).shape[1], bool)
        for near, far in sides if relation.symmetric else [sides[step[1]]]:
            edges |= nodes[near]
            reached[far[nodes[near]]] = True
        return edges, reached

    def near(self) -> Self:
        """Without the other kinds' nodes that no path from the predicted kind reaches."""
        kept = {name: np.zeros(size, bool) for name, size in self.sizes.items()}
        leaving = {step: np.ones(self.count, bool) for step in self.steps_from(self.kind)}
        for _ in range(LONGEST_PATH):
            onward: dict[Step, np.ndarray] = {}
            for step, nodes in leaving.items():
                end, reached = self.ends_of(step)[1], self.edges_of(step, nodes)[1]
                kept[end] |= reached
                for after in set(self.steps_from(end)) - {self.reverse(step)}:
                    onward[after] = onward.get(after, False) | reached
            leaving = onward
        web = self
        for name in self.ids:
            web = web.within(np.flatnonzero(kept[name]), name)
        return web

    def side_by_side(self, own: Encoded) -> Encoded:
        """The features of all the kinds' nodes, each kind in columns of its own."""
        parts, groups, start = [own, *self.nodes.values()], [], 0
        for part in parts:
            groups += [replace(g, start=start + g.start, stop=start + g.stop) for g in part.groups]
            start += part.features.shape[1]
        blocks = [sparse.csr_array(part.features) for part in parts]
        features: Matrix = sparse.block_diag(blocks, format="csr", dtype=np.float32)
        return Encoded(features, tuple[FeatureGroup, ...](groups))

    @cached_property
    def _matrices(self) -> dict[Step, sparse.csr_array]:
        return {}
