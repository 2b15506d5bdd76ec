"""Gradient boosting on the target's own loss, with one tree a round for all of its scores."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hopstack.features.blocks import Blocks
from hopstack.models.histogram_trees import Grower, Shape, step_of_all
from hopstack.models.model import Fitted, RowwiseModel
from hopstack.models.training.run import Effort, Run
from hopstack.models.trees import Trees, table_of
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix
from hopstack.targets.examples import Examples
from hopstack.targets.target import Target

# With fewer labels than this, the forests do as well.
FEWEST_TO_BOOST = 500
_ROUNDS: dict[Effort, int] = {"quick": 50, "standard": 120, "thorough": 400}
_MOST_ROWS, _MOST_ROWS_A_ROUND = 100_000, 20_000


class Pace(NamedTuple):
    """How the trees are grown.

    Attributes:
        rounds: Times as many as the effort usually gives.
        distance: What the steps of all the rounds add up to.
    """

    rounds: float = 1.0
    distance: float = 10.0
    shape: Shape = Shape(40, least_leaf=5, columns=0.5, random_cuts=True, penalty=3.0, bins=128)


_USUAL = Pace()


@stored("boosted")
@dataclass(frozen=True, eq=False)
class Boosted(Trees, RowwiseModel):
    """The scores are `start` plus the sum of the leaves."""

    reads: list[str]
    start: np.ndarray

    @classmethod
    def fit(
        cls,
        blocks: Blocks,
        run: Run,
        reads: list[str],
        most: list[int] | None = None,
        pace: Pace = _USUAL,
        **settings: float,
    ) -> Fitted:
        random, rounds = np.random.default_rng(run.seed), round(_ROUNDS[run.effort] * pace.rounds)
        known = blocks.known.take(np.sort(random.permutation(len(blocks.known))[:_MOST_ROWS]))
        table, kept = table_of([blocks[name][known.rows] for name in reads], known.matrix(), most)
        shape = pace.shape._replace(rows=min(pace.shape.rows, _MOST_ROWS_A_ROUND / len(known)))
        grower = Grower(table, shape, pace.distance / rounds, run.seed)
        start, arrays = cls.boosted(grower, rounds, known, run, **settings)
        return Fitted(cls(kept=kept, reads=reads, start=start, **arrays))

    @classmethod
    def boosted(
        cls, grower: Grower, rounds: int, known: Examples, run: Run
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """The start, and the trees' arrays."""
        target, truth, evidence = known.target, known.matrix(), known.evidence()
        start = target.baseline(truth).astype(np.float32)

        def derivatives(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            weights = evidence * target.emphasis(scores, truth, run.metric)
            return target.loss(scores, truth)[1] * weights, target.curvature(scores) * weights

        if (axis := target.only_axis()) is None:
            scores, steps = np.tile(start, (len(known), 1)), []
            random = np.random.default_rng(run.seed)
            for _ in range(rounds):
                if found := step_of_all(grower, *derivatives(scores), random):
                    steps.append(found[0])
                    scores += found[0][found[1]]
            return start, grower.arrays(steps)

        def of_last_score(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            gradients, curvatures = derivatives(start + np.outer(sums.astype(np.float32), axis))
            return gradients[:, -1], curvatures[:, -1]

        for _ in range(rounds):
            grower.add(of_last_score)
        arrays = grower.arrays()
        return start, arrays | {"shares": arrays["shares"] @ sparse.csr_array([axis])}

    def scores_of(self, columns: list[Matrix], target: Target) -> np.ndarray:
        return self.start + len(self.roots) * self.mean_vote(columns)


@stored("boosted amounts")
class BoostedAmounts(Boosted):
    """For numbers that are never negative. The leaves add up to the logarithm of the mean."""

    @classmethod
    def boosted(
        cls, grower: Grower, rounds: int, known: Examples, run: Run, power: float = 1.3
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """On Tweedie's loss, whose variance grows as this power of the mean. 1 gives Poisson's."""
        weights = known.row_weights()
        mean = float(np.average(known.values, weights=weights)) or 1.0

        def tweedie(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            expected, scale = np.exp(sums), weights * np.exp((1 - power) * sums)
            shortfall = known.values / mean - expected
            return -scale * shortfall, scale * (expected + (power - 1) * shortfall)

        for _ in range(rounds):
            grower.add(tweedie)
        return np.log([mean]), grower.arrays()

    def scores_of(self, columns: list[Matrix], target: Target) -> np.ndarray:
        return target.matrix(np.exp(super().scores_of(columns, target)[:, 0]))
