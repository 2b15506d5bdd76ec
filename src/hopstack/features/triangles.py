"""How many triangles each node is in, and from that its clustering coefficient."""

import numpy as np
from scipy import sparse

from hopstack.runtime.parallel.threads import threaded
from hopstack.runtime.store.adjacency import by_strips

_PATHS_ALWAYS, _PATHS_PER_EDGE = 1e8, 20
_ROWS_AT_ONCE, _MOST_BATCHES = 2**13, 200


def clustering(links: sparse.csr_array) -> np.ndarray:
    """The share of a node's pairs of neighbours that are linked."""
    degrees = np.diff(links.indptr).astype(np.int64)
    return np.minimum(_triangles(links, degrees) / np.maximum(degrees * (degrees - 1) / 2, 1), 1)


def _triangles(links: sparse.csr_array, degrees: np.ndarray) -> np.ndarray:
    # Each edge points to its end with more neighbours, so that hubs do not multiply the paths.
    order = np.argsort(degrees, kind="stable")
    place = np.argsort(order).astype(links.indices.dtype)
    up = sparse.vstack([part for _, part in by_strips(links, _upwards, place)], format="csr")
    up = up[order]
    up.indices = place[up.indices]
    up.has_sorted_indices = False
    up.sort_indices()
    paths = np.square(np.diff(up.indptr), dtype=np.float64).sum()
    # In a very dense graph, count on a sample of the edges and scale up.
    kept = min(1, np.sqrt((_PATHS_ALWAYS + _PATHS_PER_EDGE * up.nnz) / max(paths, 1)))
    if kept < 1:
        up.data *= np.random.default_rng(0).random(up.nnz) < kept
        up.eliminate_zeros()
    triangles = np.zeros(len(order))
    down = up.T.tocsr()

    def closed(rows: slice) -> list[sparse.coo_array]:
        return [(first[rows] @ up).multiply(up[rows]).tocoo() for first in (up, down)]

    # SciPy's product first clears arrays as long as a row, so a large graph has larger batches.
    step = max(_ROWS_AT_ONCE, len(order) // _MOST_BATCHES)
    parts = [slice(start, start + step) for start in range(0, len(order), step)]
    for rows, (by_lowest, by_middle) in zip(parts, threaded(closed, parts), strict=True):
        np.add.at(triangles, by_lowest.col, by_lowest.data.astype(float))
        for found in (by_lowest, by_middle):
            np.add.at(triangles[rows], found.row, found.data.astype(float))
    return triangles[place] / kept**3


def _upwards(part: sparse.csr_array, rows: slice, place: np.ndarray) -> sparse.csr_array:
    """A one for each edge to a node that has a later place."""
    later = place[part.indices] > np.repeat(place[rows], np.diff(part.indptr))
    offsets = np.append(0, later.cumsum())[part.indptr].astype(part.indices.dtype)
    ones = np.ones(offsets[-1], np.float32)
    return sparse.csr_array((ones, part.indices[later], offsets), part.shape)
