"""A SQL database at one moment: its tables, their declared keys, and their rows on request."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl
import sqlalchemy as sa

from hopstack.io.chunks import CELLS_IN_A_CHUNK
from hopstack.io.databases.catalog import Name, among, catalog_of
from hopstack.io.databases.cells import finished
from hopstack.io.databases.columnar import DuckDb, Postgres
from hopstack.io.databases.connection import refusals, transaction
from hopstack.io.databases.reader import Column, MySql, Reader, Sqlite
from hopstack.io.databases.request import Request, outline_of
from hopstack.runtime.messages import note, unknown_name
from hopstack.runtime.urls import Url
from hopstack.schema.cells import as_text
from hopstack.schema.key_names import is_like_an_id
from hopstack.schema.keys import Database, Key
from hopstack.schema.large_table import InHand, LargeTable, cells_in_a_row, large
from hopstack.schema.table import Table

_READERS = {"sqlite": Sqlite, "postgresql": Postgres, "mysql": MySql, "duckdb": DuckDb}
_FIRST_ROWS = 50_000


@contextmanager
def snapshot_of(address: Url | Path, schema: str | None, request: Request) -> Iterator["Snapshot"]:
    with transaction(address) as connection, ExitStack() as stack, warnings.catch_warnings():
        warnings.simplefilter("ignore", sa.exc.SAWarning)  # Of types that reflection does not know.
        catalog = catalog_of(connection)
        found = among(schema, catalog.schemas()) if schema else catalog.usual_schema()
        if schema and not found:
            raise unknown_name(f"schema in {address} called", schema, catalog.schemas())
        kind = _READERS.get(connection.dialect.name, Reader)
        yield Snapshot(kind(catalog, found or "", str(address), request.roles, stack), request)


@dataclass(eq=False)
class Snapshot:
    """`columns` are those of each table whose outline was asked for, by our names for them."""

    reader: Reader
    request: Request
    columns: dict[str, dict[str, Column]] = field(default_factory=dict)
    _counts: dict[str, int] = field(default_factory=dict)

    @cached_property
    def tables(self) -> list[str]:
        return self.reader.catalog.tables(self.reader.schema) if self.reader.schema else []

    @cached_property
    def views(self) -> list[str]:
        return self.reader.catalog.views(self.reader.schema) if self.reader.schema else []

    def may_read(self, name: str) -> bool:
        return self.reader.catalog.may_read(Name(self.reader.schema, name))

    def outline(self, name: str) -> Table:
        with self._reading(name):
            columns = self.reader.columns(name)
        outline = outline_of(name, [column.name for column in columns])
        self.columns[name] = dict(zip(outline.names, columns, strict=True))
        return outline

    def with_keys(self, outlines: Database, tables: list[str]) -> Database:
        """Those declared among these tables, unless a column is ignored or, in SQLite, missing."""

        def found(table: str, columns: Sequence[str]) -> tuple[str, ...]:
            names = map(outlines.tables[table].find, columns)
            usable = tuple(k for k in names if k and not self.request.ignores(table, k))
            return usable if len(usable) == len(columns) else ()

        if not tables:
            return outlines
        catalog, schema = self.reader.catalog, self.reader.schema
        declared, keys = catalog.primary_keys(schema, tables), []
        for table, ours, aim, theirs in catalog.foreign_keys(schema, tables):
            target = among(aim, self.tables + self.views)
            if target in tables:
                ours, theirs = found(table, ours), found(target, theirs or declared.get(target, ()))
                if len(ours) == len(theirs) > 0:
                    keys.append(Key(table, ours, target, theirs))
            elif not target and not self.request.knows_keys:
                note(
                    "warning",
                    f"Did not follow the key of {table!r} to {aim!r}, which is in another schema, "
                    "is missing, or needs a permission that this user lacks.",
                )
        primary = {name: key for name in declared if (key := found(name, declared[name]))}
        return replace(outlines, primary=primary, keys=keys)

    def rows_in(self, name: str) -> int:
        """Roughly. Counting a view's rows would run it twice."""
        if name not in self._counts:
            with self._reading(name):
                self._counts[name] = self.reader.count(name) if name in self.tables else 0
        return self._counts[name]

    def cells_in(self, name: str) -> int:
        return self.rows_in(name) * len(self._wanted(name))

    def table(
        self, outlines: Database, name: str, limit: int | None = None, only: Sequence[str] = ()
    ) -> Table:
        """A column that is ignored is there, but empty. One that is binary, and no key, is not."""
        query, wanted = self._query(outlines, name, only)
        with self._reading(name):
            found = self.reader.run(query.limit(limit))
        return self._table(outlines, name, wanted, found, only)

    def in_chunks(self, outlines: Database, name: str) -> Table:
        """Its first rows. All of them come as they are asked for, while this is connected."""
        (query, wanted), size = self._query(outlines, name), self.rows_in(name)
        first = self.table(outlines, name, _FIRST_ROWS)

        def chunks() -> Iterator[InHand]:
            before, rows = 0, CELLS_IN_A_CHUNK // cells_in_a_row(first)
            with self._reading(name):
                for found in self.reader.chunks(query, name, rows, 1 + size // rows):
                    yield InHand(self._table(outlines, name, wanted, found, before=before))
                    before += len(found[0])

        return large(first, chunks(), size)

    def _query(
        self, outlines: Database, name: str, only: Sequence[str] = ()
    ) -> tuple[sa.Select, dict[str, bool]]:
        """And for each of its columns, whether that may be a key."""
        reader, columns, primary = self.reader, self.columns[name], outlines.primary.get(name, ())
        wanted = {k: self._may_be_a_key(outlines, name, k) for k in only or self._wanted(name)}
        wanted = {k: key for k, key in wanted.items() if key or not reader.is_binary(columns[k])}
        query = _select(reader.readable(columns[k]) for k in wanted).select_from(reader.table(name))
        with self._reading(name):
            return reader.ordered(query, name, [columns[k] for k in primary]), wanted

    def _table(
        self,
        outlines: Database,
        name: str,
        wanted: dict[str, bool],
        found: list[pl.Series],
        only: Sequence[str] = (),
        before: int = 0,
    ) -> Table:
        reader, columns, primary = self.reader, self.columns[name], outlines.primary.get(name, ())
        rows = len(found[0])
        cells = {
            k: finished(x, columns[k].type, wanted[k]) for k, x in zip(wanted, found, strict=False)
        }
        ignored = [k for k in columns if self.request.ignores(name, k) and not only]
        cells |= dict.fromkeys(ignored, pl.repeat(None, rows, eager=True))
        frame = pl.DataFrame(
            {k: cells[k] for k in columns if k in cells and cells[k].dtype != pl.Binary}
        )
        if reader.moves_rows and len(primary) == 1 and (ids := cells.get(primary[0])) is not None:
            frame = (
                frame[ids.arg_sort()] if ids.dtype.is_integer() and not ids.is_sorted() else frame
            )
        lines = np.arange(before + 1, before + rows + 1)
        return replace(outlines.tables[name], frame=frame, lines=lines)

    def with_key_respelt(self, database: Database, key: Key) -> Database:
        """A database may take 'A' for 'a', or '007' for 7. Where it does, so does the link."""
        table, target = database.tables[key.table], database.tables[key.target]
        if isinstance(table, LargeTable) or isinstance(target, LargeTable):
            return database  # Case and leading zeros are still overlooked, as they are in files.
        if not ({*key.columns} <= {*table.names} and {*key.target_columns} <= {*target.names}):
            return database
        if all(table.frame[name].dtype != pl.String for name in key.columns):
            return database
        if database.cells(*key[:2]).is_in(database.cells(*key[2:]).implode()).all():
            return database
        spelt = pl.DataFrame({f"c{at}": table.text(name) for at, name in enumerate(key.columns)})
        pairs = self._joined(key).unique(spelt.columns)
        spelt = spelt.join(pairs, spelt.columns, "left", maintain_order="left")
        respelt = (pl.coalesce(f"p{at}", f"c{at}").alias(k) for at, k in enumerate(key.columns))
        table = table.with_columns(spelt.select(respelt))
        return replace(database, tables={**database.tables, key.table: table})

    def _joined(self, key: Key) -> pl.DataFrame:
        """A key's cells as `c0`, `c1`, …, beside those of the parent as `p0`, `p1`, …."""
        reader = self.reader
        sides = {"c": key[:2], "p": key[2:]}
        columns = {
            f"{side}{at}": self.columns[table][name]._replace(of=side)
            for side, (table, names) in sides.items()
            for at, name in enumerate(names)
        }
        # SQLite compares by the collation of the left side.
        pairs = ((columns[f"p{at}"], columns[f"c{at}"]) for at in range(len(key.columns)))
        alike = sa.and_(*(reader.bare(parent) == reader.bare(child) for parent, child in pairs))
        both = reader.table(key.table).alias("c").join(reader.table(key.target).alias("p"), alike)
        with self._reading(key.table):
            found = reader.run(_select(map(reader.readable, columns.values())).select_from(both))
        named = zip(columns.items(), found, strict=True)
        return pl.DataFrame({k: as_text(finished(x, each.type, True)) for (k, each), x in named})

    def _wanted(self, table: str) -> list[str]:
        request, columns = self.request, self.columns[table]
        return [k for k in columns if request.knows(table, k) and not request.ignores(table, k)]

    def _may_be_a_key(self, outlines: Database, table: str, column: str) -> bool:
        linked = any(key.touches([(table, column)]) for key in outlines.keys)
        declared = linked or column in outlines.primary.get(table, ())
        return declared or self.request.keys_by(column) or is_like_an_id(column)

    def _reading(self, table: str) -> AbstractContextManager[None]:
        needed = self.request.names(table)
        instead = "" if needed else f"`ignore={table!r}` leaves the table out."
        return refusals(f"read table {table!r} of {self.reader.name}", instead)


def _select(columns: Iterable[sa.ColumnClause]) -> sa.Select:
    """With no column, it still gives the rows."""
    chosen = [*columns] or [sa.literal_column("1")]
    return sa.select(*(column.label(f"hopstack_{at}") for at, column in enumerate(chosen)))
