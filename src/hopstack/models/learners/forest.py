"""Randomised trees, whose answers are averaged."""

from dataclasses import dataclass

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.extra_trees import extra_trees
from hopstack.models.histogram_trees import Shape, histogram_forest
from hopstack.models.model import Fitted, RowwiseModel
from hopstack.models.training.run import Effort, Run
from hopstack.models.trees import Trees, table_of
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix
from hopstack.targets.target import Target

_TREES: dict[Effort, int] = {"quick": 32, "standard": 64, "thorough": 256}
# These bound the time to grow a tree, and the space that it takes in a model file.
_MOST_ROWS, _MOST_LEAVES = 50_000, 1000
# From so many labels, half of the trees are enough to judge a forest by.
_MANY_LABELS = 1000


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
        shape: Shape | None = None,
    ) -> Fitted:
        """Exact cuts grow deep trees fastest. A `shape` asks for small ones on binned columns."""
        known = blocks.known.take(blocks.store.sample(np.arange(len(blocks.known))))
        truth, count, axis = known.matrix(), _TREES[run.effort], blocks.target.only_axis()
        table, kept = table_of([blocks[name][known.rows] for name in reads], truth, most)
        rows, columns = min(len(table), _MOST_ROWS), table.shape[1]
        if shape:
            shape = shape._replace(rows=shape.rows * rows / len(table))
            arrays = histogram_forest(
                table, truth, known.row_weights(), run.seed, count, shape, mixed=axis is None
            )
        else:
            # Squared error on the indicators is the Gini impurity, and also serves other targets.
            arrays = extra_trees(
                table,
                truth,
                known.weights,
                run.seed,
                count // 2 if run.in_trial and rows >= _MANY_LABELS else count,
                max_features=min(columns, round(2 * columns**0.5)),
                min_samples_leaf=max(1, round(rows / _MOST_LEAVES)),
                drawn=rows if rows < len(table) else None,
            )
        return Fitted(cls(kept=kept, reads=reads, floor=0.05 / blocks.target.width, **arrays))

    def scores_of(self, columns: list[Matrix], target: Target) -> np.ndarray:
        return target.unlink(self.mean_vote(columns), self.floor)
