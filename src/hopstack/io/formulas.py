"""Keep a spreadsheet from running a user's text as a formula, in a way that can be undone.

A cell that starts with = + - @, a tab or a line break gets an apostrophe in front, unless it is a
plain number. So does one that already has apostrophes in front, which makes `restore` exact.
"""

import polars as pl

_FORMULA = r"^'*[=+\-@\t\r\n]"
_NUMBER = r"^'*[+-]([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?$"


def neutralise(cells: pl.Series) -> pl.Series:
    """Put an apostrophe in front of each formula.

    >>> neutralise(pl.Series(["=1+1", "-1", "'=1+1"])).to_list()
    ["'=1+1", '-1', "''=1+1"]
    """
    return ("'" + cells).zip_with(_is_formula(cells), cells).alias(cells.name)


def restore(cells: pl.Series) -> pl.Series:
    """Undo `neutralise`."""
    marked = cells.str.starts_with("'")
    if not marked.any():
        return cells
    return cells.str.slice(1).zip_with(marked & _is_formula(cells), cells)


def _is_formula(cells: pl.Series) -> pl.Series:
    return cells.str.contains(_FORMULA) & ~cells.str.contains(_NUMBER)
