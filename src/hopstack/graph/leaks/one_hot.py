"""Columns of 0 and 1 that are the labels over again, as one-hot encoding leaves them."""

import numpy as np
import polars as pl

from hopstack.graph.labels import Labels
from hopstack.schema.role_columns import role_name
from hopstack.targets.classes import Classes

# Among fewer labelled rows, fair features could agree with the labels by chance.
_FEWEST_ROWS = 10


def one_hot_copies(columns: pl.DataFrame, labels: Labels) -> list[str]:
    """Those that are called after the class that they mark, or complete a label of 0 and 1."""
    if not isinstance(labels.target, Classes) or labels.known.sum() < _FEWEST_ROWS:
        return []
    classes = [role_name(str(name)) for name in labels.classes]
    codes, rows = labels.values[labels.known], np.flatnonzero(labels.known)
    binary = classes in (["0", "1"], ["false", "true"])
    endings = ("",) if binary else tuple(filter(None, classes))
    flags = {
        column.name: marked
        for column in columns
        if column.dtype.is_numeric() or column.dtype == pl.Boolean
        if role_name(column.name).endswith(endings)
        if (marked := _as_flags(column.gather(rows))) is not None
    }
    if binary:
        others = [name for name, marked in flags.items() if not marked[codes == 1].any()]
        stem = labels.name.rpartition("_")[0]  # As in club_a and club_b, from get_dummies.
        akin = len(others) > 1 or (bool(stem) and all(name.startswith(stem) for name in others))
        complete = (
            akin and len(others) > 0 and (sum(flags[name] for name in others) + codes == 1).all()
        )
        return others if complete else []
    return [
        name
        for name, marked in flags.items()
        if np.array_equal(marked, codes == (code := codes[marked.argmax()]))
        and role_name(name).endswith(classes[code])
    ]


def _as_flags(cells: pl.Series) -> np.ndarray | None:
    values = cells.cast(pl.Float32).to_numpy()
    return values == 1 if values.any() and ((values == 0) | (values == 1)).all() else None
