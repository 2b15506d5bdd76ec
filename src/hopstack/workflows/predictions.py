"""The tables of predictions and of embeddings."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from hopstack.domains.links.answers import LinkAnswers
from hopstack.io.output import Destination, write_table
from hopstack.pipeline.answers import Answers
from hopstack.runtime.messages import note
from hopstack.runtime.progress import show_stage
from hopstack.runtime.store.rows import Tall, dense, spans
from hopstack.runtime.store.work_folder import ArrayFile
from hopstack.runtime.store.writing import whole_file
from hopstack.targets.categorical import Categorical


def write_predictions(
    answers: Answers | LinkAnswers, destination: Destination, rows: str = "all"
) -> int:
    """Returns the number of rows written."""
    if isinstance(answers, LinkAnswers):
        return answers.write(destination)
    target, given, sizes = answers.pipeline.target, set[str](), list[int]()

    def tables() -> Iterator[pl.DataFrame]:
        for table in answers.batches(rows, destination.keeps_types, destination.parts_ids):
            sizes.append(table.height)
            if isinstance(target, Categorical):
                given.update(table["prediction"].drop_nulls().unique().head(2))
            yield table

    show_stage("Writing the predictions")
    destination.write(tables())
    if sum(sizes) > 10 * target.width and len(given) == 1 and not answers.has_queue:
        note(
            "warning",
            f"Every prediction is {given.pop()!r}. The other classes may need more labels. You "
            "can also pass `metric='macro-f1'`, which gives rare classes more weight, or rank the "
            "rows by one class with `positive`.",
        )
    return sum(sizes)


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
