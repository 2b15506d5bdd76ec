"""What the labelled rows show of a column: that it copies the label, or counts the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from hopstack.graph.labels import Labels
from hopstack.graph.leaks.readings import Reading
from hopstack.targets.numbers import Numbers

# How rarely unrelated columns may raise the alarm, roughly.
_FALSE_ALARMS = 0.01
# A column gives the label away if it leaves no more than this part of a blind guess's errors.
_ERRORS_LEFT = 0.05
# The same, for one that the rows to predict have too: it is a copy, bar a stale cell.
_ERRORS_OF_A_COPY = 0.01
# A number that they have too must be nearer yet, since last year's figure can be within 1%.
_ROUNDING = 0.002
# A table is sorted if its class changes from row to row at most this often, beside a shuffled one.
_SORTED, _FEWEST_SORTED = 0.25, 12
_MOST_LABELS_ALONE, _ROWS_FOR_A_VALUE, _MOST_MARKS = 12, 10, 20


@dataclass(frozen=True, eq=False)
class Truth:
    """One way to see the labels of a sample of entities, which are in the table's order.

    Attributes:
        rows: Which of them have this label.
        values: Its classes, counted from 0, or its numbers.
        tries: How many columns are tried, each of which could fit by chance.
        word: Of one label among several, what it is called.
    """

    rows: np.ndarray
    values: np.ndarray
    tries: int
    word: str | None = None

    @classmethod
    def each_of(
        cls, labels: Labels, sample: np.ndarray, seen: np.ndarray, tries: int
    ) -> Iterator[Self]:
        """The labels that are `seen` and, of a few that go together, each alone."""
        values = (labels.values if labels.target.sampled else labels.known)[sample]
        ways: list[tuple[np.ndarray, np.ndarray, str | None]] = [(seen, values, None)]
        if values.ndim == 2 and values.shape[1] <= _MOST_LABELS_ALONE:
            alone = zip(values.T, labels.classes, strict=True)
            ways += [(seen & (each >= 0), each, str(name).lower()) for each, name in alone]
        for rows, each, word in ways:
            classes = np.zeros(len(sample), int)
            classes[rows] = np.unique(each[rows], axis=0, return_inverse=True)[1].ravel()
            if classes.any():
                numeric = isinstance(labels.target, Numbers)
                yield cls(rows, each.astype(float) if numeric else classes, tries, word)

    def verdict(self, reading: Reading, is_open: np.ndarray) -> str | None:
        """Why the source is a leak, if it is. `is_open` marks the rows that await their outcome."""
        # A feature that the rows to predict have too is honest, however strong.
        vouched = _is_vouched_for(reading, self.rows, is_open)
        if self._is_sorted and _counts_rows(reading, vouched if is_open.any() else None):
            return "counts the rows of a table that is sorted by"
        left = _ERRORS_OF_A_COPY if vouched else _ERRORS_LEFT
        # Nothing can keep a link or a matrix's column, so it must be the label under other names.
        exactly = vouched or reading.shared or reading.keep_as is None
        if self.values.dtype.kind == "f":
            # Cell by cell, since the total of an order's lines is no copy of them.
            copies = reading.numbers is not None and self._follows(
                reading.owners, reading.cells, left
            )
            copies = copies and not (vouched and self._is_another_measure(reading))
            return "repeats the label" if copies else None
        if self._by_value(reading, left, exactly) or (not exactly and self._by_range(reading)):
            return "repeats the label"
        if self.word is not None and reading.cells.dtype == pl.String:
            holds = reading.cells.str.contains(self.word, literal=True).cast(pl.Float64)
            if self._by_value(replace(reading, cells=holds), left, exactly=True):
                return "repeats the label"
        if not vouched and any(self._is_of_one_class(reading, each) for each in _marks(reading)):
            return "is filled for only one class of"
        return None

    @cached_property
    def _is_sorted(self) -> bool:
        if self.values.dtype.kind == "f":
            places = np.arange(len(self.rows))
            return self._follows(places, pl.Series(places), _ERRORS_LEFT)
        return is_sorted(self.values[self.rows])

    def _follows(self, owners: np.ndarray, numbers: pl.Series, left: float) -> bool:
        """In the order of their values, so that no unit or logarithm hides it."""
        pairs = pl.DataFrame({"a": numbers, "b": self.values[owners]}).filter(self.rows[owners])
        correlation = pairs.select(pl.corr("a", "b", method="spearman").fill_nan(0)).item() or 0
        return len(pairs) >= _FEWEST_SORTED and 1 - correlation**2 <= left**2

    def _is_another_measure(self, reading: Reading) -> bool:
        """Whether it is more than rounding away from the label, in any unit or as a logarithm."""
        pairs = pl.DataFrame({"a": reading.cells, "b": self.values[reading.owners]})
        a, b = pl.col("a"), pl.col("b")
        forms = [
            (a, b),
            *((bend(x), y) for bend in (pl.Expr.log, pl.Expr.log1p) for x, y in ((a, b), (b, a))),
        ]
        lines = pairs.filter(self.rows[reading.owners]).select(
            pl.corr(*form).fill_nan(0).alias(str(k)) for k, form in enumerate(forms)
        )
        return 1 - max((each or 0) ** 2 for each in lines.row(0)) > _ROUNDING**2

    def _by_value(self, reading: Reading, left: float, exactly: bool) -> bool:
        """Whether each value stands for a class and, if `exactly`, each class has one value."""
        most = self.values.max() + 2
        if not (exactly or reading.is_quantity):
            most = max(most, self.rows.sum() // _ROWS_FOR_A_VALUE)
        seen = self.rows[reading.owners]
        owners, codes = reading.owners[seen], reading.codes[seen] + 1
        if np.count_nonzero(np.bincount(codes)) > most * (2 if exactly else 1):
            return False
        # An empty cell may be a label that is not known, or stand for one of the classes.
        empty = np.flatnonzero(self.rows & reading.reached & ~reading.filled)
        forms = [(owners, codes), (np.append(owners, empty), np.append(codes, 0 * empty))]
        return any(self._decide(*form, left, exactly) for form in forms[: 1 + bool(len(empty))])

    def _decide(self, owners: np.ndarray, codes: np.ndarray, left: float, exactly: bool) -> bool:
        if not len(owners):
            return False
        classes, width = self.values[owners], self.values.max() + 1
        pairs, counts = np.unique(codes * width + classes, return_counts=True)
        sizes = np.bincount(classes)
        by_value, by_class = (_largest(side, counts) for side in np.divmod(pairs, width))
        # A value seen once is right about its row by construction, so it earns nothing.
        right = by_value.sum() - max(np.sum(by_value == 1) - np.sum(sizes == 1), 0)
        right = min(right, by_class.sum()) if exactly else right
        if len(owners) - right > left * (len(owners) - sizes.max()):
            return False
        # A column with v values fits the labels with probability exp(−(rows − v)·entropy).
        shares = sizes[sizes > 0] / len(owners)
        surprise = (len(np.unique(owners)) - len(by_value)) * -(shares @ np.log(shares))
        return bool(surprise >= np.log(self.tries / _FALSE_ALARMS))

    def _by_range(self, reading: Reading) -> bool:
        """Whether the classes were cut from these numbers. Copies of a row count once."""
        if reading.numbers is None or not reading.is_quantity:
            return False
        rows = self.rows & reading.filled
        pairs = pl.DataFrame({"number": reading.numbers[rows], "class": self.values[rows]})
        classes = pairs.unique().sort(pl.all())["class"].to_numpy()
        changes, shuffled = _changes(classes)
        # A number that many rows of several classes have, such as 0, decides none of them.
        _, ties = np.unique(reading.numbers[rows], return_inverse=True)
        both, counts = np.unique(ties * len(self.rows) + self.values[rows], return_counts=True)
        changes += counts.sum() - _largest(both // len(self.rows), counts).sum()
        return changes <= _ERRORS_LEFT * shuffled and shuffled >= 2 * _FEWEST_SORTED

    def _is_of_one_class(self, reading: Reading, marked: np.ndarray) -> bool:
        """Whether at least half of one class is marked, and all but no other row."""
        rows = self.rows & reading.reached
        if not (marked := marked & rows).any():
            return False
        sizes, counts = np.bincount(self.values[rows]), np.bincount(self.values[marked])
        share, count = sizes[counts.argmax()] / rows.sum(), counts.max()
        pure = counts.sum() - count <= _ERRORS_OF_A_COPY * (1 - share) * counts.sum()
        sure = -count * np.log(share) >= 2 * np.log(self.tries / _FALSE_ALARMS)
        return bool(pure and sure and 2 * count >= sizes[counts.argmax()])


def is_sorted(codes: np.ndarray) -> bool:
    """Whether equal ones come together, far more than by chance."""
    changes, shuffled = _changes(codes)
    return shuffled >= _FEWEST_SORTED and changes <= _SORTED * shuffled


def _changes(classes: np.ndarray) -> tuple[int, float]:
    """How often the class changes more than it must: in this order, and in a random one."""
    counts = np.bincount(classes)
    needed = np.count_nonzero(counts) - 1
    shuffled = len(classes) - counts @ counts / max(len(classes), 1)
    return int(np.count_nonzero(np.diff(classes)) - needed), shuffled - needed


def _largest(groups: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The largest count in each group that has any."""
    found = np.zeros(groups.max(initial=0) + 1, int)
    np.maximum.at(found, groups, counts)
    return found[found > 0]


def _marks(reading: Reading) -> Iterator[np.ndarray]:
    """Who has a cell; a quantity other than zero; and a linked row of each of a few kinds."""
    yield reading.filled
    if reading.keep_as is None or reading.shared:
        return
    if reading.is_quantity:
        yield reading.having(reading.cells.to_numpy() != 0)
    elif reading.path and reading.is_to_many and len(reading.distinct) <= _MOST_MARKS:
        yield from (reading.having(reading.codes == k) for k in range(len(reading.distinct)))


def _is_vouched_for(reading: Reading, labelled: np.ndarray, is_open: np.ndarray) -> bool:
    """Whether the open rows have it about as often, and with such values, as the labelled ones."""
    if (
        not is_open.any()
        or reading.filled[is_open].mean() < reading.filled[labelled].mean() * 2 / 3
    ):
        return False
    ours, theirs = (reading.codes[rows[reading.owners]] for rows in (labelled, is_open))
    if not (len(ours) and len(theirs)):
        return False
    if np.ptp(theirs) == 0 and np.mean(ours == theirs[0]) * _ROWS_FOR_A_VALUE >= 1:
        return False  # A default, such as 0 or "active".
    if reading.is_quantity:
        return bool(np.mean((theirs >= ours.min()) & (theirs <= ours.max())) >= 0.5)
    return bool(reading.keep_as is None or np.isin(theirs, ours).mean() >= 0.5)


def _counts_rows(reading: Reading, vouched: bool | None) -> bool:
    """Whether it rises or falls from nearly every row to the next, and does not start over.

    So does a measurement that the table is sorted by. That is told by its fractions, or by the
    rows to predict, if there are any to have `vouched` for it.
    """
    if reading.numbers is None:
        return False
    steps = np.diff(numbers := reading.numbers[reading.filled])
    most = min(max(np.sum(steps > 0), np.sum(steps < 0)), len(np.unique(numbers)))
    if len(steps) < _FEWEST_SORTED or most <= (1 - _ERRORS_LEFT) * len(steps):
        return False
    whole = not (numbers % 1).any()
    if vouched is None:
        return whole or bool(np.allclose(steps, steps[0]))
    return not vouched or (whole and np.median(abs(steps)) == 1)
