"""Read the sheets of an xlsx workbook."""

import re
import zipfile
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple
from xml.etree import ElementTree

import numpy as np
import polars as pl

from hopstack.io.files import File
from hopstack.io.grid import Grid
from hopstack.io.header import check_cell_count, table_under
from hopstack.io.merged_cells import column_number, filled_down, spans_of
from hopstack.runtime.messages import InputError, listed
from hopstack.schema.guesses import Guess
from hopstack.schema.rules import Rule
from hopstack.schema.table import DRAWING, Table

if TYPE_CHECKING:
    from fastexcel import ExcelReader

MAX_SHEET_CELLS = 50_000_000

_START_OF_WORD = r"((?<![^\W\d_])|(?<=[a-z])(?=[A-Z]))"
_SHEET_NAMES = {
    "edges": ("edge", r"\b(link|relation|connection|tie|arc)"),
    "nodes": ("node", r"\b(vertex|vertices|element|actor|attribute)"),
    "features": ("feature",),
    "labels": ("label", r"\bclass"),
    "positives": ("cases", "positive"),
    "molecules": ("molecule", r"\b(compound|smiles|structure)"),
}
_NODEXL_DRAWING = ("Visual Properties", "Labels", "Layout", "Do Not Edit")


class BadSheet(NamedTuple):
    """Why a sheet is no table, and its cells if they could be loaded."""

    error: InputError
    grid: Grid | None = None


def read_sheet(file: File, role: str) -> Grid | Table:
    """The sheet named after its role, or else the first that has several columns."""
    book, archive, names = _opened(file)
    start = _START_OF_WORD if Rule.VISIBLE_SHEETS_BY_WORD in file.rules else ""
    words = _SHEET_NAMES.get(role, [role])
    called = [name for word in words for name in names if re.search(f"{start}(?i:{word})", name)]
    tabular = (name for name in names if book.load_sheet(name, header_row=None).width > 1)
    name = called[0] if called else names[0] if len(names) == 1 else next(tabular, names[0])
    if len(names) > 1:
        Guess.SHEET.say(role=role, sheet=name, file=file.name, sheets=listed(names))
    return _cells(book, archive, name, file.name)


def read_sheets(file: File) -> dict[str, Grid | Table | BadSheet]:
    """All those that have cells."""
    book, archive, names = _opened(file)
    sheets: dict[str, Grid | Table | BadSheet] = {}
    for name in names:
        place = f"sheet {name!r} of {file.name}"
        try:
            with replace(file, name=place).parsing("a sheet"):
                if len(cells := _cells(book, archive, name, place)):
                    sheets[name] = cells
        except InputError as error:
            sheets[name] = BadSheet(error)
    return sheets


def _opened(file: File) -> tuple["ExcelReader", zipfile.ZipFile, list[str]]:
    """With the names of the sheets that the user sees."""
    import fastexcel

    archive = file.archive()  # It is in memory, so there is nothing to close.
    if "xl/workbook.xml" not in archive.namelist():
        raise InputError(
            f"{file.name} is a zip archive but not an xlsx workbook. Unpack it, or save the table "
            "as CSV or xlsx."
        )
    _check_sheets(archive, file.name)
    book = fastexcel.read_excel(file.data)
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    hidden = {each.get("name") for each in sheets if each.get("state", "visible") != "visible"}
    shown = [name for name in book.sheet_names if name not in hidden]
    return book, archive, (Rule.VISIBLE_SHEETS_BY_WORD in file.rules and shown) or book.sheet_names


def _cells(book: "ExcelReader", archive: zipfile.ZipFile, name: str, place: str) -> Grid | Table:
    frame, numbers = (
        book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind).to_polars()
        for kind in ("string", "float")
    )
    spans = spans_of(archive, name)
    exact = [_exact(text, numbers[text.name]) for text in frame]
    columns = [cells for cells in filled_down(exact, spans, place) if cells.count()]
    by_row = np.arange(len(columns) * frame.height).reshape(len(columns), frame.height).T.ravel()
    cells = pl.concat([pl.Series(dtype=pl.String), *columns]).gather(by_row)
    counts = np.full(frame.height, len(columns))
    grid = Grid.of(place, cells, counts, np.arange(1, frame.height + 1))
    nodexl = len(grid) > 1 and not grid.row(0)[0] and grid.row(1)[0] in ("Vertex", "Vertex 1")
    return _of_nodexl(grid) if nodexl else grid


def _of_nodexl(grid: Grid) -> Table:
    """A row above the header gives a title to each run of columns, and most runs are the look."""
    table = table_under(grid.row(1), grid.take(slice(2, None)))
    titles = pl.Series(grid.row(0)).replace("", None).forward_fill()
    columns = zip(grid.row(1), titles, strict=True)
    drawing = {name: DRAWING for name, title in columns if title in _NODEXL_DRAWING}
    unfilled = (cells.name for cells in table.frame if cells.name in drawing and not cells.count())
    return replace(table.without(unfilled), types=drawing)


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
            columns = max(map(column_number, letters), default=1)
            check_cell_count(name, rows, columns, MAX_SHEET_CELLS)
