"""Logistic or ridge regression on a row's similarity to labelled rows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from hopstack.chemistry.fingerprints import tanimoto
from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted, RowwiseModel
from hopstack.models.training.run import Effort, Run
from hopstack.runtime.parallel.minimise import descend
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix, spans
from hopstack.targets.examples import Examples
from hopstack.targets.target import Target

# Rows are compared with this many at most (Nyström's method), so that nothing is N × N.
_LANDMARKS: dict[Effort, int] = {"quick": 1000, "standard": 2000, "thorough": 4000}
_MOST_ROWS = 12_000
# Two rows at the usual distance are exp(−this) alike.
_FALL = 0.8
_ITERATIONS, _TOLERANCE, _JITTER = 30, 1e-4, 2e-3


def _gaussian(these: Matrix, those: Matrix) -> np.ndarray:
    middle = those.mean(axis=0)
    these, those = these - middle, those - middle
    apart = -2 * these @ those.T
    apart += (these**2).sum(axis=1)[:, None]
    apart += (those**2).sum(axis=1)
    apart *= -_FALL / max(2 * those.var(axis=0).sum(), 1e-6)
    return np.exp(apart.clip(max=0, out=apart), out=apart)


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
        weights = _solve(alike, known, start, penalty)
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
    """The landmarks are the first rows.

    The unknowns are scaled by the curvature at the start, as far as the landmarks alone show it.
    That is the preconditioner of FALKON (Rudi, Carratino and Rosasco 2017).
    """
    from scipy import linalg

    alike, (rows, count) = alike.astype(np.float32, copy=False), alike.shape
    solve = partial(linalg.solve_triangular, check_finite=False)

    def root_of(square: np.ndarray, diagonal: float) -> np.ndarray:
        square[np.diag_indices(count)] += diagonal
        return linalg.cholesky(square.T, overwrite_a=True, check_finite=False)

    among, losses = root_of(alike[:count].copy(), _JITTER), known.objective()
    curvature = (known.target.curvature(start[np.newaxis]) * known.evidence()).mean()
    bends = root_of(float(curvature) * rows / count * (among @ among.T), penalty)

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        unknowns = solve(bends, scaled)
        loss, errors = losses(start + alike @ solve(among, unknowns))
        pull = penalty * unknowns
        gradient = solve(among, (errors.T.astype(np.float32) @ alike).T, "T") + pull
        return loss + float(np.vdot(pull, unknowns)) / 2, solve(bends, gradient, "T")

    first = np.zeros((count, known.target.width), np.float32)
    return solve(among, solve(bends, descend(objective, first, _ITERATIONS, _TOLERANCE)))
