"""The steps of a fit: choose the folds, train, hold labels out, and finish the outputs."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hopstack.domains.graphs.among_fitted import AmongFitted
from hopstack.features.blocks import Blocks
from hopstack.graph.task import Task
from hopstack.models.banded import Banded
from hopstack.models.calibrated import Calibrated
from hopstack.models.cross_validation import FOLDS, cross_validate
from hopstack.models.model import Fitted
from hopstack.models.ranked import by_degree
from hopstack.models.selection.forms import in_best_form
from hopstack.models.training.run import Run
from hopstack.pipeline.domains import domain_of, splitter_for
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import InputError, note
from hopstack.runtime.progress import show_stage
from hopstack.targets.categorical import Categorical
from hopstack.targets.numbers import Numbers
from hopstack.targets.positives import Positives
from hopstack.validation.cross_validation import CrossValidation, Evidence


def prepared(
    plan: Plan, task: Task, blocks: Blocks, space: Workspace
) -> tuple[Blocks, Run, CrossValidation]:
    """The blocks with their labels in the form to learn, and a run on folds that suit them."""
    train, groups = blocks.known.rows, task.groups
    if groups is not None and len(np.unique(groups.codes[train])) < 2:
        raise InputError(
            f"All the training labels are in one group of {groups.name!r}, so the model cannot be "
            "tested on a new group. Label some rows of a second group, or leave out `group`."
        )
    show_stage("Choosing the folds")
    plain = splitter_for(task, np.append(train, blocks.labels.val.rows))
    domain = domain_of(blocks.inputs)
    validation = domain.validation.of(blocks, task, plain, plan.seed)
    validation = replace(validation, spent=task.labels.spent if task.labels else None)
    run = replace(plan.run(space), folds=validation.folds)
    formed = blocks if domain.ensemble.keeps_form(blocks, run) else in_best_form(blocks, run)
    return formed, run, validation


def fit_and_estimate(
    plan: Plan, blocks: Blocks, run: Run, validation: CrossValidation
) -> tuple[Fitted, dict[str, Any] | None]:
    """The finished fit, and the score to expect of it if any label could be held out."""
    show_stage(f"Fitting {plan.model}")
    fitted = plan.recipe.fit(blocks, run, **plan.settings)
    held_out, train = fitted.held_out, blocks.known
    sample: Evidence | None = None
    served = held_out and (fitted.model.calibrated or validation.serves(held_out))
    if not served and plan.cross_validate and train.target.can_cross_validate(train.values):
        *_, held_out = held_out, *cross_validate(plan.recipe, blocks, plan.settings, run)
    show_stage("Estimating the error")
    if held_out:
        held_out, sample = validation.judged(held_out, partial(fitted.model.outputs, blocks))
    fitted = replace(fitted, held_out=held_out)
    for kind, finish in _FINISHES.items():
        if isinstance(blocks.target, kind):
            fitted = finish(blocks, run, fitted, **plan.settings)
    fitted = AmongFitted.fit(blocks, run, fitted)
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
    if validation.spent is not None:
        held_out = held_out.take(np.flatnonzero(~np.isin(held_out.examples.rows, validation.spent)))
        held_out, sample = validation.judged(held_out, partial(fitted.model.outputs, blocks))
    expected = sample.estimate(held_out, plan.metric, partial(fitted.model.outputs, blocks))
    expected["sample"] = sample.summary() if len(held_out.examples) else None
    return replace(fitted, held_out=sample.pooled(held_out)), expected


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
