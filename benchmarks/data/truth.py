"""What is held back from every side, and how answers are scored against it.

The truth is a table whose first column finds the rows of predictions.csv, by `row` number or `id`.
Each other column has the right values for the column of that name, or null where none is known.
The truth of lists has an `id` and a `target` for each hidden link.
"""

import numpy as np
import polars as pl
from sklearn import metrics

from benchmarks.data.problem import Problem

Posed = tuple[Problem, pl.DataFrame]


def hits_at_100(is_link: pl.Series, scores: pl.Series) -> float:
    """The share of the links that score above the hundredth best of the other pairs."""
    return (scores.filter(is_link) > scores.filter(~is_link).top_k(100).min()).mean()


METRICS = {
    "hits@100": hits_at_100,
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


def of_lists(truth: pl.DataFrame, answers: pl.DataFrame, metric: str, length: str) -> float:
    """The mean over the truth's sources. One that has no list scores zero."""
    rank, top = pl.col("rank"), int(length)
    lists = answers.filter(rank <= top).cast(dict(truth.schema))
    ideal = pl.lit(pl.Series(np.cumsum(1 / np.log2(np.arange(top) + 2))))
    possible = pl.len().clip(upper_bound=top)
    value = {
        "recall": rank.count() / pl.len(),
        "ndcg": (1 / (rank + 1).log(2)).sum() / ideal.get(possible - 1),
        "map": (rank.rank() / rank).sum() / possible,
    }[metric]
    places = truth.join(lists, ["id", "target"], "left", validate="1:1")
    return places.group_by("id").agg(value=value)["value"].mean()


def scores(truth: pl.DataFrame, answers: pl.DataFrame, names: tuple[str, ...]) -> dict[str, float]:
    """Each metric's mean over the truth's columns, and how often the intervals, if any, cover."""
    if truth.is_empty():
        return {}
    if "target" in truth.columns:
        return {name: of_lists(truth, answers, *name.split("@")) for name in names}
    key, *columns = truth.columns
    answers = answers.with_row_index("row").cast({key: truth.schema[key]})
    answers = truth.select(key).join(answers, key, "left", maintain_order="left", validate="1:1")
    known = {name: truth[name].is_not_null() for name in columns}
    pairs = [[each[name].filter(known[name]) for each in (truth, answers)] for name in columns]
    found = {name: float(np.mean([METRICS[name](*pair) for pair in pairs])) for name in names}
    if "low" in answers.columns:
        found["covered"] = truth["prediction"].is_between(answers["low"], answers["high"]).mean()
    return found
