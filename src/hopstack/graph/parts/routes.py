"""Whose each table's rows are. That is settled from their first rows, and checked on the sample."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple, Self

from hopstack.graph.assembly.configured import configured
from hopstack.graph.assembly.database import id_columns, keying, reached_from
from hopstack.graph.assembly.events.log import are_ends, id_column
from hopstack.graph.assembly.given import Tables
from hopstack.graph.assembly.linking import type_described
from hopstack.graph.assembly.placing import named_id
from hopstack.graph.data import Data
from hopstack.runtime.messages import muted_notes
from hopstack.schema.edge_columns import ends_of_two_types
from hopstack.schema.key_names import Naming, is_own_id, naming
from hopstack.schema.keys import Database, Key
from hopstack.schema.large_table import LargeTable, rows_in
from hopstack.schema.matching_ids import matching_id_column
from hopstack.schema.roles import Roles
from hopstack.schema.schema import TableSchema
from hopstack.schema.table import OnlyWholeError, Table

# A model learns from at least so many nodes, so the rows are never parted by a table with fewer.
FEWEST_NODES = 2000
_UNCLEAR = (
    "the first rows do not show which node each row belongs to (use `id` and `key` to say so)"
)


class Route(NamedTuple):
    """Some columns that name a row's node, or else the row of a `parent` whose node it shares.

    Attributes:
        why_not: What is wrong if another route leads the same row to another node.
        has_marks: Whether a cell such as NA names nothing.
    """

    columns: Sequence[str]
    parent: str | None = None
    parent_columns: Sequence[str] = ()
    why_not: str = ""
    has_marks: bool = False


@dataclass(frozen=True)
class Routes:
    """Tables are known by their places, as in `Tables.map`.

    Attributes:
        cut: The routes of each table that is cut, with parents before their children.
        shared: The tables that every part has whole, as it has that of the products.
        by: The table, or the log's column, whose nodes are kept whole.
        listing, ids: The table that puts the predicted nodes in order, and its columns of ids.
        keys: Those of a database that lead to a table that is cut.
    """

    cut: dict[str, list[Route]]
    shared: list[str]
    by: str
    listing: str | None
    ids: Sequence[str]
    keys: Sequence[Key] = ()

    @classmethod
    def of(cls, given: Tables, roles: Roles) -> Self:
        """Raises `OnlyWholeError` if some rows would belong to two nodes."""

        def apart(place: str, table: Table) -> Table:
            fitted = roles.schema.of_table(place) if roles.schema else None
            return replace(table, schema=TableSchema(table.names), fitted=fitted)

        with muted_notes():
            given, roles = configured(given, roles)
            given = given.map(apart)
            found = (cls._of_files if given.database is None else cls._of_database)(given, roles)
            if (labels := given.labels) is None:
                return found
            listing = places_of(given).get(found.listing or "")
            route = Route([_id_of(labels, listing, found.ids, roles)])
            return replace(found, cut=found.cut | {"labels": [route]})

    @classmethod
    def _of_files(cls, given: Tables, roles: Roles) -> Self:
        tables, cut, others = places_of(given), dict[str, list[Route]](), roles.other_types
        if (log := given.events) is not None:
            own = id_column(log, roles)
            others = [name for name in log.names if name != own]
            if roles.target or any(are_ends(own, name) for name in others):
                raise OnlyWholeError(_between(log))
            cut["events"] = [Route([own], has_marks=True)]
        for place, edges in ((k, t) for k, t in tables.items() if t in given.edges):
            kinds = [name for name in map(edges.find, roles.other_types) if name]
            if len(kinds) != 1 or roles.edge_type:
                raise OnlyWholeError(_between(edges))
            ends = ends_of_two_types(edges, kinds, roles, next(iter(given.nodes), None))
            cut[place] = [Route([name for name in ends if name not in kinds])]
        if not cut:
            raise OnlyWholeError("there is no table of events or edges")
        by, of_types = next(iter(cut.values()))[0].columns[0], replace(roles, other_kind=others)
        shared = [k for k, t in tables.items() if t in given.nodes and type_described(t, of_types)]
        nodes = [k for k, t in tables.items() if t in given.nodes and k not in shared]
        cut |= {k: [Route([_id_of(tables[k], None, [by], roles)])] for k in nodes}
        listing = next(iter(nodes), None)
        return cls(cut, shared, by, listing, cut[listing][0].columns if listing else [by])

    @classmethod
    def _of_database(cls, given: Tables, roles: Roles) -> Self:
        database, main, keyed = keying(given, roles)
        database = keyed(database)
        if not (roles.schema or roles.config.keys_settled):
            database = replace(database, keys=[*database.keys, *_named_keys(database, roles)])
        if not (ids := id_columns(database, main, roles, given.of_nodes)):
            raise OnlyWholeError(f"the rows of {main!r} have no ids")
        root = (roles.schema and roles.schema.parted_by) or _root(database, main, given, roles)
        own = ids if root == main else database.primary[root]
        names = [root]
        for name in names:
            names += dict.fromkeys(
                key.table for key in database.keys if key.target == name and key.table not in names
            )
        keys, cut = [k for k in database.keys if k.target in names], {_place(root): [Route(own)]}
        for key in keys:
            why_not = f"{key.name} links different {root!r}, unless `key='{key.name}='` drops it"
            direct = key.target == root and [*key.target_columns] == [*own]
            parent = None if direct else _place(key.target)
            route = Route(key.columns, parent, key.target_columns, why_not)
            if parent == _place(key.table) or {*key.columns} - {*database.tables[key.table].names}:
                raise OnlyWholeError(why_not)
            cut.setdefault(_place(key.table), []).append(route)
        parents = {k: [each.parent for each in routes if each.parent] for k, routes in cut.items()}
        try:
            cut = {place: cut[place] for place in TopologicalSorter(parents).static_order()}
        except CycleError:
            raise OnlyWholeError("some foreign keys form a cycle") from None
        shared = [_place(name) for name in reached_from(database, main) if name not in names]
        return cls(cut, shared, root, _place(main), ids, keys)

    def checked(self, sample: Data, given: Tables) -> Data:
        """The sample, whose schema now says which of its node types all the parts share."""
        schema, dataset = sample.schema, sample.dataset
        for place, (route, *_) in self.cut.items():
            roles = schema.tables[place].roles if place[:5] in ("nodes", "label") else {}
            if roles.get("id") not in (None, route.columns[0]):
                raise OnlyWholeError(_UNCLEAR)
        others = [*dataset.other_node_types]
        if (database := given.database) is None:
            shared = [name for name in others if name not in (schema.events, "earlier rows")]
        else:
            shared = [name for name in others if _place(name) not in self.cut]
            primary = {name: tuple(columns) for name, columns in schema.primary_keys.items()}
            used = replace(database, keys=(), primary=primary).with_keys(schema.foreign_keys).keys
            tables = {name for key in used for name in key[::2]}
            ours = {key for key in self.keys if key.table in tables}
            unread = {*map(_place, tables)} - {*self.cut, *self.shared}
            if unread or ours != {key for key in used if _place(key.target) in self.cut}:
                raise OnlyWholeError(_UNCLEAR)
        return sample.changed(schema=replace(schema, parted_by=self.by, shared=shared))


def places_of(given: Tables) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    given.map(tables.setdefault)
    return tables


def _place(table: str) -> str:
    return f"table {table.casefold()}"


def _between(table: Table) -> str:
    return f"the rows of {table.name} link the predicted nodes to each other"


def _id_of(table: Table, nodes: Table | None, called: Sequence[str], roles: Roles) -> str:
    """The column of a table beside the events that names the nodes."""
    found = (roles.id and table.find(roles.id)) or table.find(table.settled.roles.get("id") or "")
    if not found and nodes is not None:
        others = table.without(map(table.find, [*roles.label_and_group, *roles.time]))
        names = [nodes.noun, *called]
        found = matching_id_column(others, nodes.text(called[0]), names, repeats=True)
    return found or table.find(called[0]) or named_id(table, roles) or table.names[0]


def _named_keys(database: Database, roles: Roles) -> Iterable[Key]:
    """The first rows of a large table seldom hold the ids that another's name, so names decide."""
    taken = {(key.table, k) for key in (*database.keys, *database.label_keys) for k in key.columns}
    told = [database.column(database.sides(text)[0]) for text in roles.key]
    taken |= {(each[0], k) for each in told if each for k in database.columns_in(*each)}
    for target, ids in database.primary.items():
        is_large = isinstance(database.tables[target], LargeTable)
        if is_large and len(ids) == 1 and is_own_id(ids[0], target):
            for name, table in database.tables.items():
                free = (k for k in table.names if name != target and (name, k) not in taken)
                named = (k for k in free if naming(name, k, target, ids[0]) >= Naming.IN_PART)
                yield from (Key(name, (column,), target, ids) for column in named)


def _root(database: Database, main: str, given: Tables, roles: Roles) -> str:
    """Dated rows with labels, such as orders, stay with the largest table that they point to."""
    if given.has_log or given.labels is not None or not roles.time:
        return main
    parents = [key.target for key in database.keys if key.table == main]
    sizes = {name: rows_in(database.tables[name]) for name in parents if name in database.primary}
    many = [name for name, size in sizes.items() if size >= FEWEST_NODES and name != main]
    return max(many, key=lambda name: sizes[name], default=main)
