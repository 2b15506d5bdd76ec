"""Rows of an id and then as many labels as it has."""

import polars as pl

from hopstack.io.grid import Grid
from hopstack.io.header import Clues
from hopstack.tables.guesses import Guess
from hopstack.tables.table import Table


def labels_after_id(grid: Grid, clues: Clues) -> Table | None:
    """Columns would have rows of one length, and values of their own that may repeat in a row."""
    names = grid.row(0) if grid.counts[0] == 2 and any(map(clues.is_name, grid.row(0))) else None
    rows = grid.take(slice(1, None)) if names else grid
    filled = rows.filled()
    if filled.max() < 3 or len(set(filled[filled > 1])) < 2:
        return None
    if not names and any(map(clues.is_name, rows.row(0)[:50])):
        return None
    owners, labels = rows.cells_from(1)
    _, later = rows.cells_from(2)
    pairs = pl.DataFrame({"row": owners, "label": labels})
    firsts = rows.column(1)
    if firsts.null_count() > (filled == 1).sum() or pairs.is_duplicated().any():
        return None
    known = later.is_in(firsts.drop_nulls().implode())
    if known.sum() < 0.75 * len(later) or labels.n_unique() > len(labels) / 2:
        return None
    Guess.LABELS_AFTER_ID.say(file=grid.name)
    every_row = pl.DataFrame({"row": range(len(rows))})
    lists = every_row.join(pairs.group_by("row").agg("label"), "row", "left", maintain_order="left")
    columns = [rows.column(0), lists["label"]]
    return Table.from_columns(
        names or ["", ""], columns, grid.name, lines=rows.lines, from_file=True
    )
