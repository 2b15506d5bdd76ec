"""A table of a database or a log that is too large to hold, and when data counts as large."""

from dataclasses import dataclass, fields, replace

from hopstack.schema.stacking import stacked
from hopstack.schema.table import Table
from hopstack.schema.table_sample import Chunk, TableSample

# Data of more rows in all is cut by node. A table of more cells is never held whole for that.
LARGE_ROWS, LARGE_CELLS = 8_000_000, 20_000_000
WHY_WHOLE = f"only over {LARGE_ROWS:,} rows are cut into parts, to fit or predict with auto"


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
        return replace(
            self.first_rows(),
            frame=rows.frame,
            lines=rows.lines,
            parts=rows.parts,
            part_of=rows.part_of,
        )


def large(first: Table, chunks: object, size: int) -> LargeTable:
    own = {each.name: getattr(first, each.name) for each in fields(Table)}
    return LargeTable(**own, chunks=chunks, size=size)  # type: ignore[arg-type]


def rows_in(table: Table) -> int:
    return table.size if isinstance(table, LargeTable) else len(table)


def cells_in(table: Table) -> int:
    return rows_in(table) * len(table.names)


def is_large(rows: int) -> bool:
    return rows > LARGE_ROWS


def is_too_large_to_hold(cells: int) -> bool:
    return cells > LARGE_CELLS
