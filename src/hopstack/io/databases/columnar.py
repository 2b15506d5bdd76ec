"""PostgreSQL and DuckDB, whose drivers give whole columns, without an object for each cell."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import polars as pl
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql

from hopstack.io.databases.reader import Column, Reader
from hopstack.schema.keys import Key


@dataclass(frozen=True)
class _Stream:
    """Keeps polars from taking a driver's result by way of pyarrow, which may not be there."""

    result: Any

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.result.__arrow_c_stream__()


class _Columnar(Reader, ABC):
    casts: ClassVar = {
        r"u?(tinyint|smallint|integer|bigint)|real|float|double( precision)?|boolean": "{0}",
        r"text|varchar|bytea|blob": "{0}",
        r"(numeric|decimal)\(\d+,[1-9]\d*\)": "{0}::float8",
        r"money": "{0}::numeric::float8",
        r"(date|timestamp(_\w+|\(\d\))?)( with.* zone)?": "CASE WHEN isfinite({0}) THEN {0} END",
        r"(time|interval)\b[^[]*": "extract(epoch FROM {0})::float8",
        r"(tinyint|smallint|integer|bigint)\[\d*\]": "{0}::int8[]",
        r"(real|float|double|numeric|decimal)\b[^[]*\[\d*\]": "{0}::float8[]",
        r"(struct|map|union)\(.*|.*\]\[\d*\]": "to_json({0})::text",
        r".*\[\d*\]": "{0}::text[]",
        r".*": "{0}::text",
    }

    def ordered(self, query: sa.Select, table: str, primary: Sequence[Column]) -> sa.Select:
        return query  # Both read a table as it is stored.

    def run(self, query: sa.Select) -> list[pl.Series]:
        dialect = postgresql.dialect(paramstyle="named")
        sql = str(query.compile(dialect=dialect, compile_kwargs={"literal_binds": True}))
        try:
            return pl.DataFrame(_Stream(self.result_of(sql))).get_columns()
        except pl.exceptions.ComputeError as error:  # The driver failed, part of the way through.
            raise sa.exc.SQLAlchemyError(str(error)) from None

    @abstractmethod
    def result_of(self, sql: str) -> Any:
        """Something that gives a stream of Arrow's batches."""


class Postgres(_Columnar):
    """All rows come through ADBC, in one transaction on a connection of its own."""

    moves_rows = True
    _TABLE = "CAST(quote_ident(:schema) || '.' || quote_ident(:table) AS regclass)"
    _LISTING = """SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
        WHERE nspname = :schema AND relkind IN"""

    def tables(self) -> list[str]:
        return self.names(f"{self._LISTING} ('r', 'p') AND NOT relispartition")

    def views(self) -> list[str]:
        """A partition is one too, since its rows are another table's."""
        partitions = self.names(f"{self._LISTING} ('r', 'p') AND relispartition")
        return self.names(f"{self._LISTING} ('v', 'm', 'f')") + partitions

    def may_read(self, table: str) -> bool:
        return self.ask(f"SELECT has_table_privilege({self._TABLE}, 'SELECT')", table=table)[0][0]

    def columns(self, table: str) -> list[Column]:
        """A domain counts as its base type. A type of the user's own could be called anything."""
        listing = f"""
            SELECT attname, CASE WHEN typtype = 'd' THEN format_type(typbasetype, typtypmod)
                WHEN typtype IN ('c', 'e') THEN 'other' ELSE format_type(atttypid, atttypmod) END
            FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
            WHERE attrelid = {self._TABLE} AND attnum > 0 ORDER BY attnum"""
        return [Column(*row) for row in self.ask(listing, table=table)]

    def count(self, table: str) -> int:
        listing = f"SELECT reltuples FROM pg_class WHERE oid = {self._TABLE}"
        [(estimate,)] = self.ask(listing, table=table)
        return int(estimate) if estimate > 0 else super().count(table)

    def result_of(self, sql: str) -> Any:
        self._statement.set_sql_query(sql)
        return self._statement.execute_query()[0]

    @cached_property
    def _statement(self) -> Any:
        from adbc_driver_manager import AdbcConnection, AdbcStatement
        from adbc_driver_postgresql import connect  # type: ignore[import-untyped]
        from psycopg.conninfo import make_conninfo

        first, enter = self.connection, self.stack.enter_context
        first.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        told = first.dialect.create_connect_args(first.engine.url)[1]
        place = make_conninfo(**{k: str(v) for k, v in told.items() if isinstance(v, str | int)})
        statement = enter(AdbcStatement(enter(AdbcConnection(enter(connect(place))))))
        for sql in (
            "BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY",
            "SET LOCAL idle_in_transaction_session_timeout = 0",
            "SET LOCAL TIME ZONE 'UTC'",
            # Each of these could give the rows in another order at each read.
            "SET LOCAL synchronize_seqscans = off",
            "SET LOCAL max_parallel_workers_per_gather = 0",
            "SET LOCAL enable_indexonlyscan = off",
        ):
            statement.set_sql_query(sql)
            statement.execute_update()
        return statement


class DuckDb(_Columnar):
    """Its dialect reflects by PostgreSQL's catalogue, which DuckDB has only in part."""

    _OURS = "WHERE database_name = current_database()"
    _HERE = f"{_OURS} AND schema_name = :schema"

    def usual_schema(self) -> str:
        return "main"

    def schemas(self) -> list[str]:
        return self.names(f"SELECT schema_name FROM duckdb_schemas() {self._OURS}")

    def tables(self) -> list[str]:
        return self.names(f"SELECT table_name FROM duckdb_tables {self._HERE}")

    def views(self) -> list[str]:
        return self.names(f"SELECT view_name FROM duckdb_views {self._HERE}")

    def columns(self, table: str) -> list[Column]:
        listing = f"""SELECT column_name, lower(data_type) FROM duckdb_columns() {self._HERE}
            AND table_name = :table ORDER BY column_index"""
        return [Column(*row) for row in self.ask(listing, table=table)]

    def primary_keys(self, tables: list[str]) -> dict[str, tuple[str, ...]]:
        return {key.table: key.columns for key in self._keys("PRIMARY KEY", tables)}

    def foreign_keys(self, tables: list[str]) -> list[Key]:
        return self._keys("FOREIGN KEY", tables)

    def result_of(self, sql: str) -> Any:
        driver: Any = self.connection.connection.driver_connection
        driver.execute("SET SESSION TimeZone = 'UTC'")
        return driver.sql(sql)

    def _keys(self, kind: str, tables: list[str]) -> list[Key]:
        listing = f"""
            SELECT table_name, constraint_column_names, referenced_table, referenced_column_names
            FROM duckdb_constraints() {self._HERE} AND constraint_type = :kind"""
        found = self.ask(listing, kind=kind)
        return [Key(k, (*ours,), aim, (*theirs,)) for k, ours, aim, theirs in found if k in tables]
