"""Rows that share a value, linked through a node for that value."""

from collections.abc import Collection, Mapping

import numpy as np
import polars as pl

from hopstack.graph.tables import EdgeType, NodeType
from hopstack.runtime.messages import counted, note
from hopstack.schema.cells import as_text, without_marks
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import positions_in, sample_of, tidy
from hopstack.schema.lists import lists_in
from hopstack.schema.words import words

PLACEHOLDER = (
    r"^(unknown|undefined|unspecified|missing|not (available|applicable|known|given|provided)"
    r"|tb[ad]|n\.a\.?|nil|anonymous|-1|\W+|x{3,}|[0\W]{3,}|9{4,})$"
)


def linked_by(
    columns: list[pl.Series],
    node_type: str,
    types: Mapping[str, str],
    taken: Collection[str],
    dated: bool,
) -> tuple[NodeType, EdgeType]:
    """The values, and the edge type from the rows to them. Neither gets a name that is `taken`."""
    values = [_values_in(each, whole=types.get(each.name) == "category") for each in columns]
    pairs = pl.concat(values).unique(maintain_order=True)
    empty = pairs["value"].str.contains(PLACEHOLDER)
    name = ",".join(column.name for column in columns)
    if count := int(empty.sum()):
        example = pairs["value"].filter(empty)[0]
        text = (
            f"Made no links from {counted(count, 'placeholder')} in {name!r}, such as {example!r}."
        )
        note("repaired", text, count)
    pairs = pairs.filter(~empty)
    repeated = pairs["value"].is_duplicated()
    # A value that one row has joins it to no other. With dates it stays, or a link would tell of a
    # row that is yet to come.
    pairs = pairs if dated else pairs.filter(repeated)
    if not repeated.any():
        note(
            "warning",
            f"No two rows share a value of {name!r}, so `link_by` makes no links from it.",
        )
    ids = pairs["value"].unique(maintain_order=True)
    starts, ends = pairs["row"].to_numpy().astype(np.int32), positions_in(pairs["value"], ids)
    shared = [
        word
        for word in words(columns[0].name).split()
        if all(word in words(c.name).split() for c in columns)
    ]
    noun = " ".join(shared) or " or ".join(words(column.name) for column in columns)
    while name in taken:
        name += " value"
    return NodeType(ids), EdgeType(name, node_type, name, starts, ends, noun=noun)


def _values_in(column: pl.Series, whole: bool) -> pl.DataFrame:
    """A row for each value of each cell, without case or extra spaces."""
    lists = column if whole or isinstance(column.dtype, pl.List) else _as_lists(as_text(column))
    pairs = lists.to_frame("value").with_row_index("row")
    pairs = pairs.explode("value") if isinstance(lists.dtype, pl.List) else pairs
    values = tidy(without_marks(as_text(pairs["value"])).str.to_lowercase())
    return pairs.with_columns(values.str.replace_all(r"\s+", " ")).drop_nulls()


def _as_lists(cells: pl.Series) -> pl.Series:
    """A comma is also found within names and addresses, so its parts must be seen on their own."""
    if (lists := lists_in(cells)) is not None:
        return lists
    some = sample_of(cells).unique()
    for mark in "|;,":
        parts = some.filter(some.str.contains(mark, literal=True)).str.split(mark).explode()
        alone = parts.str.strip_chars().is_in(some.implode())
        if len(parts) and (mark != "," or alone.sum() > len(parts) / 10):
            Guess.SEVERAL_VALUES.say(
                column=cells.name, mark=mark, override=f"{cells.name}=category"
            )
            return cells.str.split(mark)
    return cells
