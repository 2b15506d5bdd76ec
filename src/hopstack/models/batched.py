"""The weighted sum of several models' scores. On a large graph, a batch of rows at a time."""

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.model import Model, RowwiseModel, Which
from hopstack.runtime.progress import counted
from hopstack.runtime.store.rows import row_cells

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
    for part in counted(store.progress, "Predicting", parts, len(parts)):
        batch = {name: block[part] for name, block in read.items()}
        total[part] += sum(
            weight * model.scores_of([batch[name] for name in model.reads], blocks.target)
            for weight, model in rowwise
        )
    return total[rows]
