"""Decides which labels a model may see."""

import numpy as np

from hopstack.graph.labels import Labels
from hopstack.graph.units import Data
from hopstack.messages import InputError
from hopstack.targets.categorical import ClassShares, categorical
from hopstack.targets.examples import Examples, Supervision


def labels_of(data: Data) -> Labels:
    if data.labels is None or not data.labels.known.any():
        raise InputError(
            "There are no labels to learn from. Label a few examples of each class, and name "
            "their column with --label."
        )
    return data.labels


def supervise(data: Data, class_shares: ClassShares | None = None) -> Supervision:
    """The target to learn, and its examples. Test labels leave no trace in either."""
    labels = labels_of(data)
    train, val = labels.known, np.zeros_like(labels.known)
    if data.splits:
        train, val = data.splits[0].train & labels.known, data.splits[0].val & labels.known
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
