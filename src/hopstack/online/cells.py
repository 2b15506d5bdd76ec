"""Single cells as a program sends them. Here they are Python values, since polars starts slowly."""

import json
import re
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Any

import polars as pl

from hopstack.runtime.messages import InputError
from hopstack.schema.date_spellings import COUNTS, DAYS
from hopstack.schema.schema import ColumnType

_ISO = re.compile(
    r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[+-]\d\d:\d\d)?)?", re.ASCII
)
_NUMBER = re.compile(r"-?\d+(\.\d+)?", re.ASCII)
_TRUTH = {"true": True, "false": False, "1": True, "0": False}


class FieldError(InputError):
    """Bad input in one `field` of a request, such as "rows.orders.price"."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class Unusual(Exception):  # noqa: N818
    """An engine has no quick way with these rows, so all the tables are to be assembled again."""


def as_moment(cell: Any) -> datetime | None:
    """In UTC, if it is a date or is written as ISO 8601 usually is."""
    if isinstance(cell, str) and _ISO.fullmatch(cell):
        with suppress(ValueError, OverflowError):
            return as_moment(datetime.fromisoformat(cell))
    if isinstance(cell, datetime):
        return cell.astimezone(UTC).replace(tzinfo=None) if cell.tzinfo else cell
    return datetime.combine(cell, time()) if isinstance(cell, date) else None


def seconds_of(moment: datetime) -> float:
    return moment.replace(tzinfo=UTC).timestamp()


def as_number(cell: Any) -> float | None:
    """If it is one, or is written as programs write one."""
    plain = _NUMBER.fullmatch(cell) if isinstance(cell, str) else isinstance(cell, int | float)
    return float(cell) if plain else None


def as_id(cell: Any) -> str | None:
    """As text, in which 12.0 is 12."""
    if cell is None:
        return None
    return re.sub(r"^(-?[0-9]+)\.0+$", r"\1", str(cell).strip()) or None


def are_alike(one: Any, other: Any) -> bool:
    """Whether two cells differ at most in their spelling."""
    readings = ((read(one), read(other)) for read in (as_moment, as_number))
    return as_id(one) == as_id(other) or any(a is not None and a == b for a, b in readings)


def spelt(cell: Any, dtype: pl.DataType, kind: ColumnType | None) -> Any:
    """As a column of this type would hold it, so that it can stand among the others.

    >>> spelt("2024-01-31T06:00:00+01:00", pl.String(), ColumnType("date", "%d/%m/%Y"))
    '31/01/2024 05:00:00'

    Raises:
        ValueError: With what the column holds.
    """
    cell = cell.tolist() if hasattr(cell, "tolist") else cell
    if cell is None or cell != cell or (isinstance(cell, str) and not cell.strip()):
        return None
    form = (kind and kind.format) or ""
    if dtype in (pl.Date, pl.Datetime):
        if (moment := as_moment(cell)) is None:
            raise ValueError("dates, written as 2024-01-31 or 2024-01-31T09:30:00Z")
        return moment
    if kind and kind.kind == "date" and (moment := as_moment(cell)):
        cell = _in_format(moment, form or DAYS[0])
    if dtype.is_numeric():
        with suppress(ValueError, TypeError, OverflowError):
            whole = dtype.is_integer() and re.fullmatch(r"-?[0-9]{1,19}", as_id(cell) or "")
            return int(whole[0]) if whole and abs(int(whole[0])) < 2**63 else float(cell)
        raise ValueError("numbers")
    if dtype == pl.Boolean:
        if (truth := _TRUTH.get(str(cell).lower())) is None:
            raise ValueError("true or false")
        return truth
    return _as_text(cell, form) if is_text(dtype) else cell


def nulls(count: int, name: str = "") -> pl.Series:
    """Unlike `pl.repeat`, it starts no query."""
    return pl.Series(name, [None]).new_from_index(0, count)


def is_text(dtype: pl.DataType) -> bool:
    return dtype in (pl.String, pl.Categorical, pl.Enum, pl.Null)


def _in_format(moment: datetime, form: str) -> str | float:
    if form in COUNTS:
        return seconds_of(moment) / COUNTS[form].step + COUNTS[form].zero
    if "%" not in form:
        raise ValueError(f"a count of {form}")
    clock = f" {moment.time()}" if form in DAYS and moment.time() != time() else ""
    return moment.strftime(form.replace("%Y", f"{moment.year:04}")) + clock


def _as_text(cell: Any, mark: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", "," if mark == "," else ".")
    text = json.dumps(cell) if isinstance(cell, bool | list | dict) else str(cell)
    try:
        text.encode()
    except UnicodeError:
        raise ValueError("Unicode text") from None
    return text
