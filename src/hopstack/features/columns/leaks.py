"""Noticing a column that gives the label away."""

import numpy as np
import polars as pl

from hopstack.graph.units import Data, units_of
from hopstack.messages import note

# How rarely a table of unrelated columns may raise the alarm, roughly.
_FALSE_ALARMS = 0.01


def warn_of_leaks(data: Data, columns: dict[str, pl.Series]) -> None:
    """Warn of each column whose value all but decides the label. Test labels are not looked at."""
    labels = data.labels
    if labels is None or not columns:
        return
    visible = labels.known & ~data.splits[0].test if data.splits else labels.known
    _, classes, sizes = np.unique(
        labels.values[visible], axis=0, return_inverse=True, return_counts=True
    )
    if len(sizes) < 2:
        return
    # By chance, a column with v values fits the labels with probability exp(−(rows − v)·entropy).
    rows = sizes.sum()
    entropy = -(sizes / rows) @ np.log(sizes / rows)
    most_values = rows - np.log(len(columns) / _FALSE_ALARMS) / entropy
    nodes = units_of(data).sizes
    classes, visible = np.repeat(classes.ravel(), nodes[visible]), np.repeat(visible, nodes)
    for name, column in columns.items():
        values = column.filter(visible)
        if values.n_unique() <= most_values and _decides(values, classes):
            note(
                "warning",
                f"Column {name!r} seems to COPY THE LABEL {labels.name!r}: its value gives "
                "the class of the labelled rows. The model will lean on it, and the accuracy "
                "shown will be false unless it is known for new rows too. "
                f"To leave it out, pass --ignore {name!r}.",
            )


def _decides(values: pl.Series, classes: np.ndarray) -> bool:
    """Whether guessing from the value removes 95% of the errors of guessing the largest class."""
    pairs = pl.DataFrame({"value": values, "class": classes}).group_by("value", "class").len()
    right = pairs.group_by("value").agg(pl.col("len").max())["len"].to_numpy()
    class_sizes = np.bincount(classes)
    # A value seen once is right about its row by construction, so it earns nothing.
    unearned = max(np.sum(right == 1) - np.sum(class_sizes == 1), 0)
    return len(classes) - right.sum() + unearned <= 0.05 * (len(classes) - class_sizes.max())
