"""The ends and the weights of a table's edges, once it is known which columns hold them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from hopstack.graph.adjacency import unusable_weights
from hopstack.runtime.messages import InputError, counted, note, note_left_out
from hopstack.runtime.store.rows import spans
from hopstack.schema.amounts import check_one_currency, without_units
from hopstack.schema.cells import DecimalMark, as_numbers, decimal_mark_of, note_number_format
from hopstack.schema.schema import ColumnType
from hopstack.schema.table import OnlyWholeError, Table
from hopstack.schema.table_sample import TableSample

_WHOLE_NUMBERS = (pl.Int32, pl.Int64, pl.UInt32, pl.UInt64)


@dataclass(frozen=True, eq=False)
class EdgeRows:
    """As in `EdgeList`."""

    table: Table
    ends: pl.Series
    weights: np.ndarray | None

    @classmethod
    def of(
        cls,
        table: Table,
        source: str,
        target: str,
        weight: str | None,
        signed: bool = True,
        mark: DecimalMark | None = None,
    ) -> Self:
        """A `mark` is given for a chunk of a table, whose sample has been found to hold edges."""
        sources, targets = table.frame.get_column(source), table.frame.get_column(target)
        if not (sources.dtype == targets.dtype and sources.dtype in _WHOLE_NUMBERS):
            sources, targets = table.text(source), table.text(target)
        complete = (sources.is_not_null() & targets.is_not_null()).to_numpy()
        if broken := int((~complete).sum()):
            first = table.row(int(complete.argmin()))
            if broken > len(table) / 2 and isinstance(table, TableSample):
                raise OnlyWholeError(
                    f"most of the first rows of {table.name} have an empty source or target"
                )
            if broken > len(table) / 2 and mark is None:
                raise InputError(
                    f"Most rows of {table.name}, such as row {first}, have nothing in {source!r} "
                    f"or {target!r}. Name the right columns with `source` and `target`."
                )
            note_left_out(
                "repaired",
                f"Skipped {counted(broken, 'row')} of {table.name} with an empty source or "
                f"target, such as row {first}.",
                broken,
            )
            rows = np.flatnonzero(complete)
            table, sources, targets = table.take(rows), sources.gather(rows), targets.gather(rows)
        weights = None if weight is None else weights_in(table, weight, signed, mark)
        return cls(table, _alternating(sources, targets), weights)


def _alternating(sources: pl.Series, targets: pl.Series) -> pl.Series:
    """Made in chunks, so that no more than the result is held beside the two columns."""
    chunks = []
    for rows in spans(len(sources), 2):
        order = np.arange(2 * (rows.stop - rows.start), dtype=np.uint32).reshape(2, -1).T.ravel()
        chunks.append(pl.concat([sources[rows], targets[rows]]).gather(order))
    return pl.concat(chunks, rechunk=False)


def weights_in(table: Table, column: str, signed: bool, mark: DecimalMark | None) -> np.ndarray:
    cells = table.frame.get_column(column)
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        cells = numbers = cells.cast(pl.Float64).fill_nan(None)
    else:
        cells, unit, is_chunk = table.text(column), None, mark is not None
        if not table.type_of(column):
            check_one_currency(cells, table.place(column), f"pass `ignore={column!r}`")
        numbers = as_numbers(cells, mark := mark or table.mark_for(column))
        if numbers.count() < cells.count():
            unit = fitted.unit if (fitted := table.type_of(column)) else None
            cells, unit = without_units(cells, table.place(column), mark, unit)
            if is_chunk and not cells.equals(table.text(column)):
                raise OnlyWholeError(f"the weights in {table.place(column)} have a unit")
            numbers = as_numbers(cells, mark)
        mark = decimal_mark_of(cells[:200]) or mark
        table.schema.columns[column] = ColumnType("number", mark, unit)
    empty = cells.is_null().to_numpy()
    weights = np.where(empty, 1.0, numbers.to_numpy())
    if (wrong := np.flatnonzero(unusable_weights(abs(weights) if signed else weights))).size:
        raise InputError(
            f"Row {table.row(wrong[0])} of {table.name} has the weight {cells[int(wrong[0])]!r}, "
            f"but a weight must be a finite number{'' if signed else ', zero or more'}. Correct "
            f"it, or do without weights by passing `ignore={column!r}`."
        )
    if cells.dtype == pl.String and not table.type_of(column):
        note_number_format(cells, numbers, table.place(column))
    if count := int(empty.sum()):
        note("repaired", f"Treated {counted(count, 'empty weight')} in {table.name} as 1.", count)
    return weights
