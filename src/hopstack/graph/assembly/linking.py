"""From lists of edges, and the tables of other node types, to a graph's edge types."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import polars as pl

from hopstack.graph.adjacency import build_adjacency
from hopstack.graph.assembly.edges import EdgeList
from hopstack.graph.assembly.node_tables import NodeTable, rows_of_nodes
from hopstack.graph.data import Data
from hopstack.graph.tables import EdgeType, NodeType
from hopstack.runtime.messages import InputError, counted, muted_notes, note
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import locate
from hopstack.schema.role_columns import ID_NAMES, column_called
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.table import Table, take_columns
from hopstack.schema.times import TIME
from hopstack.schema.words import plural, singular


def of_other_node_types(tables: Sequence[Table], roles: Roles) -> list[Table]:
    """The tables of nodes that describe a node type that is not predicted."""
    described = {table: found[0] for table in tables if (found := type_described(table, roles))}
    if tables and tables[0] in described and roles.task != "links":
        raise InputError(
            f"{tables[0].name} describes the other node type {described[tables[0]]!r}, but the "
            "first table of nodes is the one to predict. Give that one first."
        )
    if bare := [name for name in roles.other_types if name not in described.values()]:
        for table in (table for table in tables[1:] if table not in described):
            Guess.JOINED_BY_ID.say(file=table.name, node_type=bare[0])
    return [*described]


def check_whose_rows(
    tables: Sequence[Table], lists: Sequence[EdgeList], of_others: Sequence[Table], roles: Roles
) -> None:
    """Refuse to join a table to the predicted nodes if its plain `id` fits another type as well."""
    described = {found[0] for table in of_others if (found := type_described(table, roles))}

    def fit(ids: pl.Series, node_type: str | None) -> float:
        mentioned = pl.concat([ids.clear(), *_mentions(lists, node_type)]).unique()
        shared = int(ids.is_in(mentioned.implode()).sum())
        return shared / max(len(ids) + len(mentioned) - shared, 1)

    for table in tables[1:] if roles.schema is None else ():
        column = column_called(table, ID_NAMES)
        for name in (each for each in roles.other_types if column and each not in described):
            ids = table.text(str(column)).drop_nulls().unique()
            if 0 < fit(ids, name) >= fit(ids, None):
                raise InputError(
                    f"Cannot tell whether {table.name} describes {name!r} or the nodes of "
                    f"{tables[0].name}, since its column {column!r} could hold either. Rename "
                    f"that column to match the edges' column, such as {name!r}, and put it first."
                )


def _mentions(lists: Sequence[EdgeList], node_type: str | None) -> list[pl.Series]:
    ends = ((each, at) for each in lists for at in (0, 1) if each.node_types[at] == node_type)
    return [each.side(at).cast(pl.String) for each, at in ends]


def type_described(table: Table, roles: Roles) -> tuple[str, str] | None:
    """The other node type that a table of nodes describes, and its column of ids."""
    own = column_called(table, ID_NAMES)
    stem = PurePath(table.name).name.partition(".")[0]
    # The ending of "movies" does not say what its singular is.
    noun = plural if roles.follows(Rule.FILES_NAMED_BY_PLURAL) else singular
    for name in roles.other_types:
        if own and noun(stem) == noun(name):
            return name, own
        first = next(iter(table.without([table.index]).names), None)
        if first and own is None and singular(first) == singular(name):
            return name, first
    return None


def edge_types_of(
    lists: Sequence[EdgeList],
    own_ends: np.ndarray,
    tables: Sequence[Table],
    predicted: str,
    roles: Roles,
) -> tuple[dict[str, NodeType], list[EdgeType]]:
    """`own_ends` has the node of each of the lists' `own_ends`. `tables` are of other types."""
    mentions = {name: _mentions(lists, name) for name in roles.other_types}
    found: dict[str | None, np.ndarray] = {None: own_ends}
    node_types = {}
    for name, cells in mentions.items():
        if cells:
            describing = [
                table for table in tables if (type_described(table, roles) or [""])[0] == name
            ]
            nodes, found[name] = described_nodes(name, pl.concat(cells), describing, roles)
            first = next(each for each in lists if name in each.node_types)
            node_types[name] = replace(nodes, id_type=first.id_type(name))

    def next_ends(of: str | None, count: int) -> np.ndarray:
        taken, found[of] = np.split(found[of], [count])
        return taken

    edge_types = []
    for each in lists:
        count, (source, target) = len(each.ends) // 2, each.node_types
        if each.node_types == (None, None):
            starts, ends = next_ends(None, 2 * count).reshape(-1, 2).T
        else:
            starts, ends = next_ends(source, count), next_ends(target, count)
        symmetric = source == target and not roles.directed
        ends_of = source or predicted, target or predicted, starts, ends
        edge_type = EdgeType(
            each.name,
            *ends_of,
            each.weights,
            symmetric,
            columns=each.columns,
            column_types=each.column_types,
            negative=each.negative,
        )
        # A weight of 0 is no edge, but at a date it still is an event.
        if each.weights is not None and TIME not in each.columns:
            edge_type = edge_type.take(np.flatnonzero(each.weights))
        edge_types.append(edge_type)
    return node_types, edge_types


def with_edge_types(
    data: Data, predicted: str, node_types: Mapping[str, NodeType], added: Sequence[EdgeType]
) -> Data:
    """With these beside its own. The positive ones within the predicted type make its matrix."""
    dataset = data.dataset.with_edge_types(*added)
    matrix = dataset.matrix
    within = [e for e in dataset.edge_types.values() if e.source == e.target == predicted]
    within = [each for each in within if not each.negative]
    # Dated edges are read one by one, and never as a matrix.
    if within and not matrix.nnz and not any(TIME in each.columns for each in within):
        weighted = any(each.weights is not None for each in within)
        parts = [
            (e.starts, e.ends, np.ones(len(e)) if e.weights is None else e.weights) for e in within
        ]
        starts, ends, weights = map(np.concatenate, zip(*parts, strict=True))
        adds = Rule.REPEATS_ADD_UP in data.schema.rules
        matrix = build_adjacency(
            starts, ends, weights if weighted else None, len(dataset.nodes), dataset.directed, adds
        )
    return data.with_dataset(
        node_types={predicted: dataset.nodes, **dataset.other_node_types, **node_types},
        edge_types=dataset.edge_types,
        matrix=matrix,
        link_nearest=dataset.link_nearest and not dataset.edge_types,
    )


def without_guessed_edge_features(data: Data) -> Data:
    """As a plain graph, if all that made it more is edge columns that nobody asked for."""
    dataset, options = data.dataset, data.schema.options
    edges = data.schema.tables.get("edges")
    guessed = edges and edges.roles.get("features") and not (options.edge_type or options.time)
    single = len(dataset.edge_types) == len(dataset.node_types) == 1
    return data.with_dataset(edge_types={}) if guessed and single else data


def described_nodes(
    name: str, mentions: pl.Series, tables: Sequence[Table], roles: Roles
) -> tuple[NodeType, np.ndarray]:
    """The nodes of its tables and then those that only edges mention, and each mention's node."""
    ids, parts = pl.Series(dtype=pl.String), []
    plain = Roles(guess_label=False)
    for table in tables:
        column = (type_described(table, roles) or ("", None))[1]
        nodes = NodeTable.leading(roles.usable(table), replace(plain, id=column), None)
        with muted_notes():
            positions, strays = locate(nodes.ids, ids, table.name)
        ids = pl.concat([ids, strays.alias("")])
        parts.append((nodes.others, positions))
    positions, strays = locate(mentions, ids, f"the column {name!r}")
    if tables and len(strays):
        text = f"Added {counted(len(strays), 'node')} of {name!r} not listed in {tables[0].name}"
        note("repaired", f"{text}, such as {strays[0]!r}.", len(strays))
    listed, ids = len(ids), pl.concat([ids, strays.alias("")])
    frames = [take_columns(typed_columns(t), rows_of_nodes(at, len(ids))) for t, at in parts]
    columns = pl.DataFrame({column.name: column for frame in frames for column in frame})
    types = {column: told for table, _ in parts for column, told in table.types.items()}
    return NodeType(ids, columns=columns, column_types=types, listed=listed), positions
