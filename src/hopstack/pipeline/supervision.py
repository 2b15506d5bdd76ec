"""Decides which labels a model may see."""

import numpy as np

from hopstack.graph.data import Data
from hopstack.graph.labels import Labels
from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError, counted, note
from hopstack.schema.times import require_horizon
from hopstack.targets.categorical import ClassShares, categorical
from hopstack.targets.examples import Examples, Supervision

_GAPS = (
    " If the empty labels are just missing, and are not rows to predict, remove those rows, or "
    "give `at` a later date."
)
_LATEST_TESTED = "With `time`, the test rows of a split must be the latest. Check `horizon` too."


def labels_of(data: Data) -> Labels:
    if data.labels is None or not data.labels.known.any():
        raise InputError(
            "There are no labels to learn from. Label a few examples of each class, and name "
            "their column with `label`."
        )
    return data.labels


def supervise(data: Data, class_shares: ClassShares | None = None) -> Supervision:
    """The target to learn, and its examples. Test labels leave no trace in either."""
    labels = labels_of(data)
    if data.dates is not None:
        data.dates.check(data.task)
    train, val = labels.known, np.zeros_like(labels.known)
    if data.splits:
        train, val = data.splits[0].train & labels.known, data.splits[0].val & labels.known
    if data.task.dated is not None:
        require_horizon(data.schema.options.horizon)
        train, val = _known_in_time(data.task, train | val), np.zeros_like(val)
    if not train.any():
        raise InputError(
            "No labelled row is in the split's 'train' part, so nothing can be learned."
        )
    rows = np.flatnonzero(train | val)
    target, values = labels.target.learned(labels.values[train], labels.values[rows])
    weights = (
        None if labels.weights is None else labels.weights[rows] / labels.weights[train].mean()
    )
    seen, shares = Examples(target, rows, values, weights), None
    if class_shares is not None:
        shares = categorical(labels.target).shares(class_shares, categorical(target))
    return Supervision(seen.take(train[rows]), seen.take(val[rows]), shares)


def _known_in_time(task: Task, offered: np.ndarray) -> np.ndarray:
    """Folds go forward in time, so validation labels are learned like any others."""
    entities, cutoff, trained = task.dated, task.cutoff, task.trainable
    assert entities is not None
    chosen = task.splits or cutoff == entities.at
    overtaken = not chosen and bool((entities.times[offered] > cutoff).any())
    if offered.any() and not trained.any():
        raise InputError(
            f"No label is known before {entities.written(cutoff)}, the date of the rows to "
            "predict. "
            + (_LATEST_TESTED if task.splits else "Give earlier labels, or check `horizon`.")
            + _GAPS * overtaken
        )
    if late := int(np.sum(offered & ~trained)):
        text = f"Did not learn from {counted(late, 'label')} that only became known after "
        text += f"{entities.written(cutoff)}, the date of the first row to predict."
        note("warning" if overtaken else "guessed", text + _GAPS * overtaken, late)
    return trained
