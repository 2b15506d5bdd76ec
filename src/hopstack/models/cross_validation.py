"""Held-out predictions for a model that makes none of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.messages import muted_notes
from hopstack.models.recipe import Recipe, Settings
from hopstack.training.device import is_gpu
from hopstack.training.run import Run
from hopstack.validation.held_out import HeldOut
from hopstack.validation.splits import stratified_folds

FOLDS = {"quick": 2, "standard": 3, "thorough": 5}


def cross_validate(
    recipe: Recipe, blocks: Blocks, settings: Settings, run: Run
) -> Iterator[HeldOut]:
    """After each fold of the training labels, all the predictions so far."""
    folds = stratified_folds(blocks.known, FOLDS[run.effort], run.seed)
    shared = folds, recipe, blocks, settings, replace(run, on_epoch=None)
    workers, found, done = blocks.store.within_reach(run.workers), {}, 0
    for number, outputs in workers.run(_fold, range(len(folds)), *shared, gpu=is_gpu(run.device)):
        found[number] = outputs
        while done in found:
            done += 1
            held = blocks.known.take(np.concatenate([rows for _, rows in folds[:done]]))
            so_far = np.concatenate([found[each] for each in range(done)])
            yield HeldOut(held, so_far, f"{done}-fold cross-validation")


def _fold(
    number: int,
    folds: Sequence[tuple[np.ndarray, np.ndarray]],
    recipe: Recipe,
    blocks: Blocks,
    settings: Settings,
    run: Run,
) -> np.ndarray:
    def progress(stage: str, done: int, total: int) -> None:
        run.progress(f"Checking on fold {number + 1} of {len(folds)}", done, total)

    kept, held = (blocks.known.take(part) for part in folds[number])
    fold = blocks.supervised(replace(blocks.labels, train=kept))
    with muted_notes():
        fitted = recipe.fit(fold, replace(run, progress=progress), **settings)
        return fitted.model.outputs_of(fold, held.rows)
