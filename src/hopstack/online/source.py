"""One of the user's tables as it was read. It checks new rows, and keeps those that are added."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from hopstack.features.columns.convert import as_quantities, as_times, is_filled
from hopstack.online.cells import FieldError, are_alike, as_id, as_moment, as_number, is_text, spelt
from hopstack.runtime.messages import InputError, cause_of, listed, unknown_name
from hopstack.schema.cells import as_text
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.schema import TableSchema
from hopstack.schema.table import RAW, Table

# Some rows of one table, with a list for each of its columns. `Rows` has them by its place.
Cells = dict[str, list[Any]]
Rows = dict[str, Cells]
# For each type of column, what reads one plain cell, and what the encoder reads any cells with.
READERS = {"number": (as_number, as_quantities), "date": (as_moment, as_times)}


def count_of(cells: Cells) -> int:
    return len(next(iter(cells.values()), ()))


def joined(parts: Iterable[Rows]) -> Rows:
    found: Rows = defaultdict(lambda: defaultdict(list))
    for place, cells in (pair for rows in parts for pair in rows.items()):
        for name, column in cells.items():
            found[place][name] += column
    return {place: dict(cells) for place, cells in found.items()}


def ids_in(cells: Cells, columns: Sequence[str]) -> list[str | None]:
    """Each row's key, as `Database.cells` writes it."""
    rows = zip(*(map(as_id, cells[name]) for name in columns), strict=True)
    return [None if None in parts else "|".join(map(str, parts)) for parts in rows]


@dataclass(eq=False)
class Source:
    """One table.

    Attributes:
        table: With the fit's schema, and what was inferred of it now.
        naming: The columns that tell its rows apart, if any do.
        needed: The columns that a new row must have, though they may be empty.
        counted: Those that the model reads as a "number" or a "date", with which.
        keys: Those that hold ids.
    """

    name: str
    place: str
    table: Table
    naming: list[str]
    needed: list[str]
    counted: Mapping[str, str] = field(default_factory=dict)
    keys: Collection[str] = ()

    def __post_init__(self) -> None:
        self.dtypes, self.schema = dict(self.table.frame.schema), self.table.schema
        self.added: Cells = {name: [] for name in self.dtypes}
        self.dates, self._has_strays = dating(self.schema), dict[str, bool]()

    def __len__(self) -> int:
        return len(self.table) + count_of(self.added)

    @cached_property
    def numbers(self) -> dict[str | None, int]:
        """Of its rows, by their ids."""
        parts = {name: as_text(self.table.frame[name]).to_list() for name in self.naming}
        return {key: row for row, key in enumerate(ids_in(parts, self.naming))}

    def row(self, key: str | None) -> dict[str, Any] | None:
        if key is None or (row := self.numbers.get(key)) is None:
            return None
        if row < len(self.table):
            return self.table.frame.row(row, named=True)
        return {name: column[row - len(self.table)] for name, column in self.added.items()}

    def by_id(self, cells: Cells) -> dict[str | None, dict[str, Any]]:
        rows = (dict(zip(cells, row, strict=True)) for row in zip(*cells.values(), strict=True))
        return dict(zip(ids_in(cells, self.naming), rows, strict=True))

    def read(self, given: Any) -> Cells:
        """A data frame, a list of rows or one row. It is refused unless all of it can be read."""
        columns, count, partial = self._columns(given)
        cells: Cells = {name: [None] * count for name in self.dtypes}
        lacking = dict.fromkeys(self.needed if count else ())
        for title, column in columns.items():
            if (name := title if title in cells else self.table.find(title)) is None:
                if title in (self.table.fitted or self.schema).names:  # It was not read.
                    continue
                cause = unknown_name(f"column in {self.name!r} called", title, cells)
                raise self.refusal(title, str(cause))
            cells[name] = [self._cell(name, row, cell) for row, cell in enumerate(column)]
            if title not in partial:
                lacking.pop(name, None)
            if not is_text(self.dtypes[name]):
                self._series(name, cells[name])
            elif (rows := self._strays(name, cells[name])) and not self._tolerates(name):
                raise self._misfit(name, rows[0], column[rows[0]], f"{self.counted[name]}s")
        if lacking:
            text = f"Every row of {self.name!r} needs {listed(lacking)}, which the model reads."
            raise self.refusal(next(iter(lacking)), f"{text} Send null for an unknown value.")
        for name in (name for name in (*self.naming, *self.dates) if None in cells[name]):
            text = f"Row {cells[name].index(None)} of {self.name!r} has no {name!r}. Give it one."
            raise self.refusal(name, text)
        return cells

    def with_gaps(self, cells: Cells) -> Cells:
        """For an encoder, which takes stray cells for gaps only when they are few."""
        strays = {name: {*self._strays(name, column)} for name, column in cells.items()}
        return {
            name: [None if row in strays[name] else cell for row, cell in enumerate(column)]
            for name, column in cells.items()
        }

    def read_ids(self, ids: Sequence[str | None]) -> Cells:
        """Rows that have nothing but these ids."""
        own = {self.naming[0]: [self._cell(self.naming[0], 0, text) for text in ids]}
        return {name: own.get(name, [None] * len(ids)) for name in self.dtypes}

    def new(self, cells: Cells) -> Cells:
        """Without the rows that it has already. A row that has changed is refused."""
        if not self.naming:
            return cells
        kept: dict[str | None, int] = {}
        for row, key in enumerate(ids_in(cells, self.naming)):
            earlier = {k: v[kept[key]] for k, v in cells.items()} if key in kept else self.row(key)
            if earlier is None:
                kept[key] = row
            for name, cell in (earlier or {}).items():
                if cells[name][row] is not None and not are_alike(cell, cells[name][row]):
                    raise self.refusal(
                        name,
                        f"There is already a row of {self.name!r} with the id {key!r}, and its "
                        f"{name!r} is different. The scorer cannot change a row. Change it "
                        "in your data, and then restart the scorer.",
                    )
        return {name: [column[row] for row in kept.values()] for name, column in cells.items()}

    def keep(self, cells: Cells) -> None:
        if self.naming:
            self.numbers.update(
                (key, row) for row, key in enumerate(ids_in(cells, self.naming), len(self))
            )
        for name, column in cells.items():
            self.added[name] += column

    def frame(self, cells: Cells) -> pl.DataFrame:
        return pl.DataFrame([self._series(name, column) for name, column in cells.items()])

    def apart(self, cells: Cells) -> Table:
        """Some columns of some rows, to be read as its own were."""
        frame, schema = self.frame(cells), TableSchema(self.schema.names)
        return replace(
            self.table, frame=frame, schema=schema, fitted=self.schema, lines=None, part_of=None
        )

    def with_rows(self, cells: Cells, alone: bool) -> Table:
        """With these after all its own, or `alone`."""
        if not (alone or count_of(cells) or count_of(self.added)):
            return self.table
        own = [self.table.frame.clear()] if alone else [self.table.frame, self.frame(self.added)]
        frames = [*own, self.frame(self.with_gaps(cells) if alone else cells)] if cells else own
        frames = [each for each in frames if len(each)] or own[:1]
        frame = pl.concat(frames, how="vertical_relaxed", rechunk=True)
        return replace(self.table, frame=frame, lines=None, part_of=None)

    def refusal(self, column: str, text: str) -> FieldError:
        return FieldError(f"rows.{self.name}.{column}", text)

    def _columns(self, given: Any) -> tuple[Cells, int, set[str]]:
        """Also the number of rows, and the columns that only some rows have."""
        if hasattr(given, "columns"):
            table = Table.from_frame(given, f"the rows of {self.name!r}")
            table = table.without([table.index]) if table.index else table
            return table.frame.to_dict(as_series=False), len(table), set()
        rows = [given] if isinstance(given, Mapping) else given
        if not (isinstance(rows, list | tuple) and all(isinstance(x, Mapping) for x in rows)):
            text = f"Give the rows of {self.name!r} as a data frame, or as a list of dicts."
            raise FieldError(f"rows.{self.name}", text)
        names = Counter(name for row in rows for name in row)
        columns = {str(name): [row.get(name) for row in rows] for name in names}
        return columns, len(rows), {str(k) for k, count in names.items() if count < len(rows)}

    def _cell(self, name: str, row: int, given: Any) -> Any:
        try:
            dtype = self.dtypes[name]
            cell = spelt(given, dtype, self.schema.columns.get(name))
            if isinstance(cell, str) and name in self.dates and not re.search("[0-9]", cell):
                raise ValueError("dates")
            if isinstance(given, list | dict) and name in self.keys and not dtype.is_nested():
                raise ValueError("single ids")
            # A fraction would turn a column of long ids into floats, which round them.
            if isinstance(cell, float) and dtype.is_integer() and name in self.keys:
                raise ValueError("whole numbers")
        except ValueError as error:
            raise self._misfit(name, row, given, str(error)) from None
        return cell

    def _misfit(self, name: str, row: int, given: Any, holds: str) -> FieldError:
        text = f"In row {row} of {self.name!r}, {name!r} is {str(given)[:40]!r}"
        return self.refusal(name, f"{text}, but that column holds {holds}.")

    def _strays(self, name: str, cells: list[Any]) -> list[int]:
        """The rows whose text is not the number or the date that the model expects."""
        if name not in self.counted or not is_text(self.dtypes[name]):
            return []
        plain, read = READERS[self.counted[name]]
        if all(cell is None or plain(cell) is not None for cell in cells):
            return []
        try:
            typed = typed_columns(replace(self.apart({name: cells}), types={name: RAW}))
        except InputError as error:
            raise self.refusal(name, str(error)) from None
        column = typed.to_series().alias("")
        return (is_filled(column) & read(column).is_null()).arg_true().to_list()

    def _tolerates(self, name: str) -> bool:
        """Whether the data has stray cells there too, as cancelled invoices such as C536379 are."""
        if name not in self._has_strays:
            cells = self.table.frame[name].unique().cast(pl.String).to_list()
            self._has_strays[name] = bool(self._strays(name, cells))
        return self._has_strays[name]

    def _series(self, name: str, cells: list[Any]) -> pl.Series:
        dtype: Any = self.dtypes[name]
        try:
            if dtype in (pl.Date, pl.Datetime):
                moments = pl.Series(name, cells, pl.Datetime("us"))
                days = dtype == pl.Date and not (moments.to_physical() % 86_400_000_000).sum()
                return moments.cast(dtype) if days or dtype != pl.Date else moments
            if dtype.is_numeric():
                whole = not any(isinstance(cell, float) for cell in cells)
                dtype = dtype if dtype.is_float() else pl.Int64 if whole else pl.Float64
            return pl.Series(name, cells, pl.String if is_text(dtype) else dtype)
        except (TypeError, ValueError, OverflowError, pl.exceptions.PolarsError) as error:
            text = f"The column {name!r} of {self.name!r} takes values of type {dtype}"
            raise self.refusal(name, f"{text}: {cause_of(error)}") from None


def dating(schema: TableSchema) -> list[str]:
    return [name for name, kind in schema.columns.items() if kind.kind == "date" and kind.unit]
