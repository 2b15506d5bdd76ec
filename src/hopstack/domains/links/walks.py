"""Sparse filters: short walks from a source, which keep only their strongest steps."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from hopstack.domains.links.links import Evidence, Links
from hopstack.domains.links.matrices import (
    lengths,
    ones,
    only,
    power,
    pruned_product,
    rows_of,
    scaled,
    strongest,
    times,
)
from hopstack.domains.links.signals import Filter, OfSource, OfTarget, Own, Reached, Signal
from hopstack.features.block import Feature
from hopstack.runtime.store.rows import reciprocal

# A walk leaves a node by at most so many links, so a hub costs no more than any other node.
_MOST_LINKS = 300
_SIMILAR, _CLOSEST, _FRONTIER, _STEPS = 200, 50, 100, 6


class Step:
    """Normalised by these powers of the degrees. A hub keeps its links to the rarest nodes."""

    def __init__(self, matrix: sparse.csr_array, rows: float, columns: float) -> None:
        self.rows, self.columns = rows, power(matrix.sum(axis=0).clip(1), -columns)

    def __call__(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """For any rows of the matrix, which may have gained links."""
        shares = times(matrix, power(matrix.sum(axis=1), -self.rows), self.columns)
        return strongest(shares, _MOST_LINKS)


def steps(matrix: sparse.csr_array, rows: float, columns: float) -> sparse.csr_array:
    return Step(matrix, rows, columns)(matrix)


class Similar(Filter):
    """Three hops: to the targets that go with the source's own, and to those of similar sources."""

    def __init__(self, links: Links) -> None:
        self.table, matrix, self.step = links.name, links.matrix, Step(links.matrix, 0, 0.25)
        degrees, self.forth = matrix.sum(axis=0), self.step(matrix)
        # A popular target keeps a random sample of its sources, since their order is random.
        sample = strongest(matrix.T.tocsr(), _MOST_LINKS)
        self.back = times(sample, power(degrees, -0.25), power(lengths(matrix), -0.5))
        whole = power(degrees, 0.65) * reciprocal(lengths(sample))
        similar = pruned_product(times(self.back, whole), self.forth, _SIMILAR)
        self.similar = only(similar, similar.indices != rows_of(similar))
        self.close = strongest(times(self.similar, columns=power(degrees, -0.25)), _CLOSEST) ** 2
        self.usual = ones(strongest(self.similar, _CLOSEST))
        self.plain, self.company = ones(self.forth), self.similar.sum(axis=1)

    def signals(self, own: Own) -> Iterator[Signal]:
        def named(words: str) -> Feature:
            return Feature(words, self.table)

        plain = ones(forth := self.step(own.matrix))
        feature = named("similarity to the source's targets")
        yield Reached(feature, plain @ self.similar, votes=1, baseline="similar targets")
        yield Reached(named("similarity to the source's closest targets"), plain @ self.close)
        yield Reached(named("targets of the source that it often goes with"), plain @ self.usual)
        for name, start in own.starts.items():
            reached = strongest(scaled(start, 1), _MOST_LINKS) @ self.similar
            yield Reached(named(f"similarity to {name}"), reached, votes=0.5)
        yield OfTarget(named("how closely the target goes with others"), self.company)
        peers = forth @ self.back
        peers.data[peers.indices == np.repeat(own.sources, lengths(peers))] = 0
        peers = strongest(peers, _SIMILAR)
        yield OfSource(named("how like other sources it is"), peers.sum(axis=1))
        yield Reached(named("links from similar sources"), peers**1.5 @ self.forth, votes=1)
        closest = strongest(peers, _CLOSEST).sign()
        yield Reached(named("links from the most similar sources"), closest @ self.plain, votes=0.5)


class Neighbours(Filter):
    """Within one node type, whatever the links' direction: two hops, and a longer walk."""

    def __init__(self, links: Links) -> None:
        from scipy.sparse.csgraph import connected_components

        self.table, self.matrix = links.name, links.undirected
        self.first, degrees = Step(self.matrix, 0.5, 0.5), lengths(self.matrix)
        self.step = self.first(self.matrix)
        self.plain = ones(self.step)
        self.shares = times(self.plain, reciprocal(degrees))
        self.onward = steps(links.matrix, 0.5, 0.5) if links.directed else None
        self.components = connected_components(self.matrix, directed=False)[1]
        self.sizes = np.bincount(self.components)[self.components]

    def signals(self, own: Own) -> Iterator[Signal]:
        here = self.first(own.matrix.maximum(own.of(self.matrix)))
        table, plain, visits = self.table, ones(here), []
        yield Reached(Feature("shared neighbours", table, aggregate="count"), plain @ self.plain)
        feature = Feature("shared neighbours that have few links", table)
        yield Reached(feature, plain @ self.shares, votes=1, baseline="shared neighbours")
        if self.onward is not None:
            reached = self.first(own.matrix) @ self.onward
            yield Reached(Feature("links from its own targets", table), reached, votes=1)
        for _ in range(_STEPS - 1):
            visits.append(here := strongest(here, _FRONTIER) @ self.step)
        yield Reached(Feature("paths of two links", table), visits[0])
        yield Reached(Feature("paths of three links", table), visits[1])
        yield Reached(Feature("nearness by a random walk", table), sum(visits), votes=1)
        yield OfSource(Feature("nodes that the source can reach", table), own.of(self.sizes))
        yield OfTarget(Feature("nodes that the target can reach", table), self.sizes)


class Through(Filter):
    """A walk that takes one step along another relation."""

    def __init__(self, links: Links, relation: Evidence) -> None:
        matrix, name = links.matrix_of(relation), relation.name
        start, end = links.sides_of(relation)
        self.step, along = Step(links.matrix, 0.5, 0.25), steps(matrix, 0.5, 0.5)
        # A path that starts with `None` starts with the source's own links.
        self.paths: dict[str, list[sparse.csr_array | None]] = {}
        self.name, self.direct, known = name, None, self.step(links.matrix)
        if start is links.sources and end is links.offered:
            self.paths[f"linked by {name}"] = [matrix]
            self.direct = None if start is end else matrix
        if start is links.sources and end is links.sources:
            self.paths[f"links from its {name}"] = [along, known]
        elif start is links.sources and relation.end == "other":
            usual = pruned_product(scaled(matrix.T.tocsr(), 1), known, _MOST_LINKS)
            self.paths[f"links from sources with the same {name}"] = [along, usual]
        if start is links.offered and end is links.offered:
            self.paths[f"{name} of its targets"] = [None, along]
        elif start is links.offered and relation.end == "other":
            members = steps(matrix.T.tocsr(), 0.5, 0.5)
            self.paths[f"the same {name} as its targets"] = [None, along, members]
            if links.one_type:
                self.paths[f"the same {name}"] = [along, members]

    def signals(self, own: Own) -> Iterator[Signal]:
        if self.direct is not None:
            own.starts[f"its {self.name}"] = own.of(self.direct)
        for words, (first, *others) in self.paths.items():
            reached = self.step(own.matrix) if first is None else own.of(first)
            for step in others:
                reached = strongest(reached, _FRONTIER) @ step
            yield Reached(Feature(words, self.name), reached, votes=0.5)
