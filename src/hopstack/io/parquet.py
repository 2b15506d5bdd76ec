"""Read a Parquet file, with the index that pandas keeps in or beside its columns."""

import json
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from hopstack.io.files import File, blocks_of
from hopstack.io.header import MAX_CELLS, check_cell_count
from hopstack.runtime.messages import InputError
from hopstack.schema.logical_types import plain_type
from hopstack.schema.table import Table

_UNNAMED_INDEX = "__index_level_0__"
_SPARK_VECTOR = ["type", "size", "indices", "values"]
_INTERVAL = pl.Struct({"months": pl.Int32, "days": pl.Int32, "nanoseconds": pl.Duration("ns")})
# Without these, polars panics at a zone such as +05:30, and at an INTERVAL.
_SWITCHES = ("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "POLARS_IMPORT_INTERVAL_AS_STRUCT")
_ONE_AT_A_TIME = threading.Lock()


def read_parquet(file: File) -> Table:
    return _table(file.data, file.name, slice(None))


def read_parquet_rows(path: Path, name: str, rows: slice) -> Table:
    with File(name, path.suffix, b"").parsing("Parquet"):
        return _table(path, name, rows)


def shape_of_parquet(path: Path) -> tuple[int, int] | None:
    """The rows and the columns of a regular file, if it is Parquet."""
    if next(blocks_of(path, 4, unpacked=False), b"") != b"PAR1":
        return None
    with File.named(path).parsing("Parquet"), _scanned(path) as scan:
        return _shape(scan)


@contextmanager
def _scanned(source: Path | bytes) -> Iterator[pl.LazyFrame]:
    """The switches are the whole process's, so they are set for this read alone."""
    reload = getattr(pl.Config, "reload_env_vars", lambda: None)  # Older versions keep no copy.
    with _ONE_AT_A_TIME:
        unset = [name for name in _SWITCHES if name not in os.environ]
        os.environ.update(dict.fromkeys(unset, "1"))
        try:
            reload()
            yield pl.scan_parquet(source, glob=False, hive_partitioning=False)
        finally:
            for name in unset:
                del os.environ[name]
            reload()


def _shape(scan: pl.LazyFrame) -> tuple[int, int]:
    return scan.select(pl.len()).collect().item(), len(scan.collect_schema())


def _table(source: Path | bytes, name: str, wanted: slice) -> Table:
    with _scanned(source) as scan:
        for column in (k for k, kind in scan.collect_schema().items() if kind == _INTERVAL):
            raise InputError(
                f"Column {column!r} of {name} is an INTERVAL, which hopstack cannot read from "
                "Parquet. Save it as a number, such as a count of seconds."
            )
        count, columns = _shape(scan)
        rows = range(count)[wanted]
        check_cell_count(name, len(rows), columns, MAX_CELLS)
        frame = scan.slice(rows.start, len(rows)).collect()
        frame = pl.DataFrame({each.name: plain_type(each) for each in frame})
    frame = frame.with_columns(_spelt_out(each, name) for each in frame if _is_sparse_vector(each))
    ranges = [each for each in _ranges(source, count, wanted) if each.name not in frame.columns]
    cells = sorted([*ranges, *frame], key=lambda column: column.name != _UNNAMED_INDEX)
    names = ["" if column.name == _UNNAMED_INDEX else column.name for column in cells]
    table = Table.from_columns(names, cells, name, from_file=True)
    index = table.names[0] if ranges else table.index
    lines = np.arange(rows.start + 1, rows.stop + 1, dtype=np.uint32)
    return replace(table, lines=lines, index=index)


def _is_sparse_vector(cells: pl.Series) -> bool:
    """Spark keeps each vector of a column in the shorter form: all values, or those at indices."""
    if not isinstance(cells.dtype, pl.Struct) or cells.struct.fields != _SPARK_VECTOR:
        return False
    return cells.struct.field("size").count() > 0


def _spelt_out(vectors: pl.Series, name: str) -> pl.Series:
    parts, width = vectors.struct.unnest(), vectors.struct.field("size").sort().drop_nulls()[-1]
    check_cell_count(name, len(parts), width, MAX_CELLS)
    places = pl.col("indices").fill_null(pl.int_ranges(pl.col("values").list.len()))
    filled = parts.with_row_index().filter(pl.col("values").list.len() > 0)
    entries = filled.select("index", places, "values").explode("indices", "values")
    matrix = np.zeros((len(parts), width), np.float32)
    matrix[entries["index"], entries["indices"]] = entries["values"]
    matrix[parts["values"].is_null().to_numpy()] = np.nan
    return pl.Series(vectors.name, matrix)


def _ranges(source: Path | bytes, rows: int, wanted: slice) -> list[pl.Series]:
    """An evenly spaced index is only described. One that just counts the rows says nothing."""
    described = json.loads(pl.read_parquet_metadata(source).get("pandas", "{}"))
    found = []
    for index in described.get("index_columns", []):
        if isinstance(index, dict) and index.get("kind") == "range":
            name, numbers = index["name"], range(index["start"], index["stop"], index["step"])
            if len(numbers) == rows and (name is not None or numbers != range(rows)):
                title = _UNNAMED_INDEX if name is None else str(name)
                found.append(pl.Series(title, numbers[wanted]))
    return found
