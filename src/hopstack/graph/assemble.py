"""Build a graph from tables. Files and data frames both come through here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.edges import EdgeList, build_adjacency
from hopstack.graph.fields import GraphFields, row_numbers
from hopstack.graph.label_column import read_supervision
from hopstack.messages import InputError, counted, listed, muted_notes, note
from hopstack.store.rows import Matrix
from hopstack.tables.ids import distinct_rows, locate, required_ids, sample_of
from hopstack.tables.roles import Roles, fitting_columns, id_column
from hopstack.tables.table import Table


@dataclass(frozen=True, eq=False)
class FeatureFile:
    """Numeric features from a file. Without `ids`, its rows are those of the node table."""

    matrix: Matrix
    name: str
    ids: pl.Series | None = None


def assemble_graph(
    edges: Table | None,
    nodes: Table | None,
    roles: Roles,
    features: FeatureFile | None = None,
    more_columns: Sequence[Table] = (),
    more_nodes: pl.Series | None = None,
) -> GraphFields:
    """The nodes of the node table in its order, then those that only the edges mention.

    `more_columns` are joined by id. `more_nodes` are added if they are not there yet.
    """
    if edges is None and nodes is None and features is None:
        raise InputError("No data was given. Give the edges, the nodes or both.")
    roles = roles.recalling(edges, nodes)
    roles.check(edges, nodes, *more_columns)
    reading = roles.reading()
    links = None if edges is None else EdgeList.from_table(edges, roles, nodes)
    if nodes is None:
        if roles.needs_label or roles.group:
            raise InputError("Labels and groups come from a table of nodes. Give one with --nodes.")
        nodes = _implied_nodes(features)
        roles = replace(roles, id="id", label=None, guess_label=False, split_column=None)
    elif not len(nodes):
        raise InputError(f"There are no nodes in {nodes.name}. Give it a row for each node.")
    nodes = roles.usable(nodes)
    named = (roles.label, *roles.labels, roles.split_column, roles.group)
    others = nodes.without(nodes.find(name) for name in named if name)
    mentions = None if links is None else links.sample()
    column = id_column(nodes if roles.id else others, roles.id, mentions)
    ids = row_numbers(len(nodes)) if column is None else required_ids(nodes, column)
    rows = distinct_rows(nodes, ids, ids)
    by_position = None if features is None else aligned_matrix(features, nodes, ids)
    if len(rows) < len(nodes):
        nodes, ids = nodes.take(rows), ids.gather(rows)
    supervising = read_supervision(nodes.without([column]), roles)
    labels, used = supervising.labels, supervising.columns
    columns = nodes.typed_columns([column, *used])

    positions, added = np.zeros(0, dtype=np.int32), ids.clear()
    if links is not None:
        positions, added = locate(links.ends, ids, links.table.name)
        if len(ids) and len(added):
            only_labels = labels is not None and not columns.width and by_position is None
            check_missing_ends(links, nodes, column, positions, added, only_labels)
    ids = pl.concat([ids, added]).alias("id")
    if more_nodes is not None:
        with muted_notes():  # Joining their columns says what there is to say.
            ids = pl.concat([ids, locate(more_nodes, ids, "")[1]])
    if ids.is_empty():
        raise InputError("There are no edges and no nodes. Give at least one row of either.")

    in_table = padded(np.arange(len(nodes)), len(ids))
    columns = take_columns(columns, in_table)
    for table in more_columns:
        columns = _joined(columns, ids, roles.usable(table), roles.id, used)
    matrix = None
    if by_position is not None:
        matrix = take_matrix(by_position, padded(rows, len(ids)))
    elif features is not None and features.ids is not None:
        matrix = take_matrix(features.matrix, _rows_for(ids, features.ids, features.name))
    weights = None if links is None else links.weights
    del links  # Its ends take more memory than the matrix will.
    return GraphFields(
        adjacency=build_adjacency(
            positions[0::2], positions[1::2], weights, len(ids), roles.directed
        ),
        ids=ids,
        columns=columns,
        features=matrix,
        **supervising.fields(len(ids)),
        directed=roles.directed,
        link_nearest=edges is None,
        reading=reading,
    )


def check_missing_ends(
    links: EdgeList,
    nodes: Table,
    column: str | None,
    positions: np.ndarray,
    added: pl.Series,
    only_labels: bool = False,
) -> None:
    """Count the nodes that only the edges mention, and refuse if they hold most edge ends."""
    missing = positions >= len(nodes)
    if column is None:
        raise InputError(
            f"{nodes.name} has no id column, and {added[0]!r} in {links.table.name} is not one of "
            f"its row numbers, 0 to {len(nodes) - 1}. Add a column of ids, or name it with --id."
        )
    if missing.mean() > 0.5:
        fitting = [name for name in fitting_columns(nodes, links.sample()) if name != column]
        # A list of just the labelled nodes is no mistake, if the edges do mention them.
        mentioned = len(np.unique(positions[~missing])) / len(nodes)
        if fitting or not (only_labels and mentioned >= 0.9):
            remedy = (
                f"Column {fitting[0]!r} fits them: pass --id {fitting[0]!r}."
                if fitting
                else "Check --id, --source and --target, or list every node in the node table."
            )
            raise InputError(
                f"{missing.mean():.0%} of the edge ends in {links.table.name}, such as "
                f"{added[0]!r}, are not in {nodes.place(column)}. {remedy}"
            )
    note(
        "repaired",
        f"Added {counted(len(added), 'node')}, without features, found in {links.table.name} but "
        f"not in {nodes.name}, such as {added[0]!r}.",
        len(added),
    )


def aligned_matrix(features: FeatureFile, nodes: Table, ids: pl.Series) -> Matrix | None:
    """The matrix, if it has no ids and so must have a row for each row of the node table."""
    if features.ids is not None:
        return None
    if features.matrix.shape[0] != len(nodes):
        raise InputError(
            f"{features.name} has {features.matrix.shape[0]:,} rows and {nodes.name} has "
            f"{len(nodes):,}. Give one row of features for each row of the table, in its order."
        )
    numbers = row_numbers(len(ids))
    if not ids.equals(numbers) and ids.sort().equals(numbers.sort()):
        note(
            "warning",
            f"The rows of {features.name} were matched to the rows of {nodes.name} in order, not "
            "by id. If row 0 belongs to the node with id 0, sort the table by id.",
        )
    return features.matrix


def padded(rows: np.ndarray, length: int) -> np.ndarray:
    """These rows, then -1, which stands for a node that has no row."""
    return np.pad(rows, (0, length - len(rows)), constant_values=-1)


def take_columns(columns: pl.DataFrame, rows: np.ndarray) -> pl.DataFrame:
    if not columns.width:
        return pl.DataFrame()
    if np.array_equal(rows, np.arange(columns.height)):
        return columns
    if rows.min() >= 0:
        return columns[rows]
    return pl.concat([columns, columns.clear(1)])[np.where(rows < 0, columns.height, rows)]


def take_matrix(matrix: Matrix, rows: np.ndarray) -> Matrix:
    """Row -1 is empty in a sparse matrix, and NaN in a dense one."""
    if np.array_equal(rows, np.arange(matrix.shape[0])):
        return matrix
    if isinstance(matrix, np.ndarray):
        taken = matrix[rows]
        taken[rows < 0] = np.nan
        return taken
    empty = sparse.csr_array((1, matrix.shape[1]), dtype=matrix.dtype)
    return sparse.vstack([matrix, empty], format="csr")[rows]


def _implied_nodes(features: FeatureFile | None) -> Table:
    if features is None:
        return Table(pl.DataFrame(schema={"id": pl.String}), "the data")
    ids = row_numbers(features.matrix.shape[0]) if features.ids is None else features.ids
    return Table(pl.DataFrame({"id": ids}), features.name)


def _rows_for(ids: pl.Series, keys: pl.Series, name: str) -> np.ndarray:
    """Each node's row among features that have their own ids, or -1."""
    positions, _ = locate(keys, ids, name)
    matched = np.flatnonzero(positions < len(ids))
    if len(matched) < max(1, min(len(ids), len(keys)) / 2):
        raise InputError(
            f"Only {len(matched):,} of the {len(keys):,} ids in {name} are ids of nodes, which "
            f"look like {listed(ids.head(2))}. Use the same ids in both, or check --id."
        )
    rows = np.full(len(ids), -1)
    rows[positions[matched]] = matched
    if lacking := int((rows < 0).sum()):
        note("repaired", f"Found no features in {name} for {counted(lacking, 'node')}.", lacking)
    if spare := len(keys) - (len(ids) - lacking):
        note("repaired", f"Skipped {counted(spare, 'id')} of {name} with no node.", spare)
    return rows


def _joined(
    columns: pl.DataFrame, ids: pl.Series, table: Table, id: str | None, used: list[str | None]
) -> pl.DataFrame:
    """Add another table's columns by id, but for those whose names the node table has too."""
    column = id_column(table, id and table.find(id), sample_of(ids))
    keys = row_numbers(len(table)) if column is None else required_ids(table, column)
    rows = distinct_rows(table, keys, keys)
    taken = [table.find(name) for name in (*columns.columns, *used) if name and table.has_header]
    more = table.take(rows).typed_columns([column, *taken])
    if not more.width:
        return columns
    more = take_columns(more, _rows_for(ids, keys.gather(rows), table.name))
    return pl.DataFrame(
        [*columns, *(c.alias(c.name + "_" * (c.name in columns.columns)) for c in more)]
    )
