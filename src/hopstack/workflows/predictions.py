"""The tables of predictions and of embeddings."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hopstack.estimators.base import Classifier, Data
from hopstack.insight.doubts import confidence
from hopstack.io.output import write_table
from hopstack.messages import muted_notes, note
from hopstack.store.rows import Tall, dense, spans
from hopstack.store.work_folder import ArrayFile
from hopstack.store.writing import whole_file
from hopstack.targets.metrics import decide
from hopstack.validation.sets import TooFewLabelsError, prediction_sets

# The id, the labels and the confidence take about as much room as this many probabilities.
_OTHER_CELLS = 12


def write_predictions(
    model: Classifier, data: Data, probabilities: np.ndarray, coverage: float | None, path: Path
) -> dict[str, Any] | None:
    """`id`, `prediction`, `confidence`, `given`, each `p_<class>`, perhaps `prediction_set`.

    Returns the `coverage`, `mean_size` and `separator` of the sets, if any were written.
    """
    count, separator = len(probabilities), set_separator(model)
    answers: set[str] = set()
    members = 0
    if coverage is not None:
        try:
            prediction_sets(model._held_out, probabilities[:1], coverage)
        except TooFewLabelsError as error:
            note("warning", f"No prediction sets were written. {error}")
            coverage = None

    def tables() -> Iterator[pl.DataFrame]:
        nonlocal members
        for rows in spans(count, len(model.classes_) + _OTHER_CELLS):
            table = _table(model, data, probabilities[rows], rows)
            answers.update(table["prediction"].unique().head(2))
            if coverage is not None:
                with muted_notes():
                    sets = prediction_sets(model._held_out, probabilities[rows], coverage)
                members += int(sets.sum())
                table = table.with_columns(
                    prediction_set=label_text(sets, model.classes_, separator)
                )
            yield table

    write_table(tables(), path)
    if count > 10 * len(model.classes_) and len(answers) == 1:
        note(
            "warning",
            f"Every prediction is {answers.pop()!r}. The other classes may need more labels, or "
            "choose by --metric macro-f1, or rank the rows by their p_ columns.",
        )
    if coverage is None:
        return None
    return {"coverage": coverage, "mean_size": members / count, "separator": separator}


def _table(model: Classifier, data: Data, probabilities: np.ndarray, rows: slice) -> pl.DataFrame:
    answers = decide(probabilities, model.multilabel_)
    sureness = confidence(probabilities, model.multilabel_)
    prediction = label_text(answers, model.classes_, model._label_separator)
    given = pl.repeat(None, len(answers), dtype=pl.String, eager=True)
    if (labels := data.labels) is not None and (known := labels.known[rows]).any():
        text = label_text(labels.targets[rows][known], labels.classes, labels.separator)
        given = given.scatter(np.flatnonzero(known), text)
    columns = {
        "id": data.ids[rows],
        "prediction": prediction,
        "confidence": sureness,
        "given": given,
    }
    chances = {f"p_{name}": probabilities[:, k] for k, name in enumerate(model.classes_)}
    return pl.DataFrame(columns | chances)


def set_separator(model: Classifier) -> str:
    """The label separator, unless a class's name holds it."""
    names = "".join(map(str, model.classes_))
    return next((each for each in (model._label_separator, "|") if each not in names), "\n")


def write_embeddings(ids: pl.Series, embeddings: Tall, path: Path) -> None:
    """A .npy array, or a table of `id`, `e0`, `e1` and so on."""
    parts = ((rows, dense(embeddings[rows])) for rows in spans(*embeddings.shape))
    if path.suffix.lower() == ".npy":
        with whole_file(path) as temporary, temporary.open("wb") as file:
            ArrayFile(file).write(part for _, part in parts)
        return
    tables = (
        pl.DataFrame({"id": ids[rows]} | {f"e{k}": column for k, column in enumerate(part.T)})
        for rows, part in parts
    )
    write_table(tables, path)


def label_text(targets: np.ndarray, classes: np.ndarray, separator: str) -> pl.Series:
    """Each row's class as the user wrote it, or its classes joined by the separator."""
    names = pl.Series([str(name) for name in classes], dtype=pl.String)
    if targets.ndim == 1:
        return names.gather(targets)
    parts = [pl.when(pl.Series(targets[:, k])).then(pl.lit(name)) for k, name in enumerate(names)]
    return pl.select(pl.concat_str(parts, separator=separator, ignore_nulls=True)).to_series()
