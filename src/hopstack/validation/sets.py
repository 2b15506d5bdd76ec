"""Conformal prediction: for each row, a set of labels that is right with a chosen probability."""

import math

import numpy as np

from hopstack.messages import InputError, note
from hopstack.targets.categorical import categorical
from hopstack.validation.held_out import HeldOut

# With fewer held-out labels than this, one fit's coverage often strays by several points.
_STEADY = 100


class TooFewLabelsError(InputError):
    """No set short of all the labels could keep the promise."""


def check_coverage(coverage: float) -> None:
    if not 0 < coverage < 1:
        raise InputError(f"The coverage must lie between 0 and 1, as 0.9 does, not {coverage}.")


def prediction_sets(
    held_out: HeldOut | None, probabilities: np.ndarray, coverage: float
) -> np.ndarray:
    """A row of booleans for each row of `probabilities`. A set always holds the prediction.

    It also holds each label that is at least as probable as the true one was for all but the worst
    1 − `coverage` of the held-out rows. A multi-label row's least probable true label counts.
    """
    check_coverage(coverage)
    count = 0 if held_out is None else len(held_out.examples)
    # Rounded first, because 10 × 0.7 is a little over 7 in floating point.
    rank = math.ceil(round((count + 1) * coverage, 9))
    if held_out is None or rank > count:
        needed = math.ceil(round(coverage / (1 - coverage), 9))
        remedy = "Label more rows, or ask for less coverage."
        if held_out is None:
            remedy = "Fit again with --coverage, or in Python with cross_validate=True."
        raise TooFewLabelsError(
            f"There are too few labels to promise {100 * coverage:g}% coverage: that takes "
            f"{needed:,} held-out labels, and the fit had {count:,}. {remedy}"
        )
    if count < _STEADY:
        stray = 165 * math.sqrt(coverage * (1 - coverage) / (count + 2))
        note(
            "warning",
            f"The prediction sets rest on only {count} held-out labels, so their coverage may "
            f"well be {stray:.1f} points off.",
        )
    target = categorical(held_out.examples.target)
    truths = np.where(target.flags(held_out.examples.values), held_out.outputs, 1).min(axis=1)
    answers = target.flags(target.decide(probabilities))
    truths = np.sort(truths[held_out.typical])
    return (probabilities >= truths[(count - rank) * len(truths) // count]) | answers
