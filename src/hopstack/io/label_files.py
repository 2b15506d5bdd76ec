"""Labels that are no table: an array with a row for each node, JSON, or a partition of Pajek."""

import json

import polars as pl

from hopstack.io.arrays import columns_of, read_arrays
from hopstack.io.files import File
from hopstack.runtime.messages import InputError
from hopstack.schema.table import Table, series_of


def read_label_file(file: File) -> Table | None:
    """`None` if the file is to be read as a table."""
    if (arrays := read_arrays(file)) is not None:
        columns = columns_of("label", arrays.popitem()[1]) if len(arrays) == 1 else []
        if len(columns) != 1:
            raise InputError(
                f"{file.name} is not one array with a label, or a row of 0 and 1, for each node. "
                "Save the labels alone."
            )
        return Table.of_file({"label": columns[0]}, file.name)
    if file.suffix == ".clu":  # Pajek's: a line that counts the vertices, then a class for each.
        lines = (line.strip() for line in file.utf8().decode().split("\n"))
        rows = [line for line in lines if line and line[0] not in "*%"]
        classes = pl.Series(rows, dtype=pl.String)
        ids = pl.int_range(1, len(classes) + 1, eager=True)
        return Table.of_file({"id": ids, "label": classes}, file.name)
    if not file.starts_like(rb"\s*\{"):
        return None
    with file.parsing("JSON"):
        entries = json.loads(file.utf8())
        if any(isinstance(label, dict) for label in entries.values()):
            raise ValueError('it should give each id its label, as in {"a": "x", "b": "y"}')
        labels = [
            json.dumps(e, ensure_ascii=False) if isinstance(e, list) else e
            for e in entries.values()
        ]
        ids = pl.Series(list(entries), dtype=pl.String)
        return Table.of_file({"id": ids, "label": series_of(labels)}, file.name)
