"""A config file's sections, applied to the tables that they name."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import polars as pl

from hopstack.graph.assembly.given import Tables
from hopstack.graph.written_types import WRITTEN_TYPES
from hopstack.options.config import TableConfig
from hopstack.runtime.messages import InputError, muted_notes, note, unknown_name
from hopstack.schema.cells import without_marks
from hopstack.schema.dates import Dates, guess_dates, numbers_as_dates
from hopstack.schema.key_guesses import with_primary_keys
from hopstack.schema.keys import Database
from hopstack.schema.roles import Roles
from hopstack.schema.schema import ColumnType, TableSchema
from hopstack.schema.table import Table

_GLANCE = 1000


def section_names(given: Tables) -> dict[str, str]:
    """What a config file calls each table, by its place.

    A file goes by the option that gave it, so that a flag can name another in its stead. Several
    files of one option go by their own names.
    """
    tables = _by_place(given)
    names = {f"table {k.casefold()}": k for k in (given.database.tables if given.database else ())}
    for place, table in tables.items():
        option = place.partition(" ")[0]
        own = (f"{option} 2" in tables or option == "features") and Path(table.name).exists()
        usual = "molecules" if given.about == "molecules" else place
        choices = (table.noun if own else usual, usual, f"{usual} file")
        taken = [name.casefold() for name in names.values()]
        names.setdefault(place, next((k for k in choices if k.casefold() not in taken), place))
    return names


def configured(given: Tables, roles: Roles) -> tuple[Tables, Roles]:
    """The config of the roles that it returns has its sections by place, and their exact names."""
    config, names, tables = roles.config, section_names(given), _by_place(given)
    if not (config.tables or config.keys_settled):
        return given, roles
    places = {k.casefold(): place for place, t in tables.items() for k in (t.noun, place)}
    places |= {name.casefold(): place for place, name in names.items()}
    sections: dict[str, TableConfig] = {}
    for name, section in config.tables.items():
        if _is_ignored(roles, name) and name.casefold() not in places:
            continue
        if (place := places.get(name.casefold())) is None:
            raise unknown_name(f"table for a section of {config.path} called", name, names.values())
        sections[place] = _checked(section, name, tables[place], place.startswith("table "), roles)

    def with_section(place: str, table: Table) -> Table:
        section = sections.get(place, TableConfig())
        named = {role: next(iter(found), None) for role, found in section.roles.items()}
        return replace(
            table, written=TableSchema(roles=named, columns=_column_types(section, table))
        )

    given = given.map(with_section)
    if given.database is not None:
        of_tables = {names[k]: each for k, each in sections.items() if k.startswith("table ")}
        given = replace(given, database=_with_keys(given.database, of_tables, roles))
    dates = [
        f"{names[place]}.{column}=date" if place.startswith("table ") else f"{column}=date"
        for place, section in sections.items()
        for column, kind in section.types.items()
        if kind == "date" and column not in section.formats
        if not _reads_as_dates(tables[place], column)
    ]
    return given, replace(
        roles, type=[*dates, *roles.type], config=replace(config, tables=sections)
    )


def warn_of_idle_roles(given: Tables, roles: Roles) -> None:
    """Of the sections' keys that no step asked for, once the tables have been assembled."""
    for place, table in _by_place(given).items():
        used = {*table.schema.roles, *table.known, *["id"] * place.startswith("table ")}
        for role, column in table.written.roles.items():
            if column and role not in used and not getattr(roles, role):
                key = f"{role.replace('_', '-')!r} of {table.name}"
                note(
                    "warning",
                    f"In {roles.config.path}, {key} has no effect for this kind of table.",
                )


def _by_place(given: Tables) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    given.map(tables.setdefault)
    return tables


def _is_ignored(roles: Roles, *names: str) -> bool:
    return bool({name.casefold() for name in names} & {name.casefold() for name in roles.ignore})


def _names_in(side: str) -> list[str]:
    """Each way in which `ignore` may name a part of one side of a key.

    >>> _names_in("items.shop,order")
    ['items', 'shop', 'order', 'items.shop', 'items.order']
    """
    table, _, columns = side.partition(".")
    parts = columns.split(",")
    return [table, *parts, *(f"{table}.{part}" for part in parts)]


def _checked(
    section: TableConfig, name: str, table: Table, of_database: bool, roles: Roles
) -> TableConfig:
    """With the table's own spelling of each column, and without those that are ignored."""
    place = f"[tables.{name}] of {roles.config.path}"

    def found(columns: Iterable[str]) -> dict[str, str]:
        wanted = [k for k in columns if not _is_ignored(roles, k, f"{name}.{k}")]
        if gone := [column for column in wanted if not table.find(column)]:
            raise unknown_name(f"column for {place} called", gone[0], table.names)
        return {column: table.require(column) for column in wanted}

    for kind in (kind for kind in section.types.values() if kind not in WRITTEN_TYPES):
        raise unknown_name(f"type in {place} called", kind, WRITTEN_TYPES)
    if section.keys and not of_database:
        raise InputError(f"{place} has foreign keys, which can be used only with a `database`.")
    named = {}
    for role, columns in section.roles.items():
        exact = [*found(columns).values()]
        if len(columns) > 1 and not (of_database and role == "id"):
            raise InputError(f"{role!r} in {place} takes one column.")
        if role in table.known and exact and exact != [table.known[role]]:
            raise InputError(
                f"The {role} of {table.name} comes from its file format, so it cannot be set in "
                f"{place}. Move {role!r} above the first [section]."
            )
        if len(exact) == len(columns):
            named[role] = exact
    keys = {
        columns: target
        for columns, target in section.keys.items()
        if not _is_ignored(roles, target, *_names_in(f"{name}.{columns}"), *_names_in(target))
    }
    types, formats = (
        {exact: each[column] for column, exact in found(each).items()}
        for each in (section.types, section.formats)
    )
    for column, form in formats.items():
        dates = _as_dates(table.frame.get_column(column).drop_nulls().head(_GLANCE), form)
        if dates is not None and dates.format != form:
            text = f"The dates in {table.place(column)} were read as {dates.format!r}"
            note("warning", f"{text}, and not as {form!r} in {place}.")
    return TableConfig(named, section.time, keys, types, formats)


def _with_keys(database: Database, sections: dict[str, TableConfig], roles: Roles) -> Database:
    """As if it declared the file's ids and keys."""
    ids = {name: tuple(each.roles["id"]) for name, each in sections.items() if "id" in each.roles}
    declared = () if roles.config.keys_settled else database.keys
    database = replace(database, primary={**database.primary, **ids}, keys=declared)
    written = [
        f"{name}.{columns}={target}"
        for name, section in sections.items()
        for columns, target in section.keys.items()
    ]
    if not written:
        return database
    aimed = with_primary_keys(database)
    try:
        keys = aimed.with_keys(aimed.pointing_at_one_row(written)).keys
    except InputError as error:
        raise InputError(f"A key in {roles.config.path} cannot be used. {error}") from error
    return replace(database, keys=keys)


def _column_types(section: TableConfig, table: Table) -> dict[str, ColumnType]:
    """Those that reading must know: of dates, and of what would else be taken for dates."""
    found = {name: ColumnType("date", form) for name, form in section.formats.items()}
    dating = {table.find(text.partition("=")[0]) for text in section.time}
    with muted_notes():
        for name, kind in section.types.items():
            if kind == "date" or name in dating:
                continue
            if name in found or numbers_as_dates(table.frame.get_column(name), name, None):
                found[name] = ColumnType("value" if kind == "number" else "text")
    return found


def _reads_as_dates(table: Table, column: str) -> bool:
    """Whether it does so unasked. If not, only the user can have written that type."""
    cells = table.frame.get_column(column)
    return cells.dtype.is_temporal() or _as_dates(cells) is not None


def _as_dates(cells: pl.Series, form: str | None = None) -> Dates | None:
    with muted_notes():
        return guess_dates(without_marks(cells), "", form) if cells.dtype == pl.String else None
