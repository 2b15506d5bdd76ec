"""Scores of predicted probabilities, where higher is better.

They agree with scikit-learn's, whose input checks take longer than a whole epoch on a small graph.
`targets` holds class positions, or rows of booleans if multi-label. A class that is absent from
`targets` is left out of an average, except that macro-F1 counts one that was wrongly predicted.
"""

from collections.abc import Callable

import numpy as np

from hopstack.messages import unknown_name

_CALIBRATION_BINS = 10


def score(metric: str, targets: np.ndarray, probabilities: np.ndarray) -> float:
    """One of `METRICS`, or NaN if there are no rows.

    >>> score("accuracy", np.array([0, 1]), np.array([[0.9, 0.1], [0.6, 0.4]]))
    0.5
    """
    if metric not in METRICS:
        raise unknown_name("metric", metric, METRICS)
    return float(METRICS[metric](targets, probabilities)) if len(targets) else float("nan")


def all_scores(targets: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    return {metric: score(metric, targets, probabilities) for metric in METRICS}


def default_metric(multilabel: bool) -> str:
    return "micro-f1" if multilabel else "accuracy"


def decide(probabilities: np.ndarray, multilabel: bool) -> np.ndarray:
    """The answers, in the form of `targets`."""
    return probabilities >= 0.5 if multilabel else probabilities.argmax(axis=1)


def calibration_error(targets: np.ndarray, probabilities: np.ndarray) -> float:
    """The mean gap between confidence and accuracy, over ten bins of confidence. Lower is better.

    For multi-label data, every label of every row is one forecast.
    """
    if targets.ndim == 2:
        confidence, happened = probabilities.ravel(), targets.ravel()
    else:
        confidence, happened = probabilities.max(axis=1), probabilities.argmax(axis=1) == targets
    bins = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    gaps = np.bincount(bins, weights=confidence.astype(np.float64) - happened)
    return float(np.abs(gaps).sum() / max(len(bins), 1))


def _accuracy(targets: np.ndarray, probabilities: np.ndarray) -> float:
    """For multi-label data, the share of rows with every label right."""
    right = decide(probabilities, targets.ndim == 2) == targets
    return right.reshape(len(right), -1).all(axis=1).mean()


def _counts(targets: np.ndarray, probabilities: np.ndarray) -> list[np.ndarray]:
    """For each class: the rows rightly given it, the rows that have it, and the rows given it."""
    answers = decide(probabilities, targets.ndim == 2)
    if targets.ndim == 2:
        return [rows.sum(axis=0) for rows in (np.logical_and(answers, targets), targets, answers)]
    parts = targets[answers == targets], targets, answers
    return [np.bincount(part, minlength=probabilities.shape[1]) for part in parts]


def _mean_ratio(numerators: np.ndarray, denominators: np.ndarray) -> float:
    defined = denominators > 0
    return (numerators[defined] / denominators[defined]).mean() if defined.any() else 0.0


def _balanced_accuracy(targets: np.ndarray, probabilities: np.ndarray) -> float:
    hits, actual, predicted = _counts(targets, probabilities)
    if targets.ndim == 1:
        return _mean_ratio(hits, actual)
    lacking = len(targets) - actual
    return _mean_ratio(np.append(hits, lacking - (predicted - hits)), np.append(actual, lacking))


def _macro_f1(targets: np.ndarray, probabilities: np.ndarray) -> float:
    hits, actual, predicted = _counts(targets, probabilities)
    return _mean_ratio(2 * hits, actual + predicted)


def _micro_f1(targets: np.ndarray, probabilities: np.ndarray) -> float:
    hits, actual, predicted = (counts.sum() for counts in _counts(targets, probabilities))
    return 2 * hits / max(actual + predicted, 1)


def _curves(targets: np.ndarray, probabilities: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each class present, its true and false positives as the threshold falls.

    Of two classes only the rarer counts, since it is the one being looked for.
    """
    truth = targets if targets.ndim == 2 else targets[:, None] == np.arange(probabilities.shape[1])
    sizes = truth.sum(axis=0)
    classes = np.flatnonzero(sizes)
    if targets.ndim == 1 and len(classes) == len(sizes) == 2:
        classes = classes[[int(sizes[1] <= sizes[0])]]
    curves = []
    for position in classes:
        order = np.argsort(-probabilities[:, position])
        ends = np.append(np.flatnonzero(np.diff(probabilities[order, position])), len(order) - 1)
        true = np.cumsum(truth[order, position])[ends]
        curves.append((np.append(0, true), np.append(0, ends + 1 - true)))
    return curves


def _roc_auc(targets: np.ndarray, probabilities: np.ndarray) -> float:
    areas = [
        np.trapezoid(true / true[-1], false / false[-1])
        for true, false in _curves(targets, probabilities)
        if false[-1]
    ]
    return float(np.mean(areas)) if areas else 0.5


def _pr_auc(targets: np.ndarray, probabilities: np.ndarray) -> float:
    """Average precision, which unlike the trapezoid rule does not flatter a sparse curve."""
    areas = [
        np.diff(true) @ (true[1:] / (true + false)[1:]) / true[-1]
        for true, false in _curves(targets, probabilities)
    ]
    return float(np.mean(areas)) if areas else 0.0


METRICS: dict[str, Callable[[np.ndarray, np.ndarray], float]] = {
    "accuracy": _accuracy,
    "balanced-accuracy": _balanced_accuracy,
    "macro-f1": _macro_f1,
    "micro-f1": _micro_f1,
    "roc-auc": _roc_auc,
    "pr-auc": _pr_auc,
}
