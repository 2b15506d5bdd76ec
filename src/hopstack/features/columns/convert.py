"""Reading a column's cells as numbers, times, categories or words, whatever its stored type.

The type that a file reader infers can differ between two files with the same column, so each
function here accepts numbers, booleans, dates and text alike, and gives null for a cell that it
cannot read.
"""

from collections.abc import Callable

import polars as pl

from hopstack.schema import cells
from hopstack.schema.dates import ISO, parse_dates

TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_GLANCE = 1000

# Scripts that put no spaces between words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[{_UNSPACED}]|[\w--[{_UNSPACED}]]+|\p{{Emoji_Presentation}}"
_FOLDED = pl.first().str.normalize("NFKC").str.to_lowercase().str.strip_chars().replace("", None)
_FILLED = ~_FOLDED.is_in(cells.MISSING_MARKS).fill_null(True)
_QUANTITY = _FOLDED.replace(TRUTH)
_CATEGORY = _QUANTITY.str.replace(r"^0*(\d+?)(\.0+)?$", "$1")


def by_distinct(column: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """A long column of text whose first cells repeat is read once for each different cell."""
    long = column.dtype == pl.String and len(column) > 2 * _GLANCE
    if not long or column.head(_GLANCE).n_unique() > _GLANCE / 2:
        return read(column)
    found = read(distinct := column.unique())
    return column.replace_strict(distinct, found, return_dtype=found.dtype)


def folded_text(column: pl.Series) -> pl.Series:
    """Text in one letter case and one Unicode form, without outer spaces. Empty is null."""
    return _each_text(column, _FOLDED)


def _each_text(column: pl.Series, read: pl.Expr) -> pl.Series:
    """In one query, since a short column takes less time than a query does to start."""
    return by_distinct(
        column.cast(pl.String), lambda text: text.to_frame().select(read).to_series()
    )


def is_filled(column: pl.Series) -> pl.Series:
    """Which cells hold something other than a mark for "missing", such as NA."""
    return _each_text(column, _FILLED)


def plain_numbers(column: pl.Series) -> pl.Series | None:
    """The common case in few steps: each cell is a number as programs write them, or missing.

    >>> plain_numbers(pl.Series(["1e2", "NA"])).to_list(), plain_numbers(pl.Series(["2", "yes"]))
    ([100.0, None], None)
    """
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64)
    numbers = (text := column.cast(pl.String)).cast(pl.Float64, strict=False)
    if numbers.count() == text.count():
        return numbers
    return None if is_filled(text.filter(numbers.is_null()).unique()).any() else numbers


def as_quantities(column: pl.Series) -> pl.Series:
    plain = plain_numbers(column)
    return cells.as_numbers(_each_text(column, _QUANTITY)) if plain is None else plain


def as_times(column: pl.Series) -> pl.Series:
    """Times as the clock showed them, without a zone. Text must be in ISO 8601."""
    if column.dtype == pl.Datetime("ms"):
        return column
    if column.dtype == pl.Datetime:
        return column.dt.replace_time_zone(None).dt.cast_time_unit("ms")
    if column.dtype == pl.Date:
        return column.cast(pl.Datetime("ms"))
    return parse_dates(column.cast(pl.String).str.strip_chars(), ISO).dt.cast_time_unit("ms")


def as_categories(column: pl.Series) -> pl.Series:
    """Text in which 7, 007 and 7.0 are equal, and so are true, yes and 1."""
    return _each_text(column, _CATEGORY)


def as_words(column: pl.Series) -> pl.DataFrame:
    """A `row` and a `word` for each word of each cell.

    In a script without spaces, each character is a word, and so is each pair of neighbours.
    """
    lists = pl.DataFrame({"word": folded_text(column).str.extract_all(_WORD)}).with_row_index("row")
    word, row = pl.col("word"), pl.col("row")
    words = lists.explode("word").drop_nulls()
    if not words["word"].str.contains(f"[{_UNSPACED}]").any():
        return words
    unspaced = word.str.contains(f"[{_UNSPACED}]")
    paired = unspaced & unspaced.shift(-1) & (row == row.shift(-1))
    pairs = words.select(row, pl.when(paired).then(word + word.shift(-1))).drop_nulls()
    return pl.concat([words, pairs])
