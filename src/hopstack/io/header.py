"""Find a grid's header, if it has one, and make a table of the rows below it."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from hopstack.graph.cells import MISSING_MARKS, as_numbers
from hopstack.graph.roles import is_usual_name
from hopstack.graph.table import Table
from hopstack.io.grid import Grid
from hopstack.messages import InputError, note

MAX_CELLS = 500_000_000

_TITLE_ROWS = 20
_SAMPLE_ROWS = 200


def table_of(grid: Grid, wanted: Sequence[str], elsewhere: Sequence[pl.Series]) -> Table:
    """Args:
    grid: The file's rows.
    wanted: Column names that the user gave, which mark a header.
    elsewhere: Cells of the other files. A row that shares a value with them is data.
    """
    named = {name.strip().casefold() for name in wanted if not name.strip().isdecimal()}
    if len(grid) and (titles := _title_rows(grid, named)):
        note(
            "repaired",
            f"Skipped {titles} title rows at the top of {grid.name}, from "
            f"{' '.join(filter(None, grid.row(0)))[:60]!r}.",
            titles,
        )
        grid = grid.take(slice(titles, None))
    width = _usual_width(grid)
    comment = list(grid.commented_header)
    if len(grid) and _starts_with_header(grid, named, elsewhere):
        names, grid = grid.row(0), _without_repeats(grid)
        # R leaves its column of row names out of the header.
        if len(grid) and grid.separator in (" ", "\t") and grid.counts.min() == len(names) + 1:
            if grid.filled(beyond=len(names)).any():
                names.insert(0, "")
    elif len(comment) == width and any(_is_name(cell, named) for cell in comment):
        names = comment
    else:
        names = [""] * width
    _check_lengths(grid, len(names))
    columns = [(name, grid.column(place)) for place, name in enumerate(names)]
    columns = [(name, cells) for name, cells in columns if name or cells.count()]
    return Table.from_columns(
        [name for name, _ in columns],
        [cells for _, cells in columns],
        grid.name,
        lines=grid.lines,
        semicolons=grid.separator == ";",
        from_file=True,
    )


def _usual_width(grid: Grid) -> int:
    """The commonest length of a row, leaving aside rows that are an id alone."""
    longer = grid.counts[grid.counts > 1]
    return int(np.bincount(longer).argmax()) if len(longer) else min(len(grid), 1)


def _is_name(cell: str, named: set[str]) -> bool:
    return len(cell) < 200 and (cell.casefold() in named or is_usual_name(cell))


def _is_word(cell: str) -> bool:
    return bool(re.search(r"[^\W\d]", cell)) and not re.fullmatch(r"[-+.,\d]+[eE][-+]?\d+", cell)


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _title_rows(grid: Grid, named: set[str]) -> int:
    """How many rows above the table are a title, or notes."""
    rows = [grid.row(position) for position in range(min(len(grid), _TITLE_ROWS + 1))]
    filled = [[cell for cell in row if cell] for row in rows]
    width = _usual_width(grid)
    spaced = grid.separator == " "
    for position, cells in enumerate(filled):
        names = sum(_is_name(cell, named) for cell in cells[:50])
        fits = len(rows[position]) >= width - (position == 0) and len(cells) >= min(2, width)
        fits &= (
            not spaced
            or len(cells) <= width
            or position == len(rows) - 1
            or len(rows) < 4
            or (
                len(cells) >= grid.counts[position:].max()
                and names > 0
                and position == 0
                and not any(
                    sum(_is_name(cell, named) for cell in later) > names for later in filled[1:]
                )
            )
        )
        if position == 0 and len(cells) == 1 and width == 2 and not rows[0][0] and names:
            return 0  # An unnamed index and one named column.
        if fits and names:
            above = filled[:position]
            # A full row above the header is a title only if the header is beyond doubt.
            sure = names > 1 or grid.lines[position] > grid.lines[position - 1] + 1
            if all(len(row) != len(cells) or (sure and position <= 4) for row in above):
                if all(any(map(_is_word, row)) or len(row) == 1 for row in above):
                    return position
            break
    # No header is known by its names. A title is then words, in fewer or more cells than a row.
    below = {_shape(row[0]) for row in filled[len(filled) // 2 :]}
    for position, cells in enumerate(filled):
        lone = len(cells) == 1 and width > 1 and bool(rows[position][0] or width > 2)
        odd = len(rows[position]) > width if spaced else len(rows[position]) < width - 1
        if not (lone or odd) or not any(map(_is_word, cells)) or _shape(cells[0]) in below:
            return position
        if lone and not re.search(r"[\s:=]", cells[0]) and any(map(_is_word, below)):
            return position  # Just as likely a node that has no label.
    return 0


def _starts_with_header(grid: Grid, named: set[str], elsewhere: Sequence[pl.Series]) -> bool:
    first = grid.row(0)[:50]
    body = grid.take(slice(1, None))
    sample = body.take(slice(_SAMPLE_ROWS))
    below = [sample.column(place).drop_nulls().str.strip_chars() for place in range(len(first))]
    names = [place for place, cell in enumerate(first) if _is_name(cell, named)]
    if len(names) > 1 or any(first[place] not in below[place] for place in names):
        return True
    if not first[0] and len(first) > 1 and len(below[0]) == len(sample) > 0:
        return True  # The unnamed index that pandas writes.
    words = [
        place
        for place, cell in enumerate(first)
        if _is_word(cell) and cell.casefold() not in (*MISSING_MARKS, "inf", "-inf")
    ]
    if not words:
        return False

    # Headings name columns; values come back, in this file or in another.
    def recurs(cell: str) -> bool:
        own = grid.cells.slice(int(grid.starts[0] + grid.counts[0]))
        return any((cells == cell).any() for cells in (own, *elsewhere))

    numeric = [len(cells) > 0 and not as_numbers(cells).has_nulls() for cells in below]
    if 0 in words and recurs(first[0]):
        return False
    if any(numeric[place] for place in words):
        return len(words) == len(first) or not any(recurs(first[place]) for place in words[:2])
    if len(words) < sum(map(bool, first)) or any(recurs(first[place]) for place in words[:5]):
        return False
    if re.search(r"\d", first[0]) and _shape(first[0]) in map(_shape, below[0]):
        return False
    note(
        "guessed",
        f"Took the first row of {grid.name} ({', '.join(first[:4])[:80]}) for its header. If it is "
        "data, put a row of column names above it.",
    )
    return True


def _without_repeats(grid: Grid) -> Grid:
    """The rows below the header, without the copies of it that joining files leaves."""
    header, body = grid.row(0), grid.take(slice(1, None))
    place = int(np.argmax([bool(cell) for cell in header]))
    alike = np.flatnonzero((body.column(place) == header[place]).fill_null(False).to_numpy())
    for place, name in enumerate(header if len(alike) else ()):
        cells = body.take(alike).column(place).str.strip_chars().fill_null("")
        alike = alike[(cells == name).to_numpy()]
    if not len(alike) or len(header) == 1:
        return body
    note("repaired", f"Skipped {len(alike):,} repeats of the header in {grid.name}.", len(alike))
    return body.take(np.delete(np.arange(len(body)), alike))


def _check_lengths(grid: Grid, width: int) -> None:
    if len(grid) * width > MAX_CELLS:
        raise too_many_cells(grid.name, len(grid), width, MAX_CELLS)
    if (long := np.flatnonzero(grid.filled(beyond=width))).size:
        raise InputError(
            f"Row {grid.lines[long[0]]} of {grid.name} has {grid.counts[long[0]]} cells where the "
            f"table has {width} columns. Put quotes around a cell that holds the separator "
            f"({grid.separator!r}), or name every column."
        )
    if (short := np.flatnonzero(grid.counts < width)).size:
        note(
            "repaired",
            f"{len(short):,} rows of {grid.name}, such as row {grid.lines[short[0]]}, have fewer "
            f"than {width} cells. Took the last cells of each for empty.",
            len(short),
        )


def too_many_cells(name: str, rows: int, columns: int, limit: int) -> InputError:
    return InputError(
        f"{name} has {rows:,} rows of {columns:,} columns, and the limit is {limit:,} cells. Keep "
        "fewer columns, or give features as a sparse .npz file with --features."
    )
