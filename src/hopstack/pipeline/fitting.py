"""The steps of a fit: choose the folds, train, hold labels out, and finish the outputs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hopstack.domains.temporal.splitter import Forward, ForwardSplitter, Outlook
from hopstack.features.blocks import Blocks
from hopstack.graph.units import Data, nodes_of
from hopstack.models.banded import Banded
from hopstack.models.calibrated import Calibrated
from hopstack.models.cross_validation import FOLDS, cross_validate
from hopstack.models.model import Fitted
from hopstack.models.ranked import by_degree
from hopstack.models.selection.forms import in_best_form
from hopstack.models.training.run import Run
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import note
from hopstack.targets.categorical import Categorical
from hopstack.targets.numbers import Numbers
from hopstack.targets.positives import Positives
from hopstack.validation.distance_matching import DistanceMatching
from hopstack.validation.sample import LabelSample


def prepared(
    plan: Plan, data: Data, blocks: Blocks, space: Workspace
) -> tuple[Blocks, Run, DistanceMatching | Forward]:
    """The blocks with their labels in the form to learn, and a run on folds that suit them."""
    history = nodes_of(data).history
    imitation = (
        DistanceMatching.of(blocks, data.groups, plan.seed)
        if history is None
        else Forward(ForwardSplitter.of(history, blocks.known.rows))
    )
    run = replace(plan.run(space), folds=imitation.folds)
    return in_best_form(blocks, run), run, imitation


def fit_and_estimate(
    plan: Plan, blocks: Blocks, run: Run, imitation: DistanceMatching | Forward
) -> tuple[Fitted, dict[str, Any] | None]:
    """The finished fit, and the score to expect of it if any label could be held out."""
    fitted = plan.recipe.fit(blocks, run, **plan.settings)
    held_out, train = fitted.held_out, blocks.known
    sample: LabelSample | Outlook | None = None
    served = held_out and (fitted.model.calibrated or imitation.serves(held_out))
    if not served and plan.cross_validate and train.target.can_cross_validate(train.values):
        *_, held_out = held_out, *cross_validate(plan.recipe, blocks, plan.settings, run)
    if held_out:
        held_out, sample = imitation.judged(held_out, partial(fitted.model.outputs, blocks))
    fitted = replace(fitted, held_out=held_out)
    for kind, finish in _FINISHES.items():
        if isinstance(blocks.target, kind):
            fitted = finish(blocks, run, fitted, **plan.settings)
    target = fitted.target or blocks.target
    if target.favours:
        note(
            "guessed",
            "The predictions favour the less common labels, since otherwise too few of them would "
            "be found. So a prediction may not be the label with the highest probability.",
        )
    if not (fitted.held_out and sample):
        return fitted, None
    held_out = fitted.held_out.decided_by(target)
    expected = sample.estimate(held_out, plan.metric, partial(fitted.model.outputs, blocks))
    expected["sample"] = sample.summary() if len(held_out.examples) else None
    return replace(fitted, held_out=held_out), expected


def _beside_degree(blocks: Blocks, run: Run, /, fitted: Fitted, **settings: Any) -> Fitted:
    if fitted.held_out is None:
        return fitted
    found = [
        blocks.target.as_held_out(by_degree(blocks.supervised(seen))[held.rows])
        for seen, held in run.folds.trials(blocks.labels, FOLDS[run.effort], run.seed)
    ]
    return replace(
        fitted, held_out=replace(fitted.held_out, baselines={"degree only": np.vstack(found)})
    )


# What each kind of target makes of a fit, once its held-out labels are there.
_FINISHES: dict[type, Callable[..., Fitted]] = {
    Categorical: Calibrated.fit,
    Numbers: Banded.fit,
    Positives: _beside_degree,
}
