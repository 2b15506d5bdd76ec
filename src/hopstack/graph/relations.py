"""The other kinds of node in a graph, and the named relations between all its kinds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.runtime.store.rows import Matrix
from hopstack.schema.table import take_columns


@dataclass(frozen=True, eq=False)
class Kind:
    """Nodes that are not predicted. The fields are as in `Graph`, and the ids are their own."""

    ids: pl.Series
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    features: Matrix | None = None
    column_types: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Relation:
    """Edges from nodes of the kind `source` to nodes of the kind `target`.

    Attributes:
        starts, ends: Each edge's two nodes, as positions in their kinds. An edge may be repeated.
        weights: Positive, if there are any.
        columns: Raw features, with a row for each edge, if any.
        symmetric: Whether an edge within one kind goes both ways.
        noun: What its far end is to its near end, as "manager" is, if the kind does not say.
        column_types: The type of each of `columns` that is not to be guessed.
        times: Each edge's date, in a graph that has a `History`.
    """

    name: str
    source: str
    target: str
    starts: np.ndarray
    ends: np.ndarray
    weights: np.ndarray | None = None
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    symmetric: bool = False
    noun: str | None = None
    column_types: dict[str, str] = field(default_factory=dict)
    times: np.ndarray | None = None

    @classmethod
    def of_adjacency(cls, adjacency: sparse.csr_array, kind: str, directed: bool) -> Self:
        """The one relation of a plain graph."""
        edges = adjacency.tocoo() if directed else sparse.triu(adjacency, format="coo")
        return cls("edges", kind, kind, edges.row, edges.col, edges.data, symmetric=not directed)

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, edges: np.ndarray) -> Self:
        return replace(
            self,
            starts=self.starts[edges],
            ends=self.ends[edges],
            weights=None if self.weights is None else self.weights[edges],
            columns=take_columns(self.columns, edges),
            times=None if self.times is None else self.times[edges],
        )

    def surviving(self, kind: str, places: np.ndarray) -> np.ndarray:
        """The edges that are left when a kind's nodes move to these places, or to −1 for none."""
        starts, ends = self._at(kind, places)
        return np.flatnonzero((starts >= 0) & (ends >= 0))

    def moved(self, kind: str, places: np.ndarray) -> Self:
        starts, ends = self._at(kind, places)
        return replace(self, starts=starts, ends=ends).take(self.surviving(kind, places))

    def _at(self, kind: str, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return (
            places[self.starts] if self.source == kind else self.starts,
            places[self.ends] if self.target == kind else self.ends,
        )

    def matrix(self, sizes: Mapping[str, int]) -> sparse.csr_array:
        """From sources to targets, in units of a typical edge. Repeated edges add up."""
        weights = np.ones(len(self)) if self.weights is None else self.weights
        weights = (weights / (np.median(weights) if len(self) else 1)).clip(1e-30, 1e30)
        shape = sizes[self.source], sizes[self.target]
        found = sparse.csr_array((weights.astype(np.float32), (self.starts, self.ends)), shape)
        return found.maximum(found.T).tocsr() if self.symmetric else found


def places_of(nodes: np.ndarray, count: int) -> np.ndarray:
    """Where each of `count` nodes is among these, or −1."""
    places = np.full(count, -1, np.int32)
    places[nodes] = np.arange(len(nodes))
    return places


def union_of(
    relations: Sequence[Relation],
    sizes: Mapping[str, int],
    strengths: Mapping[str, float] | None = None,
) -> sparse.csr_array:
    """One undirected graph of all the kinds, in the order of `sizes`. `strengths` scale them."""
    firsts = dict(zip(sizes, np.cumsum([0, *sizes.values()]).tolist(), strict=False))
    total = sum(sizes.values())
    union = sparse.csr_array((total, total), dtype=np.float32)
    for relation in relations:
        part = (relation.matrix(sizes) * (strengths or {}).get(relation.name, 1)).tocoo()
        starts, ends = part.row + firsts[relation.source], part.col + firsts[relation.target]
        apart = starts != ends
        where = starts[apart].astype(np.int32), ends[apart].astype(np.int32)
        union = union.maximum(sparse.csr_array((part.data[apart], where), union.shape))
    return union.maximum(union.T).tocsr()
