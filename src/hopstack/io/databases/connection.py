"""One transaction with a database, and one message for each way in which it can fail."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sa

from hopstack.runtime.extras import require_extra
from hopstack.runtime.messages import InputError
from hopstack.runtime.urls import Url

_SECONDS_TO_WAIT = 10


class _Server(NamedTuple):
    extra: str
    driver: str
    text: dict[str, str]
    in_utc: str
    snapshot: tuple[str, ...]


_POSTGRES = _Server(
    "postgres",
    "postgresql+psycopg",
    {"client_encoding": "utf8"},
    "SET LOCAL TIME ZONE 'UTC'",
    ("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY",),
)
_MYSQL = _Server(
    "mysql",
    "mysql+pymysql",
    {"charset": "utf8mb4"},
    "SET time_zone = '+00:00'",
    (
        "SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ",
        "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY",
    ),
)
_SERVERS = {"postgresql": _POSTGRES, "postgres": _POSTGRES, "mysql": _MYSQL, "mariadb": _MYSQL}

# What a driver's message may say, and what to do about it.
_REMEDIES = {
    r"(?:database|schema) \S+ does not exist|unknown database": "Check its name.",
    r"permission denied|command denied|denied .* to database|must be owner|read-?only": (
        "Ask for that permission, or connect as a user who has it. {}"
    ),
    r"authentication failed|no password|access denied|role \S+ does not exist": (
        "Check the user's name and password."
    ),
    r"lost connection|gone away|closed the connection|terminating conn|connection (?:is|was)": (
        "The connection was lost. Try again."
    ),
    r"refused|timeout expired|timed out|resolve|can't connect|connection failed": (
        "Check the host and the port, and that the server is running."
    ),
    r"is locked|set lock|lock wait": "Another program has locked it. Try again when that has "
    "finished.",
}


def kind_of_file(path: Path) -> str | None:
    """Its dialect, "sqlite" or "duckdb", by how it starts, or by its suffix if it is empty."""
    if not (path.is_file() and path.stat().st_size):
        suffixes = dict.fromkeys((".db", ".db3", ".sqlite", ".sqlite3"), "sqlite")
        return (suffixes | dict.fromkeys((".duckdb", ".ddb"), "duckdb")).get(path.suffix.lower())
    with path.open("rb") as file:
        start = file.read(16)
    return (
        "sqlite" if start == b"SQLite format 3\0" else "duckdb" if start[8:12] == b"DUCK" else None
    )


@contextmanager
def transaction(address: Url | Path, write: bool = False) -> Iterator[sa.Connection]:
    """A read-only snapshot, or with `write` a transaction that commits if the block succeeds.

    A server's times are in UTC. Whatever the database refuses within the block is an `InputError`.
    """
    with refusals(f"{'write to' if write else 'read'} {address}"):
        engine, statements = (_of_server if isinstance(address, Url) else _of_file)(address, write)
        with _connected(engine) as connection, connection.begin():
            for statement in statements:
                connection.exec_driver_sql(statement)
            yield connection


@contextmanager
def refusals(action: str, instead: str = "") -> Iterator[None]:
    """Turn a driver's error into one message. `instead` says how to do without the action."""
    try:
        yield
    except Exception as error:
        if not _is_of_a_database(error):
            raise
        cause = _cause(getattr(error, "orig", error))
        remedy = next((v for k, v in _REMEDIES.items() if re.search(k, cause, re.I)), "{}")
        raise InputError(f"Cannot {action}: {cause}. {remedy.format(instead)}".strip()) from None


def _of_server(url: Any, write: bool) -> tuple[sa.Engine, list[str]]:
    parts = url.parts()
    # An application's URL may name another driver, such as asyncpg. Ours reaches the same server.
    if server := _SERVERS.get(url.scheme.partition("+")[0]):
        require_extra(server.extra)
        parts["query"] = {"connect_timeout": str(_SECONDS_TO_WAIT)} | parts["query"] | server.text
    try:
        engine = _engine(sa.URL.create(server.driver if server else url.scheme, **parts))
    except (sa.exc.NoSuchModuleError, ImportError):
        raise InputError(
            f"There is no driver for {url.scheme}://. Install its dialect for SQLAlchemy, or give "
            "a URL that starts with postgresql:// or mysql://."
        ) from None
    return engine, [*(() if write else server.snapshot), server.in_utc] if server else []


def _of_file(path: Any, write: bool) -> tuple[sa.Engine, list[str]]:
    if (kind := kind_of_file(path)) is None:
        raise InputError(f"Cannot open {path} as a SQLite or DuckDB database, since it is neither.")
    if kind == "duckdb":
        require_extra("duckdb")
        return _engine("duckdb://", creator=partial(_duckdb, path, write)), []
    # Python's driver would begin only at the first INSERT, after a table was dropped or made.
    opener = partial(_sqlite, path, "mode=rwc") if write else partial(_sqlite_to_read, path)
    return _engine("sqlite://", creator=opener), ["BEGIN IMMEDIATE" if write else "BEGIN"]


def _engine(url: sa.URL | str, **how: Any) -> sa.Engine:
    return sa.create_engine(url, poolclass=sa.NullPool, hide_parameters=True, **how)


def _connected(engine: sa.Engine) -> sa.Connection:
    try:
        return engine.connect()
    except TypeError as error:  # The URL has a parameter that the driver does not take.
        raise sa.exc.ArgumentError(str(error)) from None


def _duckdb(path: Path, write: bool) -> Any:
    import duckdb
    from duckdb_engine import ConnectionWrapper

    try:
        return ConnectionWrapper(duckdb.connect(path.absolute(), read_only=not write))
    except duckdb.ConnectionException:  # This program has it open, and all must open it alike.
        return ConnectionWrapper(duckdb.connect(path.absolute(), read_only=write))


def _sqlite(path: Path, how: str) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.resolve().as_uri()}?{how}", _SECONDS_TO_WAIT, uri=True)


def _sqlite_to_read(path: Path) -> sqlite3.Connection:
    """A reader locks writers out, unless they keep a log. So it reads a copy, which is quick."""
    log = Path(f"{path.resolve()}-wal")
    with path.open("rb") as file:
        keeps_a_log = file.read(19)[18:] == b"\x02"
    if not keeps_a_log:
        return _copy(path, "mode=ro")
    if not log.exists():  # A reader would leave one behind, and fail where it may not write.
        changed = path.stat().st_mtime_ns
        copy = _copy(path, "immutable=1")
        if path.stat().st_mtime_ns == changed:
            return copy
        copy.close()
    return _sqlite(path, "mode=ro")


def _copy(path: Path, how: str) -> sqlite3.Connection:
    with closing(_sqlite(path, how)) as source:
        # Taking the lock first can time out, where `backup` would wait for ever.
        source.executescript("BEGIN; SELECT count(*) FROM sqlite_master")
        source.backup(copy := sqlite3.connect(""))  # A temporary file, which SQLite deletes.
    copy.execute("PRAGMA query_only = ON")
    return copy


def _is_of_a_database(error: Exception) -> bool:
    drivers = r"_?(sqlalchemy|sqlite3|duckdb|psycopg|pymysql|adbc)"
    return bool(re.match(drivers, type(error).__module__))


def _cause(error: Exception) -> str:
    """The database's own words, without its codes and the query."""
    line = str(error.args[-1] if error.args else error).strip().partition("\n")[0]
    return re.split(r"(?:FATAL|ERROR): +", line)[-1].rstrip(".")[:300]
