"""Gather the labels, the split and the features of several tables, node by node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hopstack.graph.assembly.label_column import Supervising, read_supervision
from hopstack.graph.assembly.node_tables import NodeTable, rows_of_nodes
from hopstack.runtime.messages import listed, muted_notes
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.guesses import ONLY_LABELS, Guess
from hopstack.schema.masks import mask_columns
from hopstack.schema.role_columns import split_column, usual_label
from hopstack.schema.roles import Roles
from hopstack.schema.table import COLUMN_TYPES, Table, take_columns


@dataclass(frozen=True, eq=False)
class Joined:
    """A table's columns but for its ids, and the position of each row's node."""

    table: Table
    positions: np.ndarray

    @classmethod
    def of(cls, nodes: NodeTable, positions: np.ndarray) -> "Joined":
        return cls(nodes.others, positions)

    def by_node(self, num_nodes: int) -> Table:
        return self.table.take(rows_of_nodes(self.positions, num_nodes))


def split_columns(table: Table, roles: Roles) -> list[str]:
    """Those that say which part of the split a row is in."""
    others = table.without(table.find(name) for name in roles.label_and_group)
    with muted_notes():
        named = roles.split_column and others.find(roles.split_column)
        found = named or split_column(others, replace(roles, split_column=None))
    return list(dict.fromkeys([*mask_columns(others), *filter(None, [found])]))


def take_supervision(
    joined: Sequence[Joined], apart: Joined | None, num_nodes: int, roles: Roles
) -> tuple[Supervising, list[Joined]]:
    """What the tables say about learning, and the tables without the columns that said it."""
    holder = apart or _holder_of_labels(joined, roles)
    lenders = [each for each in joined if each is not holder]
    spare = {each: split_columns(each.table, roles) for each in lenders}
    table = holder.table
    if lenders:
        table = holder.by_node(num_nodes)
        for each in lenders:
            lent = _lent(each.table, table, spare[each], roles)
            kept = replace(each, table=each.table.without(set(each.table.names) - set(lent)))
            table, spare[each] = (
                table.with_columns(kept.by_node(num_nodes).frame),
                spare[each] + lent,
            )
    supervising = read_supervision(table, roles)
    used = [name for name in supervising.columns if name]
    if apart and (unused := apart.table.new(apart.table.without([*used, table.index]).names)):
        Guess.UNUSED.say(names=listed(unused), file=table.name, why=ONLY_LABELS)

    def without_supervision(each: Joined) -> Joined:
        by_name = each is holder or (each.table.has_header and holder.table.has_header)
        copies = [each.table.find(name) for name in used if by_name]
        return replace(each, table=each.table.without([*copies, *spare.get(each, [])]))

    return supervising, [without_supervision(each) for each in joined]


def joined_columns(joined: Sequence[Joined], num_nodes: int) -> tuple[pl.DataFrame, dict[str, str]]:
    """The features of all the tables, and the types that were given. A name counts once."""
    columns: dict[str, pl.Series] = {}
    types, taken = {}, set()
    for each in joined:
        table = each.table
        repeated = [name for name in table.names if table.has_header and name.casefold() in taken]
        if table.new(repeated):
            why = "an earlier table has a column of the same name"
            Guess.UNUSED.say(names=listed(repeated), file=table.name, why=why)
        taken |= {name.casefold() for name in table.names if name != table.index}
        rows = rows_of_nodes(each.positions, num_nodes)
        for column in take_columns(typed_columns(table, repeated), rows, table.store):
            name = column.name
            while name in columns:
                name += "_"
            columns[name] = column
            if table.types.get(column.name) in COLUMN_TYPES:
                types[name] = table.types[column.name]
    return pl.DataFrame(columns), types


def _holder_of_labels(joined: Sequence[Joined], roles: Roles) -> Joined:
    def holds(table: Table) -> bool:
        if roles.label is not None:
            return table.find(roles.label) is not None
        return roles.guess_label and usual_label(table) is not None

    return next((each for each in joined if len(joined) == 1 or holds(each.table)), joined[0])


def _lent(lender: Table, table: Table, splits: list[str], roles: Roles) -> list[str]:
    """The columns of the split and the group, where the table with the labels has none."""
    if roles.split_column is None:
        lent = [] if split_columns(table, roles) else splits
    else:
        wanted = lender.find(roles.split_column) and not table.find(roles.split_column)
        lent = splits if wanted else []
    group = roles.group and not table.find(roles.group) and lender.find(roles.group)
    return [*lent, group] if group else lent
