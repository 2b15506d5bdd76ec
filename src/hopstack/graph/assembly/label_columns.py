"""Several label columns as one set of labels, in which a gap is unknown."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.graph.labels import Labels
from hopstack.runtime.messages import note
from hopstack.schema.guesses import Guess
from hopstack.targets.categorical import class_keys
from hopstack.targets.label_sets import LabelSets

YES = {"1", "true", "t", "yes", "y", "x", "+", "pos", "positive"}
NO = {"0", "-1", "false", "f", "no", "n", "-", "neg", "negative"}


def joined_labels(columns: Sequence[Labels]) -> Labels:
    """A column of yes and no is one label. Any other gives a `column=class` for each class."""
    names, flags, gaps = [], [], []
    for column in map(_without_minus_ones, columns):
        for name, has in _labels_in(column).items():
            names.append(name)
            flags.append(has & column.known)
            gaps.append(~column.known)
    separator = next((mark for mark in ";|" if mark not in "".join(names)), "\t")
    name = ", ".join(column.name for column in columns)
    target = LabelSets(np.array(names), name=name, separator=separator)
    return Labels.of_flags(target, np.column_stack(flags), np.column_stack(gaps))


def _without_minus_ones(column: Labels) -> Labels:
    names = column.classes.astype(str).tolist()
    if set(names) != {"-1", "0", "1"}:
        return column
    Guess.MINUS_ONE_IS_A_GAP.say(column=column.name)
    return replace(column, known=column.known & (column.values != names.index("-1")))


def _labels_in(column: Labels) -> dict[str, np.ndarray]:
    keys = class_keys(pl.Series(column.classes.astype(str), dtype=pl.String)).to_list()
    if not set(keys) <= YES | NO:
        return {
            f"{column.name}={name}": column.values == k for k, name in enumerate(column.classes)
        }
    if keys and set(keys) <= YES:
        note(
            "warning",
            f"No label in {column.name!r} is a no, so it will be predicted for every row. An empty "
            "cell is unknown: write 0 where the answer is no.",
        )
    return {column.name: np.isin(column.values, [k for k, key in enumerate(keys) if key in YES])}
