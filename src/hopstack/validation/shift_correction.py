"""For labels that are no random sample: the score that the model itself expects, put right.

Held-out clusters are few, so their score is unsteady. The model's confidence is known for the very
rows that it has to predict, and the held-out labels need only say how far that runs too high.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hopstack.validation.held_out import HeldOut

# The constants are from gathered labels on six graphs, in draws that the benchmark does not use.
# Before any label is held out, errors are expected to exceed the model's own count by this part
# for each unit of the labels' largest gap, give or take the second.
_EXCESS, _EXCESS_DEVIATION = 0.5, 0.3
# What is lost, give or take, on the rows that no held-out row stands for.
_BEYOND, _BEYOND_DEVIATION = 0.1, 0.12
# For each unit of the gap: a bias that neither the confidence nor the weights can show.
_UNSEEN_DEVIATION = 0.06
# And for each point by which the result differs from the plain held-out score.
_DISAGREEMENT_DEVIATION = 0.16
# That expectation moves what was measured by at most this many of its standard errors.
_MOST_PULL = 2


class ShiftCorrection(NamedTuple):
    value: float
    variance: float


def shift_correction(
    held_out: HeldOut, metric: str, rest: np.ndarray, gap: float, beyond: float
) -> ShiftCorrection | None:
    """From the outputs of some of the `rest`. `None` if they foretell nothing of the metric."""
    target = held_out.examples.target
    if held_out.weights is None or (hoped := target.foreseen(metric, rest)) is None:
        return None
    # The confidence does part of the weights' work, so they can be more even.
    evener = replace(held_out, weights=np.sqrt(held_out.weights))

    def surprise(positions: np.ndarray) -> float:
        foreseen = target.foreseen(metric, evener.outputs[positions]) or 0.0
        return evener.score(metric, positions) - foreseen

    measured, noise = surprise(evener.typical), evener.variance(surprise) + held_out.picking
    errors = 1 - hoped - min(measured, 0) / 2
    spread = (_EXCESS_DEVIATION * errors) ** 2
    trust = spread / (spread + noise) if noise else 1.0
    pull, most = (1 - trust) * (-_EXCESS * gap * errors - measured), _MOST_PULL * noise**0.5
    value = hoped + measured + np.clip(pull, -most, most) - _BEYOND * beyond
    unknown = (_UNSEEN_DEVIATION * gap) ** 2 + (_BEYOND_DEVIATION * beyond) ** 2
    unknown += (_DISAGREEMENT_DEVIATION * (value - held_out.score(metric))) ** 2
    return ShiftCorrection(float(np.clip(value, 0, 1)), trust * noise + unknown)
