"""Asks a trained model what it would answer if the graph were different."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import sparse

from hopstack.domains.graphs.among_fitted import AmongFitted
from hopstack.features.blocks import Blocks
from hopstack.features.inputs import Inputs
from hopstack.graph.dataset import Dataset
from hopstack.graph.metapaths import LONGEST
from hopstack.pipeline.pipeline import Pipeline
from hopstack.runtime.messages import muted_notes
from hopstack.runtime.store.rows import dense
from hopstack.targets.examples import Examples

_STEPS, _RESTART = 20, 0.2


@dataclass(frozen=True, eq=False)
class Probe:
    """A model pointed at a graph. Each change returns another probe.

    Attributes:
        answer: The model's outputs for a graph, in which these training labels lie. They
            are for the rows listed, or else for all.
        labels: The training labels of the graph's nodes. Empty when whole graphs are classified.
        reads_labels: Whether the model consults those labels when it predicts.
    """

    answer: Callable[[Inputs, Examples, np.ndarray | None], np.ndarray]
    inputs: Inputs
    labels: Examples
    reads_labels: bool

    @classmethod
    def of(cls, pipeline: Pipeline, blocks: Blocks) -> Self:
        # New rows without edges are answered by the fit's rows, and not by each other.
        joins = isinstance(pipeline.model, AmongFitted) and not pipeline.model.holds(blocks)

        def answer(inputs: Inputs, labels: Examples, rows: np.ndarray | None) -> np.ndarray:
            seen = blocks if inputs is blocks.inputs else blocks.on(inputs, labels)
            model = pipeline.model if joins else pipeline.model.afresh(seen)
            return model.outputs(seen) if rows is None else model.outputs_of(seen, rows)

        by_id = blocks.inputs.entities.share_ids
        known = blocks.known if by_id else Examples.none(pipeline.target)
        return cls(answer, blocks.inputs, known, pipeline.model.reads_labels)

    def outputs(self, rows: np.ndarray | None = None) -> np.ndarray:
        with muted_notes():
            return self.answer(self.inputs, self.labels, rows)

    def output(self, row: int) -> float:
        return float(self.outputs(np.array([row]))[0])

    def with_edges(self, adjacency: sparse.csr_array) -> Self:
        return replace(self, inputs=replace(self.inputs, adjacency=adjacency))

    def with_features(self, features: np.ndarray | sparse.csr_array) -> Self:
        return replace(self, inputs=replace(self.inputs, features=features))

    def within(self, nodes: np.ndarray) -> Self:
        """The subgraph of these nodes, whose positions ascend."""
        labels = self.labels.take(np.flatnonzero(np.isin(self.labels.rows, nodes)))
        labels = replace(labels, rows=np.searchsorted(nodes, labels.rows))
        inputs = self.inputs.within(nodes)
        near = inputs.hetero and inputs.hetero.neighbourhood(np.arange(len(nodes)), LONGEST)
        return replace(self, inputs=replace(inputs, hetero=near), labels=labels)

    def cutting(self, edge_type: str, edges: np.ndarray) -> Self:
        """Without a mask of one type's edges, where there are several node types or edge types."""
        graph = self.inputs.hetero
        assert graph is not None
        graph = graph.with_edge_types(graph.edge_types[edge_type].take(np.flatnonzero(~edges)))
        probe, predicted = replace(self, inputs=replace(self.inputs, hetero=graph)), graph.predicted
        if set(graph.ends_of((edge_type, False))) != {predicted}:
            return probe
        # The adjacency joins the edge types that stay within the predicted node type.
        own = {k: e for k, e in graph.edge_types.items() if e.source == e.target == predicted}
        own = {k: e for k, e in own.items() if not e.negative}
        left = Dataset({predicted: graph.nodes}, graph.matrix, own).union() > 0
        return probe.with_edges(sparse.csr_array(self.inputs.adjacency.multiply(left)))

    def cut_into(self, pieces: np.ndarray) -> Self:
        """With only the edges whose two ends are in the same piece. Piece −1 keeps none."""
        starts, ends = self.inputs.adjacency.tocoo().coords
        return self._keeping((pieces[starts] == pieces[ends]) & (pieces[starts] >= 0))

    def unlinked(self, node: int, others: np.ndarray) -> Self:
        """Without the edges between a node and these others, in either direction."""

        def joining(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
            outward = (starts == node) & np.isin(ends, others)
            return outward | ((ends == node) & np.isin(starts, others))

        probe = self._keeping(~joining(*self.inputs.adjacency.tocoo().coords))
        hetero = self.inputs.hetero
        for name, each in hetero.edge_types.items() if hetero else ():
            if hetero and each.source == each.target == hetero.predicted:
                probe = probe.cutting(name, joining(each.starts, each.ends))
        return probe

    def without_label(self, node: int) -> Self:
        """Models keep labels by id, so under a new id the node stays and its label is gone."""
        ids = self.inputs.ids.clone().scatter(node, f"\0{self.inputs.ids[node]}")
        others = self.labels.take(np.flatnonzero(self.labels.rows != node))
        return replace(self, inputs=replace(self.inputs, ids=ids), labels=others)

    def _keeping(self, entries: np.ndarray) -> Self:
        adjacency = self.inputs.adjacency.copy()
        adjacency.data[~entries] = 0
        adjacency.eliminate_zeros()
        return self.with_edges(adjacency)


def closeness(inputs: Inputs, starts: np.ndarray) -> np.ndarray:
    """Personalised PageRank: how often short random walks from these nodes visit each node."""
    hops = inputs.reach
    home = np.bincount(starts, minlength=hops.adjacency.shape[0])[:, None] / len(starts)
    backwards = replace(hops.walk, left=hops.walk.right, right=hops.walk.left)
    start: np.ndarray = home.astype(inputs.store.float_type)
    return dense(hops.filtered(backwards, start, _STEPS, _RESTART))[: len(inputs.ids), 0]


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the largest values, the largest first, and ties in their own order."""
    return np.argsort(-values, kind="stable")[:count]
