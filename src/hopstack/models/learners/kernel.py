"""Logistic or ridge regression on a row's similarity to labelled rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hopstack.chemistry.fingerprints import tanimoto
from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted, RowwiseModel
from hopstack.models.training.run import Effort, Run
from hopstack.runtime.parallel.minimise import minimise
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix, spans
from hopstack.targets.examples import Examples
from hopstack.targets.target import Target

# Rows are compared with this many at most (Nyström's method), so that nothing is N × N.
_LANDMARKS: dict[Effort, int] = {"quick": 1000, "standard": 2000, "thorough": 4000}
_MOST_ROWS = 12_000
# Two rows at the usual distance are exp(−this) alike.
_FALL = 0.8
_ITERATIONS, _TOLERANCE, _JITTER = 30, 1e-5, 1e-4


def _gaussian(these: Matrix, those: Matrix) -> np.ndarray:
    apart = (these**2).sum(axis=1)[:, None] + (those**2).sum(axis=1) - 2 * these @ those.T
    return np.exp(-_FALL * apart.clip(0) / max(2 * those.var(axis=0).sum(), 1e-6))


_SIMILARITIES: dict[str, Callable[[Matrix, Matrix], np.ndarray]] = {
    "tanimoto": tanimoto,
    "gaussian": _gaussian,
}


@stored("kernel")
@dataclass(frozen=True, eq=False)
class KernelModel(RowwiseModel):
    """The scores are `start`, plus the mean similarity to each landmark times its weights.

    Attributes:
        similarities, landmarks: For each block that it reads, the measure and the landmarks' rows.
    """

    reads: list[str]
    similarities: list[str]
    landmarks: list[Matrix]
    weights: np.ndarray
    start: np.ndarray

    @classmethod
    def fit(cls, blocks: Blocks, run: Run, similarities: dict[str, str], penalty: float) -> Fitted:
        order = np.random.default_rng(run.seed).permutation(len(blocks.known))
        known, count = blocks.known.take(order[:_MOST_ROWS]), _LANDMARKS[run.effort]
        columns = [blocks[name][known.rows] for name in similarities]
        landmarks, measures = [each[:count] for each in columns], [*similarities.values()]
        alike = _alike(measures, columns, landmarks)
        start = known.target.baseline(known.matrix()).astype(np.float64)
        weights = _solve(alike, known, start, penalty).astype(np.float32)
        return Fitted(cls([*similarities], measures, landmarks, weights, start))

    def scores_of(self, columns: list[Matrix], target: Target) -> np.ndarray:
        parts = [
            _alike(self.similarities, [each[rows] for each in columns], self.landmarks)
            @ self.weights
            for rows in spans(columns[0].shape[0], len(self.weights))
        ]
        return self.start + np.vstack([self.weights[:0], *parts])


def _alike(names: Sequence[str], these: Sequence[Matrix], those: Sequence[Matrix]) -> np.ndarray:
    pairs = zip(names, these, those, strict=True)
    return np.asarray(sum(_SIMILARITIES[name](a, b) for name, a, b in pairs)) / len(names)


def _solve(alike: np.ndarray, known: Examples, start: np.ndarray, penalty: float) -> np.ndarray:
    """The landmarks are the first rows. The unknowns are scaled by the curvature at the start."""
    from scipy import linalg

    alike, count, losses = alike.astype(np.float64), alike.shape[1], known.objective()
    among = alike[:count] + _JITTER * np.eye(count)
    curvature = float(known.target.curvature(start[np.newaxis]).mean())
    root = linalg.cholesky(curvature * (alike.T @ alike) + penalty * among, check_finite=False)

    def weights_of(flat: np.ndarray) -> np.ndarray:
        return linalg.solve_triangular(root, flat.reshape(count, -1), check_finite=False)

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        scores = alike @ (weights := weights_of(flat))
        loss, errors = losses(start + scores)
        pull = penalty * (scores[:count] + _JITTER * weights)
        gradient = (errors.T @ alike).T + pull
        back = linalg.solve_triangular(root, gradient, "T", check_finite=False)
        return loss + np.vdot(pull, weights) / 2, back.ravel()

    first = np.zeros(count * known.target.width)
    return weights_of(minimise(objective, first, maxiter=_ITERATIONS, ftol=_TOLERANCE))
