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


def read_parquet(file: File) -> Table:
    scan = pl.scan_parquet(io.BytesIO(file.data))
    rows, columns = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
    if rows * columns > MAX_CELLS:
        raise too_many_cells(file.name, rows, columns, MAX_CELLS)
    frame = scan.collect()
    ranges = [each for each in _ranges(file, rows) if each.name not in frame.columns]
    cells = sorted([*ranges, *frame], key=lambda column: column.name != _UNNAMED_INDEX)
    names = ["" if column.name == _UNNAMED_INDEX else column.name for column in cells]
    table = Table.from_columns(names, cells, file.name, from_file=True)
    index = table.names[0] if ranges else table.index
    return replace(table, lines=np.arange(1, rows + 1, dtype=np.uint32), index=index)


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
