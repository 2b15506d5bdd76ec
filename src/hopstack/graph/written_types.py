"""The types that columns get after the leak check: from a config file, or from early rows."""

from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import polars as pl

from hopstack.graph.data import Data
from hopstack.graph.tables import EdgeType, FeatureTable
from hopstack.runtime.messages import InputError
from hopstack.schema.cells import as_numbers, without_marks
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.table import COLUMN_TYPES, RAW, Table

# The last two are categories, by the names that a summary gives them.
WRITTEN_TYPES = (*COLUMN_TYPES, "code", "boolean")

AnyTable = TypeVar("AnyTable", bound=FeatureTable)


def with_written_types(data: Data) -> Data:
    """Call it after the leak check, which passes over any column whose type is given."""
    sections, dataset = data.config.tables, data.dataset
    if not any(section.types for section in sections.values()):
        return data

    def typed(name: str, table: AnyTable) -> AnyTable:
        types = dict(table.column_types)
        for column, place in places_of(data, name, table).items():
            kind = sections[place].types.get(column) if place in sections else None
            if kind == "number" and types.get(column) not in COLUMN_TYPES:
                _check_numbers(table.columns[column], data.origin.tables[place], data.config.path)
            # Raw dates are read cell by cell, and one slip among them must not stop a refit.
            if kind and (kind, types.get(column)) != ("date", RAW):
                types[column] = types[column] if types.get(column) in COLUMN_TYPES else kind
        return replace(table, column_types=types)

    return data.with_task(table=typed("labels", data.task.table)).with_dataset(
        node_types={name: typed(name, each) for name, each in dataset.node_types.items()},
        edge_types={name: typed(name, each) for name, each in dataset.edge_types.items()},
    )


def with_guessed_types(table: AnyTable) -> AnyTable:
    """A dated table, whose text is raw, with the types that these rows alone suggest."""
    told = {name: each for name, each in table.column_types.items() if each in COLUMN_TYPES}
    texts = pl.DataFrame([each for each in table.columns if each.dtype == pl.String])
    # The rules have respelt these cells already.
    guessed = typed_columns(Table(texts, "", types=told, rules=()))
    columns = pl.DataFrame([guessed.get_column(c.name, default=c) for c in table.columns])
    return replace(table, columns=columns, column_types=told)


def _check_numbers(cells: pl.Series, table: str, config: Path) -> None:
    if cells.dtype != pl.String:
        return
    words = without_marks(cells).drop_nulls()
    if len(words) and not as_numbers(words).count():
        raise InputError(
            f"No cell of column {cells.name!r} is a number, although [tables.{table}.types] of "
            f"{config} says so. For example, it has {words[0][:40]!r}. Give it another type."
        )


def places_of(data: Data, name: str, table: FeatureTable) -> dict[str, str]:
    """For each column of a node type or an edge type, the place of the table that it came from."""
    called = data.origin.tables

    def distance(place: str) -> tuple[bool, bool]:
        other_sort = place.startswith("edges") != isinstance(table, EdgeType)
        return called[place].casefold() != name.casefold(), other_sort

    places = [k for k in called if not k.startswith("table ") or k == f"table {name.casefold()}"]
    nearest = {
        column: place
        for place in sorted(places, key=distance)[::-1]
        for column in data.schema.tables[place].names
    }
    return {column: nearest[column] for column in table.columns.columns if column in nearest}
