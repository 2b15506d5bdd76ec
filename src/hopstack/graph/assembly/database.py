"""A database as a graph: rows are nodes, and foreign keys are edge types."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs

from hopstack.graph.assembly.dating import keyed_by_the_past, rows_pointed_to
from hopstack.graph.assembly.files import assemble_files
from hopstack.graph.assembly.given import Tables
from hopstack.graph.assembly.linking import with_edge_types
from hopstack.graph.data import Data
from hopstack.graph.origin import ROW_NUMBERS, id_type_of
from hopstack.graph.tables import EdgeType, NodeType, row_numbers
from hopstack.runtime.messages import InputError, listed, muted_notes, note, unknown_name
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import locate
from hopstack.schema.key_guesses import guessed_keys, possible_keys, with_primary_keys
from hopstack.schema.keys import Database, Key
from hopstack.schema.role_columns import usual_label
from hopstack.schema.roles import Roles
from hopstack.schema.schema import Schema
from hopstack.schema.table import Table
from hopstack.schema.words import is_named_after, words

# The column that holds ids of several parts, or the rows' numbers.
_MADE_IDS = "(id)"


def assemble_nodes(given: Tables, roles: Roles, cutoff: float | None = None) -> Data:
    """One graph, from a database or else from tables of nodes and edges.

    With a `cutoff` the tables are dated, and keys are guessed from the rows before it.
    """
    if given.database is None:
        return assemble_files(given, roles)
    of_edges = [] if roles.task == "links" else ["target", "weight"]
    roles.warn_if_given(
        ["source", *of_edges, "edge_type"], "a database's edges come from its foreign keys"
    )
    database, main, keyed = keying(given, roles)
    if cutoff is not None and roles.schema and roles.schema.table:
        cutoff = np.inf  # Nothing is guessed.
    database = keyed(database) if cutoff is None else keyed_by_the_past(database, keyed, cutoff)
    database = database.without_repeated_rows()
    naming, table = id_columns(database, main, roles, given.of_nodes), database.tables[main]
    ids = ids_of_rows(database, main, roles, given.of_nodes)
    reached = _reached(database, main, roles)
    keys = [key for key in database.keys if key.table in reached]
    junctions = [name for name in reached if name != main and _is_junction(name, keys)]
    graph = _own_graph(database, main, ids, roles, given)

    # For each table, the node that each of its rows became.
    with muted_notes():
        nodes, node_types = {main: locate(ids, graph.ids, main)[0]}, {}
    if len(naming) > 1:
        parts = pl.DataFrame({"id": ids, "parts": _id_parts(table, naming)})
        graph = graph.changed(origin=replace(graph.origin, id_parts=parts.unique("id")))
    for name in reached[1:]:
        if name not in junctions:
            node_types[name], nodes[name] = _node_type(database, name)
    edge_types = [_joining(database, name, nodes) for name in junctions]
    for key in (key for key in keys if key.table not in junctions):
        ends = _ends(database, key, nodes)
        plain = any(is_named_after(column, key.target) for column in key.columns)
        noun = None if plain else words(key.columns[0])
        edge_type = EdgeType(key.name, key.table, key.target, nodes[key.table], ends, noun=noun)
        edge_types.append(edge_type.take(np.flatnonzero(ends >= 0)))
    schema = replace(
        graph.schema,
        table=main,
        foreign_keys=[key.text for key in keys],
        primary_keys={
            name: [*database.primary[name]] for name in reached if name in database.primary
        },
    )
    return with_edge_types(graph.changed(schema=schema), main, node_types, edge_types)


def keying(given: Tables, roles: Roles) -> tuple[Database, str, Callable[[Database], Database]]:
    """The database as the options leave it, its predicted table, and what gives it its keys."""
    assert given.database is not None
    database = _as_told(given.database, roles)
    main = _predicted_table(database, given.predicted, roles)
    if roles.schema and roles.schema.table:
        return (
            database,
            main,
            partial(_keyed_as_fitted, main=main, roles=roles, schema=roles.schema),
        )
    if roles.key:
        roles = replace(roles, key=with_primary_keys(database).pointing_at_one_row(roles.key))
    return database, main, partial(_keyed, main=main, roles=roles, guess_label=given.labels is None)


def _as_told(database: Database, roles: Roles) -> Database:
    """With `ignore` and `type` applied to every table. Either may name a column as TABLE.COL."""
    tables = dict(database.tables)
    for name in [*roles.ignore, *roles.fitted.ignore]:
        found = _columns_called(database, name)
        if not found and (table := database.find(name) or "").casefold() == name.casefold():
            tables.pop(table, None)
        elif not (found or name in roles.fitted.ignore or database.holds_labels(name)):
            raise unknown_name("table or column to ignore called", name, database.tables)
        for table, column in found:
            tables[table] = tables[table].without([column]) if table in tables else tables[table]
    for name, kind in (Roles(**vars(roles.fitted)).types | roles.types).items():
        if not (found := _columns_called(database, name)) and name in roles.types:
            columns = {column: 0 for table in tables.values() for column in table.names}
            raise unknown_name("column for `type` called", name, columns)
        for table, column in (pair for pair in found if pair[0] in tables):
            tables[table] = replace(tables[table], types={**tables[table].types, column: kind})

    def stands(table: str, columns: Sequence[str]) -> bool:
        """A part of a key may be another table's column, as TABLE.COL."""
        left = replace(database, tables=tables)
        return table in tables and all(left.columns_in(table, k) == (k,) for k in columns)

    keys = [k for k in database.keys if stands(k.table, k.columns) and stands(*k[2:])]
    primary = {name: key for name, key in database.primary.items() if stands(name, key)}
    return replace(database, tables=tables, keys=keys, primary=primary)


def _columns_called(database: Database, name: str) -> list[tuple[str, str]]:
    within = database.column(name)
    wanted = [within] if within else [(table, name) for table in database.tables]
    return [
        (table, found) for table, each in wanted if (found := database.tables[table].find(each))
    ]


def _predicted_table(database: Database, wanted: str | None, roles: Roles) -> str:
    if roles.schema and (fitted := roles.schema.table):
        if (found := database.find(fitted)) is None:
            raise _gone(f"the table {fitted!r}", database)
        if wanted is not None and database.find(wanted) != found:
            raise InputError(f"The model predicts {fitted!r}, not {wanted!r}. Leave out `nodes`.")
        return found
    if wanted is not None:
        if database.find(wanted) is None and wanted in roles.ignore:
            raise InputError(f"{wanted!r} is the table to predict, so `ignore` cannot name it.")
        return database.require(wanted)
    holders = [name for name, t in database.tables.items() if roles.label and t.find(roles.label)]
    if len(holders) != 1:
        raise InputError(
            f"Name the table to predict with `nodes`: {listed(holders or database.tables, 'or')}."
        )
    Guess.TABLE.say(table=holders[0])
    return holders[0]


def _keyed(database: Database, main: str, roles: Roles, guess_label: bool) -> Database:
    """A label is never a link, though it may be a key."""
    table = database.tables[main]
    names = [table.find(name) for name in roles.label_names]
    if guess_label and roles.guess_label and not names:
        names = [usual_label(table)]
    labels = [(main, name) for name in names if name]
    guess = None if roles.config.keys_settled else guessed_keys
    database = with_primary_keys(database).with_keys(roles.key, guess, labels)
    for key in database.label_keys:
        Guess.LABEL_IS_KEY.say(key=key.name, target=key.target)

    def place(key: Key) -> tuple[str, int, str]:
        names = database.tables[key.table].names
        return key.table, next((names.index(k) for k in key.columns if k in names), 0), key.target

    # The same keys give the same model, however they were found, and however often declared.
    return replace(database, keys=sorted(dict.fromkeys(database.keys), key=place))


def _keyed_as_fitted(database: Database, main: str, roles: Roles, schema: Schema) -> Database:
    """Nothing is guessed again, since other rows could lead to other guesses."""
    if roles.key:
        note(
            "warning", "`key` has no effect, since a model keeps the keys that it was fitted with."
        )
    keys, primary = schema.foreign_keys, {}
    for name, columns in schema.primary_keys.items():
        if (table := database.find(name)) is None:
            raise _gone(f"the table {name!r}", database)
        found = [database.tables[table].find(column) for column in columns]
        if all(found):
            primary[table] = tuple(map(str, found))
        elif table == main and not roles.id:
            raise _gone(f"the id {listed(columns)} of {name!r}", database)
    database = replace(database, keys=(), primary=primary)
    for side in (side for key in keys for side in database.sides(key)):
        _check_still_there(database, side)
    return database.with_keys(keys)


def _check_still_there(database: Database, side: str) -> None:
    if (found := database.column(side)) is None:
        raise _gone(f"the table {side.rpartition('.')[0]!r}", database)
    if not database.columns_in(*found):
        raise _gone(f"the column {side!r}", database)


def _gone(what: str, database: Database) -> InputError:
    return InputError(
        f"The model was fitted with {what}, which {database.name} lacks. Put it back, even if it "
        "is empty, or fit again."
    )


def reached_from(database: Database, main: str) -> list[str]:
    """The tables that keys lead to, the nearest first."""
    found = [main]
    for name in found:
        ends = [end for key in database.keys if name in key[::2] for end in key[::2]]
        found += [end for end in dict.fromkeys(ends) if end not in found]
    return found


def _reached(database: Database, main: str, roles: Roles) -> list[str]:
    found, of_labels = reached_from(database, main), [key.target for key in database.label_keys]
    apart = [name for name in database.tables if name not in (*found, *of_labels)]
    # A model keeps the keys of its fit.
    if apart and roles.schema is None and not roles.config.keys_settled:
        Guess.NOT_LINKED.say(len(apart), tables=listed(apart), table=main)
        labels = [(main, name) for name in roles.label_names]
        if keys := [k for k in possible_keys(database, found, apart) if not k.touches(labels)]:
            key = keys[0]
            Guess.POSSIBLE_KEY.say(key=key.name, target=key.target, text=f"{key.name}={key.target}")
    return found


def _is_junction(name: str, keys: Sequence[Key]) -> bool:
    """Two keys, and nothing points to it: each of its rows is an edge."""
    return sum(k.table == name for k in keys) == 2 and all(key.target != name for key in keys)


def ids_of_rows(database: Database, main: str, roles: Roles, beside: Sequence[Table]) -> pl.Series:
    naming = id_columns(database, main, roles, beside)
    return database.cells(main, naming) if naming else row_numbers(len(database.tables[main]))


def id_columns(
    database: Database, main: str, roles: Roles, beside: Sequence[Table]
) -> Sequence[str]:
    """`id` may name a column of only the tables `beside` the database, such as the labels."""
    table = database.tables[main]
    named = roles.id or roles.fitted.id
    if named and not table.find(named):
        as_fitted = named == roles.fitted.id and table.fitted and named not in table.fitted.names
        named = None if as_fitted or any(each.find(named) for each in beside) else named
    return [table.require(named)] if named else database.primary.get(main, ())


def _id_parts(table: Table, columns: Sequence[str]) -> pl.Series:
    """A struct, with text for any type that an id of one column would not keep either."""
    parts = table.frame[list(columns)]
    others = parts.drop(cs.integer(), cs.float(), cs.boolean(), cs.date(), cs.datetime()).columns
    return parts.with_columns(map(table.text, others)).to_struct()


def _key_columns(database: Database, name: str) -> list[str]:
    """Those that say which row it is or links to. A part of a composite id stays a feature."""
    primary = database.primary.get(name, ())
    linking = [column for key in database.keys if key.table == name for column in key.columns]
    return [*linking, *(primary if len(primary) == 1 else ())]


def _own_graph(database: Database, main: str, ids: pl.Series, roles: Roles, more: Tables) -> Data:
    table = database.tables[main]
    spoken_for = {table.find(name) for name in (*roles.label_and_group, *roles.linking_columns)}
    name = ids.name if ids.name in table.names and ids.equals(table.text(ids.name)) else _MADE_IDS
    own = table.frame.get_column(name) if name in table.names else ids.alias(name)
    table = table.without(set(_key_columns(database, main)) - spoken_for).with_columns([own])
    table = replace(table, known={"id": name})
    # What they say has been applied to the database, or is about edge tables.
    done: dict[str, Any] = dict.fromkeys(
        ("id", "source", "target", "weight", "edge_type", "smiles")
    )
    done |= {"ignore": (), "type": ()}
    alone = replace(roles, **done, schema=roles.schema and roles.schema.with_options(**done))

    def with_named_ids(_: str, other: Table) -> Table:
        found = (named := roles.id or roles.fitted.id) and other.find(named)
        return replace(other, known={**other.known, "id": found}) if found else other

    own_tables = replace(more, database=None, predicted=main).map(with_named_ids)
    own_tables = replace(own_tables, nodes=[table])
    graph = assemble_files(own_tables, alone, [*database.tables])
    if name != _MADE_IDS:
        return graph
    key = database.primary.get(main)
    place = f"{listed(key)} of {table.name}" if key else ROW_NUMBERS.ids
    return graph.changed(origin=replace(graph.origin, ids=place))


def _node_type(database: Database, name: str) -> tuple[NodeType, np.ndarray]:
    """Each row is a node. One with no key of its own is known by the rows that it points to."""
    table, used = database.tables[name], _key_columns(database, name)
    if not (naming := database.primary.get(name) or used):  # A lookup table, which is pointed to.
        naming = used = next([*key[3]] for key in database.keys if key.target == name)
    cells = database.cells(name, naming).fill_null("").to_frame("id")
    repeat = pl.int_range(pl.len()).over("id")
    numbered = pl.when(repeat > 0).then(pl.format("{}#{}", "id", repeat)).otherwise("id")
    ids = (
        cells["id"] if cells["id"].n_unique() == len(table) else cells.select(numbered).to_series()
    )
    types = {column: kind for column, kind in table.types.items() if column not in used}
    id_type = id_type_of(table.frame[naming[0]]) if len(naming) == 1 else "text"
    nodes = NodeType(ids, id_type=id_type, columns=typed_columns(table, used), column_types=types)
    return nodes, np.arange(len(table), dtype=np.int32)


def _ends(database: Database, key: Key, nodes: dict[str, np.ndarray]) -> np.ndarray:
    """The node that each row's key names, or −1."""
    database.check_ends(key)
    return np.append(nodes[key.target], [-1, -1]).astype(np.int32)[rows_pointed_to(database, key)]


def _joining(database: Database, name: str, nodes: dict[str, np.ndarray]) -> EdgeType:
    first, second = (key for key in database.keys if key.table == name)
    starts, ends = (_ends(database, key, nodes) for key in (first, second))
    table = database.tables[name]
    columns = typed_columns(table, _key_columns(database, name))
    edge_type = EdgeType(
        name,
        first.target,
        second.target,
        starts,
        ends,
        columns=columns,
        column_types=table.types_of(columns),
    )
    return edge_type.take(np.flatnonzero((starts >= 0) & (ends >= 0)))
