"""Tell a grid's title, header and footer from its rows, and make a table of those."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import polars as pl

from hopstack.io.grid import Grid
from hopstack.runtime.messages import InputError, counted, note
from hopstack.schema.cells import MISSING_MARKS, as_numbers
from hopstack.schema.guesses import Guess
from hopstack.schema.role_columns import is_usual_name
from hopstack.schema.table import Table

MAX_CELLS = 500_000_000

_TITLE_ROWS, _FEWEST_UNLIKE, _FEWEST_BELOW_UNITS = 20, 10, 5
_SAMPLE_ROWS, _SAMPLE_COLUMNS, _SAMPLE_WORDS = 200, 50, 5
_BOX_LINE = r"\+[-+]+\+"
_ROW_COUNT = r"\(\d+ rows?( affected)?\)|\d+ rows? selected\."  # From psql, sqlcmd and SQL*Plus.
FOOTER = re.compile(r"(grand )?totals?:?|sum:?|`{3}", re.IGNORECASE)


@dataclass(frozen=True)
class Clues:
    """What tells a heading from a value.

    Attributes:
        names: The column names that the user gave.
        cells: The cells of this file, and then of the files that came with it.
        may_have_units: Whether a row of units below the header is looked for.
    """

    names: Sequence[str]
    cells: Sequence[pl.Series]
    may_have_units: bool = False

    def is_name(self, cell: str) -> bool:
        given = cell.casefold() in (name.strip().casefold() for name in self.names)
        return len(cell) < 200 and is_word(cell) and (given or is_usual_name(cell))

    def recurs(self, cell: str) -> bool:
        """Values such as ids and classes come back, in this file or another. Headings do not."""
        own, *others = self.cells
        return (own == cell).sum() > 1 or any((cells == cell).any() for cells in others)

    def are_headings(self, cells: Sequence[str]) -> bool:
        return all(map(is_word, cells)) and not any(map(self.recurs, cells[:_SAMPLE_WORDS]))


def table_of(grid: Grid, clues: Clues) -> Table:
    grid = _without_column_numbers(_without_box(grid))
    grid = _without_footer(_without_title(grid, clues), clues)
    width = usual_width(grid)
    comment = list(grid.commented_header) if len(grid.commented_header) == width else []
    in_comment = sum(map(clues.is_name, comment[:_SAMPLE_COLUMNS]))
    in_row = len(grid) > 0 and any(map(clues.is_name, grid.row(0)[:_SAMPLE_COLUMNS]))
    if len(grid) and (in_row or in_comment < 2) and _starts_with_header(grid, clues):
        names, grid = grid.row(0), _below_header(grid, clues)
        one_short = grid.separator in (" ", "\t") and (grid.counts == len(names) + 1).all()
        if one_short and grid.filled(beyond=len(names)).any():
            Guess.ROW_NAMES.say(file=grid.name)
            names.insert(0, "")
    else:
        names = comment if in_comment else [""] * width
    return table_under(names, grid)


def part_like(first: Table, grid: Grid, clues: Clues) -> Table:
    """A further part of a table, which may repeat the header or go straight on."""
    if not len(grid) or usual_width(grid) != first.width:
        return table_of(grid, clues)
    if first.has_header and grid.row(0) == _headings(first):
        return table_under(grid.row(0), _below_header(_without_footer(grid, clues), clues))
    clues = replace(clues, names=[*clues.names, *first.names])
    row, below = grid.row(0)[:_SAMPLE_COLUMNS], grid.row(min(1, len(grid) - 1))[:_SAMPLE_COLUMNS]
    named = any(map(clues.is_name, row)) and _starts_with_header(grid, clues)
    titled = first.has_header and len(_copies_of(_headings(first), grid.take(slice(_TITLE_ROWS))))
    if named or titled or (all(map(is_word, row)) and not any(map(is_word, below))):
        return table_of(grid, clues)
    return table_under(_headings(first) if first.has_header else [""] * first.width, grid)


def continued(above: Table, grid: Grid, is_last: bool) -> Table:
    """More rows of a file, under the columns that its start has."""
    if is_last:
        grid = _without_footer(grid, Clues(above.names, [grid.cells]))
    if above.has_header:
        grid = _without_copies_of(_headings(above), grid)
    _check_lengths(grid, len(above.names))
    columns = {name: grid.column(place) for place, name in enumerate(above.names)}
    return replace(above, frame=pl.DataFrame(columns), lines=grid.lines)


def table_under(names: Sequence[str], grid: Grid) -> Table:
    """The table in which every row of the grid is data."""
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
    footer = FOOTER.fullmatch(grid.row(len(grid) - 1)[0])
    return grid.cells[int(grid.starts[1]) : int(grid.starts[-1]) if footer else None]


def below_any_title(grid: Grid) -> Grid:
    """From its first full row on. All parts of a table may have one title and one header."""
    full = grid.take(slice(_TITLE_ROWS + 1)).filled() >= usual_width(grid)
    return grid.take(slice(int(full.argmax()) if len(grid) else 0, None))


def check_cell_count(name: str, rows: int, columns: int, limit: int) -> None:
    if rows * columns > limit:
        raise InputError(
            f"{name} has {rows:,} rows of {columns:,} columns, and the limit is {limit:,} cells. "
            "Keep fewer columns, or give features as a sparse .npz file with `features`."
        )


def usual_width(grid: Grid) -> int:
    """The commonest length of a row, leaving aside rows that are an id alone."""
    longer = grid.counts[grid.counts > 1]
    return int(np.bincount(longer).argmax()) if len(longer) else min(len(grid), 1)


def is_word(cell: str) -> bool:
    return bool(re.search(r"[^\W\d]", cell)) and not re.fullmatch(r"[-+.,\d]+[eE][-+]?\d+", cell)


def _headings(table: Table) -> list[str]:
    """Its names as the file has them."""
    return ["" if name == table.index else name for name in table.names]


def _shape(cell: str) -> str:
    return re.sub(r"\d+", "0", cell)


def _without_box(grid: Grid) -> Grid:
    """Without the lines that the shells of MySQL, SQLite and Spark draw around a table."""
    if grid.separator != "|" or not len(grid) or not re.fullmatch(_BOX_LINE, grid.row(0)[0]):
        return grid
    rows = grid.take(grid.counts > 2)
    note("repaired", f"Skipped the lines around the table in {grid.name}.", len(grid) - len(rows))
    cells = rows.cells.str.strip_chars()
    return replace(rows, cells=cells, starts=rows.starts + 1, counts=rows.counts - 2)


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
        if any(clues.recurs(row[0]) for row in above) or (
            above and clues.recurs(cells[0]) and names < 2
        ):
            break
        # Rows as full as the header are a title only where the header is beyond doubt.
        if above and clues.are_headings(cells) and (set_apart or names == len(cells) > 1):
            return position
        if found is None and all(len(row) != len(cells) for row in above):
            found = position
    return found


def _rows_of_prose(grid: Grid, rows: list[list[str]], clues: Clues) -> int:
    """How many first rows are words that do not fit the table's columns, or stand above it."""
    width = usual_width(grid)
    ids = {_shape(row[0]) for row in rows[len(rows) // 2 :]}
    for position, (cells, following) in enumerate(pairwise(rows)):
        wordy = any(map(is_word, cells)) or cells[0].startswith("`")
        if not wordy or _shape(cells[0]) in ids or clues.recurs(cells[0]):
            return position
        phrase = bool(re.search(r"[\s:=`]", cells[0]))
        # One word alone could as well be a node that has no label, unless ids are numbers.
        lone = len(cells) == 1 < width and (phrase or not any(map(is_word, ids)))
        ragged = len(cells) > width if grid.separator == " " else grid.counts[position] < width - 1
        set_apart = grid.lines[position + 1] > grid.lines[position] + 1
        over_header = clues.are_headings(following) and (
            set_apart or any(map(clues.is_name, following)) or not any(map(is_word, ids))
        )
        if not (lone or ragged or over_header or (set_apart and phrase)):
            return position
    return 0


def _without_footer(grid: Grid, clues: Clues) -> Grid:
    """Drop a last row such as "Total,,42", unless it has a label or is a node of the edges."""
    if len(grid) < 3:
        return grid
    lead, *rest = grid.row(len(grid) - 1)
    if re.fullmatch(_ROW_COUNT, whole := " ".join([lead, *rest]).strip()):
        lead = whole
    elif not FOOTER.fullmatch(lead) or any(map(is_word, rest)) or clues.recurs(lead):
        return grid
    note("repaired", f"Skipped the last row of {grid.name}, {lead!r}, as a footer.", 1)
    return grid.take(slice(-1))


def _starts_with_header(grid: Grid, clues: Clues) -> bool:
    first, sample = grid.row(0)[:_SAMPLE_COLUMNS], grid.take(slice(1, _SAMPLE_ROWS))
    words = [c for c in first if is_word(c) and c.casefold() not in (*MISSING_MARKS, "inf")]
    all_words = len(words) == sum(map(bool, first))
    # pandas calls unnamed columns 0, 1, 2, …, and people call theirs 2021, 2022, ….
    numbers = pl.Series(first[1:], dtype=pl.String).cast(pl.Int64, strict=False)
    counting = len(numbers) > 0 and not numbers.has_nulls() and (numbers.diff() == 1).all()
    if not first[0]:
        return all_words or (counting and numbers[0] == 0)
    if not words:
        return False

    below = [sample.column(place).drop_nulls() for place in range(len(first))]
    over_numbers = [
        cell in words and len(cells) > 0 and not as_numbers(cells).has_nulls()
        for cell, cells in zip(first, below, strict=True)
    ]
    names = list(filter(clues.is_name, words))
    tried = list(dict.fromkeys([*words[:_SAMPLE_WORDS], *names[:_SAMPLE_WORDS]]))
    recurring = list(filter(clues.recurs, tried))
    if names and (not recurring or len(set(names) - set(recurring)) > 1):
        return True
    if all_words and (any(over_numbers) or (names and len(_copies_of(grid.row(0), grid)[1:]))):
        return True

    numbered_alike = re.search(r"\d", first[0]) and _shape(first[0]) in map(_shape, below[0])
    if recurring:
        usual = [cell.casefold() for cell in first[:2]] == ["source", "target"]
        guess = usual or (all_words and not set(names) <= set(recurring))
    else:
        guess = not numbered_alike and (all_words or (counting and len(numbers) > 2))
    if guess:
        Guess.HEADER.say(file=grid.name, row=", ".join(first[:4])[:80])
    return bool(guess)


def _without_column_numbers(grid: Grid) -> Grid:
    """pandas calls unnamed columns 0, 1, 2, …, which shows if some column is unlike its number."""
    first, sample = grid.row(0) if len(grid) > 1 else [""], grid.take(slice(1, _SAMPLE_ROWS))
    if first != [*map(str, range(len(first)))] or (sample.counts != len(first)).any():
        return grid
    columns = [sample.column(at).drop_nulls() for at in range(min(len(first), _SAMPLE_COLUMNS))]
    never_whole = any(
        len(cells) >= _FEWEST_UNLIKE and not cells.str.contains(r"^\s*[-+]?\d+\s*$").any()
        for cells in columns
    )
    # So many columns are features, and a first that repeats holds no ids.
    if not never_whole and (len(first) < 5 or columns[0].n_unique() > len(columns[0]) / 2):
        return grid
    note("repaired", f"Skipped the first row of {grid.name}, which numbers its columns.", 1)
    return grid.take(slice(1, None))


def _copies_of(header: Sequence[str], grid: Grid) -> np.ndarray:
    """The rows that are the header again, as joining files leaves them."""
    copies = np.arange(len(grid) if len(header) > 1 else 0)
    for place, name in enumerate(header):
        if len(copies):
            cells = grid.take(copies).column(place).str.strip_chars().fill_null("")
            copies = copies[(cells == name).to_numpy()]
    return copies


def _without_copies_of(header: Sequence[str], grid: Grid) -> Grid:
    if not (count := len(copies := _copies_of(header, grid))):
        return grid
    note("repaired", f"Skipped {counted(count, 'repeat')} of the header in {grid.name}.", count)
    return grid.take(np.delete(np.arange(len(grid)), copies))


def _below_header(grid: Grid, clues: Clues) -> Grid:
    # sqlcmd's rule is as long as each name, which may be `id` or `y`.
    second = grid.row(1) if len(grid) > 1 else []
    ruled = all(re.fullmatch(r"(:?[-=+]+:?)?", cell) for cell in second)
    ruled &= any(len(cell) > 2 for cell in second)
    rows = grid.take(slice(1 + ruled, None))
    if (
        clues.may_have_units
        and not ruled
        and second
        and _are_units(second, rows.take(slice(1, _SAMPLE_ROWS)))
    ):
        note("repaired", f"Skipped the row of units below the header of {grid.name}.", 1)
        rows = rows.take(slice(1, None))
    return _without_copies_of(grid.row(0), rows)


def _are_units(row: list[str], below: Grid) -> bool:
    """The row has no id and no number, and its words all stand above columns of numbers."""
    if row[0] or len(below) < _FEWEST_BELOW_UNITS or as_numbers(pl.Series(row)).count():
        return False
    ids, *measured = (below.column(at) for at, cell in enumerate(row) if cell or not at)
    numeric = (2 * as_numbers(cells).count() > cells.count() for cells in measured)
    return ids.drop_nulls().n_unique() == len(ids) and all(numeric)


def _check_lengths(grid: Grid, width: int) -> None:
    check_cell_count(grid.name, len(grid), width, MAX_CELLS)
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
