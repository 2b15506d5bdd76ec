"""The weighted sum of several models' scores. A task is one batch of rows, here or on Ray."""

from typing import Any

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.model import Model, RowwiseModel, Which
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
    tasks = (
        (batch, {name: block[batch] for name, block in read.items()})
        for batch in store.spans(count, row_cells([*read.values()]) // _LARGER)
    )
    done = 0
    for (batch, _), scores in store.workers.run(_score, tasks, rowwise, blocks.target):
        total[batch] += scores
        done += len(scores)
        store.progress("Predicting", done, count)
    return total[rows]


def _score(
    task: tuple[slice, dict[str, Matrix]],
    weighted: list[tuple[float, RowwiseModel]],
    target: Target,
) -> Any:
    _, batch = task
    return sum(
        weight * model.scores_of([batch[name] for name in model.reads], target)
        for weight, model in weighted
    )
