"""The dates that say when a row is known, and spans of time."""

import re
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from hopstack.runtime.messages import InputError, muted_notes
from hopstack.schema.date_spellings import ELAPSED
from hopstack.schema.dates import look_like_dates, numbers_as_dates, read_dates
from hopstack.schema.table import Table, is_plain
from hopstack.schema.words import words

# In a table that has been dated, the column of seconds since 1970.
TIME = "(time)"
# The time of what has no date, and so is always seen.
ALWAYS = -np.inf
# In a table that has been dated, that of a row that lacks its date, and so is never seen.
NEVER = np.inf
DAY = 86_400.0
# Less than the microsecond that dates are read to. A power of two, so that sums with it are exact.
INSTANT = 2.0**-20
# What a date may stand for, the finest first.
UNITS = ("instant", "day", "week", "month", "quarter", "year")
_IN_NUMPY = {"day": (1, "D"), "week": (7, "D"), "month": (1, "M"), "quarter": (3, "M")}
_IN_NUMPY |= {"year": (1, "Y")}
_SECONDS = {"year": 365 * DAY, "month": 30 * DAY, "week": 7 * DAY, "day": DAY}
_SECONDS |= {"hour": 3600.0, "minute": 60.0, "second": 1.0}
_SHORT = {"y": "year", "mo": "month", "w": "week", "d": "day", "h": "hour", "min": "minute"}
_SHORT |= {"s": "second"}
_NAMED_LIKE_TIMES = re.compile(r"(time|timestamp|date|\b(ts|dt|at|on|day|month|created))$")
# Such a date is known long before or after it comes, so it says nothing of when its row was.
DEADLINE_OR_BIRTH = re.compile(
    r"birth|deadline|expir|expect|estimat|schedul|promis|maturity|\b(born|dob|bday|due|duedate"
    r"|limit|planned|required|requireddate|target|until|eta|etd|renewal|valid to|best before)\b"
)
_CHILDHOOD = 3650 * DAY
_MONTH, _PACKED_DAY = r"^[12]\d{3}-(0[1-9]|1[0-2])$", r"^(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?$"
_NAMED_LIKE_A_DAY = re.compile(r"(?<!per )\bday$|(?<!to )\bdate\b|^(week|hour)$")
_MOST_COLUMNS, _ROWS_SEEN, _SHORT_SORT = 100, 20, 2000


def unit_of(times: ArrayLike) -> str:
    """Whether they all start a year, a month or a day. Only its spelling shows a week.

    >>> [unit_of([0, days * DAY]) for days in (0.5, 1, 31, 365)]
    ['instant', 'day', 'month', 'year']
    """
    seconds = np.asarray(times, float)
    seconds = seconds[np.isfinite(seconds)]
    if (seconds % DAY).any():
        return "instant"
    days = np.unique(seconds)
    return next(k for k in ("year", "month", "day") if (_starts(days, k) == days).all())


def finest(*units: str) -> str:
    return min(units, key=UNITS.index)


def last_instants(times: np.ndarray, unit: str) -> np.ndarray:
    """Each time that starts one of this unit becomes the last instant of that."""
    whole = np.nan_to_num(times, posinf=0, neginf=0)
    return np.where(_starts(whole, unit) == times, _starts(whole, unit, 1) - INSTANT, times)


def _starts(times: np.ndarray, unit: str, later: int = 0) -> np.ndarray:
    length, code = _IN_NUMPY[unit]
    periods = times.astype("datetime64[s]").astype(f"datetime64[{code}]") + later * length
    return periods.astype("datetime64[s]").astype(float)


def as_seconds(dates: pl.Series) -> pl.Series:
    return dates.dt.epoch("us") / 1e6


def moment_of(given: Any) -> float:
    """The date given to `at`. Where time counts from some start, it is a span such as 300d."""
    if re.fullmatch(r"[0-9.]+ ?(w|d|h|min|s)", str(given)):
        return span_of(given)
    cells = pl.Series([given if isinstance(given, str | int | float) else str(given)])
    seconds = None
    with muted_notes(), suppress(InputError):
        seconds = as_seconds(read_dates(cells, "").values)[0]
    if seconds is None:
        raise InputError(
            f"`at` takes a date, written as 2024-01-31, and not {given!r}. If time is counted "
            "from some starting point, it takes a number and a unit, as in 300d."
        )
    return float(seconds)


def span_of(given: Any, option: str = "horizon") -> float:
    """In seconds.

    >>> [span_of(text) / DAY for text in ("90d", "2 weeks", "12h")]
    [90.0, 14.0, 0.5]
    """
    if hasattr(given, "total_seconds") and given.total_seconds() >= 0:
        return float(given.total_seconds())
    found = re.fullmatch(r"([0-9]*\.?[0-9]+) *([a-z]*)", str(given).strip().lower())
    unit = found and _SECONDS.get(_SHORT.get(found[2], found[2].removesuffix("s")))
    if not found or not (unit or float(found[1]) == 0):
        raise InputError(
            f"`{option}` takes a number and a unit, as in 90d, and not {given!r}. The units are "
            f"{', '.join(_SHORT)}."
        )
    return float(found[1]) * (unit or 0)


def require_horizon(given: Any) -> None:
    """For dated labels. There is no default, since any that is too short shows the future."""
    if given is None:
        raise InputError(
            "`time` also needs `horizon`, which says how long after its date a label becomes "
            "known. For example, pass `horizon='90d'` if the label is about the next 90 days, or "
            "`horizon=0` if it is known at once."
        )


def span_in_words(seconds: float) -> str:
    """
    >>> [span_in_words(days * DAY) for days in (0.5, 1, 90, 800)]
    ['12 hours', '1 day', '90 days', '2 years']
    """
    limits = {"year": 730 * DAY, "day": DAY, "hour": 3600, "minute": 60}
    unit = next((name for name, least in limits.items() if seconds >= least), "second")
    count = round(seconds / _SECONDS[unit])
    return f"{count:,} {unit}{'s' * (count != 1)}"


def as_moments(seconds: np.ndarray, counted_in: str | None) -> pl.Series:
    """Dates, or times in UTC if any is not at midnight, or else counts since some start."""
    if counted_in:
        counts = pl.Series(seconds / ELAPSED[counted_in].step).round(9)
        return counts if (counts % 1).sum() else counts.cast(pl.Int64)
    times = pl.Series((seconds * 1e6).round().astype(np.int64)).cast(pl.Datetime("us"))
    return times if (seconds % DAY).any() else times.dt.date()


def written(seconds: float, counted_in: str | None = None) -> str:
    """
    >>> written(31 * DAY), written(31 * DAY, "days")
    ('1970-02-01', 'day 31')
    """
    if counted_in:
        return f"{counted_in[:-1]} {seconds / ELAPSED[counted_in].step:.10g}"
    return str(np.datetime64(int(seconds // 1), "s")).replace("T", " ").removesuffix(" 00:00:00")


def count_days(cells: pl.Series) -> bool:
    """Whether they are small numbers, under a name such as `day`, and no years."""
    if not (is_plain(cells) and _NAMED_LIKE_A_DAY.search(words(cells.name))):
        return False
    first = cells.drop_nulls().head(_ROWS_SEEN).cast(pl.String)
    years = "date" in cells.name.lower() and first.str.contains(r"^(19|20)\d\d$").all()
    return not years and bool(first.str.contains(r"^-?\d{1,4}(\.\d+)?$").all())


def date_columns(table: Table, day_numbers: bool = False) -> list[str]:
    """Those that could say when a row became known, by their first cells.

    Numbers need a name like "timestamp" as well. A column that is mostly empty tells of something
    that happened to a few rows later on. `day_numbers` says that other tables are dated by such.
    """

    def holds_dates(cells: pl.Series) -> bool:
        if cells.dtype in (pl.Date, pl.Datetime) or (day_numbers and count_days(cells)):
            return True
        with muted_notes():
            if numbers_as_dates(cells.head(_ROWS_SEEN), ""):
                return True
        named = bool(_NAMED_LIKE_TIMES.search(words(cells.name)))
        named &= not re.search("(?i)(id|key)$", cells.name)
        if cells.dtype != pl.String and not (named and cells.dtype.is_numeric()):
            return False
        first = cells.drop_nulls().head(_ROWS_SEEN).cast(pl.String)
        digits = first.str.contains(f"{_MONTH}|{_PACKED_DAY}" if named else _MONTH)
        return bool(digits.all()) or look_like_dates(first, counts=named)

    return [
        cells.name
        for cells in table.without([TIME]).frame.get_columns()[:_MOST_COLUMNS]
        if 2 * cells.count() > len(cells) and holds_dates(cells)
        if not DEADLINE_OR_BIRTH.search(words(cells.name))
    ]


def are_births(waits: np.ndarray) -> bool:
    """Whether nearly all of some dates come so many years, in seconds, before anything happens."""
    waits = waits[~np.isnan(waits)]
    return bool(len(waits) and np.mean(waits > _CHILDHOOD) >= 0.9)


def likely_time_column(table: Table) -> str | None:
    return next(iter(date_columns(table)), None)


def earliest_first(times: np.ndarray) -> np.ndarray:
    """A stable order, in a third of NumPy's time.

    >>> earliest_first(np.array([2.0, ALWAYS, 2.0, 1.0])).tolist()
    [1, 3, 0, 2]
    """
    if len(times) < _SHORT_SORT:  # polars would take longer to start.
        return np.argsort(times, kind="stable")
    order = pl.arg_sort_by("time", maintain_order=True)
    return pl.DataFrame({"time": times}).select(order).to_series().to_numpy()
