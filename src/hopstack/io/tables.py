"""Read table files of any format, told apart by their content."""

import io
import re
import zipfile
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.io.delimited import read_grid
from hopstack.io.files import File
from hopstack.io.grid import Grid
from hopstack.io.header import MAX_CELLS, Clues, likely_values, table_of, too_many_cells
from hopstack.messages import InputError, listed, note
from hopstack.tables.table import Table

MAX_SHEET_CELLS = 50_000_000

_NOT_TABLES = {
    rb"\x93NUMPY": "a NumPy array. Pass it as --features, or save it as CSV",
    rb"\x80[\x02-\x05]": "a pickle, which is never opened. Save the table as CSV or Parquet",
    rb"\xd0\xcf\x11\xe0": "an old or encrypted Excel file. Save it as plain xlsx or CSV",
    rb"\s*<[?!]?(xml|graphml|gexf|DOCTYPE|html)": "XML or HTML. Pass a graph file as --graph",
    rb'\s*(\{\s*"[^"\n]*"\s*:|\[\s*[\[{])': "JSON. Pass features as --features, and tables as CSV",
    rb"(Creator [^\n]*\s+)?(Version [^\n]*\s+)?graph\s*\[": "GML. Pass it as --graph",
    rb"(?i)\*vertices ": "a Pajek file. Save the graph as GraphML, GML or CSV",
}


def read_tables(
    files: dict[str, File], wanted: Sequence[str], known: Sequence[pl.Series] = ()
) -> dict[str, Table]:
    """Read the tables of one data set, keyed by what they hold, such as "edges".

    They are read together since each tells whether another's first row is a header. `files` is
    emptied on the way, to free the memory.
    """
    raw = {role: _read(files.pop(role), role) for role in list(files)}
    tables = {role: each for role, each in raw.items() if isinstance(each, Table)}
    grids = {role: each for role, each in raw.items() if isinstance(each, Grid)}
    del raw
    for role in list(grids):
        grid = grids.pop(role)
        settled = [c for table in tables.values() for c in table.frame if c.dtype == pl.String]
        others = [*known, *settled, *map(likely_values, grids.values())]
        tables[role] = table_of(grid, Clues(wanted, [grid.cells, *others]))
    return tables


def _read(file: File, role: str) -> Table | Grid:
    if file.data.startswith(b"PAR1") or file.suffix in (".parquet", ".pq"):
        with file.parsing("Parquet"):
            return _read_parquet(file)
    if file.data.startswith(b"PK\x03\x04"):
        with file.parsing("an xlsx workbook"):
            return _read_sheet(file, role)
    for start, what in _NOT_TABLES.items():
        if re.match(start, file.data[:1000].removeprefix(b"\xef\xbb\xbf")):
            raise InputError(f"{file.name} is not a table of {role}: it is {what}.")
    return read_grid(file)


def _read_parquet(file: File) -> Table:
    scan = pl.scan_parquet(io.BytesIO(file.data))
    rows, columns = scan.select(pl.len()).collect().item(), len(scan.collect_schema())
    if rows * columns > MAX_CELLS:
        raise too_many_cells(file.name, rows, columns, MAX_CELLS)
    frame = scan.collect()
    cells = sorted(frame, key=lambda column: column.name != "__index_level_0__")
    names = ["" if column.name == "__index_level_0__" else column.name for column in cells]
    table = Table.from_columns(names, cells, file.name, from_file=True)
    return replace(table, lines=np.arange(1, rows + 1, dtype=np.uint32))


def _read_sheet(file: File, role: str) -> Grid:
    """The sheet named after its role, or else the first that has several columns."""
    import fastexcel

    with file.archive() as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                f"{file.name} is a zip archive but not an xlsx workbook. Unpack it, or save the "
                "table as CSV or xlsx."
            )
        _check_sheets(archive, file.name)
    book = fastexcel.read_excel(file.data)
    names = book.sheet_names
    called = [name for name in names if role.rstrip("s") in name.casefold()]
    tabular = (name for name in names if book.load_sheet(name, header_row=None).width > 1)
    name = called[0] if called else names[0] if len(names) == 1 else next(tabular, names[0])
    if len(names) > 1:
        note(
            "guessed",
            f"Read the {role} from sheet {name!r} of {file.name}, which has {listed(names)}. To "
            f"choose another, call it {role!r}.",
        )
    frame, numbers = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()
        for kind in ("string", "float")
    )
    columns = [_exact(text, numbers[text.name]) for text in frame if text.count()]
    by_row = np.arange(len(columns) * frame.height).reshape(len(columns), frame.height).T.ravel()
    cells = pl.concat([pl.Series(dtype=pl.String), *columns]).gather(by_row)
    counts = np.full(frame.height, len(columns))
    return Grid.of(file.name, cells, counts, np.arange(1, frame.height + 1))


def _exact(text: pl.Series, numbers: pl.Series) -> pl.Series:
    """fastexcel writes a number as text with only nine decimals, so 1e-12 would be 0."""
    rounded = (text.cast(pl.Float64, strict=False) != numbers) & numbers.is_finite()
    return numbers.cast(pl.String).zip_with(rounded.fill_null(False), text)


def _check_sheets(archive: zipfile.ZipFile, name: str) -> None:
    """A sheet is loaded as a full rectangle, so one far cell could ask for all the memory."""
    for member in archive.namelist():
        content = archive.read(member)
        if b"<!ENTITY" in content:
            raise InputError(f"{name} declares XML entities, which are not read. Save it again.")
        if b"sheetData" in content:
            letters = set(re.findall(rb"""\br\s*=\s*["']([A-Za-z]{1,7})[0-9]""", content))
            digits = set(re.findall(rb"""\br\s*=\s*["'][A-Za-z]*([0-9]{1,12})""", content))
            rows = max(map(int, digits), default=0)
            columns = max(map(_column_number, letters), default=1)
            if rows * columns > MAX_SHEET_CELLS:
                raise too_many_cells(name, rows, columns, MAX_SHEET_CELLS)


def _column_number(letters: bytes) -> int:
    return sum((code - 64) * 26**place for place, code in enumerate(reversed(letters.upper())))
