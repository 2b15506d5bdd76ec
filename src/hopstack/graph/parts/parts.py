"""`Parts`: the tables cut by node, and the sample of nodes that a model learns from.

Neither the sample nor any node's rows depend on the memory budget or on who does the work.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np
import polars as pl

from hopstack.graph.assembly.given import Tables
from hopstack.graph.assembly.label_column import unlabelled_keys
from hopstack.graph.parts.cutting import Crew, cut
from hopstack.graph.parts.dealing import OWNER, ROW, arrived, bucket_of
from hopstack.graph.parts.routes import FEWEST_NODES, Routes, places_of
from hopstack.options.data import DataOptions
from hopstack.runtime.messages import InputError, Note
from hopstack.schema.large_table import InHand, LargeTable, cells_in_a_row
from hopstack.schema.role_columns import usual_label
from hopstack.schema.roles import Roles
from hopstack.schema.stacking import stacked
from hopstack.schema.table import OnlyWholeError, Table, is_plain
from hopstack.schema.table_sample import Chunk
from hopstack.schema.time_columns import named_in, seconds_in
from hopstack.schema.times import date_columns
from hopstack.targets.categorical import class_keys

Result = TypeVar("Result")
Formats = dict[str, str | None]  # Columns of dates, each with the format that the user gave.

# The sample has at most so many rows and cells of nodes with labels, and a quarter as many of
# those to predict.
SAMPLE_ROWS, SAMPLE_CELLS = 4_000_000, 24_000_000
_ROWS_OF_AN_OUTLINE = 1000


@dataclass(frozen=True, eq=False)
class Part:
    """All the rows of some nodes, by their tables' places. It is small to send."""

    buckets: dict[str, Chunk]

    def tables(self) -> dict[str, Table]:
        """Each in the order of the whole table."""
        found = {place: bucket.table() for place, bucket in self.buckets.items()}
        return {
            k: t if t.frame[ROW].is_sorted() else t.take(t.frame[ROW].arg_sort().to_numpy())
            for k, t in found.items()
        }


@dataclass(frozen=True, eq=False)
class Parts:
    """`given` has the shared tables whole, and of the others only the first rows.

    Attributes:
        options: What the user said, by which each part is read as the sample was.
        rows: How many the tables that are cut have in all.
        scale: How many nodes there are to predict, for each of those in the sample.
        share: The part of the `rows` that the sample holds.
        held: The folder goes when this does. Every copy of these has it.
    """

    given: Tables
    routes: Routes
    each: list[Part]
    crew: Crew
    options: DataOptions
    rows: int = 0
    share: float = 1.0
    scale: float = 1
    held: Any = field(default_factory=set)

    @classmethod
    def of(cls, given: Tables, routes: Routes, options: DataOptions, crew: Crew) -> Self:
        def kept(place: str, table: Table) -> Table:
            if place in routes.shared:
                return table.as_read() if isinstance(table, LargeTable) else table
            table = table.first_rows() if isinstance(table, LargeTable) else table
            return table.take(np.arange(min(len(table), _ROWS_OF_AN_OUTLINE)))

        buckets = cut(places_of(given), routes, crew)
        each = [
            Part(dict(zip(buckets, k, strict=True))) for k in zip(*buckets.values(), strict=True)
        ]
        return cls(given.map(kept), routes, each, crew, options)

    def map(
        self, stage: str, function: Callable[..., Result], *shared: Any
    ) -> Iterator[tuple[Result, list[Note]]]:
        """`function(part, *shared)`. Machines that cannot see the folder are sent the rows."""
        parts: Iterable[Part] = self.each
        if not self.crew.shares_folder:
            parts = (Part({k: InHand(t) for k, t in each.tables().items()}) for each in parts)
        return self.crew.map(stage, function, parts, len(self.each), *shared)

    def sampled(
        self, roles: Roles, check: Callable[[float, int], None]
    ) -> tuple[Self, Tables, int]:
        """With their counts; the tables of the sample; and its number of nodes.

        `check` is told how many cells and answers are to be held at once, before they are.
        """
        tables = {k: t for k, t in places_of(self.given).items() if k in self.routes.cut}
        dates = {k: _dates_in(k, t, roles) for k, t in tables.items() if self._is_dated(roles)}
        label = self._label(roles)
        surveys = [each for each, _ in self.map("Counting the rows", _survey, label, dates, roles)]
        nodes = pl.concat(each for each, _ in surveys).sort(OWNER)
        rows = pl.sum_horizontal(*tables)
        cells = pl.sum_horizontal(pl.col(k) * cells_in_a_row(t) for k, t in tables.items())
        total, all_cells = nodes.select(rows=rows.sum(), cells=cells.sum()).row(0)
        most = min(SAMPLE_ROWS, SAMPLE_CELLS * total // max(all_cells, 1))
        chosen = _first(rows, pl.col("labelled"), most) | _first(rows, pl.col("open"), most // 4)
        # With the nodes of the first and the last rows, it has the calendar of the whole.
        ends = pl.concat(each for _, each in surveys).sort("time", OWNER)
        ends = ends.group_by("column").agg(first=pl.first(OWNER), last=pl.last(OWNER))
        some = nodes.filter(chosen | pl.col(OWNER).is_in([*ends["first"], *ends["last"]]))
        if (drawn := some.select(rows).sum().item()) > max(2 * SAMPLE_ROWS, total / 2):
            raise OnlyWholeError(f"most of its rows belong to only {len(some):,} nodes")
        homes = bucket_of(nodes[OWNER], len(self.each))
        largest = np.bincount(homes, nodes.select(cells).to_series().to_numpy()).max()
        listed = [nodes[k].sum() for k in ("labels", self.routes.listing) if k in tables]
        check(max(largest, some.select(cells).sum().item()), int(max([len(nodes), *listed])))
        asked = pl.col("open").sum() if some["open"].any() else pl.len()
        scale = nodes.select(asked).item() / max(some.select(asked).item(), 1)
        wanted = np.unique(bucket_of(some[OWNER], len(self.each)))
        holding = replace(self, each=[self.each[k] for k in wanted])
        found = [each for each, _ in holding.map("Drawing the sample", _only, some[OWNER])]
        sample = Part({k: InHand(stacked([each[k] for each in found], "")) for k in tables})
        counted = replace(self, rows=total, scale=scale, share=drawn / total)
        return counted, filled(self.given, sample.tables()), len(some)

    def _is_dated(self, roles: Roles) -> bool:
        return bool(roles.time or self.given.has_log)

    def _label(self, roles: Roles) -> tuple[str, str] | None:
        """The place and the column of the labels, if they are not made from events."""
        place = "labels" if self.given.labels is not None else self.routes.listing
        if self.given.has_log or place is None:
            return None
        table = places_of(self.given)[place]
        column = table.find(roles.label) if roles.label else usual_label(table)
        return place, column or self.routes.cut[place][0].columns[0]


def filled(given: Tables, tables: dict[str, Table]) -> Tables:
    """With the rows of a part in the outlines of the tables that are cut."""
    return given.map(lambda k, t: arrived(tables[k], t) if k in tables else t)


def _dates_in(place: str, table: Table, roles: Roles) -> Formats:
    called = [place.removeprefix("table "), table.noun]
    return named_in(table, roles.time, called) or dict.fromkeys(date_columns(table))


def _first(rows: pl.Expr, among: pl.Expr, most: int) -> pl.Expr:
    return among & (((rows * among).cum_sum() <= most) | (among.cum_sum() <= FEWEST_NODES))


def _survey(
    part: Part, label: tuple[str, str] | None, dates: dict[str, Formats], roles: Roles
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Each node's counts of rows, and whether it has labels or lacks any; and the extreme dates."""
    tables, ends = part.tables(), []
    counts = (t.frame.group_by(OWNER).agg(pl.len().cast(int).alias(k)) for k, t in tables.items())
    nodes = pl.concat(counts, how="diagonal").group_by(OWNER).sum()
    nodes = nodes.with_columns(labelled=True, open=False)
    if label is not None:
        frame = tables[label[0]].frame
        known = (cells := frame[label[1]]).is_not_null()
        if is_plain(cells):  # A mark such as NA is no label.
            keys = class_keys(cells)
            known = ~keys.is_in(unlabelled_keys(keys, "", roles)).fill_null(True)
        labelled, lacking = (
            pl.col(OWNER).is_in(frame[OWNER].filter(k).implode()) for k in (known, ~known)
        )
        nodes = nodes.with_columns(labelled=labelled, open=lacking | ~labelled)
    for place, column in ((place, k) for place, names in dates.items() for k in names):
        with suppress(InputError, ValueError):  # The assembly will say what is wrong.
            times = seconds_in(tables[place], column, dates[place][column])
            owners = tables[place].frame[OWNER]
            for time, pick in ((np.nanmin(times), "min"), (np.nanmax(times), "max")):
                ends.append(
                    (f"{place} {column}", time, getattr(owners.filter(times == time), pick)())
                )
    kinds = {"column": pl.String, "time": pl.Float64, OWNER: pl.UInt64}
    return nodes, pl.DataFrame(ends, kinds, orient="row").drop_nulls()


def _only(part: Part, owners: pl.Series) -> dict[str, Table]:
    return {
        place: table.take(table.frame[OWNER].is_in(owners.implode()).arg_true().to_numpy())
        for place, table in part.tables().items()
    }
