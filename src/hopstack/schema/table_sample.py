"""A table that is too large to read at once: its first rows, and how to read it all in chunks."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Self

import polars as pl

from hopstack.runtime.messages import held_notes, note_together
from hopstack.runtime.progress import counted
from hopstack.runtime.store.spilling import spilled
from hopstack.runtime.store.store import Store
from hopstack.schema.cells import DecimalMark, decimal_mark_of, shows_other_mark
from hopstack.schema.column_types import typed
from hopstack.schema.role_columns import is_called_like_ids, is_usual_name
from hopstack.schema.roles import Roles
from hopstack.schema.stacking import stacked
from hopstack.schema.table import Table


class Chunk(ABC):
    """Some rows, which can be read apart from the others.

    Attributes:
        path: The file that another machine would need for that, if any.
    """

    path: Path | None

    @abstractmethod
    def table(self) -> Table:
        """They have the columns of the sample."""


@dataclass(frozen=True, eq=False)
class TableSample(Table):
    """Every guess is made from these rows. The `chunks` hold them again, and all the others."""

    chunks: Sequence[Chunk] = ()

    @classmethod
    def of(cls, first: Table, chunks: Sequence[Chunk], store: Store) -> Self:
        own = {each.name: getattr(first, each.name) for each in fields(first)}
        return replace(cls(**own), chunks=chunks, store=store)

    def mark_of(self, column: str) -> DecimalMark:
        cells = self.frame.get_column(column)
        return (cells.dtype == pl.String and decimal_mark_of(cells)) or self.mark_for(column)

    def whole(self, roles: Roles) -> Table:
        """All the rows, with the columns of numbers in the store."""
        named = {self.find(name) for name in roles.named()}
        tables = roles.schema.tables.values() if roles.schema else ()
        fitted = {name: each for table in tables for name, each in table.columns.items()}
        named |= {name for name, each in fitted.items() if each.kind == "text"}
        marks = {
            name: (name in fitted and fitted[name].decimal_mark) or self.mark_of(name)
            for name in self.names[2:]  # The first ones may be ids and labels under any name.
            if self.frame.schema[name] == pl.String
            if name not in named and not is_usual_name(name) and not is_called_like_ids(name)
            if not _may_be_ids(self.frame.get_column(name))
        }
        while True:
            with held_notes() as notes:
                parts, numeric, respelt = self._read(marks)
            # Numbers in one chunk and words in another make a column of text, as no cell does.
            mixed = [name for name in marks if len(numeric[name]) != 1]
            if not mixed:
                break
            marks = {name: mark for name, mark in marks.items() if name not in mixed}
        note_together(notes)
        return replace(stacked(parts, self.name, self.store), respelt=frozenset(respelt))

    def _read(
        self, marks: dict[str, DecimalMark]
    ) -> tuple[list[Table], dict[str, set[bool]], set[str]]:
        """The chunks; whether each column's text was numbers in them; and the columns respelt."""
        parts: list[Table] = []
        numeric: dict[str, set[bool]] = defaultdict(set)
        respelt: set[str] = set()

        def columns() -> Iterator[pl.Series]:
            stage = f"Reading {self.name}"
            for chunk in counted(self.store.progress, stage, self.chunks, len(self.chunks)):
                table = chunk.table()
                parts.append(replace(table, frame=table.frame.clear()))
                for cells in table.frame:
                    if cells.dtype == pl.String and cells.name in marks:
                        text, cells = cells, _as_plain_numbers(cells, marks[cells.name])
                        if cells.count():
                            numeric[cells.name].add(cells.dtype.is_numeric())
                        if cells.dtype.is_float() or not cells.cast(pl.String).equals(text):
                            respelt.add(cells.name)
                    yield cells

        kept = iter(spilled(columns(), self.store))
        frames = (pl.DataFrame({name: next(kept) for name in part.names}) for part in parts)
        filled = [replace(part, frame=frame) for part, frame in zip(parts, frames, strict=True)]
        return filled, numeric, respelt


def _may_be_ids(cells: pl.Series) -> bool:
    numbers = cells.cast(pl.Int64, strict=False)
    return not numbers.has_nulls() and numbers.n_unique() == len(numbers)


def _as_plain_numbers(cells: pl.Series, mark: DecimalMark) -> pl.Series:
    """Text stays as it is unless its chunk alone shows how to read it."""
    with held_notes() as doubts:
        read = typed(cells, "", mark)
    if not read.count():
        return read.cast(pl.Int32)
    is_plain = read.dtype.is_numeric() and not doubts and not shows_other_mark(cells, mark)
    return read if is_plain else cells
