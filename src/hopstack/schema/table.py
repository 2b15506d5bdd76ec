"""A user's table, with what a message needs to point into it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from pathlib import PurePath
from typing import Any, Self

import numpy as np
import polars as pl

from hopstack.runtime.messages import InputError, listed, unknown_name
from hopstack.runtime.store.spilling import spilled
from hopstack.runtime.store.store import IN_MEMORY, Store
from hopstack.schema.cells import (
    DecimalMark,
    as_text,
    decimal_mark_of,
)
from hopstack.schema.rules import Rule
from hopstack.schema.schema import ColumnType, TableSchema

MAX_COLUMNS = 100_000
COLUMN_TYPES = ("number", "category", "text", "date", "smiles")
# The type of a column that says how a program draws the node.
DRAWING = "drawing"
# That of text which is left as it is, to be typed from some of its rows.
RAW = "raw"


class OnlyWholeError(InputError):
    """Reading in chunks has met something that it would get wrong, which its message names."""


@dataclass(frozen=True, eq=False)
class Table:
    """Raw cells under their column names.

    Attributes:
        frame: The cells.
        name: What messages call the table, such as its file's name.
        lines: Each row's number in its file. Without them, rows are counted from 0.
        has_header: Whether the names are the user's, or `column_1`, `column_2`, ….
        index: An unnamed first column, which is how pandas and R save their row names.
        semicolons: Whether semicolons parted the cells, which hints at decimal commas.
        from_file: Labels from a file are always text; those from a frame keep their type.
        from_pandas: Whether the user gave a pandas frame.
        width: How many columns it came with, which is what their numbers count.
        known: The column of a role, such as "id" or "weight", where the file's format says so.
        types: The type of a column, where the format or the user says so.
        parts: The files of a table that came in several.
        part_of: Each row's position in `parts`.
        store: Where its columns of numbers are.
        respelt: Columns that became numbers as they were read in chunks, and lost their spelling.
        schema: What has been inferred of it so far. The tables that are made from it share this.
        fitted: What a model's fit inferred of the table in its place, which holds for this too.
        written: What a config file says of it, in place of guesses.
        rules: The names of those that it is read by.
    """

    frame: pl.DataFrame
    name: str
    lines: np.ndarray | None = None
    has_header: bool = True
    index: str | None = None
    semicolons: bool = False
    from_file: bool = False
    from_pandas: bool = False
    width: int = 0
    known: Mapping[str, str] = field(default_factory=dict)
    types: Mapping[str, str] = field(default_factory=dict)
    parts: Sequence[str] = ()
    part_of: np.ndarray | None = None
    store: Store = IN_MEMORY
    respelt: frozenset[str] = frozenset()
    schema: TableSchema = field(default_factory=TableSchema)
    fitted: TableSchema | None = None
    written: TableSchema = field(default_factory=TableSchema)
    rules: Collection[str] = tuple(Rule)

    @classmethod
    def from_frame(cls, frame: Any, name: str) -> Self:
        """Wrap a polars or pandas data frame."""
        if isinstance(frame, pl.LazyFrame):
            frame = frame.collect()
        if isinstance(frame, pl.DataFrame):
            return cls.from_columns(frame.columns, frame.get_columns(), name)
        if not hasattr(frame, "iloc") or frame.ndim != 2:
            raise InputError(
                f"Expected a pandas or polars DataFrame as {name}, not {type(frame).__name__}."
            )
        names = [str(column) for column in frame.columns]
        columns = [_from_pandas(column) for _, column in frame.items()]
        if any(frame.index.names) or not np.array_equal(frame.index, np.arange(len(frame))):
            for level, title in reversed(list(enumerate(frame.index.names))):
                if str(title) not in names:
                    names.insert(0, "" if title is None else str(title))
                    columns.insert(0, _from_pandas(frame.index.get_level_values(level)))
        return cls.from_columns(names, columns, name, from_pandas=True)

    @classmethod
    def from_columns(
        cls, names: Sequence[str], columns: Sequence[pl.Series], name: str, **details: Any
    ) -> Self:
        """Name the unnamed columns by their place, and refuse a name that is used twice."""
        if len(names) > MAX_COLUMNS:
            raise too_many_columns(name, len(names))
        given = [title.strip() for title in names]
        given = ["" if title == "Unnamed: 0" else title for title in given]
        titles = [title or f"column_{place}" for place, title in enumerate(given, 1)]
        # polars would take these names for patterns.
        titles = [
            f"{title}_" if re.fullmatch(r"(?s)\*|\^.*\$", title) else title for title in titles
        ]
        for title, count in Counter(titles).items():
            if count > 1:
                raise InputError(f"{name} has {count} columns called {title!r}. Rename them.")
        frame = pl.DataFrame(dict(zip(titles, columns, strict=True)))
        index = titles[0] if any(given) and not given[0] else None
        return cls(frame, name, has_header=any(given), index=index, width=len(titles), **details)

    @classmethod
    def of_file(cls, columns: Mapping[str, pl.Series], name: str, **details: Any) -> Self:
        """Columns from a file that has no lines to point to. Its rows are counted from 1."""
        table = cls.from_columns([*columns], [*columns.values()], name, from_file=True, **details)
        return replace(table, lines=np.arange(1, len(table) + 1, dtype=np.uint32))

    def __len__(self) -> int:
        return self.frame.height

    @property
    def names(self) -> list[str]:
        return self.frame.columns

    @property
    def noun(self) -> str:
        """What its rows are, as far as its name says: "orders" for db/orders.csv."""
        quoted = re.fullmatch(r"table '(.*)'", self.name)
        return quoted[1] if quoted else PurePath(self.name).name.partition(".")[0]

    def find(self, wanted: str) -> str | None:
        """The column of this name, whatever its letter case, outer spaces or Neo4j type."""
        wanted = str(wanted).strip()
        if wanted in self.names:
            return wanted
        folded = wanted.casefold()
        found = [name for name in self.names if name.casefold() == folded] or [
            name for name in self.names if folded and name.casefold().partition(":")[0] == folded
        ]
        if len(found) > 1:
            raise InputError(
                f"In {self.name}, {wanted!r} could be {listed(found, 'or')}. Give the exact name."
            )
        if not found and not self.has_header and re.fullmatch(r"-?[0-9]{1,9}", wanted):
            number = int(wanted) if int(wanted) >= 0 else self.width + 1 + int(wanted)
            found = [name for name in self.names if name == f"column_{number}"]
        return found[0] if found else None

    def known_as(self, role: str) -> str | None:
        column = self.known.get(role)
        return column if column in self.names else None

    @property
    def settled(self) -> TableSchema:
        """What is not to be guessed."""
        return self.fitted or self.written

    def column_for(self, role: str, guess: Callable[[], str | None]) -> str | None:
        """The column of this role in the fit or the config. In another layout it is guessed."""
        settled = self.settled.roles
        found = (name := settled.get(role)) and self.find(name)
        had_none = role in settled and name is None and not (self.fitted and self.new(self.names))
        self.schema.roles[role] = found = found or (None if had_none else guess())
        return found

    def new(self, columns: Iterable[str]) -> list[str]:
        """Those of these that the fit's table did not have. Without a fit, all."""
        earlier = set(self.fitted.names if self.fitted else ())
        return [name for name in columns if name not in earlier]

    def type_of(self, column: str) -> ColumnType | None:
        """What the column was in the fit. A config file says so only of dates."""
        return self.settled.columns.get(column)

    def require(self, wanted: str) -> str:
        found = self.find(wanted)
        if found is None and not self.has_header:
            raise InputError(
                f"{self.name} has no header, so there is no column {wanted!r}. Add a row of "
                f"column names, or give the column's number, from 1 to {self.width}, or -1 for "
                "the last."
            )
        if found is None:
            raise unknown_name(f"column in {self.name} called", wanted, self.names)
        return found

    def text(self, column: str) -> pl.Series:
        """A column as text, with null for blank cells."""
        cells = self.frame.get_column(column)
        if not is_plain(cells):
            raise InputError(
                f"In {self.place(column)}, cells are of type {cells.dtype}, where text or numbers "
                "are needed. Choose another column."
            )
        return as_text(cells)

    def as_written(self, column: str) -> pl.Series:
        """The text of names, such as ids and classes, where 1.10 is not 1.1."""
        if column in self.respelt:
            raise OnlyWholeError(f"the names in {self.place(column)} look like quantities")
        return self.text(column)

    def has_the_rows_of(self, other: Self) -> bool:
        """Whatever the order of the rows and columns, and the types that the cells are kept in."""
        if len(self) != len(other) or sorted(self.names) != sorted(other.names):
            return False
        if not self.names or not all(map(is_plain, (*self.frame, *other.frame))):
            return self.frame.equals(other.frame)
        ours, theirs = (pl.DataFrame(map(each.text, self.names)) for each in (self, other))
        return ours.sort(self.names).equals(theirs.sort(self.names))

    def row(self, position: int) -> str:
        """The number by which the user knows a row."""
        number = int(position if self.lines is None else self.lines[position])
        part = "" if self.part_of is None else f" (in {self.parts[self.part_of[position]]})"
        return f"{number}{part}"

    def place(self, column: str) -> str:
        return f"column {column!r} of {self.name}"

    def take(self, rows: np.ndarray) -> Self:
        """The rows at these positions. Row -1 is empty."""
        return replace(
            self,
            frame=take_columns(self.frame, rows, self.store),
            lines=rows if self.lines is None or not len(self.lines) else self.lines[rows],
            part_of=None if self.part_of is None else self.part_of[rows],
        )

    def with_columns(self, columns: Iterable[pl.Series]) -> Self:
        """With these added, or put in place of the columns of their names."""
        named = {column.name: column for column in (*self.frame, *columns)}
        return replace(self, frame=pl.DataFrame(named))

    def without(self, columns: Iterable[str | None]) -> Self:
        dropped = set(columns)
        kept = {column.name: column for column in self.frame if column.name not in dropped}
        return replace(self, frame=pl.DataFrame(kept))

    @cached_property
    def decimal_mark(self) -> DecimalMark:
        """The mark for columns, such as one of 1,234 and 5,678, that do not show their own."""
        sample = [column for column in self.frame.head(200) if column.dtype == pl.String]
        commas = [column for column in sample if column.str.contains(",", literal=True).any()]
        if not commas:
            return "."
        shown = {decimal_mark_of(column) for column in sample[:200]} - {None}
        return "," if shown == {","} or (not shown and self.semicolons) else "."

    def mark_for(self, column: str) -> DecimalMark:
        """The decimal mark that a column had in the fit, or else the table's."""
        fitted = self.type_of(column)
        return (fitted and fitted.decimal_mark) or self.decimal_mark

    def types_of(self, columns: pl.DataFrame) -> dict[str, str]:
        """Those that the user gave for some of the feature columns."""
        return {
            name: kind
            for name, kind in self.types.items()
            if name in columns and kind in COLUMN_TYPES
        }


def take_columns(columns: pl.DataFrame, rows: np.ndarray, store: Store = IN_MEMORY) -> pl.DataFrame:
    """The rows at these positions. Row -1 is empty."""
    if not columns.width:
        return pl.DataFrame()
    if np.array_equal(rows, np.arange(columns.height)):
        return columns
    if store.mapped:
        places = pl.Series(rows).set(pl.Series(rows < 0), None)
        taken = spilled((column.gather(places) for column in columns), store)
        return pl.DataFrame(dict(zip(columns.columns, taken, strict=True)))
    if rows.min(initial=0) >= 0:
        return columns[rows]
    return pl.concat([columns, columns.clear(1)])[np.where(rows < 0, columns.height, rows)]


def is_plain(cells: pl.Series) -> bool:
    """Whether each cell is one value that can be written as text."""
    return not cells.dtype.is_nested() and cells.dtype not in (pl.Binary, pl.Object, pl.Duration)


def too_many_columns(name: str, count: int) -> InputError:
    return InputError(
        f"{name} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. Give wide features as a "
        "sparse .npz file with `features`."
    )


def series_of(values: Iterable[Any]) -> pl.Series:
    """Python objects as a column: of their own type if they share one, and otherwise as text."""
    cells = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    cells = [None if isinstance(cell, float) and cell != cell else cell for cell in cells]
    kinds = {type(cell) for cell in cells if cell is not None}
    try:
        if kinds and kinds <= {list, tuple, set, frozenset}:
            lists = [sorted(c, key=str) if isinstance(c, set | frozenset) else c for c in cells]
            floats = any(isinstance(entry, float) for cell in lists for entry in cell or ())
            lists = [None if cell is None else list(cell) for cell in lists]
            return pl.Series(lists, dtype=pl.List(pl.Float64) if floats else None)
        if kinds == {int, float}:
            return pl.Series(cells, dtype=pl.Float64)
        if len(kinds) == 1 and issubclass(kinds.pop(), int | float | date):
            return pl.Series(cells)
    except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError):
        pass  # Such as integers too long for 64 bits: text holds anything.
    return pl.Series([None if cell is None else str(cell) for cell in cells], dtype=pl.String)


def _from_pandas(column: Any) -> pl.Series:
    """By way of NumPy, since polars' own conversion needs pyarrow."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "mM":
        return pl.Series(column.to_numpy().astype(f"{column.dtype.kind}8[us]"))
    return series_of(np.where(column.isna(), None, column.to_numpy(dtype=object)))
