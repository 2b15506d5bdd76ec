"""Turns a cell's stored runs into the figures that a table shows."""

from typing import Any

import numpy as np

from hopstack.papers.experiment import Cell
from hopstack.papers.run_log import RunLog
from hopstack.workflows.evaluate import summarise


def values(cell: Cell, log: RunLog, measure: str = "score") -> dict[int, float]:
    """A value for each seed. An unfinished cross-validation has none."""
    results = {run.seed: run.result for run in log.runs(cell)}
    if not results or (cell.folds and log.missing(cell, None)):
        return {}
    if measure == "gin-protocol":
        best_epoch = np.mean([result["curve"] for result in results.values()], axis=0).argmax()
        return {seed: result["curve"][best_epoch] for seed, result in results.items()}
    return {seed: result[measure] for seed, result in results.items()}


def readings(cell: Cell, log: RunLog) -> list[dict[str, Any]]:
    """A row of the CSV file for each measure of a cell. What was not measured is `None`."""
    rows = []
    for measure, published in cell.published.items():
        found = list(values(cell, log, measure).values())
        summary = summarise(found) if found else {"mean": None, "standard_error": None}
        mean = summary["mean"]
        figures = summary | {
            "runs": len(found),
            "published": published,
            "difference": None if mean is None or published is None else mean - published,
        }
        rounded = {key: value and round(value, 3) for key, value in figures.items()}
        rows.append({"cell": cell.name, "measure": measure} | rounded)
    return rows


def duration(seconds: float) -> str:
    """
    >>> duration(0.2), duration(200), duration(9000), duration(90_000)
    ('1 s', '3 min', '2.5 h', '25 h')
    """
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    if seconds < 5400:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:,.{1 if seconds < 36_000 else 0}f} h"
