"""Labels that are numbers: telling them from classes, and reading them as people type them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl

from hopstack.runtime.messages import InputError, counted, muted_notes
from hopstack.schema.amounts import without_units
from hopstack.schema.cells import DecimalMark, as_numbers, note_number_format, without_marks
from hopstack.schema.guesses import Guess

_MOSTLY = 0.75
# So many classes may be numbered from 0, or so many from 1, without looking like a quantity.
_DIGITS, _CODES = 10, 4


def is_measurement(distinct: np.ndarray, labelled: int) -> bool:
    """Whether these different numbers, among so many labels, are surely no classes.

    >>> is_measurement(np.arange(30) / 7, 100), is_measurement(np.arange(30.0), 100)
    (True, False)
    """
    count, finite = len(distinct), distinct[np.isfinite(distinct)]
    if len(finite) <= 5:
        return False
    seldom_repeated = count > labelled / 2
    if (finite % 1 != 0).any():
        return count > 20 or seldom_repeated
    # Class numbers lie close together, however few examples each has.
    scattered = bool(np.ptp(finite) > 2 * count)
    return (scattered and count > 20 and seldom_repeated) or count > max(100, 0.9 * labelled)


def hint_at_numbers(classes: pl.Series, place: str) -> None:
    """Say how to have classes read as numbers, if they look like a quantity."""
    numbers = as_numbers(classes)
    if 0 < numbers.count() < len(numbers) and may_be_measured(classes):
        Guess.NUMBERS_AND_WORDS.say(place=place, word=classes.filter(numbers.is_null())[0][:40])
    if (count := len(numbers := numbers.sort())) < 3 or numbers.has_nulls():
        return
    codes = np.array_equal(numbers, numbers[0] + np.arange(count))
    if codes and count <= {0: _DIGITS, 1: _CODES, -1: 3}.get(numbers[0], 0):
        return
    Guess.NUMBERED_CLASSES.say(count=count, place=place)


def may_be_measured(classes: pl.Series) -> bool:
    """Whether they are as likely a quantity: many numbers that do not count from 0 or 1.

    >>> [may_be_measured(pl.Series(range(first, 80)).cast(pl.String)) for first in (18, 0)]
    [True, False]
    """
    with muted_notes():
        numbers = as_numbers(without_units(classes.cast(pl.String), "", ".").text)
    many = numbers.count() > max(20, _MOSTLY * len(classes))
    return many and (numbers.has_nulls() or not numbers.is_in([0.0, 1.0]).any())


def holds_measurements(cells: pl.Series, decimal_mark: DecimalMark) -> bool:
    """Whether most of a column is numbers that are no classes."""
    given = without_marks(cells).drop_nulls()
    distinct = given.unique()
    if as_numbers(distinct.sort().gather_every(1 + len(distinct) // 50)).is_null().mean() == 1:
        return False
    numbers = as_numbers(distinct, decimal_mark).drop_nulls()
    if len(numbers) < _MOSTLY * len(distinct):
        return False
    values, gaps = numbers.unique().to_numpy(), 0
    if (values[values != -1] >= 0).all():
        values, gaps = values[values != -1], int((as_numbers(given) == -1).sum())
    # Codes such as 250.1 and V45.1 are classes. With a word among them, numbers have to be many.
    plain = len(numbers) == len(distinct) or len(values) > max(20, len(given) / 2)
    return plain and is_measurement(values, len(given) - gaps)


def read_quantities(
    cells: pl.Series,
    place: str,
    unlabelled: Any = None,
    decimal_mark: DecimalMark = ".",
    row_name: Callable[[int], Any] = int,
) -> np.ndarray:
    """A number for each cell, and NaN where there is no label.

    >>> read_quantities(pl.Series(["$1,234.5", "n/a", "12%"]), "the labels").tolist()
    [1234.5, nan, 0.12]
    """
    if cells.dtype == pl.String:
        cells = without_marks(cells)
        cells = cells.set(cells.str.to_lowercase().eq_missing(str(unlabelled).lower()), None)
    numbers = as_numbers(cells, decimal_mark)
    if cells.dtype == pl.String:
        note_number_format(cells, numbers, place)
    if unlabelled is not None:
        numbers = numbers.replace(as_numbers(pl.Series([str(unlabelled)])).drop_nulls(), np.nan)
    faults = {
        "is not a number": numbers.is_null() & cells.is_not_null(),
        "is infinite or too large to learn from": numbers.fill_nan(None).abs() > 1e150,
    }
    for fault, found in faults.items():
        if len(rows := found.arg_true()):
            more = (
                f" The same is true of {counted(len(rows) - 1, 'more row')}."
                if rows[1:].len()
                else ""
            )
            raise InputError(
                f"The label {str(cells[rows[0]])[:40]!r} in row {row_name(rows[0])} of {place} "
                f"{fault}.{more} Correct it or empty the cell, or name it with `unlabelled`. If "
                "the labels are classes, pass `task='classification'`."
            )
    values = numbers.to_numpy(writable=True)
    if unlabelled is None and (gaps := _minus_ones_for_gaps(values)).any():
        Guess.MINUS_ONE.say(int(gaps.sum()), rows=counted(gaps.sum(), "row"), place=place)
        values[gaps] = np.nan
    return values


def _minus_ones_for_gaps(values: np.ndarray) -> np.ndarray:
    """Where −1 stands for no label: if it is the only negative number, and by far the commonest."""
    marked = values == -1
    others, counts = np.unique(values[~marked & ~np.isnan(values)], return_counts=True)
    return marked & (len(others) > 2 and others[0] >= 0 and marked.sum() > 2 * counts.max())
