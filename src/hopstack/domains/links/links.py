"""`Links`: the relation that is predicted, its two ends, and the other relations beside it."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.domains.links.matrices import compacted, mixed, whitened
from hopstack.features.block import Feature
from hopstack.features.measures import Measure
from hopstack.runtime.store.rows import Matrix

End = Literal["source", "target", "other"]


@dataclass(frozen=True, eq=False)
class Side:
    """The nodes at one end of the links.

    Attributes:
        since: When each is known apart from its links. That is minus infinity for a row of an
            undated table, and infinity, the default, for a node that only links name.
        measures: The columns of some nodes in their own units, where `features` has them scaled.
    """

    name: str
    ids: pl.Series
    features: Matrix | None = None
    columns: Sequence[Feature] = ()
    since: np.ndarray | None = None
    measures: Callable[[np.ndarray], Iterable[Measure]] | None = None

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def keys(self) -> np.ndarray:
        """A hash of each id, for each random choice about it. polars' changes with its version."""
        texts = self.ids.cast(pl.String).cast(pl.Binary).to_list()
        return mixed(np.fromiter(map(zlib.crc32, texts), np.uint64, len(texts)))

    @cached_property
    def order(self) -> np.ndarray:
        """The nodes by their keys. Ties go by this order, which says nothing about a node."""
        frame = pl.DataFrame({"key": self.keys, "id": self.ids.cast(pl.String)})
        return frame.select(pl.arg_sort_by("key", "id")).to_series().to_numpy().astype(np.int32)

    @cached_property
    def places(self) -> np.ndarray:
        """Where each node is in `order`."""
        return np.argsort(self.order).astype(np.int32)

    def placed(self, nodes: np.ndarray) -> np.ndarray:
        """A node past the last keeps its number."""
        found = self.places.take(nodes, mode="clip") if len(self) else nodes
        return np.where(nodes < len(self), found, nodes.astype(np.int32, copy=False))

    @cached_property
    def canonical(self) -> "Side":
        if (self.order == np.arange(len(self))).all():
            return self
        features = None if self.features is None else self.features[self.order]
        since = None if self.since is None else self.since[self.order]
        return Side(self.name, self.ids.gather(self.order), features, self.columns, since)

    @cached_property
    def vectors(self) -> np.ndarray | None:
        """The features in a few dense columns. No link changes them, so hold-outs share them."""
        if self.features is None or not self.features.shape[1]:
            return None
        return compacted(self.features)

    @cached_property
    def whitened(self) -> np.ndarray:
        assert self.features is not None
        return whitened(self.features)


@dataclass(frozen=True, eq=False)
class Edges:
    """The rows of a relation. A pair may have several, and `times` are in seconds."""

    starts: np.ndarray
    ends: np.ndarray
    weights: np.ndarray | None = None
    times: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: np.ndarray) -> "Edges":
        return replace(self, **{k: v[rows] for k, v in vars(self).items() if v is not None})

    def before(self, time: float) -> "Edges":
        return self if self.times is None else self.take(self.times < time)

    def renumbered(self, starts: Side, ends: Side) -> "Edges":
        return replace(self, starts=starts.placed(self.starts), ends=ends.placed(self.ends))

    def __add__(self, more: "Edges") -> "Edges":
        given = {k: v for k, v in vars(self).items() if v is not None}
        return Edges(**{k: np.append(v, getattr(more, k)) for k, v in given.items()})

    def both_ways(self) -> "Edges":
        return self + replace(self, starts=self.ends, ends=self.starts)

    def pattern(self, shape: tuple[int, int], kind: type = np.float32) -> sparse.csr_array:
        """1 for each pair."""
        places = self.starts.astype(np.int32, copy=False), self.ends.astype(np.int32, copy=False)
        return sparse.csr_array((np.ones(len(self), bool), places), shape).astype(kind, copy=False)


@dataclass(frozen=True, eq=False)
class Evidence:
    """Another relation, from the sources or the targets. `ids` are those of an "other" end."""

    name: str
    start: End
    end: End
    edges: Edges
    ids: pl.Series | None = None

    @cached_property
    def other(self) -> Side:
        assert self.ids is not None
        return Side(self.name, self.ids)


@dataclass(frozen=True, eq=False)
class Links:
    """All that is known.

    Attributes:
        targets: `None` if they are the same nodes as the sources.
        directed: It matters only then.
        at: With dates, the time as of which the next links are asked for. Later rows are not seen.
        whole_until: Later rows are only partly there, so no period is learned from or tested there.
    """

    name: str
    sources: Side
    targets: Side | None
    edges: Edges
    directed: bool = True
    evidence: Sequence[Evidence] = ()
    at: float = np.inf
    whole_until: float = np.inf

    @property
    def end(self) -> float:
        """That of the last period whose links are all known."""
        return min(self.at, self.whole_until)

    @property
    def one_type(self) -> bool:
        return self.targets is None

    @property
    def symmetric(self) -> bool:
        return self.one_type and not self.directed

    @property
    def dated(self) -> bool:
        return self.edges.times is not None

    @property
    def offered(self) -> Side:
        """The targets, whether or not they are also the sources."""
        return self.sources if self.targets is None else self.targets

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.sources), len(self.offered)

    def sides_of(self, relation: Evidence) -> tuple[Side, Side]:
        sides = {"source": self.sources, "target": self.offered}
        end = relation.other if relation.end == "other" else sides[relation.end]
        return sides[relation.start], end

    @cached_property
    def canonical(self) -> Self:
        """With the nodes in the order of their keys, so that no answer depends on the given one."""

        def renumbered(relation: Evidence) -> Evidence:
            start, end = self.sides_of(relation)
            ids = None if relation.ids is None else end.canonical.ids
            return replace(relation, edges=relation.edges.renumbered(start, end), ids=ids)

        return replace(
            self,
            sources=self.sources.canonical,
            targets=None if self.targets is None else self.targets.canonical,
            edges=self.edges.renumbered(self.sources, self.offered),
            evidence=sorted(map(renumbered, self.evidence), key=lambda each: each.name),
        )

    def as_links(self, edges: Edges) -> Edges:
        """Without loops, and both ways if they have no direction."""
        edges = edges.take(edges.starts != edges.ends) if self.one_type else edges
        return edges.both_ways() if self.symmetric else edges

    @cached_property
    def seen(self) -> Edges:
        return self.as_links(self.edges.before(self.at))

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Sources × targets, with 1 for each known link."""
        return self.seen.pattern(self.shape)

    @cached_property
    def undirected(self) -> sparse.csr_array:
        """Within one node type, with each link both ways."""
        return self.matrix.maximum(self.matrix.T).tocsr()

    def matrix_of(self, relation: Evidence) -> sparse.csr_array:
        start, end = self.sides_of(relation)
        edges = relation.edges.before(self.at)
        return (edges.both_ways() if start is end else edges).pattern((len(start), len(end)))

    def present(self, side: Side) -> np.ndarray:
        """Which nodes are known. One that only a hidden or later link names would give it away."""
        found = np.zeros(len(side), bool) if side.since is None else side.since < self.at
        relations = [(self.seen, (self.sources, self.offered))]
        relations += [(each.edges.before(self.at), self.sides_of(each)) for each in self.evidence]
        for edges, sides in relations:
            for nodes, of in zip((edges.starts, edges.ends), sides, strict=True):
                if of is side:
                    found[nodes] = True
        return found
