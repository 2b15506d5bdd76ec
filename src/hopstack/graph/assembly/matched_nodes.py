"""The nodes of a graph, as the ids of its files are matched to each other."""

import numpy as np
import polars as pl

from hopstack.graph.assembly.edges import EdgeList
from hopstack.graph.assembly.feature_file import FeatureFile
from hopstack.graph.assembly.joining import Joined
from hopstack.graph.assembly.node_tables import NodeTable, check_counting, match_ids, rows_of_nodes
from hopstack.runtime.messages import InputError, counted, listed, note, note_left_out
from hopstack.schema.edge_columns import two_node_types
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import locate
from hopstack.schema.missing_ends import END_MARKS, marks_of_no_end
from hopstack.schema.role_columns import end_name, fitting_columns, is_called_like_ids, is_id_name
from hopstack.schema.roles import Roles
from hopstack.schema.table import OnlyWholeError, Table


class MatchedNodes:
    """The ids, which grow as one file after another is matched to them."""

    def __init__(self, lead: NodeTable) -> None:
        self.lead, self.ids = lead, lead.ids
        self.joined = [Joined.of(lead, np.arange(len(lead.ids)))]

    def add_table(self, table: Table, roles: Roles) -> None:
        other = NodeTable.joining(table, roles, self.lead, self.ids)
        _check_same_type(self.lead, other)
        # Files of graphs bring nodes of their own, and need have none in common.
        match = locate if table.known and self.lead.table.known else match_ids
        positions, strays = match(other.ids, self.ids, table.name)
        self.ids = pl.concat([self.ids, strays])
        self.joined.append(Joined.of(other, positions))

    def add_rows_of(
        self, features: FeatureFile, table: Table, edge_list: EdgeList | None
    ) -> FeatureFile:
        """A matrix without ids has the rows of the first table, or more if that lists only some."""
        features = (
            features.numbered_by(table, self.lead.ids, edge_list) if self.lead.column else features
        )
        if features.ids is None:
            features.check_aligned(table, self.lead.ids)
        else:
            self.ids = pl.concat([self.ids, locate(features.ids, self.ids, features.name)[1]])
        return features

    def add_ends(self, edge_list: EdgeList, only_labels: bool) -> np.ndarray:
        name, known, lead = edge_list.table.name, len(self.ids), self.lead
        ends, strays = locate(edge_list.ends, self.ids, name)
        if known and len(strays):
            if lead.column is not None:
                check_counting(self.ids, ends, strays, name)
            check_missing_ends(edge_list, lead.table, lead.column, ends, strays, known, only_labels)
        if len(marks := strays.filter(strays.is_in(END_MARKS))):
            in_chunks = edge_list.mentions is not None
            if in_chunks and marks_of_no_end(edge_list.ends, lead.table):
                raise OnlyWholeError(
                    f"{name} has marks such as {marks[0]!r} for missing sources or targets"
                )
            Guess.MISSING_AS_ID.warn(mark=marks[0], file=name)
        self.ids = pl.concat([self.ids, strays])
        return ends

    def add_features(
        self, features: FeatureFile | Table | None, roles: Roles, lists_nodes: bool
    ) -> np.ndarray:
        """Join a table. Of a matrix, give the row of each node so far."""
        if isinstance(features, Table):
            other = NodeTable.joining(features, roles, self.lead, self.ids)
            self.joined.append(Joined.of(other, self._match(other.ids, features.name, lists_nodes)))
        elif features is not None and features.ids is not None:
            positions = self._match(features.ids, features.name, lists_nodes)
            return rows_of_nodes(positions, len(self.ids))
        return self.lead.rows

    def add_labels(self, labels: Table, roles: Roles) -> Joined:
        other = NodeTable.joining(labels, roles, self.lead, self.ids)
        if other.column is None and len(other.ids) < (len(self.lead.ids) or len(self.ids)):
            raise InputError(
                f"{labels.name} has no id column, and only {counted(len(labels), 'row')} for "
                f"{len(self.ids):,} nodes. Add the ids, or write NA where there is no label."
            )
        one_more = other.column is None and len(other.ids) == len(self.ids) + 1
        if one_more and not labels.has_header and labels.text(labels.names[0])[0] == "0":
            raise InputError(
                f"{labels.name} has {len(labels):,} rows for {len(self.ids):,} nodes, and its "
                "first, 0, may be the name that pandas gives a column. If so, write 'label' in its "
                "place. If it is a label, write 'label' above it."
            )
        positions, strays = match_ids(other.ids, self.ids, labels.name)
        if len(strays) and len(self.ids):
            _say_added(strays, labels.name, "the other data")
        self.ids = pl.concat([self.ids, strays])
        return Joined.of(other, positions)

    def _match(self, keys: pl.Series, name: str, lists_nodes: bool) -> np.ndarray:
        positions, strays = match_ids(keys, self.ids, name)
        known = positions < len(self.ids)
        if lacking := len(self.ids) - len(np.unique(positions[known])):
            note(
                "repaired", f"Found no features in {name} for {counted(lacking, 'node')}.", lacking
            )
        if lists_nodes:
            self.ids = pl.concat([self.ids, strays])
            return positions
        if spare := len(strays):
            note_left_out(
                "repaired",
                f"Skipped {counted(spare, 'id')} of {name} with no matching node.",
                spare,
            )
        return np.where(known, positions, -1)


def check_missing_ends(
    edge_list: EdgeList,
    nodes: Table,
    column: str | None,
    positions: np.ndarray,
    added: pl.Series,
    num_known: int,
    only_labels: bool = False,
) -> None:
    """Count the nodes that only the edges mention, and refuse if they hold most edge ends."""
    missing = positions >= num_known
    if column is None:
        raise InputError(
            f"{nodes.name} has no id column, and {added[0]!r} in {edge_list.table.name} is not "
            f"one of its row numbers, 0 to {len(nodes) - 1}. If the edges count from 1 or use "
            "other ids, add a column of ids, or name it with `id`."
        )
    if (share := np.average(missing, weights=edge_list.mentions)) > 0.5:
        fitting = [name for name in fitting_columns(nodes, edge_list.sample()) if name != column]
        # A list of just the labelled nodes is no mistake, if the edges do mention them.
        mentioned = len(np.unique(positions[~missing])) / num_known
        if fitting or not (only_labels and mentioned >= 0.9):
            remedy = (
                f"Column {fitting[0]!r} matches them, so pass `id={fitting[0]!r}`."
                if fitting
                else "Check `id`, `source` and `target`, or list every node in the node table."
            )
            raise InputError(
                f"{share:.0%} of the edge ends in {edge_list.table.name}, such as "
                f"{added[0]!r}, are not in {nodes.place(column)}. {remedy}"
            )
    _say_added(added, edge_list.table.name, nodes.name)


def _check_same_type(lead: NodeTable, other: NodeTable) -> None:
    """`user_id` and `item_id` may hold the same numbers, but they are not the same nodes."""
    columns = [each.column for each in (lead, other) if each.column]
    types = [
        end_name(name) for name in columns if is_called_like_ids(name) and not is_id_name(name)
    ]
    numbered = not other.ids.cast(pl.Int64, strict=False).has_nulls()
    if numbered and len(types) == 2 and types[0] not in types[1] and types[1] not in types[0]:
        names = f"{lead.table.name} and {other.table.name}"
        raise two_node_types(f"{names} have id columns with different names, {listed(columns)}")


def _say_added(added: pl.Series, found_in: str, not_in: str) -> None:
    note(
        "repaired",
        f"Added {counted(len(added), 'node')}, without features, found in {found_in} but not in "
        f"{not_in}, such as {added[0]!r}.",
        len(added),
    )
