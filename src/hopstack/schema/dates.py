"""The one date parser: it finds a column's format, and reads cells by a format."""

import re
from contextlib import suppress
from typing import NamedTuple

import polars as pl

from hopstack.runtime.messages import InputError, note
from hopstack.schema.cells import without_marks
from hopstack.schema.guesses import Guess

ISO = "%Y-%m-%d"
# A format is one of these, which any of the times of day may follow; or one of the counts.
_DAYS = (
    *(ISO, "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"),
    *("%d %B %Y", "%d-%B-%Y", "%B %d, %Y"),
)
_TIMES = ("", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f%#z")
# Numbers from one bound to the other count these seconds each, from this zero.
_COUNTS = {
    "spreadsheet dates": (10_000, 80_000, 86_400, 25_569),
    "Unix seconds": (1e8, 1e11, 1, 0),
    "Unix milliseconds": (1e11, 1e14, 1e-3, 0),
    "Unix microseconds": (1e14, 1e17, 1e-6, 0),
    "Unix nanoseconds": (1e17, 1e19, 1e-9, 0),
}
_DAY_AND_MONTH = r"^([0-9]{1,2}[-/. ](?:[0-9]{1,2}|[A-Za-z]{3,9})[-/. ])"
# Other spellings, and what the formats take in their place.
_RESPELT = {
    r" ?(UTC|GMT)$": "",
    r"([ T][0-9]{1,2}:[0-9]{2}) ?(Z|[+-][0-9]{2}:?[0-9]{0,2})$": "$1:00$2",
    r"(:[0-9.]+) ([+-][0-9]{2}:?[0-9]{0,2})$": "$1$2",
    _DAY_AND_MONTH + r"(69|[7-9][0-9])( |$)": "${1}19$2$3",
    _DAY_AND_MONTH + r"([0-9]{2})( |$)": "${1}20$2$3",
    r"^([12][0-9]{3})$": "$1-01",
    r"^([12][0-9]{3}-[01][0-9])$": "$1-01",
    r"^([12][0-9]{3})([01][0-9])([0-3][0-9])$": "$1-$2-$3",
    r"^([0-9]{4}-[0-9]{2}-[0-9]{2})T": "$1 ",
}
_DIGITS_OF_A_DATE = r"^[12][0-9]{3}((0[1-9]|1[0-2])([0-3][0-9])?)?$"
_LIKE_A_DATE = (
    r"^\s*([12]\d{3}[-/]\d\d?[-/]\d\d?|\d\d?/\d\d?/\d\d|\d\d?[-.]\d\d?[-.][12]\d{3}"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d\d|[A-Za-z]{3,9} \d\d?, [12]\d{3})"
)
_UNIX_TIME = r"^[0-9]{9,10}([0-9]{3}|\.[0-9]*)?$"
_WHOLE_YEAR = r"\b[12][0-9]{3}\b"
_REMEDY = (
    "Write them as 2024-01-31. If they date the rows, a format will do: `time='COL=%d/%m/%Y'`."
)
_GLANCE = 20


class Dates(NamedTuple):
    """Times in UTC without a zone, and the format that they were read by."""

    values: pl.Series
    format: str | None


def parse_dates(text: pl.Series, form: str) -> pl.Series:
    """Each cell on its own, with null for one that is not in this format.

    >>> [*parse_dates(pl.Series(["01/02/2024", "1/2/24 6:00", "soon"]), "%d/%m/%Y").dt.month()]
    [2, 2, None]
    """
    distinct = text.drop_nulls().unique(maintain_order=True)
    found = _parsed(_respelt(distinct), form)
    return text.replace_strict(distinct, found, default=None, return_dtype=found.dtype)


def _respelt(cells: pl.Series) -> pl.Series:
    usual = pl.first()
    for spelling, replacement in _RESPELT.items():
        usual = usual.str.replace(spelling, replacement)
    return cells.to_frame().select(usual).to_series()


def _parsed(cells: pl.Series, form: str) -> pl.Series:
    found = pl.repeat(None, len(cells), dtype=pl.Datetime("us"), eager=True)

    def read(cells: pl.Series, time: str) -> pl.Series:
        dates = cells.str.to_datetime(form + time, time_unit="us", strict=False, cache=False)
        return dates.dt.replace_time_zone(None)

    # Mostly the first cell's time of day is in the form of all, and one pass is enough.
    for time in sorted(_TIMES, key=lambda time: read(cells.head(1), time).has_nulls()):
        if found.has_nulls():
            found = found.fill_null(read(cells, time))
    return found


def look_like_dates(cells: pl.Series, counts: bool = False) -> bool:
    """Whether most of the first cells do. Unix times count only with `counts`."""
    text = cells.drop_nulls().head(_GLANCE).cast(pl.String)
    like = text.str.contains(f"{_LIKE_A_DATE}|{_UNIX_TIME}" if counts else _LIKE_A_DATE)
    return 2 * like.sum() > len(like)


def guess_dates(text: pl.Series, place: str, fitted: str | None = None) -> Dates | None:
    """A column of text as dates, if all its cells are, with years in full."""
    first = text.drop_nulls().head(_GLANCE)
    if not (look_like_dates(first) and first.str.contains(_WHOLE_YEAR).all()):
        return None
    readings = _readings(text, place, fitted)
    if len(readings) > 1:
        note(
            "warning",
            f"In {place}, {_doubtful(text, readings)!r} could have the day or the month first, so "
            "the column was read as text. Write its dates as 2024-01-31 to have them read as "
            "dates.",
        )
    return readings[0] if len(readings) == 1 else None


def read_dates(
    cells: pl.Series, place: str, told: str | None = None, fitted: str | None = None
) -> Dates:
    """A column that the user calls dates, in a format that is `told` or that a fit found.

    >>> [read_dates(pl.Series([x]), "").values.dt.year()[0] for x in ("1971", "1/1/71", 25934)]
    [1971, 1971, 1971]
    """
    if cells.dtype in (pl.Date, pl.Datetime):
        return Dates(cells.dt.epoch("us").cast(pl.Datetime("us")), None)
    if not cells.dtype.is_numeric():
        cells = without_marks(cells.cast(pl.String))
    numbers = cells.cast(pl.Float64, strict=False).fill_nan(None)
    if told is not None:
        return _as_told(cells.cast(pl.String), place, told)
    if cells.dtype.is_numeric() or numbers.count() == cells.count():
        return _of_numbers(numbers.replace(0, None), place, fitted)
    return _of_text(cells, place, fitted)


def _readings(text: pl.Series, place: str, fitted: str | None) -> list[Dates]:
    """By each format that reads every cell. Those that give the same dates count once."""

    as_fitted = parse_dates(text, fitted) if fitted in _DAYS else None
    if as_fitted is not None and as_fitted.count() == text.count():
        return [Dates(as_fitted, fitted)]
    first, readings = _respelt(text.drop_nulls().head(5)), list[Dates]()
    for form in (form for form in _DAYS if _all_in(first, form)):
        found = parse_dates(text, form)
        is_new = not any(found.equals(other.values) for other in readings)
        if found.count() == text.count() and is_new:
            readings.append(Dates(found, form))
    if as_fitted is None or len(readings) != 1:
        return readings
    if len(changed := text.filter(as_fitted != readings[0].values)):
        note(
            "warning",
            f"The dates in {place} are not all {fitted}, as in the fit, so cells such as "
            f"{changed[0]!r} were read as {readings[0].format}. Write them as 2024-01-31.",
        )
    return readings


def _all_in(cells: pl.Series, form: str) -> bool:
    # One look for the day rules most formats out, where each time of day would take another.
    days = cells.str.to_date(form, strict=False, exact=False, cache=False)
    return not days.has_nulls() and not _parsed(cells, form).has_nulls()


def _doubtful(text: pl.Series, readings: list[Dates]) -> str:
    return text.filter(readings[0].values != readings[1].values)[0]


def _of_text(text: pl.Series, place: str, fitted: str | None) -> Dates:
    if len(readings := _readings(text, place, fitted)) > 1:
        doubt = f"{_doubtful(text, readings)!r} could have the day or the month first"
        raise InputError(f"In {place}, {doubt}. {_REMEDY}")
    given = text.drop_nulls()
    if not readings:
        # The first cell that does not go with those before it.
        bad = max(parse_dates(given, form).is_null().arg_true()[0] for form in _DAYS)
        raise InputError(
            f"In {place}, {given[bad]!r} is no date, or not in the others' form. {_REMEDY}"
        )
    if fitted is None and re.match(_DAY_AND_MONTH + r"[0-9]{2}( |$)", given[0]):
        date = str(readings[0].values.drop_nulls()[0]).removesuffix(" 00:00:00")
        Guess.SHORT_YEARS.say(place=place, text=given[0], date=date)
    return readings[0]


def _as_told(text: pl.Series, place: str, form: str) -> Dates:
    try:
        dates = text.str.to_datetime(form, time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Cannot use {form!r} as the format of {place}: {error}") from error
    if dates.count() == text.count():
        return Dates(dates.dt.replace_time_zone(None), form)
    if not dates.count():  # The format may be meant for another table's column of this name.
        with suppress(InputError):
            return _of_text(text, place, None)
    unread = text.filter(dates.is_null()).drop_nulls()[0]
    raise InputError(f"In {place}, {unread!r} is not as {form!r} says.")


def _of_numbers(numbers: pl.Series, place: str, fitted: str | None) -> Dates:
    if not numbers.count():
        return Dates(numbers.cast(pl.Datetime("us")), None)
    known = numbers.drop_nulls().to_numpy()
    least, most = known.min(), known.max()
    if most < 3e7 and not (known % 1).any():
        text = numbers.cast(pl.Int64).cast(pl.String)
        if text.str.contains(_DIGITS_OF_A_DATE).all():
            return _of_text(text.str.replace(r"^(\d{4})(\d\d)$", "$1-$2"), place, fitted)
    for unit, (low, high, step, zero) in _COUNTS.items():
        if low <= least and most < high:
            seconds = ((numbers - zero) * step).round(6 if step <= 1 else 0)
            dates = (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
            if unit != fitted:
                first = str(dates.dt.round("1s").min()).removesuffix(" 00:00:00")
                Guess.TIMES.say(place=place, unit=unit, first=first)
            return Dates(dates, unit)
    raise InputError(
        f"The numbers in {place}, from {least:g} to {most:g}, are not all years, spreadsheet dates "
        "or Unix times of one unit. Write them as dates, such as 2024-01-31."
    )


def in_iso(text: pl.Series, place: str, fitted: str | None) -> Dates:
    """Text in which the dates are respelt, so that each can be read alone. Other cells stay."""
    if fitted is None and not look_like_dates(text):
        return Dates(text, None)
    dated = text.filter(text.str.contains(_LIKE_A_DATE) & text.str.contains(_WHOLE_YEAR))
    dated = dated.unique(maintain_order=True)
    if len(dated) and len(readings := _readings(dated, place, fitted)) == 1:
        dates, form = readings[0]
    elif fitted in _DAYS:
        dates, form = parse_dates(dated, fitted), fitted
    else:
        return Dates(text, None)
    if form == ISO:
        return Dates(text, form)
    return Dates(text.replace(dated, dates.cast(pl.String).fill_null(dated)), form)
