"""Held-out rows beside the rows to predict, covariate by covariate."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from hopstack.runtime.parallel.minimise import descend
from hopstack.targets.examples import Supervision
from hopstack.validation.covariates import Covariate, Query
from hopstack.validation.splitter import Splitter

_FOLDS = 5
# A gap counts from this many standard errors, and from this size.
_SURE, _LEAST_GAP = 3.5, 0.05
# How hard weights are pulled towards being equal, and how uneven they may be at most.
_EVENNESS, _MOST_WEIGHT = 0.01, 10
_STRAYS = 0.02
_STEPS, _TOLERANCE = 100, 1e-10


class Ranks(NamedTuple):
    """For each row and covariate, the shares of the rows to predict below it and above it."""

    below: np.ndarray
    above: np.ndarray

    @classmethod
    def among(cls, own: np.ndarray, theirs: np.ndarray) -> Self:
        """Of one covariate's values, among those of the rows to predict."""
        theirs = np.sort(theirs)
        below = np.searchsorted(theirs, own, "left") / len(theirs)
        return cls(below, 1 - np.searchsorted(theirs, own, "right") / len(theirs))

    @property
    def centred(self) -> np.ndarray:
        """From −½ to ½. Rows that are like the rest have a mean of zero."""
        return (self.below - self.above) / 2

    @property
    def gaps(self) -> np.ndarray:
        return self.centred.mean(axis=0)

    def weights(self, start: np.ndarray | float = 1.0) -> np.ndarray:
        """The weights nearest `start` that close the gaps (entropy balancing, with a ridge)."""
        from scipy.special import logsumexp, softmax

        ranks, base = self.centred, np.log(start)

        def objective(slopes: np.ndarray) -> tuple[float, np.ndarray]:
            tilts, pull = base + ranks @ slopes, _EVENNESS * slopes
            return logsumexp(tilts) + pull @ slopes / 2, softmax(tilts) @ ranks + pull

        slopes = descend(objective, np.zeros(ranks.shape[1]), _STEPS, _TOLERANCE)
        return (len(ranks) * softmax(base + ranks @ slopes)).clip(max=_MOST_WEIGHT)

    def beyond(self, nearness: np.ndarray) -> float:
        """The share of the rows to predict that lie outside all but a few stray rows.

        Args:
            nearness: The covariates of which more does no harm.
        """
        below, above = (np.quantile(side, _STRAYS, axis=0) - _STRAYS for side in self)
        return float(np.max(below.clip(0) + above.clip(0) * ~nearness))


@dataclass(frozen=True, eq=False)
class Comparison:
    """Both sides are measured from the same training rows, so a random sample shows no gap.

    Attributes:
        rest: A sample of the rows to predict.
    """

    covariates: list[Covariate]
    labels: Supervision
    rest: np.ndarray
    seed: int

    def ranks(self, folds: Splitter, rows: np.ndarray) -> Ranks:
        """Of these labelled rows, when they are held out."""
        trials = folds.trials(self.labels, _FOLDS, self.seed)
        parts: list[Query] = [(seen.train.rows, held.rows) for seen, held in trials]
        if folds.fair_validation:
            parts.append((self.labels.train.rows, self.labels.val.rows))
        asked = [(known, np.flatnonzero(np.isin(rows, held))) for known, held in parts]
        asked = [(known, places) for known, places in asked if len(places)]
        queries = [(known, np.append(rows[places], self.rest)) for known, places in asked]
        below, above = np.full((2, len(rows), len(self.covariates)), 0.5)
        for column, covariate in enumerate(self.covariates if queries else []):
            for (_, places), values in zip(asked, covariate.values(queries), strict=True):
                found = Ranks.among(values[: len(places)], values[len(places) :])
                below[places, column], above[places, column] = found
        return Ranks(below, above)

    def clear_gaps(self, folds: Splitter, rows: np.ndarray) -> np.ndarray:
        """Each covariate's gap, or zero where chance could explain it."""
        if not (len(rows) and len(self.rest)):
            return np.zeros(len(self.covariates))
        # Stratified, a row of a small class is held out alone, and so lies nearer its own kind.
        gaps = self.ranks(replace(folds, stratified=False), rows).gaps
        error = np.sqrt((1 / len(rows) + 1 / len(self.rest)) / 12)
        return gaps * (np.abs(gaps) > max(_LEAST_GAP, _SURE * error))
