"""hopstack reproduce"""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hopstack.cli.options import warn_of_unused
from hopstack.cli.resources import joined
from hopstack.cli.terminal import OutputOptions
from hopstack.options.model import DeviceOptions, RayOptions
from hopstack.runtime.progress import show_stage

if TYPE_CHECKING:
    from hopstack.papers.experiment import Cell
    from hopstack.papers.run_log import RunLog

_EXPERIMENT = "A table or a figure, such as ceiling-2, missing-half-1 or rank. By default, all."
_ONLY = "Only cells whose name has these parts, as in 'krylov cora'. Can be repeated."
_RUNS = "Runs for each cell. By default, as many as the paper made, or 20 with few labels."
_MINUTES = (
    "Do not start a run that would end after this many minutes. With 0, only write the page again."
)
_PAGE = "A separate folder for the page and its pictures."


@dataclass(eq=False)
class JobOptions(RayOptions, DeviceOptions):
    runs: Annotated[int | None, typer.Option(metavar="N", min=1, help=_RUNS)] = None
    minutes: Annotated[float | None, typer.Option(metavar="N", min=0, help=_MINUTES)] = None
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the runs and the page are kept.")
    ] = Path("reproduction")
    page: Annotated[Path | None, typer.Option(metavar="DIR", help=_PAGE)] = None


def reproduce(
    job: JobOptions,
    output: OutputOptions,
    experiment: Annotated[str | None, typer.Argument(help=_EXPERIMENT)] = None,
    only: Annotated[list[str] | None, typer.Option(metavar="WORDS", help=_ONLY)] = None,
    list_cells: Annotated[
        bool, typer.Option("--list", help="Show each cell and its estimated cost. Run nothing.")
    ] = False,
) -> None:
    """Rerun the papers' tables and figures, cheapest cells first. Run it again to resume.

    Example: hopstack reproduce ceiling-2 --only krylov --runs 5 --minutes 10
    """
    from hopstack.models.training.device import choose_device
    from hopstack.papers.catalogue import select
    from hopstack.papers.run_log import RunLog

    with output.notes():
        cells, log = select(experiment, only or []), RunLog(job.out)
        # The times are estimated for this machine, which need not have a cluster's GPUs.
        device = choose_device("auto" if job.ray and job.device == "cuda" else job.device)
        (_list if list_cells else _run)(cells, log, job, device, output)


def _list(
    cells: list["Cell"], log: "RunLog", job: JobOptions, device: str, output: OutputOptions
) -> None:
    from hopstack.papers.readings import duration
    from hopstack.papers.runner import seconds_left

    for name in ("minutes", "page", "ray"):
        if getattr(job, name) is not None:
            warn_of_unused(f"--{name}", "--list runs nothing")
    listed: list[dict[str, Any]] = [
        {
            "cell": cell.name,
            "runs": len(log.runs(cell)),
            "runs_left": len(log.missing(cell, job.runs)),
            "seconds_left": round(seconds_left([cell], log, job.runs, device), 1),
        }
        for cell in cells
    ]
    rows = [
        (
            each["cell"],
            f"{each['runs']:2} stored, {each['runs_left']:2} to run"
            + (f", about {duration(each['seconds_left'])}" if each["runs_left"] else ""),
        )
        for each in listed
    ]
    total = sum(each["seconds_left"] for each in listed)
    output.show({"cells": listed}, [*rows, ("In all", f"about {duration(total)} on this machine")])


def _run(
    cells: list["Cell"], log: "RunLog", job: JobOptions, device: str, output: OutputOptions
) -> None:
    from hopstack.papers.page import PAGE, TABLE, write_results
    from hopstack.papers.readings import duration, readings
    from hopstack.papers.runner import run_cells, seconds_left
    from hopstack.runtime.store.writing import check_output

    def remaining() -> str:
        count = sum(len(log.missing(cell, job.runs)) for cell in cells)
        seconds = seconds_left(cells, log, job.runs, device)
        return f"{count:,} runs, about {duration(seconds)} here" if count else "nothing"

    def say(text: str) -> None:
        if not output.quiet:
            typer.echo(text, err=True)

    page = (job.page or job.out) / PAGE
    check_output([page, job.out / TABLE])
    say(f"To do: {remaining()}. Ctrl-C keeps every finished run.")
    try:
        with joined(job, output) as allowed:
            show_stage("Running the experiments")
            for run in run_cells(cells, log, job.runs, job.minutes, job.device, allowed.workers):
                say(f"Stored run {run.seed + 1} of {run.cell}.")
    finally:
        log.refresh()
        write_results(log, page.parent, {cell.experiment for cell in cells})

    measured = [reading for cell in cells for reading in readings(cell, log) if reading["runs"]]
    rows = [(reading["cell"], _line(reading)) for reading in measured]
    rows += [("Left to do", remaining()), ("Page", str(page))]
    output.show({"results": measured, "page": str(page)}, rows)


def _line(reading: dict[str, Any]) -> str:
    text = f"{reading['mean']:.1f}"
    if reading["standard_error"] is not None:
        text += f" ± {reading['standard_error']:.1f} over {reading['runs']} runs"
    if reading["published"] is not None:
        text += f", published {reading['published']:.1f}"
    return text if reading["measure"] == "score" else f"{text} ({reading['measure']})"
