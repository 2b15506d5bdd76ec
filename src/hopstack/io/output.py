"""Write tables as CSV, TSV or Parquet."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import IO

import polars as pl

from hopstack.io.formulas import neutralise
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.writing import check_output, whole_file

_PARQUET, _TSV = (".parquet", ".pq"), (".tsv", ".tab")
# All but the first promise no format of their own.
_CSV = (".csv", "", ".txt", ".dat", ".out", ".tmp")


def check_table(path: str | Path, inputs: Iterable[str | Path] = ()) -> None:
    """As `check_output`, for a file that `write_table` is to write."""
    if Path(path).suffix.lower() not in (*_PARQUET, *_TSV, *_CSV):
        raise InputError(f"Cannot write {path}: end its name in .csv, .tsv or .parquet.")
    check_output([path], inputs)


def write_table(table: pl.DataFrame | Iterable[pl.DataFrame], path: str | Path) -> None:
    """Write Parquet, TSV or CSV, by the suffix. Formulas are neutralised except in Parquet.

    The table may come in batches of rows, of which only one is held at a time.
    """
    check_table(path)
    suffix = Path(path).suffix.lower()
    frames = [table] if isinstance(table, pl.DataFrame) else table
    with whole_file(path) as temporary:
        if suffix in _PARQUET:
            _write_parquet(frames, temporary)
            return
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
