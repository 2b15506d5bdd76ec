"""One class for each row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.runtime.store.codec import stored
from hopstack.targets.categorical import Categorical, ClassShares
from hopstack.targets.target import NetworkLoss

# A class is rare below this part of an even share: under 5% of two classes, or 1% of ten.
_RARE = 0.1
# Past this share for one class, always answering it is hard to beat.
_LOPSIDED = 0.9
_FOR_SMALL_CLASSES = ("balanced-accuracy", "macro-f1")
_SHORT_ROW = 32


@stored("classes")
@dataclass(frozen=True, eq=False)
class Classes(Categorical):
    """A value is a position in `classes`, and the link is the softmax.

    >>> pets = Classes(np.array(["cat", "dog"]))
    >>> pets.score("accuracy", np.array([0, 1]), np.array([[0.9, 0.1], [0.6, 0.4]]))
    0.5
    """

    multilabel, default_metric = False, "accuracy"

    def flags(self, values: np.ndarray) -> np.ndarray:
        return values[:, None] == np.arange(self.width)

    def members(self, values: np.ndarray) -> sparse.csr_array:
        return sparse.eye_array(self.width, format="csr")[values]

    def counts(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(values, minlength=self.width)

    def hits(self, values: np.ndarray, answers: np.ndarray) -> np.ndarray:
        return self.counts(values[answers == values])

    def labels(self, values: np.ndarray) -> np.ndarray:
        return self.classes[values]

    def text(self, values: np.ndarray) -> pl.Series:
        return pl.Series(self.names, dtype=pl.String)[np.asarray(values, np.int64)]

    def native(self, texts: pl.Series) -> pl.Series:
        if self.classes.dtype.kind not in "biuf":
            return texts
        return texts.replace_strict(self.names, pl.Series(self.classes), default=None)

    def with_gaps(self, values: np.ndarray, known: np.ndarray) -> np.ndarray:
        return np.where(known, values, -1)

    def moved(self, values: np.ndarray, positions: np.ndarray, width: int) -> np.ndarray:
        return positions[values]

    def link(self, scores: np.ndarray) -> np.ndarray:
        return _softmax(scores)[0]

    def score_before_link(self, metric: str, values: np.ndarray, scores: np.ndarray) -> float:
        """The softmax keeps a row's order, which is all that accuracy asks.

        >>> pets, scores = Classes(np.array(["cat", "dog"])), np.array([[2, -1], [3, 1], [0, 5]])
        >>> round(pets.score_before_link("accuracy", np.array([0, 1, 1]), scores), 2)
        0.67
        """
        if metric == "accuracy" and self.favour is None and len(values):
            return int(np.count_nonzero(scores.argmax(axis=1) == values)) / len(values)
        return super().score_before_link(metric, values, scores)

    def unlink(self, outputs: np.ndarray, floor: float) -> np.ndarray:
        return np.log(outputs + floor)

    def only_axis(self) -> np.ndarray | None:
        return np.array([-1, 1], np.float32) if self.width == 2 else None

    def centred(self, scores: np.ndarray) -> np.ndarray:
        return scores - scores.mean(axis=-1, keepdims=True)

    def baseline(self, truth: np.ndarray) -> np.ndarray:
        return self.centred(np.log(truth.sum(axis=0) + 1.0))

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return self._favoured(outputs).argmax(axis=1)

    def loss(self, scores: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        chances, log_total = _softmax(scores)
        true = np.einsum("ij,ij->i", scores, truth)[:, None]
        return log_total - true, np.subtract(chances, truth, out=chances)

    def network_loss(self, values: np.ndarray, weighting: str, metric: str) -> NetworkLoss:
        from hopstack.targets.network_losses import SoftmaxLoss

        return SoftmaxLoss(self.class_weights(values, weighting, metric))

    def metric_for(self, values: np.ndarray) -> str:
        """Accuracy would reward a model that never finds a rare class."""
        return "pr-auc" if lopsided(self.counts(values)) else self.default_metric

    def class_weights(self, values: np.ndarray, weighting: str, metric: str) -> np.ndarray | None:
        counts = self.counts(values)
        wanted = metric in _FOR_SMALL_CLASSES or lopsided(counts)
        if weighting == "none" or (weighting == "auto" and not wanted):
            return None
        return len(values) / self.width / np.maximum(counts, 1)

    def shares(self, given: ClassShares, learned: Categorical) -> np.ndarray:
        shares = super().shares(given, learned)
        return shares / shares.sum()

    def is_enough(self, values: np.ndarray) -> bool:
        return len(np.unique(values)) > 1

    def strata(self, values: np.ndarray) -> np.ndarray:
        return values

    def worth_holding_out(self, values: np.ndarray) -> np.ndarray:
        """A class's only example is missed when held out, which stands for the classes never seen.

        But if most labels are alone in their class, one of each was picked, and a miss says
        nothing.
        """
        accompanied = self.counts(values)[values] > 1
        return accompanied | (accompanied.mean() >= 0.5)

    def learnable(self, known: np.ndarray, held: np.ndarray) -> np.ndarray:
        return np.isin(held, known)

    def caveats(self, held: np.ndarray) -> list[str]:
        even = (
            "Every class has the same number of labels. If some classes are really more common "
            "than others, the accuracy on all rows may differ from this estimate."
        )
        return super().caveats(held) + ([] if np.ptp(self.counts(held)) else [even])

    def confidence(self, probabilities: np.ndarray) -> np.ndarray:
        return self.support(self.decide(probabilities), probabilities)

    def sureness(self, probabilities: np.ndarray) -> np.ndarray:
        return self.confidence(probabilities)

    def uncertainty(self, probabilities: np.ndarray) -> np.ndarray:
        """How close the two likeliest classes are."""
        second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
        return 1 - (first - second)

    def forecasts(
        self, values: np.ndarray, probabilities: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.confidence(probabilities), self.decide(probabilities) == values

    def support(self, values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        return probabilities[np.arange(len(values)), values]

    def contradicted(self, values: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
        """Without a class's only example, the model could not know the class."""
        return (self.decide(probabilities) != values) & (self.counts(values)[values] > 1)

    def contention(self, chances: np.ndarray) -> np.ndarray:
        return self._favoured(chances)

    def objection(self, value: Any, chances: np.ndarray) -> list[tuple[str, float]]:
        return [
            (self.names[k], float(chances[k])) for k in (value, self._favoured(chances).argmax())
        ]

    def best_constant(self, values: np.ndarray, metric: str) -> np.ndarray:
        return np.eye(1, self.width, int(self.counts(values).argmax()))[0]

    def _sought(self, counts: np.ndarray) -> np.ndarray:
        """Of two classes only the rarer counts, since it is the one being looked for."""
        present = np.flatnonzero(counts)
        return (
            present[[int(counts[1] <= counts[0])]] if len(present) == self.width == 2 else present
        )

    def _towards_rare(self, shares: np.ndarray, metric: str) -> tuple[np.ndarray, str]:
        """The most probable class is best for accuracy, but a rare class may never be it."""
        sizes = shares * self.width
        if metric in _FOR_SMALL_CLASSES:
            return -np.log(sizes), metric
        return -np.log(sizes) * (sizes < _RARE), "macro-f1"

    def _favoured(self, probabilities: np.ndarray) -> np.ndarray:
        return probabilities if self.favour is None else probabilities * np.exp(self.favour)

    def _odds(self, scores: np.ndarray) -> np.ndarray:
        return self.link(scores) + 1e-12

    def _mean_per_factor(self, odds: np.ndarray, factors: np.ndarray) -> np.ndarray:
        return 1 / (odds @ factors) @ odds / len(odds)


def lopsided(counts: np.ndarray) -> bool:
    return bool(counts.max() > _LOPSIDED * counts.sum())


def _softmax(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Also the logarithm of each row's summed odds."""
    # NumPy is slow along short rows, so those are laid out by column.
    order: Any = "F" if scores.shape[1] < _SHORT_ROW else "C"
    odds = np.array(scores, np.result_type(scores, np.float32), order=order)
    odds -= (greatest := odds.max(axis=1, keepdims=True))
    np.exp(odds, out=odds)
    odds /= (sums := odds.sum(axis=1, keepdims=True))
    return np.ascontiguousarray(odds), greatest + np.log(sums)
