"""Each node's role in the graph: its degree, its neighbours' degrees, and its triangles."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from hopstack.parallel.threads import threaded
from hopstack.store.rows import CELLS_AT_ONCE, Rows, dense, entry_spans, strip

_PAGERANK_STEPS, _PAGERANK_DAMPING = 30, 0.85
_PATHS_ALWAYS, _PATHS_PER_EDGE = 1e8, 20
_ROWS_AT_ONCE, _MOST_BATCHES = 2**13, 200
_SAMPLED_PAIRS = 64


def degree_statistics(adjacency: sparse.csr_array, directed: bool) -> np.ndarray:
    """Unscaled float32 columns on each node's role, in time linear in the edges.

    They are the logarithms of 1 plus: the degree, the weighted degree, the sum of the neighbours'
    degrees, and PageRank times the number of nodes; then the mean, deviation, least and greatest of
    the neighbours' log degrees. A directed graph has these 8 for edges out, then for edges in, then
    the share of edges out that are returned. Last is the clustering coefficient. Each depends on
    the node's own component alone, so that graphs side by side do not affect each other.
    """
    columns = _one_way(adjacency)
    if directed:
        back = adjacency.T.tocsr()
        returned = np.diff(adjacency.minimum(back).indptr)
        columns += [*_one_way(back), returned / np.maximum(np.diff(adjacency.indptr), 1)]
        adjacency = adjacency.maximum(back)
    return np.stack([*columns, _clustering(adjacency)], axis=1, dtype=np.float32)


def sampled_roles(links: sparse.csr_array) -> Rows:
    """Like the roles, at a cost for each row asked. They come from a sample of its neighbours."""
    degrees = np.diff(links.indptr)

    def measured(nodes: np.ndarray) -> np.ndarray:
        own, counts = links[nodes], degrees[nodes, None]
        draws = np.random.default_rng(0).random((2, 1, _SAMPLED_PAIRS))
        first, second = np.append(own.indices, 0)[
            own.indptr[:-1, None] + (draws * counts).astype(int)
        ]
        closed = dense(links[first.ravel(), second.ravel()]).reshape(first.shape) > 0
        clustering = closed.sum(axis=1) / np.maximum((first != second).sum(axis=1), 1)
        theirs = np.log1p(degrees[first])
        around = [each(theirs, axis=1) for each in (np.mean, np.std, np.min, np.max)]
        found = np.column_stack([counts, own.sum(axis=1), *around, clustering])
        return (found * (counts > 0)).astype(np.float32)

    return Rows(measured, np.arange(len(degrees)))


def _strips(matrix: sparse.csr_array) -> Iterator[tuple[slice, sparse.csr_array]]:
    """Batches of rows with ones for weights, so that a large graph is never copied whole."""
    for rows in entry_spans(matrix.indptr):
        links = strip(matrix, rows)
        links.data = np.ones(links.nnz)
        yield rows, links if links.has_sorted_indices else links.sorted_indices()


def _one_way(adjacency: sparse.csr_array) -> list[np.ndarray]:
    degrees = np.diff(adjacency.indptr)
    logs, divisors = np.log1p(degrees), np.maximum(degrees, 1)
    sums = np.zeros((len(degrees), 3))
    totals, least, greatest = np.zeros((3, len(degrees)))
    summed = np.column_stack([logs, logs**2, degrees])
    for rows, links in _strips(adjacency):
        sums[rows] = links @ summed
        totals[rows] = strip(adjacency, rows).sum(axis=1, dtype=np.float64)
        linked, theirs = degrees[rows] > 0, logs[links.indices]
        least[rows][linked] = np.minimum.reduceat(theirs, links.indptr[:-1][linked])
        greatest[rows][linked] = np.maximum.reduceat(theirs, links.indptr[:-1][linked])
    mean = sums[:, 0] / divisors
    deviation = np.sqrt(np.maximum(sums[:, 1] / divisors - mean**2, 0).round(10))

    # The rank that reaches a dead end is let go, since sharing it out would couple the components.
    rank = np.ones(len(degrees))

    def backwards() -> Iterator[tuple[slice, sparse.csc_array]]:
        return ((rows, links.T) for rows, links in _strips(adjacency))

    kept = list(backwards()) if adjacency.nnz < CELLS_AT_ONCE else None
    for _ in range(_PAGERANK_STEPS):
        shares = rank / divisors
        received = np.zeros(len(degrees))
        for rows, links in kept or backwards():
            received += links @ shares[rows]
        rank = 1 - _PAGERANK_DAMPING + _PAGERANK_DAMPING * received
    sizes = degrees, totals, sums[:, 2], rank
    return [*map(np.log1p, sizes), mean, deviation, least, greatest]


def _clustering(links: sparse.csr_array) -> np.ndarray:
    """The share of a node's pairs of neighbours that are linked."""
    degrees = np.diff(links.indptr).astype(np.int64)
    # Each edge points to its end with more neighbours, so that hubs do not multiply the paths.
    order = np.argsort(degrees, kind="stable")
    up = _upwards(links, order)
    paths = np.square(np.diff(up.indptr), dtype=np.float64).sum()
    # In a very dense graph, count on a sample of the edges and scale up.
    kept = min(1, np.sqrt((_PATHS_ALWAYS + _PATHS_PER_EDGE * up.nnz) / max(paths, 1)))
    if kept < 1:
        up.data *= np.random.default_rng(0).random(up.nnz) < kept
        up.eliminate_zeros()
    triangles = np.zeros(len(degrees))
    down = up.T.tocsr()

    def closed(rows: slice) -> list[sparse.coo_array]:
        return [(first[rows] @ up).multiply(up[rows]).tocoo() for first in (up, down)]

    # SciPy's product first clears arrays as long as a row, so a large graph has larger batches.
    step = max(_ROWS_AT_ONCE, len(degrees) // _MOST_BATCHES)
    parts = [slice(start, start + step) for start in range(0, len(degrees), step)]
    for rows, (by_lowest, by_middle) in zip(parts, threaded(closed, parts), strict=True):
        np.add.at(triangles, by_lowest.col, by_lowest.data.astype(float))
        for found in (by_lowest, by_middle):
            np.add.at(triangles[rows], found.row, found.data.astype(float))
    triangles[order] = triangles.copy()
    return np.minimum(triangles / kept**3 / np.maximum(degrees * (degrees - 1) / 2, 1), 1)


def _upwards(links: sparse.csr_array, order: np.ndarray) -> sparse.csr_array:
    """With the nodes renumbered in this order, a one for each edge to a later node."""
    place = np.argsort(order).astype(links.indices.dtype)
    parts = []
    for rows, part in _strips(links):
        columns = place[part.indices]
        later = columns > np.repeat(place[rows], np.diff(part.indptr))
        offsets = np.append(0, later.cumsum())[part.indptr].astype(columns.dtype)
        ones = np.ones(offsets[-1], np.float32)
        parts.append(sparse.csr_array((ones, columns[later], offsets), part.shape))
    up = sparse.vstack(parts, format="csr")
    parts.clear()
    up = up[order]
    up.sort_indices()
    return up
