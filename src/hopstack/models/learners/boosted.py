"""Gradient boosting on the target's own loss, with one tree a round for all of its scores.

Histogram trees need a tree for each class, and a loss of their own that allows for no gaps.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted, RowwiseModel
from hopstack.models.training.run import Effort, Run
from hopstack.models.trees import Trees, arrays_of, table_of
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix
from hopstack.targets.target import Target

# With fewer labels than this, the forests do as well.
FEWEST_TO_BOOST = 500
_ROUNDS: dict[Effort, int] = {"quick": 50, "standard": 120, "thorough": 400}
_LEAST_LEAF, _PENALTY, _FEWEST_COLUMNS_TRIED = 10, 3.0, 24
_ROW_SHARE, _MOST_ROWS_A_ROUND, _MOST_ROWS = 0.7, 8000, 100_000


class Pace(NamedTuple):
    """How the trees are grown.

    Attributes:
        rounds: Times as many as the effort usually gives.
        distance: What the steps of all the rounds add up to.
        tries: A split tries one random cut in so many columns, shared out among the scores.
    """

    rounds: float = 1.0
    distance: float = 10.0
    depth: int = 8
    tries: int = 200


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
    ) -> Fitted:
        """A tree is grown on the gradients, and each leaf then takes a Newton step."""
        from sklearn import config_context
        from sklearn.tree import ExtraTreeRegressor

        random, target = np.random.default_rng(run.seed), blocks.target
        rounds = round(_ROUNDS[run.effort] * pace.rounds)
        known = blocks.known.take(np.sort(random.permutation(len(blocks.known))[:_MOST_ROWS]))
        truth, evidence = known.matrix(), known.evidence()
        table, kept = table_of([blocks[name][known.rows] for name in reads], truth, most)
        start, grown, steps = target.baseline(truth).astype(np.float64), [], []
        scores = np.tile(start, (len(known), 1))
        size = min(_MOST_ROWS_A_ROUND, int(np.ceil(_ROW_SHARE * len(known))))
        grower = ExtraTreeRegressor(
            max_depth=pace.depth,
            min_samples_leaf=_LEAST_LEAF,
            max_features=min(
                table.shape[1], max(pace.tries // target.width, _FEWEST_COLUMNS_TRIED)
            ),
            random_state=np.random.RandomState(run.seed % 2**32),
        )
        with config_context(skip_parameter_validation=True):
            for _ in range(rounds):
                rows = np.sort(random.choice(len(known), size, replace=False))
                weights = evidence[rows] * target.emphasis(scores[rows], truth[rows], run.metric)
                gradients = target.loss(scores[rows], truth[rows])[1] * weights
                grown.append(tree := grower.fit(table[rows], gradients, check_input=False).tree_)
                leaves = tree.apply(table)
                members = sparse.csc_array(
                    (np.ones(size), leaves[rows], np.arange(size + 1)), (tree.node_count, size)
                )
                curvatures = members @ (target.curvature(scores[rows]) * weights)
                steps.append(
                    -pace.distance / rounds * (members @ gradients) / (curvatures + _PENALTY)
                )
                scores += steps[-1][leaves]
        return Fitted(cls(kept=kept, reads=reads, start=start, **arrays_of(grown, steps)))

    def scores_of(self, columns: list[Matrix], target: Target) -> np.ndarray:
        return self.start + len(self.roots) * self.mean_vote(columns)
