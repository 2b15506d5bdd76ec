"""What differs between databases when a table is written: types, names, locks and bulk loading."""

import io
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import polars as pl
import sqlalchemy as sa

from hopstack.io.databases.catalog import Catalog, Name, catalog_of
from hopstack.io.databases.columnar import stream_of
from hopstack.io.written import WRITTEN_AT
from hopstack.runtime.messages import InputError

_SECONDS_TO_WAIT = 600


@dataclass(frozen=True)
class Writer:
    """Standard SQL, within one transaction. A subclass has what its database does otherwise.

    Attributes:
        types: The SQL type for each type of polars. Any other is text.
        longest_name: In bytes.
    """

    catalog: Catalog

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
        return self.catalog.run(sql)

    def quoted(self, *names: str) -> str:
        return self.catalog.quoted(*names)

    def take_turn(self) -> None:
        """Wait for other runs that write here. A file is locked by its transaction."""

    def tidy(self, schema: str) -> None:
        """Drop what a killed run left."""

    def type_of(self, name: Name, column: str) -> str | None:
        """The type for a copy of a column, which is read as text."""
        return self.catalog.columns(name).get(column)

    def insert(self, name: Name, frame: pl.DataFrame) -> None:
        raise NotImplementedError

    def check_can_roll_back(self, name: Name) -> None:
        """Refuse a table that would keep half of a failed write."""

    def check_can_insert(self, name: Name, verb: str = "INSERT") -> None:
        self.run(f"{verb} INTO {self.quoted(*name)} ({WRITTEN_AT}) SELECT NULL WHERE 1 = 0")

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

    def _execute_many(self, insert: str, mark: str, frame: pl.DataFrame) -> None:
        """Times go as text, which is far quicker than making an object of each."""
        times = pl.col(pl.Datetime("us"), pl.Datetime("us", "UTC")).dt.to_string("%F %T%.f")
        rows = frame.with_columns(times, pl.col(pl.Date).cast(pl.String)).iter_rows()
        sql = f"{insert} VALUES ({', '.join([mark] * frame.width)})"
        self.catalog.driver.cursor().executemany(sql, rows)

    def _into(self, name: Name, frame: pl.DataFrame) -> str:
        return f"{self.quoted(*name)} ({', '.join(map(self.quoted, frame.columns))})"


class _Postgres(Writer):
    longest_name = 63
    ignores_case = False

    def take_turn(self) -> None:
        # A stricter level would hide the rows of the run that this one waited for.
        self.run("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
        self.run(f"SET LOCAL lock_timeout = '{_SECONDS_TO_WAIT}s'")
        self.run("SELECT pg_advisory_xact_lock(hashtext('hopstack'))")

    def insert(self, name: Name, frame: pl.DataFrame) -> None:
        binary = ("\\x" + pl.col(pl.Binary).bin.encode("hex")).name.keep()
        frame.with_columns(binary).write_csv(text := io.BytesIO(), include_header=False)
        sql = f"COPY {self._into(name, frame)} FROM STDIN (FORMAT csv, ENCODING 'UTF8')"
        with self.catalog.driver.cursor().copy(sql) as copy:
            copy.write(text.getbuffer())


class _MySql(Writer):
    """It commits whenever a table is made or dropped, so a new one is filled aside and renamed."""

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

    def tidy(self, schema: str) -> None:
        listing = """SELECT table_name FROM information_schema.tables
            WHERE table_schema = :schema AND table_name IN (:new, :old)"""
        for left in self.catalog.names(listing, schema=schema, new=self._NEW, old=self._OLD):
            self.run(f"DROP TABLE {self.quoted(schema, left)}")

    def insert(self, name: Name, frame: pl.DataFrame) -> None:
        self._execute_many(f"INSERT INTO {self._into(name, frame)}".replace("%", "%%"), "%s", frame)

    def check_can_roll_back(self, name: Name) -> None:
        listing = (
            "SELECT engine FROM information_schema.tables JOIN information_schema.engines USING "
            "(engine) WHERE table_schema = :schema AND table_name = :table AND transactions = 'NO'"
        )
        for engine in self.catalog.names(listing, **name._asdict()):
            raise InputError(
                f"Table {name.table!r} uses the engine {engine}, which cannot undo a failed "
                "write. Change its engine to InnoDB, or name another `table`."
            )

    def check_can_insert(self, name: Name, verb: str = "INSERT IGNORE") -> None:
        super().check_can_insert(name, verb)  # It would miss a NOT NULL column, even in no rows.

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
                self.tidy(name.schema)


class _Sqlite(Writer):
    # Of its own types, none holds the largest of these exactly.
    types: ClassVar = {**Writer.types, pl.UInt64: "TEXT"}

    def type_of(self, name: Name, column: str) -> str | None:
        """A declared type binds no cell here, so a cell is asked."""
        cell = self.run(f"SELECT max({self.quoted(column)}) FROM {self.quoted(*name)}").scalar()
        return "BLOB" if isinstance(cell, bytes) else None

    def insert(self, name: Name, frame: pl.DataFrame) -> None:
        frame = frame.with_columns(pl.col(pl.UInt64).cast(pl.String))
        self._execute_many(f"INSERT INTO {self._into(name, frame)}", "?", frame)


class _DuckDb(Writer):
    def insert(self, name: Name, frame: pl.DataFrame) -> None:
        self.catalog.driver.register("_hopstack_rows", stream_of(frame))
        self.run(f"INSERT INTO {self._into(name, frame)} SELECT * FROM _hopstack_rows")


_WRITERS = {"postgresql": _Postgres, "mysql": _MySql, "sqlite": _Sqlite, "duckdb": _DuckDb}


def writer_for(connection: sa.Connection) -> Writer:
    if (kind := _WRITERS.get(connection.dialect.name)) is None:
        raise InputError(
            f"Tables are written to PostgreSQL, MySQL, MariaDB, SQLite and DuckDB, and not to "
            f"{connection.dialect.name}. Give `out` a .parquet or .csv file, and load that."
        )
    return kind(catalog_of(connection))
