"""How well a model is expected to do, judged from its predictions for held-out labels."""

import math
from typing import Any

import numpy as np

from hopstack.targets.examples import Examples
from hopstack.validation.held_out import HeldOut

# A 90% interval is 1.645 standard errors each way. Held-out predictions share their training
# labels, so their errors are correlated and the usual interval is too narrow. Hence a fifth more.
_STANDARD_ERRORS = 1.645 * 1.2
_RESAMPLES, _MOST_RESAMPLED = 200, 5000
_FEW_LABELS = 50


def estimate(held_out: HeldOut, metric: str) -> dict[str, Any]:
    """The expected score with a 90% interval, as JSON values.

    The keys are `metric`, `value`, `low`, `high`, `labels` (how many were held out), `method`,
    `features_only`, `graph_only` and `caveats` (sentences). A score that is unknown is `None`.

    >>> from hopstack.targets.classes import Classes
    >>> from hopstack.targets.examples import Examples
    >>> examples = Examples(Classes(np.arange(2)), np.arange(100), np.arange(100) % 2)
    >>> answers = np.eye(2)[np.where(np.arange(100) < 80, examples.values, 1 - examples.values)]
    >>> found = estimate(HeldOut(examples, answers, "a validation set"), "accuracy")
    >>> [round(found[key], 2) for key in ("low", "value", "high")]
    [0.71, 0.8, 0.87]
    """
    held = held_out.examples

    def scored(answers: np.ndarray | None) -> float | None:
        return held.score(metric, answers) if answers is not None and len(held) else None

    value = scored(held_out.outputs)
    low, high = (None, None) if value is None else _interval(metric, value, held_out)
    return {
        "metric": metric,
        "value": value,
        "low": low,
        "high": high,
        "labels": len(held),
        "method": held_out.method,
        "features_only": scored(held_out.baselines.get("features only")),
        "graph_only": scored(held_out.baselines.get("graph only")),
        "caveats": _caveats(held),
    }


def _interval(metric: str, value: float, held_out: HeldOut) -> tuple[float, float]:
    """Wilson's interval, which unlike a bootstrap does not collapse when every answer is right.

    A score other than accuracy is treated as a share of as many trials as give it the spread that
    a bootstrap finds.
    """
    trials = float(len(held_out.examples))
    if metric != "accuracy":
        variance = _bootstrap_variance(metric, held_out.examples, held_out.outputs)
        if variance > 0 and 0 < value < 1:
            trials = value * (1 - value) / variance
    shrink = _STANDARD_ERRORS**2 / trials
    centre = (value + shrink / 2) / (1 + shrink)
    reach = math.sqrt(shrink * value * (1 - value) + shrink**2 / 4) / (1 + shrink)
    return max(0.0, min(value, centre - reach)), min(1.0, max(value, centre + reach))


def _bootstrap_variance(metric: str, held: Examples, outputs: np.ndarray) -> float:
    size = min(len(held), _MOST_RESAMPLED)
    draws = np.random.default_rng(0).integers(len(held), size=(_RESAMPLES, size))
    scores = [held.take(rows).score(metric, outputs[rows]) for rows in draws]
    return float(np.var(scores)) * size / len(held)


def _caveats(held: Examples) -> list[str]:
    if not len(held):
        return ["No label could be held out, so the accuracy is unknown."]
    few = f"It rests on only {len(held)} labels, so read the interval."
    return [few] * (len(held) < _FEW_LABELS) + held.target.caveats(held.values)
