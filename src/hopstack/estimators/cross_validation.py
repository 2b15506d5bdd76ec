"""Held-out predictions for a model that makes none of its own."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hopstack.messages import muted_notes
from hopstack.models.spec import Model, Settings
from hopstack.training.problem import Examples, HeldOut, Inputs, Run, Supervision
from hopstack.training.splits import stratified_folds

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
    for number, (kept, held) in enumerate(folds, 1):

        def progress(stage: str, done: int, total: int, number: int = number) -> None:
            run.progress(f"Checking on fold {number} of {len(folds)}", done, total)

        fold = replace(labels, train=labels.train.take(kept))
        with muted_notes():
            fitted = model.fit(
                inputs, fold, settings, replace(run, progress=progress, on_epoch=None)
            )
            probabilities = fitted.predictor.probabilities(inputs)
        yield labels.train.take(held), probabilities[labels.train.rows[held]]


def joined(folds: list[tuple[Examples, np.ndarray]]) -> HeldOut:
    rows, targets, probabilities = (
        np.concatenate(parts)
        for parts in zip(*((held.rows, held.targets, found) for held, found in folds), strict=True)
    )
    return HeldOut(Examples(rows, targets), probabilities, f"{len(folds)}-fold cross-validation")
