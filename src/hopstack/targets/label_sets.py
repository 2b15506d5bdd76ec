"""Any number of classes for each row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.runtime.store.codec import stored
from hopstack.targets.categorical import Categorical
from hopstack.targets.metrics import Tally
from hopstack.targets.target import NetworkLoss

_CONSTANT_SETS, _ROWS_FOR_CONSTANT = 30, 3000


@stored("label sets")
@dataclass(frozen=True, eq=False)
class LabelSets(Categorical):
    """Each class is a yes or a no of its own, by the sigmoid.

    A value is a row of booleans or, where some are unknown, of 1, 0 and −1 for a gap.
    """

    multilabel, default_metric = True, "micro-f1"

    @property
    def splits_cells_at(self) -> str:
        return self.separator

    def flags(self, values: np.ndarray) -> np.ndarray:
        return values if values.dtype == bool else values > 0

    def observed(self, values: np.ndarray) -> np.ndarray:
        return super().observed(values) if values.dtype == bool else values >= 0

    def matrix(self, values: np.ndarray) -> np.ndarray:
        """A gap holds its class's share, for the learners that cannot skip it."""
        if values.dtype == bool:
            return super().matrix(values)
        shares = self.counts(values) / np.maximum(self._asked(values), 1)
        return np.where(values < 0, shares, values).astype(np.float32)

    def members(self, values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array(self.flags(values), dtype=np.float64)

    def counts(self, values: np.ndarray) -> np.ndarray:
        return self.flags(values).sum(axis=0)

    def hits(self, values: np.ndarray, answers: np.ndarray) -> np.ndarray:
        return self.counts(self.flags(values) & answers)

    def summary(self, values: np.ndarray) -> dict[str, Any]:
        gaps = dict(zip(self.names, np.sum(values < 0, axis=0).tolist(), strict=True))
        return super().summary(values) | ({} if values.dtype == bool else {"gaps": gaps})

    def labels(self, values: np.ndarray) -> np.ndarray:
        return values

    def text(self, values: np.ndarray) -> pl.Series:
        return self.joined(self.flags(values), self.separator)

    def with_gaps(self, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        return np.where(known[:, None] & self.observed(values), values, np.nan).astype(np.float32)

    def moved(self, values: np.ndarray, positions: np.ndarray, width: int) -> np.ndarray:
        flags = np.zeros((len(values), width), values.dtype)
        flags[:, positions[positions >= 0]] = values[:, positions >= 0]
        return flags

    def link(self, scores: np.ndarray) -> np.ndarray:
        from scipy.special import expit

        return expit(scores)

    def unlink(self, outputs: np.ndarray, floor: float) -> np.ndarray:
        return np.log(outputs + floor) - np.log((1 - outputs).clip(0) + floor)

    def baseline(self, truth: np.ndarray) -> np.ndarray:
        return np.log(truth.sum(axis=0) + 1.0) - np.log((1 - truth).sum(axis=0) + 1.0)

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return self._favoured(outputs) >= 0.5

    def loss(self, scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.logaddexp(0, scores) - scores * truth, self.link(scores) - truth

    def network_loss(self, values: np.ndarray, weighting: str, metric: str) -> NetworkLoss:
        from hopstack.targets.network_losses import SigmoidLoss

        return SigmoidLoss(self.class_weights(values, weighting, metric))

    def class_weights(self, values: np.ndarray, weighting: str, metric: str) -> np.ndarray | None:
        positives = self.counts(values)
        odds = np.maximum(self._asked(values) - positives, 1) / np.maximum(positives, 1)
        return {"none": None, "auto": np.sqrt(odds), "balanced": odds}[weighting]

    def strata(self, values: np.ndarray) -> np.ndarray:
        """A row counts under its rarest class."""
        return np.where(self.flags(values), self.counts(values), len(values) + 1).argmin(axis=1)

    def balanced_accuracy(self, values: np.ndarray, probabilities: np.ndarray) -> float:
        """Each class's no counts as a class too."""
        answers = self.decide(probabilities)
        flags, answers = np.hstack([values == 1, values == 0]), np.hstack([answers, ~answers])
        counts = self.hits(flags, answers), self.counts(flags), self.counts(answers)
        return Tally(*counts).mean_recall()

    def tally(self, values: np.ndarray, probabilities: np.ndarray) -> Tally:
        return super().tally(values, probabilities * self.observed(values))

    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        """The classes are taken to be independent."""
        return self.sureness(probabilities).reshape(probabilities.shape).prod(axis=1)

    def sureness(self, probabilities: np.ndarray) -> np.ndarray:
        return np.where(self.decide(probabilities), probabilities, 1 - probabilities).ravel()

    def uncertainty(self, probabilities: np.ndarray) -> np.ndarray:
        """How close each class's yes and no are, on average."""
        return 1 - np.abs(2 * probabilities - 1).mean(axis=1)

    def forecasts(
        self, values: np.ndarray, probabilities: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        seen = (values >= 0).ravel()
        return probabilities.ravel()[seen], self.flags(values).ravel()[seen]

    def support(self, values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """The probability of a row's least believable yes or no."""
        chances = np.where(values, probabilities, 1 - probabilities)
        return np.where(self.observed(values), chances, 1).min(axis=1)

    def contradicted(self, values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        return ((self.decide(probabilities) != values) & self.observed(values)).any(axis=1)

    def contention(self, chances: np.ndarray) -> np.ndarray:
        return -np.abs(self._favoured(chances) - 0.5)

    def objection(self, value: Any, chances: np.ndarray) -> list[tuple[str, float]]:
        worst = int((np.abs(self._favoured(chances) - value) * (value >= 0)).argmax())
        name, chance = self.names[worst], float(chances[worst])
        has, lacks = (name, chance), (f"not {name}", 1 - chance)
        return [has, lacks] if value[worst] else [lacks, has]

    def best_constant(self, values: np.ndarray, metric: str) -> np.ndarray:
        """A yes for the best number of the commonest classes."""
        sample = values[:_ROWS_FOR_CONSTANT]
        sizes = np.unique(np.linspace(0, self.width, _CONSTANT_SETS).round())
        sets = 1.0 * (np.argsort(np.argsort(-self.counts(values))) < sizes[:, None])
        return max(
            sets, key=lambda each: self.score(metric, sample, np.tile(each, (len(sample), 1)))
        )

    def _asked(self, values: np.ndarray) -> np.ndarray:
        """For how many rows each class is known."""
        return self.observed(values).sum(axis=0)

    def _towards_rare(self, shares: np.ndarray, metric: str) -> tuple[np.ndarray, str]:
        if metric not in ("balanced-accuracy", "macro-f1", "micro-f1"):
            return np.zeros(self.width), metric
        rates = np.full(self.width, shares.mean()) if metric == "micro-f1" else shares
        return np.log((1 - rates) / rates), metric

    def _favoured(self, probabilities: np.ndarray) -> np.ndarray:
        if self.favour is None:
            return probabilities
        raised = probabilities * np.exp(self.favour)
        return raised / (raised + (1 - probabilities))

    def _odds(self, scores: np.ndarray) -> np.ndarray:
        return np.exp(scores.clip(-30, 30))

    def _mean_per_factor(self, odds: np.ndarray, factors: np.ndarray) -> np.ndarray:
        return (odds / (1 + odds * factors)).mean(axis=0)
