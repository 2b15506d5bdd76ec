"""`Events`: the rows of a log, each with its node, its time and the rows that it points to."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from hopstack.schema.cells import without_marks
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.key_names import is_like_an_id
from hopstack.schema.schema import ColumnType, TableSchema
from hopstack.schema.table import COLUMN_TYPES, Table, take_columns
from hopstack.schema.times import INSTANT, TIME, as_moments

# An empty column shows no type, so it takes that of its kind in the fit.
_IF_EMPTY = {"number": pl.Float64, "date": pl.Datetime, "value": pl.Boolean}


@dataclass(frozen=True, eq=False)
class Events:
    """From a flat log or from a database alike.

    Attributes:
        nodes: The position of each one's node in the predicted type, or −1 if it has none.
        tables: The log and then those that its keys lead to, nearest first, with all their columns.
        rows: Each event's row of each of those tables, or −1.
    """

    nodes: np.ndarray
    times: np.ndarray
    tables: dict[str, Table]
    rows: dict[str, np.ndarray]

    @property
    def name(self) -> str:
        return next(iter(self.tables))

    @property
    def log(self) -> Table:
        return self.tables[self.name]

    def take(self, events: np.ndarray) -> Self:
        rows = {name: each[events] for name, each in self.rows.items()}
        return replace(self, nodes=self.nodes[events], times=self.times[events], rows=rows)

    def columns(self) -> dict[str, tuple[str, str]]:
        """The table and column that each name means. A bare name is of the nearest table."""
        pairs = [(k, column) for k, each in self.tables.items() for column in each.schema.names]
        bare = {column: (name, column) for name, column in reversed(pairs)}
        return dict(reversed(bare.items())) | {".".join(pair): pair for pair in pairs}

    def cells(self, name: str, schema: TableSchema, fitted: TableSchema | None) -> pl.Series:
        """A column for an expression, typed by these events alone, or else as it was `fitted`."""
        holder, column = self.columns()[name]
        table = self.tables[holder]
        if column not in table.names:  # It dates the rows.
            times = table.frame[TIME].to_numpy()
            dates = as_moments(np.where(np.isfinite(times), times - INSTANT / 2, 0), None)
            return take_columns(dates.to_frame(name), self.rows[holder]).to_series()
        cells = take_columns(table.frame[[column]], self.rows[holder]).to_series().alias(name)
        if cells.dtype != pl.String:
            return cells.fill_nan(None) if cells.dtype.is_float() else cells
        was, told = fitted and fitted.columns.get(name), table.types.get(column)
        if (was.kind == "text") if was else is_like_an_id(column) and not _are_whole(cells):
            schema.columns[name] = ColumnType("text")
            return without_marks(cells)
        types = {name: told} if told in COLUMN_TYPES else {}
        alone = replace(table, frame=cells.to_frame(), types=types, schema=schema, fitted=fitted)
        cells = typed_columns(alone).get_column(name, default=cells)
        if cells.dtype == pl.String and not cells.count():
            schema.columns[name] = was = was or ColumnType("text")
            return cells.cast(_IF_EMPTY.get(was.kind, pl.String))
        return cells


def _are_whole(cells: pl.Series) -> bool:
    return bool(without_marks(cells).str.contains(r"^(0|[1-9][0-9]{0,17})(\.0+)?$").all())
