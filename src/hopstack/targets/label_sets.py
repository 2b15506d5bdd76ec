"""Any number of classes for each row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.store.codec import stored
from hopstack.targets.categorical import Categorical
from hopstack.targets.metrics import Tally
from hopstack.targets.target import NetworkLoss

_CONSTANT_SETS, _ROWS_FOR_CONSTANT = 30, 3000


@stored("label sets")
@dataclass(frozen=True, eq=False)
class LabelSets(Categorical):
    """A value is a row of booleans. Each class is a yes or a no of its own, by the sigmoid."""

    multilabel, default_metric = True, "micro-f1"

    @property
    def splits_cells_at(self) -> str:
        return self.separator

    def flags(self, values: np.ndarray) -> np.ndarray:
        return values

    def members(self, values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array(values, dtype=np.float64)

    def counts(self, values: np.ndarray) -> np.ndarray:
        return values.sum(axis=0)

    def hits(self, values: np.ndarray, answers: np.ndarray) -> np.ndarray:
        return self.counts(np.logical_and(values, answers))

    def labels(self, values: np.ndarray) -> np.ndarray:
        return values

    def text(self, values: np.ndarray) -> pl.Series:
        return self.joined(values, self.separator)

    def with_gaps(self, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        return np.where(known[:, None], values, np.nan).astype(np.float32)

    def moved(self, values: np.ndarray, positions: np.ndarray, width: int) -> np.ndarray:
        flags = np.zeros((len(values), width), bool)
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

    def loss(self, scores: np.ndarray, truth: np.ndarray) -> tuple[float, np.ndarray]:
        totals = np.logaddexp(0, scores).sum(dtype=np.float64)
        return float(totals - (scores * truth).sum(dtype=np.float64)), self.link(scores) - truth

    def network_loss(self, values: np.ndarray, weighting: str, metric: str) -> NetworkLoss:
        from hopstack.targets.network_losses import SigmoidLoss

        return SigmoidLoss(self.class_weights(values, weighting, metric))

    def class_weights(self, values: np.ndarray, weighting: str, metric: str) -> np.ndarray | None:
        positives = self.counts(values)
        odds = np.maximum(len(values) - positives, 1) / np.maximum(positives, 1)
        return {"none": None, "auto": np.sqrt(odds), "balanced": odds}[weighting]

    def strata(self, values: np.ndarray) -> np.ndarray:
        """A row counts under its rarest class."""
        return np.where(values, self.counts(values), len(values) + 1).argmin(axis=1)

    def balanced_accuracy(self, values: np.ndarray, probabilities: np.ndarray) -> float:
        """Each class's no counts as a class too."""
        flags, answers = (np.hstack([x, x == 0]) for x in (values, self.decide(probabilities)))
        counts = self.hits(flags, answers), self.counts(flags), self.counts(answers)
        return Tally(*counts).mean_recall()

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
        return probabilities.ravel(), values.ravel()

    def support(self, values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """The probability of a row's least believable yes or no."""
        return np.where(values, probabilities, 1 - probabilities).min(axis=1)

    def contradicted(self, values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        return (self.decide(probabilities) != values).any(axis=1)

    def contention(self, chances: np.ndarray) -> np.ndarray:
        return -np.abs(self._favoured(chances) - 0.5)

    def objection(self, value: Any, chances: np.ndarray) -> list[tuple[str, float]]:
        worst = int(np.abs(self._favoured(chances) - value).argmax())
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
