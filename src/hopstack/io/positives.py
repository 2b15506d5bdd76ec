"""Read a list of known positives."""

import contextlib
from pathlib import Path

import polars as pl

from hopstack.graph.assembly.positives import with_positives
from hopstack.graph.data import Data
from hopstack.io.files import File
from hopstack.io.header import Clues, table_of
from hopstack.io.tables import read_cells
from hopstack.runtime.messages import InputError, listed, muted_notes
from hopstack.schema.cells import as_text
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import loosen
from hopstack.schema.matching_ids import matching_id_column
from hopstack.schema.role_columns import is_id_name, is_usual_name
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table, is_plain

_MOST_COLUMNS = 200
_BINARY = (b"PAR1", b"PK\x03\x04")


def with_listed_positives(graph: Data, path: str | Path, roles: Roles) -> Data:
    """Of the ways to read the file, the one that names the most nodes counts."""
    file, ids = File.read(Path(path), roles.encoding, roles.schema), loosen(graph.ids).implode()
    readings = {} if file.data.startswith(_BINARY) else _as_a_list(file, ids)
    table = None
    with muted_notes(), contextlib.suppress(*[InputError] if readings else []):
        table = _as_table(file, graph, roles)
        for column in filter(is_plain, table.frame.get_columns()[:_MOST_COLUMNS]):
            readings[column.name] = table.text(column.name).drop_nulls()

    chosen = None if table is None else _named(table, graph, roles)
    chosen = chosen or _likeliest(readings, ids, roles.id, file.name)
    if chosen is not None and table is not None and len(table.names) > 1:
        Guess.POSITIVES.say(file=file.name, column=chosen)
    return with_positives(graph, readings[chosen], file.name)


def _as_table(file: File, graph: Data, roles: Roles) -> Table:
    if isinstance(cells := read_cells(file, "positives"), Table):
        return cells
    return table_of(cells, Clues([roles.id] if roles.id else [], [cells.cells, graph.ids]))


def _named(table: Table, graph: Data, roles: Roles) -> str | None:
    """The column that the user names, or that beats a counter of the table's own."""
    if not table.has_header:
        return None
    if roles.id and (found := table.find(roles.id)):
        return found
    schema = graph.schema
    nodes, primary = schema.of_table("nodes"), schema.primary_keys.get(schema.table or "", [])
    called = [schema.table, *primary, nodes.roles.get("id") if nodes else None]
    with muted_notes():
        return matching_id_column(table, graph.ids, called, graph.dataset.nodes.columns.columns)


def _likeliest(
    readings: dict[str | None, pl.Series], ids: pl.Series, id_name: str | None, where: str
) -> str | None:
    """The column of a table that holds the ids, or `None` for the plain list."""
    found = {name: int(loosen(each).unique().is_in(ids).sum()) for name, each in readings.items()}
    best = max(found.values())
    if found.get(None) == best or not best:
        return next(iter(readings))
    fitting = [name for name, count in found.items() if name and count > best / 2]
    named = [name for name in fitting if name == id_name or is_id_name(name)]
    if len(named or fitting) > 1:
        raise InputError(
            f"The positives in {where} could be {listed(fitting, 'or')}. Call that column id, or "
            "remove the others."
        )
    return (named or fitting)[0]


def _as_a_list(file: File, ids: pl.Series) -> dict[str | None, pl.Series]:
    """An id to a line, whatever it holds; or ids with commas or spaces between, if on one line."""
    lines = as_text(pl.Series(file.utf8().decode().splitlines(), dtype=pl.String)).drop_nulls()
    lines = lines.str.strip_chars().str.replace(r'^"(.*)"$', "$1")
    known = loosen(lines).is_in(ids)
    lines, known = (each.filter(known | ~lines.str.starts_with("#")) for each in (lines, known))
    if len(lines) == 1 and not known[0]:
        return {None: lines.str.extract_all(r"[^,;\s\"]+").explode().drop_nulls()}
    if len(lines) > 1 and not known[0] and _is_heading(lines[0], lines[1:]):
        Guess.HEADER.say(file=file.name, row=lines[0])
        lines = lines[1:]
    return {None: lines}


def _is_heading(first: str, rest: pl.Series) -> bool:
    """A name such as `id`, or a word above ids that all have digits."""
    wordy = not any(map(str.isdigit, first)) and rest.str.contains("[0-9]").all()
    return is_usual_name(first) or wordy
