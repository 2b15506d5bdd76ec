"""A small sketch of the training data, to notice when new data has left it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import polars as pl

from hopstack.features.columns import convert, readers
from hopstack.features.columns.encoding import Encoding
from hopstack.features.featurizer import FeatureUnion
from hopstack.features.setup import Setup
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import Molecules
from hopstack.graph.tables import FeatureTable
from hopstack.graph.task import Task
from hopstack.runtime.messages import muted_notes, note
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix, dense, some_of
from hopstack.schema.times import ALWAYS

_MOST_ROWS, _MOST_MATRIX_COLUMNS, _MOST_NAMED = 5000, 100, 3
# A change has to pass this many standard errors, and then a margin, since data always moves a bit.
_SURE = 3.3
_MOVED, _FAR_OUTSIDE, _MORE_OFTEN, _DENSER = 0.3, 0.05, 0.25, 2.0
_QUANTILES = np.linspace(0, 1, 11)
_REMEDY = "The predictions may be far worse than estimated. Correct the data, or fit again."
_TRENDS = ("values", "zeros", "not zeros")

# The two halves of a table's rows from before the fit, and those since. Undated rows are "later".
_Age = Literal["earlier", "later", "new"]


@stored("share")
@dataclass(frozen=True)
class Share:
    """How often something held, among `count` rows."""

    share: float
    count: int

    @classmethod
    def of(cls, found: np.ndarray) -> Self:
        """`found` has a value from 0 to 1 for each row."""
        return cls(float(found.mean()) if len(found) else 0.0, len(found))

    def change(self, found: np.ndarray, margin: float = _MORE_OFTEN) -> str | None:
        now = self.of(found)
        if not (self.count and now.count):
            return None
        both = (self.share * self.count + now.share * now.count) / (self.count + now.count)
        error = np.sqrt(both * (1 - both) * (1 / self.count + 1 / now.count))
        rose = now.share - self.share > margin + _SURE * error
        return f"{now.share:.0%}, against {self.share:.0%} in training" if rose else None


@stored("spread")
@dataclass(frozen=True)
class Spread:
    """Where `count` numbers lay: the share of them at or below each of some `cuts`."""

    cuts: list[float]
    below: list[float]
    count: int

    @classmethod
    def of(cls, found: np.ndarray) -> Self:
        cuts = np.unique(np.quantile(found, _QUANTILES, method="lower")) if len(found) else found
        return cls(cuts.tolist(), _below(found, cuts).tolist(), len(found))

    def change(self, found: np.ndarray) -> str | None:
        if not (self.count and len(found)):
            return None
        least, greatest = self.cuts[0], self.cuts[-1]
        shifts = np.append(_below(found, np.array(self.cuts)) - self.below, np.mean(found < least))
        error = np.sqrt((1 / self.count + 1 / len(found)) / 4)
        if np.abs(shifts).max() > _MOVED + _SURE * error:
            middle = self.cuts[int(np.searchsorted(self.below, 0.5))]
            return f"typically {np.median(found):,.4g}, against {middle:,.4g} in training"
        reach = max(greatest - least, abs(greatest))
        far = (found < least - reach) | (found > greatest + reach)
        if Share(1 / (self.count + 1), self.count).change(far, _FAR_OUTSIDE):
            return (
                f"{far.mean():.0%} of the values lie far outside the training range of "
                f"{least:,.4g} to {greatest:,.4g}"
            )
        return None


def _below(values: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    return np.searchsorted(np.sort(values), cuts, "right") / max(len(values), 1)


class _Measure(NamedTuple):
    """A value for each of some rows of a column. `fault` is a key of `_FAULTS`."""

    column: str
    fault: str
    values: np.ndarray


# What can become of a column: how it is sketched, and the words that finish "the column …".
_FAULTS: dict[str, tuple[type[Share] | type[Spread], str]] = {
    "values": (Spread, "has different values than in training, perhaps in another unit"),
    "gaps": (Share, "has many more empty cells"),
    "zeros": (Share, "has many more zeros"),
    "not zeros": (Share, "has many more values other than zero"),
    "categories": (Share, "has many categories that the model does not know"),
    "words": (Share, "has many words that the model does not know"),
}


@stored("sketch")
@dataclass(frozen=True, eq=False)
class Sketch:
    """It comes from a sample of the rows.

    Attributes:
        columns: By the kind of fault, and then by column.
        degree, degree_variance, nodes: The mean degree, and what its error follows from.
        until: Dated rows from this time on are new to the model.
    """

    columns: dict[str, dict[str, Share | Spread]]
    degree: float
    degree_variance: float
    nodes: int
    until: float = np.inf

    @classmethod
    def of(cls, featurizers: FeatureUnion, dataset: Dataset, task: Task) -> Self:
        columns: dict[str, dict[str, Share | Spread]] = {fault: {} for fault in _FAULTS}
        until = np.inf if task.dated is None else min(task.cutoff, dataset.period[1] + 1)
        earlier, later = _measures(featurizers, dataset, task, until, "earlier", "later")
        for column, fault, values in later:
            columns[fault][column] = _FAULTS[fault][0].of(values)
        # What moved with time in training, as a year or a running total does, will go on moving.
        for column, fault, values in earlier:
            if fault in _TRENDS and (then := columns[fault].get(column)) and then.change(values):
                del columns[fault][column]
        degrees = np.diff(dataset.matrix.indptr)
        return cls(columns, float(degrees.mean()), float(degrees.var()), len(degrees), until)

    def warn_of_drift(self, featurizers: FeatureUnion, dataset: Dataset, task: Task) -> None:
        changes = defaultdict[str, dict[str, str]](dict)
        # Apart, since a later copy's old rows would hide a change in its new ones.
        old, new = _measures(featurizers, dataset, task, self.until, "later", "new")
        for column, fault, values in old + new:
            then = self.columns.get(fault, {}).get(column)
            if then and (change := then.change(values)):
                changes[fault][column] = f"Column {column!r} {_FAULTS[fault][1]}: {change}."
        for texts in ([*each.values()] for each in changes.values()):
            more = len(texts) - _MOST_NAMED
            texts[_MOST_NAMED:] = [f"The same is true of {more:,} more."] if more > 0 else []
            note("warning", " ".join([*texts, _REMEDY]))
        if self.degree and not (dataset.link_nearest or isinstance(task.entities, Molecules)):
            self._warn_of_degrees(dataset)

    def _warn_of_degrees(self, dataset: Dataset) -> None:
        now = dataset.matrix.nnz / len(dataset.nodes)
        error = _SURE * np.sqrt(self.degree_variance * (1 / self.nodes + 1 / len(dataset.nodes)))
        low, high = sorted([now, self.degree])
        if high > _DENSER * low and high - low > error:
            note(
                "warning",
                f"This graph is much {'denser' if now > self.degree else 'sparser'} than the one "
                f"that the model was fitted on: {now:,.3g} links per node, against "
                f"{self.degree:,.3g}. {_REMEDY}",
            )


def _measures(
    featurizers: FeatureUnion, dataset: Dataset, task: Task, until: float, *ages: _Age
) -> list[list[_Measure]]:
    """For the rows of each of these ages."""
    found: list[list[_Measure]] = [[] for _ in ages]
    with muted_notes():
        watched = [each.watched(dataset, task) for each in featurizers.featurizers]
        for name, (encoder, table) in (item for each in watched for item in each.items()):
            for measures, age in zip(found, ages, strict=True):
                if not len(rows := _sample(table, until, age)):
                    continue
                some = replace(table, columns=encoder.matched(table.columns)).take(rows)
                measures += [
                    each._replace(column=f"{name}.{each.column}" if name else each.column)
                    for encoding in encoder.encodings
                    for each in _of_encoding(encoding, some)
                ]
    return found


def _sample(table: FeatureTable, until: float, age: _Age) -> np.ndarray:
    times = np.full(len(table), ALWAYS) if table.times is None else table.times
    old = times < until
    later = times >= (np.quantile(times[old], 0.5, method="lower") if old.any() else until)
    masks = {"earlier": ~later, "later": later & old, "new": ~old & (times < np.inf)}
    return some_of(np.flatnonzero(masks[age]), _MOST_ROWS)


def _of_encoding(encoding: Encoding, table: FeatureTable) -> Iterator[_Measure]:
    name, reader = encoding.name, encoding.reader
    if encoding.scaler.kind == "embedding":  # The same column's words or fragments speak for it.
        return
    match reader:
        case readers.Number():
            yield from _of_numbers(name, dense(reader.read(table, Setup()))[:, 0])
        case readers.Date():  # Later dates are what new data is expected to have.
            yield _Measure(name, "gaps", np.isnan(dense(reader.read(table, Setup()))[:, 0]))
        case readers.Category():
            found = convert.as_categories(readers.cells_of(table, name))
            yield _Measure(name, "gaps", found.is_null().to_numpy())
            yield _Measure(name, "categories", _unknown(found.drop_nulls(), reader.values))
        case readers.Words():
            owners, words = convert.as_words(readers.cells_of(table, name))
            counts = np.bincount(owners, minlength=len(table))
            unknown = np.bincount(owners, _unknown(words, reader.vocabulary), len(table))
            yield _Measure(name, "gaps", counts == 0)
            yield _Measure(name, "words", unknown[counts > 0] / counts[counts > 0])
        case _:
            yield from _of_matrix(encoding, reader.read(table, Setup()))


def _unknown(found: pl.Series, known: pl.Series) -> np.ndarray:
    return ~found.is_in(known.implode()).to_numpy()


def _of_matrix(encoding: Encoding, raw: Matrix) -> Iterator[_Measure]:
    """A few numbers have a meaning each. Of many, or of words, only their total is followed."""
    if encoding.scaler.kind == "number" and raw.shape[1] <= _MOST_MATRIX_COLUMNS:
        for name, values in zip(encoding.reader.names(), dense(raw).T, strict=True):
            yield from _of_numbers(name, values)
    else:
        totals = abs(raw).sum(axis=1, dtype=np.float64)
        yield from _of_numbers(encoding.name, np.where(totals, totals.round(4), np.nan))


def _of_numbers(name: str, values: np.ndarray) -> Iterator[_Measure]:
    known = np.isfinite(values)
    yield _Measure(name, "gaps", ~known)
    yield _Measure(name, "zeros", values[known] == 0)
    yield _Measure(name, "not zeros", values[known] != 0)
    # Zero is the same in every unit, and many zeros would hide a change in the rest.
    yield _Measure(name, "values", values[known & (values != 0)].astype(np.float64))
