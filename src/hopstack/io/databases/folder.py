"""A folder as a database, with a file or a folder of parts for each table."""

import filecmp
import re
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from hopstack.io.databases.request import Readers
from hopstack.io.parts import as_paths, parts_of
from hopstack.io.tables import Source, read_sources
from hopstack.runtime.messages import InputError, held_notes, listed, note, note_left_out
from hopstack.runtime.store.store import IN_MEMORY, Store
from hopstack.schema.guesses import Guess
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table

_TABLES = {".csv", ".tsv", ".tab", ".psv", ".parquet", ".pq", ".xlsx"}
# Exports have these suffixes, but so has prose.
_MAYBE = {".txt", ".dat", ".tbl"}
_PROSE = re.compile(r"(?i)read_?me|licen[cs]e|changelog|citation|requirements")
# Tables that are not read, of which the user should hear.
_OTHERS = {".json", ".jsonl", ".ndjson", ".xls", ".ods", ".feather", ".arrow", ".avro", ".orc"}


def files_of(path: Path) -> list[Path]:
    """A folder's tables, each a file or a folder of parts."""
    if not path.is_dir():
        return [path]
    shown = [each for each in sorted(path.iterdir()) if not each.name.startswith((".", "_", "~$"))]
    # A model comes with results, which are no table.
    if any(path.glob("*.safetensors")):
        shown = [each for each in shown if each.name != "predictions.csv"]
    shown = [each for each in shown if not any(each.glob("*.safetensors"))]
    sure = {_name_of(each) for each in shown if _holds(each, _TABLES)}
    return [
        each
        for each in shown
        if _holds(each, _TABLES)
        or (_holds(each, _MAYBE) and _name_of(each) not in sure and not _PROSE.match(each.name))
    ]


def tables_in(folder: Path, roles: Roles, store: Store = IN_MEMORY) -> Readers:
    readers = {}
    for file in files_of(folder):
        if (name := _name_of(file)) in readers:
            raise InputError(f"{folder} has two tables called {name!r}. Remove or rename one.")
        readers[name] = partial(
            _table if _holds(file, _TABLES) else _if_a_table, file, roles, store
        )
    others = sorted(each.name for each in folder.glob("[!._]*") if each.suffix.lower() in _OTHERS)
    if others and roles.schema is None and not any(folder.glob("*.safetensors")):
        why = "such files are not read as tables. To use one, save it as CSV or Parquet"
        Guess.UNUSED.say(names=listed(others), file=folder, why=why)
    return readers


def tables_in_files(folder: Path, paths: Iterable[Any]) -> list[str]:
    """The tables that these files are, or are parts or copies of."""
    parts = [part for path in paths for each in as_paths(path) for part in parts_of(each)]
    parts = [part for part in parts if part.is_file()]

    def holds(table: Path, part: Path) -> bool:
        if table.is_dir():
            return part.resolve().is_relative_to(table.resolve())
        return table.samefile(part) or filecmp.cmp(table, part, shallow=False)

    return [_name_of(each) for each in files_of(folder) if any(holds(each, x) for x in parts)]


def _holds(path: Path, suffixes: set[str]) -> bool:
    files = (each for each in (path.rglob("*") if path.is_dir() else [path]) if each.is_file())
    return any(suffixes & set(map(str.lower, each.suffixes)) for each in files)


def _name_of(file: Path) -> str:
    """Up to the suffix of its format, so that dbo.orders.csv.gz holds dbo.orders."""
    suffixes = "|".join(map(re.escape, _TABLES if _holds(file, _TABLES) else _MAYBE))
    return re.split(rf"(?i)(?:{suffixes})\b", file.name)[0]


def _table(file: Path, roles: Roles, store: Store) -> Table:
    [(_, table)] = read_sources([Source("table", file)], roles, True, store)
    assert isinstance(table, Table)
    return table


def _if_a_table(file: Path, roles: Roles, store: Store) -> Table | None:
    try:
        with held_notes() as notes:
            table = _table(file, roles, store)
    except InputError as error:
        note_left_out("warning", f"Did not use {file}. {error}")
        return None
    for each in notes if table.has_header else ():
        note(**vars(each))
    return table
