"""Whether the graph helped: the model beside one that sees no edges, on the same held-out rows."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

from hopstack.features.embedding import column_scales
from hopstack.features.inputs import Inputs
from hopstack.targets.examples import Examples
from hopstack.validation.held_out import HeldOut
from hopstack.validation.splits import stratified_folds

_FOLDS, _MOST_LEARNED = 3, 20_000
_RESAMPLES, _MOST_RESAMPLED = 100, 3000


def linear_on_features(inputs: Inputs, train: Examples, held_out: HeldOut, seed: int) -> np.ndarray:
    """Ridge regression's scores for the held-out rows, from their own features alone.

    A whole graph's features are its nodes' sums, compressed. No row is scored by a fit that saw it.
    """
    scales = sparse.diags_array(column_scales(inputs))
    features = inputs.units.gathered(
        inputs.store.rowwise(lambda rows: rows @ scales, inputs.features)
    )

    held, scores = held_out.examples, np.zeros(held_out.outputs.shape)
    parts = [np.arange(len(held))]
    if np.isin(train.rows, held.rows).mean() > 0.5:
        parts = [part for _, part in stratified_folds(held, _FOLDS, seed)]
    for part in parts:
        others = np.flatnonzero(~np.isin(train.rows, held.rows[part]))
        known = train.take(np.random.default_rng(seed).permutation(others)[:_MOST_LEARNED])
        ridge = Ridge().fit(features[known.rows], known.matrix())
        scores[part] = ridge.predict(features[held.rows[part]]).reshape(len(part), -1)
    return scores


def advantage(metric: str, held_out: HeldOut, rival: np.ndarray) -> int:
    """1 if the model scores higher, −1 if lower, 0 if a 90% paired bootstrap interval holds 0."""
    held, own = held_out.examples, held_out.outputs

    def lead(rows: np.ndarray) -> float:
        some = held.take(rows)
        return some.score(metric, own[rows]) - some.score(metric, rival[rows])

    size = min(len(held), _MOST_RESAMPLED)
    draws = np.random.default_rng(0).integers(len(held), size=(_RESAMPLES, size))
    error = np.std([lead(rows) for rows in draws]) * np.sqrt(size / len(held))
    # A few rows make a coarse score, whose bootstrap may show no spread at all.
    found, doubt = (
        lead(np.arange(len(held))),
        max(1.645 * error, 2 / len(held)) + 1 / len(held),
    )
    return int(np.sign(found)) if abs(found) > doubt else 0
