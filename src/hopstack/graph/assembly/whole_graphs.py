"""Build many graphs from tables in which a column says which graph each row is part of."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.graph.adjacency import build_adjacency
from hopstack.graph.assembly.edges import EdgeList
from hopstack.graph.assembly.files import padded
from hopstack.graph.assembly.given import Tables
from hopstack.graph.assembly.label_column import read_supervision
from hopstack.graph.assembly.matched_nodes import check_missing_ends
from hopstack.graph.assembly.node_tables import one_row_each
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import WholeGraphs
from hopstack.graph.origin import Origin, id_type_of
from hopstack.graph.tables import NodeType, row_numbers
from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError, counted, listed, muted_notes, note_left_out
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.guesses import ONLY_LABELS, Guess
from hopstack.schema.ids import distinct_rows, locate, positions_in, required_ids, sample_of
from hopstack.schema.role_columns import graph_id_column, id_column
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.stacking import stacked, stacked_if_alike
from hopstack.schema.table import Table, take_columns


def assemble_graphs(given: Tables, roles: Roles) -> Data:
    """The graphs in the order of the label table, then the others as they first appear."""
    node_tables, graph_labels, features = given.nodes, given.labels, given.features
    if isinstance(features, Table) or (features is not None and features.ids is not None):
        raise InputError(
            f"{features.name} does not say which graph a node is part of. Give the features as "
            "columns of a node table, or as .npy or .npz with a row for each of its rows."
        )
    edges = stacked(given.edges, " and ".join(table.name for table in given.edges))
    others = [*node_tables, *([] if graph_labels is None else [graph_labels])]
    roles = roles.recalling([edges], others)
    roles.check([edges], others)
    nodes = _as_one(stacked_if_alike([roles.usable(table) for table in node_tables]), roles)
    edge_graph = graph_id_column(edges, roles.graph_id)
    edge_list = EdgeList.from_table(edges, roles, nodes, edge_graph, whole_graphs=True)
    column: str | None
    if nodes is None:
        edge_graph = _graph_column(edges, roles)
        nodes = Table(pl.DataFrame(schema={"id": pl.String, "graph": pl.String}), edges.name)
        node_graph, column = "graph", "id"
    else:
        node_graph = _graph_column(nodes, roles)
        column = id_column(nodes.without([node_graph]), roles.id, edge_list.sample())
    ids = row_numbers(len(nodes)) if column is None else required_ids(nodes, column)
    if features is not None:
        features.check_aligned(nodes, ids)

    # A node is a pair of numbers, its graph's and its id's, packed into one key.
    owners = required_ids(nodes, node_graph)
    graph_ids, names = owners.unique(maintain_order=True), ids.unique(maintain_order=True)
    keys = _packed(positions_in(owners, graph_ids), positions_in(ids, names))
    rows = distinct_rows(nodes, keys, ids)
    nodes, keys = nodes.take(rows), keys.gather(rows)
    end_names, new_names = locate(edge_list.ends, names, edges.name)
    names = pl.concat([names, new_names])
    if edge_graph is not None:
        edge_owners = required_ids(edge_list.table, edge_graph)
        end_graphs, new_graphs = locate(edge_owners, graph_ids, edges.name)
        graph_ids = pl.concat([graph_ids, new_graphs])
    else:
        end_graphs = _graphs_of_edges(edge_list, end_names, keys, node_graph)
    end_keys = _packed(np.repeat(end_graphs, 2), end_names)
    keys = pl.concat([keys, end_keys]).unique(maintain_order=True)
    if keys.is_empty():
        raise InputError(f"{edges.name} has no rows, so there are no graphs. Check the file.")
    positions = positions_in(end_keys, keys)
    graph_of, name_of = np.divmod(keys.to_numpy(), 1 << 32)
    if len(keys) > len(nodes) > 0:
        added = names.gather(name_of[len(nodes) :])
        check_missing_ends(edge_list, nodes, column, positions, added, len(nodes))

    among_nodes = graph_labels is None
    if graph_labels is None:
        graph_labels = _labels_among_nodes(nodes, node_graph, roles)
        roles = replace(roles, guess_label=False)
    table, labelled = _rows_of_graphs(roles.usable(graph_labels), graph_ids, roles)
    supervising = read_supervision(table, roles)
    held = supervising.columns
    if unused := table.without([*held, table.index]).names:
        Guess.UNUSED.say(names=listed(unused), file=table.name, why=ONLY_LABELS)

    graph_order = np.concatenate([labelled, np.setdiff1d(np.arange(len(graph_ids)), labelled)])
    graph_of = graph_order.argsort()[graph_of]
    order = graph_of.argsort(kind="stable")
    positions = order.argsort()[positions]
    copies = [nodes.find(name) for name in held if name and (table.has_header or among_nodes)]
    columns = typed_columns(nodes, [column, node_graph, *copies])
    own = NodeType(
        names.gather(name_of[order]).alias("id"),
        columns=take_columns(columns, padded(np.arange(len(nodes)), len(keys))[order]),
        features=None if features is None else features.take(padded(rows, len(keys))[order]),
        column_types=nodes.types_of(columns),
    )
    matrix = build_adjacency(
        positions[0::2],
        positions[1::2],
        edge_list.weights,
        len(keys),
        roles.directed,
        roles.follows(Rule.REPEATS_ADD_UP),
    )
    graphs = WholeGraphs(np.append(0, np.bincount(graph_of).cumsum()))
    ids = graph_ids.gather(graph_order).alias("id")
    owning, owner = (nodes, node_graph) if len(nodes) else (edges, str(edge_graph))
    return Data(
        Dataset({"node": own}, matrix, directed=roles.directed),
        Task(graphs, NodeType(ids), **supervising.fields(len(ids))),
        origin=Origin(owning.place(owner), id_type_of(owning.frame[owner]), edges=edge_list.taken),
    )


def _as_one(tables: Sequence[Table], roles: Roles) -> Table | None:
    """The first table of nodes, with the columns of the others, matched by graph and id."""

    def keys_of(table: Table) -> tuple[pl.Series, list[str]]:
        graph = _graph_column(table, roles)
        column = id_column(table.without([graph]), roles.id, None)
        if column is None:
            raise InputError(f"{table.name} has no id column to join it by. Name one with `id`.")
        keys = required_ids(table, graph) + "\0" + required_ids(table, column)
        return keys, [graph, column]

    if not tables:
        return None
    first = tables[0]
    for table in tables[1:]:
        (keys, own), (wanted, _) = keys_of(table), keys_of(first)
        rows = distinct_rows(table, keys, table.text(own[1]))
        found = positions_in(wanted, keys.gather(rows))
        if strays := len(rows) - len(np.unique(found[found >= 0])):
            raise InputError(
                f"{table.name} has {counted(strays, 'node')} that {first.name} lacks. List every "
                "node in the first table."
            )
        more = table.take(np.where(found < 0, -1, rows[found]))
        more = more.without([*own, table.index, *first.names])
        first = replace(first.with_columns(more.frame), types={**more.types, **first.types})
    return first


def _packed(graphs: np.ndarray, names: np.ndarray) -> pl.Series:
    return pl.Series((graphs.astype(np.int64) << 32) + names)


def _graph_column(table: Table, roles: Roles) -> str:
    if roles.graph_id is not None:
        return table.require(roles.graph_id)
    found = graph_id_column(table, None)
    if found is None:
        raise InputError(
            f"Cannot tell which column of {table.name} says which graph a row is part of: it has "
            f"{listed(table.names)}. Name it with `graph_id`."
        )
    if not table.known:
        Guess.GRAPH_IDS.say(place=table.place(found))
    return found


def _graphs_of_edges(
    edge_list: EdgeList, end_names: np.ndarray, keys: pl.Series, graph_column: str
) -> np.ndarray:
    """Edges need not say their graph if no two graphs share a node id."""
    graph_of, name_of = np.divmod(keys.to_numpy(), 1 << 32)
    rows = positions_in(pl.Series(end_names.astype(np.int64)), pl.Series(name_of))
    if (rows < 0).any():
        end = int((rows < 0).argmax())
        raise InputError(
            f"Row {edge_list.table.row(end // 2)} of {edge_list.table.name} mentions "
            f"{str(edge_list.ends[end])!r}, which is a node of several graphs or of none. "
            f"Add the column {graph_column!r} there."
        )
    graphs = graph_of[rows]
    if (crossing := np.flatnonzero(graphs[0::2] != graphs[1::2])).size:
        raise InputError(
            f"Row {edge_list.table.row(crossing[0])} of {edge_list.table.name} links nodes of "
            "two different graphs. Remove it, or put both nodes in one graph."
        )
    return graphs[0::2]


def _labels_among_nodes(nodes: Table, graph_column: str, roles: Roles) -> Table:
    """Without a label table, a graph's label, split and group may be repeated on its nodes."""
    if roles.label is None and roles.needs_label:
        raise InputError(
            "The graphs have no labels. Give a table of them with `graph_labels`, or name a column "
            "of the node table with `label`."
        )
    used = [
        *map(nodes.require if roles.needs_label else nodes.find, roles.label_names),
        *(nodes.require(name) for name in (roles.split_column, roles.group) if name),
    ]
    table = nodes.without(set(nodes.names) - {graph_column, *used})
    owners = table.text(graph_column)
    with muted_notes():
        return table.take(distinct_rows(table, owners, owners))


def _rows_of_graphs(table: Table, graph_ids: pl.Series, roles: Roles) -> tuple[Table, np.ndarray]:
    """The label table's row for each graph that has one, without its id; and those graphs."""
    column = graph_id_column(table, roles.graph_id) or graph_id_column(table, None)
    column = column or id_column(table, None, sample_of(graph_ids))
    keys = row_numbers(len(table)) if column is None else required_ids(table, column)
    graphs, strays = locate(keys, graph_ids, table.name)
    names = pl.concat([graph_ids, strays]).gather(graphs)
    firsts, table = one_row_each(table.without([column]), None, names, roles)
    graphs = graphs[firsts]
    rows = np.flatnonzero(graphs < len(graph_ids))
    if len(strays):
        if len(rows) < min(len(graph_ids), len(keys)) / 2:
            raise InputError(
                f"Most graphs in {table.name}, such as {strays[0]!r}, have no nodes; the graphs "
                f"that do look like {listed(graph_ids.head(2))}. Check `graph_id`."
            )
        note_left_out(
            "repaired",
            f"Skipped {counted(len(strays), 'graph')} of {table.name} with no nodes, such as "
            f"{strays[0]!r}.",
            len(strays),
        )
    return table.take(rows), graphs[rows]
