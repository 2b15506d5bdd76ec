"""From a list of edges to the adjacency matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.messages import InputError, counted, listed, note
from hopstack.store.rows import spans
from hopstack.tables.cells import as_numbers, note_number_format
from hopstack.tables.edge_columns import check_one_kind, end_columns, weight_column
from hopstack.tables.guesses import Guess
from hopstack.tables.ids import sample_of
from hopstack.tables.roles import Roles
from hopstack.tables.table import Table

_FLOAT32 = np.finfo(np.float32)
_WHOLE_NUMBERS = (pl.Int32, pl.Int64, pl.UInt32, pl.UInt64)


@dataclass(frozen=True, eq=False)
class EdgeList:
    """The usable rows of an edge table.

    Attributes:
        table: Those rows.
        ends: The first edge's source and target, then the second edge's, and so on. They are
            text, or whole numbers where the table has those, which take far less memory.
        weights: Each edge's weight, if the table has any.
        taken: The columns that these came from, in words, for each table.
    """

    table: Table
    ends: pl.Series
    weights: np.ndarray | None
    taken: tuple[str, ...] = ()

    @classmethod
    def from_tables(cls, tables: Sequence[Table], roles: Roles, nodes: Table | None) -> Self:
        """The edges of them all. A column that the user names need only be in one."""
        lists = [cls.from_table(table, _roles_in(table, tables, roles), nodes) for table in tables]
        if len(lists) == 1:
            return lists[0]
        alike = len({each.ends.dtype for each in lists}) == 1
        ends = [(each.ends if alike else each.ends.cast(pl.String)).alias("") for each in lists]
        weighted = [each.table.name for each in lists if each.weights is not None]
        bare = [each for each in lists if each.weights is None and len(each.ends)]
        if weighted and bare:
            names = listed(each.table.name for each in bare)
            note("warning", f"{weighted[0]} has weights, so the edges of {names} each weigh 1.")
        weights = [np.ones(len(e.ends) // 2) if e.weights is None else e.weights for e in lists]
        return cls(
            Table(pl.DataFrame(), " and ".join(table.name for table in tables)),
            pl.concat(ends),
            np.concatenate(weights) if weighted else None,
            tuple(text for each in lists for text in each.taken),
        )

    @classmethod
    def from_table(
        cls, table: Table, roles: Roles, nodes: Table | None, graph_id: str | None = None
    ) -> Self:
        if not len(table):
            note("warning", f"There are no edges in {table.name}, so every node stands alone.")
            return cls(table, pl.Series(dtype=pl.String), None)
        candidates = roles.usable(table).without([graph_id])
        source, target = end_columns(candidates, roles, nodes)
        weight = weight_column(candidates.without([source, target]), roles)
        if unused := candidates.without([source, target, weight, table.index]).names:
            (Guess.UNUSED if weight else Guess.NO_WEIGHTS).say(
                names=listed(unused), file=table.name
            )

        sources, targets = table.frame.get_column(source), table.frame.get_column(target)
        if not (sources.dtype == targets.dtype and sources.dtype in _WHOLE_NUMBERS):
            sources, targets = table.text(source), table.text(target)
        complete = (sources.is_not_null() & targets.is_not_null()).to_numpy()
        if broken := int((~complete).sum()):
            first = table.row(int(complete.argmin()))
            if broken > len(table) / 2:
                raise InputError(
                    f"Most rows of {table.name}, such as row {first}, have nothing in {source!r} "
                    f"or {target!r}. Name the edges' ends with --source and --target."
                )
            note(
                "repaired",
                f"Skipped {counted(broken, 'row')} of {table.name} with an empty end, such as row "
                f"{first}.",
                broken,
            )
            rows = np.flatnonzero(complete)
            table, sources, targets = table.take(rows), sources.gather(rows), targets.gather(rows)
        if graph_id is None:
            check_one_kind(table, source, target)
        weights = None if weight is None else _weights(table, weight)
        taken = f"from {source!r} to {target!r}" + (f", weighted by {weight!r}," if weight else "")
        return cls(table, _alternating(sources, targets), weights, (f"{taken} in {table.name}",))

    def sample(self) -> pl.Series:
        """Some of the sources and as many of the targets."""
        return pl.concat([sample_of(self.ends), sample_of(self.ends.slice(1))])


def _roles_in(table: Table, tables: Sequence[Table], roles: Roles) -> Roles:
    """Without the names that are meant for the other tables."""

    def here(name: str | None) -> str | None:
        elsewhere = name and not table.find(name) and any(other.find(name) for other in tables)
        return None if elsewhere else name

    return replace(
        roles, source=here(roles.source), target=here(roles.target), weight=here(roles.weight)
    )


def _alternating(sources: pl.Series, targets: pl.Series) -> pl.Series:
    """Made in pieces, so that no more than the result is held beside the two columns."""
    pieces = []
    for rows in spans(len(sources), 2):
        order = np.arange(2 * (rows.stop - rows.start), dtype=np.uint32).reshape(2, -1).T.ravel()
        pieces.append(pl.concat([sources[rows], targets[rows]]).gather(order))
    return pl.concat(pieces, rechunk=False)


def unusable_weights(weights: np.ndarray) -> np.ndarray:
    return ~((weights >= 0) & (weights <= _FLOAT32.max))


def build_adjacency(
    sources: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    num_nodes: int,
    directed: bool,
) -> sparse.csr_array:
    """The matrix of these edges, without self-loops and edges of weight zero.

    An edge that is listed more than once keeps its largest weight, so listing every edge in both
    directions gives the same graph as listing it once.
    """
    kept = sources != targets
    if loops := int((~kept).sum()):
        note("repaired", f"Dropped {counted(loops, 'edge')} from a node to itself.", loops)
    if weights is not None:
        if zeros := int((weights[kept] == 0).sum()):
            note("repaired", f"Dropped {counted(zeros, 'edge')} of weight zero.", zeros)
        kept &= weights > 0
        weights = weights[kept].clip(_FLOAT32.tiny).astype(np.float32)
    keys = (sources if directed else np.minimum(sources, targets))[kept].astype(np.int64)
    keys *= num_nodes
    keys += (targets if directed else np.maximum(sources, targets))[kept].astype(np.int32)
    if weights is None:
        keys.sort()
    else:
        order = keys.argsort()
        keys, weights = keys[order], weights[order]
    firsts = np.append(True, keys[1:] != keys[:-1])[: len(keys)]
    if repeats := len(keys) - int(firsts.sum()):
        note(
            "repaired",
            f"Merged {counted(repeats, 'repeated edge')}"
            + ("" if directed else ", in either direction (--directed keeps directions apart)")
            + ("." if weights is None else ". Each keeps its largest weight."),
            repeats,
        )
        keys = keys[firsts]
    values = (
        np.ones(len(keys), np.float32)
        if weights is None
        else np.maximum.reduceat(weights, np.flatnonzero(firsts))
    )
    index = sparse.get_index_dtype(maxval=len(keys))
    offsets = np.searchsorted(keys, np.arange(num_nodes + 1) * num_nodes).astype(index)
    keys %= max(num_nodes, 1)
    matrix = sparse.csr_array((values, keys.astype(index), offsets), shape=(num_nodes, num_nodes))
    del keys
    return matrix if directed else matrix + matrix.T


def _weights(table: Table, column: str) -> np.ndarray:
    cells = table.frame.get_column(column)
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        cells = numbers = cells.cast(pl.Float64).fill_nan(None)
    else:
        cells = table.text(column)
        numbers = as_numbers(cells, table.decimal_mark)
    empty = cells.is_null().to_numpy()
    weights = np.where(empty, 1.0, numbers.to_numpy())
    if (wrong := np.flatnonzero(unusable_weights(weights))).size:
        raise InputError(
            f"Row {table.row(wrong[0])} of {table.name} has the weight {cells[int(wrong[0])]!r}, "
            "but a weight must be a finite number, zero or more. Correct it, or do without "
            f"weights by passing --ignore {column!r}."
        )
    if cells.dtype == pl.String:
        note_number_format(cells, numbers, table.place(column))
    if count := int(empty.sum()):
        note("repaired", f"Took {counted(count, 'empty weight')} in {table.name} for 1.", count)
    return weights
