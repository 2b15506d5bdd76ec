"""What kind of sample the labels are, and so what the estimate is for, in a plain line."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hopstack.validation.covariates import Covariate
from hopstack.validation.estimate import estimate
from hopstack.validation.held_out import HeldOut
from hopstack.validation.shift_correction import shift_correction

_WORTH_SAYING = 0.05


@dataclass(frozen=True, eq=False, kw_only=True)
class LabelSample:
    """The held-out labels, beside the rows to predict.

    Attributes:
        noun: What the rows are, in the plural.
        sampled: As in `Target`.
        compared: Whether there were enough rows to predict for a comparison.
        gaps: The covariates in which the two clearly differ, each with its gap in rank.
        together: What was held out whole, if not single rows.
        independent: How many of those were held out.
        new_groups: The column of groups that the user named.
        flattered: Whether the labels are validation labels that lie too near the training labels.
        beyond: The share of the rows to predict that no held-out row stands for.
        rest: Some of the rows to predict.
    """

    noun: str
    sampled: bool
    compared: bool
    gaps: list[tuple[Covariate, float]]
    together: str | None
    independent: int
    new_groups: str | None
    flattered: bool
    beyond: float
    rest: np.ndarray

    def estimate(
        self, held_out: HeldOut, metric: str, outputs: Callable[[], np.ndarray]
    ) -> dict[str, Any]:
        """`outputs` gives the model's for every row, and is called only if they are needed."""
        foreseen = None
        if gap := max((abs(gap) for _, gap in self.gaps), default=0):
            foreseen = shift_correction(held_out, metric, outputs()[self.rest], gap, self.beyond)
        return estimate(held_out, metric, foreseen)

    def pooled(self, held_out: HeldOut) -> HeldOut:
        return held_out

    def summary(self) -> dict[str, Any]:
        return {
            "text": self.text(),
            "differs_in": {covariate.name: round(gap, 3) for covariate, gap in self.gaps},
            "held_out_together": self.together,
            "independent": self.independent,
            "beyond": round(self.beyond, 3),
        }

    def text(self) -> str:
        if not self.sampled:
            return (
                "Some known positives were hidden, to test whether the model finds them. The "
                "estimate is for positives like those, and its precision assumes that there are "
                "as many unknown positives as known ones."
            )
        if self.flattered:
            return (
                "The validation labels are more closely tied to the training labels than the "
                f"{self.noun} to predict are, so the estimate is probably too high. Use "
                "cross-validation for an estimate that allows for this."
            )
        done = (
            [f"{self.independent:,} {self.together} were each held out together"]
            if self.together
            else []
        )
        done += ["the held-out labels were weighted to resemble the rest"] if self.gaps else []
        how = f" To allow for that, {', and '.join(done)}." if done else ""
        if self.beyond >= _WORTH_SAYING:
            how += (
                f" About {self.beyond:.0%} of the rest are unlike any that was held out, so the "
                "estimate may not hold for them."
            )
        return f"{self._finding()} The estimate is for {self._job()}.{how}"

    def _finding(self) -> str:
        if self.gaps:
            *firsts, last = (covariate.words(gap) for covariate, gap in self.gaps)
            ways = f"{', '.join(firsts)} and {last}" if firsts else last
            return f"The labelled {self.noun} are not a random sample: they {ways}."
        if self.together and not self.new_groups:
            return f"Some labelled {self.noun} are copies of each other."
        others = f"{self.noun} in unlabelled groups" if self.new_groups else f"other {self.noun}"
        if self.compared:
            return f"The labelled {self.noun} look like a random sample."
        return f"There are too few {others} to compare the labelled ones with."

    def _job(self) -> str:
        if self.new_groups:
            return f"new groups of {self.new_groups!r}"
        return f"the other {self.noun}" if self.compared else f"new {self.noun} like these"
