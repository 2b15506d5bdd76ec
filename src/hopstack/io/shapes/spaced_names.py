"""Edges between names that hold spaces, in a file that parts its cells with spaces too."""

from dataclasses import replace

import polars as pl

from hopstack.io.grid import Grid
from hopstack.io.header import usual_width
from hopstack.io.network import Network, ends_table
from hopstack.runtime.messages import InputError
from hopstack.schema.cells import as_numbers
from hopstack.schema.guesses import Guess

_SAMPLE_ROWS = 5000


def names_of_several_words(grid: Grid) -> Network | None:
    """Rows such as "Ada Xi Bo Yu", whose second half has the words of the first, place by place."""
    width = int(grid.counts.max(initial=0))
    if grid.separator != " " or width not in (4, 6) or (grid.counts != width).any():
        return None
    half, sample = width // 2, grid.take(slice(_SAMPLE_ROWS))
    words = [set(sample.column(place)) for place in range(width)]
    if not as_numbers(sample.column(0)).has_nulls():
        return None
    shared = [len(words[place] & words[place + half]) for place in range(half)]
    if min(shared) <= len(words[0] & words[1]):
        return None
    Guess.SHAPE.say(file=grid.name, shape=f"edges between names of {half} words")
    sources, targets = (
        pl.DataFrame({str(at): grid.column(at) for at in range(start, start + half)})
        .select(pl.concat_str(pl.all(), separator=" "))
        .to_series()
        for start in (0, half)
    )
    return Network(replace(ends_table(grid.name, sources, targets), lines=grid.lines))


def refuse_spaces_in_names(grid: Grid) -> None:
    """Such as rows of uneven length, whose later words are among the first two of other rows."""
    if grid.separator != " ":
        return
    rows = grid.take(slice(1, _SAMPLE_ROWS))  # The first may be a title.
    if len(set(rows.counts[rows.counts > 1])) < 2:
        if len(rows) and _starts_with_a_full_name(rows):
            raise spaces_in_names(rows, 0)
        return
    later = rows.cells_from(2)[1]
    first_two = pl.concat([rows.column(0), rows.column(1)]).drop_nulls()
    recurring = later.is_in(first_two.implode()) & as_numbers(later).is_null()
    uneven = (rows.counts != usual_width(rows)).sum()
    if recurring.sum() > len(later) / 4 and uneven > 1:
        raise spaces_in_names(rows, int((rows.counts > 2).argmax()))


def _starts_with_a_full_name(rows: Grid) -> bool:
    """Whether the first two of three words always come together, as no two ends of edges do."""
    words = pl.DataFrame({str(place): rows.column(place) for place in range(3)})
    if any(as_numbers(column).count() or column.has_nulls() for column in words):
        return False
    pairs = words.n_unique(["0", "1"])
    alone = min(words["0"].n_unique(), words["1"].n_unique()) > 0.8 * pairs
    return alone and 2 < pairs <= words.n_unique() / 2 and words["2"].n_unique() > 3


def spaces_in_names(grid: Grid, row: int) -> InputError:
    return InputError(
        f"Line {grid.lines[row]} of {grid.name}, {' '.join(grid.row(row))[:60]!r}, does not have "
        "two names, or its names hold spaces. Save the edges with commas or tabs between the ends."
    )
