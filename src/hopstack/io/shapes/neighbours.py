"""Adjacency lists: a row for each node, with its neighbours."""

import re
from string import digits

import numpy as np
import polars as pl

from hopstack.io.grid import Grid
from hopstack.io.network import Network
from hopstack.runtime.messages import listed
from hopstack.schema.cells import MISSING_MARKS, as_numbers
from hopstack.schema.guesses import Guess
from hopstack.schema.lists import lists_in
from hopstack.schema.role_columns import is_usual_name, role_name
from hopstack.schema.table import Table, is_plain

# Enough for a source to repeat in a shuffled list of edges, which is then spared the rest.
_SAMPLE_ROWS = 50_000


def of_neighbours(grid: Grid, first_neighbour: int = 1) -> Network:
    nodes = _owners(grid)
    rows, targets = grid.cells_from(first_neighbour)
    ids = pl.concat([nodes, targets])
    return Network.of_ends(grid.name, nodes.gather(rows), targets, ids, grid.lines[rows])


def adjacency_list(grid: Grid) -> Network | None:
    """A list of edges would repeat its sources, and have no nodes in a third column."""
    if grid.counts[0] == 2 and is_usual_name(grid.row(0)[0]):
        grid = grid.take(slice(1, None))  # A header such as "node neighbours".
    if len(grid) < 3 or _owners(grid.take(slice(_SAMPLE_ROWS))).is_duplicated().any():
        return None
    nodes, (rows, neighbours), later = _owners(grid), grid.cells_from(1), grid.cells_from(2)[1]
    if nodes.has_nulls() or nodes.is_duplicated().any() or later.is_empty():
        return None
    below = pl.concat([nodes[1:], neighbours.filter(pl.Series(rows > 0))])
    if grid.counts[0] > 1 and not below.is_in(grid.row(0)).any():  # It is a header.
        return None
    lengths = set(grid.filled())
    ends = pl.concat([nodes, grid.column(1)]).drop_nulls()
    known = later.is_in(ends.implode()).sum() / len(later)
    repeats = pl.DataFrame([pl.Series("row", rows), neighbours.alias("to")]).is_duplicated().any()
    repeats |= (nodes.gather(rows) == neighbours).any()
    numbers = not as_numbers(later).has_nulls()
    # Whole weights or types, in rows as long as a weighted edge's, could all be ids too.
    like_edges = numbers and max(lengths) <= 3 and 1 not in lengths
    if like_edges or (repeats and len(lengths) < 3) or known < (1 if len(lengths) == 1 else 0.5):
        return None
    if numbers and later.n_unique() < min(len(later), len(nodes)) / 4:
        return None
    Guess.SHAPE.say(file=grid.name, shape="an adjacency list")
    return of_neighbours(grid)


def lists_of_neighbours(table: Table) -> Network | None:
    """Two columns, the second with cells such as `b;c` or `[1, 2]`."""
    names = table.without([table.index]).names
    if len(names) != 2 or not is_plain(table.frame[names[0]]):
        return None
    sample = table.frame[names[0]].head(_SAMPLE_ROWS)
    if sample.is_duplicated().any() and table.frame[names[1]].dtype != pl.List:
        return None
    nodes, lists = table.text(names[0]), _as_lists(table, names[1])
    if lists is None:
        return None
    rows = np.repeat(np.arange(len(table)), lists.list.len().fill_null(0).to_numpy())
    targets = lists.filter(lists.list.len() > 0).explode().cast(pl.String).head(len(rows))
    Guess.SHAPE.say(file=table.name, shape="an adjacency list")
    ids, lines = pl.concat([nodes, targets]), table.take(rows).lines
    return Network.of_ends(table.name, nodes.gather(rows), targets, ids, lines)


def columns_of_neighbours(table: Table) -> Network | None:
    """A survey's `name`, `friend1`, `friend2`, …, whose answers are mostly those who answered."""
    names = table.without([table.index]).names
    slots = [name for name in names[1:] if re.fullmatch(r"\D+\d+", name)]
    stems = {role_name(name).rstrip(digits) for name in slots}
    if not table.has_header or len(slots) < 2 or len(stems) > 1:
        return None
    plain = all(is_plain(table.frame[name]) for name in (names[0], *slots))
    if any(map(is_usual_name, names[1:])) or not plain:
        return None
    nodes = table.text(names[0]).str.strip_chars()
    # Numbers before two numbered columns are more likely the ids of edges.
    of_edges = len(slots) == 2 and as_numbers(nodes).count()
    if of_edges or nodes.is_duplicated().any() or nodes.has_nulls():
        return None
    answers = pl.concat([table.text(name).str.strip_chars() for name in slots])
    known = answers.is_in(nodes.implode())
    given = answers.is_not_null() & (known | ~answers.str.to_lowercase().is_in(MISSING_MARKS))
    rows, targets = given.arg_true().to_numpy() % len(table), answers.filter(given)
    if known.sum() <= len(targets) / 2 or targets.n_unique() < min(len(nodes), len(targets)) / 4:
        return None
    shape = f"an adjacency list, from {names[0]!r} to {listed(slots)}"
    Guess.SHAPE.say(file=table.name, shape=shape)
    if unused := table.without([table.index, names[0], *slots]).names:
        why = "only the links are read from an adjacency list"
        Guess.UNUSED.say(names=listed(unused), file=table.name, why=why)
    ids, lines = pl.concat([nodes, targets]), table.take(rows).lines
    return Network.of_ends(table.name, nodes.gather(rows), targets, ids, lines)


def _as_lists(table: Table, column: str) -> pl.Series | None:
    cells = table.frame[column]
    if isinstance(cells.dtype, pl.List) and not cells.dtype.inner.is_nested():
        return cells
    if cells.dtype != pl.String:
        return None
    if (lists := lists_in(cells)) is not None:
        return lists
    nodes = table.text(table.without([table.index]).names[0]).drop_nulls().implode()
    for separator in ";|, ":
        joined = cells.filter(cells.str.strip_chars().str.contains(separator, literal=True))
        parts = joined.str.split(separator).explode().str.strip_chars()
        if len(joined) and parts.is_in(nodes).sum() > len(parts) / 2 > joined.is_in(nodes).sum():
            entry = pl.element().str.strip_chars()
            return cells.str.split(separator).list.eval(entry.filter(entry != ""))
    return None


def _owners(grid: Grid) -> pl.Series:
    """Each row's node, without the colon of `a: b c`."""
    nodes = grid.column(0).str.strip_chars()
    return nodes.str.strip_suffix(":") if nodes.str.ends_with(":").all() else nodes
