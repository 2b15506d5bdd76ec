"""The labels of nodes or of whole graphs, and their division into train, val and test."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Labels:
    """One label, or one set of labels, for each row.

    Attributes:
        classes: The distinct labels as the user gave them, sorted.
        targets: Each row's position in `classes`, or a row of booleans for multi-label data.
            Its content means nothing where `known` is false.
        known: Which rows have a label.
        name: The column that the labels came from.
        separator: What joins the labels of a multi-label row in a file.
    """

    classes: np.ndarray
    targets: np.ndarray
    known: np.ndarray
    name: str = "label"
    separator: str = ";"

    @classmethod
    def from_values(cls, values: Any, unlabelled: Any = None) -> Self:
        """Read a sequence of labels, or a 0/1 matrix with a column for each label.

        `None`, NaN and `unlabelled` mean that a row has no label.

        >>> Labels.from_values(["b", None, "a"]).known
        array([ True, False,  True])
        """
        # As objects, or NumPy would turn a NaN among strings into the class "nan".
        array = np.asarray(values, dtype=object if isinstance(values, list | tuple) else None)
        missing = np.equal(array, None) | (array != array)  # type: ignore[call-overload]
        if unlabelled is not None:
            missing |= array == unlabelled
        if array.ndim == 2:
            known = ~missing.any(axis=1)
            return cls(np.arange(array.shape[1]), (array == 1) & known[:, None], known)
        classes, codes = np.unique(np.array(array[~missing].tolist()), return_inverse=True)
        targets = np.zeros(len(array), dtype=np.int64)
        targets[~missing] = codes
        return cls(classes, targets, ~missing)

    def __len__(self) -> int:
        return len(self.known)

    @property
    def multilabel(self) -> bool:
        return self.targets.ndim == 2

    def counts(self) -> np.ndarray:
        """How many labelled rows each class has."""
        given = self.targets[self.known]
        return given.sum(0) if self.multilabel else np.bincount(given, minlength=len(self.classes))

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, targets=self.targets[rows], known=self.known[rows])


@dataclass(frozen=True, eq=False)
class Split:
    """Three disjoint boolean masks. Validation labels only choose; test labels are only scored."""

    train: np.ndarray
    val: np.ndarray
    test: np.ndarray

    def take(self, rows: np.ndarray) -> "Split":
        return Split(self.train[rows], self.val[rows], self.test[rows])
