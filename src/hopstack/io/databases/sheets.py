"""A workbook as a database. A sheet that is no table stops only a job that may need it."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from hopstack.io.databases.request import Readers, Request
from hopstack.io.tables import read_workbook
from hopstack.io.workbook import BadSheet
from hopstack.runtime.messages import InputError, note_left_out
from hopstack.schema.key_names import is_like_an_id, subject
from hopstack.schema.table import Table
from hopstack.schema.words import is_named_after

# The header is among so many rows, below any title.
_TOP_ROWS = 10


def sheets_in(path: Path, request: Request) -> Readers:
    sheets = read_workbook(path, request.roles)
    tables = {name: sheet for name, sheet in sheets.items() if isinstance(sheet, Table)}

    def read(name: str) -> Table | None:
        if isinstance(sheet := sheets[name], Table):
            return sheet
        if request.names(name):
            raise sheet.error
        if not request.knows_keys:
            if _may_link(name, sheet, tables):
                raise InputError(f"{sheet.error} To do without the sheet, pass `ignore={name!r}`.")
            note_left_out("warning", f"Did not use sheet {name!r}. {sheet.error}")
        return None

    return {name: partial(read, name) for name in sheets}


def _may_link(name: str, sheet: BadSheet, tables: Mapping[str, Table]) -> bool:
    """Whether a name suggests a key to it or from it. Cells that did not load may hold any."""
    if (grid := sheet.grid) is None:
        return True
    top = [cell for row in range(min(len(grid), _TOP_ROWS)) for cell in grid.row(row) if cell]
    columns = {column for table in tables.values() for column in table.names}
    return any(is_named_after(column, name) for column in columns) or any(
        is_like_an_id(cell) and subject(cell) for cell in top
    )
