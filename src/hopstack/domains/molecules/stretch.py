"""The estimate where the molecules to predict lie in one stretch of their table.

Tables of molecules are put together from sources, one after another. Sources differ in their mix
of labels and in how they measured them, which no structure shows, and a model that tells sources
apart does worse within one. So the labelled rows of the same stretch stand for the rest.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hopstack.validation.held_out import HeldOut
from hopstack.validation.sample import LabelSample

# This share of the rows to predict may lie outside, and the labels there keep as much weight.
_OUTSIDE, _FEWEST_LABELS, _STANDARD_ERRORS = 0.05, 50, 3.5


@dataclass(frozen=True, eq=False, kw_only=True)
class StretchSample(LabelSample):
    """Only the estimate heeds the rows' order. `inside` marks the stretch's held-out rows."""

    inside: np.ndarray

    @classmethod
    def of(cls, sample: LabelSample, held_out: HeldOut) -> LabelSample:
        """The `sample` as it is, unless the stretch has labels enough, and unlike the others."""
        if not sample.compared:
            return sample
        first, last = np.quantile(sample.rest, [_OUTSIDE / 2, 1 - _OUTSIDE / 2])
        held = held_out.examples
        inside = (first <= held.rows) & (held.rows <= last)
        if min(inside.sum(), (~inside).sum()) < _FEWEST_LABELS:
            return sample
        truth = held.matrix()
        gaps = np.abs(truth[inside].mean(axis=0) - truth[~inside].mean(axis=0))
        errors = truth.std(axis=0) * np.sqrt(1 / inside.sum() + 1 / (~inside).sum())
        differs = (gaps > _STANDARD_ERRORS * errors).any() and inside.mean() < 1 - 2 * _OUTSIDE
        return cls(**vars(sample), inside=inside) if differs else sample

    def estimate(
        self, held_out: HeldOut, metric: str, outputs: Callable[[], np.ndarray]
    ) -> dict[str, Any]:
        weights = np.ones(len(self.inside)) if held_out.weights is None else held_out.weights
        totals = np.bincount(self.inside, weights)
        factors = len(weights) * np.array([_OUTSIDE, 1 - _OUTSIDE]) / totals
        weights = weights * factors[self.inside.astype(int)]
        return super().estimate(replace(held_out, weights=weights), metric, outputs)

    def text(self) -> str:
        return (
            f"{super().text()} The {self.noun} to predict are all in one part of the table, where "
            "the labels differ from the rest, so the estimate is based mostly on the "
            f"{self.inside.sum():,} labels there."
        )
