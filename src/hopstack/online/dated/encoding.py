"""New rows through a fitted encoder, with as few calls of polars as their cells allow."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hopstack.domains.temporal.narrow import Encoded, Narrow
from hopstack.domains.temporal.waits import Wait
from hopstack.features.columns import readers
from hopstack.features.columns.coded import Coded, coded
from hopstack.features.columns.encoder import Encoder
from hopstack.features.columns.encoding import Encoding
from hopstack.features.setup import Setup
from hopstack.graph.tables import FeatureTable
from hopstack.online.cells import Unusual, as_moment, as_number, nulls
from hopstack.online.source import Cells, Source, count_of
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.table import RAW

_MOST_REMEMBERED = 100_000


class RowEncoder:
    """For one `table` of the dataset, whose new rows come from a `source` or have no cells.

    A fitted encoder reads each cell on its own, so a text that was seen is not read again.
    """

    def __init__(
        self, narrow: Narrow, name: str, table: FeatureTable, source: Source | None, setup: Setup
    ) -> None:
        self.narrow, self.name, self.table, self.setup = narrow, name, table, setup
        self.added: Cells = {column: [] for column in narrow.encoder.sources()}
        if source and not {*self.added} <= {*source.dtypes}:  # Such as the parts of a vector.
            source = None
        self.source, self._seen = source, dict[str, tuple[dict[Any, int], Any]]()
        for each in narrow.encoder.encodings if source else ():
            if source and isinstance(each.reader, readers.Category | readers.Words):
                raw = source.table.frame[each.reader.column]
                if not raw.dtype.is_nested():
                    cells = [None, *raw.drop_nulls().unique().head(_MOST_REMEMBERED)]
                    typed = FeatureTable(columns=self._typed({raw.name: cells}))
                    values, codes = coded(Encoder([each], {}), typed, name, setup)[each.name]
                    self._seen[each.name] = dict(zip(cells, codes.tolist(), strict=True)), values

    def encode(self, cells: Cells | None, times: np.ndarray, undo: ExitStack) -> Encoded:
        """Without `cells`, the rows are those of nodes that only others name."""
        encodings = self.narrow.encoder.encodings
        if (cells and self.added and not self.source) or not all(e.sources for e in encodings):
            raise Unusual
        cells = {name: cells[name] if cells else [None] * len(times) for name in self.added}
        for name, column in self.added.items():
            undo.callback(column.__delitem__, slice(len(column), None))
            column += cells[name]
        if not encodings:
            return self.narrow.transform(
                FeatureTable(columns=pl.DataFrame(height=len(times))), self.name, self.setup
            )
        parts = {each.name: found for each in encodings if (found := self._recalled(each, cells))}
        rest = [each for each in encodings if each.name not in parts]
        plain = [(each, _plain(each, cells, self.source)) for each in rest]
        odd = {name: cells[name] for each, found in plain if found is None for name in each.sources}
        columns = {name: nulls(len(times), name) for name in cells}
        columns |= {found.name: found for _, found in plain if found is not None}
        columns |= self._typed(odd).to_dict() if odd else {}
        table = FeatureTable(columns=pl.DataFrame(columns), times=times)
        parts |= coded(Encoder(rest, {}), table, self.name, self.setup)
        return self.narrow.transform(table, self.name, self.setup, parts)

    def columns(self) -> pl.DataFrame:
        """The typed cells of all the table's rows, old and new."""
        old = self.narrow.encoder.matched(self.table.columns)
        if not count_of(self.added):
            return old
        return pl.concat([old, self._typed(self.added)], how="vertical_relaxed")

    def _recalled(self, encoding: Encoding, cells: Cells) -> Coded | None:
        if encoding.name not in self._seen:
            return None
        codes, values = self._seen[encoding.name]
        found = [codes.get(cell, -1) for cell in cells[encoding.sources[0]]]
        return None if -1 in found else Coded(values[found], np.arange(len(found)))

    def _typed(self, cells: Cells) -> pl.DataFrame:
        if self.source is None:
            return pl.DataFrame(cells)
        table = self.source.apart(self.source.with_gaps(cells))
        raw = {each.name: RAW for each in table.frame if each.dtype == pl.String}
        return typed_columns(replace(table, types=raw | self.table.column_types))


def _plain(encoding: Encoding, cells: Cells, source: Source | None) -> pl.Series | None:
    """A column of numbers or dates, if no cell needs any respelling."""
    reader = encoding.reader
    if not isinstance(reader, readers.Number | readers.Date | Wait):
        return None
    is_number, column = isinstance(reader, readers.Number), cells[reader.column]
    found = [*map(as_number if is_number else as_moment, column)]
    kind = source and source.schema.columns.get(reader.column)
    if found.count(None) > column.count(None) or (
        kind and (kind.format == "," or (is_number and kind.kind == "date"))
    ):
        return None
    return pl.Series(reader.column, found, pl.Float64 if is_number else pl.Datetime("ms"))
