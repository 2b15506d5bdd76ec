"""Dense filters: each node has a few numbers, and a pair has their cosine."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from hopstack.domains.links.links import Links, Side
from hopstack.domains.links.matrices import (
    directions,
    eigenvectors,
    lengths,
    power,
    product,
    random_signs,
    scaled,
    times,
)
from hopstack.domains.links.signals import (
    BY_FEATURES,
    Cosine,
    Filter,
    Index,
    OfSource,
    OfTarget,
    Own,
    Signal,
)
from hopstack.features.block import Feature
from hopstack.runtime.store.rows import dense

_PLAIN_COLUMNS, _CORRELATED = 24, 128


class LowPass(Filter):
    """A source's indicator vector, projected on the links' leading singular vectors."""

    def __init__(self, links: Links, rank: int) -> None:
        self.table, forth = links.name, scaled(links.matrix, 0.5, 0.5)
        back, start = forth.T.tocsr(), random_signs(links.offered.keys, rank)
        basis = eigenvectors(lambda x: product(back, product(forth, x)), start)
        self.basis = basis * power(lengths(back), -0.5)[:, None]
        # The fewer vectors, the broader the patterns. Which suits the links is left to the trees.
        parts = {"broad": basis, "broader": basis[:, : rank // 5], "broadest": basis[:, :12]}
        self.targets = {k: (directions(x), np.linalg.norm(x, axis=1)) for k, x in parts.items()}
        self.roots = power(lengths(back), 0.5)

    def signals(self, own: Own) -> Iterator[Signal]:
        whole = times(own.matrix, power(lengths(own.matrix), -0.5)) @ self.basis
        for words, (vectors, typical) in self.targets.items():
            found, patterns = whole[:, : vectors.shape[1]], f"the {words} patterns"
            feature = Feature(f"fit with {patterns} of the source's links", self.table)
            yield Cosine(feature, directions(found), vectors, size=typical * self.roots)
            feature = Feature(f"how well the source fits {patterns}", self.table)
            yield OfSource(feature, np.linalg.norm(found, axis=1))
            yield OfTarget(Feature(f"how well the target fits {patterns}", self.table), typical)


def _smoothing(links: Links) -> sparse.csr_array:
    """One step of a lazy walk, whatever the links' direction."""
    return scaled(links.undirected + sparse.eye_array(links.shape[0], dtype="f"), 0.5, 0.5)


class Diffusion(Filter):
    """Within one node type: whether two nodes' long walks end in the same places.

    Random signs are smoothed over the graph, so the cosines are about those of the walks.
    """

    def __init__(self, links: Links, width: int) -> None:
        self.table, self.vectors = links.name, {}
        step, vectors = _smoothing(links), random_signs(links.sources.keys, width)
        for count in range(1, 33):
            vectors = product(step, vectors)
            if count in (3, 10, 32):
                self.vectors[count] = directions(vectors)

    def signals(self, own: Own) -> Iterator[Signal]:
        for count, vectors in self.vectors.items():
            feature = Feature(f"overlap of their walks of {count} steps", self.table)
            yield Cosine(feature, own.near(vectors), vectors)


class Alike(Filter):
    """Within one node type: cosines between the hops of two nodes' features."""

    def __init__(self, links: Links, vectors: np.ndarray, table: str, present: np.ndarray) -> None:
        step = _smoothing(links)
        around = product(links.undirected, vectors)
        smooth = product(step, product(step, vectors))
        self.table, self.own, self.around = table, directions(vectors), directions(around)
        self.smooth, self.sharp = directions(smooth), directions(vectors - smooth)
        self.wide = directions(product(step, product(step, product(step, smooth))))
        self.indexes = Index(self.own, present), Index(self.smooth, present)

    def signals(self, own: Own) -> Iterator[Signal]:
        for words, left, right, index in (
            ("their features", self.own, self.own, self.indexes[0]),
            ("their features over two hops", self.smooth, self.smooth, self.indexes[1]),
            ("their features over five hops", self.wide, self.wide, None),
            ("the target to the source's neighbours", self.around, self.own, None),
            ("the source to the target's neighbours", self.own, self.around, None),
            ("their neighbours", self.around, self.around, None),
            ("how they differ from their neighbours", self.sharp, self.sharp, None),
        ):
            feature = Feature(f"likeness of {words}", self.table)
            votes, rule = index is not None, BY_FEATURES if index is self.indexes[0] else None
            yield Cosine(feature, own.near(left), right, index, votes=votes, baseline=rule)


class Correlated(Filter):
    """Within one node type: cosines in the directions along which linked nodes' features agree.

    That is canonical correlation analysis between the two ends of the known links.
    """

    def __init__(self, links: Links) -> None:
        self.table, vectors, step = links.sources.name, links.sources.whitened, _smoothing(links)
        agreement = vectors.T @ product(scaled(links.undirected, 0.5, 0.5), vectors)
        values, axes = np.linalg.eigh(agreement.astype(np.float64))
        axes = (axes * power(values, 0.5))[:, -_CORRELATED:].astype(np.float32)
        vectors = directions(vectors @ axes)
        self.vectors = {"": vectors}
        for hops, words in ((2, ", over two hops"), (3, ", over five hops")):
            for _ in range(hops):
                vectors = product(step, vectors)
            self.vectors[words] = directions(vectors)

    def signals(self, own: Own) -> Iterator[Signal]:
        for words, vectors in self.vectors.items():
            feature = Feature(f"likeness in the features that go with links{words}", self.table)
            yield Cosine(feature, own.near(vectors), vectors)


class Taste(Filter):
    """How like a target is to the source's own targets. It needs no link to the target."""

    def __init__(self, links: Links, vectors: np.ndarray, table: str, present: np.ndarray) -> None:
        self.table, self.index = table, Index(directions(vectors), present)

    def signals(self, own: Own) -> Iterator[Signal]:
        vectors = self.index.vectors
        feature = Feature("likeness of the target to the source's targets", self.table)
        usual = directions(own.matrix @ vectors)
        yield Cosine(feature, usual, vectors, self.index, votes=0.5, baseline=BY_FEATURES)


class Audience(Filter):
    """How like a source is to the target's own sources. It needs no link of the source."""

    def __init__(self, links: Links, vectors: np.ndarray, table: str, present: np.ndarray) -> None:
        self.vectors, self.table = vectors, table
        self.index = Index(directions(product(links.matrix.T.tocsr(), vectors)), present)

    def signals(self, own: Own) -> Iterator[Signal]:
        feature = Feature("likeness of the source to the target's sources", self.table)
        found = directions(own.of(self.vectors))
        yield Cosine(feature, found, self.index.vectors, self.index, votes=0.5)


class Columns(Filter):
    """The features of both ends as they are, where they are few enough for trees."""

    def __init__(self, links: Links) -> None:
        self.of_sources = self._columns(links.sources, "source")
        self.of_targets = self._columns(links.offered, "target")

    @staticmethod
    def _columns(side: Side, end: str) -> list[tuple[Feature, np.ndarray]]:
        if side.features is None or not 0 < len(side.columns) <= _PLAIN_COLUMNS:
            return []
        named = (each._replace(name=f"{each.name} of the {end}") for each in side.columns)
        return list(zip(named, dense(side.features).T, strict=True))

    def signals(self, own: Own) -> Iterator[Signal]:
        yield from (OfSource(feature, own.of(values)) for feature, values in self.of_sources)
        yield from (OfTarget(feature, values) for feature, values in self.of_targets)
