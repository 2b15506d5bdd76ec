"""What a figure is made of, and the ways of summing up runs that the figures share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from hopstack.papers.cost import Work
from hopstack.papers.experiment import Result
from hopstack.papers.gain import FEWEST_RUNS, Gain
from hopstack.papers.grids import markdown_table
from hopstack.workflows.evaluate import summarise

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
    parts: tuple[Part, ...]
    draw: Callable[[Results], "Figure"]
    findings: Callable[[Results], list[str]]


def field(results: Results, part: str, key: str) -> np.ndarray:
    """One value of each of a part's runs, stacked. It is empty if there are none."""
    return np.array([run[key] for run in results.get(part, [])])


def mean_and_error(values: np.ndarray) -> str:
    """
    >>> mean_and_error(np.array([1.0, 3.0])), mean_and_error(np.array([]))
    ('2.0 ± 1.0', 'not run')
    """
    if len(values) < 2:
        return f"{values[0]:.1f}" if len(values) else "not run"
    return "{mean:.1f} ± {standard_error:.1f}".format_map(summarise(values.tolist()))


def lead(ahead: np.ndarray, behind: np.ndarray, parity: bool = False) -> tuple[int, str] | None:
    """Whether the first runs beat those with the same seeds (1), lose (−1) or neither, and by what.

    With `parity`, 1 means that they are hardly behind. Too few runs give `None`.
    """
    count = min(len(ahead), len(behind))
    if count < FEWEST_RUNS:
        return None
    gains = ahead[:count] - behind[:count]
    text = ("+" if gains.mean() >= 0 else "") + mean_and_error(gains).replace("-", "−")
    gain = Gain("", gains.tolist())
    return (gain.parity if parity else gain.sign), text


def verdict(sign: int) -> str:
    return {1: "Held", 0: "Not shown", -1: "Did not hold"}[sign]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """A Markdown table as a list of findings, which is empty if there are no rows."""
    rows = list(rows)
    return [markdown_table(header, rows)] if rows else []
