"""How any SQL database is listed and read, and what is particular to SQLite."""

import re
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import polars as pl
import sqlalchemy as sa

from hopstack.io.databases.cells import Cells
from hopstack.io.files import File
from hopstack.runtime.messages import muted_notes
from hopstack.schema.keys import Key
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule

_ROWS_AT_ONCE = 20_000
_AS_DECLARED = Rule.CELLS_AS_THE_DATABASE_HAS_THEM


class Column(NamedTuple):
    """As the database has it, with the `type` in lower case. `of` is an alias of its table."""

    name: str
    type: str
    of: str | None = None


@dataclass(eq=False)
class Reader:
    """By SQLAlchemy's reflection, and the driver's rows.

    Attributes:
        name: What messages call the database.
        stack: Closes whatever else it opens.
        casts: For each pattern of types, the SQL that gives such a column in a form that we read.
        moves_rows: Whether a row that is updated goes to another place in its table.
    """

    connection: sa.Connection
    schema: str | None
    name: str
    roles: Roles
    stack: ExitStack

    casts: ClassVar[dict[str, str]] = {"bit": "{0} + 0", ".*": "{0}"}
    moves_rows: ClassVar[bool] = False

    @cached_property
    def inspector(self) -> sa.Inspector:
        return sa.inspect(self.connection)

    def usual_schema(self) -> str | None:
        return self.inspector.default_schema_name

    def schemas(self) -> list[str]:
        return [name for name in self.inspector.get_schema_names() if name != "information_schema"]

    def tables(self) -> list[str]:
        return self.inspector.get_table_names(self.schema)

    def views(self) -> list[str]:
        return self.inspector.get_view_names(self.schema)

    def may_read(self, table: str) -> bool:
        return True

    def columns(self, table: str) -> list[Column]:
        found = self.inspector.get_columns(table, self.schema)
        return [Column(each["name"], self.name_of(each["type"])) for each in found]

    def name_of(self, kind: Any) -> str:
        is_flag = getattr(kind, "display_width", None) == 1  # MySQL's BOOLEAN is TINYINT(1).
        return "boolean" if is_flag else type(kind).__name__.lower()

    def is_binary(self, column: Column) -> bool:
        return bool(
            re.match(r"(bytea|\w*blob|\w*binary|geometry|geography|tsvector)\b", column.type)
        )

    def primary_keys(self, tables: list[str]) -> dict[str, tuple[str, ...]]:
        found = self.inspector.get_multi_pk_constraint(self.schema, filter_names=tables)
        return {name: tuple(key["constrained_columns"]) for (_, name), key in found.items()}

    def foreign_keys(self, tables: list[str]) -> list[Key]:
        """A target in another schema is called SCHEMA.TABLE."""

        def aim(key: Any) -> str:
            beside = key["referred_schema"] in (None, self.schema)
            return f"{key['referred_schema']}." * (not beside) + key["referred_table"]

        found = self.inspector.get_multi_foreign_keys(
            self.schema, filter_names=tables, postgresql_ignore_search_path=True
        )
        return [
            Key(name, tuple(key["constrained_columns"]), aim(key), tuple(key["referred_columns"]))
            for (_, name), keys in found.items()
            for key in keys
        ]

    def count(self, table: str) -> int:
        """Its rows, roughly."""
        return self.run(sa.select(sa.func.count()).select_from(self.table(table)))[0].item()

    def table(self, name: str) -> sa.TableClause:
        return sa.table(
            sa.quoted_name(name, True), schema=sa.quoted_name.construct(self.schema, True)
        )

    def bare(self, column: Column) -> sa.ColumnClause:
        marks = self.connection.dialect.identifier_preparer
        inner = column.name.replace(marks.final_quote, 2 * marks.final_quote)
        quoted = f"{marks.initial_quote}{inner}{marks.final_quote}"
        return sa.literal_column(f"{column.of}.{quoted}" if column.of else quoted)

    def readable(self, column: Column) -> sa.ColumnClause:
        cast = next(
            sql for types, sql in self.casts.items() if re.fullmatch(types, column.type, re.S)
        )
        return sa.literal_column(cast.format(self.bare(column).name))

    def ordered(self, query: sa.Select, table: str, primary: Sequence[Column]) -> sa.Select:
        """As the table is stored, and not as some index that happens to have its columns."""
        return query.order_by(*map(self.bare, primary))

    def run(self, query: sa.Select) -> list[pl.Series]:
        columns = [Cells() for _ in query.selected_columns]
        with self.connection.execute(query, execution_options={"stream_results": True}) as result:
            for rows in result.partitions(_ROWS_AT_ONCE):
                for column, cells in zip(columns, zip(*rows, strict=True), strict=True):
                    column.add(cells)
        return [column.column() for column in columns]

    def ask(self, sql: str, **values: Any) -> Sequence[Any]:
        """Of the catalogue, with `:schema` bound."""
        return self.connection.execute(sa.text(sql), {"schema": self.schema} | values).all()

    def names(self, sql: str, **values: Any) -> list[str]:
        return [name for (name,) in self.ask(sql, **values)]


class Sqlite(Reader):
    _warned = False

    def usual_schema(self) -> str:
        return "main"

    def tables(self) -> list[str]:
        """Without virtual ones, such as an index of text, and those that hold them."""
        found = self.names("SELECT name FROM pragma_table_list WHERE type = 'table'")
        return [name for name in found if not name.startswith("sqlite_")]

    def name_of(self, kind: Any) -> str:
        return super().name_of(kind) if self.roles.follows(_AS_DECLARED) else ""

    def is_binary(self, column: Column) -> bool:
        return False  # A column's type promises nothing, so only its cells can show that.

    def ordered(self, query: sa.Select, table: str, primary: Sequence[Column]) -> sa.Select:
        numbered = "SELECT name FROM pragma_table_list(:table) WHERE type = 'table' AND NOT wr"
        by = [Column("_rowid_", "integer")] if self.names(numbered, table=table) else primary
        return super().ordered(query, table, by)

    def run(self, query: sa.Select) -> list[pl.Series]:
        driver: Any = self.connection.connection.driver_connection
        driver.text_factory = self._decoded
        return super().run(query)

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
