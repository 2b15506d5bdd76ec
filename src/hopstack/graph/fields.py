"""What a graph holds, apart from `Graph`, whose constructors call the modules that fill it."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl
from scipy import sparse

from hopstack.graph.history import History
from hopstack.graph.labels import Groups, Labels, Split
from hopstack.graph.origin import Origin
from hopstack.graph.relations import Kind, Relation
from hopstack.runtime.store.rows import Matrix


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GraphFields:
    """`Graph(**vars(fields))` makes a graph of them. `Graph` says what each means."""

    adjacency: sparse.csr_array
    ids: pl.Series
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    features: Matrix | None = None
    labels: Labels | None = None
    splits: tuple[Split, ...] = ()
    groups: Groups | None = None
    directed: bool = False
    link_nearest: bool = False
    reading: dict[str, Any] = field(default_factory=dict)
    column_types: dict[str, str] = field(default_factory=dict)
    origin: Origin = field(default_factory=Origin)
    kind: str = "node"
    other_kinds: dict[str, Kind] = field(default_factory=dict)
    relations: tuple[Relation, ...] = ()
    history: History | None = None

    @property
    def sizes(self) -> dict[str, int]:
        """How many nodes each kind has, the predicted kind first."""
        return {self.kind: len(self.ids)} | {k: len(v.ids) for k, v in self.other_kinds.items()}


def row_numbers(count: int) -> pl.Series:
    """The ids of rows that have none of their own: "0", "1", …."""
    return pl.int_range(count, eager=True).cast(pl.String).alias("id")
