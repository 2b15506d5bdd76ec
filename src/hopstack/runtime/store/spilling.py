"""Many arrays or columns in one mapped file, since each mapping holds a file open."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from hopstack.runtime.store.store import Store

_MAPPABLE = (pl.Float32, pl.Float64, pl.Int16, pl.Int32, pl.Int64, pl.UInt32, pl.UInt64)
# Every array starts at a multiple of this many bytes.
_WORD = 8


def in_one_file(arrays: Iterable[np.ndarray | None], store: Store) -> list[Any]:
    """The same flat arrays, of which only one need be in memory at a time. `None` stays."""
    places: list[tuple[slice, np.dtype] | None] = []

    def padded() -> Iterator[np.ndarray]:
        yield np.zeros(start := _WORD, np.uint8)  # An empty file cannot be mapped.
        for array in arrays:
            places.append(
                None if array is None else (slice(start, start + array.nbytes), array.dtype)
            )
            if array is not None:
                yield np.ascontiguousarray(array).view(np.uint8)
                yield np.zeros(-array.nbytes % _WORD, np.uint8)
                start += array.nbytes + -array.nbytes % _WORD

    whole = store.stacked(padded())
    return [place and whole[place[0]].view(place[1]) for place in places]


def spilled(columns: Iterable[pl.Series], store: Store) -> list[pl.Series]:
    """The same columns. If the store is mapped, those of numbers are in it."""
    if not store.mapped:
        return list(columns)
    # Each column as it is, or the name and the filled cells of one whose values are in the file.
    kept: list[pl.Series | tuple[str, pl.Series | None]] = []

    def values() -> Iterator[np.ndarray]:
        for column in columns:
            if column.dtype in _MAPPABLE:
                kept.append((column.name, column.is_not_null() if column.has_nulls() else None))
                yield column.fill_null(0).to_numpy()
            else:
                kept.append(column)

    arrays = iter(in_one_file(values(), store))
    return [_column(*each, next(arrays)) if isinstance(each, tuple) else each for each in kept]


def _column(name: str, filled: pl.Series | None, values: np.ndarray) -> pl.Series:
    """Neither step copies the values."""
    column = pl.Series(name, values)
    return column if filled is None else pl.select(pl.when(filled).then(column)).to_series()
