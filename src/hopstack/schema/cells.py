"""Tell numbers, booleans and dates from text, a column at a time."""

from typing import Literal

import polars as pl

from hopstack.runtime.messages import note
from hopstack.schema.guesses import Guess

DecimalMark = Literal[".", ","]

# What people and programs type for "no value", in lower case.
MISSING_MARKS = ("na", "n/a", "#n/a", "<na>", "nan", "null", "\\n", "?", "-")

_NO_VALUE = (
    *MISSING_MARKS,
    "",
    "none",
    ".",
    "--",
    "–",
    "—",
    "#div/0!",
    "#value!",
    "#num!",
    "#ref!",
)
_SIGNS = r"^[$€£¥]\s?|\s?[$€£¥%]$"
_CODE = r"^[+-]?0[0-9]"
_ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_DAYS = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %B %Y",
    "%d-%B-%Y",
    "%B %d, %Y",
)
_TIMES = ("", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f%#z")


def as_text(cells: pl.Series) -> pl.Series:
    """Any plain column as text, with null for blank cells. Whole floats lose their `.0`."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
        return cells.cast(pl.String).str.strip_suffix(".0")
    text = cells.cast(pl.String)
    blank = text.str.strip_chars() == ""
    return text.set(blank.fill_null(False), None) if blank.any() else text


def as_numbers(cells: pl.Series, decimal_mark: DecimalMark = ".") -> pl.Series:
    """A column as Float64, with null for whatever is not a number.

    The mark that reads more of the cells is used, and `decimal_mark` where both read as many.

    >>> as_numbers(pl.Series(["1.234,5", "2,5 %", "many"])).to_list()
    [1234.5, 0.025, None]
    """
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64)
    text = cells.cast(pl.String).str.strip_chars()
    plain = text.cast(pl.Float64, strict=False)
    if plain.null_count() == text.null_count() and decimal_mark == ".":
        return plain
    marks: tuple[DecimalMark, ...] = (".", ",") if decimal_mark == "." else (",", ".")
    return min((_numbers_with(text, mark) for mark in marks), key=pl.Series.null_count)


def decimal_mark_of(cells: pl.Series) -> DecimalMark | None:
    """The one mark with which all of these cells are numbers, if there is just one."""
    text = without_marks(cells).drop_nulls()
    point, comma = (not _numbers_with(text, mark).has_nulls() for mark in (".", ","))
    return None if point == comma else "." if point else ","


def shows_other_mark(cells: pl.Series, mark: DecimalMark) -> bool:
    """Whether this text can be read as numbers, but only with the other decimal mark."""
    may = mark != "." or cells.str.contains(r",|\..*\.").any()
    return may and decimal_mark_of(cells) not in (None, mark)


def with_decimal_points(cells: pl.Series) -> pl.Series:
    """Text in which numbers with a decimal comma are respelt, so that each can be read alone.

    >>> with_decimal_points(pl.Series(["1.234", "2,5", "007", "a, b"])).to_list()
    ['1234.0', '2.5', '007', 'a, b']
    """
    numbers = _numbers_with(cells.str.strip_chars(), ",")
    respelt = (numbers.is_not_null() & cells.str.contains("[.,]")).fill_null(False)
    return numbers.cast(pl.String).zip_with(respelt, cells).alias(cells.name)


def typed(cells: pl.Series, place: str, decimal_mark: DecimalMark = ".") -> pl.Series:
    """A column of text as integers, floats, booleans or dates if all its cells are; else as it is.

    Codes such as 007 and integers too long for 64 bits stay text.
    """
    if decimal_mark == "." and (plain := _plain_numbers(cells)) is not None:
        return plain
    values = without_marks(cells)
    given = values.drop_nulls()
    if given.is_empty():
        return values
    if given.head(1).str.to_lowercase().item() in ("true", "false"):
        lower = values.str.to_lowercase()
        if lower.drop_nulls().is_in(["true", "false"]).all():
            return lower == "true"
    if not are_codes(given):
        if given.str.contains(r"^[+-]?[0-9]+$").all():
            whole = values.cast(pl.Int64, strict=False)
            if whole.null_count() == values.null_count():
                return whole
        elif (numbers := _all_numbers(values, place, decimal_mark)) is not None:
            return numbers
    dates = _all_dates(values, place)
    return as_text(cells).str.strip_chars().str.normalize("NFC") if dates is None else dates


def note_number_format(text: pl.Series, numbers: pl.Series, place: str) -> None:
    """Say how a column was read where its cells, such as 1,234, could be read in two ways."""
    plain = text.str.strip_chars().cast(pl.Float64, strict=False)
    unusual = plain.ne_missing(numbers) & text.str.contains("[.,]")
    if unusual.any() and decimal_mark_of(text) is None:
        row = int(unusual.arg_true()[0])
        Guess.NUMBER_FORMAT.say(
            int(unusual.sum()), place=place, text=text[row], number=numbers[row]
        )


def _plain_numbers(cells: pl.Series) -> pl.Series | None:
    """The common case in few steps, since a table may have thousands of such columns."""
    if cells.null_count() == len(cells):
        return None
    for dtype, unusual in ((pl.Int64, _CODE), (pl.Float64, rf"{_CODE}|^[+-]?[0-9]{{19,}}$|[nN]")):
        numbers = cells.cast(dtype, strict=False)
        if numbers.null_count() == cells.null_count():
            return None if cells.str.contains(unusual).any() else numbers
    return None


def without_marks(cells: pl.Series) -> pl.Series:
    """Text without outer spaces, and null for whatever stands for no number."""
    text = cells.str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(_NO_VALUE).fill_null(False), None)


def _numbers_with(text: pl.Series, mark: str) -> pl.Series:
    group = f"[{',' if mark == '.' else '.'} \u00a0\u202f'’]"
    bare = text.str.replace("−", "-", literal=True).str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")
    bare = bare.str.replace(r"^-([$€£¥])", "$1-").str.replace_all(_SIGNS, "")
    grouped = bare.str.contains(rf"^[+-]?[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+([{mark}][0-9]*)?$")
    bare = bare.str.replace_all(group, "").zip_with(grouped, bare)
    if mark == ",":
        bare = bare.str.replace_many([".", ","], ["!", "."])
    numbers = bare.cast(pl.Float64, strict=False)
    return (numbers / 100).zip_with(text.str.ends_with("%"), numbers)


def _all_numbers(values: pl.Series, place: str, decimal_mark: DecimalMark) -> pl.Series | None:
    if as_numbers(values.drop_nulls().head(20), decimal_mark).is_null().all():
        return None
    numbers = as_numbers(values, decimal_mark)
    if numbers.count() < values.count():
        return None
    note_number_format(values, numbers, place)
    return numbers


def as_dates(cells: pl.Series, place: str) -> pl.Series | None:
    """A column that the user calls dates, which may be 20240131 or a year alone too."""
    values = without_marks(cells).str.replace(r"^([12][0-9]{3})$", "$1-01")
    values = values.str.replace(r"^([12][0-9]{3}-[01][0-9])$", "$1-01")
    values = values.str.replace(r"^([12][0-9]{3})([01][0-9])([0-3][0-9])$", "$1-$2-$3")
    return _all_dates(values, place) if values.count() else values.cast(pl.Date)


def are_codes(text: pl.Series) -> bool:
    """Whether any cell starts as 007 does, which a quantity would not."""
    return bool(text.str.contains(_CODE).any())


def _all_dates(values: pl.Series, place: str) -> pl.Series | None:
    if not values.drop_nulls().head(20).str.contains(r"^.{0,14}\b[12][0-9]{3}\b.{0,32}$").all():
        return None
    text = values.str.replace(f"({_ISO_DATE})T", "$1 ")
    readings = [dates for day in _DAYS if (dates := _dates_with(text, day)) is not None]
    if len(readings) > 1 and not readings[0].equals(readings[1]):
        example = values.filter(readings[0] != readings[1])[0]
        note(
            "warning",
            f"In {place}, {example!r} could have the day or the month first, so the column was "
            "read as text. Write its dates as 2024-01-31 to have them read as dates.",
        )
        return None
    if not readings:
        return None
    return (
        readings[0].dt.date()
        if (readings[0].dt.truncate("1d") == readings[0]).all()
        else readings[0]
    )


def _dates_with(text: pl.Series, day: str) -> pl.Series | None:
    def parse(cells: pl.Series) -> pl.Series:
        tries = (
            pl.first()
            .str.to_datetime(day + time, time_unit="us", strict=False)
            .dt.replace_time_zone(None)
            for time in _TIMES
        )
        return cells.to_frame().select(pl.coalesce(tries)).to_series()

    if parse(text.drop_nulls().head(5)).has_nulls():
        return None
    dates = parse(text)
    return dates if dates.null_count() == text.null_count() else None
