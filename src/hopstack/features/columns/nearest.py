"""A graph for data that came without edges: each row is linked to the rows most like it.

scikit-learn is imported late, because it takes a second to load and most data has edges.
"""

import numpy as np
from scipy import sparse

from hopstack.graph.adjacency import no_edges
from hopstack.runtime.store.rows import Matrix

NEIGHBOURS = 10
# Wide features are reduced, unless the rows are so few that it saves nothing.
_DIMENSIONS, _FEW_ROWS = 128, 2_000
# Up to this many rows, all pairs are compared. Beyond, rows look only in the cells around them.
_EXACT_ROWS = 20_000
_CELLS_SEARCHED = 32


def link_nearest(features: Matrix) -> sparse.csr_array:
    """An undirected adjacency that joins each row to its nearest, by Euclidean distance."""
    size = features.shape[0]
    # A row of zeros is close to everything, and would become a hub that means nothing.
    rows = np.arange(size)
    if sparse.issparse(features):
        rows = np.flatnonzero(np.diff(sparse.csr_array(features).indptr))
    points = features[rows]
    if len(rows) < 2:
        return no_edges(size)
    if len(rows) > _FEW_ROWS:
        points = _reduced(points)
    everyone = np.arange(len(rows))
    exact = len(rows) <= _EXACT_ROWS
    edges = _search(points, everyone, everyone) if exact else _search_by_cell(points)
    ends = tuple(rows[edges].astype(np.int32))
    linked = sparse.csr_array((np.ones(edges.shape[1], np.float32), ends), shape=(size, size))
    return linked.maximum(linked.T).tocsr()


def links_to_nearest(
    rows: Matrix, fitted: Matrix, degrees: np.ndarray
) -> tuple[sparse.csr_array, np.ndarray]:
    """From each row to as many fitted rows as the nearest of them has links, and that nearest."""
    linked, shape = np.flatnonzero(degrees), (rows.shape[0], len(degrees))
    if not (len(linked) and shape[0]):
        return sparse.csr_array(shape, dtype=np.float32), np.zeros(shape[0], int)
    from sklearn.neighbors import NearestNeighbors

    most = min(2 * NEIGHBOURS, len(linked))
    # In float64, since rounding varies with the size of a batch, and must not break ties.
    index = NearestNeighbors(n_neighbors=most).fit(fitted[linked].astype(np.float64))
    found = linked[index.kneighbors(rows.astype(np.float64), return_distance=False)]
    kept = np.arange(most) < degrees[found[:, :1]]
    ends = np.nonzero(kept)[0].astype(np.int32), found[kept].astype(np.int32)
    return sparse.csr_array((np.ones(len(ends[0]), np.float32), ends), shape), found[:, 0]


def _reduced(points: Matrix) -> np.ndarray:
    """Dense and narrow. Rows keep their lengths, or those that shrank would be near all others."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.preprocessing import normalize

    if points.shape[1] <= _DIMENSIONS:
        return points if isinstance(points, np.ndarray) else points.toarray()
    directions = normalize(TruncatedSVD(_DIMENSIONS, random_state=0).fit_transform(points))
    return directions * np.sqrt((points**2).sum(axis=1))[:, None]


def _search(points: Matrix, seekers: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Edges, as a row of sources over a row of targets. The candidates include the seekers."""
    from sklearn.neighbors import NearestNeighbors

    # Fewer in a small table, where ten neighbours would join every class to every other.
    wanted = min(NEIGHBOURS, int(np.sqrt(points.shape[0])), len(candidates) - 1)
    index = NearestNeighbors(n_neighbors=wanted + 1).fit(points[candidates])
    found = candidates[index.kneighbors(points[seekers], return_distance=False)]
    others = found != seekers[:, None]
    others &= others.cumsum(axis=1) <= wanted
    return np.stack([np.repeat(seekers, others.sum(axis=1)), found[others]])


def _search_by_cell(points: np.ndarray) -> np.ndarray:
    from sklearn.cluster import MiniBatchKMeans
    from sklearn.metrics import euclidean_distances

    cells = MiniBatchKMeans(int(np.sqrt(len(points))), random_state=0).fit(points)
    order = np.argsort(cells.labels_, kind="stable")
    members = np.split(order, np.bincount(cells.labels_, minlength=cells.n_clusters).cumsum()[:-1])
    around = euclidean_distances(cells.cluster_centers_).argsort(axis=1)[:, :_CELLS_SEARCHED]
    edges = [
        _search(points, own, np.concatenate([members[other] for other in {cell, *around[cell]}]))
        for cell, own in enumerate(members)
        if len(own)
    ]
    return np.hstack(edges)
