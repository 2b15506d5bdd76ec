"""The arithmetic of the scores for classes, on counts and flags.

They agree with scikit-learn's, whose input checks take longer than a whole epoch on a small graph.
A class that no row has is left out of an average, except that macro-F1 counts one that was wrongly
predicted.
"""

from typing import NamedTuple

import numpy as np

_CALIBRATION_BINS = 10

# A class's true and false positives, as the threshold falls.
Curve = tuple[np.ndarray, np.ndarray]


class Tally(NamedTuple):
    """For each class: the rows rightly given it, the rows that have it, and the rows given it."""

    hits: np.ndarray
    actual: np.ndarray
    predicted: np.ndarray

    def mean_recall(self) -> float:
        return _mean_ratio(self.hits, self.actual)

    def macro_f1(self) -> float:
        return _mean_ratio(2 * self.hits, self.actual + self.predicted)

    def micro_f1(self) -> float:
        return 2 * self.hits.sum() / max(self.actual.sum() + self.predicted.sum(), 1)


def curve(has: np.ndarray, probabilities: np.ndarray) -> Curve:
    order = np.argsort(-probabilities)
    ends = np.append(np.flatnonzero(np.diff(probabilities[order])), len(order) - 1)
    true = np.cumsum(has[order])[ends]
    return np.append(0, true), np.append(0, ends + 1 - true)


def roc_auc(curves: list[Curve]) -> float:
    areas = [
        np.trapezoid(true / true[-1], false / false[-1]) for true, false in curves if false[-1]
    ]
    return float(np.mean(areas)) if areas else 0.5


def pr_auc(curves: list[Curve]) -> float:
    """Average precision, which unlike the trapezoid rule does not flatter a sparse curve."""
    areas = [np.diff(true) @ (true[1:] / (true + false)[1:]) / true[-1] for true, false in curves]
    return float(np.mean(areas)) if areas else 0.0


def calibration_error(forecasts: np.ndarray, came_true: np.ndarray) -> float:
    """The mean gap between forecasts and outcomes, over ten bins of forecast. Lower is better."""
    bins = np.minimum(forecasts * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    gaps = np.bincount(bins, weights=forecasts.astype(np.float64) - came_true)
    return float(np.abs(gaps).sum() / max(len(bins), 1))


def _mean_ratio(numerators: np.ndarray, denominators: np.ndarray) -> float:
    defined = denominators > 0
    return (numerators[defined] / denominators[defined]).mean() if defined.any() else 0.0
