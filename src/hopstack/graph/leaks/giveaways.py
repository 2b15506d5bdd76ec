"""What the labelled rows show of a column: that it copies the label, or counts the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hopstack.graph.labels import Labels
from hopstack.graph.leaks.readings import WORDS, Reading
from hopstack.graph.leaks.sample import Sample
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
        values: Its classes, counted from 0. Numbers are classes in ascending order.
        numbers: Those numbers.
        tries: How many columns are tried, each of which could fit by chance.
        word: Of one label among several, what it is called.
    """

    rows: np.ndarray
    values: np.ndarray
    numbers: np.ndarray | None
    tries: int
    word: str | None

    @classmethod
    def each_of(cls, labels: Labels, sample: Sample, tries: int) -> Iterator[Self]:
        """The labels and, of a few that go together, each alone."""
        values, seen = sample.values_of(labels), sample.labelled
        ways: list[tuple[np.ndarray, np.ndarray, str | None]] = [(seen, values, None)]
        if values.ndim == 2 and values.shape[1] <= _MOST_LABELS_ALONE:
            alone = zip(values.T, labels.classes, strict=True)
            ways += [(seen & (each >= 0), each, str(name).lower()) for each, name in alone]
        for rows, each, word in ways:
            classes = np.zeros(len(sample), int)
            axis = 0 if each.ndim == 2 else None
            classes[rows] = np.unique(each[rows], return_inverse=True, axis=axis)[1].ravel()
            if classes.any():
                numeric = isinstance(labels.target, Numbers)
                yield cls(rows, classes, each.astype(float) if numeric else None, tries, word)

    def verdict(self, reading: Reading, is_open: np.ndarray) -> str | None:
        """Why the source is a leak, if it is. `is_open` marks the rows that await their outcome."""
        if reading.aspect == WORDS:
            return None
        # A feature that the rows to predict have too is honest, however strong.
        vouched = _is_vouched_for(reading, self.rows, is_open)
        if self._is_sorted and _counts_rows(reading, vouched if is_open.any() else None):
            return "is a row counter, in a table that is sorted by"
        left = _ERRORS_OF_A_COPY if vouched else _ERRORS_LEFT
        # Nothing can keep a link or a matrix's column, so it must be the label under other names.
        exactly = vouched or reading.shared or reading.keep_as is None
        if self.numbers is not None:
            # Cell by cell, since the total of an order's lines is no copy of them.
            seen = self.rows[reading.owners]
            owners, codes = reading.owners[seen], reading.codes[seen]
            copies = reading.numbers is not None and _follow(codes, self.values[owners], left)
            if copies and vouched:
                copies = _are_one_measure(reading.cells[seen], self.numbers[owners])
            return "repeats the label" if copies else None
        if self._by_value(reading, left, exactly) or (not exactly and self._by_range(reading)):
            return "repeats the label"
        if self.word is not None and reading.numbers is None:
            holds = reading.distinct.str.contains(self.word, literal=True).to_numpy().astype(int)
            if self._by_value(replace(reading, codes=holds[reading.codes]), left, exactly=True):
                return "repeats the label"
        if not vouched and any(self._is_of_one_class(reading, each) for each in _marks(reading)):
            return "is filled for only one class of"
        return None

    @cached_property
    def _is_sorted(self) -> bool:
        values = self.values[self.rows]
        if self.numbers is None:
            return is_sorted(values)
        return _follow(np.arange(len(values)), values, _ERRORS_LEFT)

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
        _, ties = np.unique(reading.numbers[rows], return_inverse=True)
        pairs, counts = np.unique(ties * len(rows) + self.values[rows], return_counts=True)
        changes, shuffled = _changes(pairs % len(rows))
        # A number that many rows of several classes have, such as 0, decides none of them.
        changes += counts.sum() - _largest(pairs // len(rows), counts).sum()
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


def _follow(first: np.ndarray, second: np.ndarray, left: float) -> bool:
    """Whether two lists of codes are in one order, so that no unit or logarithm hides a copy."""

    def ranks(codes: np.ndarray) -> np.ndarray:
        counts = np.bincount(codes)
        return (counts.cumsum() - counts / 2)[codes]

    return len(first) >= _FEWEST_SORTED and _unexplained(ranks(first), ranks(second)) <= left**2


def _are_one_measure(a: np.ndarray, b: np.ndarray) -> bool:
    """But for rounding, in any unit or as a logarithm."""
    with np.errstate(all="ignore"):
        bent = [(bend(x), y) for bend in (np.log, np.log1p) for x, y in ((a, b), (b, a))]
    return any(_unexplained(*form) <= _ROUNDING**2 for form in ((a, b), *bent))


def _unexplained(a: np.ndarray, b: np.ndarray) -> float:
    """By a straight line. It is NaN if either is constant."""
    with np.errstate(all="ignore"):
        return float(1 - np.corrcoef(a, b)[0, 1] ** 2)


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
        yield reading.having(reading.cells != 0)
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
    return bool(reading.keep_as is None or np.isin(theirs, ours, kind="table").mean() >= 0.5)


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
