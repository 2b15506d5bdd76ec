"""Logistic or ridge regression on blocks of columns."""

from dataclasses import dataclass

import numpy as np
import scipy

from hopstack.features.blocks import Blocks
from hopstack.hops.multiply import multiply, transposed
from hopstack.models.model import Fitted, RowwiseModel
from hopstack.models.training.run import Run
from hopstack.runtime.parallel.minimise import descend
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import MANY_ROWS, Matrix, batches, dense
from hopstack.targets.examples import Examples
from hopstack.targets.target import Target

# With no more rows than this, the problem is solved among the rows instead of the columns.
_FEW_ROWS = 700
_ITERATIONS, _TOLERANCE = 60, 1e-5
# So many dense columns are whitened first, by their covariance in so many rows for each.
_MOST_WHITENED, _ROWS_FOR_A_COLUMN = 1000, 3
# Slight, and only there to keep the intercept of a class with no example finite.
_INTERCEPT_PENALTY = 0.1


@stored("linear")
@dataclass(frozen=True, eq=False)
class LinearModel(RowwiseModel):
    """The sum of each block times its weights, and an intercept."""

    reads: list[str]
    weights: list[np.ndarray]
    intercept: np.ndarray

    @classmethod
    def fit(cls, blocks: Blocks, run: Run, variances: dict[str, float], penalty: float) -> Fitted:
        columns = [(blocks.labelled(name), variance) for name, variance in variances.items()]
        return Fitted(cls(list(variances), *regression(columns, blocks.known, penalty)))

    def scores_of(self, columns: list[Matrix], target: Target) -> np.ndarray:
        pairs = zip(columns, self.weights, strict=True)
        return sum((block @ weights for block, weights in pairs), self.intercept)


def regression(
    columns: list[tuple[Matrix, float]], known: Examples, penalty: float
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each block is scaled to the total variance given for it, however many columns it has.

    scikit-learn's solver would need the blocks joined, all sparse or all dense, and cannot fit
    several labels at once or a class that a fold lacks.
    """
    parts = [_Part(*each) for each in columns]
    if len(known) <= _FEW_ROWS:
        values, vectors = np.linalg.eigh(sum(part.gram() for part in parts))
        values = values.clip(1e-4)
        # Scaled by the curvature, so that a few iterations are enough.
        steps = (values / 8 + penalty) ** -0.5
        rotated = _Part(vectors * np.sqrt(values) * steps)
        (solution,), intercept = _solve([rotated], known, penalty * steps**2)
        dual = vectors @ (solution * (steps / np.sqrt(values))[:, None])
        solutions = [part.back(dual) for part in parts]
    else:
        width = sum(
            len(part.mean) if isinstance(part.matrix, np.ndarray) else np.inf for part in parts
        )
        narrow = width <= min(_MOST_WHITENED, len(known) / 2)
        solutions, intercept = _solve(parts, known, penalty, narrow)
    weights = [part.scale * solution for part, solution in zip(parts, solutions, strict=True)]
    intercept -= sum(part.mean @ weight for part, weight in zip(parts, weights, strict=True))
    return [each.astype(np.float32) for each in weights], intercept


class _Part:
    """A block's labelled rows, centred and scaled without filling in a sparse matrix."""

    def __init__(self, matrix: Matrix, variance: float | None = None) -> None:
        self.matrix, self.mean = matrix, matrix.mean(axis=0)
        parts = batches(matrix) if matrix.shape[0] > MANY_ROWS else [matrix]
        squares = sum((part * part).sum() for part in parts)
        found = float(squares / matrix.shape[0] - self.mean @ self.mean)
        self.scale = 1.0 if variance is None else (variance / found) ** 0.5 if found > 1e-5 else 0.0
        self._transposed = transposed(matrix)

    def forward(self, weights: np.ndarray) -> np.ndarray:
        return self.scale * (multiply(self.matrix, weights) - self.mean @ weights)

    def back(self, errors: np.ndarray) -> np.ndarray:
        return multiply(self._transposed, self.scale * (errors - errors.mean(axis=0)))

    def gram(self) -> np.ndarray:
        products = dense(self.matrix @ self.matrix.T)
        products = products - products.mean(axis=0)
        return self.scale**2 * (products - products.mean(axis=1, keepdims=True))


def _solve(
    parts: list[_Part], known: Examples, penalty: float | np.ndarray, whiten: bool = False
) -> tuple[list[np.ndarray], np.ndarray]:
    """Each part's weights, and the intercept. `penalty` may have a value for each column."""
    ends, target = np.cumsum([len(part.mean) for part in parts]), known.target
    # Two classes need one column of weights, and its products are several times faster.
    axis = target.only_axis()
    axis = None if axis is None else (axis / np.linalg.norm(axis))[None]
    shape, losses = (ends[-1] + 1, target.width if axis is None else 1), known.objective()
    step = (len(known) / 8) ** -0.5
    penalties = np.append(np.broadcast_to(penalty, ends[-1]), _INTERCEPT_PENALTY * step**2)[:, None]
    units = _whitening(parts, known, penalties[:, 0]).astype(np.float32) if whiten else None
    penalties = penalties.astype(np.float32)

    def objective(in_units: np.ndarray) -> tuple[float, np.ndarray]:
        unknowns = _times(units, in_units)
        *weights, intercept = np.split(unknowns, ends)
        products = (part.forward(weight) for part, weight in zip(parts, weights, strict=True))
        scores = sum(products, step * intercept)
        loss, errors = losses(scores if axis is None else scores * axis)
        errors = errors if axis is None else errors @ axis.T
        by_part = [*(part.back(errors) for part in parts), step * errors.sum(axis=0)]
        gradient = np.vstack(by_part, dtype=np.float32)
        gradient += (pull := penalties * unknowns)
        loss += float(np.vdot(pull, unknowns)) / 2
        return loss, _times(None if units is None else units.T, gradient)

    found = _times(units, descend(objective, np.zeros(shape, np.float32), _ITERATIONS, _TOLERANCE))
    *weights, intercept = np.split(found if axis is None else found * axis, ends)
    return weights, step * intercept[0].astype(np.float64)


def _whitening(parts: list[_Part], known: Examples, penalties: np.ndarray) -> np.ndarray:
    """Units in which the loss bends about alike every way, so that the search is short."""
    every = max(1, len(known) // (_ROWS_FOR_A_COLUMN * len(penalties)))
    table = np.hstack([part.scale * (part.matrix[::every] - part.mean) for part in parts])
    bend = known.target.curvature(known.target.baseline(known.matrix())[None]).mean()
    curvatures = np.diag(penalties)
    curvatures[:-1, :-1] += bend * every * (table.T @ table)
    curvatures[-1, -1] += 8 * bend
    # Rounding must not leave any direction without curvature.
    curvatures[np.diag_indices(len(penalties))] *= 1.0001
    return scipy.linalg.lapack.dtrtri(np.linalg.cholesky(curvatures), lower=True)[0].T


def _times(units: np.ndarray | None, values: np.ndarray) -> np.ndarray:
    return values if units is None else units @ values
