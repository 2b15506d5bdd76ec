"""One graph from tables of nodes and of edges."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

import numpy as np
import polars as pl

from hopstack.graph.adjacency import no_edges
from hopstack.graph.assembly.edges import EdgeList
from hopstack.graph.assembly.feature_file import FeatureFile, from_pairs
from hopstack.graph.assembly.given import Tables
from hopstack.graph.assembly.joining import Joined, joined_columns, split_columns, take_supervision
from hopstack.graph.assembly.link_by import linked_by
from hopstack.graph.assembly.linking import (
    check_whose_rows,
    edge_types_of,
    of_other_node_types,
    with_edge_types,
)
from hopstack.graph.assembly.matched_nodes import MatchedNodes
from hopstack.graph.assembly.node_tables import NodeTable
from hopstack.graph.assembly.streamed_edges import StreamedEdges
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.origin import ROW_NUMBERS, Origin, id_type_of
from hopstack.graph.tables import EdgeType, NodeType
from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError, guesses_alone
from hopstack.schema.node_types import type_of_targets
from hopstack.schema.role_columns import is_id_name
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.schema import Schema
from hopstack.schema.stacking import stacked_if_alike
from hopstack.schema.table import Table
from hopstack.schema.table_sample import TableSample
from hopstack.schema.words import plural, singular, words


def assemble_files(given: Tables, roles: Roles, taken_names: Sequence[str] = ()) -> Data:
    """The nodes of the node tables in their order, then those that only other files mention.

    `taken_names` are those of the node types and edge types that will join the result.
    """
    roles = _checked_roles(given, roles)
    if given.edges and (other := type_of_targets(given.edges[0], roles, given.nodes)):
        roles = replace(roles, other_kind=[other])
    of_others, tables, features = _node_tables_and_features(given, roles)
    labels = None if given.labels is None else roles.usable(given.labels)
    lists = _edge_lists(given.edges, roles, tables[0] if tables else labels)
    if guessed_types := {name for each in lists for name in each.node_types if name} - {
        *roles.other_kind
    }:
        roles = replace(roles, other_kind=[*roles.other_kind, *sorted(guessed_types)])
        of_others, tables, features = _node_tables_and_features(given, roles)
    check_whose_rows(tables, lists, of_others, roles)
    given = replace(given, nodes=[table for table in given.nodes if table not in of_others])
    edge_list = EdgeList.own_ends(lists) if lists else None

    # Labels that have a table of their own are no column of the others.
    unlabelled = replace(roles, label=None, guess_label=False)
    of_nodes = roles if labels is None else unlabelled
    if not tables and isinstance(features, FeatureFile) and features.ids is None:
        features = features.numbered(edge_list)
    first = tables[0] if tables else _implied_nodes(features)
    sample = None if edge_list is None else edge_list.sample()
    nodes = MatchedNodes(NodeTable.leading(first, of_nodes, sample))
    for table in tables[1:]:
        nodes.add_table(table, of_nodes)
    if isinstance(features, FeatureFile) and features.ids is None:
        features = nodes.add_rows_of(features, first, edge_list)
    ends, listed = np.zeros(0, dtype=np.int32), len(nodes.ids)
    if edge_list is not None:
        alone = labels is None and bool(tables)
        alone &= not (isinstance(features, FeatureFile) and features.ids is None)
        ends = nodes.add_ends(
            edge_list, only_labels=alone and _holds_only_labels(nodes.lead, roles)
        )
    feature_rows = nodes.add_features(features, unlabelled, lists_nodes=edge_list is None)
    apart = None if labels is None else nodes.add_labels(labels, roles)
    if not ((count := len(nodes.ids)) or roles.calendar):
        raise InputError("There are no edges and no nodes. Give at least one row of either.")

    supervising, joined = take_supervision(nodes.joined, apart, count, roles)
    if supervising.labels is None and tables:
        roles.warn_if_given(["unlabelled", "label_separator"], "there are no labels")
    columns, types = joined_columns(joined, count)
    build, origin = edge_list and edge_list.builder(), _origin(given, nodes.lead, edge_list, lists)
    predicted = given.predicted or (roles.schema and roles.schema.node_type)
    predicted = predicted or (_node_type_of(nodes.lead, roles) if tables else None)
    predicted = predicted or (lists[0].noun if lists and roles.task == "links" else "node")
    node_types: dict[str, NodeType] = {}
    edge_types: list[EdgeType] = []
    if len(lists) + bool(lists and roles.link_by) > 1 or not all(each.is_plain for each in lists):
        node_types, edge_types = edge_types_of(lists, ends, of_others, predicted, roles)
        build = None
    guessed = [] if supervising.labels is None else [supervising.labels.name]
    for group in roles.link_by:
        taken = [predicted, *taken_names, *node_types, *(each.name for each in edge_types)]
        cells = _linking(joined, group, count, [*roles.label_names, *guessed])
        values, edge_type = linked_by(cells, predicted, types, taken, bool(roles.time))
        node_types[edge_type.target] = values
        edge_types.append(edge_type)
    del edge_list, lists  # Their ends take more memory than the matrix will.
    matrix = (
        features.take(padded(feature_rows, count)) if isinstance(features, FeatureFile) else None
    )
    own = NodeType(
        nodes.ids.alias("id"), columns=columns, features=matrix, column_types=types, listed=listed
    )
    adds = roles.follows(Rule.REPEATS_ADD_UP)
    adjacency = build(ends, count, roles.directed, adds) if build else no_edges(count)
    data = Data(
        Dataset({"node": own}, adjacency, directed=roles.directed, link_nearest=not given.edges),
        Task.of_nodes(own.ids, **supervising.fields(count)),
        Schema(
            labels_apart=labels is not None,
            node_type=predicted if edge_types else None,
            rules=(roles.schema or Schema()).rules,
        ),
        origin,
    )
    return with_edge_types(data, predicted, node_types, edge_types) if edge_types else data


def _edge_lists(tables: Sequence[Table], roles: Roles, nodes: Table | None) -> list[EdgeList]:
    if not tables or not isinstance(sample := tables[0], TableSample):
        return EdgeList.of_edge_types(tables, roles, nodes)
    with guesses_alone():
        first = EdgeList.from_table(sample, roles, nodes)
    return [StreamedEdges.of(first, sample, roles, nodes)]


def _node_type_of(lead: NodeTable, roles: Roles) -> str:
    """What the ids' column is called, or else the file, unless another node type has that name."""
    column = None if lead.column is None or is_id_name(lead.column) else lead.column
    file = PurePath(lead.table.name).name.partition(".")[0] if lead.table.from_file else ""
    file = file if words(file) == plural(file) else "row"  # As films.csv is, and data.csv is not.
    name = singular(column if column and lead.table.has_header else file)
    return "node" if name in (*roles.other_kind, *roles.link_by) else name


def _linking(
    joined: list[Joined], group: str, count: int, labels: Sequence[str]
) -> list[pl.Series]:
    """The raw cells, node by node, of the columns that one `link_by` names."""

    def cells(name: str) -> pl.Series:
        if name.casefold() in map(str.casefold, labels):
            raise InputError(f"`link_by={name!r}` would link rows by their label. Leave it out.")
        holder = next((each for each in joined if each.table.find(name)), joined[0])
        return holder.by_node(count).frame.get_column(holder.table.require(name))

    whole = any(each.table.find(group) for each in joined)
    return [cells(name.strip()) for name in ([group] if whole else group.split(","))]


def padded(rows: np.ndarray, length: int) -> np.ndarray:
    """These rows, then -1, which stands for a node that has no row."""
    return np.pad(rows, (0, length - len(rows)), constant_values=-1)


def _checked_roles(given: Tables, roles: Roles) -> Roles:
    """With what a model remembers. Refuses or warns of what names nothing in these tables."""
    tables = given.of_nodes
    if not given.edges and not tables and given.features is None:
        raise InputError("No data was given. Give the edges, the nodes or both.")
    if not tables and (roles.needs_label or roles.group):
        raise InputError(
            "Labels and groups come from a table of nodes. Give one with `nodes` or `labels`. "
            "To predict the edges themselves, pass `task='links'`."
        )
    if not given.edges:
        options = [
            "source",
            "target",
            "weight",
            "directed",
            "undirected",
            "edge_type",
            "edge_features",
        ]
        roles.warn_if_given(options, "there are no edges")
    if not tables:
        options = ["id", "split_column", "unlabelled", "label_separator"]
        roles.warn_if_given(options, "there is no table of nodes")
    roles = roles.recalling(given.edges, tables)
    roles.check(given.edges, tables)
    for table in tables:
        if not (len(table) or roles.calendar):  # A part of a log may have none of its rows.
            raise InputError(f"There are no nodes in {table.name}. Give it a row for each node.")
    if roles.id and tables and not any(table.find(roles.id) for table in tables):
        tables[0].require(roles.id)
    if given.labels is not None and roles.guess_label:
        roles = replace(roles, needs_label=True)
    # A column's number in the model's file of labels means nothing in the other tables.
    apart = roles.schema and roles.schema.labels_apart
    numbered = apart and re.match(r"column_\d+$", roles.label or "")
    if numbered and given.labels is None and not roles.needs_label:
        return replace(roles, label=None, guess_label=False)
    return roles if tables else replace(roles, label=None, guess_label=False, split_column=None)


def _node_tables_and_features(
    given: Tables, roles: Roles
) -> tuple[list[Table], list[Table], FeatureFile | Table | None]:
    """Those of the other node types, those of the predicted one, and the features.

    A table of features is a node table if it is the only one, or alone has the labels.
    """
    of_others, features = of_other_node_types(given.nodes, roles), given.features
    if features is not None and of_others and of_others[0] is given.nodes[0]:
        raise InputError(
            f"`features` are those of the links' sources, and {of_others[0].name} lists their "
            "targets. Give a table of the sources first. Or, to reverse the links, name the "
            "edges' other column with `other_kind`."
        )
    tables = stacked_if_alike([roles.usable(t) for t in given.nodes if t not in of_others])
    if not isinstance(features, Table):
        return of_others, tables, features
    features, label = roles.usable(features), roles.label if given.labels is None else None
    if label and features.find(label) and not any(table.find(label) for table in tables):
        return of_others, [features, *tables], None
    if tables or given.labels is not None or not roles.needs_label:
        features = from_pairs(features, len(tables[0]) if tables else None)
    if isinstance(features, Table) and not tables:
        return of_others, [features], None
    return of_others, tables, features


def _implied_nodes(features: FeatureFile | Table | None) -> Table:
    if not isinstance(features, FeatureFile):
        return Table(pl.DataFrame(schema={"id": pl.String}), "the data")
    return Table(pl.DataFrame({"id": features.ids}), features.name)


def _holds_only_labels(lead: NodeTable, roles: Roles) -> bool:
    others = lead.others
    group = roles.group and others.find(roles.group)
    return len(others.without([others.index, group, *split_columns(others, roles)]).names) == 1


def _origin(
    given: Tables, lead: NodeTable, edge_list: EdgeList | None, lists: Sequence[EdgeList]
) -> Origin:
    origin = ROW_NUMBERS
    if edge_list is not None and not len(lead.ids):
        types = {each.id_type(None) for each in lists if None in each.node_types}
        origin = Origin("the ends of the edges", types.pop() if len(types) == 1 else "text")
    elif not given.nodes and isinstance(given.features, FeatureFile):
        numbered = given.features.ids is None
        origin = Origin(f"the rows of {given.features.name}", "int" if numbered else "text")
    elif lead.column is not None:
        cells = lead.table.frame.get_column(lead.column)
        origin = Origin(lead.table.place(lead.column), id_type_of(cells))
    from_pandas = any(table.from_pandas for table in (*given.edges, *given.of_nodes))
    in_files = all(table.store.mapped for table in (*given.edges, *given.nodes))
    taken = edge_list.taken if edge_list else ()
    return replace(origin, from_pandas=from_pandas, edges=taken, in_files=in_files and bool(taken))
