"""Cells that mean the same, in one form, whether they came from Parquet, a frame or text."""

from collections.abc import Collection

import polars as pl

from hopstack.schema.cells import without_marks
from hopstack.schema.rules import Rule

_SECONDS = r"(?<s>[0-9]+(?:\.[0-9]+)?)"
# A time of day, or a duration as pandas, Python, PostgreSQL or ISO 8601 writes it.
_CLOCK = (
    r"(?:(?<d>-?[0-9]+) days?,? \+?|(?<minus>-))?(?<h>[0-9]{1,3}):(?<m>[0-5][0-9])"
    r"(?::(?<s>[0-5][0-9](?:\.[0-9]+)?))?"
)
_SPANS = (
    rf"^{_CLOCK}$",
    r"^(?<d>-?[0-9]+) days?$",
    rf"^(?<minus>-)?P(?:(?<d>[0-9]+)D)?(?:T(?:(?<h>[0-9]+)H)?(?:(?<m>[0-9]+)M)?(?:{_SECONDS}S)?)?$",
)
# A lap's time, which only its fraction tells from hours and minutes.
_LAP = r"^(?<m>[0-9]{1,3}):(?<s>[0-5][0-9]\.[0-9]+)$"
_LIKE_A_SPAN = r"^\s*-?([0-9]{1,3}:[0-9]{2}|[0-9]+ day|PT[0-9]|P[0-9]+D)"
_UNITS = {"d": 86_400, "h": 3600, "m": 60, "s": 1}
_QUOTED = r"""(?:'[^']*'|"[^"]*")"""
_WORDS = rf"^\[(?:{_QUOTED}(?:,?\s*{_QUOTED})*)?\]$"


def typed_alike(cells: pl.Series, rules: Collection[str]) -> pl.Series:
    """A column that has a type, as its text would be read: in seconds, or in UTC."""
    kind = cells.dtype
    if kind in (pl.Duration, pl.Time) and Rule.DURATIONS_IN_ONE_UNIT in rules:
        return as_seconds(cells)
    if isinstance(kind, pl.Datetime) and kind.time_zone and Rule.ZONES_ALIKE in rules:
        return cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    if kind in (pl.Categorical, pl.Enum) and Rule.LISTS_AND_GAPS_ALIKE in rules:
        return cells.cast(pl.String)
    return cells


def as_seconds(cells: pl.Series, laps: bool = True) -> pl.Series:
    """Durations and times of day, with null for a cell that is neither.

    >>> as_seconds(pl.Series(["01:30", "-1 days +23:59:00", "PT1M5.5S", "soon"])).to_list()
    [5400.0, -60.0, 65.5, None]
    """
    if cells.dtype == pl.Duration:
        return cells.dt.total_microseconds() / 1e6
    if cells.dtype == pl.Time:
        return cells.cast(pl.Int64) // 1000 / 1e6
    found = pl.repeat(None, len(cells), dtype=pl.Float64, eager=True).alias(cells.name)
    if cells.dtype != pl.String or not (like := cells.str.contains(_LIKE_A_SPAN)).any():
        return found
    text = cells.str.strip_chars().set(~like.fill_null(False), None)
    for pattern in (*_SPANS, _LAP) if laps else _SPANS:
        parts = text.str.extract_groups(pattern).struct.unnest()
        terms = [pl.col(k).cast(pl.Float64) * size for k, size in _UNITS.items() if k in parts]
        total = pl.when(text.str.contains(pattern)).then(pl.sum_horizontal(terms).round(6))
        sign = 1 - 2 * parts["minus"].is_not_null().cast(pl.Int8) if "minus" in parts else 1
        found = found.fill_null(parts.select(total).to_series() * sign)
    return found


def with_seconds(text: pl.Series, least: float, laps: bool) -> pl.Series:
    """Text with its durations in seconds, if those are more than this share of the cells.

    Beside times such as 1:03.2, plain numbers are seconds too.
    """
    if not (count := (seconds := as_seconds(text, laps)).count()):
        return text
    if least and laps and text.str.contains(_LAP).any():
        count += text.cast(pl.Float64, strict=False).count()
    if least and count <= least * without_marks(text).count():
        return text
    # With an exponent, no decimal mark can be misread.
    written = (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.String) + "e-6"
    return written.fill_null(text)


def with_lists_as_words(text: pl.Series) -> pl.Series:
    """As a column of lists is read.

    >>> with_lists_as_words(pl.Series(["['a', 'b c']", "[d]"])).to_list()
    ['a b c', '[d]']
    """
    if not text.str.starts_with("[").any():
        return text
    entries = text.str.extract_all(_QUOTED).list.eval(pl.element().str.slice(1).str.head(-1))
    return entries.list.join(" ").zip_with(text.str.contains(_WORDS).fill_null(False), text)
