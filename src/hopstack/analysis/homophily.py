"""Whether linked nodes tend to share their labels."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.graph import Graph
from hopstack.graph.labels import Labels
from hopstack.targets.categorical import categorical
from hopstack.targets.numbers import Numbers

# Below this, the standard error of the adjusted figure is wider than the bands of `meaning`.
_MIN_EDGES = 20
# Where the labelled nodes have more edges than this, a sample of them is asked.
_MOST_ENTRIES = 20_000_000


@dataclass(frozen=True)
class Homophily:
    """How alike linked nodes are, over the `edges` that have a label at both ends.

    Attributes:
        edge: The share of edges within a class. For multi-label data, the mean share of the two
            ends' labels that both have.
        adjusted: 1 − (disagreement along edges)/(disagreement expected by chance), as in Platonov
            et al. (2023): 1 if all edges stay within a class, 0 for chance, and negative if they
            avoid it. Unlike `edge` it can be compared between graphs.
    """

    edge: float | None
    adjusted: float | None
    edges: int

    @property
    def meaning(self) -> str:
        if self.adjusted is None or self.edges < _MIN_EDGES:
            return "Too few edges have labels at both ends to tell whether linked nodes are alike."
        if self.adjusted >= 0.5:
            return "Linked nodes mostly share their label, so neighbours are a strong guide."
        if self.adjusted >= 0.15:
            return "Linked nodes share their label more often than by chance, but often differ."
        if self.adjusted > -0.1:
            return (
                "Linked nodes share their label about as often as by chance, so copying the "
                "neighbours' labels will not help. The model must rely on each node's features "
                "and its role in the graph."
            )
        return "Linked nodes tend to differ, so the contrast with neighbours is the useful signal."


class Correlation(Homophily):
    """For numbers, `adjusted` is the correlation of the two ends' ranks, and `edge` is `None`."""

    @property
    def meaning(self) -> str:
        return super().meaning.replace("share their label", "have similar values")


def homophily(adjacency: sparse.csr_array, labels: Labels) -> Homophily:
    """Weights and directions are ignored, and a pair of nodes counts once."""
    rows = np.flatnonzero(labels.known)
    if (step := int(np.diff(adjacency.indptr)[rows].sum()) // _MOST_ENTRIES + 1) > 1:
        rows = np.sort(np.random.default_rng(0).choice(rows, len(rows) // step, replace=False))
    among = adjacency[rows][:, rows]
    pairs = sparse.triu(among + among.T, k=1, format="coo")
    if not pairs.nnz:
        return Homophily(None, None, 0)
    if isinstance(labels.target, Numbers):
        ranks = pl.Series(labels.values[rows]).rank().to_numpy()
        chance = 2 * ranks[np.append(pairs.row, pairs.col)].var()
        apart = np.mean((ranks[pairs.row] - ranks[pairs.col]) ** 2)
        return Correlation(None, float(1 - apart / chance) if chance else None, int(pairs.nnz))
    members = categorical(labels.target).members(labels.values[rows])
    one, other = members[pairs.row], members[pairs.col]
    both = one.multiply(other).sum(axis=1)
    either = one.sum(axis=1) + other.sum(axis=1) - both
    edge = np.where(either > 0, both / np.maximum(either, 1), 1).mean()
    shares = (one.sum(axis=0) + other.sum(axis=0)) / (2 * pairs.nnz)
    by_chance = 2 * shares @ (1 - shares)
    adjusted = float(1 - (either - both).mean() / by_chance) if by_chance > 0 else None
    return Homophily(float(edge), adjusted, int(pairs.nnz))


def visible_labels(graph: Graph) -> Labels | None:
    """The labels that may guide the choice of a model, which the test labels may not."""
    if graph.labels is None or not graph.splits:
        return graph.labels
    return replace(graph.labels, known=graph.labels.known & ~graph.splits[0].test)
