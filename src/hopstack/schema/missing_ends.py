"""Marks such as NULL at an edge's end. As a node, one would link rows that share nothing."""

from collections.abc import Sequence

import polars as pl

from hopstack.schema.ids import sample_of, share_among
from hopstack.schema.rules import Rule
from hopstack.schema.table import Table

# Each is a node after all if most ids are spelt so, as among countries' codes or words.
_MARKS = {"NA": "^[A-Z]{2}$", "NULL": "^[A-Z]{3,}$", "NaN": None, "\\N": None}
_MARKS |= {"nan": "^[a-z]+$", "null": "^[a-z]+$", "None": "^[A-Z][a-z]+$"}
END_MARKS = tuple(_MARKS)


def marks_of_no_end(ends: pl.Series, nodes: Table | None) -> list[str]:
    """Those among these ends that are unlike the other ids, and have no row among the `nodes`."""
    if ends.dtype != pl.String or not (marked := ends.is_in(END_MARKS)).any():
        return []
    some, others = sample_of(ends), sample_of(ends.filter(~marked))
    columns = [] if nodes is None else [c for c in nodes.frame if c.dtype == pl.String]

    def is_node(mark: str) -> bool:
        if (like := _MARKS[mark]) and 2 * others.str.contains(like).sum() > len(others):
            return True
        return any((c == mark).sum() == 1 and share_among(some, c) > 0.5 for c in columns)

    return [mark for mark in ends.filter(marked).unique() if not is_node(mark)]


def without_missing_ends(edges: Table, ends: Sequence[str], nodes: Table | None) -> Table:
    """With those cells empty."""
    columns = [each for name in ends if (each := edges.frame[name]).dtype == pl.String]
    if not columns or Rule.MISSING_END_IS_NO_NODE not in edges.rules:
        return edges
    marks = marks_of_no_end(pl.concat(columns), nodes)
    return edges.with_columns(each.replace(marks, None) for each in columns) if marks else edges
