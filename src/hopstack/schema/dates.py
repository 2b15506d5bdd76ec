"""The one date parser: it finds a column's format, and reads cells by a format."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple

import polars as pl

from hopstack.runtime.messages import InputError, counted, note
from hopstack.schema import date_spellings as spellings
from hopstack.schema.cells import without_marks
from hopstack.schema.date_spellings import COUNTS, DAYS, ELAPSED, LIKE_A_DATE
from hopstack.schema.guesses import Guess
from hopstack.schema.key_names import holds_codes
from hopstack.schema.rules import Rule
from hopstack.schema.words import words

ISO = DAYS[0]
_UNIX_TIME = r"^[0-9]{9,10}([0-9]{3}|\.[0-9]*)?$"
_NAMED_LIKE_DATES = re.compile(
    r"date\b|^born$|(?<!s )\b(created|joined)$"
    r"|\b(datetime|timestamp|dob|birthday|dt|datum|fecha|\w+ed (at|on))$"
)
# Such a name tells of some quantity at a date, or only ends as "date" does.
_NAMED_LIKE_QUANTITIES = re.compile(
    r"\w(?<![ei]d) (to|by|on|at|per|since|until) (\w+ )?date$|(\w to|\bup|candi|vali|\bman)date$"
    r"|^(amount|total|num|days)\b"
    r"|date (?!of ).*\b(diff|days|count|num|amount|total|value|price|sales)\b"
)
_BIRTH = re.compile(r"birth|\b(born|dob|bday)\b")
_REMEDY = (
    "Write them as 2024-01-31. For the column that dates the rows, you can give a format instead, "
    "as in `time='COL=%d/%m/%Y'`."
)
_GLANCE, ALL_RULES = 20, tuple(Rule)
# With a greater share of dates than this, a column's other cells are gaps.
_MOSTLY = 0.8
# A field that takes so many values, all up to 31, is the day and not the year.
_MOST_DAYS = 28

Rows = Sequence[tuple[str, str]]


class Dates(NamedTuple):
    """Times in UTC without a zone, and the format that they were read by."""

    values: pl.Series
    format: str | None


def parse_dates(text: pl.Series, form: str, rules: Collection[str] = ()) -> pl.Series:
    """Each cell on its own, with null for one that is not in this format.

    >>> [*parse_dates(pl.Series(["01/02/2024", "1/2/24 6:00", "soon"]), "%d/%m/%Y").dt.month()]
    [2, 2, None]
    """
    if form not in DAYS:
        return _by_own_format(text, form)
    distinct = text.drop_nulls().unique(maintain_order=True)
    # Mostly all are spelt as the first is, and need only the rows that it does.
    first, used = _respelt_one(next(iter(distinct.head(1)), ""), form)
    found = _read(_respelt(distinct, used), form, spellings.time_format(first))
    if len(left := (found.dt.year() < 1000).fill_null(True).arg_true()):
        others = _respelt(distinct.gather(left), _rows(form))
        found = found.scatter(left, _read_any_time(others, form, spellings.TIMES))
    if Rule.EXPORTED_DATES in rules and _BIRTH.search(words(text.name)):
        # A birth in 2055 was written as 55. The century turns at 30, as it does in a spreadsheet.
        short = ~distinct.str.contains(r"(^|\D)20[3-6]\d(\D|$|\d{4})")
        unborn = short & found.dt.year().is_between(2030, 2068).fill_null(False)
        found = found.dt.offset_by("-100y").zip_with(unborn, found)
    found = _in_utc(found, distinct)
    return text.replace_strict(distinct, found, default=None, return_dtype=found.dtype)


def _in_utc(times: pl.Series, cells: pl.Series) -> pl.Series:
    """Of the cells that name a zone and give no offset. An hour that comes twice is the later."""
    if not cells.str.contains("[a-zS]/[A-Z]").any():
        return times
    zones = cells.str.extract(r"(?:^|[ T])[0-9]+:[0-9:.]+(?: ?[AP]M)?" + spellings.PLACE)
    for zone in zones.drop_nulls().unique():
        rows = (zones == zone).arg_true()
        try:
            local = times[rows].dt.replace_time_zone(zone, ambiguous="latest", non_existent="null")
        except pl.exceptions.PolarsError as error:
            raise InputError(f"{zone!r} in {cells.name!r} is not a known time zone.") from error
        times = times.scatter(rows, local.dt.epoch("us").cast(times.dtype))
    return times


def _by_own_format(text: pl.Series, form: str) -> pl.Series:
    try:
        return text.str.to_datetime(form, time_unit="us", strict=False).dt.replace_time_zone(None)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Cannot use {form!r} as the format of {text.name!r}: {error}") from error


def _centuries(form: str) -> Rows:
    return spellings.CENTURIES[form.startswith("%y")]


def _rows(form: str) -> Rows:
    return [*(row[1:] for row in spellings.RESPELT), *_centuries(form)]


def _respelt_one(cell: str, form: str) -> tuple[str, Rows]:
    """A cell, and the rows that changed it."""
    used: list[tuple[str, str]] = []
    if re.match(r"\d{4}-\d\d-\d\dT\d", cell):  # Far faster than the general row, which has groups.
        cell, used = cell.replace("T", " ", 1), [("T", " ")]
    for row in () if re.fullmatch(r"\d{4}-\d\d-\d\d( \d\d:\d\d(:\d\d)?)?", cell) else _rows(form):
        if (changed := re.sub(*row, cell, count=1)) != cell:
            cell = changed
            used += _centuries(form) if row in _centuries(form) else [row]
    return cell, used


def _respelt(cells: pl.Series, rows: Rows) -> pl.Series:
    usual = pl.first()
    for spelling, replacement in rows:
        usual = usual.str.replace(spelling, re.sub(r"\\(?:g<(\d)>|(\d))", r"${\1\2}", replacement))
    return cells.to_frame().select(usual).to_series() if rows else cells


def _read(cells: pl.Series, form: str, time: str) -> pl.Series:
    whole = form.replace("%y", "%Y") + time
    dates = cells.str.to_datetime(whole, time_unit="us", strict=False, cache=False)
    return dates.dt.replace_time_zone(None) if "%#z" in time else dates


def _read_any_time(cells: pl.Series, form: str, times: Iterable[str]) -> pl.Series:
    found = pl.repeat(None, len(cells), dtype=pl.Datetime("us"), eager=True)
    for time in times:
        if found.has_nulls():
            found = found.fill_null(_read(cells, form, time))
    return found


def _forms_of(cells: Sequence[str], forms: Iterable[str]) -> list[str]:
    """Those that read all of these few cells."""
    respelt = {y: [_respelt_one(cell, y)[0] for cell in cells] for y in ("%y", "%Y")}

    def reads(form: str) -> bool:
        usual = respelt["%y" if form.startswith("%y") else "%Y"]
        if usual == respelt["%Y"] and form.startswith("%y"):
            return False
        # polars would take any number for a year. This also rules most formats out cheaply.
        shape = re.sub("%[djmBVu]", r"\\w{1,3}", re.sub("%[YyG]", r"\\d{4}", re.escape(form)))
        if not all(re.match(f"{shape}( |$)", cell) for cell in usual):
            return False
        times = {*map(spellings.time_format, usual)}
        return not _read_any_time(pl.Series(usual, dtype=pl.String), form, times).has_nulls()

    return [*filter(reads, forms)]


def look_like_dates(cells: pl.Series, counts: bool = False) -> bool:
    """Whether most of the first cells do. Unix times and packed dates count only with `counts`."""
    text = cells.drop_nulls().head(_GLANCE).cast(pl.String)
    pattern = f"{LIKE_A_DATE}|{_UNIX_TIME}|{spellings.PACKED}" if counts else LIKE_A_DATE
    pattern = spellings.PLAIN if holds_codes(cells.name) else pattern
    return 2 * text.str.contains(pattern).sum() > len(text)


def _hold_dates(text: pl.Series, rules: Collection[str]) -> bool:
    first = text.drop_nulls().head(_GLANCE)
    exported = Rule.EXPORTED_DATES in rules
    return look_like_dates(first.filter(first.str.contains("[1-9]"))) and (
        exported or bool(first.str.contains(spellings.PLAIN).all())
    )


def guess_dates(
    text: pl.Series, place: str, fitted: str | None = None, rules: Collection[str] = ALL_RULES
) -> Dates | None:
    """A column of text as dates, if all its cells are, but for zeros and a few words."""
    if not (fitted and text.count()) and not _hold_dates(text, rules):
        return None
    gaps = text.clear()
    if Rule.EXPORTED_DATES in rules:
        undated = text.str.contains("^[^1-9]*$").fill_null(False)
        gaps = text.filter(undated)
        text = text.set(undated, None) if len(gaps) else text
        if (~gaps.str.contains("^0")).sum() > (1 - _MOSTLY) * (len(gaps) + text.count()):
            return None
    if len(readings := _readings(text, place, fitted, rules)) > 1:
        note(
            "warning",
            f"In {place}, {_doubt(text, readings)}, so the column was read as text. Write its "
            "dates as 2024-01-31 to have them read as dates.",
        )
    if len(readings) != 1:
        return None
    if count := len(gaps):
        cause = f"Found no date in {counted(count, 'cell')} of {place}, such as {gaps[0][:40]!r}"
        note("repaired", f"{cause}. Such cells count as empty.", count)
    return readings[0]


def numbers_as_dates(cells: pl.Series, place: str, fitted: str | None = None) -> Dates | None:
    """Whole days such as 45322 or 20240131, or Unix times, if the column's name says "date".

    Once a fit has taken them for a count, each cell is read alone.
    """
    name = words(cells.name)
    if not (fitted or (_NAMED_LIKE_DATES.search(name) and not _NAMED_LIKE_QUANTITIES.search(name))):
        return None
    if cells.dtype != pl.String and not cells.dtype.is_numeric():
        return None
    if (numbers := _numbers(cells)) is None or not numbers.count():
        return None
    is_open = numbers.cast(pl.Float64).is_in([*map(float, spellings.OPEN_ENDS)]).fill_null(False)
    numbers = numbers.set(is_open, None)
    if fitted in COUNTS:
        dates, form = Dates(_counted(numbers, fitted), fitted)
    elif numbers.replace(0, None).lt(10_000).any():  # Years, or days since some start.
        return None
    else:
        try:
            dates, form = _of_numbers(numbers, place, fitted, ALL_RULES)
        except InputError:
            return None
    return Dates(dates.scatter(is_open.arg_true(), datetime(9999, 12, 31)), form or fitted)


def read_dates(
    cells: pl.Series,
    place: str,
    told: str | None = None,
    fitted: str | None = None,
    rules: Collection[str] = ALL_RULES,
) -> Dates:
    """A column that the user calls dates, in a format that is `told` or that a fit found.

    >>> [read_dates(pl.Series([x]), "").values.dt.year()[0] for x in ("1971", "1/1/71", 25934)]
    [1971, 1971, 1971]
    """
    if cells.dtype in (pl.Date, pl.Datetime):
        return Dates(cells.dt.epoch("us").cast(pl.Datetime("us")), None)
    if not cells.dtype.is_numeric():
        cells = without_marks(cells.cast(pl.String))
    if told is not None and told not in ELAPSED:
        return _as_told(cells.cast(pl.String), place, told)
    if (numbers := _numbers(cells)) is not None:
        return _of_numbers(numbers, place, told or fitted, rules)
    return _of_text(cells, place, fitted, rules)


def _numbers(cells: pl.Series) -> pl.Series | None:
    """If all are. Whole ones stay whole, since a float would lose the last of 17 digits."""
    if cells.dtype == pl.String:
        # No count starts as 050131 does.
        if look_like_dates(cells) or cells.str.contains("^0[0-9]{5}$").any():
            return None
        cells = without_marks(cells).str.replace(",", ".", literal=True)
    elif not cells.dtype.is_integer():
        return cells.cast(pl.Float64).fill_nan(None)
    tried = (cells.cast(kind, strict=False) for kind in (pl.Int64, pl.Float64))
    return next((each for each in tried if each.count() == cells.count()), None)


def _readings(
    text: pl.Series, place: str, fitted: str | None, rules: Collection[str]
) -> list[Dates]:
    """By each format that reads every cell. Those that give the same dates count once."""
    as_fitted = parse_dates(text, fitted, rules) if fitted and "%" in fitted else None
    if as_fitted is not None and as_fitted.count() == text.count():
        return [Dates(as_fitted, fitted)]
    given, readings = text.drop_nulls(), list[Dates]()
    forms = [form for form in DAYS if Rule.EXPORTED_DATES in rules or "%y" not in form]
    for form in _forms_of(given.gather_every(len(given) // 8 + 1).to_list() or [""], forms):
        found = parse_dates(text, form, rules)
        is_new = not any(found.equals(other.values) for other in readings)
        if found.count() == text.count() and is_new:
            readings.append(Dates(found, form))
    readings = _by_place_of_year(readings)
    if as_fitted is None or len(readings) != 1:
        return readings
    if len(changed := text.filter(as_fitted != readings[0].values)):
        note(
            "warning",
            f"The dates in {place} do not all have the format {fitted} that they had in training, "
            f"so cells such as {changed[0]!r} were read as {readings[0].format}. Write them as "
            "2024-01-31.",
        )
    return readings


def _by_place_of_year(readings: list[Dates]) -> list[Dates]:
    """A short year is last by custom. It may be first if that field varies less than the last."""
    if not readings or "%y" not in str(readings[-1].format):
        return readings
    dates = readings[-1].values.drop_nulls()
    years, days = dates.dt.year(), dates.dt.day().n_unique()
    if not years.is_between(2001, 2031).all() or days >= max(_MOST_DAYS, years.n_unique() + 1):
        return readings[-1:]
    return readings if days > years.n_unique() else readings[:-1]


def _doubt(text: pl.Series, readings: list[Dates]) -> str:
    other = "year" if "%y" in str(readings[-1].format) else "month"
    cell = text.filter(readings[0].values != readings[-1].values)[0]
    return f"{cell!r} could have the day or the {other} first"


def _of_text(text: pl.Series, place: str, fitted: str | None, rules: Collection[str]) -> Dates:
    if len(readings := _readings(text, place, fitted, rules)) > 1:
        raise InputError(f"In {place}, {_doubt(text, readings)}. {_REMEDY}")
    given = text.drop_nulls()
    if not readings:
        # The first cell that does not go with those before it.
        forms = (form for form in _forms_of([given[0]], DAYS) if "%y" not in form)
        bad = max((parse_dates(given, form).is_null().arg_max() or 0 for form in forms), default=0)
        raise InputError(
            f"In {place}, {given[bad]!r} is not a date, or is not in the same format as the "
            f"others. {_REMEDY}"
        )
    if fitted is None and re.match(spellings.SHORT_YEAR, given[0]):
        date = str(readings[0].values.drop_nulls()[0]).removesuffix(" 00:00:00")
        Guess.SHORT_YEARS.say(place=place, text=given[0], date=date)
    return readings[0]


def _as_told(text: pl.Series, place: str, form: str) -> Dates:
    if (dates := _by_own_format(text, form)).count() == text.count():
        return Dates(dates, form)
    if not dates.count():  # The format may be meant for another table's column of this name.
        with suppress(InputError):
            return _of_text(text, place, None, ALL_RULES)
    unread = text.filter(dates.is_null()).drop_nulls()[0]
    raise InputError(f"In {place}, {unread!r} does not match the format {form!r}.")


def _of_numbers(numbers: pl.Series, place: str, known: str | None, rules: Collection[str]) -> Dates:
    """Packed digits, or else a count on the calendar, or else one that the column's name gives."""
    if known in ELAPSED:
        return Dates(_counted(numbers, known), known)
    dated = numbers.replace(0, None)
    if not len(given := dated.drop_nulls().to_numpy()):
        return Dates(dated.cast(pl.Datetime("us")), None)
    least, most, name = given.min(), given.max(), words(numbers.name).split()
    named = next((unit for unit in ELAPSED if {unit, unit[:-1]} & {*name}), None)
    exported = Rule.EXPORTED_DATES in rules
    whole = not (given % 1).any() and least > 0 and (most < 3e7 or (exported and most < 1e17))
    units = [unit for unit, each in COUNTS.items() if each.low <= least and most < each.high]
    counts = known in units or (exported and named and most < 10_000)
    if whole and not counts and (text := _unpacked(dated.cast(pl.Int64))) is not None:
        try:
            return _of_text(text, place, known, rules)
        except InputError:
            if not units:
                raise
    if units:
        dates = _counted(dated, units[0])
        if units[0] != known:
            first = str(dates.dt.round("1s").min()).removesuffix(" 00:00:00")
            Guess.TIMES.say(place=place, unit=units[0], first=first)
        return Dates(dates, units[0])
    if (unit := named or ("days" if "date" in name else None)) and max(most, -least) < 10_000:
        Guess.ELAPSED.say(place=place, unit=unit, column=numbers.name)
        return Dates(_counted(numbers, unit), unit)
    raise InputError(
        f"The numbers in {place}, from {least:g} to {most:g}, are not all years, spreadsheet "
        "dates or Unix times of one unit. Write them as dates, such as 2024-01-31. If they count "
        "time from some starting point, give the unit (days, hours or seconds), as in "
        f"`time='{numbers.name}=days'`."
    )


def _unpacked(numbers: pl.Series) -> pl.Series | None:
    """As text for the formats, if all are the digits of years, of months or of dates."""
    text = numbers.cast(pl.String)
    for pattern, replacement in spellings.DIGITS:
        if all(cells.str.contains(pattern).all() for cells in (text.head(_GLANCE), text)):
            return _respelt(text, [(pattern, replacement)])
    return None


def _counted(numbers: pl.Series, unit: str) -> pl.Series:
    """With null for a number that is out of the unit's range."""
    low, high, step, zero = (COUNTS | ELAPSED)[unit]
    numbers = numbers.cast(pl.Float64)
    numbers = numbers.set(~numbers.is_between(low, high).fill_null(True), None)
    seconds = ((numbers - zero) * step).round(6 if step <= 1 else 0)
    return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))


def in_iso(
    text: pl.Series, place: str, fitted: str | None, rules: Collection[str] = ALL_RULES
) -> Dates:
    """Text in which the dates are respelt, so that each can be read alone. Other cells stay."""
    if fitted is None and not _hold_dates(text, rules):
        return Dates(text, None)
    exported = Rule.EXPORTED_DATES in rules
    if exported and (zeros := text.str.starts_with("0000-00-00")).any():
        text = text.set(zeros.fill_null(False), None)
    dated = text.unique(maintain_order=True)
    dated = dated.filter(dated.str.contains(LIKE_A_DATE if exported else spellings.PLAIN))
    if len(dated) and len(readings := _readings(dated, place, fitted, rules)) == 1:
        dates, form = readings[0]
    elif fitted and "%" in fitted:
        dates, form = parse_dates(dated, fitted, rules), fitted
    else:
        return Dates(text, None)
    if form == ISO and dated.head(_GLANCE).str.contains(spellings.PLAIN).all():
        return Dates(text, form)
    return Dates(text.replace(dated, dates.cast(pl.String).fill_null(dated)), form)
