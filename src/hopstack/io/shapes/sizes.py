"""Edges below a line with the number of nodes and the number of edges."""

import polars as pl

from hopstack.io.grid import Grid
from hopstack.runtime.messages import note

# Above fewer edges, the first edge could have those two numbers by chance.
_FEWEST_EDGES = 10


def without_sizes(grid: Grid) -> Grid:
    if len(grid) <= _FEWEST_EDGES or grid.counts[0] != 2 or grid.row(0)[1] != str(len(grid) - 1):
        return grid
    edges = grid.take(slice(1, None))
    numbers = pl.concat([grid.column(0), edges.column(1)]).cast(pl.Int64, strict=False)
    if numbers.has_nulls() or numbers.max() != numbers[0]:
        return grid
    note("repaired", f"Skipped the first row of {grid.name}, which counts its nodes and edges.", 1)
    return edges


def may_start_with_sizes(start: Grid) -> bool:
    """Whether, of a longer file, the first row has two numbers that no other comes up to."""
    if len(start) < 2 or start.counts[0] != 2:
        return False
    first, second = (start.column(place).cast(pl.Int64, strict=False) for place in range(2))
    numbers = pl.concat([first, second[1:]])
    return not second.has_nulls() and numbers.max() == first[0] and second[0] >= len(start) - 1
