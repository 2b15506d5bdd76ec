"""The tables of predictions and of embeddings."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hopstack.estimators.base import Classifier, Data
from hopstack.insight.doubts import confidence
from hopstack.insight.sets import TooFewLabelsError, prediction_sets
from hopstack.io.output import whole_file, write_table
from hopstack.messages import note
from hopstack.training.metrics import decide


def prediction_table(
    model: Classifier, data: Data, probabilities: np.ndarray, coverage: float | None = None
) -> pl.DataFrame:
    """`id`, `prediction`, `confidence`, `given`, each `p_<class>`, perhaps `prediction_set`."""
    answers = decide(probabilities, model.multilabel_)
    sureness = confidence(probabilities, model.multilabel_)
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
    columns = {"id": data.ids, "prediction": prediction, "confidence": sureness, "given": given}
    chances = {f"p_{name}": probabilities[:, k] for k, name in enumerate(model.classes_)}
    table = pl.DataFrame(columns | chances)
    if coverage is None:
        return table
    try:
        sets = prediction_sets(model._held_out, probabilities, coverage)
    except TooFewLabelsError as error:
        note("warning", f"No prediction sets were written. {error}")
        return table
    text = label_text(sets, model.classes_, set_separator(model))
    return table.with_columns(prediction_set=text)


def set_separator(model: Classifier) -> str:
    """The label separator, unless a class's name holds it."""
    names = "".join(map(str, model.classes_))
    return next((each for each in (model._label_separator, "|") if each not in names), "\n")


def describe_sets(
    model: Classifier, table: pl.DataFrame, coverage: float | None
) -> dict[str, Any] | None:
    """The `coverage`, `mean_size` and `separator` of the table's sets, if it has any."""
    if coverage is None or "prediction_set" not in table:
        return None
    sets, separator = table["prediction_set"], set_separator(model)
    sizes = sets.str.count_matches(separator, literal=True) + (sets != "")
    return {"coverage": coverage, "mean_size": sizes.mean(), "separator": separator}


def write_embeddings(ids: pl.Series, embeddings: np.ndarray, path: Path) -> None:
    """A .npy array, or a table of `id`, `e0`, `e1` and so on."""
    if path.suffix.lower() == ".npy":
        with whole_file(path) as temporary, temporary.open("wb") as file:
            np.save(file, embeddings)
        return
    columns = {f"e{k}": column for k, column in enumerate(embeddings.T)}
    write_table(pl.DataFrame({"id": ids} | columns), path)


def label_text(targets: np.ndarray, classes: np.ndarray, separator: str) -> pl.Series:
    """Each row's class as the user wrote it, or its classes joined by the separator."""
    names = pl.Series([str(name) for name in classes], dtype=pl.String)
    if targets.ndim == 1:
        return names.gather(targets)
    parts = [pl.when(pl.Series(targets[:, k])).then(pl.lit(name)) for k, name in enumerate(names)]
    return pl.select(pl.concat_str(parts, separator=separator, ignore_nulls=True)).to_series()
