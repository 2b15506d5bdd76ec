"""Deciding, from its name and its cells, what a column is and how to encode it."""

import re
from dataclasses import dataclass

import numpy as np
import polars as pl

from hopstack.graph.graph import Graph
from hopstack.messages import note
from hopstack.training.encoding import cells, readers
from hopstack.training.encoding.scalers import (
    BAG_DENSITY,
    Bag,
    Bags,
    OneHot,
    Scaler,
    Standardiser,
    fit_scaler,
)

MAX_CATEGORIES, MAX_WORDS = 5_000, 20_000
_FEW_CATEGORIES = 50
_MIN_COUNT_COLUMNS = 50
# The share of filled cells that must be numbers, or dates, for the column to be.
_MOSTLY = 0.9
# In fewer rows, distinct or consecutive numbers are no sign of an id.
_MIN_COUNTER_ROWS = 20
_CODE_WORDS = {"id", "uid", "uuid", "guid", "key", "code", "zip", "zipcode", "postcode"}

ID_LIKE, CONSTANT, EMPTY = "looks like an id", "constant", "empty"


@dataclass(frozen=True)
class Block:
    """Encoded columns that share an origin.

    Attributes:
        sources: The user's columns that `reader` needs.
        type: What the user is told that they hold.
    """

    name: str
    sources: list[str]
    type: str
    reader: readers.Reader
    scaler: Scaler

    def count_gaps(self, raw: readers.Matrix) -> int:
        """How many of the user's cells are empty or unusable, given what the reader made of them."""
        gaps = ~np.isfinite(raw if isinstance(raw, np.ndarray) else raw.data)
        return int(gaps.any(axis=1).sum() if isinstance(self.reader, readers.Date) else gaps.sum())


def choose_blocks(graph: Graph, bags: Bags) -> tuple[list[Block], dict[str, str]]:
    """The blocks that encode a graph's data, and why each other column is dropped."""
    blocks, dropped = [], {}
    if graph.features is not None and graph.features.shape[1]:
        reader = readers.FeatureMatrix(graph.features.shape[1])
        blocks.append(Block("features", [], "matrix", reader, fit_scaler(graph.features, bags)))
    counts = _count_columns(graph.columns)
    if counts:
        name, together = f"{counts[0]} … {counts[-1]}", readers.Counts(counts)
        blocks.append(
            Block(name, counts, "counts", together, fit_scaler(together.read(graph), bags))
        )
    # A node that was added for an edge's sake has a gap in every column, which says nothing more.
    described = np.full(graph.num_nodes, graph.columns.width < 2)
    for column in graph.columns:
        described |= column.is_not_null().to_numpy()
    taken = set(counts)
    for column in (column for column in graph.columns if column.name not in taken):
        chosen = _choose(column, described)
        if isinstance(chosen, str):
            dropped[column.name] = chosen
        else:
            blocks.append(_block(graph, column.name, *chosen, bags))
    return blocks, dropped


def _block(graph: Graph, name: str, holds: str, reader: readers.Reader, bags: Bags) -> Block:
    scaler: Scaler
    if isinstance(reader, readers.Category):
        scaler = OneHot()
    elif isinstance(reader, readers.Words):
        scaler = Bag.fit(reader.read(graph), bags)
    elif isinstance(reader, readers.Vector):
        scaler = fit_scaler(reader.read(graph), bags)
    else:
        scaler = Standardiser.fit(reader.read(graph))
    return Block(name, [name], holds, reader, scaler)


def _count_columns(table: pl.DataFrame) -> list[str]:
    """The columns of a table that has one for each word, or none if it is not such a table."""
    densities = {}
    for column in table:
        if column.dtype.is_numeric() or column.dtype == pl.Boolean:
            values = np.nan_to_num(column.cast(pl.Float64).to_numpy())
            density = np.count_nonzero(values) / max(len(values), 1)
            if density < 0.5 and np.all(values >= 0):
                densities[column.name] = density
    enough = len(densities) >= _MIN_COUNT_COLUMNS
    return list(densities) if enough and 0 < np.mean([*densities.values()]) <= BAG_DENSITY else []


def _choose(column: pl.Series, described: np.ndarray) -> tuple[str, readers.Reader] | str:
    """What the column holds and its reader, or else the reason to drop it."""
    if not cells.is_readable(column):
        return "nested or binary values"
    if width := readers.vector_width(column):
        return "vector", readers.Vector(column.name, width)
    present = column.filter(cells.filled(column))
    if not len(present):
        return EMPTY
    if not cells.is_list(column):
        if not present.dtype.is_numeric() and cells.as_text(present).is_in([*cells.TRUTH]).all():
            return _category(column, "boolean", described)
        if _is_numeric(present):
            return _number(column, described)
        if day_format := _day_format(present):
            parts = readers.date_parts(cells.as_times(present, day_format)).drop_nulls()
            varying = [part.name for part in parts if part.n_unique() > 1]
            return ("date", readers.Date(column.name, day_format, varying)) if varying else CONSTANT
    return _category_or_text(column, described)


def _is_numeric(present: pl.Series) -> bool:
    if present.dtype.is_numeric():
        return True
    # Leading zeros mark a code, such as a postcode.
    padded = cells.as_text(present).str.contains(r"^0\d+$").any()
    return not padded and cells.as_numbers(present).count() >= _MOSTLY * len(present)


def _number(column: pl.Series, described: np.ndarray) -> tuple[str, readers.Reader] | str:
    values = cells.as_numbers(column).to_numpy()
    finite = np.isfinite(values)
    distinct, rows = np.unique(values[finite]), finite.sum()
    flag_gaps = bool((described & ~finite).any())
    if len(distinct) < (1 if flag_gaps else 2):
        return CONSTANT if rows else EMPTY
    if np.all(distinct == distinct.round()):
        words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", column.name)
        if words and words[-1].lower() in _CODE_WORDS:
            return (
                ID_LIKE if len(distinct) > _MOSTLY * rows else _category(column, "code", described)
            )
        if len(distinct) == rows >= _MIN_COUNTER_ROWS and distinct[-1] == distinct[0] + rows - 1:
            return ID_LIKE
    return "number", readers.Number(column.name, flag_gaps)


def _day_format(present: pl.Series) -> str | None:
    """The format that reads the most cells as dates, if it reads nearly all."""
    sample = present.gather_every(len(present) // 2000 + 1)
    read = {pattern: cells.as_times(sample, pattern).count() for pattern in cells.DAY_FORMATS}
    best = max(read, key=read.__getitem__)
    if read[best] < _MOSTLY * len(sample):
        return None
    swapped = best.replace("%d", "%M").replace("%m", "%d").replace("%M", "%m")
    if read.get(swapped) == read[best]:
        note("guessed", f"The dates in column {present.name!r} put the day before the month.")
    return best


def _category_or_text(column: pl.Series, described: np.ndarray) -> tuple[str, readers.Reader] | str:
    values = cells.as_categories(column).drop_nulls()
    words = cells.as_words(column)
    rows, distinct = len(values), values.n_unique()
    few = distinct <= min(_FEW_CATEGORIES, rows / 2) and not cells.is_list(column)
    short = len(words) < 1.5 * rows
    if few or distinct == 1 or (short and distinct <= _MOSTLY * rows and not cells.is_list(column)):
        return _category(column, "category", described)
    serial = values.str.contains(r"^[!-~]*\d[!-~]*$").sum() > _MOSTLY * rows
    if distinct > _MOSTLY * rows and serial:
        return ID_LIKE
    # A word in one row cannot carry a label to another, and a word in all rows tells none apart.
    spread = _by_frequency(words.unique()["word"]).filter(pl.col("count").is_between(2, rows - 1))
    if spread.is_empty():
        return ID_LIKE
    return "text", readers.Words(column.name, spread["value"].head(MAX_WORDS).sort())


def _category(
    column: pl.Series, holds: str, described: np.ndarray
) -> tuple[str, readers.Reader] | str:
    values = cells.as_categories(column)
    seen = _by_frequency(values.drop_nulls())
    if len(seen) == 1 and not (described & values.is_null().to_numpy()).any():
        return CONSTANT
    kept = seen.filter(pl.col("count") > 1) if len(seen) > _FEW_CATEGORIES else seen
    written = column.cast(pl.String).str.strip_chars() if not cells.is_list(column) else values
    spellings = pl.DataFrame({"value": values, "shown": written}).group_by("value").min()
    kept = kept.head(MAX_CATEGORIES).join(spellings, on="value").sort("value")
    return holds, readers.Category(
        column.name, kept["value"], kept["shown"], len(kept) == len(seen)
    )


def _by_frequency(values: pl.Series) -> pl.DataFrame:
    return values.alias("value").value_counts().sort(["count", "value"], descending=[True, False])
