"""Dealing a table's rows into buckets on disk, a chunk at a time, by whose they are."""

import io
import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from hopstack.graph.parts.routes import Route
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.work_folder import writing
from hopstack.schema.cells import without_marks
from hopstack.schema.ids import loosen
from hopstack.schema.keys import Database
from hopstack.schema.stacking import stacked
from hopstack.schema.table import OnlyWholeError, Table
from hopstack.schema.table_sample import Chunk

# While a row is on its way: a hash of its node's id, its place in its table, its file and its line
# there, a hash of the key by which it is being joined, and the bucket that it has yet to reach.
OWNER, ROW, _LINE, _KEY, _BUCKET = "(owner)", "(row)", "(line)", "(key)", "(bucket)"
_LINE_BITS = 40
# Other hashes of the ids choose the labels to learn from, and must not follow this one.
_SEED = 0x5EED
# Rows that belong to no node are shared among so many imagined ones.
_NOBODIES = 4096


class Piece(NamedTuple):
    """The rows that one task gave to one bucket."""

    path: Path
    start: int
    size: int

    def table(self) -> Table:
        with self.path.open("rb") as file:
            file.seek(self.start)
            return Table(pl.read_ipc(file.read(self.size)), "")


@dataclass(frozen=True, eq=False)
class Bucket(Chunk):
    """The pieces of one table that belong together."""

    pieces: Sequence[Piece]
    path = None

    def table(self) -> Table:
        return stacked([each.table() for each in self.pieces], "")


def _some_hashes() -> list[int]:
    return [pl.Series([each]).hash(_SEED).item() for each in (7, "customer")]


@dataclass(frozen=True)
class Step:
    """One pass over a table, which came in these `files`. It ends in `count` buckets.

    Attributes:
        merged: How many of those share each piece at first, until they are `split`.
        direct: The routes whose columns name the nodes themselves.
        joined: The route by whose key the rows were dealt in the pass before.
        onward: The route by whose key they are dealt now. Without one, they go by their owners.
        keys_only: Whether they are a parent's, of which a join needs only the keys and the owners.
        hashes: The driver's. With other hashes, a worker would put a node's rows in other parts.
    """

    folder: Path
    count: int
    merged: int
    files: Sequence[str] = ()
    direct: Sequence[Route] = ()
    joined: Route | None = None
    onward: Route | None = None
    keys_only: bool = False
    hashes: list[int] = field(default_factory=_some_hashes)


def deal(task: tuple[int, Sequence[Chunk], Bucket | None], step: Step) -> list[Piece]:
    """The pieces of the task of this number. For a join it comes with its parent's bucket."""
    if step.hashes != _some_hashes():
        raise InputError(
            "A Ray worker's polars hashes ids differently from this machine's, so the parts would "
            "be wrong. Install the same version of polars on every machine, with one kind of CPU."
        )
    number, chunks, parent = task
    table = stacked([_with_lines(each.table(), step.files) for each in chunks], "")
    if ROW not in table.names:
        places = pl.Series(ROW, np.arange(len(table), dtype=np.uint64) + (number << 32))
        table = table.with_columns([places, places.clear(len(table)).alias(OWNER)])
    for route in step.direct:
        table = _owned_by(table, hashed(table, route.columns, route.has_marks), route)
    if step.joined and parent:
        theirs = parent.table().frame.unique(_KEY, maintain_order=True)
        found = table.frame.select(_KEY).join(theirs, _KEY, "left", maintain_order="left")
        table = _owned_by(table.without([_KEY]), found[OWNER], step.joined)
    anywhere = (table.frame[ROW] % _NOBODIES).hash(_SEED + 1)
    if (onward := step.onward) is None:
        frame = table.frame.with_columns(by := table.frame[OWNER].fill_null(anywhere))
    else:
        by = hashed(table, onward.parent_columns if step.keys_only else onward.columns).alias(_KEY)
        frame = table.frame.select(OWNER if step.keys_only else pl.all(), by)
    buckets, within = np.divmod(bucket_of(by.fill_null(anywhere), step.count), step.merged)
    frame = frame.with_columns(pl.Series(_BUCKET, within)) if step.merged > 1 else frame
    return _written(frame, buckets, step.count // step.merged, step.folder)


def split(bucket: Bucket, step: Step) -> list[Piece]:
    """Some pieces that several buckets shared, dealt to each of those."""
    frame = bucket.table().frame
    return _written(frame.drop(_BUCKET), frame[_BUCKET].to_numpy(), step.merged, step.folder)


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


def bucket_of(hashes: pl.Series, count: int) -> np.ndarray:
    """Each bucket has a range of them, so the lowest hashes lie in the first few."""
    return ((hashes.to_numpy() >> 32) * count >> 32).astype(np.int32)


def arrived(rows: Table, outline: Table) -> Table:
    """The rows as those of their table again, which a message can point into."""
    files, lines = np.divmod(rows.frame[_LINE].to_numpy(), 1 << _LINE_BITS)
    frame, several = rows.without([OWNER, ROW, _LINE]).frame, len(outline.parts) > 1
    return replace(outline, frame=frame, lines=lines, part_of=files if several else None)


def _with_lines(table: Table, files: Sequence[str]) -> Table:
    if _LINE in table.names:
        return table
    file = files.index(table.name) if table.name in files else 0
    each = np.int64(file) if table.part_of is None else table.part_of.astype(np.int64)
    lines = np.arange(len(table)) if table.lines is None else table.lines.astype(np.int64)
    return table.with_columns([pl.Series(_LINE, (each << _LINE_BITS) + lines)])


def _owned_by(table: Table, owners: pl.Series, route: Route) -> Table:
    if (table.frame[OWNER] != owners).any():
        raise OnlyWholeError(route.why_not)
    return table.with_columns([table.frame[OWNER].fill_null(owners)])


def _written(frame: pl.DataFrame, buckets: np.ndarray, count: int, folder: Path) -> list[Piece]:
    """To a new file, so that a task may be run twice."""
    frame = frame[np.argsort(buckets.astype(np.uint16), kind="stable")]
    sizes, pieces = np.bincount(buckets, minlength=count), []
    with writing(folder):
        descriptor, name = tempfile.mkstemp(dir=folder)
        with os.fdopen(descriptor, "wb") as file:
            path = Path(name)
            for stop, size in zip(sizes.cumsum().tolist(), sizes.tolist(), strict=True):
                content = io.BytesIO()  # polars would report a full disk as a damaged file.
                frame.slice(stop - size, size).write_ipc(content, compression="lz4")
                pieces.append(Piece(path, file.tell(), content.tell()))
                file.write(content.getbuffer())
    return pieces
