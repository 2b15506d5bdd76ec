"""Read a database: a SQLite file, a folder of tables, or a dict of data frames."""

import filecmp
import os
import re
import sqlite3
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hopstack.io.parts import as_paths, parts_of
from hopstack.io.tables import Source, read_sources
from hopstack.runtime.messages import InputError, listed
from hopstack.schema.guesses import Guess
from hopstack.schema.keys import Database, Key
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table, series_of

_SUFFIXES = {".csv", ".tsv", ".tab", ".parquet", ".pq", ".xlsx"}
# The tables in which SQLite keeps a virtual one, such as an index of text, end in these.
_SHADOWS = (
    "data",
    "idx",
    "content",
    "docsize",
    "config",
    "segments",
    "segdir",
    "stat",
    "node",
    "parent",
    "rowid",
)
_ROWS_AT_ONCE = 100_000


def read_database(given: Any, roles: Roles) -> Database:
    if isinstance(given, Mapping):
        return Database.of_frames(given)
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            "A database is a SQLite file, a folder of tables or a dict of data frames."
        )
    path = Path(given)
    if not path.exists():
        raise InputError(f"There is no {path}. Give a SQLite file, or a folder of tables.")
    database = _folder(path, roles) if path.is_dir() else _sqlite(path)
    if not database.tables:
        raise InputError(f"There are no tables in {path}. Give CSV, TSV, Parquet or xlsx files.")
    return database


def files_of(path: Path) -> list[Path]:
    """A folder's tables, each a file or a folder of parts."""
    if not path.is_dir():
        return [path]

    def is_table(file: Path) -> bool:
        return file.is_file() and bool(_SUFFIXES & {suffix.lower() for suffix in file.suffixes})

    shown = [each for each in sorted(path.iterdir()) if not each.name.startswith((".", "_", "~$"))]
    # A model comes with results, which are no table.
    if any(path.glob("*.safetensors")):
        shown = [each for each in shown if each.name != "predictions.csv"]
    return [
        each
        for each in shown
        if is_table(each)
        or (any(map(is_table, each.glob("**/*"))) and not any(each.glob("*.safetensors")))
    ]


def tables_in_files(database: Any, paths: Iterable[Any]) -> list[str]:
    """The tables of a folder that these files are, or are parts or copies of."""
    if not isinstance(database, str | os.PathLike) or not Path(database).is_dir():
        return []
    parts = [part for path in paths for each in as_paths(path) for part in parts_of(each)]
    parts = [part for part in parts if part.is_file()]

    def holds(table: Path, part: Path) -> bool:
        if table.is_dir():
            return part.resolve().is_relative_to(table.resolve())
        return table.samefile(part) or filecmp.cmp(table, part, shallow=False)

    tables = files_of(Path(database))
    return [_name_of(table) for table in tables if any(holds(table, part) for part in parts)]


def _folder(path: Path, roles: Roles) -> Database:
    tables: dict[str, Table] = {}
    for file in files_of(path):
        if (name := _name_of(file)) in tables:
            raise InputError(f"{path} has two tables called {name!r}. Remove or rename one.")
        [(_, table)] = read_sources([Source("table", file)], roles, plain=True)
        assert isinstance(table, Table)
        tables[name] = table
    return Database(str(path), tables)


def _name_of(file: Path) -> str:
    """Up to the suffix of its format, so that dbo.orders.csv.gz holds dbo.orders."""
    suffixes = "|".join(map(re.escape, _SUFFIXES))
    return re.split(rf"(?i)(?:{suffixes})\b", file.name)[0]


def _sqlite(path: Path) -> Database:
    try:
        # A reader would leave a log beside such a file, and fail where it may not write one.
        if _is_at_rest_in_wal_mode(path):
            changed = path.stat().st_mtime_ns
            database = _opened(path, "immutable=1")
            if path.stat().st_mtime_ns == changed:
                return database
        return _opened(path, "mode=ro")
    except (sqlite3.Error, OSError) as error:
        raise InputError(
            f"Cannot read {path} as a SQLite database ({error}). For another kind, export its "
            "tables to a folder as CSV or Parquet."
        ) from error


def _is_at_rest_in_wal_mode(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(19)[18:] == b"\x02" and not Path(f"{path.resolve()}-wal").exists()


def _opened(path: Path, how: str) -> Database:
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?{how}", uri=True)) as connection:
        connection.text_factory = lambda data: data.decode(errors="replace")
        connection.execute("BEGIN")  # All the tables as of one moment, though others write.
        return _read(connection, str(path))


def _read(connection: sqlite3.Connection, file: str) -> Database:
    listing = "SELECT name, sql FROM sqlite_master WHERE type = 'table' ORDER BY name"
    found = connection.execute(listing).fetchall()
    virtual = [name for name, sql in found if sql.upper().startswith("CREATE VIRTUAL")]
    internal = {*virtual, *(f"{name}_{ending}" for name in virtual for ending in _SHADOWS)}
    names = [name for name, _ in found if name not in internal and not name.startswith("sqlite_")]
    database = Database(file, {name: _table(connection, name) for name in names})
    primary = {}
    for name, table in database.tables.items():
        listing = "SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk"
        columns = tuple(table.find(column) for (column,) in connection.execute(listing, [name]))
        if columns and all(columns):
            primary[name] = tuple(map(str, columns))
    keys = [key for name in names for key in _declared(connection, name, database, primary)]
    views = connection.execute("SELECT name FROM sqlite_master WHERE type = 'view'")
    return Database(file, database.tables, primary, keys, [name for (name,) in views])


def _declared(
    connection: sqlite3.Connection,
    name: str,
    database: Database,
    primary: dict[str, tuple[str, ...]],
) -> list[Key]:
    """SQLite lets a key name a table or a column that is not there. Such a key is no link."""
    listing = (
        'SELECT id, "table", "from", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq'
    )
    keys = []
    for _, rows in groupby(connection.execute(listing, [name]), lambda row: row[0]):
        _, (aimed, *_), ours, theirs = zip(*rows, strict=True)
        if (target := database.find(aimed)) is None:
            continue
        columns = tuple(filter(None, map(database.tables[name].find, ours)))
        wanted = theirs if all(theirs) else primary.get(target, ())
        target_columns = tuple(filter(None, map(database.tables[target].find, wanted)))
        if len(ours) == len(columns) == len(target_columns):
            keys.append(Key(name, columns, target, target_columns))
    return keys


def _table(connection: sqlite3.Connection, name: str) -> Table:
    quoted = name.replace('"', '""')
    cursor = connection.execute(f'SELECT * FROM "{quoted}"')
    chunks: dict[str, list[pl.Series]] = {column[0]: [] for column in cursor.description}
    while rows := cursor.fetchmany(_ROWS_AT_ONCE):
        for parts, cells in zip(chunks.values(), zip(*rows, strict=True), strict=True):
            parts.append(_column(cells))
    if blobs := [
        name for name, parts in chunks.items() if any(p.dtype == pl.Binary for p in parts)
    ]:
        Guess.UNUSED.say(names=f"the binary {listed(blobs)}", file=f"table {name!r}")
    columns = {key: _joined(parts) for key, parts in chunks.items() if key not in blobs}
    return Table.of_file(columns, f"table {name!r}")


def _column(cells: tuple[Any, ...]) -> pl.Series:
    """SQLite lets any cell have any type."""
    kinds = set(map(type, cells)) - {type(None)}
    if bytes in kinds:
        return pl.Series(dtype=pl.Binary)
    return pl.Series(cells) if len(kinds) < 2 else series_of(np.array(cells, object))


def _joined(parts: list[pl.Series]) -> pl.Series:
    frames = [part.to_frame("cells") for part in parts or [pl.Series(dtype=pl.String)]]
    cells = pl.concat(frames, how="vertical_relaxed").to_series()
    return cells.cast(pl.String) if cells.dtype == pl.Null else cells
