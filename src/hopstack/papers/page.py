"""Writes the page, the CSV file and the pictures from the stored runs."""

import os
from functools import partial
from pathlib import Path
from urllib.parse import quote

import jinja2
import polars as pl

from hopstack.io.output import write_table
from hopstack.papers import claims
from hopstack.papers.catalogue import experiments
from hopstack.papers.experiment import Result
from hopstack.papers.figures import FIGURES
from hopstack.papers.grids import grids
from hopstack.papers.missing_half import SHORT_SCHEDULE
from hopstack.papers.readings import duration, readings
from hopstack.papers.run_log import RunLog
from hopstack.runtime.store.writing import whole_file

PAGE, TABLE, PICTURES = "reproduction.md", "reproduction.csv", "figures"


def write_results(log: RunLog, page_folder: Path, redrawn: set[str]) -> None:
    """The CSV file goes beside the runs, and the pictures beside the page.

    A picture is drawn if its experiment is in `redrawn`, or if it is missing.
    """
    write_table(table(log), log.folder.with_name(TABLE))
    for name, figure in FIGURES.items():
        path, results = page_folder / PICTURES / f"{name}.png", _figure_results(name, log)
        if results and (name in redrawn or not path.exists()):
            with whole_file(path) as temporary:
                figure.draw(results).savefig(temporary, dpi=110, metadata={"Software": None})
    with whole_file(page_folder / PAGE) as temporary:
        temporary.write_text(markdown(log, page_folder), encoding="utf-8")


def table(log: RunLog) -> pl.DataFrame:
    cells = (cell for experiment in experiments().values() for cell in experiment.cells)
    rows = [reading for cell in cells for reading in readings(cell, log)]
    return pl.DataFrame(rows, infer_schema_length=None)


def markdown(log: RunLog, page_folder: Path) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    known = experiments()
    cells = [c for n in ("ceiling-2", "ceiling-3") for c in claims.network_cells(n, log)]
    left = sum(cell.reference_seconds(len(log.missing(cell, None))) for cell in cells)
    return environment.get_template("page.md.jinja").render(
        runs_link=_link(log.folder, page_folder),
        table_link=_link(log.folder.with_name(TABLE), page_folder),
        experiments=known,
        grids=partial(grids, log=log),
        run_counts=[len(log.runs(cell)) for cell in cells],
        time_left=duration(left),
        first_claims=list(claims.first_paper(log)),
        second_claims=list(claims.second_paper(log)),
        short=SHORT_SCHEDULE,
        figures=[(name, figure, _figure_results(name, log)) for name, figure in FIGURES.items()],
        missing_parts=partial(_missing_parts, log=log),
    )


def _link(target: Path, page_folder: Path) -> str:
    target, page_folder = target.absolute(), page_folder.absolute()
    if target.drive != page_folder.drive:
        return target.as_uri()
    return quote(Path(os.path.relpath(target, page_folder)).as_posix())


def _figure_results(name: str, log: RunLog) -> dict[str, list[Result]]:
    """Each part's runs up to its first missing seed, since a figure pairs them by position."""
    results = {
        cell.row: [run.result for seed, run in enumerate(log.runs(cell)) if run.seed == seed]
        for cell in experiments()[name].cells
    }
    return {part: each for part, each in results.items() if each}


def _missing_parts(name: str, log: RunLog) -> list[str]:
    return [
        f"{cell.row} ({duration(cell.reference_seconds())})"
        for cell in experiments()[name].cells
        if not log.runs(cell)
    ]
