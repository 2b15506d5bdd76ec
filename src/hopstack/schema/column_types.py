"""Inferring a column's type from its text, and reading it by a type that was inferred before."""

from collections.abc import Collection

import polars as pl

from hopstack.runtime.messages import muted_notes
from hopstack.schema.cells import (
    CODE,
    DecimalMark,
    are_codes,
    as_numbers,
    as_text,
    note_number_format,
    numbers_with,
    shows_other_mark,
    with_decimal_points,
    without_marks,
)
from hopstack.schema.dates import ALL_RULES, guess_dates, in_iso
from hopstack.schema.schema import ColumnType

_VALUE, _TEXT = ColumnType("value"), ColumnType("text")


def typed(cells: pl.Series, place: str, decimal_mark: DecimalMark = ".") -> pl.Series:
    """A column of text as integers, floats, booleans or dates if all its cells are; else as it is.

    Codes such as 007 and integers too long for 64 bits stay text.
    """
    return infer_type(cells, place, decimal_mark)[0]


def infer_type(
    cells: pl.Series, place: str, decimal_mark: DecimalMark, rules: Collection[str] = ALL_RULES
) -> tuple[pl.Series, ColumnType]:
    """As `typed`, with what it found."""
    if decimal_mark == "." and (plain := _plain_numbers(cells)) is not None:
        return plain, ColumnType("number", ".")
    values = without_marks(cells)
    given = values.drop_nulls()
    if given.is_empty():
        return values, _VALUE
    if given.head(1).str.to_lowercase().item() in ("true", "false"):
        lower = values.str.to_lowercase()
        if lower.drop_nulls().is_in(["true", "false"]).all():
            return lower == "true", _VALUE
    if not are_codes(given):
        if given.str.contains(r"^[+-]?[0-9]+$").all():
            whole = values.cast(pl.Int64, strict=False)
            if whole.null_count() == values.null_count():
                return whole, ColumnType("number", decimal_mark)
        elif (numbers := _all_numbers(values, place, decimal_mark)) is not None:
            as_marked = numbers.equals(numbers_with(values, decimal_mark))
            other_mark = "," if decimal_mark == "." else "."
            return numbers, ColumnType("number", decimal_mark if as_marked else other_mark)
    if (dates := guess_dates(values, place, rules=rules)) is None:
        return _as_text(cells), _TEXT
    return as_days_if_whole(dates.values), ColumnType("date", dates.format)


def apply_type(
    cells: pl.Series, place: str, fitted: ColumnType, mark: DecimalMark, rules: Collection[str]
) -> pl.Series:
    """A column of text as the fit read it, whatever these cells alone would suggest.

    `mark` is the table's own, for numbers that were no text in the fit.
    """
    if fitted.kind == "text":
        return _as_text(cells)
    if fitted.format is None:
        return infer_type(cells, place, mark, rules)[0]
    if fitted.kind == "date":
        if (dates := guess_dates(without_marks(cells), place, fitted.format, rules)) is not None:
            return as_days_if_whole(dates.values)
        return in_iso(_as_text(cells), place, fitted.format, rules).values
    commas = fitted.format == "," and not shows_other_mark(cells, ",")
    with muted_notes():
        return infer_type(with_decimal_points(cells) if commas else cells, place, ".", rules)[0]


def as_days_if_whole(times: pl.Series) -> pl.Series:
    return times.dt.date() if (times.dt.truncate("1d") == times).all() else times


def _as_text(cells: pl.Series) -> pl.Series:
    return as_text(cells).str.strip_chars().str.normalize("NFC")


def _plain_numbers(cells: pl.Series) -> pl.Series | None:
    """The common case in few steps, since a table may have thousands of such columns."""
    if cells.null_count() == len(cells):
        return None
    for dtype, unusual in ((pl.Int64, CODE), (pl.Float64, rf"{CODE}|^[+-]?[0-9]{{19,}}$|[nN]")):
        numbers = cells.cast(dtype, strict=False)
        if numbers.null_count() == cells.null_count():
            return None if cells.str.contains(unusual).any() else numbers
    return None


def _all_numbers(values: pl.Series, place: str, decimal_mark: DecimalMark) -> pl.Series | None:
    if as_numbers(values.drop_nulls().head(20), decimal_mark).is_null().all():
        return None
    numbers = as_numbers(values, decimal_mark)
    if numbers.count() < values.count():
        return None
    note_number_format(values, numbers, place)
    return numbers
