"""The tables of predictions and of embeddings."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from hopstack.graph.units import Data
from hopstack.io.output import write_table
from hopstack.messages import muted_notes, note
from hopstack.pipeline.pipeline import Pipeline
from hopstack.store.rows import Tall, dense, spans
from hopstack.store.work_folder import ArrayFile
from hopstack.store.writing import whole_file
from hopstack.targets.categorical import categorical
from hopstack.validation.sets import TooFewLabelsError, prediction_sets

# The id, the labels and the confidence take about as much room as this many outputs.
_OTHER_CELLS = 12


def write_predictions(
    pipeline: Pipeline, data: Data, outputs: np.ndarray, coverage: float | None, path: Path
) -> dict[str, Any] | None:
    """`id`, the target's columns, and perhaps `prediction_set`.

    Returns the `coverage`, `mean_size` and `separator` of the sets, if any were written.
    """
    target, count = pipeline.target, len(outputs)
    sets = None if coverage is None else _Sets.if_possible(pipeline, outputs, coverage)
    answers: set[str] = set()

    def tables() -> Iterator[pl.DataFrame]:
        for rows in spans(count, target.width + _OTHER_CELLS):
            columns = {"id": data.ids[rows]} | target.columns(outputs[rows], _given(data, rows))
            table = pl.DataFrame(columns | (sets.column(outputs[rows]) if sets else {}))
            answers.update(table["prediction"].unique().head(2))
            yield table

    write_table(tables(), path)
    if count > 10 * target.width and len(answers) == 1:
        note(
            "warning",
            f"Every prediction is {answers.pop()!r}. The other classes may need more labels, or "
            "choose by --metric macro-f1, or rank the rows by their p_ columns.",
        )
    if sets is None:
        return None
    return {"coverage": coverage, "mean_size": sets.members / count, "separator": sets.separator}


def _given(data: Data, rows: slice) -> pl.Series:
    given = pl.repeat(None, rows.stop - rows.start, dtype=pl.String, eager=True)
    if (labels := data.labels) is not None and (known := labels.known[rows]).any():
        return given.scatter(np.flatnonzero(known), labels.target.text(labels.values[rows][known]))
    return given


class _Sets:
    """Writes prediction sets as text, and counts their members."""

    def __init__(self, pipeline: Pipeline, coverage: float) -> None:
        self.target, self.held_out = categorical(pipeline.target), pipeline.held_out
        self.coverage, self.members = coverage, 0
        # The label separator, unless a class's name holds it.
        names = "".join(self.target.names)
        self.separator = next((s for s in (self.target.separator, "|") if s not in names), "\n")

    @classmethod
    def if_possible(cls, pipeline: Pipeline, outputs: np.ndarray, coverage: float) -> Self | None:
        try:
            prediction_sets(pipeline.held_out, outputs[:1], coverage)
        except TooFewLabelsError as error:
            note("warning", f"No prediction sets were written. {error}")
            return None
        return cls(pipeline, coverage)

    def column(self, outputs: np.ndarray) -> dict[str, pl.Series]:
        with muted_notes():
            sets = prediction_sets(self.held_out, outputs, self.coverage)
        self.members += int(sets.sum())
        return {"prediction_set": self.target.joined(sets, self.separator)}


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
