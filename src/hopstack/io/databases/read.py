"""Read any kind of database."""

import re
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

from hopstack.graph.assembly.given import Tables
from hopstack.io.chunks import memory_to_read_all
from hopstack.io.databases.folder import files_of, tables_in, tables_in_files
from hopstack.io.databases.request import Request
from hopstack.io.databases.sheets import sheets_in
from hopstack.io.files import blocks_of
from hopstack.io.sources import Files
from hopstack.options.data import DataOptions
from hopstack.runtime.messages import InputError, unknown_name
from hopstack.runtime.store.budget import MemoryBudget
from hopstack.runtime.store.store import IN_MEMORY, Store
from hopstack.runtime.urls import Url
from hopstack.schema.keys import Database
from hopstack.schema.large_table import WHY_WHOLE
from hopstack.schema.roles import Roles


def read_database(
    options: DataOptions,
    files: Files,
    roles: Roles,
    budget: MemoryBudget,
    store: Store = IN_MEMORY,
    connected: ExitStack | None = None,
) -> Tables:
    """With the `files` of labels and features. `labels` may instead name one of its tables.

    To read large tables in chunks, files need a mapped `store`, and a server to stay `connected`.
    """
    in_it = [each for each in files.sources if each.role == "labels" and _is_a_name(each.path)]
    tables = Files([each for each in files.sources if each not in in_it]).beside_a_database(roles)
    request = Request(
        roles, tables.predicted, in_it[0].path.name if in_it else None, tables.events_in
    )
    database, of_labels = _read(options, request, budget, store, connected)
    if not database.tables:
        raise InputError(f"There are no tables in {database.name}. Give another `database`.")
    predicted = tables.predicted and (request.main(database) or tables.predicted)
    if request.labels is not None:
        if (found := database.find(request.labels)) is None:
            raise unknown_name("file or table of labels called", request.labels, database.tables)
        tables, of_labels = replace(tables, labels=database.tables[found]), [found]
    database = database.apart_from(of_labels, predicted, roles.schema)
    return replace(tables, database=database, predicted=predicted)


def _is_a_name(path: Path) -> bool:
    return not path.exists() and not re.search(r"[.*?[]", path.name)


def _read(
    options: DataOptions,
    request: Request,
    budget: MemoryBudget,
    store: Store,
    connected: ExitStack | None,
) -> tuple[Database, list]:
    """And the tables that are the file of labels."""
    address, roles = options.database, request.roles
    if not isinstance(address, Mapping | Path | Url):
        raise InputError("`database` takes a URL, a path or a dict of data frames.")
    if isinstance(address, Path) and not address.exists():
        raise InputError(f"There is no {address}. Give a database's URL, file or folder.")
    if not isinstance(address, Mapping) and is_for_sql(address):
        from hopstack.io.databases.fetch import fetch_database

        with ExitStack() as own:
            schema = options.database_schema
            return fetch_database(address, schema, request, budget, connected or own), []
    if options.database_schema is not None:
        raise InputError("Files and frames have no schemas. Leave out `database_schema`.")
    if isinstance(address, Mapping):
        tables = Database.of_frames(address).tables
        return request.opened("the database", {k: partial(tables.get, k) for k in tables})[0], []
    assert isinstance(address, Path)
    if not store.mapped:
        budget.check_whole(memory_to_read_all(files_of(address)), WHY_WHOLE)
    if address.is_dir():
        of_labels = tables_in_files(address, [options.labels, options.positives])
        return request.opened(str(address), tables_in(address, roles, store))[0], of_labels
    return request.opened(str(address), sheets_in(address, request))[0], []


def is_for_sql(address: object) -> bool:
    if not isinstance(address, Path):
        return isinstance(address, Url)
    return address.is_file() and next(blocks_of(address, 2, unpacked=False), b"") != b"PK"
