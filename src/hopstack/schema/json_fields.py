"""A column of JSON objects, as a column for each field."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from hopstack.runtime.messages import listed, note
from hopstack.schema.ids import sample_of
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table

# With more, the names are data themselves, and the column stays text.
_MOST_FIELDS = 100


def with_json_fields(place: str, table: Table, roles: Roles) -> Table:
    """Each is called COLUMN.FIELD. A column that an option names stays whole.

    A model has the fields of its fit, whatever these rows hold.
    """
    known = roles.schema and roles.schema.of_table(place)
    fitted = known.names if known else []
    typed = (name for section in roles.config.tables.values() for name in section.types)
    own = place.removeprefix("table ")
    named = {name.casefold().removeprefix(f"{own}.") for name in (*roles.named(), *typed)}
    columns = []
    for cells in table.frame:
        if cells.name in fitted or cells.dtype != pl.String:
            fields = []
        elif roles.schema:
            fields = [name for name in fitted if name.startswith(f"{cells.name}.")]
        else:
            fields = [] if cells.name.casefold() in named else _fields(cells)
        if not (fields := [name for name in fields if name not in table.names]):
            columns.append(cells)
            continue
        if not roles.schema:
            note(
                "guessed",
                f"Read the JSON in {table.place(cells.name)} as the columns {listed(fields)}. To "
                f"keep it as text, pass `type='{cells.name}=text'`.",
            )
        for name in fields:
            path = "".join(f"['{part}']" for part in name[len(cells.name) + 1 :].split("."))
            columns.append(cells.str.json_path_match(f"${path}").alias(name))
    return replace(table, frame=pl.DataFrame(columns))


def _fields(cells: pl.Series) -> list[str]:
    """In the order of their names, since databases keep them in different orders."""
    sample = sample_of(cells.drop_nulls())
    if not sample.str.contains(r"^\s*(\{|null\s*$)").all():
        return []
    try:
        found = {path for text in sample for path in _paths(json.loads(text), cells.name)}
    except (ValueError, RecursionError):
        return []
    # A field that is null in one row may be an object in another.
    leaves = found - {path[:at] for path in found for at, mark in enumerate(path) if mark == "."}
    return sorted(leaves - {cells.name}) if len(leaves) <= _MOST_FIELDS else []


def _paths(value: Any, path: str) -> Iterator[str]:
    if not isinstance(value, dict):
        yield path
        return
    for name, inner in value.items():
        if not name or name != name.strip() or {*name} & {*".'\\"}:
            raise ValueError("no column can be named after this field")
        yield from _paths(inner, f"{path}.{name}")
