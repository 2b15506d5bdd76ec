"""Partially absorbing walks (Wu et al., 2012), and the four ways of Li, Han and Wu (2018) to give
a GCN more labels: from those walks, from the GCN itself, or the union or intersection of the two.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, laplacian
from scipy.sparse.linalg import cg

from hopstack.graph.graph import Graph
from hopstack.graph.labels import Split
from hopstack.papers import cost
from hopstack.papers.experiment import Result
from hopstack.papers.measurements import NodeMeasurement, paper_data, percent

METHODS = ("lp", "co-training", "self-training", "union", "intersection")
NO_LABEL = -1

_ABSORPTION = 1e-6
# A two-layer GCN reaches about degree² nodes from each label. They add enough to cover the graph
# this many times.
_COVERINGS = 3


def absorption(adjacency: sparse.csr_array, given: np.ndarray, num_classes: int) -> np.ndarray:
    """(L + αI)⁻¹, averaged over the columns of each class's labelled nodes in each component.

    Within a component every column is nearly the same large constant. So a sum, or a mean over all
    components, would hand the whole component to the class with the most weight in it.
    """
    system = laplacian(adjacency.astype(float)) + _ABSORPTION * sparse.eye_array(len(given))
    system, scaling = system.tocsr(), sparse.diags_array(1 / system.diagonal())
    component = connected_components(adjacency)[1]
    members = (given == target for target in range(num_classes))
    sources = (each / np.bincount(component, each)[component].clip(min=1) for each in members)
    return np.column_stack([cg(system, each, M=scaling, rtol=1e-10)[0] for each in sources])


def most_confident(scores: np.ndarray, given: np.ndarray, count: float) -> np.ndarray:
    """`given` and about `count` more labels, with each class's share kept.

    A node can only be added to the class for which it scores highest.

    >>> scores = np.array([[9, 0], [0, 9], [5, 1], [3, 1], [1, 2]])
    >>> most_confident(scores, np.array([0, 1, -1, -1, -1]), 2).tolist()
    [0, 1, 0, -1, 1]
    """
    expanded, best, known = given.copy(), scores.argmax(axis=1), given[given != NO_LABEL]
    for target, share in enumerate(np.bincount(known) / len(known)):
        free = np.flatnonzero((given == NO_LABEL) & (best == target))
        ranked = free[np.argsort(-scores[free, target], kind="stable")]
        expanded[ranked[: int(count * share)]] = target
    return expanded


def combine(method: str, walked: np.ndarray, learned: np.ndarray) -> np.ndarray:
    """Two sets of added labels as one. A node on which they disagree is left out."""
    agreed = np.where(walked == learned, walked, NO_LABEL)
    if method == "intersection":
        return agreed
    one_only = (walked == NO_LABEL) | (learned == NO_LABEL)
    return np.where(one_only, np.maximum(walked, learned), agreed)


@dataclass(frozen=True)
class ExpansionMeasurement:
    """One of `METHODS`, around the network and on the splits of `gcn`."""

    method: str
    gcn: NodeMeasurement

    @property
    def dataset(self) -> str:
        return self.gcn.dataset

    @property
    def trains(self) -> bool:
        return self.method != "lp"

    def measure(self, seed: int, device: str) -> Result:
        graph, split = paper_data(self.dataset), self.gcn.split_for(seed)
        truth = graph.labels.values
        given = np.where(split.train, truth, NO_LABEL)
        count = _COVERINGS * graph.num_nodes / (graph.adjacency.nnz / graph.num_nodes) ** 2

        def walk() -> np.ndarray:
            return absorption(graph.adjacency, given, len(graph.labels.classes))

        def learn(targets: np.ndarray) -> np.ndarray:
            labelled = _labelled_with(graph, targets)
            return self.gcn.classifier(seed, device).fit(labelled).predict_proba(labelled)

        if self.method == "lp":
            scores = walk()
        elif self.method == "co-training":
            scores = learn(most_confident(walk(), given, count))
        elif self.method == "self-training":
            scores = learn(most_confident(learn(given), given, count))
        else:
            walked, learned = (most_confident(s, given, count) for s in (walk(), learn(given)))
            scores = learn(combine(self.method, walked, learned))
        return {"score": percent(float((scores.argmax(axis=1) == truth)[split.test].mean()))}

    def work(self) -> cost.Work:
        # A network with the added labels reaches most of the graph, and costs about twice as much.
        return self.gcn.work() * {"lp": 0.1, "co-training": 2}.get(self.method, 3)


def _labelled_with(graph: Graph, targets: np.ndarray) -> Graph:
    assert graph.labels is not None
    known, nothing = targets != NO_LABEL, np.zeros(len(targets), dtype=bool)
    labels = replace(graph.labels, values=targets.clip(min=0), known=known)
    return graph.with_task(labels=labels, splits=(Split(known, nothing, nothing),))
