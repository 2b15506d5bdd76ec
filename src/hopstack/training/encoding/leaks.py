"""Noticing a column that gives the label away."""

import numpy as np
import polars as pl

from hopstack.graph.collection import GraphCollection
from hopstack.graph.graph import Graph
from hopstack.messages import note

# With fewer labels, some column of a wide table would match them by chance.
_MIN_ROWS = 12


def warn_of_leaks(data: Graph | GraphCollection, columns: list[pl.Series]) -> None:
    """Warn of each column whose value all but decides the label. Test labels are not looked at."""
    labels = data.labels
    if labels is None:
        return
    visible = labels.known & ~data.splits[0].test if data.splits else labels.known
    if visible.sum() < _MIN_ROWS:
        return
    classes = labels.targets[visible]
    if labels.multilabel:
        classes = np.unique(classes, axis=0, return_inverse=True)[1].ravel()
    if isinstance(data, GraphCollection):
        sizes = np.diff(data.offsets)
        classes, visible = np.repeat(classes, sizes[visible]), np.repeat(visible, sizes)
    for column in columns:
        if _decides(column.filter(visible), classes):
            note(
                "warning",
                f"Column {column.name!r} seems to COPY THE LABEL {labels.name!r}: its value gives "
                "the class of the labelled rows. The model will lean on it, and the accuracy "
                f"shown will be false unless it is known for new rows too. "
                f"To leave it out, pass --ignore {column.name!r}.",
            )


def _decides(column: pl.Series, classes: np.ndarray) -> bool:
    """Whether guessing from the value removes 95% of the errors of guessing the largest class."""
    pairs = pl.DataFrame({"value": column, "class": classes}).group_by("value", "class").len()
    by_value = pairs.group_by("value").agg(right=pl.col("len").max(), rows=pl.col("len").sum())
    # A value seen once is right about its row by construction, so it earns nothing.
    repeated = by_value.filter(pl.col("rows") > 1)
    class_sizes = np.bincount(classes)
    unearned = max(len(by_value) - len(repeated) - np.count_nonzero(class_sizes == 1), 0)
    errors = (repeated["rows"] - repeated["right"]).sum() + unearned
    baseline = len(classes) - class_sizes.max()
    return bool(baseline > 2 and errors <= 0.05 * baseline and len(by_value) <= len(classes) / 2)
