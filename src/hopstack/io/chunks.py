"""Cut a large Parquet or text file into chunks that are read one at a time."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self
from zipfile import BadZipFile, ZipFile

import numpy as np

from hopstack.io.delimited import read_grid
from hopstack.io.files import File, blocks_of, is_packed
from hopstack.io.grid import Grid
from hopstack.io.header import continued, usual_width
from hopstack.io.parquet import read_parquet_rows, shape_of_parquet
from hopstack.io.parts import parts_of, with_partition
from hopstack.io.shapes.sizes import may_start_with_sizes
from hopstack.runtime.messages import muted_notes
from hopstack.runtime.store.store import Store
from hopstack.schema.large_table import cells_in_a_row, is_large
from hopstack.schema.table import Table
from hopstack.schema.table_sample import Chunk

BYTES_IN_A_CHUNK, CELLS_IN_A_CHUNK = 16 << 20, 1 << 22
# Bytes of memory that reading a file whole takes at its peak, from measurements.
_FOR_A_BYTE_OF_TEXT, _FOR_A_BYTE_OF_ARRAYS, _FOR_A_PARQUET_CELL = 10, 3, 24
_USUAL_PACKING = 4
_SAMPLE_SHARE, _FEWEST_ROWS = 16, 3


def memory_to_read(path: Path) -> int:
    """Roughly, in bytes. It is 0 for what is no regular file, of which the reader will tell."""
    if not path.is_file():
        return 0
    if shape := shape_of_parquet(path):
        return _FOR_A_PARQUET_CELL * shape[0] * shape[1]
    if path.suffix == ".npz":
        with suppress(BadZipFile), ZipFile(path) as arrays:
            return _FOR_A_BYTE_OF_ARRAYS * sum(each.file_size for each in arrays.infolist())
    if path.suffix == ".npy":
        return _FOR_A_BYTE_OF_ARRAYS * path.stat().st_size
    return _FOR_A_BYTE_OF_TEXT * path.stat().st_size * (_USUAL_PACKING if is_packed(path) else 1)


def memory_to_read_all(paths: Iterable[Path]) -> int:
    """Each may be a folder or a pattern."""
    return sum(memory_to_read(part) for path in paths for part in parts_of(path))


def count_rows(paths: Iterable[Path], enough: Callable[[int], bool] = lambda _: False) -> int:
    """Roughly, and of text by its lines, until there are `enough`. Each may be a folder."""
    count = 0
    for path in (part for each in paths for part in parts_of(each) if part.is_file()):
        shape = shape_of_parquet(path)
        lines = (block.count(b"\n") for block in blocks_of(path, BYTES_IN_A_CHUNK))
        for more in shape[:1] if shape else lines:
            if enough(count := count + more):
                return count
    return count


def may_be_large(paths: list[Path]) -> bool:
    """From the files' sizes and rows alone. A cell of text may take as few as two bytes."""
    packed = sum(part.stat().st_size for k in paths for part in parts_of(k) if part.is_file())
    cells = max(memory_to_read_all(paths) // _FOR_A_PARQUET_CELL, packed // 2)
    return is_large(0, cells) or is_large(count_rows(paths, enough=is_large))


def is_worth_cutting(paths: list[Path]) -> bool:
    in_a_chunk = min(_FOR_A_BYTE_OF_TEXT * BYTES_IN_A_CHUNK, _FOR_A_PARQUET_CELL * CELLS_IN_A_CHUNK)
    return all(path.is_file() for path in paths) and sum(map(memory_to_read, paths)) > in_a_chunk


@dataclass(frozen=True, eq=False)
class _ParquetRows(Chunk):
    path: Path
    name: str
    whole: Path
    rows: slice

    def table(self) -> Table:
        return with_partition(read_parquet_rows(self.path, self.name, self.rows), self.whole)


@dataclass(frozen=True, eq=False)
class _Lines(Chunk):
    """Bytes of the file at `path`, or of a packed file those that are `unpacked`."""

    path: Path | None
    unpacked: np.ndarray | None
    span: slice
    file: File
    separator: str | None
    above: Table
    whole: Path
    is_last: bool

    def table(self) -> Table:
        data = self.unpacked if self.path is None else np.memmap(self.path, mode="r")[self.span]
        grid = read_grid(replace(self.file, data=bytes(data)), self.separator)  # type: ignore[arg-type]
        return with_partition(continued(self.above, grid, self.is_last), self.whole)


@dataclass(frozen=True, eq=False)
class ParquetFile:
    """One of the files of the table that the user called `whole`."""

    path: Path
    whole: Path
    start: Table
    rows: int

    @classmethod
    def open(cls, path: Path, whole: Path, files: int) -> Self | None:
        if (shape := shape_of_parquet(path)) is None:
            return None
        first = max(CELLS_IN_A_CHUNK // (_SAMPLE_SHARE * files * max(shape[1], 1)), _FEWEST_ROWS)
        return cls(path, whole, read_parquet_rows(path, str(path), slice(0, first)), shape[0])

    def chunks(self, sample: Table, store: Store) -> list[Chunk] | None:
        step = max(CELLS_IN_A_CHUNK // cells_in_a_row(sample), 1)
        return [
            _ParquetRows(self.path.absolute(), str(self.path), self.whole, slice(at, at + step))
            for at in range(0, self.rows, step)
        ]


@dataclass(frozen=True, eq=False)
class TextFile:
    """The same for text, whose `start` has yet to be told from its header."""

    path: Path
    whole: Path
    file: File
    start: Grid

    @classmethod
    def first_lines(cls, path: Path, encoding: str | None, files: int) -> File | None:
        """`None` where a line feed is no byte of its own."""
        size = max(BYTES_IN_A_CHUNK // (_SAMPLE_SHARE * files), BYTES_IN_A_CHUNK >> 10)
        data = next(blocks_of(path, size), b"")
        whole_lines = data if len(data) < size else data[: _last_break(data)]
        return (
            File.named(path, whole_lines, encoding) if whole_lines and b"\0" not in data else None
        )

    def chunks(self, sample: Table, store: Store) -> list[Chunk] | None:
        """`None` unless the file is rows from top to bottom, all under its sample's columns."""
        grid = self.start
        if not len(sample):
            return [] if len(self.file.data) == self.path.stat().st_size else None
        has_preamble = grid.counts[0] != usual_width(grid) or may_start_with_sizes(grid)
        if sample.lines is None or has_preamble:
            return None
        above = replace(sample, frame=sample.frame.clear(), lines=None)
        with muted_notes():
            again = continued(above, grid.take(grid.lines >= sample.lines[0]), is_last=True)
        if not again.frame.equals(sample.frame):
            return None

        packed = is_packed(self.path)
        blocks = (np.frombuffer(each, np.uint8) for each in blocks_of(self.path, BYTES_IN_A_CHUNK))
        data = store.stacked(blocks) if packed else np.memmap(self.path, mode="r")
        lines_before = int(sample.lines[0]) - 1
        start = sum(map(len, self.file.data.splitlines(keepends=True)[:lines_before]))
        return [
            _Lines(
                path=None if packed else self.path.absolute(),
                unpacked=data[span] if packed else None,
                span=span,
                file=replace(self.file, data=b"", lines_before=before),
                separator=grid.separator,
                above=above,
                whole=self.whole,
                is_last=span.stop == len(data),
            )
            for span, before in _runs_of_lines(data, start, lines_before)
        ]


def _runs_of_lines(data: np.ndarray, start: int, lines: int) -> Iterator[tuple[slice, int]]:
    """Each with the number of lines before it. The last is long enough to tell a footer by."""
    while start < len(data):
        size, block = BYTES_IN_A_CHUNK, b""
        while not block:
            block = bytes(data[start : start + size])
            if start + size + size // _SAMPLE_SHARE >= len(data):
                block = bytes(data[start:])
            else:
                block, size = block[: _last_break(block)], 2 * size
        yield slice(start, start := start + len(block)), lines
        lines += block.count(b"\n")


def _last_break(block: bytes) -> int:
    """Where its last line ends that is not within quotes, or 0."""
    if b'"' not in block:
        return block.rfind(b"\n") + 1
    cells = np.frombuffer(block, np.uint8)
    breaks, quotes = (np.flatnonzero(cells == ord(mark)) for mark in '\n"')
    # Only a quote at the start of a cell opens one, unlike that in 5" disk.
    opening = np.isin(cells[quotes - 1], list(b',;|\t\n "\xbf')) | (quotes == 0)
    outside = breaks[np.searchsorted(quotes, breaks) % 2 == 0] if opening[::2].all() else breaks
    return int(outside[-1]) + 1 if len(outside) else 0
