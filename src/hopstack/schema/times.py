"""The dates that say when a row is known, and spans of time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hopstack.runtime.messages import InputError, muted_notes
from hopstack.schema.cells import as_dates, without_marks
from hopstack.schema.guesses import Guess
from hopstack.schema.table import RAW, Table

# In a table that has been dated, the column of seconds since 1970.
TIME = "(time)"
# The time of what has no date, and so is always seen.
ALWAYS = -np.inf
DAY = 86_400.0
_UNITS = {"year": 365 * DAY, "month": 30 * DAY, "week": 7 * DAY, "day": DAY}
_UNITS |= {"hour": 3600.0, "minute": 60.0, "second": 1.0}
_SHORT = {"y": "year", "mo": "month", "w": "week", "d": "day", "h": "hour", "min": "minute"}
_SHORT |= {"s": "second"}
# Numbers from one bound to the other count these seconds each, from this zero.
_COUNTS = {
    "spreadsheet dates": (10_000, 80_000, DAY, 25_569),
    "Unix seconds": (1e8, 1e11, 1, 0),
    "Unix milliseconds": (1e11, 1e14, 1e-3, 0),
    "Unix microseconds": (1e14, 1e17, 1e-6, 0),
    "Unix nanoseconds": (1e17, 1e19, 1e-9, 0),
}
_SPELT = r"^[12][0-9]{3}((0[1-9]|1[0-2])([0-3][0-9])?)?$"
_EITHER_WAY = r"^(0?[1-9]|1[0-2])[-/](0?[1-9]|1[0-2])[-/][0-9]{2,4}\b"
_DAY_AND_MONTH = r"^([0-9]{1,2}[-/. ](?:[0-9]{1,2}|[A-Za-z]{3,9})[-/. ])"
# Other spellings, and what the reader of dates takes in their place.
_RESPELT = {
    r" ?(UTC|GMT)$": "",
    r"([ T][0-9]{1,2}:[0-9]{2}) ?(Z|[+-][0-9]{2}:?[0-9]{0,2})$": "$1:00$2",
    r"(:[0-9.]+) ([+-][0-9]{2}:?[0-9]{0,2})$": "$1$2",
    _DAY_AND_MONTH + r"(69|[7-9][0-9])( |$)": "${1}19$2$3",
    _DAY_AND_MONTH + r"([0-9]{2})( |$)": "${1}20$2$3",
}


def time_column(table: Table, names: Sequence[str]) -> tuple[str, str | None] | None:
    """The first of the named columns that it has, and the format given as `COL=FORMAT`."""
    for text in names:
        name, form = (
            re.split("=(?=.*%)", text, maxsplit=1) if re.search("=.*%", text) else (text, "")
        )
        if (found := table.find(name)) is not None:
            return found, form or None
    return None


def dated(table: Table, names: Sequence[str]) -> Table:
    """With its dates under `TIME`. Its text stays raw, so that later rows decide no type."""
    raw = {each.name: RAW for each in table.frame if each.dtype == pl.String}
    table = replace(table, types={**raw, **table.types})
    if (found := time_column(table, names)) is None:
        return table
    column, form = found
    times = seconds_of(table.frame.get_column(column), table.place(column), form)
    return table.without([column]).with_columns([times.alias(TIME)])


def seconds_of(cells: pl.Series, place: str, form: str | None = None) -> pl.Series:
    """Seconds since 1970, and null for an empty cell. A time without a zone is taken for UTC.

    >>> [seconds_of(pl.Series([x]), "")[0] for x in ("1971", "1971-01-01T01:00+01:00", 25934)]
    [31536000.0, 31536000.0, 31536000.0]
    """
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.dt.epoch("us") / 1e6
    if not cells.dtype.is_numeric():
        cells = without_marks(cells.cast(pl.String))
    numbers = cells.cast(pl.Float64, strict=False).fill_nan(None)
    if form is None and (cells.dtype.is_numeric() or numbers.count() == cells.count()):
        return _from_numbers(numbers.replace(0, None), place)
    return _through_text(cells.cast(pl.String), place, form)


def moment_of(given: Any) -> float:
    """The date given to --at."""
    cells = pl.Series([given if isinstance(given, str | int | float) else str(given)])
    seconds = None
    with muted_notes(), suppress(InputError):
        seconds = seconds_of(cells, "--at")[0]
    if seconds is None:
        raise InputError(f"--at takes a date, written as 2024-01-31, and not {given!r}.")
    return float(seconds)


def span_of(given: Any) -> float:
    """In seconds.

    >>> [span_of(text) / DAY for text in ("90d", "2 weeks", "12h")]
    [90.0, 14.0, 0.5]
    """
    if hasattr(given, "total_seconds") and given.total_seconds() >= 0:
        return float(given.total_seconds())
    found = re.fullmatch(r"([0-9]*\.?[0-9]+) *([a-z]*)", str(given).strip().lower())
    unit = found and _UNITS.get(_SHORT.get(found[2], found[2].removesuffix("s")))
    if not found or not (unit or float(found[1]) == 0):
        raise InputError(
            f"--horizon takes a number and a unit, as in 90d, and not {given!r}. The units are "
            f"{', '.join(_SHORT)}."
        )
    return float(found[1]) * (unit or 0)


def span_in_words(seconds: float) -> str:
    """
    >>> [span_in_words(days * DAY) for days in (0.5, 1, 90, 800)]
    ['12 hours', '1 day', '90 days', '2 years']
    """
    limits = {"year": 730 * DAY, "day": DAY, "hour": 3600, "minute": 60}
    unit = next((name for name, least in limits.items() if seconds >= least), "second")
    count = round(seconds / _UNITS[unit])
    return f"{count:,} {unit}{'s' * (count != 1)}"


def as_moments(seconds: np.ndarray) -> pl.Series:
    """Dates, or times in UTC if any is not at midnight."""
    times = pl.Series((seconds * 1e6).round().astype(np.int64)).cast(pl.Datetime("us"))
    return times if (seconds % DAY).any() else times.dt.date()


def written(seconds: float) -> str:
    return str(np.datetime64(round(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")


def _from_numbers(numbers: pl.Series, place: str) -> pl.Series:
    if not numbers.count():
        return numbers
    known = numbers.drop_nulls().to_numpy()
    least, most = known.min(), known.max()
    if most < 3e7 and not (known % 1).any():
        text = numbers.cast(pl.Int64).cast(pl.String)
        if text.str.contains(_SPELT).all():
            dashed = text.str.replace(r"^(\d{4})(\d\d)$", "$1-$2")
            return _through_text(dashed, place, None)
    for name, (low, high, step, zero) in _COUNTS.items():
        if low <= least and most < high:
            Guess.TIMES.say(place=place, unit=name, first=written((least - zero) * step))
            return ((numbers - zero) * step).round(6 if step < DAY else 0)
    raise InputError(
        f"The numbers in {place}, from {least:g} to {most:g}, are not all years, spreadsheet dates "
        "or Unix times of one unit. Write them as dates, such as 2024-01-31."
    )


def _through_text(cells: pl.Series, place: str, form: str | None) -> pl.Series:
    distinct = cells.drop_nulls().unique(maintain_order=True)
    seconds = _from_text(distinct, place, form).dt.epoch("us") / 1e6
    return cells.replace_strict(distinct, seconds, default=None)


def _from_text(text: pl.Series, place: str, form: str | None) -> pl.Series:
    if form is not None:
        try:
            dates = text.str.to_datetime(form, time_unit="us", strict=False)
        except pl.exceptions.PolarsError as error:
            raise InputError(f"Cannot use {form!r} as the format of {place}: {error}") from error
        if not dates.has_nulls():
            return dates
        if not dates.count():  # The format may be meant for another table's column of this name.
            with suppress(InputError):
                return _from_text(text, place, None)
        raise InputError(
            f"In {place}, {text.filter(dates.is_null())[0]!r} is not as {form!r} says."
        )

    def read(cells: pl.Series) -> pl.Series | None:
        for spelling, usual in _RESPELT.items():
            cells = cells.str.replace(spelling, usual)
        with muted_notes():
            return as_dates(cells, place)

    if (found := read(text)) is not None:
        if re.match(_DAY_AND_MONTH + r"[0-9]{2}( |$)", text[0]):
            Guess.SHORT_YEARS.say(place=place, text=text[0], date=found[0])
        return found
    remedy = "Write them as 2024-01-31, or give their format, as in --time 'COL=%d/%m/%Y'."
    if text.str.contains(_EITHER_WAY).all():
        raise InputError(f"In {place}, {text[0]!r} could have the day or the month first. {remedy}")
    # Halving finds the first cell that does not go with those before it.
    good, bad = 0, len(text)
    while bad - good > 1:
        middle = (good + bad) // 2
        fits = read(text[:middle]) is not None or text[:middle].str.contains(_EITHER_WAY).all()
        good, bad = (middle, bad) if fits else (good, middle)
    raise InputError(f"In {place}, {text[good]!r} is no date, or not in the others' form. {remedy}")
