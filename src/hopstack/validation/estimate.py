"""How well a model is expected to do, judged from its predictions for held-out labels."""

import math
from functools import partial
from typing import Any

import numpy as np

from hopstack.targets.scales import scale_of
from hopstack.validation.held_out import HeldOut
from hopstack.validation.shift_correction import ShiftCorrection

# Held-out predictions share their training labels, so their errors are correlated and the usual
# interval is too narrow. Hence three tenths more.
_WIDER = 1.3
_FEW_LABELS, _FEW_GROUPS = 50, 10


def estimate(
    held_out: HeldOut, metric: str, foreseen: ShiftCorrection | None = None
) -> dict[str, Any]:
    """The expected score with a 90% interval, as JSON values.

    The keys are `metric`, `value`, `low`, `high`, `labels` (how many were held out), `method`,
    `features_only`, `graph_only` and `caveats` (sentences). A score that is unknown is `None`.

    >>> from hopstack.targets.classes import Classes
    >>> from hopstack.targets.examples import Examples
    >>> examples = Examples(Classes(np.arange(2)), np.arange(100), np.arange(100) % 2)
    >>> answers = np.eye(2)[np.where(np.arange(100) < 80, examples.values, 1 - examples.values)]
    >>> found = estimate(HeldOut(examples, answers, "a validation set"), "accuracy")
    >>> [round(found[key], 2) for key in ("low", "value", "high")]
    [0.7, 0.8, 0.87]
    """
    held = held_out.examples

    def baseline(name: str) -> float | None:
        outputs = held_out.baselines.get(name) if len(held) else None
        return None if outputs is None else held_out.rival(outputs, metric).score(metric)

    value = held_out.score(metric) if len(held) else None
    more = {"degree_only": baseline("degree only")} if "degree only" in held_out.baselines else {}
    low: float | None
    high: float | None
    if foreseen:
        more["held_out"], value = value, foreseen.value
        trials = min(value * (1 - value) / foreseen.variance or math.inf, len(held) / _WIDER**2)
        low, high = share_interval(value, trials)
    else:
        low, high = (None, None) if value is None else _interval(metric, value, held_out)
    return {
        "metric": metric,
        "value": value,
        "low": low,
        "high": high,
        "labels": len(held),
        "method": held_out.method,
        "features_only": baseline("features only"),
        "graph_only": baseline("graph only"),
        "caveats": _caveats(held_out),
    } | more


def _interval(metric: str, value: float, held_out: HeldOut) -> tuple[float, float]:
    """The variance is the binomial one for the accuracy of independent rows, or a bootstrap's."""
    from scipy.special import ndtri, stdtrit

    scale, count, spread = scale_of(metric), held_out.independent, value * (1 - value)
    variance = spread / len(held_out.examples) if scale.is_share else 0.0
    if metric != "accuracy" or held_out.groups is not None or held_out.weights is not None:
        found = held_out.variance(partial(held_out.score, metric))
        variance = max(found, variance) if metric == "accuracy" else found or variance
    variance += held_out.picking
    quantile = ndtri(0.95) if held_out.groups is None else stdtrit(max(count - 1, 1), 0.95)
    if scale.is_share:
        # Where all is right or all is wrong there is no variance to see, so a group is one trial.
        return share_interval(value, spread / variance if spread else count, _WIDER * quantile)
    # An error cannot fall below nothing, so it is uncertain by a factor.
    error = abs(scale.perfect - value)
    factor = math.exp(min(_WIDER * quantile * math.sqrt(variance) / error, 3)) if error else 1
    low, high = sorted(scale.perfect - scale.sign * error * each for each in (factor, 1 / factor))
    return low, high


def mean_interval(
    values: np.ndarray, worth: float, periods: np.ndarray, is_share: bool
) -> tuple[float, float]:
    """At 90%, for values of 0 or more, which are `worth` so many rows. Periods may differ too."""
    from scipy.special import stdtrit

    mean, variance = float(values.mean()), _WIDER**2 * values.var() / worth
    if len(means := [values[periods == each].mean() for each in np.unique(periods)]) > 1:
        swing = np.var(means, ddof=1) * (1 + 1 / len(means))
        variance = max(variance, swing * (stdtrit(len(means) - 1, 0.95) / 1.645) ** 2)
    if is_share:
        return share_interval(mean, mean * (1 - mean) / variance if variance else worth)
    factor = math.exp(min(1.645 * math.sqrt(variance) / (mean or 1), 3))
    return mean / factor, mean * factor


def share_interval(value: float, trials: float, errors: float = 1.645) -> tuple[float, float]:
    """Wilson's interval, which unlike a bootstrap does not collapse when every answer is right."""
    shrink = float(errors**2 / trials)
    centre = (value + shrink / 2) / (1 + shrink)
    reach = math.sqrt(shrink * value * (1 - value) + shrink**2 / 4) / (1 + shrink)
    return max(0.0, min(value, centre - reach)), min(1.0, max(value, centre + reach))


def _caveats(held_out: HeldOut) -> list[str]:
    held, found = held_out.examples, []
    if not len(held):
        return ["No label could be held out, so the accuracy is unknown."]
    if len(held) < _FEW_LABELS:
        found = [f"The estimate is based on only {len(held)} labels, so it is rough."]
    elif held_out.independent < _FEW_GROUPS:
        found = [f"The estimate is based on only {held_out.independent} groups, so it is rough."]
    return found + held.target.caveats(held.values)
