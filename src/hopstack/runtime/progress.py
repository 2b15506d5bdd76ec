"""A progress bar on standard error, for work that turns out to take a while."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

# Called with a stage's name, the steps done and the most that there can be.
Callback = Callable[[str, int, int], None]

_SECONDS_BEFORE_SHOWING = 1.0
_SECONDS_BETWEEN_LINES = 15.0


def no_progress(stage: str, done: int, total: int) -> None:
    """The callback of quiet work."""


@contextmanager
def progress_bar(shown: bool | Callback) -> Iterator[Callback]:
    """Yield a callback for `Run.progress`. In a pipe or a log it writes a plain line now and then.

    Work that is part of a larger job passes that job's callback, and shares its bar.
    """
    if callable(shown) or not shown:
        yield shown if callable(shown) else no_progress
        return
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    )
    task, due = bar.add_task(""), time.monotonic() + _SECONDS_BEFORE_SHOWING

    def update(stage: str, done: int, total: int) -> None:
        nonlocal due
        if stage != bar.tasks[0].description or done < bar.tasks[0].completed:
            bar.reset(task, description=stage)
        bar.update(task, completed=done, total=total)
        if time.monotonic() < due:
            return
        if console.is_terminal:
            bar.start()
        elif left := bar.tasks[0].time_remaining:
            console.out(f"{stage}: {done}/{total}, up to {left:.0f} s left", highlight=False)
            due = time.monotonic() + _SECONDS_BETWEEN_LINES

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
