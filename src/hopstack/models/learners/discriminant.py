"""Linear discriminant analysis, where one solve serves all the classes."""

import numpy as np
import scipy
from scipy import sparse

from hopstack.features.blocks import Blocks
from hopstack.models.learners.linear import LinearModel
from hopstack.models.model import Fitted
from hopstack.models.training.run import Run
from hopstack.runtime.store.rows import dense

# Rows that each class is imagined to have at the centre, so that one with none keeps a chance.
_IMAGINED = 0.01


def fit_discriminant(blocks: Blocks, run: Run, reads: list[str]) -> Fitted:
    """Classes are Gaussian, with one covariance. The fewer the labels, the rounder it is."""
    known = blocks.known.take(blocks.store.sample(np.arange(len(blocks.known))))
    parts = [dense(blocks[name][known.rows]) for name in reads]
    table, weights = np.hstack(parts, dtype=np.float64), known.row_weights()
    table -= (centre := np.average(table, axis=0, weights=weights))
    members = known.target.members(known.values).T @ sparse.diags_array(weights)
    counts = members.sum(axis=1) + _IMAGINED
    means = members @ table / counts[:, None]
    table -= means[known.values]

    widths = [part.shape[1] for part in parts]
    spread = np.repeat([part.var(axis=0).mean() + 1e-9 for part in parts], widths)
    scatter = table.T @ (table * weights[:, None]) + len(spread) * np.diag(spread)
    freedom = len(known) - len(np.unique(known.values)) + len(spread)
    slopes = freedom * scipy.linalg.solve(scatter, means.T, assume_a="pos")
    intercept = np.log(counts) - np.einsum("ij,ji->i", means / 2 + centre, slopes)
    each = np.split(slopes.astype(np.float32), np.cumsum(widths)[:-1])
    return Fitted(LinearModel(reads, each, intercept))
