"""The weighted sum of several models' scores. On a large graph, a batch of rows at a time."""

from typing import Any

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.model import Model, RowwiseModel, Which
from hopstack.models.trees import Trees
from hopstack.runtime.parallel.workers import HERE
from hopstack.runtime.progress import counted
from hopstack.runtime.store.rows import Matrix, row_cells
from hopstack.targets.target import Target

# Trees are slow to start on a batch, so these are this many times larger than others.
_LARGER = 4


def summed_scores(
    blocks: Blocks, weighted: list[tuple[float, Model]], offsets: np.ndarray, rows: Which
) -> np.ndarray:
    """Rows that are listed are few, and are scored at once."""
    if not isinstance(rows, slice):
        return sum((weight * model.scores(blocks, rows) for weight, model in weighted), offsets)
    store, count = blocks.store, blocks.inputs.num_rows
    total: np.ndarray = np.tile(offsets.astype(store.float_type), (count, 1))
    rowwise = []
    for weight, model in weighted:
        if isinstance(model, RowwiseModel):
            rowwise.append((weight, model))
        else:
            total += weight * model.scores(blocks, slice(None))
    read = {name: blocks[name] for _, model in rowwise for name in model.reads}
    if not read:
        return total[rows]
    parts = [*store.spans(count, row_cells([*read.values()]) // _LARGER)]
    tasks = ({name: block[part] for name, block in read.items()} for part in parts)
    # Any other model scores a row sooner than it could be sent.
    pays = len(parts) > 1 and any(isinstance(model, Trees) for _, model in rowwise)
    found = (store.workers if pays else HERE).map(_score, tasks, rowwise, blocks.target)
    for scores, part in zip(
        counted(store.progress, "Predicting", found, len(parts)), parts, strict=True
    ):
        total[part] += scores
    return total[rows]


def _score(
    batch: dict[str, Matrix], weighted: list[tuple[float, RowwiseModel]], target: Target
) -> Any:
    return sum(
        weight * model.scores_of([batch[name] for name in model.reads], target)
        for weight, model in weighted
    )
