"""PostgreSQL and DuckDB, whose drivers give whole columns, without an object for each cell."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from types import SimpleNamespace
from typing import Any, ClassVar

import polars as pl
import sqlalchemy as sa

from hopstack.io.databases.reader import Column, Reader, standard_sql
from hopstack.runtime.messages import InputError, listed


def stream_of(table: Any) -> Any:
    """Keeps polars and DuckDB from taking a table by way of pyarrow, which may not be there."""
    return SimpleNamespace(__arrow_c_stream__=lambda *_, **__: table.__arrow_c_stream__())


class _Columnar(Reader, ABC):
    casts: ClassVar = {
        r"u?(tinyint|smallint|integer|bigint)|real|float|double( precision)?|boolean": "{0}",
        r"text|varchar|bytea|blob": "{0}",
        # A longer one may hold ids, as those from Oracle do, so it comes as text.
        r"(numeric|decimal)\(1?\d,[1-9]\d*\)": "{0}::float8",
        r"money": "{0}::numeric::float8",
        r"timestamp_ns": "CASE WHEN isfinite({0}) THEN {0} END",
        r"(date|timestamp(_\w+|\(\d\))?)( with.* zone)?": (
            "CASE WHEN {0} BETWEEN '0001-01-01' AND '9999-12-31 23:59:59.999999' THEN {0} END"
        ),
        r"(time|interval)\b[^[]*": "extract(epoch FROM {0})::float8",
        r"(u?(tinyint|smallint|integer)|bigint)\[\d*\]": "{0}::int8[]",
        r"(real|float|double|numeric|decimal)\b[^[]*\[\d*\]": "{0}::float8[]",
        r"(struct|map|union)\(.*|.*\]\[\d*\]": "to_json({0})::text",
        r".*\[\d*\]": "{0}::text[]",
        r".*": "{0}::text",
    }

    def ordered(self, query: sa.Select, table: str, primary: Sequence[Column]) -> sa.Select:
        return query  # Both read a table as it is stored.

    def run(self, query: sa.Select) -> list[pl.Series]:
        try:
            return pl.DataFrame(stream_of(self.result_of(standard_sql(query)))).get_columns()
        except pl.exceptions.ComputeError as error:  # The driver failed, part of the way through.
            raise sa.exc.SQLAlchemyError(str(error)) from None

    def chunks(
        self, query: sa.Select, table: str, rows: int, count: int
    ) -> Iterator[list[pl.Series]]:
        """By ranges of the rows' places, each of which the database reads alone."""
        place, marks = self.places(table, count)
        for start, stop in pairwise([None, *marks, None]):
            ends = [f"{place} >= {start}"] * bool(start) + [f"{place} < {stop}"] * bool(stop)
            yield self.run(query.where(*map(sa.text, ends)))

    @abstractmethod
    def places(self, table: str, count: int) -> tuple[str, list[str]]:
        """The SQL for where a row is stored, and the values that cut that into so many ranges."""

    @abstractmethod
    def result_of(self, sql: str) -> Any:
        """Something that gives a stream of Arrow's batches."""


class Postgres(_Columnar):
    """All rows come through ADBC, in one transaction on a connection of its own."""

    moves_rows = True
    # A snapshot does not hold against TRUNCATE, or a table that takes another's name.
    _REPLACED = """
        SELECT relation::regclass::text FROM pg_locks LEFT JOIN pg_class c ON c.oid = relation
        WHERE pid = pg_backend_pid() AND pg_get_indexdef(relation) IS NULL AND locktype = 'relation'
        AND (c.oid IS NULL OR relfilenode NOT IN (0, pg_relation_filenode(relation)))"""
    # Of its largest partition, if it has any.
    _PAGES = """
        SELECT max(pg_relation_size(oid)) / current_setting('block_size')::int FROM pg_class
        WHERE oid = to_regclass(:table)
        OR oid IN (SELECT relid FROM pg_partition_tree(to_regclass(:table)))"""

    def run(self, query: sa.Select) -> list[pl.Series]:
        found = super().run(query)
        if replaced := [*pl.DataFrame(stream_of(self.result_of(self._REPLACED))).to_series()]:
            raise InputError(
                f"Another program emptied or replaced {listed(replaced)} while {self.name} was "
                "being read. Try again when it has finished."
            )
        return found

    def places(self, table: str, count: int) -> tuple[str, list[str]]:
        pages = self.catalog.ask(self._PAGES, table=self.catalog.quoted(self.schema, table))[0][0]
        return "ctid", [f"'({pages * k // count},0)'" for k in range(1, count)]

    def result_of(self, sql: str) -> Any:
        self._statement.set_sql_query(sql)
        return self._statement.execute_query()[0]

    @cached_property
    def _statement(self) -> Any:
        from adbc_driver_manager import AdbcConnection, AdbcStatement
        from adbc_driver_postgresql import connect  # type: ignore[import-untyped]
        from psycopg.conninfo import make_conninfo

        first, enter = self.catalog.connection, self.stack.enter_context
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
    def places(self, table: str, count: int) -> tuple[str, list[str]]:
        last: sa.Select = sa.select(sa.literal_column("max(rowid)")).select_from(self.table(table))
        rows = self.run(last)[0].item() or 0
        return "rowid", [str(rows * k // count) for k in range(1, count)]

    def result_of(self, sql: str) -> Any:
        self.catalog.driver.execute("SET SESSION TimeZone = 'UTC'")
        return self.catalog.driver.sql(sql)
