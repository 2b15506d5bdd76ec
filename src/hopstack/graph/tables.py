"""The tables of a `Dataset`: one for each node type, and one for each edge type."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.origin import IdType
from hopstack.runtime.store.rows import Matrix
from hopstack.schema.table import take_columns
from hopstack.schema.times import ALWAYS, NEVER


@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureTable:
    """The features of some rows, as the user gave them.

    Attributes:
        columns: Numbers, booleans, dates and text.
        features: A matrix of numbers with as many rows, if there is one.
        column_types: The type of each of `columns` that is not to be guessed.
        times: In dated data, when each row became known: seconds since 1970, or `ALWAYS`.
        inherits: Whether its rows have no dates but those of the rows that they point to.
    """

    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    features: Matrix | None = None
    column_types: dict[str, str] = field(default_factory=dict)
    times: np.ndarray | None = None
    inherits: bool = False

    def __len__(self) -> int:
        return self.columns.height

    def take(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            columns=take_columns(self.columns, rows),
            features=None if self.features is None else self.features[rows],
            times=None if self.times is None else self.times[rows],
        )

    def without(self, columns: list[str]) -> Self:
        kept = [each for each in self.columns if each.name not in columns]
        return replace(self, columns=pl.DataFrame(kept)) if columns else self


@dataclass(frozen=True, eq=False)
class NodeType(FeatureTable):
    """The nodes of one type, with their `ids` as text.

    Attributes:
        id_type: The type that the ids came in. That of the predicted nodes is their `Origin`'s.
        listed: If not all are rows of a table, how many. The rest follow, and only edges name them.
    """

    ids: pl.Series
    id_type: IdType = field(default="text", kw_only=True)
    listed: int | None = field(default=None, kw_only=True)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def since(self) -> np.ndarray:
        """When each became known apart from its edges, which is `NEVER` if no table lists it."""
        times = np.full(len(self), ALWAYS) if self.times is None else self.times.copy()
        times[len(self) if self.listed is None else self.listed :] = NEVER
        return times

    def take(self, rows: np.ndarray) -> Self:
        named = np.flatnonzero(rows < self.listed) if self.listed is not None else None
        listed = None if named is None else int(named.max(initial=-1)) + 1
        return replace(super().take(rows), ids=self.ids.gather(rows), listed=listed)


@dataclass(frozen=True, eq=False)
class EdgeType(FeatureTable):
    """Edges from nodes of the type `source` to nodes of the type `target`.

    Attributes:
        starts, ends: Each edge's two nodes, as positions in their types. An edge may be repeated.
        weights: Positive, if there are any.
        symmetric: Whether an edge within one node type goes both ways.
        noun: What its far end is to its near end, as "manager" is, if the node type does not say.
        negative: Whether its edges set their ends against each other. They join no union.
    """

    name: str
    source: str
    target: str
    starts: np.ndarray
    ends: np.ndarray
    weights: np.ndarray | None = None
    symmetric: bool = False
    noun: str | None = None
    negative: bool = False

    def __len__(self) -> int:
        return len(self.starts)

    def take(self, rows: np.ndarray) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        taken = super().take(rows)
        return replace(taken, starts=self.starts[rows], ends=self.ends[rows], weights=weights)

    def sides(self, backwards: bool) -> tuple[np.ndarray, np.ndarray]:
        """The node that each edge leaves when it is followed in this direction, and the other."""
        return (self.ends, self.starts) if backwards else (self.starts, self.ends)

    def moved(self, node_type: str, places: np.ndarray) -> Self:
        """The edges that are left when a type's nodes move to these places, or to −1 for none."""
        starts = places[self.starts] if self.source == node_type else self.starts
        ends = places[self.ends] if self.target == node_type else self.ends
        left = np.flatnonzero((starts >= 0) & (ends >= 0))
        return replace(self, starts=starts, ends=ends).take(left)

    def matrix(self, sizes: Mapping[str, int]) -> sparse.csr_array:
        """From sources to targets, in units of a typical edge. Repeated edges add up."""
        weights = np.ones(len(self)) if self.weights is None else self.weights
        weights = (weights / (np.median(weights) if len(self) else 1)).clip(1e-30, 1e30)
        shape = sizes[self.source], sizes[self.target]
        found = sparse.csr_array((weights.astype(np.float32), (self.starts, self.ends)), shape)
        return found.maximum(found.T).tocsr() if self.symmetric else found


def row_numbers(count: int) -> pl.Series:
    """The ids of rows that have none of their own: "0", "1", …."""
    return pl.int_range(count, eager=True).cast(pl.String).alias("id")
