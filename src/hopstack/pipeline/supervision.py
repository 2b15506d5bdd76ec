"""Decides which labels a model may see."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from hopstack.graph.collection import GraphCollection
from hopstack.graph.graph import Graph
from hopstack.graph.label_column import class_keys
from hopstack.messages import InputError, unknown_name
from hopstack.training.problem import Examples, Supervision

ClassShares = Mapping[Any, float] | Sequence[float] | np.ndarray


def supervise(
    data: Graph | GraphCollection, class_shares: ClassShares | None = None
) -> tuple[np.ndarray, Supervision]:
    """The classes to learn, and their examples. Test labels leave no trace in either."""
    labels = data.labels
    if labels is None or not labels.known.any():
        raise InputError(
            "There are no labels to learn from. Label a few examples of each class, and name "
            "their column with --label."
        )
    train, val = labels.known, np.zeros_like(labels.known)
    if data.splits:
        train, val = data.splits[0].train & labels.known, data.splits[0].val & labels.known
    if not train.any():
        raise InputError(
            "No labelled row is in the split's 'train' part, so nothing can be learned."
        )

    seen = labels.take(train | val).counts() > 0
    classes = labels.classes[seen]
    trained = labels.classes[labels.take(train).counts() > 0]
    if len(trained) < (1 if labels.multilabel else 2):
        found = f"only the class {str(trained[0])!r}" if len(trained) else "no class"
        raise InputError(
            f"The training labels in {labels.name!r} hold {found}. Label at least one example "
            "of a second class."
        )
    targets = labels.targets[:, seen] if labels.multilabel else (seen.cumsum() - 1)[labels.targets]
    return classes, Supervision(
        train=Examples(np.flatnonzero(train), targets[train]),
        val=Examples(np.flatnonzero(val), targets[val]),
        num_classes=len(classes),
        class_shares=_shares(class_shares, labels.classes, seen, labels.multilabel),
    )


def class_positions(wanted: Sequence[Any] | np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Where each wanted label is among the classes, or -1. `1` matches `"1"`, and `Spam` `spam`."""

    def keys(labels: Sequence[Any] | np.ndarray) -> list[str]:
        return class_keys(pl.Series([str(label) for label in labels], dtype=pl.String)).to_list()

    exact = {str(label): position for position, label in enumerate(classes)}
    loose = {key: position for position, key in enumerate(keys(classes))}
    pairs = zip(wanted, keys(wanted), strict=True)
    return np.array([exact.get(str(label), loose.get(key, -1)) for label, key in pairs], dtype=int)


def _shares(
    given: ClassShares | None, classes: np.ndarray, seen: np.ndarray, multilabel: bool
) -> np.ndarray | None:
    if given is None:
        return None
    names = [str(name) for name in classes]
    if hasattr(given, "items"):  # Also a pandas Series, whose order says nothing.
        given = dict(given.items())
        shares = np.full(len(classes), np.nan)
        for name, position in zip(given, class_positions(list(given), classes), strict=True):
            if position < 0:
                raise unknown_name("class", str(name), names)
            shares[position] = given[name]
    else:
        shares = np.asarray(given, dtype=float)
    if shares.shape != seen.shape or not (np.isfinite(shares[seen]) & (shares[seen] > 0)).all():
        raise InputError(
            f"The class shares need a positive number for each class: {', '.join(names)}."
        )
    return shares[seen] if multilabel else shares[seen] / shares[seen].sum()
