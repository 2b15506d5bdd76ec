"""Deciding, from its name and its cells, what a column is and how to encode it."""

import re
from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from hopstack.features.columns import convert, readers
from hopstack.features.columns.encoding import Encoding
from hopstack.features.columns.scalers import (
    BAG_DENSITY,
    Bag,
    OneHot,
    Scaler,
    Standardiser,
    fit_scaler,
)
from hopstack.features.columns.smiles import holds_smiles, molecule_encodings
from hopstack.features.setup import Setup
from hopstack.graph.tables import FeatureTable
from hopstack.schema.cells import are_codes
from hopstack.schema.guesses import Guess

MAX_CATEGORIES, MAX_WORDS = 5_000, 20_000
_FEW_CATEGORIES = 50
_MIN_COUNT_COLUMNS = 50
# So many cells usually show that a column has fractions.
_GLANCE = 1000
# With a greater share of distinct values than this, a column may be an id.
_NEARLY_ALL = 0.9
# In fewer rows, distinct or consecutive numbers are no sign of an id.
_MIN_COUNTER_ROWS = 20
# A column with more different numbers than this is no category, whatever words are among them.
_FEW_NUMBERS, _MOSTLY = 10, 0.8
_CODE_WORDS = {"id", "uid", "suid", "uuid", "guid", "key", "code", "zip", "zipcode", "postcode"}

ID_LIKE, CONSTANT, EMPTY = "looks like an id", "constant", "empty"

# What a column holds and its reader, or else the reason to drop it.
Choice = tuple[str, readers.Reader] | str


def choose_encodings(table: FeatureTable, setup: Setup) -> tuple[list[Encoding], dict[str, str]]:
    """The encodings of a table's data, and why each other column is dropped."""
    encodings, dropped = [], {}

    def together(name: str, sources: list[str], holds: str, reader: readers.Reader) -> None:
        scaler = fit_scaler(reader.read(table, setup), setup.bags)
        encodings.append(Encoding(name, sources, holds, reader, scaler))

    if table.features is not None and table.features.shape[1]:
        together("features", [], "matrix", readers.matrix_reader(table.features))
    if counts := _count_columns(table):
        together(f"{counts[0]} … {counts[-1]}", counts, "counts", readers.Counts(counts))

    # A node that was added for an edge's sake has a gap in every column, which says nothing more.
    described = np.full(len(table), table.columns.width < 2)
    for name in table.columns.columns:
        described |= readers.cells_of(table, name).is_not_null().to_numpy()
    for name in table.without(counts).columns.columns:
        if holds_smiles(table, name):
            encodings += molecule_encodings(table, name, setup)
        elif isinstance(chosen := _choice(table, name, described), str):
            dropped[name] = chosen
        else:
            encodings.append(_encoding(table, name, *chosen, setup))
    return encodings, dropped


def _choice(table: FeatureTable, name: str, described: np.ndarray) -> Choice:
    choose = _TOLD.get(table.column_types.get(name, ""), _choose)
    return choose(name, readers.cells_of(table, name), described)


def _encoding(
    table: FeatureTable, name: str, holds: str, reader: readers.Reader, setup: Setup
) -> Encoding:
    scaler: Scaler
    if isinstance(reader, readers.Category):
        scaler = OneHot()
    elif isinstance(reader, readers.Words):
        scaler = Bag.fit(reader.read(table, setup), setup.bags)
    else:
        scaler = Standardiser.fit(reader.read(table, setup))
    return Encoding(name, [name], holds, reader, scaler)


def _count_columns(table: FeatureTable) -> list[str]:
    """The columns of a table that has one for each word, or none if it is not such a table."""
    densities = {}
    for name in table.without([*table.column_types]).columns.columns:
        column = readers.cells_of(table, name)
        if column.dtype == pl.Boolean or (column.dtype.is_numeric() and not (column < 0).any()):
            values = np.nan_to_num(column.cast(pl.Float64).to_numpy())
            density = np.count_nonzero(values) / max(len(values), 1)
            if density < 0.5:
                densities[name] = density
    enough = len(densities) >= _MIN_COUNT_COLUMNS
    return list(densities) if enough and 0 < np.mean([*densities.values()]) <= BAG_DENSITY else []


def _choose(name: str, column: pl.Series, described: np.ndarray) -> Choice:
    if column.dtype.is_numeric():
        return _number(name, column, described)
    text = convert.folded_text(column).drop_nulls()
    if text.is_empty():
        return EMPTY
    if column.dtype.is_temporal():
        return _date(name, column, described)
    if text.is_in([*convert.TRUTH]).all():
        return _category(name, column, described, "boolean")
    if _is_mostly_numbers(name, column):
        return _quantity(name, column, described)
    return _category_or_text(name, column, described)


def _date(name: str, column: pl.Series, described: np.ndarray) -> Choice:
    if (parts := readers.date_parts(convert.as_times(column)).drop_nulls()).is_empty():
        return EMPTY
    varying = [part.name for part in parts if part.n_unique() > 1]
    return ("date", readers.Date(name, varying)) if varying else CONSTANT


def _is_mostly_numbers(name: str, column: pl.Series) -> bool:
    """A few cells such as "about 5" make no text of a column of measurements."""
    filled = column.filter(convert.is_filled(column)).cast(pl.String)
    if not convert.as_quantities(filled.head(100)).count() or are_codes(filled) or _is_code(name):
        return False
    numbers = convert.as_quantities(filled)
    words = filled.filter(numbers.is_null())
    varied = numbers.n_unique() > _FEW_NUMBERS or (numbers % 1 != 0).any()
    too_long = filled.str.contains("^[0-9]{19}").any()  # For anything but ids.
    if not varied or too_long or len(words) > (1 - _MOSTLY) * len(filled):
        return False
    if len(words):
        details = {"column": name, "example": words[0][:40], "override": f"{name}=category"}
        Guess.MOSTLY_NUMBERS.warn(len(words), **details)
    return True


def _is_code(name: str) -> bool:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)
    return bool(words) and (words[-1].lower() in _CODE_WORDS or words[0].lower() == "id")


def _number(name: str, column: pl.Series, described: np.ndarray) -> Choice:
    values = convert.as_quantities(column).to_numpy()
    chosen = _quantity(name, column, described)
    if not isinstance(chosen, str) and all(map(_are_whole, (values[:_GLANCE], values))):
        finite = values[np.isfinite(values)]
        distinct, rows = np.unique(finite), len(finite)
        if _is_code(name):
            return (
                ID_LIKE
                if len(distinct) > _NEARLY_ALL * rows
                else _category(name, column, described, "code")
            )
        if len(distinct) == rows >= _MIN_COUNTER_ROWS and distinct[-1] == distinct[0] + rows - 1:
            return ID_LIKE
    return chosen


def _are_whole(values: np.ndarray) -> bool:
    return bool(np.all((values == values.round()) | np.isnan(values)))


def _quantity(name: str, column: pl.Series, described: np.ndarray) -> Choice:
    values = convert.as_quantities(column).to_numpy()
    finite = np.isfinite(values)
    flag_gaps = bool((described & ~finite).any())
    if not finite.any():
        return EMPTY
    if not flag_gaps and np.all((values == values[finite.argmax()]) | ~finite):
        return CONSTANT
    return "number", readers.Number(name, flag_gaps)


def _category_or_text(name: str, column: pl.Series, described: np.ndarray) -> Choice:
    values = convert.as_categories(column).drop_nulls()
    words = convert.as_words(column)
    rows, distinct = len(values), values.n_unique()
    few = distinct <= min(_FEW_CATEGORIES, rows / 2)
    short = len(words) < 1.5 * rows
    if few or distinct == 1 or (short and distinct <= _NEARLY_ALL * rows):
        return _category(name, column, described)
    serial = values.str.contains(r"^[!-~]*\d[!-~]*$").sum() > _NEARLY_ALL * rows
    if distinct > _NEARLY_ALL * rows and serial:
        return ID_LIKE
    return _words(name, words, rows)


def _text(name: str, column: pl.Series, described: np.ndarray) -> Choice:
    return _words(name, convert.as_words(column), column.count())


def _words(name: str, words: pl.DataFrame, rows: int) -> Choice:
    # A word in one row cannot carry a label to another, and a word in all rows tells none apart.
    spread = _by_frequency(words.unique()["word"]).filter(pl.col("count").is_between(2, rows - 1))
    if spread.is_empty():
        return ID_LIKE
    return "text", readers.Words(name, spread["value"].head(MAX_WORDS).sort())


def _category(
    name: str, column: pl.Series, described: np.ndarray, holds: str = "category"
) -> Choice:
    values = convert.as_categories(column)
    seen = _by_frequency(values.drop_nulls())
    if seen.is_empty():
        return EMPTY
    if len(seen) == 1 and not (described & values.is_null().to_numpy()).any():
        return CONSTANT
    kept = seen.filter(pl.col("count") > 1) if len(seen) > _FEW_CATEGORIES else seen
    if kept.is_empty():
        return ID_LIKE
    written = column.cast(pl.String).str.strip_chars()
    spellings = pl.DataFrame({"value": values, "shown": written}).group_by("value").min()
    kept = kept.head(MAX_CATEGORIES).join(spellings, on="value").sort("value")
    return holds, readers.Category(name, kept["value"], kept["shown"], len(kept) == len(seen))


def _by_frequency(values: pl.Series) -> pl.DataFrame:
    return values.alias("value").value_counts().sort(["count", "value"], descending=[True, False])


# What chooses for a column whose type the user gave.
_TOLD: dict[str, Callable[[str, pl.Series, np.ndarray], Choice]] = {
    "number": _quantity,
    "category": _category,
    "code": partial(_category, holds="code"),
    "boolean": partial(_category, holds="boolean"),
    "text": _text,
    "date": _date,
}
