"""The events of a database: a table whose keys lead to the predicted one."""

from dataclasses import replace

import numpy as np

from hopstack.graph.assembly.database import assemble_nodes, ids_of_rows
from hopstack.graph.assembly.dating import (
    rows_pointed_to,
    times_in,
    with_inherited_dates,
    with_times,
)
from hopstack.graph.assembly.events.events import Events
from hopstack.graph.assembly.given import Tables
from hopstack.graph.data import Data
from hopstack.runtime.messages import InputError, counted, listed, muted_notes, note
from hopstack.schema.ids import locate
from hopstack.schema.keys import Database, Key
from hopstack.schema.roles import Roles
from hopstack.schema.times import NEVER, TIME


def read_keyed(given: Tables, roles: Roles, until: float) -> tuple[Data, Events]:
    """The database, and its events before a time. Those keep the columns that are ignored."""
    assert given.database is not None
    name, column = table_of_events(given.database, str(given.events_in))
    data = with_times(assemble_nodes(given, roles, until), given, roles, own_rows=False)
    main, schema = data.dataset.predicted, data.schema
    with muted_notes():
        primary = {table: tuple(columns) for table, columns in schema.primary_keys.items()}
        database = replace(given.database, keys=(), primary=primary).with_keys(schema.foreign_keys)
        database = with_inherited_dates(database.without_repeated_rows())
        keys = keys_from(database, name, main, column)
        rows = {name: np.arange(len(database.tables[name]))}
        for key in keys:
            rows[key.target] = np.append(rows_pointed_to(database, key).clip(-1), -1)[
                rows[key.table]
            ]
        ids = ids_of_rows(database, main, roles, given.of_nodes)
        nodes = np.append(locate(ids, data.dataset.nodes.ids, main)[0], -1)[rows[main]]
        nodes = nodes.astype(np.int32)
    tables = {each: database.tables[each] for each in rows}
    if TIME not in tables[name].names:
        raise InputError(
            f"The rows of {name!r} have no dates, and neither do the rows that they refer to. "
            "Name the column that says when each happened with `time`."
        )
    times = times_in(tables[name].frame, len(nodes))
    for each, table in tables.items():  # No row is earlier than one that it points to.
        theirs = np.append(times_in(table.frame, len(table)), NEVER)[rows[each]]
        times = np.where(theirs < NEVER, np.maximum(times, theirs), times)
    events = Events(nodes, times, tables, rows)
    events = events.take(np.flatnonzero(np.isfinite(times) & (times < until)))
    if not (roles.calendar or (events.nodes >= 0).any()):
        remedy = "Give `at` a later date" if until < np.inf else "Check `time` and `key`"
        raise InputError(f"No dated row of {name!r} is linked to a row of {main!r}. {remedy}.")
    if count := int(np.sum(events.nodes < 0)):
        text = f"Found {counted(count, 'row')} of {name!r} not linked to any row of {main!r}"
        note("repaired", f"{text}. Such rows do not count towards any outcome.", count)
    return data.changed(schema=replace(schema, events=given.events_in)), events


def table_of_events(database: Database, text: str) -> tuple[str, str | None]:
    """And the key that is named after it, as in transfers.sender."""
    aimed = None if text in database.tables else database.column(text)
    return aimed if aimed and database.columns_in(*aimed) else (database.require(text), None)


def keys_from(database: Database, name: str, main: str, column: str | None) -> list[Key]:
    """The first on a shortest way to each table. A `column` says by which key to reach `main`."""
    chosen = column and database.columns_in(name, column)
    found: list[Key] = []
    ends = {name}
    while ends:
        reached = {name, *(key.target for key in found)}
        keys = [key for key in database.keys if key.table in ends and key.target not in reached]
        ways = [key for key in keys if key.target == main]
        if column and ends == {name}:
            ways = [key for key in keys if key.columns == chosen]
            if not ways:
                raise InputError(
                    f"{name}.{column} is not a foreign key, so `events` cannot name it. Declare "
                    "it with `key`."
                )
            keys = [key for key in keys if key.target != main]
        if len(ways) > 1 and ends == {name}:
            raise InputError(
                f"The rows of {name!r} refer to {main!r} through "
                f"{listed(key.name for key in ways)}. Say whose events they are, as in "
                f"`events={ways[0].name!r}`."
            )
        if len(ways := [key for key in ways if _is_on_the_way(key, found, chosen)]) > 1:
            raise InputError(
                f"The rows of {name!r} are linked to {main!r} in several ways, through "
                f"{listed(key.name for key in ways)}. Drop all but one of those keys, as with "
                f"`key='{ways[-1].name}='`."
            )
        keys = [*ways, *(key for key in keys if key.target != main)]
        found += [
            key for k, key in enumerate(keys) if key.target not in (e.target for e in keys[:k])
        ]
        ends = {key.target for key in keys}
    if main not in (key.target for key in found):
        others = [key.table for key in database.keys if key.target == main and key.table != main]
        hint = f", such as {listed(dict.fromkeys(others), 'or')}," if others else ""
        raise InputError(
            f"No foreign keys connect {name!r} to {main!r}. Give `events` a table that refers to "
            f"it{hint} or add a key with `key`."
        )
    return found


def _is_on_the_way(key: Key, found: list[Key], chosen: object) -> bool:
    """Whether the way to it starts with the key of the `chosen` columns, if there are any."""
    while before := next((each for each in found if each.target == key.table), None):
        key = before
    return not chosen or key.columns == chosen
