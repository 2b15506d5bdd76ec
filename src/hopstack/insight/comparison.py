"""Whether the graph helped: the model beside one that sees no edges, on the same held-out rows."""

import numpy as np

from hopstack.auto.learners.linear import LinearModel
from hopstack.features.blocks import Blocks
from hopstack.training.run import Run
from hopstack.validation.held_out import HeldOut
from hopstack.validation.splits import stratified_folds

_FOLDS, _MOST_LEARNED = 3, 20_000
_RESAMPLES, _MOST_RESAMPLED = 100, 3000


def linear_on_features(blocks: Blocks, held_out: HeldOut) -> np.ndarray:
    """The held-out rows' outputs from their own features alone, by fits that did not see them."""
    train, held, outputs = blocks.known, held_out.examples, np.zeros(held_out.outputs.shape)
    parts = [np.arange(len(held))]
    if np.isin(train.rows, held.rows).mean() > 0.5:
        parts = [part for _, part in stratified_folds(held, _FOLDS, 0)]
    for part in parts:
        others = np.flatnonzero(~np.isin(train.rows, held.rows[part]))
        fold = blocks.knowing(
            train.take(np.random.default_rng(0).permutation(others)[:_MOST_LEARNED])
        )
        linear = LinearModel.fit(fold, Run(), {blocks.own_features: 1}, penalty=0.1).model
        outputs[part] = linear.outputs_of(fold, held.rows[part])
    return outputs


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
