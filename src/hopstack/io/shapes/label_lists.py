"""Rows of an id and then as many labels as it has."""

import polars as pl

from hopstack.io.grid import Grid
from hopstack.io.header import Clues
from hopstack.schema.guesses import Guess
from hopstack.schema.table import Table

_SAMPLE_ROWS = 2000


def labels_after_id(grid: Grid, clues: Clues) -> Table | None:
    names = grid.row(0) if grid.counts[0] == 2 and any(map(clues.is_name, grid.row(0))) else None
    rows = grid.take(slice(1, None)) if names else grid
    if not names and any(map(clues.is_name, rows.row(0)[:50])):
        return None
    if not _are_label_lists(rows.take(slice(_SAMPLE_ROWS))):
        return None
    owners, labels = rows.cells_from(1)
    pairs = pl.DataFrame({"row": owners, "label": labels})
    Guess.LABELS_AFTER_ID.say(file=grid.name)
    every_row = pl.DataFrame({"row": range(len(rows))})
    lists = every_row.join(pairs.group_by("row").agg("label"), "row", "left", maintain_order="left")
    columns = [rows.column(0), lists["label"]]
    return Table.from_columns(
        names or ["", ""], columns, grid.name, lines=rows.lines, from_file=True
    )


def _are_label_lists(rows: Grid) -> bool:
    """Columns would have rows of one length, and values of their own that may repeat in a row."""
    filled = rows.filled()
    if len(set(filled[filled > 1])) < 2:
        return False
    (owners, labels), firsts, later = rows.cells_from(1), rows.column(1), rows.cells_from(2)[1]
    repeats = pl.DataFrame({"row": owners, "label": labels}).is_duplicated().any()
    if repeats or firsts.null_count() > (filled == 1).sum() or labels.n_unique() > len(labels) / 2:
        return False
    header = filled[0] > 2 and not labels[int(filled[0]) - 1 :].is_in(rows.row(0)).any()
    return not header and later.is_in(firsts.drop_nulls().implode()).sum() >= 0.75 * len(later)
