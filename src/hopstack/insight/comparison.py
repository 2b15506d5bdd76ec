"""Whether the graph helped: the model beside one that sees no edges, on the same held-out rows."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

from hopstack.auto.view import indicators
from hopstack.features.embedding import column_scales
from hopstack.targets.metrics import score
from hopstack.training.problem import Examples, HeldOut, Inputs
from hopstack.validation.splits import stratified_folds

_FOLDS, _MOST_LEARNED, _CONSTANT_SETS = 3, 20_000, 30
_RESAMPLES, _MOST_RESAMPLED = 100, 3000


def linear_on_features(inputs: Inputs, train: Examples, held_out: HeldOut, seed: int) -> np.ndarray:
    """Ridge regression's scores for the held-out rows, from their own features alone.

    A whole graph's features are its nodes' sums, compressed. No row is scored by a fit that saw it.
    """
    scales = sparse.diags_array(column_scales(inputs))
    features: Any = inputs.rowwise(lambda rows: rows @ scales, inputs.features)
    if (offsets := inputs.offsets) is not None:
        sums = sparse.csr_array((np.ones(offsets[-1]), np.arange(offsets[-1]), offsets)) @ features
        features = sums.arcsinh() if sparse.issparse(sums) else np.arcsinh(sums)
    held, scores = held_out.examples, np.zeros(held_out.probabilities.shape)
    classes, parts = held_out.probabilities.shape[1], [np.arange(len(held))]
    if np.isin(train.rows, held.rows).mean() > 0.5:
        parts = [part for _, part in stratified_folds(held, _FOLDS, seed)]
    for part in parts:
        others = np.flatnonzero(~np.isin(train.rows, held.rows[part]))
        known = train.take(np.random.default_rng(seed).permutation(others)[:_MOST_LEARNED])
        ridge = Ridge().fit(features[known.rows], indicators(known.targets, classes))
        scores[part] = ridge.predict(features[held.rows[part]]).reshape(len(part), -1)
    return scores


def best_constant(metric: str, held_out: HeldOut) -> np.ndarray:
    """One answer for every held-out row: the commonest class, or the best few commonest labels."""
    targets, count = held_out.examples.targets, held_out.probabilities.shape[1]
    answer = indicators(targets, count).mean(axis=0)
    if targets.ndim == 2:
        sample, sizes = targets[:_MOST_RESAMPLED], np.linspace(0, count, _CONSTANT_SETS).round()
        sets = np.argsort(np.argsort(-answer)) < np.unique(sizes)[:, None]
        answer = max(sets * 1.0, key=lambda s: score(metric, sample, np.tile(s, (len(sample), 1))))
    return np.tile(answer, (len(targets), 1))


def advantage(metric: str, held_out: HeldOut, rival: np.ndarray) -> int:
    """1 if the model scores higher, −1 if lower, 0 if a 90% paired bootstrap interval holds 0."""
    targets, own = held_out.examples.targets, held_out.probabilities

    def lead(rows: np.ndarray) -> float:
        return score(metric, targets[rows], own[rows]) - score(metric, targets[rows], rival[rows])

    size = min(len(targets), _MOST_RESAMPLED)
    draws = np.random.default_rng(0).integers(len(targets), size=(_RESAMPLES, size))
    error = np.std([lead(rows) for rows in draws]) * np.sqrt(size / len(targets))
    # A few rows make a coarse score, whose bootstrap may show no spread at all.
    found, doubt = (
        lead(np.arange(len(targets))),
        max(1.645 * error, 2 / len(targets)) + 1 / len(targets),
    )
    return int(np.sign(found)) if abs(found) > doubt else 0
