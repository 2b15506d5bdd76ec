"""Split delimited text into cells: find the separator, honour quotes, and drop comments."""

import csv
import io
import re
from array import array
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl

from hopstack.io.files import File
from hopstack.io.formulas import restore
from hopstack.io.grid import Grid
from hopstack.runtime.messages import InputError, counted, note
from hopstack.schema.cells import as_numbers
from hopstack.schema.guesses import Guess
from hopstack.schema.role_columns import is_id_name
from hopstack.schema.rules import Rule
from hopstack.schema.table import MAX_COLUMNS, too_many_columns

MAX_LINE_BYTES = 16 << 20

_SPACES = " "  # Stands for any run of spaces and tabs.
_BLOCK_BYTES = 8 << 20
_BLOCK_CELLS = 1 << 19
_LEADING_COMMENTS = re.compile(rb"(?:[#%][ \t#%=*~_-][^\n]*+\n|[#%]?\n)*+")
_NUMBER = re.compile(r"[+-]?[0-9]+([.,][0-9]+)?([eE][+-]?[0-9]+)?")

Cells = tuple[pl.Series, np.ndarray, np.ndarray]


def read_grid(file: File, separator: str | None = None) -> Grid:
    data = file.utf8()
    if b'"' in (comments := _LEADING_COMMENTS.match(data)[0]):  # type: ignore[index]
        data = comments.replace(b'"', b"") + data[len(comments) :]
    line_starts = _line_starts(data, file)
    marked = np.isin(np.frombuffer(data, np.uint8)[line_starts[:-1]], list(b"#%"))
    separator = separator or _separator(data, file.suffix)
    if separator == _SPACES and (at := data.find("\u00a0".encode())) >= 0:
        line = file.lines_before + np.searchsorted(line_starts, at, "right")
        Guess.NO_BREAK_SPACE.warn(line=line, file=file.name)
    grid = Grid.of(file.name, *_split(data, line_starts, separator, file))
    numbered = replace(grid, separator=separator, lines=grid.lines + file.lines_before)
    grid = _without_comments(numbered, marked[grid.lines - 1])
    return replace(grid, cells=restore(grid.cells))


def _places_of(mark: bytes, data: bytes) -> np.ndarray:
    buffer, blocks = np.frombuffer(data, np.uint8), range(0, len(data) or 1, _BLOCK_BYTES)
    found = (np.flatnonzero(buffer[at : at + _BLOCK_BYTES] == ord(mark)) + at for at in blocks)
    return np.concatenate([*found])


def _line_starts(data: bytes, file: File) -> np.ndarray:
    """Where each line starts, and where the last one ends."""
    unfinished = [len(data)] if data and not data.endswith(b"\n") else []
    starts = np.concatenate(
        [[0], _places_of(b"\n", data) + 1, np.array(unfinished, dtype=np.int64)]
    )
    if (long := np.flatnonzero(np.diff(starts) > MAX_LINE_BYTES)).size:
        raise InputError(
            f"Line {file.lines_before + long[0] + 1} of {file.name} is over the limit of "
            f"{MAX_LINE_BYTES >> 20} MB. Check that the file is a table, with a line for each row."
        )
    return starts


def _separator(data: bytes, suffix: str) -> str:
    """The separator that gives the most lines the same number of cells."""
    start = data[_LEADING_COMMENTS.match(data).end() :][: 1 << 20]  # type: ignore[union-attr]
    if declared := re.match(rb'"?sep=([,;|\t])', start):
        return declared[1].decode()
    sample = re.sub(r'"[^"]*"', "q", start.decode(errors="ignore")).split("\n", 1000)[:1000]
    lines = [line for line in sample if line.strip()]
    lines = [line for line in lines if line[0] not in "#%"] or lines
    usual = {".csv": ",", ".tsv": "\t"}.get(suffix, _SPACES)

    def agreeing(widths: Iterable[int]) -> int:
        return max(Counter(width for width in widths if width > 1).values(), default=0)

    scores = {mark: agreeing(line.count(mark) + 1 for line in lines) for mark in "\t;,|"}
    best = max(scores, key=scores.__getitem__)
    lone_heading = (
        bool(lines) and is_id_name(lines[0]) and not re.search(r"[\t;,|]|\S \S", lines[0])
    )
    if lone_heading and scores[best] < max(2, len(lines) - 1):
        return "\t" if usual == "\t" else ","  # One column of ids, whatever they hold.
    spaced = agreeing(len(line.split()) for line in lines)
    if not spaced and not scores[best]:
        return usual
    # Numbers never hold a space, but "1 2 0,5" does hold a comma.
    numeric = all(_NUMBER.fullmatch(word) for line in lines[-20:] for word in line.split())
    if numeric and (spaced > scores[best] or (spaced == scores[best] and best == ",")):
        return _SPACES
    if scores[best] and (scores[best] >= spaced / 2 or (best == usual and best in lines[0])):
        return best
    return _SPACES


def _split(data: bytes, line_starts: np.ndarray, separator: str, file: File) -> Cells:
    if b'"' not in data:
        return _split_plain(data, line_starts, separator, file.name)
    quotes = _places_of(b'"', data)
    if separator != _SPACES and _enclose_whole_cells(quotes, data, separator):
        return _split_regular(data, line_starts, quotes, separator, file.name)
    if found := _split_irregular(data, separator, file):
        return found
    cells, counts, lines = _split_plain(data, line_starts, separator, file.name)
    # R, for one, quotes all its text and escapes a quote inside it with a backslash.
    wrapped = cells.str.contains(r'^".*"$')
    if Rule.QUOTED_TSV_UNWRAPPED in file.rules and wrapped.sum() >= len(lines) - 1:
        inner = cells.str.slice(1).str.strip_suffix('"').str.replace_all(r'["\\]"', '"')
        cells = inner.zip_with(wrapped, cells)
    return cells, counts, lines


def _split_plain(data: bytes, line_starts: np.ndarray, separator: str, name: str) -> Cells:
    """Text without quotes, a block of lines at a time to keep memory low."""
    cuts = np.searchsorted(line_starts, np.arange(0, len(data), _BLOCK_BYTES))
    cells, counts = [pl.Series(dtype=pl.String)], [np.zeros(0, np.int32)]
    for start, stop in pairwise(np.unique([*line_starts[cuts], len(data)])):
        text = data[start:stop].removesuffix(b"\n").decode()
        lines = pl.Series([text]).str.split("\n").explode()
        if separator == _SPACES:
            lines = lines.str.strip_chars(" \t")
            if "\t" in text or "  " in text:
                lines = lines.str.replace_all(r"[ \t]+", " ")
        rows = lines.str.split(separator)
        counts.append(rows.list.len().to_numpy().astype(np.int32))
        if counts[-1].max() > MAX_COLUMNS:
            raise too_many_columns(name, counts[-1].max())
        cells.append(rows.explode())
    numbers = np.arange(1, len(line_starts), dtype=np.uint32)
    return pl.concat(cells, rechunk=True), np.concatenate(counts), numbers


def _enclose_whole_cells(quotes: np.ndarray, data: bytes, separator: str) -> bool:
    """Whether each pair opens at the start of a cell and closes at its end, or beside another."""
    beside = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])
    neighbours = np.frombuffer(data, np.uint8)[beside[(beside >= 0) & (beside < len(data))]]
    return len(quotes) % 2 == 0 and bool(np.isin(neighbours, [*f'{separator}\n"'.encode()]).all())


def _split_regular(
    data: bytes, line_starts: np.ndarray, quotes: np.ndarray, separator: str, name: str
) -> Cells:
    """Text whose quotes enclose whole cells, so a mark is inside one after an odd number of them.

    The other marks become zero bytes, and the quotes to drop 0xFF. Neither is ever in the text.
    """
    row_starts = np.flatnonzero(np.searchsorted(quotes, line_starts[:-1]) % 2 == 0)
    offsets = np.append(line_starts[row_starts], len(data))
    cuts = offsets[np.searchsorted(offsets, np.arange(0, len(data), _BLOCK_BYTES))]
    cells, counts = [], []
    for start, stop in pairwise(np.unique([*cuts, len(data)])):
        block = bytearray(memoryview(data)[start:stop])
        block += b"" if block.endswith(b"\n") else b"\n"
        buffer = np.frombuffer(block, np.uint8)
        own = quotes[slice(*np.searchsorted(quotes, [start, stop]))] - start
        ends = np.flatnonzero((buffer == ord(separator)) | (buffer == ord("\n")))
        ends = ends[np.searchsorted(own, ends) % 2 == 0]
        counts.append(np.diff(np.flatnonzero(buffer[ends] == ord("\n")), prepend=-1))
        if counts[-1].max() > MAX_COLUMNS:
            raise too_many_columns(name, counts[-1].max())
        doubled = own[::2][buffer[own[::2] - 1] == ord('"')]
        buffer[ends], buffer[own], buffer[doubled] = 0, 0xFF, ord('"')
        text = block.replace(b"\xff", b"").decode()
        cells.append(pl.Series([text]).str.split("\0").explode()[:-1])
    lines = (row_starts + 1).astype(np.uint32)
    return pl.concat(cells, rechunk=True), np.concatenate(counts, dtype=np.int32), lines


def _split_irregular(data: bytes, separator: str, file: File) -> Cells | None:
    """Text with padded or stray quotes, strictly. `None` if they are ordinary characters."""
    lines: Iterable[str] = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="\n")
    if separator == _SPACES:
        lines = (line.replace("\t", " ").strip(" \n") + "\n" for line in lines)
    padded = separator == _SPACES or f'{separator} "'.encode() in re.sub(
        rb'(?<![^\n,;|\t ])"(?:[^"]|"")*+"', b'"', data[: 1 << 16]
    )
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True)
    blocks, block, counts, last_lines = [], [], array("i"), array("I", [0])
    usual_limit = csv.field_size_limit(MAX_LINE_BYTES)
    try:
        for row in reader:
            block += row
            counts.append(len(row))
            last_lines.append(reader.line_num)
            if len(block) > _BLOCK_CELLS:
                blocks.append(pl.Series(block, dtype=pl.String))
                block = []
            if len(row) > MAX_COLUMNS:
                raise too_many_columns(file.name, len(row))
    except csv.Error as error:
        if separator == "\t":  # Many programs write TSV without quoting anything.
            return None
        raise InputError(
            f"Row {file.lines_before + last_lines[-1] + 1} of {file.name} has a quote that is not "
            "closed at the end of its cell. Put such a cell in quotes and double the quotes inside "
            "it, or save the table as Parquet."
        ) from error
    finally:
        csv.field_size_limit(usual_limit)
    cells = pl.concat([*blocks, pl.Series(block, dtype=pl.String)], rechunk=True)
    return cells, np.array(counts), np.array(last_lines)[:-1] + 1


def _without_comments(grid: Grid, marked: np.ndarray) -> Grid:
    """Drop lines that start with # or %, unless they are rows with an id such as #python."""
    if not marked.any():
        return grid
    suspects, others = grid.take(marked), grid.take(~marked)
    first = suspects.column(0)
    comment = first.str.contains(r"^([#%]+(\s|$)|%%|##)").to_numpy(writable=True)
    if len(others):
        comment |= suspects.counts != np.bincount(others.counts).argmax()
        numbered = others.take(slice(1, 1000)).column(0).drop_nulls()
        if len(numbered) and not as_numbers(numbered).has_nulls():
            words = suspects.column(1).str.contains(r"\pL").fill_null(True).to_numpy()
            comment |= words & (suspects.lines < others.lines[0])
    dropped = np.zeros(len(grid), dtype=bool)
    dropped[marked] = comment
    leading = int(dropped.argmin())
    if len(inside := np.flatnonzero(dropped[leading:])):
        note(
            "repaired",
            f"Skipped {counted(len(inside), 'comment')} among the rows of {grid.name}, such as "
            f"line {grid.lines[leading + inside[0]]}. Put an id that starts with # or % in quotes.",
            len(inside),
        )
    header = grid.row(leading - 1) if leading else [""]
    header[0] = header[0].lstrip("#% ")
    if grid.separator == _SPACES and not header[0]:
        del header[0]
    return replace(grid.take(~dropped), commented_header=tuple(header))
