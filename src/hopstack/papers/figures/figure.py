"""What a figure is made of."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hopstack.analysis import plots
from hopstack.papers.cost import Work
from hopstack.papers.experiment import Result
from hopstack.papers.grids import markdown_table

# Each part's runs, by its name. A part that has not been run is missing.
Results = Mapping[str, list[Result]]


@dataclass(frozen=True)
class Part:
    """A figure's `Measurement`, with the name and the number of runs of its cell.

    Attributes:
        name: Runs are stored under it, so a part whose setting changes needs a new name.
        runs: How many runs to make by default.
        seconds: About what one run takes on one core of an AMD EPYC.
        measure: Makes one run, given a seed and a device, and returns JSON values.
        dataset: The named dataset that it needs.
        trains: Whether it trains a network.
    """

    name: str
    runs: int
    seconds: float
    measure: Callable[[int, str], Result]
    dataset: str | None = None
    trains: bool = True

    def work(self) -> Work:
        return Work(products=self.seconds / 2, passes=self.seconds / 2)


@dataclass(frozen=True)
class PaperFigure:
    """A picture, and what it shows.

    Attributes:
        method: What is measured, and each way in which that departs from the paper.
        findings: Paragraphs and tables in Markdown, computed from the results.
    """

    title: str
    method: str
    parts: Sequence[Part]
    draw: Callable[[Results], "plots.Figure"]
    findings: Callable[[Results], list[str]]


def field(results: Results, part: str, key: str) -> np.ndarray:
    """One value of each of a part's runs, stacked. It is empty if there are none."""
    return np.array([run[key] for run in results.get(part, [])])


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """A Markdown table as a list of findings, which is empty if there are no rows."""
    rows = list(rows)
    return [markdown_table(header, rows)] if rows else []
