"""Several label columns as one set of labels, in which a gap is unknown."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.graph.labels import Labels
from hopstack.runtime.messages import listed, note
from hopstack.schema.guesses import Guess
from hopstack.schema.table import Table
from hopstack.targets.categorical import class_keys
from hopstack.targets.classes import Classes
from hopstack.targets.label_sets import LabelSets

YES = {"1", "true", "t", "yes", "y", "x", "+", "pos", "positive"}
NO = {"0", "-1", "false", "f", "no", "n", "-", "neg", "negative"}


def joined_labels(columns: Sequence[Labels], table: Table) -> Labels:
    """A column of yes and no is one label. Any other gives a `column=class` for each class."""
    names, flags, gaps = [], [], []
    for column in map(_without_minus_ones, _with_blanks_as_no(columns, table)):
        for name, has in _labels_in(column).items():
            names.append(name)
            flags.append(has & column.known)
            gaps.append(~column.known)
    separator = next((mark for mark in ";|" if mark not in "".join(names)), "\t")
    name = ", ".join(column.name for column in columns)
    target = LabelSets(np.array(names), name=name, separator=separator)
    return Labels.of_flags(target, np.column_stack(flags), np.column_stack(gaps))


def _with_blanks_as_no(columns: Sequence[Labels], table: Table) -> Sequence[Labels]:
    """In columns that are only ticked, as on a form. A row with no label at all stays unknown."""
    if table.fitted is not None:
        ticked = [each for each in columns if f"ticks in {each.name}" in table.fitted.roles]
    else:
        ticked = [each for each in columns if _keys(each) and set(_keys(each)) <= YES]
    if not ticked:
        return columns
    names = [each.name for each in ticked]
    table.schema.roles.update({f"ticks in {name}": name for name in names})
    if table.fitted is None:
        text = f"Treated an empty cell of {listed(names)} as 'no' in the rows that have any label"
        note("guessed", f"{text}, since the only other value is 'yes'.")
    answered = np.any([each.known for each in columns], axis=0)

    def filled(column: Labels) -> Labels:
        yes = column.known & _is_yes(column)
        return Labels(Classes(np.array(["no", "yes"]), name=column.name), yes.astype(int), answered)

    return [filled(each) if each.name in names else each for each in columns]


def _keys(column: Labels) -> list[str]:
    return class_keys(pl.Series(column.classes.astype(str), dtype=pl.String)).to_list()


def _is_yes(column: Labels) -> np.ndarray:
    return np.isin(column.values, [k for k, key in enumerate(_keys(column)) if key in YES])


def _without_minus_ones(column: Labels) -> Labels:
    names = column.classes.astype(str).tolist()
    if set(names) != {"-1", "0", "1"}:
        return column
    Guess.MINUS_ONE_IS_A_GAP.say(column=column.name)
    return replace(column, known=column.known & (column.values != names.index("-1")))


def _labels_in(column: Labels) -> dict[str, np.ndarray]:
    if not set(_keys(column)) <= YES | NO:
        return {
            f"{column.name}={name}": column.values == k for k, name in enumerate(column.classes)
        }
    return {column.name: _is_yes(column)}
