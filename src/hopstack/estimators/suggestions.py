"""The table of rows to label next."""

import numbers
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from hopstack.features.columns import Encoder
from hopstack.insight.doubts import uncertainty
from hopstack.insight.suggest import choose, label_free_points
from hopstack.messages import InputError, note
from hopstack.pipeline.supervision import supervise

if TYPE_CHECKING:
    from hopstack.estimators.base import Classifier, Data


def suggestions(model: "Classifier", data: "Data", count: int) -> pl.DataFrame:
    """See `Classifier.suggest`."""
    if not isinstance(count, numbers.Integral) or count < 1:
        raise InputError(f"The count must be a whole number from 1 up, not {count!r}.")
    labelled = settled_rows(data)
    if count > (left := int(np.sum(~labelled))):
        note("warning", f"Only {left:,} {model.task} have no label, so all of them are suggested.")
    seed, doubt = model._plan(multilabel=False).seed, None
    if hasattr(model, "classes_"):
        inputs = model._encode(data)
        doubt = uncertainty(model._predictor.probabilities(inputs), model.multilabel_)
    else:
        inputs = Encoder().fit(data).transform(data)
    rows, sizes = choose(label_free_points(inputs, seed), labelled, doubt, min(count, left), seed)
    return pl.DataFrame({"id": data.ids.gather(rows), "stands_for": sizes})


def settled_rows(data: "Data") -> np.ndarray:
    """Which rows need no label. Refuses data in which that is all of them."""
    if data.labels is None:
        return np.zeros(len(data.ids), bool)
    known = data.labels.known
    if known.all() and data.splits:
        note("guessed", "Every row has a label, so chose among those outside train and val.")
        known = data.splits[0].train | data.splits[0].val
    if known.all():
        raise InputError(
            f"Every row already has a label in {data.labels.name!r}, so there is nothing to "
            "suggest. If that is the wrong column, name the right one with --label."
        )
    return known


def can_learn(data: "Data") -> bool:
    """Whether the labels so far are enough for a fit."""
    try:
        supervise(data)
    except InputError:
        return False
    return True
