"""Runs the cells that are still missing, cheapest first, and stores each run as it ends."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from importlib.metadata import version
from statistics import fmean

import torch

from hopstack.models.training.device import asks_for_gpu, checked_device, choose_device
from hopstack.papers.experiment import Cell
from hopstack.papers.measurements import paper_data
from hopstack.papers.run_log import RunLog, StoredRun
from hopstack.runtime.messages import InputError, note
from hopstack.runtime.parallel.workers import HERE, Workers


def seconds_a_run(cell: Cell, log: RunLog, device: str) -> float:
    """An estimate for this machine, from the cell's own runs if it has some."""
    kind = torch.device(device).type
    seconds = [run.seconds for run in log.runs(cell) if run.device == kind]
    if not seconds:
        return cell.measurement.work().seconds(device)
    return fmean(seconds) / (torch.get_num_threads() if kind == "cpu" else 1)


def seconds_left(cells: Iterable[Cell], log: RunLog, runs: int | None, device: str) -> float:
    return sum(seconds_a_run(c, log, device) * len(log.missing(c, runs)) for c in cells)


def run_cells(
    cells: Iterable[Cell],
    log: RunLog,
    runs: int | None,
    minutes: float | None,
    device: str,
    workers: Workers = HERE,
) -> Iterator[StoredRun]:
    """Yield each new run. None is started that is expected to end after the time limit."""
    deadline = time.monotonic() + (math.inf if minutes is None else 60 * minutes)
    gpu = asks_for_gpu(checked_device(device, workers), workers)
    here = choose_device("auto" if gpu and workers.count() else device)

    def trains_on_gpu(task: tuple[Cell, int]) -> bool:
        return gpu and task[0].measurement.trains

    def tasks() -> Iterator[tuple[Cell, int]]:
        reachable: dict[str | None, bool] = {None: True}
        waiting = [(cell, [*log.missing(cell, runs)]) for cell in cells]
        while waiting := [(cell, seeds) for cell, seeds in waiting if seeds]:
            # Chosen anew each time, since a first run can show a cell to cost ten times its guess.
            cell, seeds = min(waiting, key=lambda c: seconds_a_run(c[0], log, here) * len(c[1]))
            in_time = time.monotonic() + seconds_a_run(cell, log, here) <= deadline
            if in_time and (name := cell.measurement.dataset) not in reachable:
                reachable[name] = _can_load(str(name))
            if in_time and reachable[name]:
                yield cell, seeds.pop(0)
            else:
                seeds.clear()

    with closing(workers.run(_run, tasks(), device, gpu=trains_on_gpu)) as finished:
        for (cell, _), run in finished:
            if run is not None:
                log.add(cell, run)
                yield run


def _can_load(dataset: str) -> bool:
    try:
        paper_data(dataset)
    except InputError as error:
        note("warning", f"The cells on {dataset} were skipped. {error}")
        return False
    return True


def _run(task: tuple[Cell, int], device: str) -> StoredRun | None:
    cell, seed = task
    device = choose_device(device if cell.measurement.trains else "cpu")
    kind = torch.device(device).type
    clock = time.process_time if kind == "cpu" else time.perf_counter
    start = clock()
    try:
        result = cell.measurement.measure(seed, device)
    except InputError as error:
        # One cell that is too large for this machine must not end a job of hours.
        note("warning", f"Run {seed + 1} of {cell.name} failed. {error}")
        return None
    return StoredRun(cell.name, seed, result, round(clock() - start, 2), kind, version("hopstack"))
