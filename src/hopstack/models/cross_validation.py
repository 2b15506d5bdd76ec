"""Held-out predictions for a model that makes none of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.recipe import Recipe, Settings
from hopstack.models.training.run import Run
from hopstack.runtime.messages import muted_notes
from hopstack.runtime.progress import counted
from hopstack.targets.examples import Examples
from hopstack.validation.held_out import HeldOut
from hopstack.validation.splitter import Trial

FOLDS = {"quick": 2, "standard": 3, "thorough": 5}


def cross_validate(
    recipe: Recipe, blocks: Blocks, settings: Settings, run: Run
) -> Iterator[HeldOut]:
    """After each fold, all the predictions so far."""
    trials = run.folds.trials(blocks.labels, FOLDS[run.effort], run.seed)
    shared = trials, recipe, blocks, settings, replace(run, on_epoch=None)
    workers, found = blocks.store.within_reach(run.workers), []
    each = workers.map(_fold, range(len(trials)), *shared, gpu=recipe.asks_for_gpu(run))
    for outputs in counted(run.progress, "Checking on the folds", each, len(trials)):
        found.append(outputs)
        held = Examples.joined([trial.held for trial in trials[: len(found)]])
        yield HeldOut(held, np.concatenate(found), run.folds.name(len(found)))


def _fold(
    number: int,
    trials: Sequence[Trial],
    recipe: Recipe,
    blocks: Blocks,
    settings: Settings,
    run: Run,
) -> np.ndarray:
    def progress(stage: str, done: int, total: int) -> None:
        run.progress(f"Checking on fold {number + 1} of {len(trials)}", done, total)

    seen, held = trials[number]
    fold = blocks.supervised(seen)
    with muted_notes():
        fitted = recipe.fit(fold, replace(run, progress=progress), **settings)
        return fold.target.as_held_out(fitted.model.outputs_of(fold, held.rows))
