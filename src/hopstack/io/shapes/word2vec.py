"""Vectors as word2vec, node2vec and DeepWalk save them, below a line with their count and width."""

from dataclasses import replace

from hopstack.io.grid import Grid
from hopstack.io.header import table_under
from hopstack.schema.table import Table


def embedding(grid: Grid) -> Table | None:
    rows, width = grid.take(slice(1, None)), int(grid.counts[1]) - 1
    if grid.counts[0] != 2 or grid.row(0) != [str(len(rows)), str(width)] or width < 2:
        return None
    return replace(table_under([""] * (width + 1), rows), known={"id": "column_1"})
