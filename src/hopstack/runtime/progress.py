"""A progress bar on standard error, for work that turns out to take a while."""

import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from time import monotonic
from typing import NamedTuple, TypeVar

# Called with a stage's name, the steps done and the most that there can be. A stage whose steps
# cannot be counted has 0 of 1.
Callback = Callable[[str, int, int], None]
Item = TypeVar("Item")

_SECONDS_BEFORE_SHOWING, _SECONDS_BETWEEN_FRAMES, _SECONDS_BETWEEN_LINES = 1.0, 0.2, 15.0


def no_progress(stage: str, done: int, total: int) -> None:
    """The callback of quiet work."""


_bar: ContextVar[Callback] = ContextVar("bar", default=no_progress)


def show_stage(stage: str, done: int = 0, total: int = 1) -> None:
    """Tell the bar that is open, if any. It is for work that has no callback at hand."""
    _bar.get()(stage, done, total)


@contextmanager
def hidden_stages() -> Iterator[None]:
    """For a task that is itself one step of the stage on show."""
    token = _bar.set(no_progress)
    try:
        yield
    finally:
        _bar.reset(token)


def counted(progress: Callback, stage: str, items: Iterable[Item], total: int) -> Iterator[Item]:
    """The same items. Each is a step, which is done when the next is asked for."""
    progress(stage, 0, total)
    for done, item in enumerate(items, 1):
        yield item
        progress(stage, done, total)


class _Step(NamedTuple):
    stage: str
    done: int
    total: int
    time: float


class _Stages:
    """Once a stage is seen to have others within its steps, it is the one that is shown."""

    def __init__(self) -> None:
        self.known: dict[str, tuple[_Step, _Step]] = {}  # The first step of each, and its last.
        self.latest = self.outer = ""
        self.update("Reading the data", 0, 1)

    def update(self, stage: str, done: int, total: int) -> None:
        step = _Step(stage, done, total, monotonic())
        first, last = self.known.get(stage, (step, step))
        goes_on = last is not step and last.done < min(done, last.total)
        self.known[stage] = (first if goes_on else step), step
        if (
            goes_on
            and stage != self.latest
            and first.time <= self.known[self.outer or stage][0].time
        ):
            self.outer = stage
        if stage == self.outer and done >= total:
            self.outer = ""
        self.latest = stage

    def in_words(self) -> tuple[_Step, str]:
        (first, last), now = self.known[self.outer or self.latest], monotonic()
        if last.done >= last.total:
            first = last = _Step("Working", 0, 1, last.time)
        words = f"{_duration(now - first.time)} so far"
        if first.done < last.done < last.total:
            pace = (last.time - first.time) / (last.done - first.done)
            # The step in hand is never taken for more than done.
            left = pace * (last.total - last.done) - min(now - last.time, pace)
            words = f"about {_duration(left)} left" if left >= 1 else words
        return last, f"{last.done:,} of {last.total:,}, {words}" if last.total > 1 else words


def _duration(seconds: float) -> str:
    """
    >>> [_duration(each) for each in (7.2, 200, 9000)]
    ['7 s', '3 min', '2.5 hours']
    """
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} hours"


@contextmanager
def progress_bar(shown: bool | Callback) -> Iterator[Callback]:
    """Yield a callback for `Run.progress`. In a pipe or a log it writes a plain line now and then.

    Work that is part of a larger job shares that job's bar.
    """
    if callable(shown) or not shown or _bar.get() is not no_progress:
        yield shown if callable(shown) else _bar.get() if shown else no_progress
        return
    stages, ended = _Stages(), threading.Event()
    # A thread of its own keeps the time through a long step.
    display = threading.Thread(target=_show, args=(stages, ended), daemon=True)
    display.start()
    token = _bar.set(stages.update)
    try:
        yield stages.update
    finally:
        _bar.reset(token)
        ended.set()
        display.join()


def _show(stages: _Stages, ended: threading.Event) -> None:
    if ended.wait(_SECONDS_BEFORE_SHOWING):
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    # Notes pass through it while the bar is up, and a path in one must stay whole.
    if not (console := Console(stderr=True, soft_wrap=True)).is_interactive:
        while not ended.wait(_SECONDS_BETWEEN_LINES):
            step, words = stages.in_words()
            with suppress(OSError, ValueError):  # The reader of a pipe may have gone.
                print(f"{step.stage}: {words}", file=sys.stderr, flush=True)
        return
    stage, times = (TextColumn(k, markup=False) for k in ("{task.description}", "{task.fields[t]}"))
    options = {"auto_refresh": False, "transient": True, "redirect_stdout": False}
    with Progress(stage, BarColumn(), times, console=console, **options) as bar:  # type: ignore[arg-type]
        task = bar.add_task("", t="", visible=False)
        while not ended.wait(_SECONDS_BETWEEN_FRAMES):
            step, words = stages.in_words()
            bar.tasks[0].total = step.total if step.total > 1 else None
            bar.update(
                task, description=step.stage[:40], completed=step.done, t=words, visible=True
            )
            bar.refresh()
