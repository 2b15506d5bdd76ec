"""The labels that a model is shown."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hopstack.store.codec import stored
from hopstack.targets.target import Target


@stored("examples")
@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled rows, with their values in the target's form."""

    target: Target
    rows: np.ndarray
    values: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        rows, values = zip(*((part.rows, part.values) for part in parts), strict=True)
        return cls(parts[0].target, np.concatenate(rows), np.concatenate(values))

    @classmethod
    def none(cls, target: Target) -> Self:
        return cls(target, np.zeros(0, int), target.decide(np.zeros((0, target.width))))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: np.ndarray) -> Self:
        return replace(self, rows=self.rows[positions], values=self.values[positions])

    def matrix(self) -> np.ndarray:
        return self.target.matrix(self.values)

    def score(self, metric: str, outputs: np.ndarray) -> float:
        """`outputs` has a row for each example."""
        return self.target.score(metric, self.values, outputs)


@dataclass(frozen=True, eq=False)
class Supervision:
    """The only labels that a model sees. Test labels never get here.

    Attributes:
        train: The labels to learn from. A class may be missing from them.
        val: Labels for choosing an epoch or a blend, never for fitting. May be empty.
        class_shares: Each class's true share of all rows, when the user knows it.
    """

    train: Examples
    val: Examples
    class_shares: np.ndarray | None = None

    @classmethod
    def only(cls, train: Examples) -> Self:
        return cls(train, Examples.none(train.target))

    @property
    def target(self) -> Target:
        return self.train.target
