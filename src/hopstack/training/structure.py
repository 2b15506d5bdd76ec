"""Features for a graph that has none: each node's role, and its place in the graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg, sparse

from hopstack.messages import note
from hopstack.training.by_id import KeptById
from hopstack.training.encoding.scalers import Standardiser
from hopstack.training.problem import Inputs, State

POSITIONS = 32
_PAGERANK_STEPS, _PAGERANK_DAMPING = 30, 0.85
_PATHS_ALWAYS, _PATHS_PER_EDGE, _ROWS_AT_ONCE = 1e8, 20, 2**13
_FILTER_ROUNDS, _FILTER_DEGREE, _SPARE_VECTORS = 4, 10, 8


def degree_statistics(adjacency: sparse.csr_array, directed: bool) -> np.ndarray:
    """Unscaled float32 columns on each node's role, in time linear in the edges.

    They are the logarithms of 1 plus: the degree, the weighted degree, the sum of the neighbours'
    degrees, and PageRank times the number of nodes; then the mean, deviation, least and greatest of
    the neighbours' log degrees. A directed graph has these 8 for edges out, then for edges in, then
    the share of edges out that are returned. Last is the clustering coefficient. Each depends on
    the node's own component alone, so that graphs side by side do not affect each other.
    """
    links = _pattern(adjacency)
    columns = _one_way(adjacency)
    if directed:
        returned = links.multiply(links.T).sum(axis=1) / np.maximum(np.diff(links.indptr), 1)
        columns += [*_one_way(adjacency.T.tocsr()), returned]
        links = _pattern(links + links.T)
    return np.column_stack([*columns, _clustering(links)]).astype(np.float32)


def spectral_positions(adjacency: sparse.csr_array, count: int, seed: int) -> np.ndarray:
    """`count` float32 coordinates for each node, which are close for nodes of one community.

    They are the leading eigenvectors of D^-½ A D^-½, with the mean degree added to D. That keeps
    small components and dangling chains from taking every vector. Each row has unit length, or is
    zero where no vector reaches. The work is fixed, so close eigenvalues cost no extra time.
    """
    size = adjacency.shape[0]
    positions = np.zeros((size, count), np.float32)
    if not (adjacency.nnz and count):
        return positions
    symmetric = adjacency.maximum(adjacency.T).astype(np.float64)
    degrees = symmetric.sum(axis=1)
    scale = sparse.diags_array((degrees + degrees.mean()) ** -0.5)
    values, vectors = _leading_eigenpairs((scale @ symmetric @ scale).tocsr(), count, seed)
    vectors = vectors * np.sqrt(values.clip(0))
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    # The floor keeps rounding errors from being blown up into a position.
    positions[:, : len(values)] = vectors / np.maximum(lengths, 1e-4 * lengths.max())
    return positions


@dataclass(frozen=True, eq=False)
class StructureFeatures:
    """Standardised degree statistics, then spectral positions unless whole graphs are classified.

    Positions mean something only in the graph that they were computed in, so they are kept by id.
    """

    directed: bool
    standardiser: Standardiser
    positions: KeptById | None

    @classmethod
    def fit(cls, inputs: Inputs, seed: int) -> Self:
        standardiser = Standardiser.fit(degree_statistics(inputs.adjacency, inputs.directed))
        positions = None
        if inputs.offsets is None:
            # Unit rows would be drowned by the statistics, each of which has unit variance.
            vectors = spectral_positions(inputs.adjacency, POSITIONS, seed) * POSITIONS**0.5
            positions = KeptById(inputs.ids, vectors)
        return cls(inputs.directed, standardiser, positions)

    def transform(self, inputs: Inputs) -> np.ndarray:
        adjacency = inputs.adjacency if self.directed else inputs.undirected_adjacency()
        roles = self.standardiser.scale(degree_statistics(adjacency, self.directed))
        if self.positions is None:
            return roles
        if not self.positions.overlap(inputs):
            note(
                "warning",
                "This graph shares no nodes with the one that the model was trained on, so only "
                "the nodes' degrees carry over, not their communities. Expect lower accuracy.",
            )
        return np.hstack([roles, self.positions.on(inputs)])

    def state(self) -> State:
        return {
            "directed": self.directed,
            "standardiser": dict(vars(self.standardiser)),
            "positions": self.positions and self.positions.state(),
        }

    @classmethod
    def restore(cls, state: State) -> Self:
        positions = state["positions"] and KeptById.restore(state["positions"])
        return cls(state["directed"], Standardiser(**state["standardiser"]), positions)


def _pattern(adjacency: sparse.csr_array) -> sparse.csr_array:
    links = adjacency.sorted_indices()
    links.data = np.ones(links.nnz)
    return links


def _one_way(adjacency: sparse.csr_array) -> list[np.ndarray]:
    links = _pattern(adjacency)
    degrees = np.diff(links.indptr)
    logs, linked, divisors = np.log1p(degrees), degrees > 0, np.maximum(degrees, 1)
    mean = links @ logs / divisors
    deviation = np.sqrt(np.maximum(links @ logs**2 / divisors - mean**2, 0).round(10))
    least, greatest = np.zeros((2, len(degrees)))
    least[linked] = np.minimum.reduceat(logs[links.indices], links.indptr[:-1][linked])
    greatest[linked] = np.maximum.reduceat(logs[links.indices], links.indptr[:-1][linked])

    # The rank that reaches a dead end is let go, since sharing it out would couple the components.
    rank = np.ones(len(degrees))
    for _ in range(_PAGERANK_STEPS):
        rank = 1 - _PAGERANK_DAMPING + _PAGERANK_DAMPING * (links.T @ (rank / divisors))
    sizes = degrees, adjacency.sum(axis=1, dtype=np.float64), links @ degrees, rank
    return [*map(np.log1p, sizes), mean, deviation, least, greatest]


def _clustering(links: sparse.csr_array) -> np.ndarray:
    """The share of a node's pairs of neighbours that are linked."""
    degrees = np.diff(links.indptr).astype(np.int64)
    # Each edge points to its end with more neighbours, so that hubs do not multiply the paths.
    order = np.argsort(degrees, kind="stable")
    up = sparse.csr_array(sparse.triu(links[order][:, order], format="csr"))
    paths = np.square(np.diff(up.indptr), dtype=np.float64).sum()
    # In a very dense graph, count on a sample of the edges and scale up.
    kept = min(1, np.sqrt((_PATHS_ALWAYS + _PATHS_PER_EDGE * up.nnz) / max(paths, 1)))
    up.data *= np.random.default_rng(0).random(up.nnz) < kept
    up.eliminate_zeros()
    down = up.T.tocsr()
    triangles = np.zeros(len(degrees))
    for start in range(0, len(degrees), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        by_lowest, by_middle = ((first[rows] @ up).multiply(up[rows]) for first in (up, down))
        triangles[order[rows]] += by_lowest.sum(axis=1) + by_middle.sum(axis=1)
        triangles[order] += by_lowest.sum(axis=0)
    return np.minimum(triangles / kept**3 / np.maximum(degrees * (degrees - 1) / 2, 1), 1)


def _leading_eigenpairs(
    matrix: sparse.csr_array, count: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Subspace iteration with Chebyshev filters, for a symmetric matrix of norm at most 1.

    ARPACK can stall on repeated eigenvalues, which every graph with like components has.
    """
    size = matrix.shape[0]
    shape = size, min(size, count + _SPARE_VECTORS)
    basis = np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)
    matrix = matrix.astype(np.float32)
    values = np.zeros(1)
    for _ in range(_FILTER_ROUNDS):
        # The polynomial stays small from -1 up to the least estimate, and grows fast above it.
        cut = max(values[0], 0)
        twice = ((4 * matrix + (2 - 2 * cut) * sparse.eye_array(size)) / (1 + cut)).astype(
            np.float32
        )
        previous, basis = basis, twice @ basis / 2
        for _ in range(_FILTER_DEGREE - 1):
            previous, basis = basis, np.subtract(twice @ basis, previous, out=previous)
        basis = linalg.qr(basis, mode="economic", check_finite=False)[0]
        values, rotation = np.linalg.eigh(basis.T @ (matrix @ basis))
        basis = basis @ rotation
    return values[::-1][:count], basis[:, ::-1][:, :count]
