"""Who runs tasks: this process, its threads, or a Ray cluster. It needs no Ray to import."""

import os
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, redirect_stdout
from contextvars import copy_context
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from hopstack.runtime.messages import InputError
from hopstack.runtime.parallel.threads import one_blas_thread, threaded
from hopstack.runtime.progress import show_stage

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """Runs tasks in this process, one after another.

    Attributes:
        used: Whether any work has been sent elsewhere.
    """

    used = False

    def count(self, gpu: bool = False) -> int:
        """How many tasks can run at once elsewhere. It is 0 where they run in place."""
        return 0

    def has_gpu(self) -> bool:
        """Whether a task can be given one elsewhere."""
        return False

    def can_read(self, paths: Sequence[Path]) -> bool:
        """Whether every machine has these very files."""
        return True

    def run(
        self,
        function: Callable[..., Result],
        tasks: Iterable[Item],
        *shared: Any,
        gpu: bool | Callable[[Item], bool] = False,
        memory: int = 0,
    ) -> Generator[tuple[Item, Result], None, None]:
        """Yield each task with `function(task, *shared)`, as it finishes: on Ray, in any order.

        `tasks` is read only as workers come free, and closing the iterator cancels what is
        running. Ray sends `shared` once to each machine, where its arrays are read-only. It runs a
        task again if its worker dies, so a task must be safe to repeat.

        Args:
            gpu: Whether each task needs one, or a function that says so of a task.
            memory: The bytes that each needs, so that no more share a machine than fit in it.

        >>> dict(Workers().run(pow, [2, 3], 2))
        {2: 4, 3: 9}
        """
        yield from ((task, function(task, *shared)) for task in tasks)

    def map(
        self, function: Callable[..., Result], tasks: Iterable[Any], *shared: Any, gpu: bool = False
    ) -> Generator[Result, None, None]:
        """The results of `run` alone, in the order of the tasks.

        >>> list(Workers().map(pow, [2, 3], 2))
        [4, 9]
        """
        early, due = {}, 0
        numbered = self.run(partial(_numbered, function), enumerate(tasks), *shared, gpu=gpu)
        with closing(numbered):
            for (number, _), result in numbered:
                early[number] = result
                while due in early:
                    yield early.pop(due)
                    due += 1

    def __reduce__(self) -> tuple[Any, ...]:
        """The tasks within a task run in place, or they would wait for its own worker."""
        return Workers, ()


def _numbered(function: Callable[..., Result], task: tuple[int, Any], *shared: Any) -> Result:
    return function(task[1], *shared)


class _Threads(Workers):
    def run(
        self,
        function: Callable[..., Result],
        tasks: Iterable[Item],
        *shared: Any,
        gpu: bool | Callable[[Item], bool] = False,
        memory: int = 0,
    ) -> Generator[tuple[Item, Result], None, None]:
        waiting, context = list(tasks), copy_context()
        with one_blas_thread() if len(waiting) > 1 else nullcontext():
            results = threaded(lambda task: context.copy().run(function, task, *shared), waiting)
            yield from zip(waiting, results, strict=True)


HERE, THREADS = Workers(), _Threads()


class _Cluster(Workers):
    def count(self, gpu: bool = False) -> int:
        from hopstack.runtime.parallel.cluster import capacity

        return capacity(gpu)

    def has_gpu(self) -> bool:
        from hopstack.runtime.parallel.cluster import has_gpu

        return has_gpu()

    def can_read(self, paths: Sequence[Path]) -> bool:
        from hopstack.runtime.parallel.cluster import on_every_machine

        here = _stamps(paths)
        return all(theirs == here for theirs in on_every_machine(_stamps, paths))

    def run(
        self,
        function: Callable[..., Result],
        tasks: Iterable[Item],
        *shared: Any,
        gpu: bool | Callable[[Item], bool] = False,
        memory: int = 0,
    ) -> Generator[tuple[Item, Result], None, None]:
        from hopstack.runtime.parallel.cluster import run_remotely

        self.used, needs_gpu = True, gpu if callable(gpu) else lambda _: bool(gpu)
        with closing(run_remotely(function, tasks, shared, needs_gpu, memory)) as finished:
            yield from ((task, outcome.deliver()) for task, outcome in finished)


def _stamps(paths: Sequence[Path]) -> list[tuple[int, int]]:
    found = (path.stat() for path in paths if os.access(path, os.R_OK))
    return [(each.st_size, each.st_mtime_ns) for each in found]


@contextmanager
def workers_at(ray: str | None) -> Iterator[Workers]:
    """The Ray cluster at an address, a new "local" one, or for `None` this process."""
    if ray is None:
        yield HERE
        return
    if find_spec("ray") is None:
        raise InputError("`ray` needs Ray. Install it with: pip install 'hopstack[ray]'")
    from hopstack.runtime.parallel.connection import connected

    show_stage("Joining Ray")
    # Ray announces a worker's death on standard output, which is for results.
    with redirect_stdout(sys.stderr), connected(ray):
        show_stage("Reading the data")
        yield _Cluster()
