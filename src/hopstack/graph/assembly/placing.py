"""Placing the rows of dated tables on the nodes that they name."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.graph.adjacency import no_edges
from hopstack.graph.assembly.dating import say_which_rows_lack_a_date, times_in
from hopstack.graph.assembly.linking import of_other_node_types
from hopstack.graph.assembly.node_tables import match_ids
from hopstack.graph.assembly.timing import has_labels
from hopstack.graph.dataset import Dataset
from hopstack.graph.tables import EdgeType, NodeType, row_numbers
from hopstack.runtime.messages import InputError, counted, muted_notes, note, note_left_out
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import locate, sample_of
from hopstack.schema.matching_ids import matching_id_column
from hopstack.schema.role_columns import ID_NAMES, column_called, is_called_like_ids
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.stacking import stacked_if_alike
from hopstack.schema.table import Table, is_plain, take_columns
from hopstack.schema.times import ALWAYS, NEVER, TIME


def named_id(table: Table, roles: Roles) -> str | None:
    wanted = roles.id or roles.fitted.id
    first = [
        name for name in table.without([TIME, table.index]).names[:1] if is_called_like_ids(name)
    ]
    return (
        (wanted and table.find(wanted)) or column_called(table, ID_NAMES) or next(iter(first), None)
    )


def nodes_and_rows(
    tables: Sequence[Table], roles: Roles, labels_apart: bool
) -> tuple[list[Table], list[Table]]:
    """The tables that describe nodes, and those whose rows each are of a node and a date."""
    others = _of_other_types(tables, roles)
    own = stacked_if_alike([table for table in tables if table not in others])
    ids = {table: _ids_of_dated_rows(table, roles) for table in own}
    rows = [table for table, each in ids.items() if each.is_duplicated().any()]
    if not rows and roles.schema and roles.schema.entities == "repeated nodes":  # Of one date only.
        rows = [table for table, each in ids.items() if len(each)][:1]
    if labels_apart or rows:  # A node has one date, so a second dated table cannot be joined to it.
        rest = [table for table in own if table not in rows]
        if not (labels_apart and roles.follows(Rule.UNNAMED_DATES_DATE_TABLES)):
            rest = [table for table in rest if TIME in table.names]
        rows += [table for table in rest[1:] if TIME in table.names]
    return [table for table in (*own, *others) if table not in rows], rows


def _of_other_types(tables: Sequence[Table], roles: Roles) -> list[Table]:
    with muted_notes():
        return of_other_node_types(tables, roles.recalling([], tables))


def _ids_of_dated_rows(table: Table, roles: Roles) -> pl.Series:
    """None at all where each row is a node of its own."""
    own_rows = roles.schema and roles.schema.entities == "nodes"
    column = named_id(table, roles) if TIME in table.names and not own_rows else None
    if column is None or column in map(table.find, roles.linking_columns):
        return pl.Series(dtype=pl.String)
    return table.text(column).drop_nulls()


def placed(
    dataset: Dataset, table: Table, roles: Roles, called: Sequence[str | None] = ()
) -> tuple[Dataset, np.ndarray, str]:
    """With any nodes that the table adds; each of its rows' node; and the column that said.

    That column may be `called` after the nodes.
    """
    ids = dataset.nodes.ids

    def guess() -> str:
        found = None
        if roles.schema is None:
            others = table.without([TIME, *map(table.find, roles.label_and_group)])
            found = matching_id_column(others, ids, called, dataset.nodes.columns.columns, True)
        return found or named_id(table, roles) or _ids_in(table, ids)

    column = (roles.id and table.find(roles.id)) or str(table.column_for("id", guess))
    cells = table.text(column)
    if cells.has_nulls():
        row = table.row(cells.is_null().arg_true()[0])
        raise InputError(f"Row {row} of {table.name} has no id. Give it one, or remove it.")
    rows, strays = locate(cells, ids, table.name)
    # A saved model may well be asked mostly about newcomers, and a part of a log only about them.
    if not (roles.calendar or (roles.schema and (rows < len(ids)).any())):
        match_ids(cells.unique(maintain_order=True), ids, table.name)
    if count := len(strays):
        text = f"Found no other data for {counted(count, 'node')} of {table.name}"
        note("repaired", f"{text}, such as {strays[0]!r}.", count)
    return _with_more_nodes(dataset, strays), rows, column


def own_id(table: Table, of_nodes: str, roles: Roles) -> str | None:
    name = None if roles.schema else named_id(table, replace(roles, id=None))
    return name if name and name != of_nodes and table.frame[name].is_unique().all() else None


def _ids_in(table: Table, ids: pl.Series) -> str:
    shares = {
        each.name: sample_of(table.text(each.name)).unique().is_in(ids.implode()).sum()
        for each in table.without([TIME, table.index]).frame
        if is_plain(each)
    }
    if not any(shares.values()):
        raise InputError(f"No column of {table.name} holds the ids of nodes. Name it with `id`.")
    Guess.IDS.say(place=table.place(column := max(shares, key=lambda name: shares[name])))
    return column


def with_rows(dataset: Dataset, table: Table, roles: Roles) -> Dataset:
    """A table with several dated rows for each node is a node type of its own."""
    dataset, nodes, column = placed(dataset, table, roles)
    seen = np.flatnonzero(times_in(table.frame, len(table)) < NEVER)
    say_which_rows_lack_a_date([table], roles)
    table, nodes = table.take(seen), nodes[seen]
    name = "earlier rows"
    while name in dataset.node_types:  # Not the file's name, since a later copy has another.
        name = f"other {name}"
    rows = NodeType(
        row_numbers(len(table)),
        columns=typed_columns(table, [column, TIME]),
        column_types=dict(table.types),
        times=times_in(table.frame, len(table)),
    )
    edges = EdgeType(name, name, dataset.predicted, np.arange(len(table)), nodes)
    return replace(dataset, node_types=dataset.node_types | {name: rows}).with_edge_types(edges)


def as_of_the_labelled(tables: Sequence[Table], roles: Roles) -> list[Table]:
    """Of dated tables that are joined by id, the others lose the cells of their later rows."""
    others = _of_other_types(tables, roles)
    ids = {
        t: name
        for t in tables
        if TIME in t.names and t not in others
        if (name := named_id(t, roles))
    }
    if len(ids) < 2:
        return [*tables]
    lead = next((table for table in ids if has_labels(table, roles)), next(iter(ids)))

    def early(table: Table) -> Table:
        with muted_notes():
            rows = locate(table.text(ids[table]).fill_null(""), lead.text(ids[lead]), table.name)[0]
        cutoffs = np.append(times_in(lead.frame, len(lead)), NEVER)[rows.clip(max=len(lead))]
        later = times_in(table.frame, len(table)) > cutoffs
        if count := int(later.sum()):
            text = f"Left out {counted(count, 'row')} of {table.name} dated after the prediction"
            note_left_out("repaired", f"{text} that they would be used for.", count)
        cells = take_columns(table.frame, np.where(later, -1, np.arange(len(table))))
        return table.with_columns(cells.drop(ids[table])).without([TIME])

    return [early(table) if table in ids and table is not lead else table for table in tables]


def _with_more_nodes(dataset: Dataset, ids: pl.Series) -> Dataset:
    """Of the predicted type. Nothing else is known of them."""
    if ids.is_empty():
        return dataset
    own = dataset.nodes
    rows = np.append(np.arange(len(own)), np.full(len(ids), -1))
    more = replace(
        own,
        ids=pl.concat([own.ids, ids.alias(own.ids.name)]),
        columns=take_columns(own.columns, rows),
        features=None if own.features is None else own.features[rows] * (rows >= 0)[:, None],
        times=np.append(dataset.dates(dataset.predicted), np.full(len(ids), ALWAYS)),
    )
    return replace(dataset.with_nodes(more), matrix=no_edges(len(more)))
