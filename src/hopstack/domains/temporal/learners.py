"""Learners of amounts, such as spend, that start from what the last periods came to."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hopstack.domains.temporal.scaling import unscaled
from hopstack.features.blocks import Blocks
from hopstack.models.learners.boosted import Boosted, BoostedAmounts
from hopstack.models.model import Fitted, RowwiseModel
from hopstack.models.training.run import Run
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix
from hopstack.targets.examples import Examples
from hopstack.targets.numbers import Numbers
from hopstack.targets.target import Target

# An amount's variance is taken to grow as this power of its mean, as in Tweedie's distributions.
_POWER = 1.3
# Even a row with no past is expected to come to this part of the mean label.
_FLOOR = 0.2
_REWEIGHTINGS = 3


@stored("last period")
@dataclass(frozen=True, eq=False)
class LastPeriod(RowwiseModel):
    """A constant plus the recent amounts, in the user's units, times weights that are not negative.

    Unlike trees, it follows a large customer beyond the largest that it learned from.
    """

    reads: list[str]
    weights: np.ndarray
    floor: float

    @classmethod
    def fit(cls, blocks: Blocks, run: Run) -> Fitted:
        """Least squares in which large rows count for less, since they vary more."""
        from scipy.optimize import nnls

        known, table = blocks.known, _with_constant(blocks.labelled("amounts"))
        size = np.abs(known.values).mean() or 1.0
        expected = np.abs(known.values)
        for _ in range(_REWEIGHTINGS):
            scales = np.sqrt(known.row_weights() * (expected / size + 1) ** -_POWER)
            weights = nnls(table * scales[:, None], known.values * scales, maxiter=10**4)[0]
            expected = np.abs(table @ weights)
        return Fitted(cls(["amounts"], weights, float(_FLOOR * size)))

    def expected(self, amounts: Matrix) -> np.ndarray:
        return (_with_constant(amounts) * self.weights).sum(axis=1)

    def scores_of(self, columns: list[Matrix], target: Target) -> np.ndarray:
        return target.matrix(self.expected(*columns))


@stored("boosted ratio")
@dataclass(frozen=True, eq=False)
class BoostedRatio(RowwiseModel):
    """What the `last` periods suggest, times a factor that `trees` learn on Tweedie's loss."""

    reads: list[str]
    last: LastPeriod
    trees: Boosted

    @classmethod
    def fit(cls, blocks: Blocks, run: Run, **settings: Any) -> Fitted:
        known, last = blocks.known, LastPeriod.fit(blocks, run).model
        assert isinstance(last, LastPeriod)
        usual = last.floor + last.expected(blocks.labelled("amounts")).clip(0)
        # With these weights, the loss of the ratios is that of the amounts.
        weights = known.row_weights() * usual ** (2 - _POWER)
        # On the amounts' own scale, ratios would all round to one value if the amounts are large.
        ratios = Examples(Numbers(), known.rows, known.values / usual, weights / weights.mean())
        trees = BoostedAmounts.fit(blocks.knowing(ratios), run, power=_POWER, **settings).model
        assert isinstance(trees, Boosted)
        return Fitted(cls([*last.reads, *trees.reads], last, trees))

    def scores_of(self, columns: list[Matrix], target: Target) -> np.ndarray:
        amounts, *others = columns
        factors = np.exp(Boosted.scores_of(self.trees, others, target)[:, 0])
        return target.matrix(factors * (self.last.floor + self.last.expected(amounts).clip(0)))


def _with_constant(amounts: Matrix) -> np.ndarray:
    return np.column_stack([unscaled(amounts), np.ones(amounts.shape[0])])
