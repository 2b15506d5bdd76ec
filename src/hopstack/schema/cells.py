"""Cells as text and as numbers, a column at a time."""

from typing import Literal

import polars as pl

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
CODE = r"^[+-]?0[0-9]"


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
    if decimal_mark == ".":  # Mostly the other cells are few, such as NA.
        rest = (plain.is_null() & text.is_not_null()).arg_true()
        if not text.gather(rest).str.contains("[0-9]").any():
            return plain
    marks: tuple[DecimalMark, ...] = (".", ",") if decimal_mark == "." else (",", ".")
    if (numbers := numbers_with(text, marks[0])).count() == text.count():
        return numbers
    return min(numbers, numbers_with(text, marks[1]), key=pl.Series.null_count)


def decimal_mark_of(cells: pl.Series) -> DecimalMark | None:
    """The one mark with which all of these cells are numbers, if there is just one."""
    text = without_marks(cells).drop_nulls()
    point, comma = (not numbers_with(text, mark).has_nulls() for mark in (".", ","))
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
    numbers = numbers_with(cells.str.strip_chars(), ",")
    respelt = (numbers.is_not_null() & cells.str.contains("[.,]")).fill_null(False)
    return numbers.cast(pl.String).zip_with(respelt, cells).alias(cells.name)


def note_number_format(text: pl.Series, numbers: pl.Series, place: str) -> None:
    """Say how a column was read where its cells, such as 1,234, could be read in two ways."""
    plain = text.str.strip_chars().cast(pl.Float64, strict=False)
    unusual = plain.ne_missing(numbers) & text.str.contains("[.,]")
    if unusual.any() and decimal_mark_of(text) is None:
        row = int(unusual.arg_true()[0])
        Guess.NUMBER_FORMAT.say(
            int(unusual.sum()), place=place, text=text[row], number=numbers[row]
        )


def without_marks(cells: pl.Series) -> pl.Series:
    """Text without outer spaces, and null for whatever stands for no number."""
    text = cells.str.strip_chars()
    return text.set(text.str.to_lowercase().is_in(_NO_VALUE).fill_null(False), None)


def numbers_with(text: pl.Series, mark: str) -> pl.Series:
    group = f"[{',' if mark == '.' else '.'} \u00a0\u202f'’]"
    bare = text.str.replace("−", "-", literal=True).str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")
    bare = bare.str.replace(r"^-([$€£¥])", "$1-").str.replace_all(_SIGNS, "")
    grouped = bare.str.contains(rf"^[+-]?[1-9][0-9]{{0,2}}({group}[0-9]{{3}})+([{mark}][0-9]*)?$")
    bare = bare.str.replace_all(group, "").zip_with(grouped, bare)
    if mark == ",":
        bare = bare.str.replace_many([".", ","], ["!", "."])
    numbers = bare.cast(pl.Float64, strict=False)
    return (numbers / 100).zip_with(text.str.ends_with("%"), numbers)


def are_codes(text: pl.Series) -> bool:
    """Whether any cell starts as 007 does, which a quantity would not."""
    return bool(text.str.contains(CODE).any())
