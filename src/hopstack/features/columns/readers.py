"""Each reader turns some of a table's raw data into a matrix, with NaN for a gap."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Protocol

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.features.columns import convert
from hopstack.features.setup import Setup
from hopstack.graph.tables import FeatureTable
from hopstack.runtime.messages import InputError, counted, note, note_left_out
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix

# The empty columns of a matrix cost little if it is this narrow, or has values in this share.
_NARROW_MATRIX, _MOSTLY_USED = 4096, 0.5


class Reader(Protocol):
    def read(self, table: FeatureTable, setup: Setup) -> Matrix: ...

    def names(self) -> list[str]:
        """What each column of the matrix means, in the user's terms."""


@stored("number")
@dataclass(frozen=True)
class Number:
    """A number, and with `flag_gaps` also whether it is missing, which often says something."""

    column: str
    flag_gaps: bool

    def read(self, table: FeatureTable, setup: Setup) -> Matrix:
        values = _numbers(table, self.column)
        return np.column_stack([values, ~np.isfinite(values)] if self.flag_gaps else [values])

    def names(self) -> list[str]:
        return [self.column, f"{self.column} is missing"] if self.flag_gaps else [self.column]


@stored("counts")
@dataclass(frozen=True)
class Counts:
    """Many columns that are mostly zero, such as one for each word, kept sparse."""

    columns: list[str]

    def read(self, table: FeatureTable, setup: Setup) -> Matrix:
        rows, values = [], []
        for name in self.columns:
            numbers = _numbers(table, name)
            rows.append(np.flatnonzero(numbers))
            values.append(numbers[rows[-1]])
        parts = np.concatenate(values), np.concatenate(rows), np.cumsum([0, *map(len, rows)])
        return sparse.csc_array(parts, shape=(len(table), len(self.columns))).tocsr()

    def names(self) -> list[str]:
        return self.columns


# What programs write for "never", and from 2999 on for "not yet", would dwarf the real dates.
_NO_DATE = "never or not yet"
_NEVER = [date(1, 1, 1), date(1753, 1, 1), date(1899, 12, 30), date(1900, 1, 1)]
_DATE_PARTS = {
    "time": pl.first().dt.epoch("s"),
    "season, sine": (pl.first().dt.ordinal_day() * (2 * np.pi / 365.25)).sin(),
    "season, cosine": (pl.first().dt.ordinal_day() * (2 * np.pi / 365.25)).cos(),
    "weekend": pl.first().dt.weekday() > 5,
    "hour, sine": (pl.first().dt.hour() * (2 * np.pi / 24)).sin(),
    "hour, cosine": (pl.first().dt.hour() * (2 * np.pi / 24)).cos(),
    _NO_DATE: pl.when(pl.first().dt.date().is_in(_NEVER))
    .then(-1)
    .otherwise(pl.first().dt.year() >= 2999),
}


def date_parts(times: pl.Series) -> pl.DataFrame:
    return times.to_frame("time").select(**_DATE_PARTS).cast(pl.Float64)


@stored("date")
@dataclass(frozen=True)
class Date:
    """A point in time, and its place in the year, the week and the day."""

    column: str
    parts: list[str]

    def read(self, table: FeatureTable, setup: Setup) -> Matrix:
        times = _converted(table, self.column, convert.as_times, "dates such as 2024-01-31")
        parts = times.to_frame("time").select(**{k: _DATE_PARTS[k] for k in self.parts})
        if _NO_DATE in self.parts:
            parts = parts.with_columns(pl.when(pl.col(_NO_DATE) == 0).then(pl.exclude(_NO_DATE)))
        return np.column_stack([each.cast(pl.Float64).to_numpy() for each in parts])

    def names(self) -> list[str]:
        return [f"{self.column} ({part})" for part in self.parts]


@stored("category")
@dataclass(frozen=True)
class Category:
    """A 1 in the column of the cell's value. Gaps and values not among `values` give zeros.

    Attributes:
        shown: Each of `values` as the user wrote it.
        complete: Whether `values` holds all that training saw, so that any other is news.
    """

    column: str
    values: pl.Series
    shown: pl.Series
    complete: bool

    def read(self, table: FeatureTable, setup: Setup) -> Matrix:
        found = convert.as_categories(cells_of(table, self.column))
        matrix = _count(found.to_frame("word").with_row_index("row"), self.values, len(found))
        if self.complete and (unseen := found.count() - matrix.nnz):
            text = (
                f"Column {self.column!r} has {counted(unseen, 'cell')} with a value not seen in "
                "training"
            )
            note("repaired", f"{text}. Such cells count as empty.", unseen)
        return matrix

    def names(self) -> list[str]:
        return [f"{self.column} = {value}" for value in self.shown]


@stored("words")
@dataclass(frozen=True)
class Words:
    """How often each word of the vocabulary is in the cell."""

    column: str
    vocabulary: pl.Series

    def read(self, table: FeatureTable, setup: Setup) -> Matrix:
        return _count(convert.as_words(cells_of(table, self.column)), self.vocabulary, len(table))

    def names(self) -> list[str]:
        return [f"{self.column}: {word}" for word in self.vocabulary]


@stored("matrix")
@dataclass(frozen=True)
class FeatureMatrix:
    """The table's `features`."""

    width: int

    def read(self, table: FeatureTable, setup: Setup) -> Matrix:
        features = table.features
        if features is None:
            raise InputError(
                f"The model was trained with a matrix of {self.width:,} features, and this graph "
                "has none. Give one with `features`."
            )
        if features.shape[1] == self.width:
            return features
        if not sparse.issparse(features):
            raise InputError(
                f"The model was trained with {self.width:,} features, and this matrix has "
                f"{features.shape[1]:,} columns. Give the same features, in the same order."
            )
        # A list of feature numbers is only as wide as the highest number in it.
        resized = sparse.csr_array(features, copy=True)
        before = resized.nnz
        resized.resize(len(table), self.width)
        if lost := before - resized.nnz:
            text = (
                f"Left out {counted(lost, 'value')} of features numbered {self.width:,} or higher"
            )
            note_left_out("repaired", f"{text}, which were not seen in training.", lost)
        return resized

    def names(self) -> list[str]:
        return [f"feature {position}" for position in range(self.width)]


@stored("used features")
@dataclass(frozen=True, eq=False)
class UsedFeatures(FeatureMatrix):
    """Only the columns that had values in training, so a hashed matrix costs by its entries."""

    used: np.ndarray

    def read(self, table: FeatureTable, setup: Setup) -> Matrix:
        # SciPy's own indexing would allocate for each declared column.
        entries = sparse.coo_array(super().read(table, setup))
        places = np.searchsorted(self.used, entries.col).clip(max=len(self.used) - 1)
        seen = self.used[places] == entries.col
        where = entries.row[seen], places[seen].astype(entries.row.dtype)
        return sparse.csr_array((entries.data[seen], where), (len(table), len(self.used)))

    def names(self) -> list[str]:
        return [f"feature {position}" for position in self.used]


def matrix_reader(features: Matrix) -> FeatureMatrix:
    width = features.shape[1]
    if not isinstance(features, np.ndarray) and width > _NARROW_MATRIX:
        used = np.union1d(features.indices, [0])  # With one at least, even if it is all empty.
        if len(used) < _MOSTLY_USED * width:
            return UsedFeatures(width, used)
    return FeatureMatrix(width)


def cells_of(table: FeatureTable, name: str) -> pl.Series:
    """A column without its name, which polars would take for a pattern if it were like ^this$."""
    return table.columns.get_column(name).alias("")


def _numbers(table: FeatureTable, name: str) -> np.ndarray:
    if (numbers := convert.plain_numbers(cells_of(table, name))) is None:
        numbers = _converted(table, name, convert.as_quantities, "numbers")
    return numbers.to_numpy()


def _converted(
    table: FeatureTable, name: str, parse: Callable[[pl.Series], pl.Series], expected: str
) -> pl.Series:
    """A few cells that cannot be read are gaps. If most cannot, this is some other column."""
    raw = cells_of(table, name)
    read = convert.by_distinct(raw, parse)
    if read.count() < raw.count():
        unread = raw.filter(convert.is_filled(raw) & read.is_null())
        if len(unread) > read.count():
            raise InputError(
                f"Column {name!r} held {expected} in training, but now mostly holds values such "
                f"as {str(unread[0])[:40]!r}. Write them in that form, or leave them empty."
            )
    return read


def _count(words: pl.DataFrame, vocabulary: pl.Series, rows: int) -> sparse.csr_array:
    found = words.join(vocabulary.to_frame("word").with_row_index("position"), on="word")
    where = found["row"].to_numpy(), found["position"].to_numpy()
    return sparse.csr_array((np.ones(len(found), np.float32), where), shape=(rows, len(vocabulary)))
