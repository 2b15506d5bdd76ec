"""Arrow's and Parquet's logical types, as the plain ones that the rest of the code knows."""

from collections.abc import Callable
from contextlib import suppress

import polars as pl

_UUID_BYTES = 16


def plain_type(cells: pl.Series) -> pl.Series:
    """The column as text, numbers, dates or lists, if it is one of those in another dress.

    >>> plain_type(pl.Series([bytes(15) + b"\\x01"])).item()
    '00000000-0000-0000-0000-000000000001'
    """
    convert = _CONVERSIONS.get(type(cells.dtype).__name__)
    return cells if convert is None else convert(cells).alias(cells.name)


def _of_binary(cells: pl.Series) -> pl.Series:
    """polars gives bytes for JSON, for a UUID, and for the text that Hive and Impala write."""
    with suppress(pl.exceptions.PolarsError):
        if not (text := cells.cast(pl.String)).str.contains(r"[\x00-\x08\x0e-\x1f]").any():
            return text
    if not (cells.bin.size() == _UUID_BYTES).all():
        return cells
    return cells.bin.encode("hex").str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")


def _of_map(cells: pl.Series) -> pl.Series:
    """A list of tags such as colour=red, or of the keys alone where the values are nested."""
    entries = cells.map.entries()
    key, value = (pl.element().struct[place] for place in (0, 1))
    if entries.dtype.inner.fields[1].dtype.is_nested():  # type: ignore[attr-defined]
        return entries.list.eval(key.cast(pl.String))
    return entries.list.eval(pl.concat_str(key, value, separator="=", ignore_nulls=True))


def _of_struct(cells: pl.Series) -> pl.Series:
    return pl.DataFrame([plain_type(part) for part in cells.struct.unnest()]).to_struct()


def _of_datetime(cells: pl.Series) -> pl.Series:
    """polars can do nothing else with a zone that is a bare offset, such as +05:30."""
    zone = cells.dtype.time_zone or ""  # type: ignore[attr-defined]
    return cells.dt.convert_time_zone("UTC") if zone.startswith(("+", "-")) else cells


# By name, since older versions of polars lack some of these types.
_CONVERSIONS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "Binary": _of_binary,
    "Datetime": _of_datetime,
    "Extension": lambda cells: plain_type(cells.ext.storage()),
    "Map": _of_map,
    "Struct": _of_struct,
}
