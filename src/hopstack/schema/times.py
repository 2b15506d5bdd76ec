"""The dates that say when a row is known, and spans of time."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hopstack.runtime.messages import InputError, muted_notes
from hopstack.schema.dates import look_like_dates, read_dates
from hopstack.schema.schema import ColumnType
from hopstack.schema.table import RAW, Table

# In a table that has been dated, the column of seconds since 1970.
TIME = "(time)"
# The time of what has no date, and so is always seen.
ALWAYS = -np.inf
DAY = 86_400.0
# Less than the microsecond that dates are read to. A power of two, so that sums with it are exact.
INSTANT = 2.0**-20
_UNITS = {"year": 365 * DAY, "month": 30 * DAY, "week": 7 * DAY, "day": DAY}
_UNITS |= {"hour": 3600.0, "minute": 60.0, "second": 1.0}
_SHORT = {"y": "year", "mo": "month", "w": "week", "d": "day", "h": "hour", "min": "minute"}
_SHORT |= {"s": "second"}
_NAMED_LIKE_TIMES = re.compile(r"(time|timestamp|date|\bts|[_ ]at)$", re.IGNORECASE)
_MOST_COLUMNS, _ROWS_SEEN = 100, 200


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
    fitted = table.type_of(column)
    cells, place = table.frame.get_column(column), table.place(column)
    dates = read_dates(cells, place, form, fitted.format if fitted else None)
    table.schema.columns[column] = ColumnType("date", dates.format)
    return table.without([column]).with_columns([as_seconds(dates.values).alias(TIME)])


def as_seconds(dates: pl.Series) -> pl.Series:
    return dates.dt.epoch("us") / 1e6


def moment_of(given: Any) -> float:
    """The date given to `at`."""
    cells = pl.Series([given if isinstance(given, str | int | float) else str(given)])
    seconds = None
    with muted_notes(), suppress(InputError):
        seconds = as_seconds(read_dates(cells, "").values)[0]
    if seconds is None:
        raise InputError(f"`at` takes a date, written as 2024-01-31, and not {given!r}.")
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
            f"`horizon` takes a number and a unit, as in 90d, and not {given!r}. The units are "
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


def likely_time_column(table: Table) -> str | None:
    """By its first cells. Numbers need a name like "timestamp" as well."""
    for cells in table.frame.head(_ROWS_SEEN).get_columns()[:_MOST_COLUMNS]:
        if cells.dtype in (pl.Date, pl.Datetime):
            return cells.name
        named = bool(_NAMED_LIKE_TIMES.search(cells.name))
        textual = cells.dtype == pl.String or (named and cells.dtype.is_numeric())
        if textual and look_like_dates(cells, counts=named):
            return cells.name
    return None
