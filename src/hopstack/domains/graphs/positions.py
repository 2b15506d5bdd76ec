"""Each node's place in the graph, from the leading eigenvectors of its adjacency."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from hopstack.features.inputs import Inputs
from hopstack.hops.multiply import multiply
from hopstack.hops.scaled import Scaled, row_totals
from hopstack.runtime.progress import counted
from hopstack.runtime.store.batched import Batched
from hopstack.runtime.store.rows import Rows, Tall, batches, dense, joined, moments

_FILTER_ROUNDS, _FILTER_DEGREE, _SPARE_VECTORS = 4, 10, 8
_ROUNDS_FROM_MARKS, _MOST_MARKS = 2, 15


def positions_of(inputs: Inputs, count: int, seed: int) -> np.ndarray:
    """`count` float32 coordinates for each node, which are close for nodes of one community.

    They are the leading eigenvectors of D^-½ A D^-½, with the mean degree added to D. That keeps
    small components and dangling chains from taking every vector. Each row has unit length, or is
    zero where no vector reaches. The work is fixed, so close eigenvalues cost no extra time.
    """
    store, size = inputs.store, len(inputs.ids)
    if not (inputs.adjacency.nnz and count):
        return np.zeros((size, count), np.float32)

    def make() -> Tall:
        random, width = np.random.default_rng(seed), min(size, count + _SPARE_VECTORS)
        shapes = ((rows.stop - rows.start, width) for rows in store.spans(size, width))
        start = (random.standard_normal(shape, np.float32) for shape in shapes)
        return _placed(inputs, start, _FILTER_ROUNDS, count)

    return store.owned(store.block(make, "positions", inputs.adjacency, count, seed))


def positions_from(inputs: Inputs, marks: np.ndarray, seed: int) -> Tall:
    """Rough positions along these columns, such as labels, in a fifth of the time.

    Labels lie far closer than noise does to the eigenvectors that bear on them.
    """
    random, count = np.random.default_rng(seed), min(marks.shape[1], _MOST_MARKS)
    mixing = random.standard_normal((marks.shape[1], count), np.float32)

    def start(rows: np.ndarray) -> np.ndarray:
        # Ones take up the first eigenvector. The noise keeps the columns independent.
        columns = np.hstack([np.ones((len(rows), 1), np.float32), rows @ mixing])
        return columns + 1e-4 * random.standard_normal(columns.shape, np.float32)

    parts = (start(marks[rows]) for rows in inputs.store.spans(*marks.shape))
    return _placed(inputs, parts, _ROUNDS_FROM_MARKS, count + 1)


def _placed(inputs: Inputs, start: Iterable[np.ndarray], rounds: int, count: int) -> Tall:
    """`start` is the first basis, in batches of rows."""
    store, links = inputs.store, inputs.hops.undirected
    matrix = Scaled.of_kind(links, "affinity-sym", row_totals(links).mean()).without_loops()
    if isinstance(store, Batched):
        vectors: Tall = _eigenvectors_in_blocks(store, matrix, store.stacked(start), rounds, count)
    else:
        vectors = _eigenvectors(matrix, np.vstack([*start]), rounds, count)
    longest = max(np.linalg.norm(batch, axis=1).max() for batch in batches(vectors))
    return store.rowwise(partial(_directions, longest=longest, count=count), vectors)


def _directions(vectors: np.ndarray, longest: float, count: int) -> np.ndarray:
    positions = np.zeros((len(vectors), count), np.float32)
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    # The floor keeps rounding errors from being blown up into a position.
    positions[:, : vectors.shape[1]] = vectors / np.maximum(lengths, 1e-4 * longest)
    return positions


def _eigenvectors(matrix: Scaled, basis: np.ndarray, rounds: int, count: int) -> np.ndarray:
    """The leading ones of a symmetric matrix of norm at most 1, each times its eigenvalue's root.

    This is subspace iteration with Chebyshev filters. ARPACK can stall on repeated eigenvalues,
    which every graph with like components has.
    """
    from scipy.linalg import qr

    whole, values = matrix.matrix(), np.zeros(1)
    for _ in range(rounds):
        twice = _twice_shifted(matrix, values[0]).matrix()
        previous, basis = basis, multiply(twice, basis) / 2
        for _ in range(_FILTER_DEGREE - 1):
            previous, basis = basis, np.subtract(multiply(twice, basis), previous, out=previous)
        basis = qr(basis, mode="economic", check_finite=False)[0]
        values, rotation = np.linalg.eigh(basis.T @ multiply(whole, basis))
        basis = basis @ rotation
    return (basis * np.sqrt(values.clip(0)))[:, ::-1][:, :count]


def _twice_shifted(matrix: Scaled, least: float) -> Scaled:
    """Its polynomials stay small from −1 up to the least estimate, and grow fast above it."""
    cut = max(least, 0)
    shift = np.full(len(matrix.left), (2 - 2 * cut) / (1 + cut))
    return replace(matrix, left=4 * matrix.left / (1 + cut), diagonal=shift)


def _eigenvectors_in_blocks(
    work: Batched, matrix: Scaled, basis: Tall, rounds: int, count: int
) -> Rows:
    """The same iteration, with no step that needs the vectors whole."""
    from hopstack.hops.mapped import chebyshev_filter, one_hop, propagate

    width, values = basis.shape[1], np.zeros(1)
    for _ in counted(work.progress, "Placing the nodes", range(rounds), rounds):
        twice = _twice_shifted(matrix, values[0])
        basis = propagate(work, chebyshev_filter, basis, twice, _FILTER_DEGREE)
        basis = work.stored(_times(basis, _whitening(moments(basis)[1])))
        both = moments(Rows(joined, basis, one_hop(work, basis, matrix)))[1]
        # Whitened again, since the filtered vectors can be too alike for one pass.
        whitening = _whitening(both[:width, :width])
        values, rotation = np.linalg.eigh(whitening.T @ both[:width, width:] @ whitening)
        basis = _times(basis, whitening @ rotation)
    weights = np.sqrt(values.clip(0)).astype(np.float32)
    return Rows(lambda rows: (rows * weights)[:, ::-1][:, :count], basis)


def _whitening(products: np.ndarray) -> np.ndarray:
    """What makes X's columns orthonormal, given XᵀX."""
    values, vectors = np.linalg.eigh(products)
    return vectors / np.sqrt(values.clip(1e-15 * values[-1]))


def _times(matrix: Tall, weights: np.ndarray) -> Rows:
    return Rows(lambda rows: (dense(rows) @ weights).astype(np.float32), matrix)
