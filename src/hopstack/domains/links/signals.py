"""What a filter says of some sources: a number for any pair, and perhaps the best targets."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from hopstack.domains.links.links import Edges
from hopstack.domains.links.matrices import (
    counting,
    directions,
    from_rows,
    lengths,
    rows_of,
    strongest,
    values_at,
)
from hopstack.features.block import Feature
from hopstack.runtime.store.rows import spans

BY_FEATURES = "similar features"
_SHORTLIST, _MOST_CELLS, _FEW_TARGETS = 1024, 1024, 4096


@dataclass(frozen=True, eq=False)
class Signal(ABC):
    """One feature of the pairs of some sources.

    Attributes:
        votes: Its weight in the choice of candidates. One that has any implements `best`.
        baseline: The name under which it competes with the trees, if it does.
    """

    feature: Feature
    _: KW_ONLY
    votes: float = 0
    baseline: str | None = None

    @abstractmethod
    def at(self, pairs: sparse.csr_array) -> np.ndarray:
        """Its value for each entry of a matrix with a row for each of the sources."""

    def best(self, counts: np.ndarray) -> sparse.csr_array:
        """Up to so many targets for each source, with their values."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Own:
    """Some sources, with −1 for one that came after the filters were made, and their links.

    Attributes:
        rows: They start from places in `sources`. `matrix` has 1 for each of their pairs.
        added: Those of the pairs that came after the filters were made.
        starts: Other sets of targets for walks to start from, which earlier filters add by name.
    """

    sources: np.ndarray
    rows: Edges
    matrix: sparse.csr_array
    added: sparse.csr_array | None
    starts: dict[str, sparse.csr_array] = field(default_factory=dict)

    def of(self, table: Any) -> Any:
        """Their rows of a table of all sources. A new source has zeros."""
        rows, old = table[self.sources], self.sources >= 0
        return rows if old.all() else sparse.diags_array(old.astype(np.float32)) @ rows

    def near(self, vectors: np.ndarray) -> np.ndarray:
        """Within one node type: their vectors, drawn towards those of the added targets."""
        rows = self.of(vectors)
        if self.added is None:
            return rows
        counts = lengths(self.added)[:, None]
        moved = rows * (lengths(self.matrix)[:, None] - counts).clip(1) + self.added @ vectors
        return np.where(counts, directions(moved.astype(np.float32)), rows)


class Filter(ABC):
    """It does the work that all sources share when it is made, and is read-only after that."""

    @abstractmethod
    def signals(self, own: Own) -> Iterator[Signal]:
        """The same features in the same order, whatever the sources and the links."""


@dataclass(frozen=True, eq=False)
class Reached(Signal):
    """Where a walk from each source ends."""

    matrix: sparse.csr_array

    def at(self, pairs: sparse.csr_array) -> np.ndarray:
        return values_at(self.matrix, pairs)

    def best(self, counts: np.ndarray) -> sparse.csr_array:
        return strongest(self.matrix, counts)


@dataclass(frozen=True, eq=False)
class OfSource(Signal):
    values: np.ndarray

    def at(self, pairs: sparse.csr_array) -> np.ndarray:
        return np.repeat(self.values, lengths(pairs))


@dataclass(frozen=True, eq=False)
class OfTarget(Signal):
    """`order` has the targets that may be offered, from the largest value."""

    values: np.ndarray
    order: np.ndarray | None = None

    def at(self, pairs: sparse.csr_array) -> np.ndarray:
        return self.values[pairs.indices]

    def best(self, counts: np.ndarray) -> sparse.csr_array:
        assert self.order is not None
        counts = np.minimum(counts, len(self.order))
        targets = self.order[counting(counts)]
        return from_rows(self.values[targets], targets, counts, len(self.values)).sorted_indices()


class Index:
    """Finds a vector's nearest targets among those on the shortlist of its nearest centre."""

    def __init__(self, vectors: np.ndarray, present: np.ndarray) -> None:
        targets = np.flatnonzero(present & vectors.any(axis=1))
        self.vectors = vectors
        if len(targets) <= _FEW_TARGETS:
            self.centres, self.shortlists = np.ones_like(vectors[:1]), targets[None]
            return
        # The targets are in the order of their keys, so the first are a random sample.
        pool = vectors[targets]
        self.centres = pool[: min(len(pool) // 16, _MOST_CELLS)].copy()
        parts = (self.centres[rows] @ pool.T for rows in spans(len(self.centres), len(pool)))
        nearest = [np.argpartition(-part, _SHORTLIST)[:, :_SHORTLIST].copy() for part in parts]
        self.shortlists = targets[np.vstack(nearest)]

    def cosines(self, queries: np.ndarray) -> sparse.csr_array:
        cells = (queries @ self.centres.T).argmax(axis=1)
        targets = self.shortlists[cells]
        values = np.empty(targets.shape, np.float32)
        for cell in np.unique(cells):
            values[cells == cell] = queries[cells == cell] @ self.vectors[self.shortlists[cell]].T
        counts = np.full(len(queries), targets.shape[1])
        return from_rows(values.ravel().clip(0), targets.ravel(), counts, len(self.vectors))


@dataclass(frozen=True, eq=False)
class Cosine(Signal):
    """Between a vector of each of the sources and one of each target, times the target's `size`."""

    sources: np.ndarray
    targets: np.ndarray
    index: Index | None = None
    size: np.ndarray | None = None

    def at(self, pairs: sparse.csr_array) -> np.ndarray:
        rows, values = rows_of(pairs), np.empty(pairs.nnz, np.float32)
        # Small enough to stay in the processor's cache.
        for part in spans(pairs.nnz, 64 * self.targets.shape[1]):
            values[part] = np.vecdot(self.sources[rows[part]], self.targets[pairs.indices[part]])
        return values if self.size is None else values * self.size[pairs.indices]

    def best(self, counts: np.ndarray) -> sparse.csr_array:
        assert self.index is not None
        found = strongest(self.index.cosines(self.sources), counts)
        found.eliminate_zeros()
        return found
