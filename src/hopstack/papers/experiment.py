"""What an experiment is made of: cells, each of which is run with several seeds."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, Protocol

from hopstack.papers.cost import Work

# What one run measured, as JSON values.
Result = dict[str, Any]
# A printed table: the figure of each row in each column. A blank has no entry.
Published = dict[str, dict[str, float]]


class Measurement(Protocol):
    """The work of one cell. It may be sent to another machine."""

    @property
    def dataset(self) -> str | None:
        """The named dataset that it needs."""

    @property
    def trains(self) -> bool:
        """Whether it trains a network that may run on a GPU."""

    def measure(self, seed: int, device: str) -> Result:
        """Make one run."""

    def work(self) -> Work:
        """About what one run takes."""


@dataclass(frozen=True)
class Cell:
    """One entry of a table, or one part of a figure.

    Attributes:
        name: Runs are stored under it, so a cell whose setting changes needs a new name.
        row, column: Its place in the published table.
        runs: As many as the paper made, or more where its means are too noisy.
        published: The measures to report, each with the paper's figure if there is one.
        folds: Whether the runs are the folds of one cross-validation, and so fixed in number.
    """

    name: str
    measurement: Measurement
    runs: int
    row: str = ""
    column: str = ""
    published: Mapping[str, float | None] = field(default_factory=dict)
    folds: bool = False

    @property
    def experiment(self) -> str:
        return self.name.partition("/")[0]

    def runs_wanted(self, asked: int | None) -> int:
        return self.runs if asked is None or self.folds else asked

    def reference_seconds(self, runs: int | None = None) -> float:
        """About what these runs, or all the paper's, take on the reference core."""
        return self.measurement.work().reference_seconds * (self.runs if runs is None else runs)


@dataclass(frozen=True)
class Experiment:
    """A table or a figure. `table` also holds the rows that are only quoted."""

    name: str
    title: str
    cells: tuple[Cell, ...]
    table: Published = field(default_factory=dict)


def read_published(name: str) -> Published:
    """
    >>> read_published("ceiling-3")["GAT"]["cora/public"]
    83.0
    """
    lines = (files(__package__) / "published" / f"{name}.csv").read_text("utf-8").splitlines()
    rows = {row.pop("method"): row for row in csv.DictReader(lines)}
    return {
        method: {column: float(text) for column, text in row.items() if text}
        for method, row in rows.items()
    }
