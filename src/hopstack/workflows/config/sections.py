"""The section of each table: its ids, keys, dates and types, as they were read."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from hopstack.graph.data import Data
from hopstack.graph.written_types import WRITTEN_TYPES, places_of
from hopstack.options.config.config import ROLES
from hopstack.options.config.keys import escaped
from hopstack.schema.schema import TableSchema
from hopstack.schema.table import COLUMN_TYPES

# A table with more columns of numbers than this does not list them.
_MOST_NUMBERS = 200

Encodings = Sequence[Mapping[str, Any]]


def sections_of(data: Data, columns: Encodings) -> dict[str, dict[str, Any]]:
    """By name. A table of a database that is not used has none."""
    schema, keys, types = data.schema, _keys(data), _types(data, columns)
    sections = {}
    for place, name in data.origin.tables.items():
        table, section = schema.tables[place], dict[str, Any]()
        if place.startswith("table "):
            if name != schema.table and name not in keys:
                continue
            section["id"] = _one_or_several(schema.primary_keys.get(name, [""]))
        elif "id" in table.roles:
            section["id"] = table.roles["id"] or ""
        times, formats = _dates(table, schema.options.time)
        more = {role: table.roles.get(role.replace("-", "_")) for role in ROLES} | {
            "time": _one_or_several(times),
            "keys": keys.get(name),
            "types": types[place],
            "formats": formats,
        }
        section |= {key: value for key, value in more.items() if value and key not in section}
        if section:
            sections[name] = _escaped(section)
    return sections


def _dates(table: TableSchema, given: Sequence[str]) -> tuple[list[str], dict[str, str]]:
    """The columns that date its rows, and the formats that were found."""
    times, formats = [], {}
    for name, kind in table.columns.items():
        if kind.kind != "date":
            continue
        # A format that the user gave stays so, since it also tells days from months.
        whole = f"{name}={kind.format}"
        told = kind.unit and any(text.casefold().endswith(whole.casefold()) for text in given)
        if kind.unit:
            times.append(whole if told else name)
        if kind.format and not told:
            formats[name] = kind.format
    return times, formats


def _keys(data: Data) -> dict[str, dict[str, str]]:
    """Of each table that a key touches: what its own columns point to."""
    table = "|".join(map(re.escape, sorted(data.origin.tables.values(), key=len, reverse=True)))
    keys: dict[str, dict[str, str]] = {}
    for text in data.schema.foreign_keys:
        found = re.fullmatch(rf"(?s)({table})\.(.+?)=(({table})\..+)", text)
        assert found is not None
        keys.setdefault(found[1], {})[found[2]] = found[3]
        keys.setdefault(found[4], {})
    return keys


def _types(data: Data, columns: Encodings) -> dict[str, dict[str, str]]:
    """By place. A column has none if it is left out, is encoded in two ways or is in `type`."""
    encoded: dict[str, set[Any]] = defaultdict(set)
    for row in columns:
        encoded[row["column"]].add(row["type"])
    found: dict[tuple[str, str], set[str]] = defaultdict(set)
    for name, table in (*data.dataset.tables, ("labels", data.task.table)):
        own = table is data.dataset.nodes or table is data.task.table
        for column, place in places_of(data, name, table).items():
            if table.column_types.get(column) not in COLUMN_TYPES:
                kinds = encoded[f"{name}.{column}"] | (encoded[column] if own else set())
                found[place, column] |= kinds or {"unused"}
    types = defaultdict(dict, {k: dict(each.types) for k, each in data.config.tables.items()})
    for (place, column), kinds in found.items():
        if len(kinds) == 1 and kinds <= set(WRITTEN_TYPES):
            types[place].setdefault(column, *kinds)
    for place, each in types.items():
        if [*each.values()].count("number") > _MOST_NUMBERS:
            types[place] = {column: kind for column, kind in each.items() if kind != "number"}
    return types


def _one_or_several(names: Sequence[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else [*names]


def _escaped(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _escaped(each) for name, each in value.items()}
    return escaped(value) if isinstance(value, str) else [*map(escaped, value)]
