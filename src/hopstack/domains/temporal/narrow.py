"""A few dense columns for the rows of a dated table, chosen and scaled by its early rows alone."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl

from hopstack.features.block import Feature
from hopstack.features.columns.encoder import Encoder
from hopstack.features.setup import Setup
from hopstack.graph.tables import FeatureTable
from hopstack.runtime.messages import muted_notes
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import MANY_ROWS, dense
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.table import COLUMN_TYPES, Table

_ROWS_AT_ONCE = 1_000_000
# One embedding takes no more of the columns than this part, its main components first.
_FOR_AN_EMBEDDING = 1 / 3


class Named(NamedTuple):
    values: np.ndarray
    columns: list[Feature]


@stored("narrow")
@dataclass(frozen=True, eq=False)
class Narrow:
    """The columns of an `encoder` that are `kept`: numbers first, then the commonest others."""

    encoder: Encoder
    kept: np.ndarray

    @classmethod
    def fit(cls, early: FeatureTable, most: int, rarest: float, dates: bool, setup: Setup) -> Self:
        """A category or a word must be in the `rarest` share of the rows that have any cell."""
        described = np.full(len(early), early.features is not None)
        for column in early.columns:
            described |= column.is_not_null().to_numpy()
        if not len(rows := np.flatnonzero(described)):
            return cls(Encoder([], {}), np.zeros(0, int))
        with muted_notes():
            table = _typed(early.take(rows[:: 1 + len(rows) // MANY_ROWS]))
            encoder = Encoder.fit(table, setup)
        if not dates:
            encoder = _only(encoder, [each.type != "date" for each in encoder.encodings])
        if not encoder.encodings:
            return cls(encoder, np.zeros(0, int))
        block = encoder.apart(table, "", setup)
        shares = np.ravel((block.features != 0).mean(axis=0))
        owners = np.zeros(len(shares), int)
        for place, group in enumerate(block.groups):
            owners[group.start : group.stop] = place
            # Numbers tie, and so keep the table's order.
            if group.kind == "number":
                shares[group.start : group.stop] = 1
            elif group.kind == "embedding":
                shares[group.start + int(_FOR_AN_EMBEDDING * most) : group.stop] = -1
        best = np.argsort(-shares, kind="stable")[:most]
        chosen = np.isin(np.arange(len(shares)), best) & (shares >= rarest)
        used = np.isin(np.arange(len(block.groups)), owners[chosen])
        return cls(_only(encoder, used.tolist()), np.flatnonzero(chosen[used[owners]]))

    @property
    def owners(self) -> np.ndarray:
        """The name of each column's encoding."""
        encodings = self.encoder.encodings
        return np.array([each.name for each in encodings for _ in each.reader.names()])[self.kept]

    def transform(self, table: FeatureTable, name: str, setup: Setup) -> Named:
        """Once it is fitted, an encoder reads raw text cell by cell."""
        found = np.zeros((len(table), len(self.kept)), np.float32)
        for start in range(0, max(len(table), 1) if len(self.kept) else 0, _ROWS_AT_ONCE):
            rows = np.arange(start, min(start + _ROWS_AT_ONCE, len(table)))
            block = self.encoder.apart(table.take(rows), name, setup)
            found[rows] = dense(block.features[:, self.kept])
        columns = [column for each in self.encoder.encodings for column in each.columns(name)]
        return Named(found, [columns[k] for k in self.kept])


def _only(encoder: Encoder, used: list[bool]) -> Encoder:
    pairs = [*zip(encoder.encodings, used, strict=True)]
    left_out = {each.name: "not of use in a history" for each, is_used in pairs if not is_used}
    return Encoder([each for each, is_used in pairs if is_used], encoder.dropped | left_out)


def _typed(table: FeatureTable) -> FeatureTable:
    """With the types that these rows alone suggest."""
    told = {name: each for name, each in table.column_types.items() if each in COLUMN_TYPES}
    texts = pl.DataFrame([each for each in table.columns if each.dtype == pl.String])
    guessed = typed_columns(Table(texts, "", types=told))
    columns = pl.DataFrame([guessed.get_column(c.name, default=c) for c in table.columns])
    return replace(table, columns=columns, column_types=told)
