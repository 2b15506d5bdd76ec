"""A few dense columns for the rows of a dated table, chosen and scaled by its early rows alone."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from hopstack.features.columns.choose import Encoding
from hopstack.features.columns.encoder import Encoder
from hopstack.graph.adjacency import no_edges
from hopstack.graph.graph import Graph
from hopstack.graph.relations import Kind
from hopstack.runtime.messages import InputError, muted_notes
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import MANY_ROWS, dense
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.table import COLUMN_TYPES, Table, take_columns

_ROWS_AT_ONCE = 1_000_000


@stored("narrow")
@dataclass(frozen=True, eq=False)
class Narrow:
    """The columns of an `encoder` that are `kept`: numbers first, then the commonest others."""

    encoder: Encoder
    kept: np.ndarray

    @classmethod
    def fit(cls, kind: Kind, early: np.ndarray, most: int, rarest: float, dates: bool) -> Self:
        """`early` is a mask of rows. A category or a word must be in the `rarest` share of them."""
        described = np.full(len(early), kind.features is not None)
        for column in kind.columns:
            described |= column.is_not_null().to_numpy()
        rows = np.flatnonzero(early & described)
        if not len(rows := rows[:: 1 + len(rows) // MANY_ROWS]):
            return cls(Encoder([], {}), np.zeros(0, int))
        told = {name: each for name, each in kind.column_types.items() if each in COLUMN_TYPES}
        with muted_notes():
            graph = _as_graph(replace(kind, column_types=told), rows)
            encoder = Encoder.fit(graph)
            if not dates:
                encoder = _only(encoder, [each.type != "date" for each in encoder.encodings])
            inputs = encoder.transform(graph)
        shares = np.ravel((inputs.features != 0).mean(axis=0))
        owners = np.zeros(len(shares), int)
        for place, group in enumerate(inputs.groups):
            owners[group.start : group.stop] = place
            shares[group.start : group.stop] += group.kind == "number"
            # Numbers tie, and so keep the table's order.
            shares[group.start : group.stop] = shares[group.start : group.stop].clip(max=1)
        best = np.argsort(-shares, kind="stable")[:most]
        chosen = np.isin(np.arange(len(shares)), best) & (shares >= rarest)
        used = np.isin(np.arange(len(inputs.groups)), owners[chosen])
        return cls(_only(encoder, used.tolist()), np.flatnonzero(chosen[used[owners]]))

    @property
    def names(self) -> list[str]:
        names = self.encoder.feature_names()
        return [names[column] for column in self.kept]

    @property
    def owners(self) -> list[Encoding]:
        """The encoding of each column."""
        owners = [each for each in self.encoder.encodings for _ in each.reader.names()]
        return [owners[column] for column in self.kept]

    def transform(self, kind: Kind, count: int, name: str) -> np.ndarray:
        found = np.zeros((count, len(self.kept)), np.float32)
        try:
            with muted_notes():
                kind = replace(kind, columns=self.encoder.matched(kind.columns))
                for start in range(0, count if len(self.kept) else 0, _ROWS_AT_ONCE):
                    rows = np.arange(start, min(start + _ROWS_AT_ONCE, count))
                    features = self.encoder.transform(_as_graph(kind, rows, typed=False)).features
                    found[rows] = dense(features[:, self.kept])
        except InputError as error:
            raise InputError(f"In {name!r}: {error}") from error
        return found


def _only(encoder: Encoder, used: list[bool]) -> Encoder:
    pairs = [*zip(encoder.encodings, used, strict=True)]
    left_out = {each.name: "not of use in a history" for each, is_used in pairs if not is_used}
    return Encoder([each for each, is_used in pairs if is_used], encoder.dropped | left_out)


def _as_graph(kind: Kind, rows: np.ndarray, typed: bool = True) -> Graph:
    """Once it is fitted, an encoder reads raw text cell by cell."""
    columns = take_columns(kind.columns, rows)
    if typed:
        texts = [each for each in columns if each.dtype == pl.String]
        guessed = typed_columns(Table(pl.DataFrame(texts), "", types=kind.column_types))
        columns = pl.DataFrame([guessed.get_column(c.name, default=c) for c in columns])
    return Graph(
        adjacency=no_edges(len(rows)),
        ids=pl.repeat("", len(rows), eager=True),
        columns=columns,
        features=None if kind.features is None else kind.features[rows],
        column_types=kind.column_types,
    )
