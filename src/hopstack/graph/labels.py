"""The labels of nodes or of whole graphs, their groups, and their division into a split."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import polars as pl

from hopstack.graph.quantities import is_measurement, may_be_measured, read_quantities
from hopstack.runtime.messages import InputError, note
from hopstack.runtime.store.codec import stored
from hopstack.targets.categorical import categorical
from hopstack.targets.classes import Classes
from hopstack.targets.examples import Examples
from hopstack.targets.label_sets import LabelSets
from hopstack.targets.numbers import Numbers
from hopstack.targets.positives import Positives
from hopstack.targets.target import Target

MAX_CLASSES = 10_000


@dataclass(frozen=True, eq=False)
class Labels:
    """A label for some of the rows.

    Attributes:
        target: What kind of label it is.
        values: Each row's label in the target's form. It means nothing where `known` is false.
        known: Which rows have a label.
        weights: How much each label counts, if not all alike.
        numbers: For classes that are written as numbers, the same column read as a quantity.
        spent: The rows whose labels chose the model's settings, and so would flatter its estimate.
    """

    target: Target
    values: np.ndarray
    known: np.ndarray
    weights: np.ndarray | None = None
    numbers: "Labels | None" = None
    spent: np.ndarray | None = None

    @classmethod
    def from_values(cls, values: Any, unlabelled: Any = None) -> Self:
        """Read a sequence of labels, or a 0/1 matrix with a column for each label.

        `None`, NaN and `unlabelled` mean no label, or in a matrix that one is unknown.

        >>> Labels.from_values(["b", None, "a"]).known
        array([ True, False,  True])
        """
        array = label_array(values)
        missing = np.equal(array, None) | (array != array)  # type: ignore[call-overload]
        if unlabelled is not None:
            missing |= array == unlabelled
        if array.ndim == 2:
            if not (missing | (array == 0) | (array == 1)).all():
                raise InputError("A matrix of labels must hold 0 or 1, with a column per label.")
            return cls.of_flags(LabelSets(np.arange(array.shape[1])), array == 1, missing)
        classes, codes = np.unique(np.array(array[~missing].tolist()), return_inverse=True)
        targets = np.zeros(len(array), dtype=np.int64)
        targets[~missing] = codes
        return cls(Classes(classes), targets, ~missing)

    @classmethod
    def from_numbers(cls, values: Any, unlabelled: Any = None) -> Self:
        """Read a sequence of numbers. `None`, NaN and `unlabelled` mean no label."""
        if (array := label_array(values)).ndim != 1:
            raise InputError("Give one number for each row. For several, fit a model for each.")
        if array.dtype.kind not in "biuf":
            texts = [None if each is None else str(each) for each in array.tolist()]
            cells = pl.Series(texts, dtype=pl.String)
        else:
            cells = pl.Series(array.astype(np.float64))
        # Among numbers that a program made, -1 is never a mark unless it says so.
        found = read_quantities(cells, "the labels", "" if unlabelled is None else unlabelled)
        return cls.of_numbers(found, "label")

    @classmethod
    def of_numbers(cls, numbers: np.ndarray, name: str) -> Self:
        return cls(Numbers(name=name), np.nan_to_num(numbers), ~np.isnan(numbers))

    @classmethod
    def of_positives(cls, known: np.ndarray) -> Self:
        return cls(Positives(name="known positives"), np.ones(len(known), bool), known)

    @classmethod
    def of_flags(cls, target: LabelSets, flags: np.ndarray, gaps: np.ndarray) -> Self:
        known = np.asarray(~gaps.all(axis=1))
        gaps = gaps & known[:, None]
        return cls(
            target, np.where(gaps, -1, flags).astype(np.int8) if gaps.any() else flags, known
        )

    def as_numbers(self) -> "Labels":
        """The quantities that were taken for classes."""
        if isinstance(self.target, Numbers):
            return self
        if self.numbers is not None:
            # A label that has been hidden since stays hidden, unless it was the mark for a gap.
            known = self.numbers.known & (self.known | (self.numbers.values == -1))
            return replace(self.numbers, known=known, weights=self.weights)
        if not isinstance(self.target, Classes):
            raise InputError(f"A regressor needs one number for each row, not {self.name!r}.")
        cells = self.target.text(self.values).set(pl.Series(~self.known), None)
        numbers = self.of_numbers(read_quantities(cells, repr(self.name), ""), self.name)
        return replace(numbers, weights=self.weights)

    def weighted(self, weights: Any) -> Self:
        """A label that counts for nothing is no label."""
        try:
            given = np.asarray(weights, np.float32).reshape(len(self))
        except (TypeError, ValueError):
            raise InputError(
                f"sample_weight needs a number for each of {len(self):,} rows."
            ) from None
        if not (np.isfinite(given) & (given >= 0))[self.known].all():
            raise InputError("A sample_weight must be a finite number, zero or more.")
        return replace(self, known=self.known & (given > 0), weights=given)

    def __len__(self) -> int:
        return len(self.known)

    @property
    def name(self) -> str:
        """The column that the labels came from."""
        return self.target.name

    @property
    def targets(self) -> np.ndarray:
        """`values`: each row's position in `classes`, or a row of booleans if `multilabel`."""
        return self.values

    @property
    def classes(self) -> np.ndarray:
        return categorical(self.target).classes

    @property
    def separator(self) -> str:
        return categorical(self.target).separator

    @property
    def multilabel(self) -> bool:
        return categorical(self.target).multilabel

    def counts(self) -> np.ndarray:
        """How many labelled rows each class has."""
        return categorical(self.target).counts(self.values[self.known])

    def examples(self, mask: np.ndarray) -> Examples:
        """The labelled rows among these."""
        rows = np.flatnonzero(mask & self.known)
        weights = None if self.weights is None else self.weights[rows]
        return Examples(self.target, rows, self.values[rows], weights)

    def only(self, mask: np.ndarray) -> Self:
        """Without the labels outside a mask."""
        numbers = self.numbers and self.numbers.only(mask)
        return replace(self, known=self.known & mask, numbers=numbers)

    def take(self, rows: np.ndarray) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        taken = replace(self, values=self.values[rows], known=self.known[rows], weights=weights)
        return replace(taken, numbers=self.numbers and self.numbers.take(rows))

    def extended(self, length: int) -> Self:
        """With unlabelled rows added at the end."""
        values, known = _padded(self.values, length), _padded(self.known, length)
        return replace(
            self, values=values, known=known, numbers=self.numbers and self.numbers.extended(length)
        )


@stored("label history")
@dataclass(frozen=True, eq=False)
class LabelHistory:
    """Labels at past cutoffs: each one's node, its cutoff time, and the label as text."""

    ids: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))
    times: np.ndarray = field(default_factory=lambda: np.zeros(0))
    labels: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))

    @classmethod
    def of(cls, labels: Labels, mask: np.ndarray, ids: pl.Series, times: np.ndarray) -> Self:
        rows = np.flatnonzero(mask)
        texts = labels.target.text(labels.values[rows]).cast(pl.String)
        return cls(ids.gather(rows), times[rows], texts)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.ids.gather(rows), self.times[rows], self.labels.gather(rows))

    def then(self, others: "LabelHistory") -> "LabelHistory":
        """These, and those of the others that are of another node or time."""
        ours, theirs = (
            pl.DataFrame({"id": each.ids, "time": each.times, "label": each.labels})
            for each in (self, others)
        )
        new = theirs.join(ours, on=["id", "time"], how="anti", maintain_order="left")
        both = pl.concat([ours, new])
        return LabelHistory(both["id"], both["time"].to_numpy(), both["label"])


@dataclass(frozen=True, eq=False)
class Split:
    """Three disjoint boolean masks. Validation labels only choose; test labels are only scored."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray

    def take(self, rows: np.ndarray) -> "Split":
        return Split(self.train[rows], self.val[rows], self.test[rows])

    def extended(self, length: int) -> "Split":
        """With rows that are in no part added at the end."""
        return Split(*(_padded(mask, length) for mask in (self.train, self.val, self.test)))


@dataclass(frozen=True, eq=False)
class Groups:
    """Rows that belong together, such as one patient's, and so stay in one fold.

    Attributes:
        name: The column that says so.
        codes: Each row's group, as a number from 0.
    """

    name: str
    codes: np.ndarray

    @classmethod
    def of(cls, name: str, values: pl.Series) -> Self:
        """A row without a value is a group of its own.

        >>> Groups.of("patient", pl.Series(["b", None, "a", "b", None])).codes
        array([1, 2, 0, 1, 3])
        """
        codes = values.rank("dense").cast(pl.Int64).fill_null(0).to_numpy() - 1
        return cls(name, np.where(codes < 0, codes.max(initial=-1) + (codes < 0).cumsum(), codes))

    @classmethod
    def from_values(cls, values: Any, length: int) -> Self:
        """`None` and NaN are no value."""
        name, array = getattr(values, "name", None), label_array(values)
        if array.shape != (length,):
            raise InputError(f"There are {len(array):,} groups for {length:,} rows. Give each one.")
        texts = [None if each is None or each != each else str(each) for each in array.tolist()]
        return cls.of(str(name or "groups"), pl.Series(texts, dtype=pl.String))

    @property
    def noun(self) -> str:
        return f"groups of {self.name!r}"

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, codes=self.codes[rows])

    def extended(self, length: int) -> Self:
        """With rows added at the end, each a group of its own."""
        added = self.codes.max(initial=-1) + 1 + np.arange(length - len(self.codes))
        return replace(self, codes=np.append(self.codes, added))


def checked_labels(values: Any, unlabelled: Any = None) -> Labels:
    """From a user's values: numbers if they are surely no classes, and else `from_values`."""
    labels = Labels.from_values(values, unlabelled)
    if labels.multilabel:
        check_classes(pl.Series(labels.classes.astype(str)), None, "the labels")
        return labels
    labelled = int(labels.known.sum())
    if labels.classes.dtype.kind in "iuf" and is_measurement(labels.classes, labelled):
        return Labels.from_numbers(values, unlabelled)
    check_classes(pl.Series(labels.classes.astype(str)), labelled, "the labels")
    if unlabelled is None and len(labels.classes) > 2 and labels.classes[0] == -1:
        remedy = "If it means no label, write None, or build the graph with unlabelled=-1."
        note("guessed", f"Treated the label -1 as a class. {remedy}")
    return labels


def check_classes(classes: pl.Series, labelled: int | None, place: str) -> None:
    """Refuse names, and too many classes. `labelled` is `None` for multi-label data."""
    count = len(classes)
    if labelled is not None and count > max(100, 0.9 * labelled):
        raise InputError(
            f"Nearly every row has its own value in {place} ({', '.join(classes.sort().head(3))}, "
            "…), so these are names or ids, not classes. Choose another column with `label`."
        )
    if count > MAX_CLASSES:
        raise InputError(
            f"There are {count:,} classes in {place}, and the limit is {MAX_CLASSES:,}. Merge the "
            "rare ones, or choose another column with `label`. For numbers, pass "
            "`task='regression'`."
        )


def label_array(values: Any) -> np.ndarray:
    if hasattr(values, "isna"):  # pandas' own NA cannot be compared with anything.
        values = np.where(values.isna(), None, values.to_numpy(dtype=object))
    elif isinstance(values, pl.Series):
        values = values.to_list()
    # As objects, or NumPy would turn a NaN among strings into the class "nan".
    array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
    nested = array.dtype == object and any(isinstance(v, list | tuple | set) for v in array.flat)
    if array.ndim not in (1, 2) or nested:
        raise InputError("Give one label for each row, or a 0/1 matrix with a column per label.")
    return array[:, 0] if array.shape[1:] == (1,) else array


def _padded(rows: np.ndarray, length: int) -> np.ndarray:
    return np.concatenate([rows, np.zeros((length - len(rows), *rows.shape[1:]), rows.dtype)])


def is_task_unclear(labels: Labels) -> bool:
    """Whether they were read as classes, and are as likely a measurement."""
    if not isinstance(labels.target, Classes):
        return False
    return may_be_measured(pl.Series(labels.classes.astype(str), dtype=pl.String))
