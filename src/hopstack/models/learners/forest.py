"""Extremely randomised trees, whose answers are averaged."""

from dataclasses import dataclass

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted, RowwiseModel
from hopstack.models.training.run import Effort, Run
from hopstack.models.trees import Trees, extra_trees, table_of
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix
from hopstack.targets.target import Target

_TREES: dict[Effort, int] = {"quick": 32, "standard": 64, "thorough": 256}
# These bound the time to grow a tree, and the space that it takes in a model file.
_MOST_ROWS, _MOST_LEAVES = 50_000, 1000


@stored("forest")
@dataclass(frozen=True, eq=False)
class Forest(Trees, RowwiseModel):
    """`floor` is added to each probability."""

    reads: list[str]
    floor: float

    @classmethod
    def fit(
        cls,
        blocks: Blocks,
        run: Run,
        reads: list[str],
        most: list[int] | None = None,
        least_leaf: int = 1,
    ) -> Fitted:
        known = blocks.known.take(blocks.store.sample(np.arange(len(blocks.known))))
        truth, sampled = known.matrix(), len(known) > _MOST_ROWS
        table, kept = table_of([blocks[name][known.rows] for name in reads], truth, most)
        # Squared error on the indicators is the Gini impurity, and also serves the other targets.
        arrays = extra_trees(
            table,
            truth,
            known.weights,
            run.seed,
            count=_TREES[run.effort],
            max_features=min(table.shape[1], round(2 * table.shape[1] ** 0.5)),
            min_samples_leaf=max(least_leaf, round(min(len(truth), _MOST_ROWS) / _MOST_LEAVES)),
            drawn=_MOST_ROWS if sampled else None,
        )
        return Fitted(cls(kept=kept, reads=reads, floor=0.05 / blocks.target.width, **arrays))

    def scores_of(self, columns: list[Matrix], target: Target) -> np.ndarray:
        return target.unlink(self.mean_vote(columns), self.floor)
