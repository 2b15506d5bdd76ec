"""Read a Parquet file, with the index that pandas keeps in or beside its columns."""

import io
import json
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.io.files import File
from hopstack.io.header import MAX_CELLS, too_many_cells
from hopstack.tables.table import Table

_UNNAMED_INDEX = "__index_level_0__"
_SPARK_VECTOR = ["type", "size", "indices", "values"]


def read_parquet(file: File) -> Table:
    scan = pl.scan_parquet(io.BytesIO(file.data))
    rows, columns = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
    if rows * columns > MAX_CELLS:
        raise too_many_cells(file.name, rows, columns, MAX_CELLS)
    frame = scan.collect()
    frame = frame.with_columns(_spelt_out(each, file) for each in frame if _is_sparse_vector(each))
    ranges = [each for each in _ranges(file, rows) if each.name not in frame.columns]
    cells = sorted([*ranges, *frame], key=lambda column: column.name != _UNNAMED_INDEX)
    names = ["" if column.name == _UNNAMED_INDEX else column.name for column in cells]
    table = Table.from_columns(names, cells, file.name, from_file=True)
    index = table.names[0] if ranges else table.index
    return replace(table, lines=np.arange(1, rows + 1, dtype=np.uint32), index=index)


def _is_sparse_vector(cells: pl.Series) -> bool:
    """Spark keeps each vector of a column in the shorter form: all values, or those at indices."""
    if not isinstance(cells.dtype, pl.Struct) or cells.struct.fields != _SPARK_VECTOR:
        return False
    return cells.struct.field("size").count() > 0


def _spelt_out(vectors: pl.Series, file: File) -> pl.Series:
    parts, width = vectors.struct.unnest(), vectors.struct.field("size").sort().drop_nulls()[-1]
    if len(parts) * width > MAX_CELLS:
        raise too_many_cells(file.name, len(parts), width, MAX_CELLS)
    places = pl.col("indices").fill_null(pl.int_ranges(pl.col("values").list.len()))
    filled = parts.with_row_index().filter(pl.col("values").list.len() > 0)
    entries = filled.select("index", places, "values").explode("indices", "values")
    matrix = np.zeros((len(parts), width), np.float32)
    matrix[entries["index"], entries["indices"]] = entries["values"]
    matrix[parts["values"].is_null().to_numpy()] = np.nan
    return pl.Series(vectors.name, matrix)


def _ranges(file: File, rows: int) -> list[pl.Series]:
    """An evenly spaced index is only described. One that just counts the rows says nothing."""
    described = json.loads(pl.read_parquet_metadata(io.BytesIO(file.data)).get("pandas", "{}"))
    found = []
    for index in described.get("index_columns", []):
        if isinstance(index, dict) and index.get("kind") == "range":
            name, numbers = index["name"], range(index["start"], index["stop"], index["step"])
            if len(numbers) == rows and (name is not None or numbers != range(rows)):
                found.append(pl.Series(_UNNAMED_INDEX if name is None else str(name), numbers))
    return found
