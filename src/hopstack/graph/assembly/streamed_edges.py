"""Edges that are too many to hold. They are read twice: for their ids, and into the adjacency."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import count
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.adjacency import Dropped, usable_edges
from hopstack.graph.assembly.edge_rows import EdgeRows
from hopstack.graph.assembly.edges import EdgeList
from hopstack.runtime.messages import (
    InputError,
    Note,
    held_notes,
    listed,
    muted_notes,
    note_together,
)
from hopstack.runtime.progress import counted
from hopstack.runtime.store.entries import Entries, even_parts, through_store
from hopstack.schema.cells import DecimalMark, shows_other_mark
from hopstack.schema.edge_columns import looks_like_weights
from hopstack.schema.missing_ends import marks_of_no_end
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.table import OnlyWholeError, Table, is_plain
from hopstack.schema.table_sample import Chunk, TableSample


@dataclass(frozen=True)
class _Columns:
    """Those that the sample showed to be the ends and the weight.

    Attributes:
        guessed: A third column of which only the values say whether it holds weights.
        missing: Marks, such as NULL, that stand for an empty end.
        constant: The other columns that have one value in the sample, and so are no features.
    """

    source: str
    target: str
    weight: str | None
    mark: DecimalMark
    guessed: str | None
    constant: dict[str, str | None]
    missing: tuple[str, ...] = ()

    def read(self, table: Table) -> EdgeRows:
        ends = table.require(self.source), table.require(self.target)
        if self.missing:
            table = table.with_columns(table.text(end).replace(self.missing, None) for end in ends)
        return EdgeRows.of(table, *ends, self.weight and table.require(self.weight), mark=self.mark)

    def checked(self, table: Table) -> EdgeRows:
        """Unless the chunk has what the sample did not prepare for."""
        weighted = self.weight is not None
        if self.guessed and looks_like_weights(table, self.guessed, weighted) != weighted:
            raise OnlyWholeError(f"only some rows of {table.place(self.guessed)} look like weights")
        if varied := [k for k, v in self.constant.items() if table.text(k).ne_missing(v).any()]:
            raise _has_features(table, varied)
        rows = self.read(table)
        if self.weight is None or rows.weights is None:
            return rows
        if (rows.weights < 0).any():
            raise OnlyWholeError(
                f"{table.name} has negative weights, which become a separate edge type"
            )
        cells = rows.table.frame.get_column(table.require(self.weight))
        if cells.dtype == pl.String and shows_other_mark(cells, self.mark):
            raise OnlyWholeError(f"{table.name} has a decimal mark that its first rows do not show")
        return rows


@dataclass(frozen=True, eq=False)
class _Places:
    """The node that each id of the edges stands for. Ids are known by a hash that none share."""

    hashes: np.ndarray
    nodes: np.ndarray
    seed: int
    dtype: pl.DataType

    @classmethod
    def of(cls, ids: pl.Series, nodes: np.ndarray) -> Self:
        for seed in count():
            order = (hashes := ids.hash(seed).to_numpy()).argsort()
            if np.diff(hashes := hashes[order]).all():
                break
        return cls(hashes, nodes[order], seed, ids.dtype)

    def __call__(self, ends: pl.Series, file: str) -> np.ndarray:
        hashes = ends.cast(self.dtype).hash(self.seed).to_numpy()
        order = hashes.argsort()  # In order, the search stays in the cache.
        found = np.empty(len(ends), np.int64)
        found[order] = np.searchsorted(self.hashes, hashes[order]).clip(max=len(self.hashes) - 1)
        if not np.array_equal(self.hashes[found], hashes):
            raise InputError(f"{file} changed while it was being read. Run the command again.")
        return self.nodes[found]


@dataclass(frozen=True, eq=False, kw_only=True)
class StreamedEdges(EdgeList):
    """Here `ends` has each id once, in the order of the file, and `mentions` says how often."""

    table: TableSample
    chosen: _Columns

    @classmethod
    def of(cls, first: EdgeList, sample: TableSample, roles: Roles, nodes: Table | None) -> Self:
        """From the list of the sample's edges."""
        if first.columns.width:
            raise _has_features(sample, first.columns.columns)
        if not first.is_plain:
            raise OnlyWholeError(f"{sample.name} has two node types")
        source, target, weight = first.names
        others = roles.usable(sample).without([source, target]).names
        guessed = (
            others[0] if len(others) == 1 and not (sample.has_header or roles.weight) else None
        )
        plain = [
            k for k in others if k != weight and is_plain(sample.frame[k]) and not roles.schema
        ]
        constant = {k: sample.text(k)[0] for k in plain if sample.frame[k].n_unique() == 1}
        mark: DecimalMark = sample.mark_of(weight) if weight else "."
        chosen = _Columns(source, target, weight, mark, guessed, constant)
        notes: list[Note] = []

        def counts() -> Iterator[pl.DataFrame]:
            stage, chunks = f"Reading {sample.name}", sample.chunks
            for chunk in counted(sample.store.progress, stage, chunks, len(chunks)):
                with held_notes() as said:
                    ends = chosen.checked(chunk.table()).ends.to_frame("id")
                notes.extend(said)
                yield ends.group_by("id", maintain_order=True).agg(count=pl.len().cast(pl.Int64))

        ids = _summed(counts())
        if roles.follows(Rule.MISSING_END_IS_NO_NODE) and (
            marks := marks_of_no_end(ids["id"], nodes)
        ):
            chosen = replace(chosen, missing=tuple(marks))
            notes.clear()
            ids = _summed(counts())
        note_together(notes)
        found = replace(first, ends=ids["id"], mentions=ids["count"].to_numpy(), table=sample)
        return cls(**vars(found), chosen=chosen)

    def builder(self) -> Callable[[np.ndarray, int, bool, bool], sparse.csr_array]:
        return self._adjacency

    def _adjacency(
        self, nodes: np.ndarray, num_nodes: int, directed: bool, adds: bool
    ) -> sparse.csr_array:
        store, chunks = self.table.store, self.table.chunks
        places = _Places.of(self.ends, nodes)
        reports: list[Dropped] = []

        def entries(chunk: Chunk) -> Entries:
            with muted_notes():
                rows = self.chosen.read(chunk.table())
            both = places(rows.ends, rows.table.name)
            starts, ends, weights, dropped = usable_edges(both[0::2], both[1::2], rows.weights)
            reports.append(dropped)
            mirrored = not directed and np.repeat([False, True], len(starts))
            if not directed:
                starts, ends = np.append(starts, ends), np.append(ends, starts)
                weights = None if weights is None else np.tile(weights, 2)
            return Entries.at(starts, ends, weights, num_nodes, mirrored, adds)

        each = map(entries, counted(store.progress, "Linking the nodes", chunks, len(chunks)))
        parts = even_parts(np.bincount(nodes, self.mentions, num_nodes))
        adjacency = through_store(each, parts, store, adds)
        total = Dropped(*map(sum, zip(*reports, strict=True)))
        total.say(adjacency.nnz // (1 if directed else 2), directed, adds)
        return adjacency


def _has_features(table: Table, columns: list[str]) -> OnlyWholeError:
    text = f"{table.name} has features of the edges in {listed(columns)}"
    return OnlyWholeError(f"{text}, which `ignore` can drop")


def _summed(counts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """They wait until they outnumber the ids so far, so that those are seldom gone through."""
    waiting: list[pl.DataFrame] = []
    for each in counts:
        waiting.append(each)
        if sum(map(len, waiting[1:])) > len(waiting[0]):
            waiting = [_merged(waiting)]
    return _merged(waiting)


def _merged(counts: list[pl.DataFrame]) -> pl.DataFrame:
    if len({each["id"].dtype for each in counts}) > 1:
        counts = [each.cast({"id": pl.String}) for each in counts]
    return pl.concat(counts).group_by("id", maintain_order=True).sum()
