"""Tell a grid's title, header and footer from its rows, and make a table of those."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from hopstack.graph.cells import MISSING_MARKS, as_numbers
from hopstack.graph.roles import is_usual_name
from hopstack.graph.table import Table
from hopstack.graph.wording import counted
from hopstack.io.grid import Grid
from hopstack.messages import InputError, note

MAX_CELLS = 500_000_000

_TITLE_ROWS = 20
_SAMPLE_ROWS, _SAMPLE_COLUMNS = 200, 50
_FOOTER = re.compile(r"(grand )?totals?:?|sum:?|```", re.IGNORECASE)


@dataclass(frozen=True)
class Clues:
    """What tells a heading from a value.

    Attributes:
        names: The column names that the user gave.
        cells: The cells of this file, and then of the files that came with it.
    """

    names: Sequence[str]
    cells: Sequence[pl.Series]

    def is_name(self, cell: str) -> bool:
        given = cell.casefold() in (name.strip().casefold() for name in self.names)
        return len(cell) < 200 and _is_word(cell) and (given or is_usual_name(cell))

    def recurs(self, cell: str) -> bool:
        """Values such as ids and classes come back, in this file or another. Headings do not."""
        own, *others = self.cells
        return (own == cell).sum() > 1 or any((cells == cell).any() for cells in others)


def table_of(grid: Grid, clues: Clues) -> Table:
    grid = _without_footer(_without_title(grid, clues), clues)
    width = _usual_width(grid)
    if len(grid) and _starts_with_header(grid, clues):
        names, grid = grid.row(0), _below_header(grid)
        one_short = grid.separator in (" ", "\t") and (grid.counts == len(names) + 1).all()
        if one_short and grid.filled(beyond=len(names)).any():
            names.insert(0, "")  # R leaves its column of row names out of the header.
    elif len(grid.commented_header) == width and any(map(clues.is_name, grid.commented_header)):
        names = list(grid.commented_header)
    else:
        names = [""] * width
    _check_lengths(grid, len(names))
    columns = [grid.column(place) for place in range(len(names))]
    # An empty column of a file with no header keeps its place: it may be the labels.
    kept = [
        place
        for place, cells in enumerate(columns)
        if names[place] or cells.count() or (place == 1 and not any(names))
    ]
    return Table.from_columns(
        [names[place] for place in kept],
        [columns[place] for place in kept],
        grid.name,
        lines=grid.lines,
        semicolons=grid.separator == ";",
        from_file=True,
    )


def likely_values(grid: Grid) -> pl.Series:
    """The cells but for the first row and a footer, which two files may well have in common."""
    if len(grid) < 2:
        return grid.cells.clear()
    footer = _FOOTER.fullmatch(grid.row(len(grid) - 1)[0])
    return grid.cells[int(grid.starts[1]) : int(grid.starts[-1]) if footer else None]


def too_many_cells(name: str, rows: int, columns: int, limit: int) -> InputError:
    return InputError(
        f"{name} has {rows:,} rows of {columns:,} columns, and the limit is {limit:,} cells. Keep "
        "fewer columns, or give features as a sparse .npz file with --features."
    )


def _usual_width(grid: Grid) -> int:
    """The commonest length of a row, leaving aside rows that are an id alone."""
    longer = grid.counts[grid.counts > 1]
    return int(np.bincount(longer).argmax()) if len(longer) else min(len(grid), 1)


def _is_word(cell: str) -> bool:
    return bool(re.search(r"[^\W\d]", cell)) and not re.fullmatch(r"[-+.,\d]+[eE][-+]?\d+", cell)


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _without_title(grid: Grid, clues: Clues) -> Grid:
    rows = [grid.row(position) for position in range(min(len(grid), _TITLE_ROWS + 1))]
    rows = [[cell for cell in row if cell] for row in rows]
    count = _rows_above_named_header(grid, rows, clues)
    if count is None:
        count = _rows_of_prose(grid, rows, clues)
    if count:
        note(
            "repaired",
            f"Skipped {counted(count, 'title row')} at the top of {grid.name}, from "
            f"{' '.join(rows[0])[:60]!r}.",
            count,
        )
    return grid.take(slice(count, None))


def _rows_above_named_header(grid: Grid, rows: list[list[str]], clues: Clues) -> int | None:
    """The position of a full row with a known column name, if what is above it is not data."""
    found = None
    for position, cells in enumerate(rows):
        above = rows[:position]
        if above and not re.search(r"[^\d.,+-]", "".join(above[-1])):
            break
        names = sum(map(clues.is_name, cells[:_SAMPLE_COLUMNS]))
        longest = max(map(len, rows[position + 1 :]), default=len(cells))
        prose = grid.separator == " " and len(cells) > max(longest, 2) and names < 2
        if not names or prose or len(cells) < (longest if above else min(longest, 2)):
            continue
        set_apart = bool(above) and grid.lines[position] > grid.lines[position - 1] + 1
        if set_apart and names > 1 and cells != rows[0]:
            return position
        if any(clues.recurs(row[0]) for row in above):
            break
        # Rows as full as the header are a title only where the header is beyond doubt.
        if above and all(map(_is_word, cells)) and (set_apart or names == len(cells) > 1):
            return position
        if found is None and all(len(row) != len(cells) for row in above):
            found = position
    return found


def _rows_of_prose(grid: Grid, rows: list[list[str]], clues: Clues) -> int:
    """How many first rows are words that do not fit the table's columns."""
    width = _usual_width(grid)
    ids = {_shape(row[0]) for row in rows[len(rows) // 2 :]}
    for position, cells in enumerate(rows):
        # One word alone could as well be a node that has no label, unless ids are numbers.
        phrase = re.search(r"[\s:=`]", cells[0]) or not any(map(_is_word, ids))
        lone = len(cells) == 1 < width and phrase and bool(grid.row(position)[0] or width > 2)
        ragged = len(cells) > width if grid.separator == " " else grid.counts[position] < width - 1
        wordy = any(map(_is_word, cells)) and _shape(cells[0]) not in ids
        if not ((lone or ragged) and wordy) or clues.recurs(cells[0]):
            return position
    return 0


def _without_footer(grid: Grid, clues: Clues) -> Grid:
    """Drop a last row such as "Total,,42", unless it has a label or is a node of the edges."""
    if len(grid) < 3:
        return grid
    lead, *rest = grid.row(len(grid) - 1)
    if re.fullmatch(r"\(\d+ rows?\)", whole := " ".join([lead, *rest]).strip()):  # from psql
        lead = whole
    elif not _FOOTER.fullmatch(lead) or any(map(_is_word, rest)) or clues.recurs(lead):
        return grid
    note("repaired", f"Skipped the last row of {grid.name}, {lead!r}, as a footer.", 1)
    return grid.take(slice(-1))


def _starts_with_header(grid: Grid, clues: Clues) -> bool:
    first, sample = grid.row(0)[:_SAMPLE_COLUMNS], grid.take(slice(1, _SAMPLE_ROWS))
    below = [sample.column(place).drop_nulls().str.strip_chars() for place in range(len(first))]
    names = [place for place, cell in enumerate(first) if clues.is_name(cell)]
    if len(names) > 1 or (names and first[names[0]] not in below[names[0]]):
        return True
    words = [
        place
        for place, cell in enumerate(first)
        if _is_word(cell) and cell.casefold() not in (*MISSING_MARKS, "inf", "-inf")
    ]
    # pandas calls unnamed columns 0, 1, 2, …, and people call theirs 2021, 2022, ….
    numbers = pl.Series(first[1:], dtype=pl.String).cast(pl.Int64, strict=False)
    counting = len(numbers) > 0 and not numbers.has_nulls() and (numbers.diff() == 1).all()
    if not first[0]:
        return len(words) == len(first) - 1 or (counting and numbers[0] == 0)
    if 0 in words and clues.recurs(first[0]):
        return False
    over_numbers = [p for p in words if len(below[p]) and not as_numbers(below[p]).has_nulls()]
    if over_numbers and len(words) == len(first):
        return True
    numbered_alike = re.search(r"\d", first[0]) and _shape(first[0]) in map(_shape, below[0])
    if len(words) < sum(map(bool, first)):
        guess = words == [0] and counting and len(numbers) > 2 and not numbered_alike
    else:
        guess = not numbered_alike and not any(clues.recurs(first[place]) for place in words[:5])
    if guess:
        note(
            "guessed",
            f"Took the first row of {grid.name}, {', '.join(first[:4])[:80]!r}, for its header. If "
            "it is data, put a row of column names above it.",
        )
    return bool(guess)


def _below_header(grid: Grid) -> Grid:
    """The rows, without a rule under the header or the copies of it that joining files leaves."""
    header, body = grid.row(0), grid.take(slice(1, None))
    if len(body) and all(re.fullmatch(r"(:?[-=+]{3,}:?)?", cell) for cell in body.row(0)):
        body = body.take(slice(1, None))
    if len(header) == 1:
        return body
    copies = np.arange(len(body))
    for place, name in enumerate(header):
        if len(copies):
            cells = body.take(copies).column(place).str.strip_chars().fill_null("")
            copies = copies[(cells == name).to_numpy()]
    if not len(copies):
        return body
    count = len(copies)
    note("repaired", f"Skipped {counted(count, 'repeat')} of the header in {grid.name}.", count)
    return body.take(np.delete(np.arange(len(body)), copies))


def _check_lengths(grid: Grid, width: int) -> None:
    if len(grid) * width > MAX_CELLS:
        raise too_many_cells(grid.name, len(grid), width, MAX_CELLS)
    if (long := np.flatnonzero(grid.filled(beyond=width))).size:
        quoting = f"put quotes around a cell that holds {grid.separator!r}, or " * bool(
            grid.separator
        )
        raise InputError(
            f"Row {grid.lines[long[0]]} of {grid.name} has {grid.counts[long[0]]} cells, but the "
            f"table has {counted(width, 'column')}. Correct the row, {quoting}name every column."
        )
    if (short := np.flatnonzero(grid.counts < width)).size:
        note(
            "repaired",
            f"Added empty cells to the end of {counted(len(short), 'short row')} of {grid.name}, "
            f"such as row {grid.lines[short[0]]}.",
            len(short),
        )
