"""Which columns date a table's rows, and reading them as `TIME`."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.runtime.messages import InputError, counted, muted_notes, note
from hopstack.schema.date_spellings import ELAPSED, PERIODS
from hopstack.schema.dates import read_dates
from hopstack.schema.guesses import Guess
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.schema import ColumnType
from hopstack.schema.table import RAW, Table
from hopstack.schema.times import DAY, NEVER, TIME, UNITS, as_seconds, last_instants, unit_of
from hopstack.schema.words import words

# What exports write for no date: zeros, and the last day in ISO, as digits, in a spreadsheet and in
# Unix time. Those that could be real dates count only far from the others.
_NO_DATE = (
    r"^\s*(0[-/.:0 T]*|9999[-/]?12[-/]?31.*|2958465(\.\d*)?|253402\d{6}(\d{3})?(\.0)?|-?infinity)$"
)
_PLACEHOLDERS = np.array(
    ["0001-01-01", "1753-01-01", "1899-12-30", "1900-01-01", "1970-01-01", "9999-12-31"],
    "datetime64[D]",
).astype(float)
# A column in which this share of the times is midnight is of days, with a few exceptions.
_MOSTLY = 0.6
# Fewer dates could all be the first of a month by chance.
_FEWEST_MONTHS = 3


def named_in(table: Table, texts: Sequence[str], called: Collection[str]) -> dict[str, str | None]:
    """Its columns among these, each with its format. They are written [TABLE.]COL[=FORMAT].

    A table that has taken another's place since the fit is dated by the same columns.
    """
    types = table.fitted.columns if table.fitted else {}
    fitted = [k for k, each in types.items() if each.kind == "date" and each.unit]
    found: dict[str, str | None] = {}
    for text in texts:
        name, *form = re.split(f"=(?=.*%|(?:{'|'.join(ELAPSED)})$)", text, maxsplit=1)
        column = table.find(name)
        for dot in re.finditer(r"\.", "" if column else name):
            within = table.find(name[dot.end() :])
            if name[: dot.start()].casefold() in map(str.casefold, called) or within in fitted:
                column = column or within
        if column is not None:
            found[column] = found.get(column) or next(iter(form), None)
    return found | {k: None for k in map(table.find, fitted) if k and k not in found}


def dated(
    table: Table, columns: dict[str, str | None], roles: Roles, asked_by: str = UNITS[-1]
) -> Table:
    """With the latest of these dates under `TIME`, and `NEVER` for a row that lacks one.

    A date that is coarser than the unit that is `asked_by` counts as its last instant. The table's
    text stays raw, so that later rows decide no type.
    """
    raw = {each.name: RAW for each in table.frame if each.dtype == pl.String}
    table = replace(table, types={**raw, **table.types})
    if not columns:
        return table
    names = [*columns] if roles.follows(Rule.LATEST_NAMED_DATE) else [*columns][:1]
    times = np.max([_times(table, k, columns[k], roles, asked_by) for k in names], axis=0)
    empty = NEVER if roles.follows(Rule.UNDATED_ROWS_HIDDEN) else None
    return table.without(names).with_columns([pl.Series(TIME, times).fill_nan(empty)])


def counted_in(tables: Iterable[Table]) -> str | None:
    """The unit of the first of these to be dated, if its times count from some start."""
    forms = (each.format for table in tables for each in table.schema.columns.values() if each.unit)
    return next((form for form in forms if form in ELAPSED), None)


def seconds_in(table: Table, column: str, form: str | None = None) -> np.ndarray:
    """Of a column that only looks like dates, to put rows in order. NaN where there is none."""
    # It settles a doubt, but to try it on dates of another form is slow.
    has_slashes = table.frame[column].drop_nulls().head(100).cast(pl.String).str.contains("/").any()
    with muted_notes():
        return _without_placeholders(table, column, form, "%d/%m/%Y" if has_slashes else None)[0]


def _times(table: Table, column: str, form: str | None, roles: Roles, asked_by: str) -> np.ndarray:
    fitted, place = table.type_of(column), table.place(column)
    known_form = fitted.format if fitted else None
    if roles.follows(Rule.UNDATED_ROWS_HIDDEN):
        times, found = _without_placeholders(table, column, form, known_form)
    else:
        dates = read_dates(table.frame.get_column(column), place, form, known_form, table.rules)
        times, found = as_seconds(dates.values).to_numpy(), dates.format
    if found in ELAPSED and not (form or fitted):
        _check_counts_on(table, column, found)
    if not roles.follows(Rule.COARSE_DATES_END_LATE):
        table.schema.columns[column] = ColumnType("date", found)
        return times
    unit = (fitted and fitted.unit) or _unit(
        times[~np.isnan(times)], table.frame[column], found if found in ELAPSED else form
    )
    table.schema.columns[column] = ColumnType("date", found, unit)
    if UNITS.index(unit) <= UNITS.index(asked_by):
        return times
    if fitted is None:
        Guess.COARSE_DATES.say(place=place, unit=unit)
    return last_instants(times, unit)


def _check_counts_on(table: Table, column: str, unit: str) -> None:
    """Beside a month or a year, a day may be that of the calendar, which starts again and again."""
    longer = ["year", "month", *(each[:-1] for each in [*ELAPSED][: [*ELAPSED].index(unit)])]
    if beside := [name for name in table.names if words(name) in longer]:
        raise InputError(
            f"The numbers in {table.place(column)} may restart with each {beside[0]!r}. If so, "
            "combine the columns into one date, such as 2024-01-31. If not, pass "
            f"`time='{column}={unit}'`."
        )


def _unit(times: np.ndarray, cells: pl.Series, form: str | None) -> str:
    """The span that each date of a column stands for."""
    if np.sum(times % DAY == 0) <= _MOSTLY * len(times):
        return "instant"
    first, days = str(cells.drop_nulls()[0]).strip(), np.unique(times)
    if period := next((unit for unit, each in PERIODS.items() if re.match(each, first)), None):
        return period
    if form in ELAPSED:
        return "week" if form == "weeks" else "day"
    no_day = len(first) <= len("2024-01")
    coarse = "%d" not in form if form else no_day or len(days) >= _FEWEST_MONTHS
    return max(unit_of(days), "day", key=UNITS.index) if coarse else "day"


def _without_placeholders(
    table: Table, column: str, form: str | None, fitted: str | None
) -> tuple[np.ndarray, str | None]:
    """The seconds, and the format that they were read by."""
    given, place = table.frame.get_column(column), table.place(column)
    empty = np.zeros(len(given), bool)
    if given.dtype == pl.String or given.dtype.is_numeric():
        empty = given.cast(pl.String).str.contains(_NO_DATE).fill_null(False).to_numpy()
    filled = given.clone().scatter(np.flatnonzero(empty), None)
    dates = read_dates(filled, place, form, fitted, table.rules)
    if dates.format in ELAPSED:  # Day 0 is a day like any other.
        return as_seconds(read_dates(given, place, dates.format).values).to_numpy(), dates.format
    times = as_seconds(dates.values).to_numpy()
    days = np.floor(times / DAY)
    doubted = np.isin(days, _PLACEHOLDERS)
    others = np.unique(days[~doubted & ~np.isnan(days)]) if doubted.any() else days[:0]
    for day in np.unique(days[doubted]):
        if np.abs(others - day).min(initial=np.inf) > max(366, 2 * np.diff(others).max(initial=0)):
            empty = empty | (days == day)
    if count := int(empty.sum()):
        text = (
            f"Treated {str(given[int(empty.argmax())])!r} as a missing date in "
            f"{counted(count, 'row')}"
        )
        note("repaired", f"{text} of {place}.", count)
    return np.where(empty, np.nan, times), dates.format
