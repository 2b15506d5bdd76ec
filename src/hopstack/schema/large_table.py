"""A table of a database or a log that is too large to hold, and when data counts as large."""

from dataclasses import dataclass, fields, replace

import polars as pl

from hopstack.schema.stacking import stacked
from hopstack.schema.table import Table
from hopstack.schema.table_sample import Chunk, TableSample

# Data with more rows or cells than this in all is cut by node.
LARGE_ROWS, LARGE_CELLS = 8_000_000, 100_000_000
# While data is being cut, a table with more cells than this is never held whole.
MOST_CELLS_HELD = 20_000_000
WHY_WHOLE = (
    f"only data with over {LARGE_ROWS:,} rows or {LARGE_CELLS:,} cells is cut into parts, and only "
    "for the model auto without `positives`, `features`, `embeddings`, `save_labels` or links"
)
_BYTES_IN_A_CELL, _ROWS_MEASURED = 32, 1000


@dataclass(frozen=True, eq=False)
class InHand(Chunk):
    rows: Table
    path = None

    def table(self) -> Table:
        return self.rows


@dataclass(frozen=True, eq=False)
class LargeTable(TableSample):
    """It has roughly `size` rows. A server's chunks come only once, while it is connected."""

    size: int = 0

    def first_rows(self) -> Table:
        return Table(**{each.name: getattr(self, each.name) for each in fields(Table)})

    def as_read(self) -> Table:
        """All the rows."""
        rows = stacked([chunk.table() for chunk in self.chunks], self.name)
        whole = replace(self.first_rows(), frame=rows.frame, lines=rows.lines)
        return replace(whole, parts=rows.parts, part_of=rows.part_of)


def large(first: Table, chunks: object, size: int) -> LargeTable:
    return replace(LargeTable.of(first, chunks, first.store), size=size)  # type: ignore[arg-type]


def rows_in(table: Table) -> int:
    return table.size if isinstance(table, LargeTable) else len(table)


def cells_in(table: Table) -> int:
    return rows_in(table) * cells_in_a_row(table)


def cells_in_a_row(table: Table) -> int:
    """By the first rows. A long text or a list counts as several cells.

    >>> cells_in_a_row(Table(pl.DataFrame({"id": [7], "note": ["word " * 20]}), ""))
    5
    """
    return max(sum(1 + size // _BYTES_IN_A_CELL for size in _bytes_by_column(table)), 1)


def bytes_in_a_row(table: Table) -> int:
    return sum(_bytes_by_column(table))


def _bytes_by_column(table: Table) -> list[int]:
    rows = table.frame.select(pl.all().gather(pl.int_range(min(len(table), _ROWS_MEASURED))))
    return [int(column.estimated_size()) // max(len(rows), 1) for column in rows]


def is_large(rows: int, cells: int = 0) -> bool:
    return rows > LARGE_ROWS or cells > LARGE_CELLS


def is_too_large_to_hold(cells: int) -> bool:
    return cells > MOST_CELLS_HELD
