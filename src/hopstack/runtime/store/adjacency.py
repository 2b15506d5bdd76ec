"""Work on a graph's adjacency, written once whether it is in memory, mapped or partitioned."""

from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from hopstack.runtime.store.entries import through_store, turned
from hopstack.runtime.store.partitioned import Partitioned, even_parts
from hopstack.runtime.store.rows import entry_spans, spans, strip
from hopstack.runtime.store.store import Store

Adjacency: TypeAlias = sparse.csr_array | Partitioned


def by_strips(
    adjacency: Adjacency, function: Callable[..., Any], *shared: Any, width: int = 1
) -> Iterator[tuple[slice, Any]]:
    """Runs of rows in order, each with `function(their matrix, the run, *shared)`.

    The function must not change what it is given. A row of its result has `width` cells.
    """
    if isinstance(adjacency, Partitioned):
        return adjacency.each(function, *shared)
    runs = entry_spans(adjacency.indptr, width)
    return ((rows, function(strip(adjacency, rows), rows, *shared)) for rows in runs)


def of_strips(adjacency: Adjacency, function: Callable[..., Any], *shared: Any) -> Iterator[Any]:
    """`function(matrix, *shared)` of each, where it does not matter which rows they are."""
    return (
        each for _, each in by_strips(adjacency, lambda part, _, *r: function(part, *r), *shared)
    )


def total_of_strips(adjacency: Adjacency, function: Callable[..., Any], *shared: Any) -> Any:
    return sum(of_strips(adjacency, function, *shared))


def by_rows(adjacency: Adjacency, function: Callable[..., np.ndarray], *shared: Any) -> np.ndarray:
    """The same for a function that gives something for each row."""
    return np.concatenate([*of_strips(adjacency, function, *shared)])


def in_hand(adjacency: Adjacency, store: Store) -> sparse.csr_array:
    """For work that needs every edge on this machine."""
    if isinstance(adjacency, Partitioned):
        return store.stacked(adjacency[rows] for rows in adjacency.parts)
    return adjacency


def reweighted(
    adjacency: Adjacency, weights: Callable[[np.ndarray], np.ndarray], store: Store
) -> Adjacency:
    def changed(rows: sparse.csr_array, *_: Any) -> sparse.csr_array:
        return sparse.csr_array((weights(rows.data), rows.indices, rows.indptr), rows.shape)

    if isinstance(adjacency, Partitioned):
        return adjacency.changed(changed)
    return store.stored(store.rowwise(changed, adjacency))


def weight_range(adjacency: Adjacency) -> tuple[float, float]:
    """The least and the greatest. Both are 1 if there are no edges."""
    ranges = of_strips(
        adjacency, lambda part: [part.data.min(), part.data.max()] if part.nnz else []
    )
    found = [float(weight) for each in ranges for weight in each] or [1.0]
    return min(found), max(found)


def transposed(adjacency: Adjacency, store: Store) -> Adjacency:
    if isinstance(adjacency, Partitioned):
        return adjacency.transposed()
    if not store.mapped:
        return adjacency.T.tocsr()
    parts = even_parts(np.append(0, in_degrees(adjacency).cumsum()), workers=1)
    return through_store((chunk for _, chunk in by_strips(adjacency, turned)), parts, store)


def both_ways(adjacency: Adjacency, back: Adjacency, store: Store) -> Adjacency:
    """Each edge with the larger of its weights here and in the transpose."""
    if isinstance(adjacency, Partitioned):
        return adjacency.changed(lambda part, _, theirs: part.maximum(theirs), back)
    return store.stored(store.rowwise(sparse.csr_array.maximum, adjacency, back))


def in_degrees(adjacency: Adjacency) -> np.ndarray:
    return total_of_strips(
        adjacency, lambda part: np.bincount(part.indices, minlength=part.shape[1])
    )


def components(adjacency: Adjacency, directed: bool) -> np.ndarray:
    """A number for each node, which those of one weak component share."""
    from scipy.sparse.csgraph import connected_components

    if not isinstance(adjacency, Partitioned) and not directed:
        # SciPy would copy the weights to float64, and for weak components transpose the matrix.
        parts = np.broadcast_to(1.0, adjacency.nnz), adjacency.indices, adjacency.indptr
        return connected_components(sparse.csr_array(parts, adjacency.shape), connection="strong")[
            1
        ]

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


def nearest_source(adjacency: Adjacency, sources: np.ndarray) -> np.ndarray:
    """For each node one of the sources that are fewest edges away, or else a negative number."""
    if not isinstance(adjacency, Partitioned):
        from scipy.sparse.csgraph import dijkstra

        options = {"return_predecessors": True, "unweighted": True, "min_only": True}
        return dijkstra(adjacency, indices=sources, **options)[-1]
    nearest, front = np.full(adjacency.shape[0], -1), sources
    nearest[sources] = sources
    while len(front):
        waiting = nearest < 0
        for some in spans(len(front), 4 * adjacency.nnz // adjacency.shape[0]):
            edges = adjacency[front[some]].tocoo()
            new = nearest[edges.col] < 0
            nearest[edges.col[new]] = nearest[front[some][edges.row[new]]]
        front = np.flatnonzero(waiting & (nearest >= 0))
    return nearest
