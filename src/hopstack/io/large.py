"""Reading a large database or log as `Parts`, and the sample of them that a model learns from."""

import weakref
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from hopstack.graph.assembly.assemble import assemble
from hopstack.graph.assembly.given import Tables
from hopstack.graph.data import Data
from hopstack.graph.parts.cutting import CELLS_IN_A_PART, Crew, takes_two_passes
from hopstack.graph.parts.parts import Parts
from hopstack.graph.parts.routes import Routes, places_of
from hopstack.io.chunks import may_be_large
from hopstack.io.databases.folder import files_of
from hopstack.io.databases.read import is_for_sql, read_database
from hopstack.io.sources import Files
from hopstack.options.data import DataOptions
from hopstack.runtime.messages import InputError, Note, held_notes, note
from hopstack.runtime.progress import no_progress, progress_bar, show_stage
from hopstack.runtime.store.budget import LIBRARIES, MemoryBudget
from hopstack.runtime.store.memory import size_in_words
from hopstack.runtime.store.store import IN_MEMORY, Store
from hopstack.schema.large_table import (
    LargeTable,
    bytes_in_a_row,
    cells_in,
    is_large,
    is_too_large_to_hold,
    rows_in,
)
from hopstack.schema.roles import Roles
from hopstack.schema.table import OnlyWholeError, Table
from hopstack.schema.words import plural

Whole = TypeVar("Whole")

# Bytes, from measurements: of memory at the peak of a fit, and of the parts' files.
_MEMORY_FOR_A_CELL, _MEMORY_FOR_AN_ANSWER, _DISK_FOR_A_CELL, _DISK_FOR_A_ROW = 80, 200, 4, 16


def read_large(
    options: DataOptions,
    files: Files,
    roles: Roles,
    budget: MemoryBudget,
    whole: Callable[[MemoryBudget], Whole],
    always: bool,
) -> Data | Whole:
    """The sample with its `parts` if the data is large, and else the `whole`.

    Unless it is `always` cut, large data is read whole too where that fits the budget.
    """
    if not (sql := is_for_sql(options.database)) and not _may_be_large(options, files, roles):
        return whole(budget)
    with ExitStack() as kept, ExitStack() as connected:
        with held_notes() as notes:
            store = None if sql else budget.folder(0, no_progress, kept)  # For a packed file.
            given = _in_chunks(options, files, roles, budget, store or IN_MEMORY, connected)
        used = [*places_of(given).values()]
        try:
            if _are_large(used):
                routes = _routes(given, roles)
                used = [places_of(given)[place] for place in (*routes.cut, *routes.shared)]
                over = LIBRARIES + _memory_for(used) > budget.budget()
                if _are_large(used) and (always or over):
                    data = _sample(given, routes, options, roles, budget, kept, notes)
                    weakref.finalize(data.parts.held, kept.pop_all().close)
                    return data
        except OnlyWholeError as reason:
            budget.check_whole(_memory_for(used), str(reason))
            budget = replace(budget, memory=2**62)  # It has had its say.
    if not sql or any(isinstance(table, LargeTable) for table in places_of(given).values()):
        del given, used
        return whole(budget)
    _say(notes)
    return assemble(given, roles)


def _may_be_large(options: DataOptions, files: Files, roles: Roles) -> bool:
    paths = [each.path for each in files.sources]
    paths += files_of(options.database) if isinstance(options.database, Path) else []
    return bool(options.events or options.database or roles.time) and may_be_large(paths)


def _are_large(tables: list[Table]) -> bool:
    return is_large(sum(map(rows_in, tables)), sum(map(cells_in, tables)))


def _in_chunks(
    options: DataOptions,
    files: Files,
    roles: Roles,
    budget: MemoryBudget,
    store: Store,
    connected: ExitStack,
) -> Tables:
    """Keys are guessed better from whole tables, so only the largest stay in chunks."""

    def held(_: str, table: Table) -> Table:
        small = isinstance(table, LargeTable) and not is_too_large_to_hold(cells_in(table))
        return table.as_read() if isinstance(table, LargeTable) and small else table

    roles = replace(roles, in_chunks=True)
    if options.database is None:
        return files.of_a_graph(roles, store, budget)[0].map(held)
    return read_database(options, files, roles, budget, store, connected).map(held)


def _routes(given: Tables, roles: Roles) -> Routes:
    if roles.schema and not roles.schema.parted_by:
        raise OnlyWholeError(
            "the model was fitted on smaller data and its features read the rows of other nodes "
            "(a model fitted on this data would work in parts)"
        )
    return Routes.of(given, roles)


def _memory_for(tables: list[Table]) -> int:
    return _MEMORY_FOR_A_CELL * sum(map(cells_in, tables))


def _disk_for(table: Table) -> int:
    for_a_row = _DISK_FOR_A_ROW + _DISK_FOR_A_CELL * len(table.names) + bytes_in_a_row(table)
    return for_a_row * rows_in(table)


def _sample(
    given: Tables,
    routes: Routes,
    options: DataOptions,
    roles: Roles,
    budget: MemoryBudget,
    kept: ExitStack,
    notes: list[Note],
) -> Data:
    """Its notes, and those of opening the tables, wait until it is sure that it will be used."""
    tables = places_of(given)
    cut, shared = [tables[k] for k in routes.cut], _memory_for([tables[k] for k in routes.shared])

    def check(cells: float, answers: int = 0) -> None:
        need = LIBRARIES + shared + int(_MEMORY_FOR_A_CELL * cells)
        need += _MEMORY_FOR_AN_ANSWER * answers
        if budget.memory is not None and need > budget.budget():
            raise InputError(
                f"Even in parts this needs about {size_in_words(need)} of memory, and the budget "
                f"is {size_in_words(budget.budget())}. The memory holds the sample that the model "
                "learns from, the predictions, and the tables that all parts share. Raise `memory`."
            )

    check(CELLS_IN_A_PART)
    # A join, or a second pass, writes a table again before the first copy is removed.
    joins = any(each.parent for own in routes.cut.values() for each in own)
    disk = sum(map(_disk_for, cut)) * (1 + (joins or takes_two_passes(cut)))
    if (work := budget.folder(disk, no_progress, kept, whole=_memory_for(cut))) is None:
        raise OnlyWholeError("the disk has no room for the parts")
    # The sample stays in memory beside the parts that are being scored.
    room = (budget.budget() - LIBRARIES) // 2 // (shared + _MEMORY_FOR_A_CELL * CELLS_IN_A_PART)
    with progress_bar(budget.verbose) as progress, held_notes() as more:
        crew = Crew(budget.workers, progress, max(room, 1), work.scratch())
        parts = Parts.of(given, routes, options, crew)
        parts, sample, count = parts.sampled(roles, check)
        show_stage("Preparing the sample")
        data = routes.checked(assemble(sample, roles), sample)
    rows = sum(len(table) for place, table in places_of(sample).items() if place in routes.cut)
    noun = plural(routes.by if given.database else data.dataset.predicted)
    use = "is checked against" if roles.schema else "learns from"
    _say(notes)
    note(
        "guessed",
        f"There are {parts.rows:,} rows, so they were cut into parts in {work.path}. "
        f"The model {use} a sample of {count:,} {noun} with {rows:,} rows. The counts that "
        "follow describe that sample.",
    )
    _say(more)
    return data.changed(parts=parts)


def _say(notes: list[Note]) -> None:
    for each in notes:
        note(**vars(each))
