"""A database's values as columns, alike from every kind of database."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from typing import Any

import polars as pl

from hopstack.schema.formats import typed_alike
from hopstack.schema.rules import Rule
from hopstack.schema.table import series_of

_PLAIN = {str, float, bool, date, datetime, time, timedelta}
_EXACT_IN_A_FLOAT = 2**53
_BYTES_IN_AN_ID = 64
_FLAG = r"bool|tinyint\(1\)"  # The second is MySQL's BOOLEAN.
_UUID = "^(.{8})(.{4})(.{4})(.{4})(.{12})$"


class Cells:
    """One column of the rows that a driver gives. SQLite lets each cell have another type."""

    def __init__(self) -> None:
        self._parts: list[pl.Series] = []
        self._blobs: list[pl.Series] = []

    def add(self, cells: Sequence[Any]) -> None:
        kinds = set(map(type, cells)) - {type(None)}
        blobs = pl.Series().clear(len(cells))
        if bytes in kinds:
            blobs = pl.Series(
                [x[: _BYTES_IN_AN_ID + 1] if type(x) is bytes else None for x in cells]
            )
            cells = [None if type(cell) is bytes else cell for cell in cells]
        self._blobs.append(blobs)
        self._parts.append(_series(cells, kinds - {bytes}))

    def column(self) -> pl.Series:
        """Binary if most cells are. Otherwise the binary ones are lost."""
        parts = self._parts
        if len({part.dtype for part in parts} - {pl.Null}) > 1 and any(map(_is_long, parts)):
            parts = [part.cast(pl.String) for part in parts]
        cells, blobs = _joined(parts), _joined(self._blobs)
        return blobs if blobs.count() > cells.count() else cells


def finished(cells: pl.Series, declared: str, is_key: bool) -> pl.Series:
    """Times in UTC, decimals as numbers, and a binary key as a UUID or else in hexadecimal.

    >>> finished(pl.Series([b"ab", bytes(range(16))]), "blob", is_key=True).to_list()
    ['6162', '00010203-0405-0607-0809-0a0b0c0d0e0f']
    """
    if is_key and cells.dtype == pl.Binary and (cells.bin.size() <= _BYTES_IN_AN_ID).all():
        return cells.bin.encode("hex").str.replace(_UUID, "$1-$2-$3-$4-$5")
    if re.match(_FLAG, declared) and cells.dtype == pl.Int64 and cells.is_in([0, 1]).all():
        return cells.cast(pl.Boolean)
    if cells.dtype == pl.String and re.match("numeric|decimal|u?hugeint", declared):
        return _from_decimals(cells)
    return cells.cast(pl.String) if cells.dtype == pl.Null else typed_alike(cells, tuple(Rule))


def _from_decimals(text: pl.Series) -> pl.Series:
    """Whole numbers stay exact, since they may be ids: as text, if 64 bits cannot hold them.

    >>> [_from_decimals(pl.Series(each)).dtype for each in (["7"], ["7", "0.5"], ["7" * 20])]
    [Int64, Float64, String]
    """
    numbers = text.cast(pl.Float64, strict=False)
    if (numbers.abs() >= _EXACT_IN_A_FLOAT).any():
        text = text.str.replace(r"\.0+$", "")
    if (whole := text.cast(pl.Int64, strict=False)).count() == text.count():
        return whole
    fractions = numbers.count() == text.count() and text.str.contains("[^-0-9]").any()
    return numbers if fractions else text


def _series(cells: Sequence[Any], kinds: set[type]) -> pl.Series:
    if len(kinds) < 2 and kinds <= _PLAIN:
        return pl.Series(cells)
    if kinds == {int} and max(filter(None, cells), default=0) < 2**63:
        return pl.Series(cells, dtype=pl.Int64)
    if any(type(cell) is int and abs(cell) > _EXACT_IN_A_FLOAT for cell in cells):
        cells = [None if cell is None else str(cell) for cell in cells]
    return series_of(cells)


def _is_long(part: pl.Series) -> bool:
    return part.dtype == pl.Int64 and (part.abs() > _EXACT_IN_A_FLOAT).any()


def _joined(parts: list[pl.Series]) -> pl.Series:
    frames = [part.to_frame("cells") for part in (pl.Series(), *parts)]
    return pl.concat(frames, how="vertical_relaxed").to_series()
