"""What a SQL database says of its own schemas, tables, columns and keys."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import sqlalchemy as sa

from hopstack.schema.keys import Key


class Name(NamedTuple):
    schema: str
    table: str


@dataclass(eq=False)
class Catalog:
    """By SQLAlchemy's reflection. A subclass asks its database where that falls short."""

    connection: sa.Connection

    view_queries: ClassVar[str] = "SELECT table_name, view_definition FROM information_schema.views"

    @cached_property
    def inspector(self) -> sa.Inspector:
        return sa.inspect(self.connection)

    def usual_schema(self) -> str | None:
        return self.inspector.default_schema_name

    def schemas(self) -> list[str]:
        return [name for name in self.inspector.get_schema_names() if name != "information_schema"]

    def tables(self, schema: str) -> list[str]:
        return self.inspector.get_table_names(schema)

    def views(self, schema: str) -> list[str]:
        return self.inspector.get_view_names(schema)

    def may_read(self, name: Name) -> bool:
        return True

    def estimated_rows(self, name: Name) -> int:
        """0 if the database keeps no estimate."""
        return 0

    def columns(self, name: Name) -> dict[str, str]:
        """With their SQL types."""
        found = self.inspector.get_columns(name.table, name.schema)
        return {each["name"]: type(each["type"]).__name__ for each in found}

    def primary_keys(self, schema: str, tables: list[str]) -> dict[str, tuple[str, ...]]:
        found = self.inspector.get_multi_pk_constraint(schema, filter_names=tables)
        return {name: tuple(key["constrained_columns"]) for (_, name), key in found.items()}

    def foreign_keys(self, schema: str, tables: list[str]) -> list[Key]:
        """A target in another schema is called SCHEMA.TABLE."""

        def aim(key: Any) -> str:
            beside = key["referred_schema"] in (None, schema)
            return f"{key['referred_schema']}." * (not beside) + key["referred_table"]

        found = self.inspector.get_multi_foreign_keys(
            schema, filter_names=tables, postgresql_ignore_search_path=True
        )
        return [
            Key(name, tuple(key["constrained_columns"]), aim(key), tuple(key["referred_columns"]))
            for (_, name), keys in found.items()
            for key in keys
        ]

    def cascades(self, name: Name) -> list[str]:
        """The tables that change when a row of this one is deleted."""
        return []

    def views_of(self, *tables: str) -> list[str]:
        """Those of any schema whose query names one of these, or such a view, where a table can be.

        That is anywhere after the first FROM, or SQLite's IN, so a column may pass for a table.
        """
        starts = re.compile(r"(?i)\b(?:from|in)\b")
        queries = [(k, starts.split(sql or "", 1)[-1]) for k, sql in self.ask(self.view_queries)]
        found = [*tables]
        for name in found:
            spelt = re.sub("[\"'`]", r"\g<0>+", re.escape(name))  # A query doubles its quotes.
            named = re.compile(rf"(?i)(?<!\w){spelt}(?!\w)")
            found += {view for view, sql in queries if named.search(sql)} - {*found}
        return found[len(tables) :]

    def hidden_views(self) -> list[str]:
        """Those of which this user cannot tell what they read."""
        return []

    def quoted(self, *names: str) -> str:
        marks = self.connection.dialect.identifier_preparer
        start, end = marks.initial_quote, marks.final_quote
        return ".".join(start + name.replace(end, 2 * end) + end for name in names)

    def run(self, sql: str) -> Any:
        return self.connection.exec_driver_sql(sql, execution_options={"no_parameters": True})

    def ask(self, sql: str, **values: Any) -> Sequence[Any]:
        return self.connection.execute(sa.text(sql), values).all()

    def names(self, sql: str, **values: Any) -> list[str]:
        return [name for (name,) in self.ask(sql, **values)]

    @property
    def driver(self) -> Any:
        return self.connection.connection.driver_connection


class _Postgres(Catalog):
    view_queries = """SELECT viewname, definition FROM pg_views
        WHERE schemaname NOT IN ('pg_catalog', 'information_schema')
        UNION ALL SELECT matviewname, definition FROM pg_matviews"""
    _LISTING = """SELECT relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
        WHERE nspname = :schema AND"""
    _IS_A_PART = "c.oid IN (SELECT inhrelid FROM pg_inherits)"

    def tables(self, schema: str) -> list[str]:
        whole = f"relkind IN ('r', 'p') AND NOT {self._IS_A_PART}"
        return self.names(f"{self._LISTING} {whole}", schema=schema)

    def views(self, schema: str) -> list[str]:
        """A partition or a table that inherits is one too, since its rows are another table's."""
        parts = f"relkind IN ('r', 'p') AND {self._IS_A_PART}"
        return self.names(f"{self._LISTING} (relkind IN ('v', 'm', 'f') OR {parts})", schema=schema)

    def may_read(self, name: Name) -> bool:
        return self._about(name, "SELECT has_table_privilege(to_regclass(:name), 'SELECT')")[0][0]

    def estimated_rows(self, name: Name) -> int:
        listing = "SELECT greatest(reltuples, 0) FROM pg_class WHERE oid = to_regclass(:name)"
        return int(self._about(name, listing)[0][0])

    def columns(self, name: Name) -> dict[str, str]:
        """A domain counts as its base. A user's type has its schema, lest it pass for another."""
        listing = """
            SELECT attname, CASE WHEN typtype = 'd' THEN format_type(typbasetype, typtypmod)
                WHEN typtype IN ('c', 'e')
                THEN typnamespace::regnamespace || '.' || quote_ident(typname)
                ELSE format_type(atttypid, atttypmod) END
            FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
            WHERE attrelid = to_regclass(:name) AND attnum > 0 ORDER BY attnum"""
        return dict(self._about(name, listing))

    def cascades(self, name: Name) -> list[str]:
        listing = """SELECT conrelid::regclass::text FROM pg_constraint
            WHERE confrelid = to_regclass(:name) AND confdeltype IN ('c', 'n', 'd')"""
        return [table for (table,) in self._about(name, listing)]

    def _about(self, name: Name, sql: str) -> Sequence[Any]:
        return self.ask(sql, name=self.quoted(*name))


class _MySql(Catalog):
    """Reflection reads SHOW CREATE TABLE, which takes more rights than a view's rows do."""

    view_queries = f"{Catalog.view_queries} WHERE table_schema NOT IN ('mysql', 'sys')"
    # As the server respells a query: each table has its schema, and a comma is a join.
    _SOURCE = re.compile(r"(?:from|join) \(*((`(?:[^`]|``)+`)\.`(?:[^`]|``)+`)(?![.`])")

    def hidden_views(self) -> list[str]:
        """The query of one is empty, or names something that the user has no right to."""
        listing = "SELECT table_schema, table_name FROM information_schema.tables"
        seen = {self.quoted(*name) for name in self.ask(listing)}
        queries = self.ask(self.view_queries)
        return [view for view, sql in queries if not sql or self._sources(sql) - seen]

    def _sources(self, sql: str) -> set[str]:
        """Not the column in EXTRACT(YEAR FROM alias.column)."""
        aliases = re.findall(r"[`)] (`(?:[^`]|``)+`)(?![.`])", sql)
        return {name for name, first in self._SOURCE.findall(sql) if first not in aliases}

    def columns(self, name: Name) -> dict[str, str]:
        rows = self.run(f"SHOW FULL COLUMNS FROM {self.quoted(*name)}")
        return {row[0]: row[1] + (f" COLLATE {row[2]}" if row[2] else "") for row in rows}

    def primary_keys(self, schema: str, tables: list[str]) -> dict[str, tuple[str, ...]]:
        keys = self._keys(schema, tables, "constraint_name = 'PRIMARY'")
        return {key.table: key.columns for key in keys}

    def foreign_keys(self, schema: str, tables: list[str]) -> list[Key]:
        return self._keys(schema, tables, "referenced_table_name IS NOT NULL")

    def cascades(self, name: Name) -> list[str]:
        listing = """SELECT table_name FROM information_schema.referential_constraints
            WHERE unique_constraint_schema = :schema AND referenced_table_name = :table
            AND delete_rule NOT IN ('RESTRICT', 'NO ACTION')"""
        return self.names(listing, **name._asdict())

    def _keys(self, schema: str, tables: list[str], kind: str) -> list[Key]:
        listing = f"""
            SELECT table_name, constraint_name, column_name, referenced_column_name,
                concat_ws('.', nullif(referenced_table_schema, :schema), referenced_table_name)
            FROM information_schema.key_column_usage
            WHERE table_schema = :schema AND {kind} ORDER BY ordinal_position"""
        keys: dict[tuple[str, str], Key] = {}
        for table, called, ours, theirs, aim in self.ask(listing, schema=schema):
            key = keys.get((table, called), Key(table, (), aim, ()))
            keys[table, called] = Key(table, (*key.columns, ours), aim, (*key[3], theirs))
        return [key for key in keys.values() if key.table in tables]


class _Sqlite(Catalog):
    view_queries = "SELECT name, sql FROM sqlite_master WHERE type = 'view'"

    def tables(self, schema: str) -> list[str]:
        """Without virtual ones, such as an index of text, and those that hold them."""
        found = self.names("SELECT name FROM pragma_table_list WHERE type = 'table'")
        return [name for name in found if not name.startswith("sqlite_")]

    def usual_schema(self) -> str:
        return "main"

    def columns(self, name: Name) -> dict[str, str]:
        return dict(self.ask("SELECT name, type FROM pragma_table_xinfo(:of)", of=name.table))


class _DuckDb(Catalog):
    """Its dialect reflects by PostgreSQL's catalog, which DuckDB has only in part."""

    _OURS = "WHERE database_name = current_database()"
    _HERE = f"{_OURS} AND schema_name = :schema"

    def usual_schema(self) -> str:
        return "main"

    def schemas(self) -> list[str]:
        return self.names(f"SELECT schema_name FROM duckdb_schemas() {self._OURS}")

    def tables(self, schema: str) -> list[str]:
        return self.names(f"SELECT table_name FROM duckdb_tables {self._HERE}", schema=schema)

    def views(self, schema: str) -> list[str]:
        return self.names(f"SELECT view_name FROM duckdb_views {self._HERE}", schema=schema)

    def columns(self, name: Name) -> dict[str, str]:
        return {row[0]: row[1] for row in self.run(f"DESCRIBE {self.quoted(*name)}")}

    def primary_keys(self, schema: str, tables: list[str]) -> dict[str, tuple[str, ...]]:
        return {key.table: key.columns for key in self._keys(schema, tables, "PRIMARY KEY")}

    def foreign_keys(self, schema: str, tables: list[str]) -> list[Key]:
        return self._keys(schema, tables, "FOREIGN KEY")

    def _keys(self, schema: str, tables: list[str], kind: str) -> list[Key]:
        listing = f"""
            SELECT table_name, constraint_column_names, referenced_table, referenced_column_names
            FROM duckdb_constraints() {self._HERE} AND constraint_type = :kind"""
        found = self.ask(listing, schema=schema, kind=kind)
        return [Key(k, (*ours,), aim, (*theirs,)) for k, ours, aim, theirs in found if k in tables]


_CATALOGS = {"postgresql": _Postgres, "mysql": _MySql, "sqlite": _Sqlite, "duckdb": _DuckDb}


def catalog_of(connection: sa.Connection) -> Catalog:
    return _CATALOGS.get(connection.dialect.name, Catalog)(connection)


def among(name: str | None, names: Sequence[str]) -> str | None:
    """The name as the database has it, whatever its letter case."""
    alike = (each for each in names if name and each.casefold() == name.casefold())
    return name if name in names else next(alike, None)
