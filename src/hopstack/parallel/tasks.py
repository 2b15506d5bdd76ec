"""The choice between running here and on Ray. This file works without Ray installed."""

import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, redirect_stdout
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Generic, Literal, TypeVar

from hopstack.messages import InputError, Note, collecting_notes, logger, note

Task = TypeVar("Task")
Result = TypeVar("Result")

_place: ContextVar[Literal["here", "on Ray", "in a task"]] = ContextVar("place", default="here")


class WorkersLostError(InputError):
    """Ray tried again after its workers died, and gave up."""


@contextmanager
def running_on(ray: str | None) -> Iterator[None]:
    """Send the tasks of a block to the Ray cluster at an address, or to a new "local" one.

    None changes nothing. Nor does a block within another, or within a task on Ray.
    """
    if ray is None or _place.get() != "here":
        yield
        return
    if find_spec("ray") is None:
        raise InputError("--ray needs Ray. Install it with: pip install 'hopstack[ray]'")
    from hopstack.parallel.connection import connected

    # Ray announces a worker's death on standard output, which is for results.
    with redirect_stdout(sys.stderr), connected(ray):
        token = _place.set("on Ray")
        try:
            yield
        finally:
            _place.reset(token)


def in_task() -> bool:
    """Whether this is a task on a Ray worker."""
    return _place.get() == "in a task"


def worker_count(gpu: bool = False) -> int:
    """How many tasks Ray can run at once, at least 1. It is 0 where tasks run in place."""
    if _place.get() != "on Ray":
        return 0
    from hopstack.parallel.cluster import capacity

    return capacity(gpu)


def run_tasks(
    function: Callable[..., Result],
    tasks: Iterable[Task],
    *shared: Any,
    gpu: bool = False,
    here: bool = False,
) -> Generator[tuple[Task, Result], None, None]:
    """Yield each task with `function(task, *shared)`, as it finishes: on Ray, in any order.

    `tasks` is read only as workers come free, and closing the iterator cancels what is running.
    Ray sends `shared` once to each machine, where its arrays are read-only. It runs a task again
    if its worker dies, so a task must be safe to repeat.

    Args:
        gpu: Each task needs one.
        here: Keep these tasks in this process, from where the tasks within them can go to Ray.

    >>> dict(run_tasks(pow, [2, 3], 2))
    {2: 4, 3: 9}
    """
    if here or _place.get() != "on Ray":
        yield from ((task, function(task, *shared)) for task in tasks)
        return
    from hopstack.parallel.cluster import run_remotely

    with closing(run_remotely(function, tasks, shared, gpu)) as finished:
        yield from ((task, outcome.deliver()) for task, outcome in finished)


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    """What a worker sends back: its notes, and its result or its refusal."""

    notes: list[Note]
    result: Result | InputError

    def deliver(self) -> Result:
        """Say and do what the task would have, had it run here."""
        for said in self.notes:
            note(said.kind, said.text, said.count)
        if isinstance(self.result, InputError):
            raise self.result
        return self.result


def as_task(function: Callable[..., Result], *arguments: Any) -> Outcome[Result]:
    """Call a function on a worker, keeping what it has to tell the user for `Outcome.deliver`."""
    token = _place.set("in a task")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        with collecting_notes() as notes:
            return Outcome(notes, function(*arguments))
    except InputError as refusal:
        return Outcome(notes, refusal)
    finally:
        logger.disabled = was_disabled
        _place.reset(token)
