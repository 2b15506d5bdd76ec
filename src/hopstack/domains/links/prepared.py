"""`Prepared`: the filters of some links. `Query`: what they say of a few sources."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy import sparse

from hopstack.domains.links.history import Counts
from hopstack.domains.links.links import Edges, Links
from hopstack.domains.links.matrices import (
    compacted,
    counting,
    lengths,
    only,
    ranks,
    rows_of,
    strongest,
    values_at,
    with_values,
)
from hopstack.domains.links.signals import Filter, Own, Signal
from hopstack.domains.links.vectors import (
    Alike,
    Audience,
    Columns,
    Correlated,
    Diffusion,
    LowPass,
    Taste,
)
from hopstack.domains.links.walks import Neighbours, Similar, Through
from hopstack.features.block import Feature
from hopstack.runtime.parallel.threads import threaded
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import reciprocal

Made = TypeVar("Made")

CANDIDATES = 100
_SOURCES_AT_ONCE = 256
# In reciprocal-rank fusion, a filter's vote for its n-th target is worth 1 / (n + this).
_DAMPING = 20


@stored("link settings")
@dataclass(frozen=True)
class Settings:
    """What a fit settles, so that later links get the same features.

    Attributes:
        rank: How many numbers a node has in the dense filters.
        relations: The names of the other relations that are evidence.
    """

    horizon: float | None
    repeats: bool
    rank: int
    relations: list[str]


class Prepared:
    """The links are canonical, and nodes are numbered as they are there."""

    def __init__(self, links: Links, settings: Settings) -> None:
        self.links, self.settings = links, settings
        self.present = present = links.present(links.offered)
        relations = [each for each in links.evidence if each.name in settings.relations]
        described = [(x, x.vectors, x.name) for x in (links.sources, links.targets) if x]
        for each in relations:
            if each.end == "other":
                start = links.sides_of(each)[0]
                described.append((start, compacted(links.matrix_of(each)), each.name))
        self.similar = Similar(links)
        self.filters: list[Filter] = [Counts(links, settings.horizon, present)]
        self.filters += [Through(links, each) for each in relations]
        self.filters += [self.similar, LowPass(links, settings.rank), Columns(links)]
        if links.one_type:
            self.filters += [Neighbours(links), Diffusion(links, settings.rank)]
        for side, vectors, table in described:
            if vectors is not None:
                kind = Alike if links.one_type else Audience if side is links.sources else Taste
                self.filters.append(kind(links, vectors, table, present))
        if links.one_type and links.sources.vectors is not None:
            self.filters.append(Correlated(links))
        # The numbers of each source's rows.
        rows = Edges(links.seen.starts, np.arange(len(links.seen), dtype=np.int32))
        self._rows = rows.pattern((links.shape[0], len(rows)), bool)

    def own(self, sources: np.ndarray, added: Edges | None) -> Own:
        """A source may be past the last, if it is new. `added` are links that came since."""
        old = np.where(sources < self.links.shape[0], sources, -1)
        counts = np.where(old < 0, 0, self._rows.indptr[old + 1] - self._rows.indptr[old])
        numbers = self._rows.indices[np.repeat(self._rows.indptr[old], counts) + counting(counts)]
        rows = replace(self.links.seen.take(numbers), starts=np.repeat(np.arange(len(old)), counts))
        shape = len(old), self.links.shape[1]
        if added is None:
            return Own(old, rows, rows.pattern(shape), None)
        places, numbers = np.nonzero(sources[:, None] == added.starts)
        added = replace(added.take(numbers), starts=places)
        return Own(old, rows + added, (rows + added).pattern(shape), added.pattern(shape))

    def each(
        self, answer: Callable[..., Made], sources: np.ndarray, added: Edges | None = None
    ) -> Iterator[Made]:
        """`answer(query, part)` for a few of the sources at a time, on several threads."""
        starts = range(0, max(len(sources), 1), _SOURCES_AT_ONCE)
        parts = [slice(start, start + _SOURCES_AT_ONCE) for start in starts]
        return threaded(lambda part: answer(Query(self, sources[part], added), part), parts)


class Query:
    """Its pairs are the entries of a matrix with a row for each source, and sorted columns."""

    def __init__(self, prepared: Prepared, sources: np.ndarray, added: Edges | None = None) -> None:
        own = prepared.own(sources, added)
        self.prepared, self.sources, self.known = prepared, sources, own.matrix
        self.signals = [signal for each in prepared.filters for signal in each.signals(own)]
        self.voters = [signal for signal in self.signals if signal.votes]
        self._relative = [each for each in self.voters if each.baseline != "popularity"]
        self._best: dict[tuple[Signal, int], sparse.csr_array] = {}

    def is_open(self, pairs: sparse.csr_array) -> np.ndarray:
        """Which may be predicted."""
        found = self.prepared.present[pairs.indices]
        if self.prepared.links.one_type:
            found &= pairs.indices != self.sources[rows_of(pairs)]
        if not self.prepared.settings.repeats:
            found &= values_at(self.known, pairs) == 0
        return found

    def best(self, signal: Signal, count: int) -> sparse.csr_array:
        """A signal's best targets among those that may be predicted."""
        if (signal, count) not in self._best:
            barred = 1 + lengths(self.known) * (not self.prepared.settings.repeats)
            found = signal.best(count + barred)
            self._best[signal, count] = strongest(only(found, self.is_open(found)), count)
        return self._best[signal, count]

    def _votes(self, count: int) -> sparse.csr_array:
        lists = ((each.votes, self.best(each, count)) for each in self.voters)
        return sum(with_values(best, votes / (ranks(best) + _DAMPING)) for votes, best in lists)

    @cached_property
    def votes(self) -> sparse.csr_array:
        return self._votes(CANDIDATES)

    def candidates(self, count: int) -> sparse.csr_array:
        """At least `count` targets for each source, if there are as many. Popularity fills up."""
        votes = self.votes if count <= CANDIDATES else self._votes(count)
        return strongest(votes, max(count, CANDIDATES))

    @property
    def features(self) -> list[Feature]:
        """Those of `table`."""
        relative = (each.feature for each in self._relative)
        return [
            *(each.feature for each in self.signals),
            *(each._replace(name=f"{each.name}, against its best target") for each in relative),
            Feature("agreement of the filters", self.prepared.links.name),
        ]

    def table(self, pairs: sparse.csr_array) -> np.ndarray:
        """A row of features for each pair."""
        values = {each: each.at(pairs) for each in self.signals}
        columns = list(values.values())
        for each in self._relative:
            most = self.best(each, CANDIDATES).max(axis=1).toarray().clip(1e-20)
            columns.append((values[each] * np.repeat(reciprocal(most), lengths(pairs))).clip(-2, 2))
        columns.append(values_at(self.votes, pairs))
        return np.array(columns, np.float32).T
