"""Held-out predictions for a model that makes none of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from hopstack.messages import muted_notes
from hopstack.models.spec import Model, Settings
from hopstack.parallel import run_tasks, worker_count
from hopstack.training.problem import Examples, HeldOut, Inputs, Run, Supervision
from hopstack.validation.splits import stratified_folds

FOLDS = {"quick": 2, "standard": 3, "thorough": 5}


def can_cross_validate(labels: Supervision) -> bool:
    """With one label in each class, every held-out row is of a class that the fit never saw."""
    targets = labels.train.targets
    return bool((targets.sum(0) if labels.multilabel else np.bincount(targets)).max() > 1)


def fold_predictions(
    model: Model, inputs: Inputs, labels: Supervision, settings: Settings, run: Run
) -> Iterator[tuple[Examples, np.ndarray]]:
    """Each fold of the training labels, with its probabilities from a fit on the other folds."""
    folds = stratified_folds(labels.train, FOLDS[run.effort], run.seed)
    shared = folds, model, inputs, labels, settings, replace(run, on_epoch=None)
    numbers = range(len(folds))
    # Past the memory budget the folds stay here, where they share the blocks in the work folder.
    if worker_count() and inputs.work is None:
        found = dict(run_tasks(_fold, numbers, *shared, gpu=run.device != "cpu"))
        yield from (found[number] for number in numbers)
    else:
        yield from (_fold(number, *shared) for number in numbers)


def _fold(
    number: int,
    folds: Sequence[tuple[np.ndarray, np.ndarray]],
    model: Model,
    inputs: Inputs,
    labels: Supervision,
    settings: Settings,
    run: Run,
) -> tuple[Examples, np.ndarray]:
    def progress(stage: str, done: int, total: int) -> None:
        run.progress(f"Checking on fold {number + 1} of {len(folds)}", done, total)

    kept, held = (labels.train.take(part) for part in folds[number])
    with muted_notes():
        fold = replace(labels, train=kept)
        fitted = model.fit(inputs, fold, settings, replace(run, progress=progress))
        return held, fitted.predictor.probabilities(inputs)[held.rows]


def joined(folds: list[tuple[Examples, np.ndarray]]) -> HeldOut:
    rows, targets, probabilities = (
        np.concatenate(parts)
        for parts in zip(*((held.rows, held.targets, found) for held, found in folds), strict=True)
    )
    return HeldOut(Examples(rows, targets), probabilities, f"{len(folds)}-fold cross-validation")
