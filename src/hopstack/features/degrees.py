"""Each node's role in the graph: its degree, its neighbours' degrees, and its triangles."""

from typing import Any

import numpy as np
from scipy import sparse

from hopstack.features.triangles import clustering
from hopstack.runtime.store.adjacency import both_ways, by_rows, by_strips, transposed
from hopstack.runtime.store.rows import Rows, dense
from hopstack.runtime.store.store import IN_MEMORY, Store

_PAGERANK_STEPS, _PAGERANK_DAMPING = 30, 0.85
_SAMPLED_PAIRS = 64


def degree_statistics(
    adjacency: sparse.csr_array, directed: bool, store: Store = IN_MEMORY
) -> np.ndarray:
    """Unscaled float32 columns on each node's role, in time linear in the edges.

    They are the logarithms of 1 plus: the degree, the weighted degree, the sum of the neighbours'
    degrees, and PageRank times the number of nodes; then the mean, deviation, least and greatest of
    the neighbours' log degrees. A directed graph has these 8 for edges out, then for edges in, then
    the share of edges out that are returned. Last is the clustering coefficient. Each depends on
    the node's own component alone, so that graphs side by side do not affect each other.
    """
    columns = _one_way(adjacency)
    if directed:
        back = transposed(adjacency, store)
        both = both_ways(adjacency, back, store)
        out, into, either = (np.diff(each.indptr) for each in (adjacency, back, both))
        columns += [*_one_way(back), (out + into - either) / np.maximum(out, 1)]
        adjacency = both
    return np.stack([*columns, clustering(adjacency)], axis=1, dtype=np.float32)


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
        share = closed.sum(axis=1) / np.maximum((first != second).sum(axis=1), 1)
        theirs = np.log1p(degrees[first])
        around = [each(theirs, axis=1) for each in (np.mean, np.std, np.min, np.max)]
        found = np.column_stack([counts, own.sum(axis=1), *around, share])
        return (found * (counts > 0)).astype(np.float32)

    return Rows(measured, np.arange(len(degrees)))


def _one_way(adjacency: sparse.csr_array) -> list[np.ndarray]:
    degrees = np.diff(adjacency.indptr)
    around = by_rows(adjacency, _around, np.log1p(degrees), degrees)
    totals, theirs, *spread = around.T
    sizes = degrees, totals, theirs, _pagerank(adjacency, np.maximum(degrees, 1))
    return [*(np.log1p(each).astype(np.float32) for each in sizes), *np.array(spread, np.float32)]


def _around(part: sparse.csr_array, logs: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """The weighted degree, the neighbours' degrees summed, and the spread of their logarithms."""
    counts, theirs = np.diff(part.indptr), logs[part.indices]

    def reduced(how: np.ufunc, values: np.ndarray) -> np.ndarray:
        found = np.zeros(len(counts))
        found[counts > 0] = how.reduceat(values, part.indptr[:-1][counts > 0], dtype=np.float64)
        return found

    mean, square = (reduced(np.add, each) / np.maximum(counts, 1) for each in (theirs, theirs**2))
    deviation = np.sqrt(np.maximum(square - mean**2, 0).round(10))
    sums = (reduced(np.add, each) for each in (part.data, degrees[part.indices]))
    extremes = (reduced(how, theirs) for how in (np.minimum, np.maximum))
    return np.column_stack([*sums, mean, deviation, *extremes])


def _pagerank(adjacency: sparse.csr_array, divisors: np.ndarray) -> np.ndarray:
    """The rank that reaches a dead end is let go, since sharing it would couple the components."""

    def passed_on(part: sparse.csr_array, rows: slice, shares: np.ndarray) -> np.ndarray:
        given = np.repeat(shares[rows], np.diff(part.indptr))
        return np.bincount(part.indices, given, minlength=len(shares))

    rank: Any = np.ones(len(divisors))
    for _ in range(_PAGERANK_STEPS):
        received = sum(each for _, each in by_strips(adjacency, passed_on, rank / divisors))
        rank = 1 - _PAGERANK_DAMPING + _PAGERANK_DAMPING * received
    return rank
