"""Dealing a table's rows into buckets on disk, a chunk at a time, by whose they are."""

import io
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from hopstack.graph.parts.routes import Route
from hopstack.runtime.store.work_folder import writing
from hopstack.schema.cells import without_marks
from hopstack.schema.ids import loosen
from hopstack.schema.keys import Database
from hopstack.schema.stacking import stacked
from hopstack.schema.table import OnlyWholeError, Table
from hopstack.schema.table_sample import Chunk

# While a row is on its way: a hash of its node's id, its place in its table, its line in its file,
# and a hash of the key by which it is being joined.
OWNER, ROW, _LINE, _KEY = "(owner)", "(row)", "(line)", "(key)"
# Other hashes of the ids choose the labels to learn from, and must not follow this one.
_SEED = 0x5EED
# Rows that belong to no node are shared among so many imagined ones.
_NOBODIES = 4096


class Piece(NamedTuple):
    """The rows that one chunk gave to one bucket. `outline` is their table, without rows."""

    path: Path
    start: int
    size: int
    outline: Table

    def table(self) -> Table:
        with self.path.open("rb") as file:
            file.seek(self.start)
            return replace(self.outline, frame=pl.read_ipc(file.read(self.size)))


@dataclass(frozen=True, eq=False)
class Bucket(Chunk):
    """The pieces of one table that belong together."""

    pieces: Sequence[Piece]
    path = None

    def table(self) -> Table:
        tables = [each.table() for each in self.pieces]
        return stacked([replace(t, lines=t.frame[_LINE].to_numpy()) for t in tables], "")


@dataclass(frozen=True)
class Step:
    """One pass over a table. Each ends in `count` buckets.

    Attributes:
        direct: The routes whose columns name the nodes themselves.
        joined: The route by whose key the rows were dealt in the pass before.
        onward: The route by whose key they are dealt now. Without one, they go by their owners.
        keys_only: Whether they are a parent's, of which a join needs only the keys and the owners.
    """

    folder: Path
    count: int
    direct: Sequence[Route] = ()
    joined: Route | None = None
    onward: Route | None = None
    keys_only: bool = False


def deal(task: tuple[int, Chunk, Bucket | None], step: Step) -> list[Piece]:
    """A chunk's piece for each bucket. With a join, it comes with the bucket of its parent."""
    number, chunk, parent = task
    table = chunk.table()
    if ROW not in table.names:
        places = np.arange(len(table), dtype=np.uint64)
        lines = pl.Series(_LINE, places if table.lines is None else table.lines).cast(pl.UInt64)
        nobody = pl.Series(OWNER, dtype=pl.UInt64).clear(len(table))
        table = table.with_columns([pl.Series(ROW, places + (number << 32)), lines, nobody])
    for route in step.direct:
        table = _owned_by(table, hashed(table, route.columns, route.has_marks), route)
    if step.joined and parent:
        theirs = parent.table().frame.select(_KEY, OWNER).unique(_KEY, maintain_order=True)
        found = table.frame.select(_KEY).join(theirs, _KEY, "left", maintain_order="left")
        table = _owned_by(table.without([_KEY]), found[OWNER], step.joined)
    anywhere = (table.frame[ROW] % _NOBODIES).hash(_SEED + 1)
    if step.onward is None:
        by = table.frame[OWNER].fill_null(anywhere)
        return _written(table.with_columns([by]), by, step)
    keys = hashed(table, step.onward.parent_columns if step.keys_only else step.onward.columns)
    table = replace(table, frame=table.frame.select(OWNER, _LINE)) if step.keys_only else table
    return _written(table.with_columns([keys.alias(_KEY)]), keys.fill_null(anywhere), step)


def hashed(table: Table, columns: Sequence[str], has_marks: bool = False) -> pl.Series:
    """Alike for all spellings that may name one node, such as 7, 007 and 7.0. Null stays null.

    >>> ids = pl.DataFrame({"number": [7, 7, 8], "text": ["007", " 7.0", None]})
    >>> (hashed(Table(ids, ""), ["number"]) == hashed(Table(ids, ""), ["text"])).to_list()
    [True, True, None]
    """
    cells = table.frame[table.require(columns[0])]
    if len(columns) > 1 or not cells.dtype.is_signed_integer():
        cells = Database("", {"": table}).cells("", [*map(table.require, columns)])
        cells = without_marks(cells) if has_marks else cells
    numbers = cells.cast(pl.Int64, strict=False)
    found = numbers.hash(_SEED)
    if numbers.count() < cells.count():
        # Patterns are slow, and most ids need none of those that `loosen` tries.
        odd = (~cells.str.contains(r"^[0-9_-]*[A-Za-z][0-9A-Za-z_-]*$")).arg_true()
        cells = cells.str.to_lowercase().scatter(odd, loosen(cells.gather(odd)))
        numbers = cells.cast(pl.Int64, strict=False)
        found = numbers.hash(_SEED).zip_with(numbers.is_not_null(), cells.hash(_SEED))
    return found.set(cells.is_null(), None)


def bucket_of(hashes: np.ndarray, count: int) -> np.ndarray:
    """Each bucket has a range of them, so the lowest hashes lie in the first few."""
    return ((hashes >> 32) * count >> 32).astype(np.int32)


def bare(table: Table) -> Table:
    """Without the columns that it got on its way."""
    return table.without([OWNER, ROW, _LINE])


def _owned_by(table: Table, owners: pl.Series, route: Route) -> Table:
    if (table.frame[OWNER] != owners).any():
        raise OnlyWholeError(route.why_not)
    return table.with_columns([table.frame[OWNER].fill_null(owners)])


def _written(table: Table, hashes: pl.Series, step: Step) -> list[Piece]:
    """To a new file, so that a task may be run twice."""
    buckets = bucket_of(hashes.to_numpy(), step.count)
    frame = table.frame[pl.DataFrame({"b": buckets}).with_row_index().sort("b", "index")["index"]]
    sizes = np.bincount(buckets, minlength=step.count)
    outline = replace(table, frame=pl.DataFrame(), lines=None, part_of=None)
    pieces = []
    with writing(step.folder):
        descriptor, path = tempfile.mkstemp(dir=step.folder)
        with os.fdopen(descriptor, "wb") as file:
            for stop, size in zip(sizes.cumsum().tolist(), sizes.tolist(), strict=True):
                content = io.BytesIO()  # polars would report a full disk as a damaged file.
                frame.slice(stop - size, size).write_ipc(content, compression="lz4")
                pieces.append(Piece(Path(path), file.tell(), content.tell(), outline))
                file.write(content.getbuffer())
    return pieces
