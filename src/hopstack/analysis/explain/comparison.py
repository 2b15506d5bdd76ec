"""Whether the graph helped: the model beside one that sees no edges, on the same held-out rows."""

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.learners.linear import LinearModel
from hopstack.models.training.run import Run
from hopstack.runtime.messages import note
from hopstack.targets.scales import scale_of, spelt
from hopstack.validation.held_out import HeldOut

_FOLDS, _MOST_LEARNED = 3, 20_000
_FEW_RESAMPLES, _PLAIN = 20, 4


def linear_on_features(blocks: Blocks, held_out: HeldOut) -> np.ndarray:
    """The held-out rows' outputs from their own features alone, by fits that did not see them."""
    train, held, outputs = blocks.known, held_out.examples, np.zeros(held_out.outputs.shape)
    parts = [np.arange(len(held))]
    if np.isin(train.rows, held.rows).mean() > 0.5:
        parts = [part for _, part in held_out.folds().split(held, _FOLDS, 0)]
    for part in parts:
        others = np.flatnonzero(~np.isin(train.rows, held.rows[part]))
        fold = blocks.knowing(
            train.take(np.random.default_rng(0).permutation(others)[:_MOST_LEARNED])
        )
        linear = LinearModel.fit(fold, Run(), {blocks.own_features: 1}, penalty=0.1).model
        outputs[part] = linear.outputs_of(fold, held.rows[part])
    return outputs


def constant_outputs(held_out: HeldOut, metric: str) -> np.ndarray | None:
    """The best answer that is the same for all the held-out rows, if that makes sense."""
    held = held_out.examples
    constant = held.target.best_constant(held.values[held_out.typical], metric)
    return None if constant is None else np.tile(constant, (len(held), 1))


def warn_unless_better_than_constant(held_out: HeldOut, metric: str) -> None:
    if (constant := constant_outputs(held_out, metric)) is None:
        return
    if advantage(metric, held_out, rival := held_out.rival(constant, metric)) < 1:
        ours, theirs = (scale_of(metric).shown(each.score(metric)) for each in (held_out, rival))
        text = "The model is not clearly better than always giving the same answer"
        note("warning", f"{text}: its {spelt(metric)} is {ours}, against {theirs}.")


def advantage(metric: str, held_out: HeldOut, rival: HeldOut) -> int:
    """1 if the model scores higher, −1 if lower, 0 if a 90% paired bootstrap interval holds 0."""

    def lead(positions: np.ndarray) -> float:
        return held_out.merit(metric, positions) - rival.merit(metric, positions)

    size = 1 if metric == "accuracy" else max(abs(each.score(metric)) for each in (held_out, rival))
    found, step = lead(held_out.typical), size / len(held_out.examples)
    # A few rows make a coarse score, whose bootstrap may show no spread at all.
    if abs(found) <= 3 * step:
        return 0
    # Most leads are so large that a rough bootstrap settles them.
    is_plain = abs(found) > _PLAIN * held_out.variance(lead, _FEW_RESAMPLES) ** 0.5 + step
    is_clear = is_plain or abs(found) > 1.645 * held_out.variance(lead) ** 0.5 + step
    return int(np.sign(found)) if is_clear else 0
