"""Where a table is written: CSV, TSV, Parquet or a workbook, or a table of a database."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

import polars as pl

from hopstack.io.formulas import neutralise
from hopstack.io.xlsx import check_fits_a_sheet, write_xlsx
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.writing import check_disk, check_output, whole_file
from hopstack.schema.schema import Schema

_PARQUET, _TSV = (".parquet", ".pq"), (".tsv", ".tab")
_XLSX = ".xlsx"
# All but the first promise no format of their own.
_CSV = (".csv", "", ".txt", ".dat", ".out", ".tmp")
SUFFIXES = (*_PARQUET, *_TSV, *_CSV, _XLSX)


class Destination(ABC):
    """Where predictions go. As text, it is what the user is told."""

    @property
    def keeps_types(self) -> bool:
        """Whether ids and labels go in the types that they came in, and not as text."""
        return True

    @property
    def parts_ids(self) -> bool:
        """Whether it takes an id of several columns as a struct of them, and not as one text."""
        return False

    def checked_for(self, fitted: Schema, columns: Sequence[str] = ()) -> Self:
        """It refuses what `write` would, before the long work, given what the model foresees."""
        return self

    def check_size(self, rows: int, scores: int = 1) -> None:  # noqa: B027  A server is not asked.
        """The same, once the data has been read."""

    @abstractmethod
    def write(self, frames: Iterable[pl.DataFrame]) -> None:
        """Write these batches of rows, of which there is at least one: all of them, or none."""


@dataclass(frozen=True)
class TableFile(Destination):
    """It `is_a_table` if it holds earlier predictions and lies in the folder of the database."""

    path: Path
    is_a_table: bool = False

    def __str__(self) -> str:
        return str(self.path)

    @property
    def keeps_types(self) -> bool:
        return self.path.suffix.lower() == _XLSX

    def checked_for(self, fitted: Schema, columns: Sequence[str] = ()) -> Self:
        if self.is_a_table and is_read_by(fitted, self.path.stem):
            raise InputError(f"{self.path} is an input and would be overwritten. Change `out`.")
        return self

    def check_size(self, rows: int, scores: int = 1) -> None:
        if (suffix := self.path.suffix.lower()) == _XLSX:
            check_fits_a_sheet(rows)
        # It errs low. Other formats pack a cell into fewer bytes than text.
        check_disk(self.path, rows * (2 + scores) * (8 if suffix in (".csv", ".tsv") else 1))

    def write(self, frames: Iterable[pl.DataFrame]) -> None:
        write_table(frames, self.path)


def is_read_by(fitted: Schema, table: str) -> bool:
    """Whether a model of a database predicts this table, or one of its keys leads to it."""
    sides = f"={fitted.table}.=" + "=".join(fitted.foreign_keys)
    return fitted.table is not None and f"={table}.".casefold() in sides.casefold()


def check_table(path: str | Path, inputs: Iterable[str | Path] = ()) -> None:
    """As `check_output`, for a file that `write_table` is to write."""
    check_output([path], inputs)
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"Cannot write {path}: end its name in .xlsx, .csv, .tsv or .parquet.")


def write_table(table: pl.DataFrame | Iterable[pl.DataFrame], path: str | Path) -> None:
    """Write the format that the suffix names. In CSV and TSV, formulas are neutralised.

    The table may come in batches of rows, of which only one is held at a time.
    """
    check_table(path)
    suffix = Path(path).suffix.lower()
    frames = [table] if isinstance(table, pl.DataFrame) else table
    with whole_file(path) as temporary:
        if suffix in _PARQUET:
            _write_parquet(frames, temporary)
        elif suffix == _XLSX:
            write_xlsx(frames, temporary)
        else:
            with temporary.open("wb") as file:
                for number, frame in enumerate(frames):
                    _write_text(frame, file, "\t" if suffix in _TSV else ",", number == 0)


def _write_parquet(frames: Iterable[pl.DataFrame], path: Path) -> None:
    """polars cannot append to a file, so each batch gets its own, and those are then joined."""
    chunks = []
    for number, frame in enumerate(frames):
        content = io.BytesIO()  # polars would report a full disk as a damaged file.
        frame.write_parquet(content)
        chunks.append(path.with_name(f"chunk-{number}"))
        with chunks[-1].open("wb") as file:
            file.write(content.getbuffer())
    if len(chunks) == 1:
        chunks[0].replace(path)
        return
    try:
        pl.scan_parquet(chunks, glob=False, hive_partitioning=False).sink_parquet(path)
    except pl.exceptions.PolarsError as error:
        raise OSError(str(error).partition("\n")[0]) from error


def _write_text(frame: pl.DataFrame, file: IO[bytes], separator: str, header: bool) -> None:
    text = frame.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    names = neutralise(pl.Series(frame.columns, dtype=pl.String))
    safe = pl.DataFrame(
        (neutralise(column) if column.dtype == pl.String else column).alias(name)
        for name, column in zip(names, text, strict=True)
    )
    # Unquoted, a row that starts with # or % would be read back as a comment.
    like_comment = safe.to_series().cast(pl.String).str.contains("^[#%]").any()
    safe.write_csv(
        file,
        include_header=header,
        separator=separator,
        quote_style="non_numeric" if like_comment else "necessary",
    )
