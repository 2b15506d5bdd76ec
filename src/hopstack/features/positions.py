"""Each node's place in the graph, from the leading eigenvectors of its adjacency."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import linalg, sparse

from hopstack.hops.scaled import Scaled, one_hop, propagate, row_totals
from hopstack.store.rows import Rows, Tall, batches, dense, joined, moments, spans
from hopstack.store.work_folder import WorkFolder, digest
from hopstack.training.problem import Inputs

_FILTER_ROUNDS, _FILTER_DEGREE, _SPARE_VECTORS = 4, 10, 8


def positions_of(inputs: Inputs, count: int, seed: int) -> np.ndarray:
    """`spectral_positions`, in memory or through the work folder. The result is in memory."""
    work = inputs.work
    if work is None or not inputs.adjacency.nnz:
        return spectral_positions(inputs.adjacency, count, seed)

    def make() -> Rows:
        links = inputs.undirected_adjacency()
        degrees = row_totals(links)
        scale = (degrees + degrees.mean()) ** -0.5
        matrix = Scaled(links, scale, scale, np.zeros_like(scale))
        vectors = _weighted_eigenvectors_in_blocks(work, matrix, count, seed)
        longest = max(np.linalg.norm(batch, axis=1).max() for batch in batches(vectors))
        return Rows(partial(_directions, longest=longest, count=count), vectors)

    return np.array(work.block(digest("positions", inputs.adjacency, count, seed), make))


def spectral_positions(adjacency: sparse.csr_array, count: int, seed: int) -> np.ndarray:
    """`count` float32 coordinates for each node, which are close for nodes of one community.

    They are the leading eigenvectors of D^-½ A D^-½, with the mean degree added to D. That keeps
    small components and dangling chains from taking every vector. Each row has unit length, or is
    zero where no vector reaches. The work is fixed, so close eigenvalues cost no extra time.
    """
    if not (adjacency.nnz and count):
        return np.zeros((adjacency.shape[0], count), np.float32)
    symmetric = adjacency.maximum(adjacency.T).astype(np.float64)
    degrees = symmetric.sum(axis=1)
    scale = sparse.diags_array((degrees + degrees.mean()) ** -0.5)
    values, vectors = _leading_eigenpairs((scale @ symmetric @ scale).tocsr(), count, seed)
    vectors = vectors * np.sqrt(values.clip(0))
    return _directions(vectors, np.linalg.norm(vectors, axis=1).max(), count)


def _directions(vectors: np.ndarray, longest: float, count: int) -> np.ndarray:
    positions = np.zeros((len(vectors), count), np.float32)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    # The floor keeps rounding errors from being blown up into a position.
    positions[:, : vectors.shape[1]] = vectors / np.maximum(lengths, 1e-4 * longest)
    return positions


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


def _weighted_eigenvectors_in_blocks(
    work: WorkFolder, matrix: Scaled, count: int, seed: int
) -> Rows:
    """The same iteration from the same start. Each vector is times the root of its eigenvalue."""
    size, random = len(matrix.left), np.random.default_rng(seed)
    width = min(size, count + _SPARE_VECTORS)
    shapes = ((rows.stop - rows.start, width) for rows in spans(size, width))
    basis: Tall = work.stacked(random.standard_normal(shape, np.float32) for shape in shapes)
    values = np.zeros(1)
    for done in range(_FILTER_ROUNDS):
        work.progress("Placing the nodes", done, _FILTER_ROUNDS)
        cut = max(values[0], 0)
        shift = np.full(size, (2 - 2 * cut) / (1 + cut))
        twice = replace(matrix, left=4 * matrix.left / (1 + cut), diagonal=shift)
        basis = propagate(work, _chebyshev_filter, basis, twice)
        basis = work.scratch(_times(basis, _whitening(moments(basis)[1])))
        both = moments(Rows(joined, basis, one_hop(work, basis, matrix)))[1]
        # Whitened again, since the filtered vectors can be too alike for one pass.
        whitening = _whitening(both[:width, :width])
        values, rotation = np.linalg.eigh(whitening.T @ both[:width, width:] @ whitening)
        basis = _times(basis, whitening @ rotation)
    weights = np.sqrt(values.clip(0)).astype(np.float32)
    return Rows(lambda rows: (rows * weights)[:, ::-1][:, :count], basis)


def _chebyshev_filter(block: np.ndarray, twice: Scaled) -> np.ndarray:
    previous, current, step = block.copy(), np.zeros_like(block), twice.stepper(block)
    step(previous, current, 0)
    current /= 2
    for _ in range(_FILTER_DEGREE - 1):
        step(current, previous, -1)
        previous, current = current, previous
    return current


def _whitening(products: np.ndarray) -> np.ndarray:
    """What makes X's columns orthonormal, given XᵀX."""
    values, vectors = np.linalg.eigh(products)
    return vectors / np.sqrt(values.clip(1e-15 * values[-1]))


def _times(matrix: Tall, weights: np.ndarray) -> Rows:
    return Rows(lambda rows: (dense(rows) @ weights).astype(np.float32), matrix)
