"""The encoded columns of a table of events, where a few values recur in many rows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.features.columns import readers
from hopstack.features.columns.encoder import Encoder
from hopstack.features.columns.encoding import Encoding
from hopstack.features.setup import Setup
from hopstack.graph.tables import FeatureTable
from hopstack.runtime.messages import InputError, muted_notes
from hopstack.runtime.store.rows import Matrix, dense

_COLUMNS_AT_ONCE = 16


class Coded(NamedTuple):
    """What one encoding makes of a table: each row's is the row of `values` that its code names."""

    values: Matrix
    codes: np.ndarray

    def shares(self, rows: np.ndarray) -> np.ndarray:
        """Of these rows, that have each column."""
        counts = np.bincount(self.codes[rows], minlength=self.values.shape[0])
        return (self.values != 0).T @ counts / len(rows)

    def averaged(self, weights: sparse.csr_array, places: np.ndarray) -> np.ndarray:
        """The product of some weights on the table's rows and the columns at these places."""
        parts = weights.data, self.codes[weights.indices], weights.indptr
        by_value = sparse.csr_array(parts, (weights.shape[0], self.values.shape[0]))
        return dense(by_value @ self.values[:, places])

    def columns(self, places: np.ndarray) -> Iterator[np.ndarray]:
        for start in range(0, len(places), _COLUMNS_AT_ONCE):
            for column in dense(self.values[:, places[start : start + _COLUMNS_AT_ONCE]]).T:
                yield column[self.codes]


def coded(encoder: Encoder, table: FeatureTable, name: str, setup: Setup) -> dict[str, Coded]:
    """By each encoding's name. A category or a text is read once, however many rows have it."""
    every = np.arange(len(table), dtype=np.int32)

    def of(encoding: Encoding, table: FeatureTable) -> Coded:
        reader, codes = encoding.reader, every
        if isinstance(reader, readers.Category | readers.Words):
            cells = readers.cells_of(table, reader.column).cast(pl.String)
            distinct = cells.unique()
            codes = cells.replace_strict(distinct, every[: len(distinct)]).cast(pl.Int32).to_numpy()
            table = FeatureTable(columns=distinct.to_frame(reader.column))
        return Coded(encoding.scaler.scale(reader.read(table, setup)), codes)

    try:
        with muted_notes():
            table = replace(table, columns=encoder.matched(table.columns))
            return {each.name: of(each, table) for each in encoder.encodings}
    except InputError as error:
        raise InputError(f"In {name!r}: {error}") from error
