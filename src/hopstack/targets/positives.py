"""Positive and unlabelled rows. A row without a label is no negative: it may be a positive too."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
import polars as pl

from hopstack.runtime.messages import InputError
from hopstack.runtime.store.codec import stored
from hopstack.targets.target import Explained, Metric, Target

_FEWEST = 2
_TOPS = {"Known positives": 0, "Top 1%": 0.01, "Top 5%": 0.05, "Top 20%": 0.2, "The rest": 1.0}


def _average_precision(target: Target, values: np.ndarray, outputs: np.ndarray) -> float:
    found = np.arange(1, len(outputs) + 1)
    return float(np.mean(found / (found + np.sort(outputs[:, 1]))))


@stored("positives")
@dataclass(frozen=True, eq=False)
class Positives(Target):
    """Every value is true. The outputs are a score, a rank, and how many rows were ranked.

    The rank counts from 1 among the rows that are not known positives, and is 0 for those that are.
    A held-out positive has instead the number of unlabelled rows that were ranked above it.
    """

    width, default_metric, sampled, needs_held_out = 1, "pr-auc", False, True
    metrics: ClassVar[Mapping[str, Metric]] = {
        "pr-auc": _average_precision,
        "roc-auc": lambda target, values, outputs: 1 - np.mean(outputs[:, 1] / outputs[:, 2]),
    }

    def matrix(self, values: np.ndarray) -> np.ndarray:
        return values[:, None].astype(np.float32)

    def loss(self, *arguments: Any, **named: Any) -> NoReturn:
        raise TypeError(
            "A loss cannot be computed from positives alone. A model must compare them with other "
            "rows."
        )

    network_loss = baseline = loss

    def decide(self, outputs: np.ndarray) -> np.ndarray:
        return np.ones(len(outputs), bool)

    def text(self, values: np.ndarray) -> pl.Series:
        return pl.Series(values, dtype=pl.Boolean)

    def ranked(self, scores: np.ndarray, known: np.ndarray) -> np.ndarray:
        """Outputs from every row's score. Ties are broken by chance, the same way each time."""
        others = np.setdiff1d(np.arange(len(scores)), known)
        others = np.random.default_rng(0).permutation(others)
        outputs = np.zeros((len(scores), 3))
        outputs[:, 0], outputs[:, 2] = scores, len(others)
        outputs[others[np.argsort(-scores[others], kind="stable")], 1] = 1 + np.arange(len(others))
        return outputs

    def as_held_out(self, outputs: np.ndarray) -> np.ndarray:
        if not outputs[:, 1].all():
            raise InputError(
                "The model was trained on some of these positives. Score it on positives that it "
                "has not seen."
            )
        held = outputs.copy()
        held[:, 1] = (outputs[:, 1] - 1 - np.argsort(np.argsort(outputs[:, 1]))).clip(0)
        held[:, 2] = (outputs[:, 2] - len(outputs)).clip(1)
        return held

    def pooled(self, outputs: np.ndarray, cohorts: int) -> np.ndarray:
        """Each was ranked among one cohort's other rows, and is now among those of all."""
        return outputs * [1, cohorts, cohorts]

    def columns(self, outputs: np.ndarray, given: pl.Series) -> dict[str, Any]:
        ranks = pl.Series(outputs[:, 1]).cast(pl.Int64).replace(0, None)
        given = given.scatter(ranks.is_null().arg_true(), True)
        return {"score": outputs[:, 0].astype(np.float32), "rank": ranks, "given": given}

    def summary(self, values: np.ndarray) -> dict[str, Any]:
        return {"cases": len(values)}

    def learned(self, train: np.ndarray, seen: np.ndarray) -> tuple[Self, np.ndarray]:
        if not self.is_enough(train):
            raise InputError(
                "One known positive is too few: the model learns by hiding some and finding them "
                "from the others. List at least two, and ten or more for a reliable ranking."
            )
        return self, seen

    def is_enough(self, values: np.ndarray) -> bool:
        return len(values) >= _FEWEST

    def can_cross_validate(self, values: np.ndarray) -> bool:
        return len(values) >= 2 * _FEWEST

    def best_constant(self, values: np.ndarray, metric: str) -> None:
        """A constant ranks nothing."""

    def caveats(self, held: np.ndarray) -> list[str]:
        return [
            "The estimate counts every unlabelled row as a negative, although some of them are "
            "positives."
        ]

    def bands(self, outputs: np.ndarray) -> tuple[np.ndarray, list[str]]:
        return np.searchsorted([*_TOPS.values()], outputs[:, 1] / outputs[:, 2]), [*_TOPS]

    def uncertainty(self, outputs: np.ndarray) -> np.ndarray:
        """A label is best spent on the likeliest rows."""
        return 1 / outputs[:, 1].clip(1) ** 0.5

    def explained(self, outputs: np.ndarray, label: Any) -> Explained:
        return super().explained(outputs, label)._replace(noun="score", of=lambda rows: rows[:, 0])
