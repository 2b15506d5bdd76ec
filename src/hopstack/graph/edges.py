"""From a list of edges to the adjacency matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.messages import InputError, counted, listed, note
from hopstack.store.rows import spans
from hopstack.tables.cells import as_numbers, note_number_format
from hopstack.tables.edge_columns import (
    check_one_kind,
    end_columns,
    ends_of_two_kinds,
    weight_column,
)
from hopstack.tables.guesses import Guess
from hopstack.tables.ids import sample_of
from hopstack.tables.roles import Roles
from hopstack.tables.table import Table, take_columns
from hopstack.tables.times import TIME

MAX_RELATIONS, AGAINST = 200, "against"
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
        name: Of the relation that they make.
        kinds: The kind of the sources and of the targets. `None` is the predicted kind.
        columns, column_types: The edges' features, if they are wanted, and their given types.
    """

    table: Table
    ends: pl.Series
    weights: np.ndarray | None
    taken: tuple[str, ...] = ()
    name: str = ""
    kinds: tuple[str | None, str | None] = (None, None)
    columns: pl.DataFrame = field(default_factory=pl.DataFrame)
    column_types: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of_relations(cls, tables: Sequence[Table], roles: Roles, nodes: Table | None) -> list[Self]:
        """One for each table, each value of --edge-type, and each sign of the weights."""
        found: dict[str, Self] = {}
        for table in tables:
            here = _roles_in(table, tables, roles)
            for part in cls.from_table(table, here, nodes).by_type(here):
                for each in part.by_sign(alone=len(tables) == 1 and not here.edge_type):
                    name = each.name
                    while name in found:
                        name += "'"
                    found[name] = replace(each, name=name)
        weighted = [each.table.name for each in found.values() if each.weights is not None]
        bare = [
            e.table.name for e in found.values() if e.weights is None and e.kinds == (None, None)
        ]
        if weighted and bare:
            note(
                "warning",
                f"{weighted[0]} has weights, so the edges of {listed(bare)} each weigh 1.",
            )
        return list(found.values())

    @classmethod
    def own_ends(cls, lists: Sequence[Self]) -> Self:
        """Every mention of the predicted kind, list by list, for finding its nodes."""
        if len(lists) == 1 and lists[0].kinds == (None, None):
            return lists[0]
        ends = [
            each.ends if each.kinds == (None, None) else each.side(each.kinds.index(None))
            for each in lists
            if None in each.kinds
        ]
        if not ends:
            raise InputError(
                "--other-kind names both ends of every edge. Leave out the one to predict."
            )
        alike = len({each.dtype for each in ends}) == 1
        names = " and ".join(dict.fromkeys(each.table.name for each in lists))
        taken = tuple(dict.fromkeys(text for each in lists for text in each.taken))
        joined = pl.concat([(each if alike else each.cast(pl.String)).alias("") for each in ends])
        return cls(Table(pl.DataFrame(), names), joined, None, taken)

    @classmethod
    def from_table(
        cls, table: Table, roles: Roles, nodes: Table | None, graph_id: str | None = None
    ) -> Self:
        name, candidates = _stem(table), roles.usable(table).without([graph_id, TIME])
        candidates = candidates.without([roles.edge_type and table.require(roles.edge_type)])
        others = {found: kind for kind in roles.other_kind if (found := table.find(kind))}
        if not len(table) and not others:
            note("warning", f"There are no edges in {table.name}, so every node stands alone.")
            return cls(table, pl.Series(dtype=pl.String), None, name=name)
        if others:
            source, target = ends_of_two_kinds(candidates, [*others], roles, nodes)
        else:
            source, target = end_columns(candidates, roles, nodes)
        weight = weight_column(candidates.without([source, target]), roles)
        unused = candidates.without([source, target, weight, table.index]).names
        if unused and not roles.edge_features:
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
        if graph_id is None and not others:
            check_one_kind(table, source, target)
        weights = None if weight is None else _weights(table, weight, signed=graph_id is None)
        taken = f"from {source!r} to {target!r}" + (f", weighted by {weight!r}," if weight else "")
        edges = cls(table, _alternating(sources, targets), weights, (f"{taken} in {table.name}",))
        wanted = {TIME, *(unused if roles.edge_features else ())}
        described = roles.usable(table).without(set(table.names) - wanted)
        columns = described.typed_columns()
        return replace(
            edges,
            name=name,
            kinds=(others.get(source), others.get(target)),
            columns=columns,
            column_types=described.types_of(columns),
        )

    @property
    def is_plain(self) -> bool:
        return self.kinds == (None, None) and not self.columns.width

    def side(self, which: int) -> pl.Series:
        """The sources, or the targets."""
        return self.ends.gather_every(2, which)

    def take(self, edges: np.ndarray, name: str) -> Self:
        return replace(
            self,
            name=name,
            ends=self.ends.gather((2 * edges[:, None] + [0, 1]).ravel()),
            weights=None if self.weights is None else self.weights[edges],
            columns=take_columns(self.columns, edges),
        )

    def by_type(self, roles: Roles) -> list[Self]:
        if not roles.edge_type or self.ends.is_empty():
            return [self]
        column = self.table.require(roles.edge_type)
        types = self.table.text(column).str.strip_chars().fill_null("(no type)").alias("type")
        if (count := types.n_unique()) > MAX_RELATIONS:
            raise InputError(
                f"There are {count:,} types in {self.table.place(column)}, and the limit is "
                f"{MAX_RELATIONS}. Merge the rare ones, or use the column with --edge-features."
            )
        groups = (
            types.to_frame().with_row_index().group_by("type", maintain_order=True).agg("index")
        )
        return [
            self.take(rows.to_numpy().astype(np.int64), name)
            for name, rows in zip(groups["type"], groups["index"], strict=True)
        ]

    def by_sign(self, alone: bool) -> list[Self]:
        if self.weights is None or not (negative := self.weights < 0).any():
            return [self]
        name = AGAINST if alone else f"{self.name}, {AGAINST}"
        Guess.AGAINST.say(
            int(negative.sum()),
            name=name,
            edges=counted(negative.sum(), "edge"),
            file=self.table.name,
        )
        against = replace(self, weights=-self.weights).take(np.flatnonzero(negative), name)
        return [self.take(np.flatnonzero(~negative), self.name), against]

    def sample(self) -> pl.Series:
        """Some of the sources and as many of the targets."""
        return pl.concat([sample_of(self.ends), sample_of(self.ends.slice(1))])


def _roles_in(table: Table, tables: Sequence[Table], roles: Roles) -> Roles:
    """Without the names that are meant for the other tables."""

    def here(name: str | None) -> str | None:
        elsewhere = name and not table.find(name) and any(other.find(name) for other in tables)
        return None if elsewhere else name

    flags = ("source", "target", "weight", "edge_type")
    named: dict[str, Any] = {flag: here(getattr(roles, flag)) for flag in flags}
    return replace(roles, **named)


def _stem(table: Table) -> str:
    """A file's or a folder's name without its suffixes. For a pattern, that of its folder."""
    path = PurePath(table.name)
    path = path.parent if "*" in path.name and path.parent.name else path
    return path.name.partition(".")[0] if table.from_file else table.name


def _alternating(sources: pl.Series, targets: pl.Series) -> pl.Series:
    """Made in pieces, so that no more than the result is held beside the two columns."""
    pieces = []
    for rows in spans(len(sources), 2):
        order = np.arange(2 * (rows.stop - rows.start), dtype=np.uint32).reshape(2, -1).T.ravel()
        pieces.append(pl.concat([sources[rows], targets[rows]]).gather(order))
    return pl.concat(pieces, rechunk=False)


def unusable_weights(weights: np.ndarray) -> np.ndarray:
    return ~((weights >= 0) & (weights <= _FLOAT32.max))


def no_edges(count: int) -> sparse.csr_array:
    return sparse.csr_array((count, count), dtype=np.float32)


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


def _weights(table: Table, column: str, signed: bool) -> np.ndarray:
    cells = table.frame.get_column(column)
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        cells = numbers = cells.cast(pl.Float64).fill_nan(None)
    else:
        cells = table.text(column)
        numbers = as_numbers(cells, table.decimal_mark)
    empty = cells.is_null().to_numpy()
    weights = np.where(empty, 1.0, numbers.to_numpy())
    if (wrong := np.flatnonzero(unusable_weights(abs(weights) if signed else weights))).size:
        raise InputError(
            f"Row {table.row(wrong[0])} of {table.name} has the weight {cells[int(wrong[0])]!r}, "
            f"but a weight must be a finite number{'' if signed else ', zero or more'}. Correct "
            f"it, or do without weights by passing --ignore {column!r}."
        )
    if cells.dtype == pl.String:
        note_number_format(cells, numbers, table.place(column))
    if count := int(empty.sum()):
        note("repaired", f"Took {counted(count, 'empty weight')} in {table.name} for 1.", count)
    return weights
