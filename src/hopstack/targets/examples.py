"""The labels that a model is shown."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hopstack.runtime.store.codec import stored
from hopstack.targets.target import Target


@stored("examples")
@dataclass(frozen=True, eq=False)
class Examples:
    """Labelled rows, with their values in the target's form.

    Attributes:
        weights: How much each row counts in learning, with a mean near 1. `None` if all alike.
    """

    target: Target
    rows: np.ndarray
    values: np.ndarray
    weights: np.ndarray | None = None

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        rows, values = zip(*((part.rows, part.values) for part in parts), strict=True)
        weighted = any(part.weights is not None for part in parts)
        weights = np.concatenate([part.row_weights() for part in parts]) if weighted else None
        return cls(parts[0].target, np.concatenate(rows), np.concatenate(values), weights)

    @classmethod
    def none(cls, target: Target) -> Self:
        return cls(target, np.zeros(0, int), target.decide(np.zeros((0, target.width))))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: np.ndarray) -> Self:
        weights = None if self.weights is None else self.weights[positions]
        return replace(
            self, rows=self.rows[positions], values=self.values[positions], weights=weights
        )

    def matrix(self) -> np.ndarray:
        return self.target.matrix(self.values)

    def row_weights(self) -> np.ndarray:
        return np.ones(len(self), np.float32) if self.weights is None else self.weights

    def evidence(self) -> np.ndarray:
        """How much each entry of `matrix` counts, in a shape that broadcasts to it."""
        return self.target.observed(self.values) * self.row_weights()[:, None]

    def objective(self) -> Callable[[np.ndarray], tuple[float, np.ndarray]]:
        """From these rows' scores to their summed loss and its gradient."""
        truth, evidence = self.matrix(), self.evidence()
        even = bool(np.all(evidence == 1))

        def loss(scores: np.ndarray) -> tuple[float, np.ndarray]:
            losses, gradients = self.target.loss(scores, truth)
            if not even:
                losses, gradients = losses * evidence, gradients * evidence
            return float(losses.sum(dtype=np.float64)), gradients

        return loss

    def score(self, metric: str, outputs: np.ndarray) -> float:
        """`outputs` has a row for each example."""
        return self.target.score(metric, self.values, outputs)


@dataclass(frozen=True, eq=False)
class Supervision:
    """The only labels that a model sees. Test labels never get here.

    Attributes:
        train: The labels to learn from. A class may be missing from them.
        val: Labels for choosing an epoch or for stacking, never for fitting. May be empty.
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
