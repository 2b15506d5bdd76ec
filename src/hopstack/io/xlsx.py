"""Write a table as the one sheet of a workbook, in which text is never a formula or a link."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import polars as pl

from hopstack.runtime.messages import InputError

# Excel's limits. The header takes one more row.
MAX_ROWS, _MAX_COLUMNS, _MAX_CHARACTERS, _MAX_DIGITS = 1_048_575, 16_384, 32_767, 15


def check_fits_a_sheet(rows: int, columns: int = 0, characters: int = 0) -> None:
    for count, limit, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, _MAX_COLUMNS, "columns"),
        (characters, _MAX_CHARACTERS, "characters in a cell"),
    ):
        if count > limit:
            raise InputError(
                f"A sheet holds {limit:,} {what}, and this table has at least {count:,}. Give "
                "`out` a .csv or .parquet file, or a database."
            )


def write_xlsx(frames: Iterable[pl.DataFrame], path: Path) -> None:
    import xlsxwriter

    how = {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}
    book = xlsxwriter.Workbook(path, how | {"nan_inf_to_errors": True, "remove_timezone": True})
    sheet, written = book.add_worksheet(), 0
    sheet.add_write_handler(str, _write_text)
    sheet.freeze_panes(1, 0)
    spelling = {pl.Date: "yyyy-mm-dd", pl.Datetime: "yyyy-mm-dd hh:mm:ss"}
    looks = {kind: book.add_format({"num_format": text}) for kind, text in spelling.items()}
    try:
        for number, frame in enumerate(frames):
            check_fits_a_sheet(written + frame.height, frame.width)
            if number == 0:
                for place, cells in enumerate(frame):
                    look = looks.get(cells.dtype.base_type())
                    sheet.set_column(place, place, 19 if look else 12, look)
                sheet.write_row(0, 0, frame.columns, book.add_format({"bold": True}))
            for row in pl.DataFrame(map(_exact, frame)).iter_rows():
                sheet.write_row(written := written + 1, 0, row)
    finally:
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None  # The OSError.


def _exact(cells: pl.Series) -> pl.Series:
    """Excel would round a long id, and show digits that a short float never had."""
    if cells.dtype.is_integer() and (cells.cast(pl.Float64).abs() >= 10.0**_MAX_DIGITS).any():
        return cells.cast(pl.String)
    if cells.dtype.is_float():
        return cells.cast(pl.String).cast(pl.Float64).fill_nan(None)
    return cells


def _write_text(sheet: Any, row: int, column: int, text: str, *look: Any) -> int:
    if len(text) > _MAX_CHARACTERS:
        check_fits_a_sheet(row, characters=len(text))
    if text.startswith("<r>"):  # The library would take it for its own XML, unless it is in parts.
        return sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    return sheet.write_string(row, column, text, *look)
