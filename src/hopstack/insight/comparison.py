"""Whether the graph helped: the model beside one that sees no edges, on the same held-out rows."""

import numpy as np
from scipy import sparse
from sklearn.linear_model import Ridge

from hopstack.auto.embedding import column_scales
from hopstack.auto.view import indicators
from hopstack.training.metrics import score
from hopstack.training.problem import Examples, HeldOut, Inputs
from hopstack.training.splits import stratified_folds

_FOLDS, _MOST_LEARNED = 3, 20_000
_RESAMPLES, _MOST_RESAMPLED = 100, 3000


def linear_on_features(inputs: Inputs, train: Examples, held_out: HeldOut, seed: int) -> np.ndarray:
    """Ridge regression's scores for the held-out rows, from their own features alone.

    A whole graph's features are its nodes' sums, compressed. No row is scored by a fit that saw it.
    """
    features = inputs.features @ sparse.diags_array(column_scales(inputs))
    if (offsets := inputs.offsets) is not None:
        sums = sparse.csr_array((np.ones(offsets[-1]), np.arange(offsets[-1]), offsets)) @ features
        features = sums.arcsinh() if sparse.issparse(sums) else np.arcsinh(sums)
    held, scores = held_out.examples, np.zeros(held_out.probabilities.shape)
    parts = [np.arange(len(held))]
    if np.isin(train.rows, held.rows).mean() > 0.5:
        parts = [part for _, part in stratified_folds(held, _FOLDS, seed)]
    for part in parts:
        others = np.flatnonzero(~np.isin(train.rows, held.rows[part]))
        known = train.take(np.random.default_rng(seed).permutation(others)[:_MOST_LEARNED])
        ridge = Ridge().fit(features[known.rows], indicators(known.targets, scores.shape[1]))
        scores[part] = ridge.predict(features[held.rows[part]]).reshape(len(part), -1)
    return scores


def always_the_commonest(held_out: HeldOut) -> np.ndarray:
    """The same probabilities for every held-out row: the classes' shares."""
    truth = indicators(held_out.examples.targets, held_out.probabilities.shape[1])
    return np.tile(truth.mean(axis=0), (len(truth), 1))


def advantage(metric: str, held_out: HeldOut, rival: np.ndarray) -> int:
    """1 if the model scores higher, −1 if lower, 0 if a 90% paired bootstrap interval holds 0."""
    targets, own = held_out.examples.targets, held_out.probabilities

    def lead(rows: np.ndarray) -> float:
        return score(metric, targets[rows], own[rows]) - score(metric, targets[rows], rival[rows])

    size = min(len(targets), _MOST_RESAMPLED)
    draws = np.random.default_rng(0).integers(len(targets), size=(_RESAMPLES, size))
    error = np.std([lead(rows) for rows in draws]) * np.sqrt(size / len(targets))
    # The bootstrap of a handful of rows can show no spread at all.
    found, doubt = lead(np.arange(len(targets))), max(1.645 * error, 2 / len(targets))
    return int(np.sign(found)) if abs(found) > doubt else 0
