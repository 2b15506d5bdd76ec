"""Randomised trees on blocks of columns. scikit-learn grows them; plain arrays keep them."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted, RowwiseModel
from hopstack.parallel.threads import thread_count, threaded
from hopstack.store.codec import stored
from hopstack.store.rows import Matrix, dense, reciprocal
from hopstack.targets.target import Target
from hopstack.training.run import Effort, Run

_TREES: dict[Effort, int] = {"quick": 32, "standard": 64, "thorough": 256}

# These bound the time to grow a tree, and the room that it takes in a model file.
_MOST_ROWS, _MOST_LEAVES, _MOST_COLUMNS = 50_000, 1000, 256
_CELLS_AT_ONCE = 2**22
_STEPS_BETWEEN_CHECKS = 4


@stored("forest")
@dataclass(frozen=True, eq=False)
class Forest(RowwiseModel):
    """The nodes of all the trees, one after another.

    Attributes:
        kept: The columns that are read from each block.
        roots: Where each tree starts.
        columns: The column that each node tests, among those side by side.
        thresholds: A row takes the second of the node's `children` if its value is greater.
        children: Two for each node. A leaf is both of its own children.
        shares: Each leaf's share of each class. The rows of other nodes are empty.
        floor: What is added to each probability.
    """

    reads: list[str]
    kept: list[np.ndarray]
    roots: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    shares: sparse.csr_array
    floor: float

    @classmethod
    def fit(cls, blocks: Blocks, run: Run, reads: list[str]) -> Fitted:
        from joblib import parallel_config
        from sklearn import config_context
        from sklearn.ensemble import ExtraTreesRegressor

        chosen = blocks.store.sample(np.arange(len(blocks.known)))
        rows, truth = blocks.known.rows[chosen], blocks.known.matrix()[chosen]
        kept, parts = [], []
        for name in reads:
            block = blocks[name][rows]
            kept.append(_telling_columns(block, truth))
            parts.append(dense(block[:, kept[-1]]))
        table = np.hstack(parts, dtype=np.float32)
        sampled = len(truth) > _MOST_ROWS
        # Squared error on the indicators is the Gini impurity, and also serves several labels.
        grower = ExtraTreesRegressor(
            _TREES[run.effort],
            max_features=min(table.shape[1], round(2 * table.shape[1] ** 0.5)),
            min_samples_leaf=max(1, round(min(len(truth), _MOST_ROWS) / _MOST_LEAVES)),
            bootstrap=sampled,
            max_samples=_MOST_ROWS if sampled else None,
            random_state=run.seed % 2**32,
            n_jobs=thread_count() if table.size > 1e5 else 1,
        )
        with config_context(skip_parameter_validation=True), parallel_config("threading"):
            grower.fit(table, truth if truth.shape[1] > 1 else truth[:, 0])
        grown = [tree.tree_ for tree in grower.estimators_]
        sizes = [tree.node_count for tree in grown]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in grown])
        is_leaf = children[:, :1] < 0
        own = np.arange(len(children))[:, None]
        shares = [
            sparse.csr_array(tree.value[:, :, 0] * (tree.children_left < 0)[:, None])
            for tree in grown
        ]
        forest = cls(
            reads,
            kept,
            roots.astype(np.int32),
            np.concatenate([tree.feature for tree in grown]).clip(0).astype(np.int32),
            np.concatenate([tree.threshold for tree in grown]).astype(np.float32),
            np.where(is_leaf, own, children + np.repeat(roots, sizes)[:, None]).astype(np.int32),
            sparse.vstack(shares, format="csr", dtype=np.float32),
            floor=0.05 / blocks.target.width,
        )
        return Fitted(forest)

    def scores_of(self, columns: list[Matrix], target: Target) -> np.ndarray:
        step = max(1, _CELLS_AT_ONCE // max(sum(map(len, self.kept)), 8 * len(self.roots)))
        shares = self.shares.toarray()

        def votes(start: int) -> np.ndarray:
            pairs = zip(columns, self.kept, strict=True)
            parts = [dense(block[start : start + step][:, kept]) for block, kept in pairs]
            return self._leaves(np.hstack(parts, dtype=np.float32)) @ shares

        starts = range(0, max(columns[0].shape[0], 1), step)
        return target.unlink(np.vstack(list(threaded(votes, starts))), self.floor)

    def _leaves(self, table: np.ndarray) -> sparse.csr_array:
        """For each row, an equal weight on the leaf that it reaches in each tree."""
        count, values, children = len(self.roots), table.ravel(), self.children.ravel()
        reached = np.tile(self.roots, len(table))
        moving = np.arange(len(reached))
        # No path is longer than this, unless a damaged file has a loop in a tree.
        for _ in range(len(self.columns)):
            nodes, starts = reached[moving].astype(np.intp), moving // count * table.shape[1]
            for _ in range(_STEPS_BETWEEN_CHECKS):
                tested = values.take(starts + self.columns.take(nodes))
                nodes = children.take(2 * nodes + (tested > self.thresholds.take(nodes)))
            reached[moving] = nodes
            moving = moving[children.take(2 * nodes) != nodes]
            if not len(moving):
                break
        weights = np.full(len(reached), 1 / count, np.float32)
        offsets = np.arange(len(table) + 1) * count
        return sparse.csr_array((weights, reached, offsets), (len(table), len(self.columns)))


def _telling_columns(block: Matrix, truth: np.ndarray) -> np.ndarray:
    """All of a narrow block. Of a wide one, the columns most correlated with the classes."""
    if block.shape[1] <= _MOST_COLUMNS:
        return np.arange(block.shape[1])
    covariances = block.T @ (truth - truth.mean(axis=0))
    variances = (block * block).mean(axis=0) - block.mean(axis=0) ** 2
    explained = covariances**2 @ reciprocal(truth.var(axis=0)) / variances.clip(1e-7)
    return np.sort(np.argsort(-explained, kind="stable")[:_MOST_COLUMNS])
