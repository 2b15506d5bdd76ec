"""What is held back from every side, and how answers are scored against it.

The truth is a table whose first column finds the rows of predictions.csv, by `row` number or `id`.
Each other column has the right values for the column of that name, or null where none is known.
"""

import numpy as np
import polars as pl
from sklearn import metrics

from benchmarks.data.problem import Problem

Posed = tuple[Problem, pl.DataFrame]
METRICS = {
    "accuracy": metrics.accuracy_score,
    "roc-auc": metrics.roc_auc_score,
    "pr-auc": metrics.average_precision_score,
    "r2": metrics.r2_score,
    "mae": metrics.mean_absolute_error,
    "rmse": metrics.root_mean_squared_error,
}


def held_back(tested: np.ndarray | pl.Series, **columns: np.ndarray | pl.Series) -> pl.DataFrame:
    return pl.DataFrame(columns).with_row_index("row").filter(tested)


def hidden(table: pl.DataFrame, label: str | list[str], shown: np.ndarray) -> pl.DataFrame:
    return table.with_columns(pl.when(pl.Series(shown)).then(pl.col(label)).name.keep())


def at_random(rows: int, labels: float, seed: int) -> np.ndarray:
    """Which rows keep their labels."""
    return np.random.default_rng(seed).permutation(rows) < labels


def scores(truth: pl.DataFrame, answers: pl.DataFrame, names: tuple[str, ...]) -> dict[str, float]:
    """Each metric's mean over the truth's columns, and how often the intervals, if any, cover."""
    if truth.is_empty():
        return {}
    key, *columns = truth.columns
    answers = answers.with_row_index("row").cast({key: truth.schema[key]})
    answers = truth.select(key).join(answers, key, "left", maintain_order="left", validate="1:1")
    known = {name: truth[name].is_not_null() for name in columns}
    pairs = [[each[name].filter(known[name]) for each in (truth, answers)] for name in columns]
    found = {name: float(np.mean([METRICS[name](*pair) for pair in pairs])) for name in names}
    if "low" in answers.columns:
        found["covered"] = truth["prediction"].is_between(answers["low"], answers["high"]).mean()
    return found
