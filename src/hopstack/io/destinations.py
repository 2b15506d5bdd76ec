"""From what the user gives as `out` to the place that predictions go."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hopstack.io.output import SUFFIXES, Destination, TableFile, check_table
from hopstack.io.tables import Source, read_sources
from hopstack.io.written import is_written_by_hopstack
from hopstack.options.output import TableOptions
from hopstack.runtime.messages import InputError, muted_notes
from hopstack.runtime.urls import Url, address_of
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table


def destination_of(
    out: Any, options: TableOptions, inputs: Sequence[Path] = (), database_schema: str | None = None
) -> Destination:
    """A file that is none of the `inputs`, or a table of a database, which may be one of them."""
    address = address_of(out)
    if not isinstance(address, Url | Path):
        raise InputError(f"`out` is a path or a database's URL, and not a {type(out).__name__}.")
    if isinstance(address, Url) or _is_a_database(address, options):
        from hopstack.io.databases.destination import DatabaseTable

        if not options.table:
            raise InputError(f"{address} is a database. Name the table to write with `table`.")
        named = [each.name for each in inputs if not each.exists()]
        return DatabaseTable(address, options.table, options.if_exists, database_schema, named)
    if options.table is not None or options.if_exists == "append":
        raise InputError(
            f"{address} is not a database, so it has no table to name or append to. Give `out` a "
            "URL or a .sqlite or .duckdb file, or leave out `table` and `if_exists`."
        )
    earlier = _holds_predictions(address, inputs)
    check_table(address, () if earlier else inputs)
    return TableFile(address, is_a_table=earlier)


def _holds_predictions(path: Path, inputs: Sequence[Path]) -> bool:
    """Whether an earlier run wrote this file into the folder that is the database."""
    folders = (each for each in inputs if each.is_dir())
    if not path.is_file() or not any(map(path.absolute().parent.samefile, folders)):
        return False
    with muted_notes():
        [(_, table)] = read_sources([Source("table", path)], Roles(), plain=True)
    return isinstance(table, Table) and is_written_by_hopstack(table.names)


def _is_a_database(path: Path, options: TableOptions) -> bool:
    if path.suffix and path.suffix.lower() in SUFFIXES and options.table is None:
        return False  # Which spares the import of SQLAlchemy.
    from hopstack.io.databases.connection import kind_of_file

    return kind_of_file(path) is not None
