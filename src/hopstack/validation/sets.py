"""Conformal prediction: for each row, labels or a range that is right with a chosen probability."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from hopstack.runtime.messages import InputError, note
from hopstack.targets.categorical import Categorical, categorical
from hopstack.targets.numbers import Numbers
from hopstack.validation.held_out import HeldOut

# With fewer held-out labels than this, one fit's coverage often strays by several points.
_STEADY = 100


class TooFewLabelsError(InputError):
    """Nothing short of every possible answer could keep the promise."""


def check_coverage(coverage: float) -> None:
    if not 0 < coverage < 1:
        raise InputError(f"The coverage must lie between 0 and 1, as 0.9 does, not {coverage}.")


@dataclass(frozen=True, eq=False)
class Sets:
    """A set holds the prediction, and each label whose probability is at least `least`."""

    target: Categorical
    least: float

    @classmethod
    def covering(cls, held_out: HeldOut | None, coverage: float) -> Self:
        """A multi-label row's least probable true label counts."""
        held_out = _enough(held_out, coverage, "prediction sets")
        target = categorical(held_out.examples.target)
        truths = np.where(target.flags(held_out.examples.values), held_out.outputs, 1).min(axis=1)
        return cls(target, -_bound(held_out, -truths, coverage))

    def of(self, probabilities: np.ndarray) -> np.ndarray:
        """A row of booleans for each row."""
        return (probabilities >= self.least) | self.target.flags(self.target.decide(probabilities))


@dataclass(frozen=True, eq=False)
class Intervals:
    """An interval reaches this many of its row's own error sizes each way."""

    target: Numbers
    reach: float

    @classmethod
    def covering(cls, held_out: HeldOut | None, coverage: float) -> Self:
        held_out = _enough(held_out, coverage, "intervals")
        target, outputs = held_out.examples.target, held_out.outputs
        assert isinstance(target, Numbers)
        errors = np.abs(target.scaled(held_out.examples.values) - outputs[:, 0])
        return cls(target, _bound(held_out, errors / target.error_sizes(outputs), coverage))

    def of(self, outputs: np.ndarray) -> np.ndarray:
        """The low and the high end for each row. The prediction lies between them."""
        reach, answers = self.reach * self.target.error_sizes(outputs), self.target.decide(outputs)
        low, high = (self.target.unscaled(outputs[:, 0] + side * reach) for side in (-1, 1))
        return np.column_stack([np.minimum(low, answers), np.maximum(high, answers)])


def _rank(count: int, coverage: float) -> int:
    # Rounded first, because 10 × 0.7 is a little over 7 in floating point.
    return math.ceil(round((count + 1) * coverage, 9))


def _bound(held_out: HeldOut, misses: np.ndarray, coverage: float) -> float:
    """What a new row's miss stays within, that often."""
    count, ordered = len(misses), np.sort(misses[held_out.typical])[::-1]
    return float(ordered[(count - _rank(count, coverage)) * len(ordered) // count])


def _enough(held_out: HeldOut | None, coverage: float, things: str) -> HeldOut:
    check_coverage(coverage)
    count = 0 if held_out is None else len(held_out.examples)
    if held_out is None or _rank(count, coverage) > count:
        needed = math.ceil(round(coverage / (1 - coverage), 9))
        remedy = "Label more rows, or ask for less coverage."
        if held_out is None:
            remedy = "Fit again with `coverage`, or in Python with cross_validate=True."
        raise TooFewLabelsError(
            f"There are too few labels to promise {100 * coverage:g}% coverage: that takes "
            f"{needed:,} held-out labels, and the fit had {count:,}. {remedy}"
        )
    if count < _STEADY:
        stray = 165 * math.sqrt(coverage * (1 - coverage) / (count + 2))
        note(
            "warning",
            f"The {things} are based on only {count} held-out labels, so their true coverage may "
            f"be off by {stray:.1f} percentage points.",
        )
    return held_out
