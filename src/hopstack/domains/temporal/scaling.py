"""The scale of a history's columns."""

import numpy as np

from hopstack.domains.temporal.totals import is_amount
from hopstack.features.block import Block
from hopstack.features.columns.scalers import Standardiser
from hopstack.runtime.store.rows import Matrix, dense

_USUAL = 0.005, 0.995
# An amount's column is the inverse hyperbolic sine of it over this part of its median, halved.
_KNEE, _DEVIATION = 1 / 3, 2.0
_ROWS_AT_ONCE = 500


def scale_of(sample: Block, times: np.ndarray, own: int) -> tuple[Standardiser, np.ndarray]:
    """The scaler and the bounds. Neither the first `own` columns nor the amounts are bounded."""
    table, amounts = dense(sample.features), np.array([*map(is_amount, sample.columns)])
    bounds = np.quantile(table[times >= np.median(times)], _USUAL, axis=0)
    bounds[:, amounts | (np.arange(len(amounts)) < own)] = [[-np.inf], [np.inf]]
    scaler = Standardiser.fit(table.clip(*bounds))
    for place in np.flatnonzero(amounts):
        sizes = np.abs(table[:, place])
        scaler.knees[place] = _KNEE * np.median(sizes[sizes > 0]) if sizes.any() else 1
    scaler.medians[amounts] = scaler.means[amounts] = 0
    scaler.deviations[amounts] = _DEVIATION
    return scaler, bounds.astype(np.float32)


def scaled(block: Block, scaler: Standardiser, bounds: np.ndarray) -> Block:
    """In place, since the block may take much of the memory."""
    features = dense(block.features)
    for first in range(0, len(features), _ROWS_AT_ONCE):
        some = features[first : first + _ROWS_AT_ONCE]
        some[:] = scaler.scale(some.clip(*bounds))
    return block


def unscaled(amounts: Matrix) -> np.ndarray:
    """Each column in proportion to the user's own figures."""
    return np.sinh(_DEVIATION * dense(amounts).astype(float))
