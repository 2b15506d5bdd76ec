"""How well a model is expected to do, judged from its predictions for held-out labels."""

import math
from typing import Any

import numpy as np

from hopstack.targets.metrics import score
from hopstack.training.problem import HeldOut

# A 90% interval is 1.645 standard errors each way. Held-out predictions share their training
# labels, so their errors are correlated and the usual interval is too narrow. Hence a fifth more.
_STANDARD_ERRORS = 1.645 * 1.2
_RESAMPLES, _MOST_RESAMPLED = 200, 5000
_FEW_LABELS, _FEW_PER_CLASS = 50, 3


def estimate(held_out: HeldOut, metric: str) -> dict[str, Any]:
    """The expected score with a 90% interval, as JSON values.

    The keys are `metric`, `value`, `low`, `high`, `labels` (how many were held out), `method`,
    `features_only`, `graph_only` and `caveats` (sentences). A score that is unknown is `None`.

    >>> from hopstack.training.problem import Examples
    >>> examples = Examples(np.arange(100), np.arange(100) % 2)
    >>> answers = np.eye(2)[np.where(np.arange(100) < 80, examples.targets, 1 - examples.targets)]
    >>> found = estimate(HeldOut(examples, answers, "a validation set"), "accuracy")
    >>> [round(found[key], 2) for key in ("low", "value", "high")]
    [0.71, 0.8, 0.87]
    """
    targets, probabilities = held_out.examples.targets, held_out.probabilities

    def scored(answers: np.ndarray | None) -> float | None:
        return score(metric, targets, answers) if answers is not None and len(targets) else None

    value = scored(probabilities)
    low, high = (None, None) if value is None else _interval(metric, value, targets, probabilities)
    return {
        "metric": metric,
        "value": value,
        "low": low,
        "high": high,
        "labels": len(targets),
        "method": held_out.method,
        "features_only": scored(held_out.baselines.get("features only")),
        "graph_only": scored(held_out.baselines.get("graph only")),
        "caveats": _caveats(targets, probabilities.shape[1]),
    }


def _interval(
    metric: str, value: float, targets: np.ndarray, probabilities: np.ndarray
) -> tuple[float, float]:
    """Wilson's interval, which unlike a bootstrap does not collapse when every answer is right.

    A score other than accuracy is treated as a share of as many trials as give it the spread that
    a bootstrap finds.
    """
    trials = float(len(targets))
    if metric != "accuracy":
        variance = _bootstrap_variance(metric, targets, probabilities)
        if variance > 0 and 0 < value < 1:
            trials = value * (1 - value) / variance
    shrink = _STANDARD_ERRORS**2 / trials
    centre = (value + shrink / 2) / (1 + shrink)
    reach = math.sqrt(shrink * value * (1 - value) + shrink**2 / 4) / (1 + shrink)
    return max(0.0, min(value, centre - reach)), min(1.0, max(value, centre + reach))


def _bootstrap_variance(metric: str, targets: np.ndarray, probabilities: np.ndarray) -> float:
    size = min(len(targets), _MOST_RESAMPLED)
    draws = np.random.default_rng(0).integers(len(targets), size=(_RESAMPLES, size))
    scores = [score(metric, targets[rows], probabilities[rows]) for rows in draws]
    return float(np.var(scores)) * size / len(targets)


def _caveats(targets: np.ndarray, num_classes: int) -> list[str]:
    if not len(targets):
        return ["No label could be held out, so the accuracy is unknown."]
    counts = targets.sum(0) if targets.ndim == 2 else np.bincount(targets, minlength=num_classes)
    caveats = []
    if len(targets) < _FEW_LABELS:
        caveats.append(f"It rests on only {len(targets)} labels, so read the interval.")
    if scarce := int(np.sum(counts < _FEW_PER_CLASS)):
        caveats.append(
            f"{scarce} of the {num_classes} classes had fewer than {_FEW_PER_CLASS} held-out "
            "labels. It cannot tell how well those are found, and a class's only example is "
            "always missed once it is held out."
        )
    if targets.ndim == 1 and counts.min() == counts.max():
        caveats.append(
            "Every class has the same number of labels. If the classes differ in size, the "
            "accuracy on all rows may differ too."
        )
    return caveats
