"""Noticing a column of dates that --time does not name."""

import re
from collections.abc import Sequence

import polars as pl

from hopstack.schema.guesses import Guess
from hopstack.schema.table import Table

_LIKE_A_DATE = (
    r"^\s*([12]\d{3}[-/]\d\d?[-/]\d\d?|\d\d?/\d\d?/\d\d|\d\d?[-.]\d\d?[-.][12]\d{3}"
    r"|\d\d?[- ][A-Za-z]{3,9}[- ]\d\d|[A-Za-z]{3,9} \d\d?, [12]\d{3})"
)
_LIKE_ITS_NAME = re.compile(r"(time|timestamp|date|\bts|[_ ]at)$", re.IGNORECASE)
_UNIX_TIME = r"^[0-9]{9,10}([0-9]{3}|\.[0-9]*)?$"
_MOST_COLUMNS, _CELLS_SEEN = 100, 20


def likely_time_column(table: Table) -> str | None:
    """By its first cells. Numbers need a name like "timestamp" as well."""
    for cells in table.frame.head(10 * _CELLS_SEEN).get_columns()[:_MOST_COLUMNS]:
        if cells.dtype in (pl.Date, pl.Datetime):
            return cells.name
        named = _LIKE_ITS_NAME.search(cells.name)
        if cells.dtype == pl.String or (named and cells.dtype.is_numeric()):
            text = cells.drop_nulls().head(_CELLS_SEEN).cast(pl.String)
            like = text.str.contains(f"{_LIKE_A_DATE}|{_UNIX_TIME}" if named else _LIKE_A_DATE)
            if 2 * like.sum() > len(like):
                return cells.name
    return None


def say_that_time_is_ignored(tables: Sequence[Table]) -> None:
    """Of the last that has dates, since the labels come last."""
    for table in reversed(tables):
        if (column := likely_time_column(table)) is not None:
            Guess.TIME_IGNORED.say(place=table.place(column), column=column)
            break
