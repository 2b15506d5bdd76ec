"""Decision trees on blocks of columns. scikit-learn grows them; plain arrays keep them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from hopstack.runtime.parallel.threads import thread_count, threaded
from hopstack.runtime.store.rows import Matrix, dense, reciprocal

MOST_COLUMNS, _CELLS_AT_ONCE = 256, 2**22
_STEPS_BETWEEN_CHECKS, _CELLS_FOR_THREADS = 4, 25_000
# With more outputs than the first, each tree is grown on so many random mixtures of them.
_MANY_OUTPUTS, _MIXTURES = 64, 4


@dataclass(frozen=True, eq=False)
class Trees:
    """The nodes of all the trees, one after another.

    Attributes:
        kept: The columns that are read from each block.
        roots: Where each tree starts.
        columns: The column that each node tests, among those side by side.
        thresholds: A row takes the second of the node's `children` if its value is greater.
        children: Two for each node. A leaf is both of its own children.
        shares: What each leaf says, such as its share of each class. Other nodes' rows are empty.
    """

    kept: list[np.ndarray]
    roots: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    shares: sparse.csr_array

    def mean_vote(self, blocks: Sequence[Matrix]) -> np.ndarray:
        """For some rows of each block, the mean over the trees of what their leaves say."""
        step = max(1, _CELLS_AT_ONCE // max(sum(map(len, self.kept)), 8 * len(self.roots)))
        shares = self.shares if self.shares.shape[1] > _MANY_OUTPUTS else self.shares.toarray()

        def votes(start: int) -> np.ndarray:
            pairs = zip(blocks, self.kept, strict=True)
            parts = [dense(block[start : start + step][:, kept]) for block, kept in pairs]
            return dense(self.leaves(np.hstack(parts, dtype=np.float32)) @ shares)

        return np.vstack(list(threaded(votes, range(0, max(blocks[0].shape[0], 1), step))))

    def leaves(self, table: np.ndarray) -> sparse.csr_array:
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


def table_of(
    blocks: Sequence[Matrix], truth: np.ndarray, most: Sequence[int] | None = None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The columns to grow trees on, side by side, and which those are in each block."""
    limits = most or [MOST_COLUMNS] * len(blocks)
    kept = [_telling_columns(*pair, truth) for pair in zip(blocks, limits, strict=True)]
    parts = [dense(block[:, columns]) for block, columns in zip(blocks, kept, strict=True)]
    return np.hstack(parts, dtype=np.float32), kept


def arrays_of(grown: Sequence[Any], said: Sequence[np.ndarray] | None = None) -> dict[str, Any]:
    """The fields of `Trees` but `kept`, from scikit-learn's. `said` replaces their nodes' means."""
    sizes = [tree.node_count for tree in grown]
    roots = np.cumsum([0, *sizes[:-1]])
    children = np.vstack([np.c_[tree.children_left, tree.children_right] for tree in grown])
    is_leaf, own = children[:, :1] < 0, np.arange(len(children))[:, None]
    values = said or [tree.value[:, :, 0] for tree in grown]
    places = [
        np.nonzero((each != 0) & (tree.children_left < 0)[:, None])
        for tree, each in zip(grown, values, strict=True)
    ]
    filled = np.concatenate([each[at] for each, at in zip(values, places, strict=True)])
    nodes = np.concatenate([at[0] + root for at, root in zip(places, roots, strict=True)])
    where = nodes.astype(np.int32), np.concatenate([at[1] for at in places], dtype=np.int32)
    children = np.where(is_leaf, own, children + np.repeat(roots, sizes)[:, None])
    return {
        "roots": roots.astype(np.int32),
        "columns": np.concatenate([tree.feature for tree in grown]).clip(0).astype(np.int32),
        "thresholds": np.concatenate([tree.threshold for tree in grown]).astype(np.float32),
        "children": children.astype(np.int32),
        "shares": sparse.csr_array((filled, where), (len(own), values[0].shape[1]), np.float32),
    }


def extra_trees(
    table: np.ndarray,
    truth: np.ndarray,
    weights: np.ndarray | None,
    seed: int,
    count: int,
    drawn: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Extremely randomised trees, as `arrays_of` gives them. The options are scikit-learn's.

    Its forest class is not used, since that takes longer to set a small tree up than to grow it.

    Args:
        drawn: How many rows each tree draws at random, if it does not learn from all.
    """
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    table, truth = np.asarray(table, np.float32), np.ascontiguousarray(truth, np.float64)
    chances = None if weights is None else weights / weights.sum()
    wide = sparse.csr_array(truth) if truth.shape[1] > _MANY_OUTPUTS else None

    def grow(seeds: np.ndarray) -> Iterator[Any]:
        grower = ExtraTreeRegressor(random_state=(random := np.random.RandomState()), **options)
        with config_context(skip_parameter_validation=True):
            for each in seeds:
                random.seed(each)
                counts = weights
                if drawn:
                    rows = np.random.RandomState(each).choice(len(table), drawn, p=chances)
                    counts = np.bincount(rows, minlength=len(table))
                taught = truth if wide is None else wide @ random.randn(wide.shape[1], _MIXTURES)
                yield grower.fit(table, taught, counts, check_input=False).tree_

    seeds = np.random.RandomState(seed % 2**32).randint(2**31 - 1, size=count)
    by_thread = np.array_split(seeds, thread_count() if table.size > _CELLS_FOR_THREADS else 1)
    grown = threaded(list, [*map(grow, by_thread)])
    arrays = arrays_of([tree for some in grown for tree in some])
    if wide is not None:
        members = Trees([], **arrays).leaves(table).T.tocsr()
        members = members if weights is None else members @ sparse.diags_array(weights)
        means = sparse.diags_array(reciprocal(members.sum(axis=1))) @ members @ wide
        arrays["shares"] = sparse.csr_array(means, dtype=np.float32)
    return arrays


def _telling_columns(block: Matrix, most: int, truth: np.ndarray) -> np.ndarray:
    """All of a narrow block. Of a wide one, the columns most correlated with the truth."""
    if block.shape[1] <= most:
        return np.arange(block.shape[1])
    covariances = block.T @ (truth - truth.mean(axis=0))
    variances = (block * block).mean(axis=0) - block.mean(axis=0) ** 2
    explained = covariances**2 @ reciprocal(truth.var(axis=0)) / variances.clip(1e-7)
    return np.sort(np.argsort(-explained, kind="stable")[:most])
