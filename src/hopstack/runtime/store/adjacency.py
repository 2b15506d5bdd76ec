"""Work on a graph's adjacency, a strip of rows at a time, since it may be in a mapped file."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import sparse

from hopstack.runtime.store.entries import even_parts, through_store, turned
from hopstack.runtime.store.rows import entry_spans, strip
from hopstack.runtime.store.store import Store


def by_strips(
    adjacency: sparse.csr_array, function: Callable[..., Any], *shared: Any, width: int = 1
) -> Iterator[tuple[slice, Any]]:
    """Runs of rows in order, each with `function(their matrix, the run, *shared)`.

    The function must not change what it is given. A row of its result has `width` cells.
    """
    runs = entry_spans(adjacency.indptr, width)
    return ((rows, function(strip(adjacency, rows), rows, *shared)) for rows in runs)


def of_strips(
    adjacency: sparse.csr_array, function: Callable[..., Any], *shared: Any
) -> Iterator[Any]:
    """`function(matrix, *shared)` of each, where it does not matter which rows they are."""
    return (function(strip(adjacency, rows), *shared) for rows in entry_spans(adjacency.indptr))


def by_rows(
    adjacency: sparse.csr_array, function: Callable[..., np.ndarray], *shared: Any
) -> np.ndarray:
    """The same for a function that gives something for each row."""
    return np.concatenate([*of_strips(adjacency, function, *shared)])


def reweighted(
    adjacency: sparse.csr_array, weights: Callable[[np.ndarray], np.ndarray], store: Store
) -> sparse.csr_array:
    def changed(rows: sparse.csr_array) -> sparse.csr_array:
        return sparse.csr_array((weights(rows.data), rows.indices, rows.indptr), rows.shape)

    return store.stored(store.rowwise(changed, adjacency))


def weight_range(adjacency: sparse.csr_array) -> tuple[float, float]:
    """The least and the greatest. Both are 1 if there are no edges."""
    ranges = of_strips(
        adjacency, lambda part: [part.data.min(), part.data.max()] if part.nnz else []
    )
    found = [float(weight) for each in ranges for weight in each] or [1.0]
    return min(found), max(found)


def transposed(adjacency: sparse.csr_array, store: Store) -> sparse.csr_array:
    if not store.mapped:
        return adjacency.T.tocsr()
    parts = even_parts(in_degrees(adjacency))
    return through_store((chunk for _, chunk in by_strips(adjacency, turned)), parts, store)


def both_ways(
    adjacency: sparse.csr_array, back: sparse.csr_array, store: Store
) -> sparse.csr_array:
    """Each edge with the larger of its weights here and in the transpose."""
    return store.stored(store.rowwise(sparse.csr_array.maximum, adjacency, back))


def in_degrees(adjacency: sparse.csr_array) -> np.ndarray:
    each = of_strips(adjacency, lambda part: np.bincount(part.indices, minlength=part.shape[1]))
    return np.asarray(sum(each))


def components(adjacency: sparse.csr_array, directed: bool) -> np.ndarray:
    """A number for each node, which those of one weak component share."""
    from scipy.sparse.csgraph import connected_components

    if not directed:
        # SciPy would copy the weights to float64, and for weak components transpose the matrix.
        parts = np.broadcast_to(1.0, adjacency.nnz), adjacency.indices, adjacency.indptr
        ones = sparse.csr_array(parts, adjacency.shape)
        return connected_components(ones, connection="strong")[1]

    def joined(starts: np.ndarray, ends: np.ndarray, count: int) -> np.ndarray:
        pairs = sparse.coo_array((np.ones(len(starts), bool), (starts, ends)), (count, count))
        return connected_components(pairs, directed=False)[1]

    def own(part: sparse.csr_array, rows: slice) -> np.ndarray:
        return joined(part.tocoo().row + rows.start, part.indices, part.shape[1])

    found = np.arange(count := adjacency.shape[0])
    for _, theirs in by_strips(adjacency, own):
        found = joined(found, count + theirs, 2 * count)[found]
        found = np.unique(found, return_inverse=True)[1]
    return found


def nearest_source(adjacency: sparse.csr_array, sources: np.ndarray) -> np.ndarray:
    """For each node one of the sources that are fewest edges away, or else a negative number."""
    from scipy.sparse.csgraph import dijkstra

    options = {"return_predecessors": True, "unweighted": True, "min_only": True}
    return dijkstra(adjacency, indices=sources, **options)[-1]
