"""Noticing a column that gives the label away."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from hopstack.graph.labels import Labels
from hopstack.graph.tables import FeatureTable
from hopstack.runtime.messages import note
from hopstack.runtime.store.rows import dense
from hopstack.targets.numbers import Numbers

# How rarely a table of unrelated columns may raise the alarm, roughly.
_FALSE_ALARMS = 0.01
# A column gives the label away if it leaves no more than this part of a blind guess's errors.
_ERRORS_LEFT = 0.05
# A table is sorted if its class changes from row to row at most this often, beside a shuffled one.
_SORTED, _FEWEST_SORTED = 0.25, 12
_MOST_NODES, _WIDEST_MATRIX, _MOST_LABELS_ALONE, _FEWEST_DISTINCT = 50_000, 256, 12, 15


def warn_of_leaks(
    table: FeatureTable, names: list[str], labels: Labels, visible: np.ndarray, sizes: np.ndarray
) -> None:
    """Of each of these columns whose value all but decides the `visible` labels.

    `sizes` says how many of the table's rows each label is of.
    """
    columns = {name: table.columns.get_column(name).alias("") for name in names}
    matrix = table.features
    rows = np.flatnonzero(visible)[:: 1 + sizes[visible].sum() // _MOST_NODES]
    starts = sizes.cumsum() - sizes
    if columns and len(firsts := _without_copies(columns, starts[rows])) >= _FEWEST_DISTINCT:
        rows = rows[firsts] if sizes.max() == 1 else rows
    width = matrix.shape[1] if isinstance(matrix, np.ndarray) else 0
    width *= width <= _WIDEST_MATRIX
    views: list[_Labelled | _Measured] = []
    for values, some in _ways_to_see(labels, rows):
        classes = np.unique(values, axis=0, return_inverse=True)[1].ravel()
        if classes.any() and isinstance(labels.target, Numbers):
            views.append(_Measured(values, starts[some]))
        elif classes.any():
            views.append(_Labelled(classes, starts[some], sizes[some], len(columns) + width))
    is_sorted = any(view.is_sorted() for view in views)
    named = ((n, each, f"To leave it out, pass `ignore={n!r}`.") for n, each in columns.items())
    numbered = (
        (f"feature {k}", pl.Series(dense(matrix)[:, k]), "Take it out of the feature matrix.")
        for k in range(width)
        if matrix is not None
    )
    for name, column, remedy in chain(named, numbered):
        if is_sorted and _counts_rows(column):
            note(
                "warning",
                f"Column {name!r} seems to COUNT THE ROWS, and the table is sorted by "
                f"{labels.name!r}, so it gives the label away. The accuracy shown will be false "
                f"for new rows. {remedy}",
            )
        elif any(view.is_decided_by(column) for view in views):
            note(
                "warning",
                f"Column {name!r} seems to COPY THE LABEL {labels.name!r}: its value gives "
                "the label of the labelled rows. The model will lean on it, and the accuracy "
                f"shown will be false unless it is known for new rows too. {remedy}",
            )


def _without_copies(columns: dict[str, pl.Series], nodes: np.ndarray) -> np.ndarray:
    """Among rows that are copies, any column of measurements would seem to give the label."""
    cells = pl.DataFrame({str(k): each.gather(nodes) for k, each in enumerate(columns.values())})
    return cells.select(pl.struct(pl.all()).is_first_distinct()).to_series().arg_true().to_numpy()


def _ways_to_see(labels: Labels, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows' labels and, of a few that go together, each alone in the rows that have it."""
    yield (labels.values if labels.target.sampled else labels.known)[rows], rows
    if labels.values.ndim == 2 and labels.values.shape[1] <= _MOST_LABELS_ALONE:
        yield from ((each[each >= 0], rows[each >= 0]) for each in labels.values[rows].T)


@dataclass(frozen=True, eq=False)
class _Measured:
    """Labels that are numbers, in the table's order, and each one's first node."""

    values: np.ndarray
    starts: np.ndarray

    def is_sorted(self) -> bool:
        return self._follows(pl.Series(self.starts))

    def is_decided_by(self, column: pl.Series) -> bool:
        return column.dtype.is_numeric() and self._follows(column.gather(self.starts))

    def _follows(self, column: pl.Series) -> bool:
        """In the order of their values, so that no unit or logarithm hides it."""
        pairs = pl.DataFrame({"a": column, "b": self.values}).drop_nulls().drop_nans()
        correlation = pairs.select(pl.corr("a", "b", method="spearman").fill_nan(0)).item() or 0
        return len(pairs) >= _FEWEST_SORTED and 1 - correlation**2 <= _ERRORS_LEFT**2


@dataclass(frozen=True, eq=False)
class _Labelled:
    """The labelled rows in the table's order.

    Attributes:
        starts, sizes: Each one's first node, and how many nodes it has.
        tries: How many columns are tried, each of which could fit by chance.
    """

    classes: np.ndarray
    starts: np.ndarray
    sizes: np.ndarray
    tries: int

    def is_sorted(self) -> bool:
        changes, shuffled = self._changes(self.classes)
        return shuffled >= _FEWEST_SORTED and changes <= _SORTED * shuffled

    def is_decided_by(self, column: pl.Series) -> bool:
        """By each of its values, or by a range of its numbers for each class."""
        firsts = self.sizes.cumsum() - self.sizes
        nodes = np.arange(self.sizes.sum()) + np.repeat(self.starts - firsts, self.sizes)
        values = column.gather(nodes)
        if self._beyond_chance(values.n_unique()) and self._by_value(values):
            return True
        return column.dtype.is_numeric() and self._by_range(column.gather(self.starts))

    def _by_value(self, values: pl.Series) -> bool:
        classes = np.repeat(self.classes, self.sizes)
        pairs = pl.DataFrame({"value": values, "class": classes}).group_by("value", "class").len()
        right = pairs.group_by("value").agg(pl.col("len").max())["len"].to_numpy()
        class_sizes = np.bincount(classes)
        # A value seen once is right about its row by construction, so it earns nothing.
        unearned = max(np.sum(right == 1) - np.sum(class_sizes == 1), 0)
        errors = len(classes) - right.sum() + unearned
        return errors <= _ERRORS_LEFT * (len(classes) - class_sizes.max())

    def _by_range(self, values: pl.Series) -> bool:
        # Ties are shuffled, or a table that is sorted by class would break them in its favour.
        shuffle = np.random.default_rng(0).random(len(values))
        order = np.lexsort((shuffle, values.cast(pl.Float64).to_numpy()))
        changes, shuffled = self._changes(self.classes[order])
        return changes <= _ERRORS_LEFT * shuffled and shuffled >= 2 * _FEWEST_SORTED

    def _changes(self, classes: np.ndarray) -> tuple[int, float]:
        """How often the class changes more than it must: in this order, and in a random one."""
        counts = np.bincount(classes)
        needed = len(counts) - 1
        shuffled = len(classes) - counts @ counts / len(classes)
        return int(np.count_nonzero(np.diff(classes))) - needed, shuffled - needed

    def _beyond_chance(self, values: int) -> bool:
        """A column with v values fits the labels with probability exp(−(rows − v)·entropy)."""
        shares = np.bincount(self.classes) / len(self.classes)
        entropy = -shares @ np.log(shares)
        return (len(self.classes) - values) * entropy >= np.log(self.tries / _FALSE_ALARMS)


def _counts_rows(column: pl.Series) -> bool:
    """Whether it rises or falls from nearly every row to the next, by whatever step."""
    if not (column.dtype.is_numeric() or column.dtype.is_temporal()):
        return False
    steps = np.diff(column.drop_nulls().to_physical().cast(pl.Float64).to_numpy())
    return bool(max(np.sum(steps > 0), np.sum(steps < 0)) > (1 - _ERRORS_LEFT) * len(steps))
