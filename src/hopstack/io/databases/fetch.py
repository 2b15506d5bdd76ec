"""Choose the tables of a SQL database that a job uses, and fetch those from one snapshot."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from hopstack.io.databases.request import Request
from hopstack.io.databases.snapshot import Snapshot, snapshot_of
from hopstack.runtime.messages import InputError, listed, muted_notes, note
from hopstack.runtime.store.budget import MemoryBudget
from hopstack.runtime.urls import Url
from hopstack.schema.guesses import Guess
from hopstack.schema.key_guesses import guessed_keys, with_primary_keys
from hopstack.schema.key_names import is_like_an_id, naming
from hopstack.schema.keys import Database, Key
from hopstack.schema.large_table import WHY_WHOLE, is_too_large_to_hold
from hopstack.schema.rules import Rule
from hopstack.schema.table import Table

# So many rows of a table that nothing is known to reach are looked at, to guess a key.
PREVIEW = 5000
_BYTES_FOR_A_CELL = 24


def fetch_database(
    address: Url | Path,
    schema: str | None,
    request: Request,
    budget: MemoryBudget,
    stack: ExitStack,
) -> Database:
    """A table that the job does not use stands there without rows. `stack` disconnects."""
    snapshot = stack.enter_context(snapshot_of(address, schema, request))
    names = [*snapshot.tables, *filter(request.names, snapshot.views)]
    if not names:
        others = [k for k in snapshot.reader.catalog.schemas() if k != snapshot.reader.schema]
        hint = f" Use `database_schema` to choose another schema: {listed(others, 'or')}."
        raise InputError(f"There are no tables to read in {address}.{hint * bool(others)}")
    readers = {name: partial(snapshot.outline, name) for name in names}
    outlines, usable = request.opened(str(address), readers)
    outlines = snapshot.with_keys(outlines, [k for k in usable if k in snapshot.tables])
    tables = _used(snapshot, outlines, usable, budget)
    for name, table in tables.items():
        unread = (k for k in outlines.tables[name].names if k not in table.names)
        if (blobs := [*unread]) and not request.model:
            Guess.UNUSED.say(
                names=listed(blobs), file=table.name, why="binary data cannot be a feature"
            )
    if request.model and (empty := [name for name, table in tables.items() if not len(table)]):
        note("warning", f"There are no rows in {listed(empty)}, which the model uses.")
    database = replace(outlines, tables={**outlines.tables, **tables})
    if request.roles.follows(Rule.CELLS_AS_THE_DATABASE_HAS_THEM):
        for key in (key for key in database.keys if {key.table, key.target} <= set(tables)):
            database = snapshot.with_key_respelt(database, key)
    return database


def _used(
    snapshot: Snapshot, outlines: Database, usable: list[str], budget: MemoryBudget
) -> dict[str, Table]:
    """Those that are named, those that keys lead to, and those that a guessed key might."""
    request = snapshot.request
    if (main := request.main(outlines)) not in usable:
        return {}  # The assembly will say what is wrong.
    wanted = [main, *filter(request.names, usable)]
    keys = () if request.knows_keys else outlines.keys
    full: dict[str, Table] = {}
    previews: dict[str, Table] = {}
    cells = 0
    while new := [name for name in _reached(wanted, keys) if name not in full]:
        sizes = {name: snapshot.cells_in(name) for name in new}
        held = [k for k in new if not (request.roles.in_chunks and is_too_large_to_hold(sizes[k]))]
        cells += sum(sizes[name] for name in held)
        budget.check_whole(_BYTES_FOR_A_CELL * cells, WHY_WHOLE)
        full |= {k: (snapshot.table if k in held else snapshot.in_chunks)(outlines, k) for k in new}
        rest = [] if request.knows_keys else [name for name in usable if name not in full]
        if named := [k for k in rest if any(_names_link(outlines, k, each) for each in new)]:
            wanted += named
            continue
        for name in rest:
            if name not in previews and snapshot.may_read(name):
                previews[name] = _preview(snapshot, outlines, name)
        if any(len(previews.get(name, ())) >= PREVIEW for name in rest):
            seen = replace(outlines, tables={**outlines.tables, **previews, **full})
            with muted_notes():
                keys = with_primary_keys(seen).with_keys((), guessed_keys).keys
    return {name: table for name, table in previews.items() if len(table) < PREVIEW} | full


def _reached(start: Iterable[str], keys: Sequence[Key]) -> list[str]:
    found = [*dict.fromkeys(start)]
    for name in found:
        found += {end for key in keys if name in key[::2] for end in key[::2]} - set(found)
    return found


def _names_link(outlines: Database, one: str, other: str) -> bool:
    """Whether the columns' names suggest a key between two tables, whatever the first rows say."""

    def points(table: str, target: str) -> bool:
        theirs = outlines.tables[target].names
        ids = outlines.primary.get(target) or [*theirs[:1], *filter(is_like_an_id, theirs)]
        return any(
            naming(table, k, target, id_) for k in outlines.tables[table].names for id_ in ids
        )

    return points(one, other) or points(other, one)


def _preview(snapshot: Snapshot, outlines: Database, name: str) -> Table:
    """Its first rows. If its ids are text, all of those too, as any column may point to them."""
    table = snapshot.table(outlines, name, limit=PREVIEW)
    key = with_primary_keys(Database("", {name: table}, outlines.primary)).primary.get(name, ())
    if len(table) < PREVIEW or len(key) != 1 or table.frame[key[0]].dtype != pl.String:
        return table
    ids = snapshot.table(outlines, name, only=key).frame.slice(PREVIEW)
    return replace(table, frame=pl.concat([table.frame, ids], how="diagonal_relaxed"))
