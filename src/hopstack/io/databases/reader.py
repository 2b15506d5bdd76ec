"""How rows are read from any SQL database, and what is particular to MySQL and SQLite."""

import re
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, ClassVar, NamedTuple

import polars as pl
import sqlalchemy as sa

from hopstack.io.databases.catalog import Catalog, Name
from hopstack.io.databases.cells import Cells
from hopstack.io.files import File
from hopstack.runtime.messages import muted_notes
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule

# More rows at once are slower, as they no longer fit in the processor's cache.
_ROWS_AT_ONCE = 2000
_BINARY = r"(bytea|\w*blob|\w*binary|geometry|geography|tsvector)\b"
_AS_DECLARED = Rule.CELLS_AS_THE_DATABASE_HAS_THEM


class Column(NamedTuple):
    """As the database has it, with the `type` in lower case. `of` is an alias of its table."""

    name: str
    type: str
    of: str | None = None


@dataclass(eq=False)
class Reader:
    """Of one schema, by the driver's rows.

    Attributes:
        name: What messages call the database.
        stack: Closes whatever else it opens.
        casts: For each pattern of types, the SQL that gives such a column in a form that we read.
        moves_rows: Whether a row that is updated goes to another place in its table.
    """

    catalog: Catalog
    schema: str
    name: str
    roles: Roles
    stack: ExitStack

    casts: ClassVar[dict[str, str]] = {}
    moves_rows: ClassVar[bool] = False

    def columns(self, table: str) -> list[Column]:
        found = self.catalog.columns(Name(self.schema, table))
        return [Column(name, kind.lower()) for name, kind in found.items()]

    def is_binary(self, column: Column) -> bool:
        return bool(re.match(_BINARY, column.type))

    def count(self, table: str) -> int:
        """Its rows, roughly."""
        query = sa.select(sa.func.count()).select_from(self.table(table))
        return self.catalog.estimated_rows(Name(self.schema, table)) or self.run(query)[0].item()

    def table(self, name: str) -> sa.TableClause:
        return sa.table(sa.quoted_name(name, True), schema=sa.quoted_name(self.schema, True))

    def bare(self, column: Column) -> sa.ColumnClause:
        return sa.literal_column(self.catalog.quoted(*filter(None, [column.of]), column.name))

    def readable(self, column: Column) -> sa.ColumnClause:
        casts = (sql for types, sql in self.casts.items() if re.fullmatch(types, column.type, re.S))
        return sa.literal_column(next(casts, "{0}").format(self.bare(column).name))

    def ordered(self, query: sa.Select, table: str, primary: Sequence[Column]) -> sa.Select:
        """As the table is stored, and not as some index that happens to have its columns."""
        return query.order_by(*map(self.bare, primary))

    def run(self, query: sa.Select) -> list[pl.Series]:
        return _columns(query, self.batches(query))

    def chunks(
        self, query: sa.Select, table: str, rows: int, count: int
    ) -> Iterator[list[pl.Series]]:
        """All of a table, in about `count` chunks of so many `rows`."""
        batches = self.batches(query)
        for first in batches:
            yield _columns(query, chain([first], islice(batches, rows // _ROWS_AT_ONCE)))

    def batches(self, query: sa.Select) -> Iterator[Sequence[Any]]:
        streamed = {"stream_results": True}
        with self.catalog.connection.execute(query, execution_options=streamed) as result:
            yield from result.partitions(_ROWS_AT_ONCE)


class MySql(Reader):
    casts: ClassVar = {
        r"bit\b.*": "{0} + 0",
        r"float\b.*": "{0} + 0e0",  # By itself it comes with only six digits.
        r"(date|datetime|timestamp)\b.*": "CASE WHEN month({0}) AND day({0}) THEN {0} END",
    }


class Sqlite(Reader):
    _warned = False

    def columns(self, table: str) -> list[Column]:
        found = super().columns(table)
        return found if self.roles.follows(_AS_DECLARED) else [Column(k.name, "") for k in found]

    def is_binary(self, column: Column) -> bool:
        return False  # A column's type promises nothing, so only its cells can show that.

    def ordered(self, query: sa.Select, table: str, primary: Sequence[Column]) -> sa.Select:
        numbered = "SELECT name FROM pragma_table_list(:table) WHERE type = 'table' AND NOT wr"
        by = [Column("_rowid_", "integer")] if self.catalog.ask(numbered, table=table) else primary
        return super().ordered(query, table, by)

    def run(self, query: sa.Select) -> list[pl.Series]:
        try:
            return super().run(query)
        except sqlite3.OperationalError as error:
            if not str(error).startswith("Could not decode"):
                raise
        self.catalog.driver.text_factory = self._decoded  # Which is slow, so it waits for a need.
        return super().run(query)

    def chunks(
        self, query: sa.Select, table: str, rows: int, count: int
    ) -> Iterator[list[pl.Series]]:
        self.catalog.driver.text_factory = self._decoded  # They cannot be read a second time.
        return super().chunks(query, table, rows, count)

    def batches(self, query: sa.Select) -> Iterator[Sequence[Any]]:
        """SQLAlchemy's own object for each row would slow it."""
        cursor = self.catalog.driver.execute(standard_sql(query))
        while rows := cursor.fetchmany(_ROWS_AT_ONCE):
            yield rows

    def _decoded(self, data: bytes) -> str:
        """SQLite keeps any bytes that it is given as text. They are decoded as a file's are."""
        try:
            return data.decode()
        except UnicodeDecodeError:
            if not self.roles.follows(_AS_DECLARED):
                return data.decode(errors="replace")
        with muted_notes() if self._warned else nullcontext():
            self._warned = True
            return File(self.name, "", data, self.roles.encoding).utf8().decode()


def _columns(query: sa.Select, batches: Iterable[Sequence[Any]]) -> list[pl.Series]:
    columns = [Cells() for _ in query.selected_columns]
    for rows in batches:
        for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
            column.add(cells)
    return [column.column() for column in columns]


def standard_sql(query: sa.Select) -> str:
    return str(query.compile(compile_kwargs={"literal_binds": True}))
