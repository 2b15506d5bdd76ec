"""What differs between databases when a table is written: types, names, locks and bulk loading."""

import io
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple

import polars as pl
import sqlalchemy as sa

from hopstack.runtime.messages import InputError

_SECONDS_TO_WAIT = 600


class Name(NamedTuple):
    schema: str
    table: str


@dataclass(frozen=True)
class Writer:
    """Standard SQL, within one transaction. A subclass has what its database does otherwise.

    Attributes:
        types: The SQL type for each type of polars. Any other is text.
        longest_name: In bytes.
    """

    connection: sa.Connection

    quote_mark: ClassVar[str] = '"'
    longest_name: ClassVar[int] = 1000
    not_in_names: ClassVar[str] = r"\x00"
    ignores_case: ClassVar[bool] = True
    types: ClassVar[Mapping[Any, str]] = {
        pl.Boolean: "BOOLEAN",
        pl.Int64: "BIGINT",
        pl.UInt64: "NUMERIC(20)",
        pl.Float64: "DOUBLE PRECISION",
        pl.Date: "DATE",
        pl.Datetime("us"): "TIMESTAMP",
        pl.Datetime("us", "UTC"): "TIMESTAMP WITH TIME ZONE",
    }

    def run(self, sql: str) -> Any:
        return self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True})

    def quoted(self, *names: str) -> str:
        mark = self.quote_mark
        return ".".join(mark + name.replace(mark, 2 * mark) + mark for name in names)

    def listed(self, columns: Iterable[str]) -> str:
        return ", ".join(map(self.quoted, columns))

    def take_turn(self) -> None:
        """Wait for other runs that write here. A file is locked by its transaction."""

    def schemas(self) -> list[str]:
        """The default one first."""
        inspector = sa.inspect(self.connection)
        return [*filter(None, [inspector.default_schema_name]), *inspector.get_schema_names()]

    def tables(self, schema: str) -> list[str]:
        return sa.inspect(self.connection).get_table_names(schema)

    def views(self, schema: str) -> list[str]:
        return sa.inspect(self.connection).get_view_names(schema)

    def columns(self, name: Name) -> dict[str, str]:
        """With their SQL types."""
        raise NotImplementedError

    def type_of(self, name: Name, column: str) -> str | None:
        """The type for a copy of a column, which is read as text."""
        return self.columns(name).get(column)

    def insert(self, name: Name, frame: pl.DataFrame) -> None:
        raise NotImplementedError

    def check_can_roll_back(self, name: Name) -> None:
        """Refuse a table that would keep half of a failed write."""

    def check_can_create(self, name: Name) -> None:
        self.create(name, {"id": "BIGINT"})
        self.run(f"DROP TABLE {self.quoted(*name)}")

    def create(self, name: Name, types: Mapping[str, str], options: str = "") -> None:
        columns = ", ".join(f"{self.quoted(column)} {kind}" for column, kind in types.items())
        self.run(f"CREATE TABLE {self.quoted(*name)} ({columns}){options}")

    def fill(self, name: Name, frames: Iterable[pl.DataFrame]) -> None:
        for frame in frames:
            if frame.height:
                self.insert(name, frame)

    def make_anew(
        self, name: Name, types: Mapping[str, str], frames: Iterable[pl.DataFrame], exists: bool
    ) -> None:
        if exists:
            self.run(f"DROP TABLE {self.quoted(*name)}")
        self.create(name, types)
        self.fill(name, frames)

    def _ask(self, sql: str, **values: Any) -> Any:
        return self.connection.execute(sa.text(sql), values).all()

    def _execute_many(self, insert: str, mark: str, frame: pl.DataFrame) -> None:
        """Times go as text, which is far quicker than making an object of each."""
        times = pl.col(pl.Datetime("us"), pl.Datetime("us", "UTC")).dt.to_string("%F %T%.f")
        rows = frame.with_columns(times, pl.col(pl.Date).cast(pl.String)).iter_rows()
        sql = f"{insert} VALUES ({', '.join([mark] * frame.width)})"
        self._driver.cursor().executemany(sql, rows)

    def _into(self, name: Name, frame: pl.DataFrame) -> str:
        return f"{self.quoted(*name)} ({self.listed(frame.columns)})"

    @property
    def _driver(self) -> Any:
        return self.connection.connection.driver_connection


class _Postgres(Writer):
    longest_name = 63
    ignores_case = False

    def take_turn(self) -> None:
        self.run(f"SET LOCAL lock_timeout = '{_SECONDS_TO_WAIT}s'")
        self.run("SELECT pg_advisory_xact_lock(hashtext('hopstack'))")

    def views(self, schema: str) -> list[str]:
        stored = sa.inspect(self.connection).get_materialized_view_names(schema)
        return [*super().views(schema), *stored]

    def columns(self, name: Name) -> dict[str, str]:
        listing = (
            "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = "
            "to_regclass(:name) AND attnum > 0 AND NOT attisdropped ORDER BY attnum"
        )
        return dict(self._ask(listing, name=self.quoted(*name)))

    def insert(self, name: Name, frame: pl.DataFrame) -> None:
        binary = ("\\x" + pl.col(pl.Binary).bin.encode("hex")).name.keep()
        frame.with_columns(binary).write_csv(text := io.BytesIO(), include_header=False)
        sql = f"COPY {self._into(name, frame)} FROM STDIN (FORMAT csv, ENCODING 'UTF8')"
        with self._driver.cursor().copy(sql) as copy:
            copy.write(text.getbuffer())


class _MySql(Writer):
    """It commits whenever a table is made or dropped, so a new one is filled aside and renamed."""

    quote_mark = "`"
    longest_name = 64
    not_in_names = r"[\x00\U00010000-\U0010ffff]|\s$"
    types: ClassVar = {
        **Writer.types,
        pl.Datetime("us"): "DATETIME(6)",
        pl.Datetime("us", "UTC"): "DATETIME(6)",
    }
    _NEW, _OLD = "_hopstack_new", "_hopstack_old"

    def take_turn(self) -> None:
        self.run("SET sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION'")  # Never cut a value.
        self.run(f"SET lock_wait_timeout = {_SECONDS_TO_WAIT}")
        if not self.run(f"SELECT GET_LOCK('hopstack', {_SECONDS_TO_WAIT})").scalar():
            raise InputError("Another run is writing to the database. Try again after it.")

    def tables(self, schema: str) -> list[str]:
        """Those that a killed run left are dropped."""
        found = super().tables(schema)
        for left in {self._NEW, self._OLD}.intersection(found):
            self.run(f"DROP TABLE {self.quoted(schema, left)}")
            found.remove(left)
        return found

    def columns(self, name: Name) -> dict[str, str]:
        rows = self.run(f"SHOW FULL COLUMNS FROM {self.quoted(*name)}")
        return {row[0]: row[1] + (f" COLLATE {row[2]}" if row[2] else "") for row in rows}

    def insert(self, name: Name, frame: pl.DataFrame) -> None:
        self._execute_many(f"INSERT INTO {self._into(name, frame)}".replace("%", "%%"), "%s", frame)

    def check_can_roll_back(self, name: Name) -> None:
        listing = (
            "SELECT engine FROM information_schema.tables JOIN information_schema.engines USING "
            "(engine) WHERE table_schema = :schema AND table_name = :table AND transactions = 'NO'"
        )
        for (engine,) in self._ask(listing, **name._asdict()):
            raise InputError(
                f"Table {name.table!r} is kept by {engine}, which cannot undo a failed write. "
                "Change its engine to InnoDB, or name another `table`."
            )

    def check_can_create(self, name: Name) -> None:
        super().check_can_create(name._replace(table=self._NEW))

    def make_anew(
        self, name: Name, types: Mapping[str, str], frames: Iterable[pl.DataFrame], exists: bool
    ) -> None:
        new, old = name._replace(table=self._NEW), self.quoted(name.schema, self._OLD)
        self.create(new, types, " ENGINE = InnoDB CHARACTER SET utf8mb4")
        try:
            self.fill(new, frames)
            aside = f"{self.quoted(*name)} TO {old}, " * exists
            self.run(f"RENAME TABLE {aside}{self.quoted(*new)} TO {self.quoted(*name)}")
        finally:
            with suppress(sa.exc.SQLAlchemyError):  # If the connection is lost, the next run will.
                self.tables(name.schema)


class _Sqlite(Writer):
    # Of its own types, none holds the largest of these exactly.
    types: ClassVar = {**Writer.types, pl.UInt64: "TEXT"}

    def columns(self, name: Name) -> dict[str, str]:
        return dict(self._ask("SELECT name, type FROM pragma_table_info(:of)", of=name.table))

    def type_of(self, name: Name, column: str) -> str | None:
        """A declared type binds no cell here, so a cell is asked."""
        cell = self.run(f"SELECT max({self.quoted(column)}) FROM {self.quoted(*name)}").scalar()
        return "BLOB" if isinstance(cell, bytes) else None

    def insert(self, name: Name, frame: pl.DataFrame) -> None:
        frame = frame.with_columns(pl.col(pl.UInt64).cast(pl.String))
        self._execute_many(f"INSERT INTO {self._into(name, frame)}", "?", frame)


class _DuckDb(Writer):
    """SQLAlchemy's dialect for it cannot inspect a recent version."""

    def schemas(self) -> list[str]:
        listing = (
            "SELECT schema_name FROM duckdb_schemas() WHERE database_name = current_database()"
        )
        return ["main", *self.run(listing).scalars()]

    def tables(self, schema: str) -> list[str]:
        return self._listing("table_name", "duckdb_tables", schema)

    def views(self, schema: str) -> list[str]:
        return self._listing("view_name", "duckdb_views", schema)

    def columns(self, name: Name) -> dict[str, str]:
        return {row[0]: row[1] for row in self.run(f"DESCRIBE {self.quoted(*name)}")}

    def insert(self, name: Name, frame: pl.DataFrame) -> None:
        # Given the frame itself, DuckDB would import pyarrow.
        stream = SimpleNamespace(__arrow_c_stream__=frame.__arrow_c_stream__)
        self._driver.register("_hopstack_rows", stream)
        self.run(f"INSERT INTO {self._into(name, frame)} SELECT * FROM _hopstack_rows")

    def _listing(self, column: str, function: str, schema: str) -> list[str]:
        where = "database_name = current_database() AND schema_name = :schema"
        rows = self._ask(f"SELECT {column} FROM {function}() WHERE {where}", schema=schema)
        return [name for (name,) in rows]


_WRITERS = {"postgresql": _Postgres, "mysql": _MySql, "sqlite": _Sqlite, "duckdb": _DuckDb}


def writer_for(connection: sa.Connection) -> Writer:
    if (kind := _WRITERS.get(connection.dialect.name)) is None:
        raise InputError(
            f"Tables are written to PostgreSQL, MySQL, MariaDB, SQLite and DuckDB, and not to "
            f"{connection.dialect.name}. Give `out` a .parquet or .csv file, and load that."
        )
    return kind(connection)
