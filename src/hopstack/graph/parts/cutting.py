"""Cutting tables by node: a pass over each, and a join for each key that leads by a parent."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice, repeat
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from hopstack.graph.parts.dealing import Bucket, Piece, Step, deal, split
from hopstack.graph.parts.routes import Routes
from hopstack.runtime.messages import Note, held_notes, note_together
from hopstack.runtime.parallel.threads import thread_count
from hopstack.runtime.parallel.workers import THREADS, Workers
from hopstack.runtime.progress import Callback, counted, hidden_stages
from hopstack.schema.large_table import InHand, LargeTable, cells_in, cells_in_a_row
from hopstack.schema.table import Table
from hopstack.schema.table_sample import Chunk

Item = TypeVar("Item")

CELLS_IN_A_PART = 4_000_000
# Each task writes a piece for each bucket. So that those do not grow with the square of the data,
# more buckets than this are reached in two passes.
MOST_IN_ONE_PASS = 144


@dataclass(frozen=True, eq=False)
class Crew:
    """Who works on the files in a `folder`: a cluster, or so many `threads` of this process."""

    workers: Workers
    progress: Callback
    threads: int
    folder: Path

    @property
    def shares_folder(self) -> bool:
        if not (mark := self.folder / "seen").exists():
            mark.touch()
        return self.workers.can_read([mark])

    def map(
        self,
        stage: str,
        function: Callable[..., Item],
        tasks: Iterable[Any],
        total: int,
        *shared: Any,
        here: bool = False,
    ) -> Iterator[tuple[Item, list[Note]]]:
        """In order, each with the notes that it did not say."""
        if self.workers.count() and not here:
            results = self.workers.map(_with_notes, tasks, function, *shared)
        else:
            batches = _batches(tasks, min(self.threads, thread_count()))
            results = (
                k for some in batches for k in THREADS.map(_with_notes, some, function, *shared)
            )
        return counted(self.progress, stage, results, total)


def cut(tables: dict[str, Table], routes: Routes, crew: Crew) -> dict[str, list[Bucket]]:
    """For each table that is cut, its bucket of each part."""
    parts = _count_parts(tables[place] for place in routes.cut)
    merged = math.ceil(math.sqrt(parts)) if parts > MOST_IN_ONE_PASS else 1
    plain, found = Step(crew.folder, math.ceil(parts / merged) * merged, merged), dict[str, Any]()
    for place, own in routes.cut.items():
        table, joins = tables[place], [*(each for each in own if each.parent), None]
        direct = [each for each in own if not each.parent]
        step = replace(plain, files=table.parts, direct=direct, onward=joins[0])
        buckets = _dealt(table, _chunks(table), step, crew)
        for route, onward in zip(filter(None, joins), joins[1:], strict=True):
            keys = replace(plain, onward=route, keys_only=True)
            theirs = _dealt(tables[str(route.parent)], found[str(route.parent)], keys, crew)
            used = [*buckets, *theirs]
            buckets = _dealt(
                table, buckets, replace(plain, joined=route, onward=onward), crew, theirs
            )
            _remove(used)
        found[place] = buckets
    return found


def takes_two_passes(tables: Iterable[Table]) -> bool:
    return _count_parts(tables) > MOST_IN_ONE_PASS


def _count_parts(tables: Iterable[Table]) -> int:
    return 1 + sum(map(cells_in, tables)) // CELLS_IN_A_PART


def _dealt(
    table: Table, chunks: Iterable[Chunk], step: Step, crew: Crew, parents: Sequence[Bucket] = ()
) -> list[Bucket]:
    """Small chunks, such as daily files, go several to a task."""
    total, together, far = _count_parts([table]), 1, not crew.shares_folder
    here = True  # A server's rows and those in hand would cost more to send than to deal.
    if isinstance(chunks, list):
        together = 1 if parents else max(len(chunks) // total, 1)
        total, paths = math.ceil(len(chunks) / together), {each.path for each in chunks}
        in_files = None not in paths and crew.workers.can_read(sorted(paths))
        here = far or not (in_files or isinstance(chunks[0], Bucket))
    tasks = zip(count(), _batches(chunks, together), parents or repeat(None), strict=False)
    done = [*crew.map(f"Cutting {table.noun} into parts", deal, tasks, total, step, here=here)]
    note_together(each for _, notes in done for each in notes)
    if step.merged == 1:
        return _gathered(done)
    shared = _gathered(done)
    groups = [Bucket(some) for each in shared for some in _batches(each.pieces, len(shared))]
    again = crew.map(f"Cutting {table.noun} again", split, groups, len(groups), step, here=far)
    buckets = [k for each in _batches(again, len(groups) // len(shared)) for k in _gathered(each)]
    _remove(shared)
    return buckets


def _gathered(done: list[tuple[list[Piece], Any]]) -> list[Bucket]:
    return [*map(Bucket, zip(*(pieces for pieces, _ in done), strict=True))]


def _remove(buckets: Iterable[Bucket]) -> None:
    for path in {piece.path for each in buckets for piece in each.pieces}:
        path.unlink()


def _chunks(table: Table) -> Iterable[Chunk]:
    if isinstance(table, LargeTable):
        return table.chunks
    step = max(CELLS_IN_A_PART // cells_in_a_row(table), 1)
    starts = range(0, max(len(table), 1), step)
    return (InHand(table.take(np.arange(at, min(at + step, len(table))))) for at in starts)


def _batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    waiting = iter(items)
    return iter(lambda: [*islice(waiting, size)], [])


def _with_notes(task: Any, function: Callable[..., Item], *shared: Any) -> tuple[Item, list[Note]]:
    with held_notes() as notes, hidden_stages():
        return function(task, *shared), [*notes]
