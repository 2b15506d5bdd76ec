"""The table of predictions."""

import numpy as np
import polars as pl

from hopstack.estimators.base import Classifier, Data
from hopstack.messages import note
from hopstack.training.metrics import decide


def prediction_table(model: Classifier, data: Data, probabilities: np.ndarray) -> pl.DataFrame:
    """`id`, `prediction`, `confidence`, `given`, and `p_<class>` for each class."""
    answers = decide(probabilities, model.multilabel_)
    if model.multilabel_:
        # The chance that the whole set is right, if the labels are independent.
        confidence = np.maximum(probabilities, 1 - probabilities).prod(axis=1)
    else:
        confidence = probabilities.max(axis=1)
    prediction = label_text(answers, model.classes_, model._label_separator)
    if len(prediction) > 10 * len(model.classes_) and prediction.n_unique() == 1:
        note(
            "warning",
            f"Every prediction is {prediction[0]!r}. The other classes may need more labels, or "
            "choose by --metric macro-f1, or rank the rows by their p_ columns.",
        )

    given = pl.repeat(None, len(data.ids), dtype=pl.String, eager=True)
    if (labels := data.labels) is not None and labels.known.any():
        text = label_text(labels.targets[labels.known], labels.classes, labels.separator)
        given = given.scatter(np.flatnonzero(labels.known), text)
    columns = {"id": data.ids, "prediction": prediction, "confidence": confidence, "given": given}
    chances = {f"p_{name}": probabilities[:, k] for k, name in enumerate(model.classes_)}
    return pl.DataFrame(columns | chances)


def label_text(targets: np.ndarray, classes: np.ndarray, separator: str) -> pl.Series:
    """Each row's class as the user wrote it, or its classes joined by the separator."""
    names = pl.Series([str(name) for name in classes], dtype=pl.String)
    if targets.ndim == 1:
        return names.gather(targets)
    parts = [pl.when(pl.Series(targets[:, k])).then(pl.lit(name)) for k, name in enumerate(names)]
    return pl.select(pl.concat_str(parts, separator=separator, ignore_nulls=True)).to_series()
