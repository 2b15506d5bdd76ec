"""Sparse filters: short walks from a source, which keep only their strongest steps."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from hopstack.domains.links.links import Evidence, Links
from hopstack.domains.links.matrices import (
    lengths,
    pruned_product,
    scaled,
    strongest,
    with_values,
)
from hopstack.domains.links.signals import Filter, OfSource, OfTarget, Reached, Signal
from hopstack.features.block import Feature

# A walk leaves a node by at most so many links, so a hub costs no more than any other node.
_MOST_LINKS = 300
_SIMILAR, _PEERS, _FRONTIER, _STEPS = 100, 100, 100, 6


def steps(matrix: sparse.csr_array, rows: float, columns: float) -> sparse.csr_array:
    """Normalised by these powers of the degrees. A hub keeps its links to the rarest nodes."""
    return strongest(scaled(matrix, rows, columns), _MOST_LINKS)


class Similar(Filter):
    """Three hops: to the targets that go with the source's own, and to those of similar sources.

    `starts` are other sets of targets to start from, such as the source's recent ones, by name.
    """

    def __init__(self, links: Links, starts: dict[str, sparse.csr_array]) -> None:
        self.links, matrix = links, links.matrix
        self.forth, self.back = steps(matrix, 0.5, 0.5), steps(matrix.T.tocsr(), 0.5, 0.5)
        self.similar = pruned_product(self.back, self.forth, _SIMILAR)
        self.similar.setdiag(0)
        self.similar.eliminate_zeros()
        self.close = with_values(self.similar, self.similar.data**2)
        self.starts = {name: steps(each, 1, 0) for name, each in starts.items()}

    def signals(self, sources: np.ndarray) -> Iterator[Signal]:
        table, own = self.links.name, self.forth[sources]
        plain = with_values(own, np.ones(own.nnz))
        yield Reached(
            Feature("similarity to its targets", table),
            plain @ self.similar,
            votes=1,
            baseline="similar targets",
        )
        yield Reached(Feature("similarity to its closest targets", table), plain @ self.close)
        for name, start in self.starts.items():
            feature = Feature(f"similarity to {name}", table)
            yield Reached(feature, start[sources] @ self.similar, votes=0.5)
        peers = own @ self.back
        peers.data[peers.indices == np.repeat(sources, lengths(peers))] = 0
        peers = strongest(peers, _PEERS)
        for words, exponent in (("similar", 1), ("the most similar", 2.5)):
            reached = with_values(peers, peers.data**exponent) @ self.forth
            yield Reached(Feature(f"links from {words} sources", table), reached, votes=1)


class Neighbours(Filter):
    """Within one node type, whatever the links' direction: two hops, and a longer walk."""

    def __init__(self, links: Links) -> None:
        from scipy.sparse.csgraph import connected_components

        self.links, self.matrix = links, links.matrix.maximum(links.matrix.T).tocsr()
        self.step = steps(self.matrix, 0.5, 0.5)
        self.plain = with_values(self.step, np.ones(self.step.nnz))
        self.degrees = lengths(self.matrix)
        self.shares = with_values(self.step, 1 / np.repeat(self.degrees, lengths(self.step)))
        self.onward = steps(links.matrix, 0.5, 0.5) if links.directed else None
        self.components = connected_components(self.matrix, directed=False)[1]
        self.sizes = np.bincount(self.components)[self.components]

    def signals(self, sources: np.ndarray) -> Iterator[Signal]:
        table, own = self.links.name, self.plain[sources]
        yield Reached(Feature("shared neighbours", table, aggregate="count"), own @ self.plain)
        yield Reached(
            Feature("shared neighbours that have few links", table),
            own @ self.shares,
            votes=1,
            baseline="shared neighbours",
        )
        if self.onward is not None:
            reached = self.onward[sources] @ self.onward
            yield Reached(Feature("links from its own targets", table), reached, votes=1)
        here, visits = self.step[sources], []
        for _ in range(_STEPS - 1):
            visits.append(here := strongest(here, _FRONTIER) @ self.step)
        yield Reached(Feature("paths of two links", table), visits[0])
        yield Reached(Feature("paths of three links", table), visits[1])
        yield Reached(Feature("nearness by a random walk", table), sum(visits), votes=1)
        yield OfSource(Feature("nodes that the source can reach", table), self.sizes[sources])
        yield OfTarget(Feature("nodes that the target can reach", table), self.sizes)

    def shared(self, source: int, target: int) -> np.ndarray:
        """Those with the fewest links first."""
        found = np.intersect1d(self.matrix[[source]].indices, self.matrix[[target]].indices)
        return found[np.argsort(self.degrees[found], kind="stable")]


class Through(Filter):
    """A walk that takes one step along another relation."""

    def __init__(self, links: Links, relation: Evidence) -> None:
        matrix, name = links.matrix_of(relation), relation.name
        start, end = links.sides_of(relation)
        known, along = steps(links.matrix, 0.5, 0.25), steps(matrix, 0.5, 0.5)
        self.name, self.paths = name, {}
        if start is links.sources and end is links.offered:
            self.paths[f"linked by {name}"] = [matrix]
        if start is links.sources and end is links.sources:
            self.paths[f"links from its {name}"] = [along, known]
        elif start is links.sources and relation.end == "other":
            usual = pruned_product(scaled(matrix.T.tocsr(), 1), known, _MOST_LINKS)
            self.paths[f"links from sources with the same {name}"] = [along, usual]
        if start is links.offered and end is links.offered:
            self.paths[f"{name} of its targets"] = [known, along]
        elif start is links.offered and relation.end == "other":
            members = steps(matrix.T.tocsr(), 0.5, 0.5)
            self.paths[f"the same {name} as its targets"] = [known, along, members]
            if links.one_type:
                self.paths[f"the same {name}"] = [along, members]

    def signals(self, sources: np.ndarray) -> Iterator[Signal]:
        for words, (first, *others) in self.paths.items():
            reached = first[sources]
            for step in others:
                reached = strongest(reached, _FRONTIER) @ step
            yield Reached(Feature(words, self.name), reached, votes=0.5)
