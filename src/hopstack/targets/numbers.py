"""A quantity for each row."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from hopstack.runtime.messages import InputError
from hopstack.runtime.store.codec import stored
from hopstack.targets.scales import amount
from hopstack.targets.target import Metric, NetworkLoss, Target

# The loss takes errors to have about half the values' deviation, which sets how much a label says.
_PRECISION = 4.0
_LONG_TAIL, _FEWEST_FOR_A_TAIL, _KNEE_QUANTILE = 1.0, 20, 0.05
_STRATA = 10
# In deviations. It keeps a wild score from overflowing on the way back from a logarithm.
_FURTHEST = 12
# In deviations. Below it, even an absolute error is treated as a squared one.
_SMALL_ERROR = 0.2


def _mse(target: "Numbers", values: np.ndarray, outputs: np.ndarray) -> float:
    return np.mean((target.decide(outputs) - values) ** 2)


def _r2(target: "Numbers", values: np.ndarray, outputs: np.ndarray) -> float:
    errors, spread = _mse(target, values, outputs), values.var()
    return float(1 - errors / spread if spread else not errors)


def _bent(values: np.ndarray, knee: float) -> np.ndarray:
    return np.arcsinh(values / knee) if knee else values


@stored("numbers")
@dataclass(frozen=True, eq=False, kw_only=True)
class Numbers(Target):
    """Models learn the values standardised. A second output, if any, is the size of a row's error.

    Attributes:
        knee: If not zero, values are learned as arcsinh(value / knee): a logarithm that also takes
            zero and less.
        lift: What answers are multiplied by, since a logarithm's mean falls short of the mean.
        least: No answer is lower. It is zero if no training label was negative.

    >>> prices = Numbers(centre=10, spread=2)
    >>> prices.score("mae", np.array([8.0, 13.0]), np.array([[-1.0], [1.0]]))
    0.5
    """

    centre: float = 0.0
    spread: float = 1.0
    knee: float = 0.0
    lift: float = 1.0
    least: float = -np.inf
    width, default_metric, total_weight, needs_held_out = 1, "r2", 0.7, True
    read_as = "regression"
    metrics: ClassVar[Mapping[str, Metric]] = {
        "r2": _r2,
        "mae": lambda target, values, outputs: np.abs(target.decide(outputs) - values).mean(),
        "rmse": lambda target, values, outputs: _mse(target, values, outputs) ** 0.5,
    }

    def scaled(self, values: np.ndarray) -> np.ndarray:
        return (_bent(values, self.knee) - self.centre) / self.spread

    def unscaled(self, scores: np.ndarray) -> np.ndarray:
        scores = scores.astype(np.float64)
        if not self.knee:
            return (self.centre + self.spread * scores).clip(self.least)
        bent = self.centre + self.spread * scores.clip(-_FURTHEST, _FURTHEST)
        return (self.knee * np.sinh(bent)).clip(self.least)

    def matrix(self, values: np.ndarray) -> np.ndarray:
        return self.scaled(values)[:, None].astype(np.float32)

    def loss(self, scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _PRECISION / 2 * (scores - truth) ** 2, _PRECISION * (scores - truth)

    def curvature(self, scores: np.ndarray) -> np.ndarray:
        return np.full_like(scores, _PRECISION)

    def emphasis(self, scores: np.ndarray, truth: np.ndarray, metric: str) -> np.ndarray | float:
        """Weighted so, squared errors lead to the median."""
        return 1 / np.hypot(1, (scores - truth) / _SMALL_ERROR) if metric == "mae" else 1.0

    def network_loss(self, values: np.ndarray, weighting: str, metric: str) -> NetworkLoss:
        from hopstack.targets.network_losses import SquaredLoss

        return SquaredLoss(self.centre, self.spread, self.knee)

    def baseline(self, truth: np.ndarray) -> np.ndarray:
        return truth.sum(axis=0) / max(len(truth), 1)

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return self.lift * self.unscaled(outputs[:, 0])

    def text(self, values: np.ndarray) -> pl.Series:
        return pl.Series(values, dtype=pl.Float64)

    def columns(self, outputs: np.ndarray, given: pl.Series) -> dict[str, Any]:
        """The interval is left for the held-out labels to fill in."""
        unknown = pl.repeat(None, len(outputs), dtype=pl.Float64, eager=True)
        return {"prediction": self.decide(outputs), "low": unknown, "high": unknown, "given": given}

    def summary(self, values: np.ndarray) -> dict[str, Any]:
        names = ("min", "median", "mean", "max") if len(values) else ()
        return {"numbers": {name: float(getattr(np, name)(values)) for name in names}}

    def learned(self, train: np.ndarray, seen: np.ndarray) -> tuple[Self, np.ndarray]:
        if not self.is_enough(train):
            raise InputError(
                f"Every training label in {self.name!r} is about {amount(train[0])}, so there is "
                "nothing to learn. Label some rows that differ."
            )
        return self._standardising(train, knee=0.0), seen

    def alternatives(self, values: np.ndarray) -> list[Self]:
        """A logarithm, if the values have a long tail that points away from zero."""
        skew = np.mean(((values - values.mean()) / values.std()) ** 3)
        if len(values) < _FEWEST_FOR_A_TAIL or skew * np.sign(values.mean()) < _LONG_TAIL:
            return []
        if values.min() > 0:  # Far enough below them all, the knee leaves a plain logarithm.
            return [self._standardising(values, float(values.min()) / 100)]
        knee = float(np.quantile(np.abs(values[values != 0]), _KNEE_QUANTILE))
        return [self._standardising(values, knee)]

    def deciding(self, values: np.ndarray, outputs: np.ndarray, metric: str) -> Self:
        """Squared errors call for the mean, and absolute ones for the median."""
        total = np.abs(self.unscaled(outputs[:, 0])).sum()
        wanted = self.knee and metric != "mae" and total
        return replace(self, lift=float(np.abs(values).sum() / total) if wanted else 1.0)

    def unseen(self, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """In a long tail one value can set the `lift`, so each row gets that of the others."""
        if self.lift == 1:
            return outputs
        answers, sizes = self.unscaled(outputs[:, 0]), np.abs(values)
        others = np.abs(answers).sum() - np.abs(answers)
        lifts = np.divide(sizes.sum() - sizes, others, out=np.ones(len(sizes)), where=others > 0)
        return np.column_stack([self.matrix(answers * lifts / self.lift), outputs[:, 1:]])

    def aligned(
        self, other: Target, values: np.ndarray, outputs: np.ndarray
    ) -> tuple[Target, np.ndarray, np.ndarray]:
        if not isinstance(other, Numbers):
            raise InputError(f"The model predicts numbers, and {other.name!r} holds none.")
        return self, values, outputs

    def best_constant(self, values: np.ndarray, metric: str) -> np.ndarray:
        return self.matrix(np.array([np.median(values) if metric == "mae" else values.mean()]))[0]

    def is_enough(self, values: np.ndarray) -> bool:
        return len(values) > 1 and bool(values.std() > 0 and np.ptp(values))

    def can_cross_validate(self, values: np.ndarray) -> bool:
        return len(values) > 2

    def worth_holding_out(self, values: np.ndarray) -> np.ndarray:
        return np.full(len(values), self.can_cross_validate(values))

    def strata(self, values: np.ndarray) -> np.ndarray:
        return np.argsort(np.argsort(values, kind="stable")) * _STRATA // max(len(values), 1)

    def error_sizes(self, outputs: np.ndarray) -> np.ndarray:
        return outputs[:, 1] if outputs.shape[1] > 1 else np.ones(len(outputs))

    def uncertainty(self, outputs: np.ndarray) -> np.ndarray:
        sizes = self.error_sizes(outputs)
        return sizes / sizes.max()

    def _standardising(self, values: np.ndarray, knee: float) -> Self:
        bent, least = _bent(values, knee), 0.0 if values.min() >= 0 else -np.inf
        centre, spread = float(bent.mean()), float(bent.std())
        return replace(self, centre=centre, spread=spread, knee=knee, least=least)
