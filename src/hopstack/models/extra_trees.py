"""Trees that cut each column anywhere, for all outputs at once. scikit-learn grows them."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from hopstack.models.trees import MANY_OUTPUTS, Nodes, Trees, arrays_of
from hopstack.runtime.imports import imported
from hopstack.runtime.parallel.threads import thread_count, threaded
from hopstack.runtime.store.rows import reciprocal

_CELLS_FOR_THREADS = 25_000
# With many outputs, each tree is grown on so many random mixtures of them.
_MIXTURES = 4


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
    trees = imported("sklearn.tree")
    from sklearn import config_context

    table, truth = np.asarray(table, np.float32), np.ascontiguousarray(truth, np.float64)
    chances = None if weights is None else weights / weights.sum()
    wide = sparse.csr_array(truth) if truth.shape[1] > MANY_OUTPUTS else None

    def grow(seeds: np.ndarray) -> Iterator[Nodes]:
        grower = trees.ExtraTreeRegressor(
            random_state=(random := np.random.RandomState()), **options
        )
        with config_context(skip_parameter_validation=True):
            for each in seeds:
                random.seed(each)
                counts = weights
                if drawn:
                    rows = np.random.RandomState(each).choice(len(table), drawn, p=chances)
                    counts = np.bincount(rows, minlength=len(table))
                taught = truth if wide is None else wide @ random.randn(wide.shape[1], _MIXTURES)
                tree = grower.fit(table, taught, counts, check_input=False).tree_
                children = np.column_stack([tree.children_left, tree.children_right])
                yield Nodes(tree.feature, tree.threshold, children, tree.value[:, :, 0])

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
