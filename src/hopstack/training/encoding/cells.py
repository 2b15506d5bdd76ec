"""Reading a column's cells as numbers, times, categories or words, whatever its stored type.

The type that a file reader infers can differ between two files with the same column, so each
function here accepts any column, and gives null for a cell that it cannot read.
"""

import polars as pl

TRUTH = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_GAP_MARKS = ["", "-", "?", "na", "n/a", "#n/a", "nan", "null", "none"]

_DAYS = ("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%m-%d-%Y")
_WORDED_DAYS = ("%d %B %Y", "%B %d, %Y", "%d-%b-%Y")
DAY_FORMATS = (*_DAYS, *_WORDED_DAYS)
_CLOCKS = ("", " %H:%M:%S%.f", " %H:%M", " %I:%M %p", " %I:%M:%S %p")

# Scripts that put no spaces between words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = rf"[{_UNSPACED}]|[\w--[{_UNSPACED}]]+|\p{{Emoji_Presentation}}"


def is_list(column: pl.Series) -> bool:
    return isinstance(column.dtype, pl.List | pl.Array)


def is_readable(column: pl.Series) -> bool:
    """Whether the cells are plain values or flat lists of them."""
    dtype = getattr(column.dtype, "inner", column.dtype)
    return not (dtype.is_nested() or dtype in (pl.Object, pl.Binary))


def as_text(column: pl.Series) -> pl.Series:
    """Text in one letter case and one Unicode form, without outer spaces. Empty is null."""
    if is_list(column):
        column = column.cast(pl.List(pl.String)).list.join(" ")
    elif column.dtype == pl.Duration:
        column = as_numbers(column)
    text = column.cast(pl.String).str.normalize("NFKC").str.to_lowercase().str.strip_chars()
    return text.replace("", None)


def filled(column: pl.Series) -> pl.Series:
    """Which cells hold something other than a mark for "missing", such as NA."""
    if column.dtype.is_numeric():
        return column.cast(pl.Float64).is_not_nan().fill_null(False)
    return ~as_text(column).is_in(_GAP_MARKS).fill_null(True)


def as_numbers(column: pl.Series) -> pl.Series:
    """Floats. Text may have a currency sign, a percent sign and commas between thousands."""
    if column.dtype == pl.Duration:
        return column.dt.total_milliseconds() / 1e3
    if column.dtype == pl.Time:
        return column.cast(pl.Int64) / 1e9
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64)
    text = as_text(column).replace(TRUTH).str.strip_chars("$€£¥% ").str.replace("−", "-")
    grouped = text.str.contains(r"^-?\d{1,3}(,\d{3})+(\.\d+)?$").fill_null(False)
    return text.str.replace_all(",", "").zip_with(grouped, text).cast(pl.Float64, strict=False)


def as_times(column: pl.Series, day_format: str) -> pl.Series:
    """Times as the clock showed them, without a zone. Text in ISO 8601 is always understood."""
    if column.dtype in (pl.Date, pl.Datetime):
        timed = column.cast(pl.Datetime("us")) if column.dtype == pl.Date else column
        return timed.dt.replace_time_zone(None).dt.cast_time_unit("us")
    text = as_text(column).str.replace(r"(\d)t(\d)", "$1 $2")
    text = text.str.replace(r"(:\d\d(\.\d+)?) ?(z|utc|[+-]\d\d:?\d\d)$", "$1")
    # The four-digit year keeps version numbers such as 1.2.3 from passing for dates.
    times = pl.Series(column.name, dtype=pl.Datetime("us")).extend_constant(None, len(column))
    dated = text.str.contains(r"\b\d{4}\b").fill_null(False)
    text = text.set(~dated, None)
    for pattern in (day + clock for day in (day_format, DAY_FORMATS[0]) for clock in _CLOCKS):
        if times.count() == text.count():
            break
        parsed = text.str.to_datetime(pattern, time_unit="us", strict=False)
        times = times.zip_with(times.is_not_null(), parsed)
    return times


def as_categories(column: pl.Series) -> pl.Series:
    """Text in which 7, 007 and 7.0 are equal, and so are true, yes and 1."""
    return as_text(column).replace(TRUTH).str.replace(r"^0*(\d+?)(\.0+)?$", "$1")


def as_words(column: pl.Series) -> pl.DataFrame:
    """A `row` and a `word` for each word of each cell.

    In a script without spaces, each character is a word, and so is each pair of neighbours.
    """
    cells = pl.DataFrame({"word": as_text(column).str.extract_all(_WORD)}).with_row_index("row")
    word, row = pl.col("word"), pl.col("row")
    words = cells.explode("word").drop_nulls()
    unspaced = word.str.contains(f"[{_UNSPACED}]")
    paired = unspaced & unspaced.shift(-1) & (row == row.shift(-1))
    pairs = words.select(row, pl.when(paired).then(word + word.shift(-1))).drop_nulls()
    return pl.concat([words, pairs])
