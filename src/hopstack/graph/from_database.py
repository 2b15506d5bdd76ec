"""A database as a graph: rows are nodes, and foreign keys are relations."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hopstack.graph.assemble import Tables, assemble_graph
from hopstack.graph.dating import before, with_inherited_dates
from hopstack.graph.fields import GraphFields, row_numbers
from hopstack.graph.linking import with_relations
from hopstack.graph.relations import Kind, Relation
from hopstack.messages import InputError, counted, listed, muted_notes, note, unknown_name
from hopstack.tables.guesses import Guess
from hopstack.tables.ids import locate
from hopstack.tables.keys import Database, Key
from hopstack.tables.roles import Roles
from hopstack.tables.table import Table
from hopstack.tables.words import singular, words


def database_of_frames(frames: Mapping[str, Any]) -> Database:
    tables = {str(name): Table.from_frame(each, f"table {name!r}") for name, each in frames.items()}
    return Database("the database", tables)


def assemble_database(
    database: Database,
    predicted: str | None,
    roles: Roles,
    more: Tables,
    cutoff: float | None = None,
) -> GraphFields:
    """The graph of the table that is `predicted`. `more` has its labels or features, if apart.

    With a `cutoff` the tables are dated, and keys are guessed from the rows before it.
    """
    roles.warn_if_given(
        ["source", "target", "weight", "edge_type"], "a database has keys for edges"
    )
    database, roles = _as_told(database, roles)
    main = _predicted_table(database, predicted or roles.remembered.get("table"), roles)
    if cutoff is None:
        database = _keyed(database, main, roles)
    else:
        with muted_notes():  # It takes keys to tell which rows are early.
            tables = with_inherited_dates(_keyed(database, main, roles)).tables
        early = _keyed(before(replace(database, tables=tables), cutoff), main, roles)
        database = with_inherited_dates(replace(early, tables=database.tables))
    ids, reached = _ids(database, main, roles), _reached(database, main)
    keys = [key for key in database.keys if key.table in reached]
    junctions = [name for name in reached if name != main and _is_junction(name, keys)]
    graph = _own_graph(database, main, ids, roles, more)

    # For each table, the node that each of its rows became.
    with muted_notes():
        nodes, kinds = {main: locate(ids, graph.ids, main)[0]}, {}
    for name in reached[1:]:
        if name not in junctions:
            kinds[name], nodes[name] = _kind(database, name)
    relations = [_joining(database, name, nodes) for name in junctions]
    for key in (key for key in keys if key.table not in junctions):
        ends = _ends(database, key, nodes)
        noun = None if singular(key.columns[0]) == singular(key.target) else words(key.columns[0])
        relation = Relation(key.name, key.table, key.target, nodes[key.table], ends, noun=noun)
        relations.append(relation.take(np.flatnonzero(ends >= 0)))
    written = [f"{key.name}={key.target}.{','.join(key.target_columns)}" for key in keys]
    reading = {"table": main, "keys": written, "ignore_all": roles.remembered.get("ignore_all", [])}
    graph = replace(graph, reading=graph.reading | reading)
    return with_relations(graph, main, kinds, relations)


def _as_told(database: Database, roles: Roles) -> tuple[Database, Roles]:
    """With --ignore and --type applied to every table. Either may name a column as TABLE.COL."""
    tables = dict(database.tables)
    earlier = roles.remembered.get("ignore_all", [])
    for name in [*roles.ignore, *earlier]:
        found = _columns_called(database, name)
        if name in tables and not found:
            del tables[name]
        elif not found and name not in earlier:
            raise unknown_name("table or column to ignore called", name, database.tables)
        for table, column in found:
            tables[table] = tables[table].without([column]) if table in tables else tables[table]
    recalled = replace(roles, type=[*roles.remembered.get("type", ()), *roles.type])
    for name, kind in recalled.types.items():
        if not (found := _columns_called(database, name)) and name in roles.types:
            raise unknown_name("column for --type called", name, [])
        for table, column in (pair for pair in found if pair[0] in tables):
            tables[table] = replace(tables[table], types={**tables[table].types, column: kind})

    def stands(table: str, columns: Sequence[str]) -> bool:
        return table in tables and set(columns) <= set(tables[table].names)

    keys = [k for k in database.keys if stands(k.table, k.columns) and stands(*k[2:])]
    primary = {name: key for name, key in database.primary.items() if stands(name, key)}
    remembered = {"ignore": [], **roles.remembered, "type": recalled.type}
    remembered["ignore_all"] = [*dict.fromkeys([*roles.ignore, *earlier])]
    database = replace(database, tables=tables, keys=keys, primary=primary)
    return database, replace(roles, ignore=(), type=(), remembered=remembered)


def _columns_called(database: Database, name: str) -> list[tuple[str, str]]:
    within = database.column(name)
    wanted = [within] if within else [(table, name) for table in database.tables]
    return [
        (table, found) for table, each in wanted if (found := database.tables[table].find(each))
    ]


def _predicted_table(database: Database, wanted: str | None, roles: Roles) -> str:
    if wanted is not None:
        return database.require(wanted)
    holders = [name for name, t in database.tables.items() if roles.label and t.find(roles.label)]
    if len(holders) != 1:
        raise InputError(
            f"Name the table to predict with --nodes: {listed(holders or database.tables, 'or')}."
        )
    Guess.TABLE.say(table=holders[0])
    return holders[0]


def _keyed(database: Database, main: str, roles: Roles) -> Database:
    """A model keeps the keys of its fit. A label is never a link, though it may be a key."""
    database = database.with_primary_keys()
    if (earlier := roles.remembered.get("keys")) is not None:
        for text in earlier:
            _check_still_there(database, text)
        database = replace(database, keys=()).with_keys(earlier, guess=False)
    else:
        labels = filter(None, map(database.tables[main].find, roles.label_names))
        database = database.with_keys([*roles.key, *(f"{main}.{x}=" for x in labels)], guess=True)
    return database


def _check_still_there(database: Database, key: str) -> None:
    for side in key.rpartition("=")[::2]:
        table, columns = database.column(side) or (None, "")
        found = database.tables[table] if table else None
        if found is None or not (found.find(columns) or all(map(found.find, columns.split(",")))):
            gone = f"the column {side!r}" if table else f"the table {side.rpartition('.')[0]!r}"
            raise InputError(
                f"The model was fitted with {gone}, which {database.name} lacks. Put it back, even "
                "if it is empty, or fit again."
            )


def _reached(database: Database, main: str) -> list[str]:
    """The tables that keys lead to, the nearest first."""
    found = [main]
    for name in found:
        ends = [end for key in database.keys if name in key[::2] for end in key[::2]]
        found += [end for end in dict.fromkeys(ends) if end not in found]
    if apart := [name for name in database.tables if name not in found]:
        Guess.NOT_LINKED.say(len(apart), tables=listed(apart), table=main)
    return found


def _is_junction(name: str, keys: Sequence[Key]) -> bool:
    """Two keys, and nothing points to it: each of its rows is an edge."""
    return sum(k.table == name for k in keys) == 2 and all(key.target != name for key in keys)


def _ids(database: Database, main: str, roles: Roles) -> pl.Series:
    table = database.tables[main]
    named = roles.id or roles.remembered.get("id")
    columns = [table.require(named)] if named else database.primary.get(main)
    return database.cells(main, columns) if columns else row_numbers(len(table))


def _key_columns(database: Database, name: str) -> list[str]:
    """Those that say which row it is or links to. A part of a composite id may still be a trait."""
    primary = database.primary.get(name, ())
    linking = [column for key in database.keys if key.table == name for column in key.columns]
    return [*linking, *(primary if len(primary) == 1 else ())]


def _own_graph(
    database: Database, main: str, ids: pl.Series, roles: Roles, more: Tables
) -> GraphFields:
    table = database.tables[main]
    spoken_for = {table.find(name) for name in (*roles.label_and_group, *roles.linking_columns)}
    name = ids.name if ids.name in table.names and ids.equals(table.text(ids.name)) else "(id)"
    own = table.frame.get_column(name) if name in table.names else ids.alias(name)
    table = table.without(set(_key_columns(database, main)) - spoken_for).with_columns([own])
    table = replace(table, known={"id": name})
    earlier = {k: v for k, v in roles.remembered.items() if k not in ("ignore_all", "type")}
    alone = replace(roles, id=None, source=None, target=None, weight=None, edge_type=None)
    alone = replace(alone, remembered=earlier if "table" in earlier else {})
    graph = assemble_graph(replace(more, nodes=[table], kind=main), alone)
    told = {"type": roles.remembered["type"]} | ({"id": roles.id} if roles.id else {})
    return replace(graph, reading=graph.reading | told)


def _kind(database: Database, name: str) -> tuple[Kind, np.ndarray]:
    """Each row is a node. One with no key of its own is known by the rows that it points to."""
    table, used = database.tables[name], _key_columns(database, name)
    naming = database.primary.get(name) or used
    cells = database.cells(name, naming).fill_null("").to_frame("id")
    repeat = pl.int_range(pl.len()).over("id")
    numbered = pl.when(repeat > 0).then(pl.format("{}#{}", "id", repeat)).otherwise("id")
    ids = (
        cells["id"] if cells["id"].n_unique() == len(table) else cells.select(numbered).to_series()
    )
    types = {column: kind for column, kind in table.types.items() if column not in used}
    return Kind(ids, table.typed_columns(used), None, types), np.arange(len(table), dtype=np.int32)


def _ends(database: Database, key: Key, nodes: dict[str, np.ndarray]) -> np.ndarray:
    """The node that each row's key names, or −1."""
    cells, theirs = database.cells(key.table, key.columns), database.cells(*key[2:])
    rows, given = (
        (theirs.is_first_distinct() & theirs.is_not_null()).arg_true(),
        cells.is_not_null(),
    )
    found, strays = locate(cells.drop_nulls(), theirs.gather(rows), key.name)
    if dangling := int(np.sum(found >= len(rows))):
        note(
            "warning" if dangling > len(found) / 2 else "repaired",
            f"Left out {counted(dangling, 'link')} of {key.name} to no row of {key.target}, such "
            f"as {strays[0]!r}.",
            dangling,
        )
    ends = np.full(len(cells), -1, np.int32)
    ends[given.to_numpy()] = np.append(nodes[key.target][rows], -1)[found.clip(max=len(rows))]
    return ends


def _joining(database: Database, name: str, nodes: dict[str, np.ndarray]) -> Relation:
    first, second = (key for key in database.keys if key.table == name)
    starts, ends = (_ends(database, key, nodes) for key in (first, second))
    columns = database.tables[name].typed_columns(_key_columns(database, name))
    relation = Relation(name, first.target, second.target, starts, ends, columns=columns)
    return relation.take(np.flatnonzero((starts >= 0) & (ends >= 0)))
