"""The user's `outcome` and `where`, as polars expressions on a frame of events."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import polars as pl

from hopstack.graph.assembly.events.events import Events
from hopstack.runtime.messages import InputError, cause_of, counted, unknown_name
from hopstack.schema.cells import as_numbers
from hopstack.schema.key_names import is_like_an_id
from hopstack.schema.table import Table, is_plain
from hopstack.schema.times import TIME, date_columns

# polars opens the files of a subquery as it parses, so the text itself is checked. A subquery
# starts with a bracket, and only a comment could come between that and its first word.
_SUBQUERY = re.compile(
    r"\(\s*((select|with|from|values|table|insert|update|delete|merge)\b|/[*/]|--|#)", re.IGNORECASE
)
_NAME = r'"(?:[^"]|"")*"|`[^`]*`|[^\W\d]\w*'
_TOKEN = re.compile(
    rf"'(?:[^']|'')*'|(?P<sum>\bsum\s*\()|(?P<table>{_NAME})\.(?P<column>{_NAME})|{_NAME}"
    r"|(?P<goes_on>\)\s*filter\s*\()|[()]",
    re.IGNORECASE,
)
_LONGEST = 2000
_BEFORE_SUM, _AFTER_SUM = "round(coalesce(", ", 0), 9)"


@dataclass(frozen=True)
class Sql:
    """The `text` of an `option`, with the name in `Events.columns` of each column that it reads."""

    option: str
    text: str
    expression: pl.Expr
    columns: dict[str, str]

    @classmethod
    def of(cls, option: str, text: str, events: Events) -> Self:
        if len(text := str(text)) > _LONGEST:
            raise InputError(
                f"`{option}` has {len(text):,} characters, and the limit is {_LONGEST:,}."
            )
        if _SUBQUERY.search(text) or _SUBQUERY.search(rewritten := _rewritten(text)):
            raise InputError(
                f"`{option}` cannot hold a subquery. To use a table that the events point to, name "
                f"its column as TABLE.COL. {example(option, events.log)}"
            )
        with explained(option, events):
            expression = pl.sql_expr(rewritten)
        known = events.columns()
        folded = {name.casefold(): name for name in reversed(known)}
        columns = {}
        for name in expression.meta.root_names():
            if (found := name if name in known else folded.get(name.casefold())) is None:
                bare = [each for each in known if each in events.log.schema.names]
                choices = [
                    *bare,
                    *(k for k, v in known.items() if v[0] != events.name and k != v[1]),
                ]
                cause = unknown_name(f"column for `{option}` called", name, choices)
                raise InputError(f"{cause} {_QUOTES} {example(option, events.log)}")
            columns[name] = found
        if expression.meta.has_multiple_outputs():
            raise InputError(f"`{option}` must name its columns. {example(option, events.log)}")
        return cls(option, text, expression, columns)


_QUOTES = (
    "Write a name with spaces as \"unit price\", a text as 'paid' and a day as date '2024-01-31'."
)


def _rewritten(text: str) -> str:
    """With TABLE.COL as one name. A sum of nothing is 0, as is that of a price and its refunds.

    >>> _rewritten("sum(n * items.price) filter (where s = 'sum(') = 0")
    'round(coalesce(sum(n * "items.price") filter (where s = \\'sum(\\'), 0), 9) = 0'
    """
    closing: list[str] = []

    def token(found: re.Match[str]) -> str:
        if found["table"]:
            parts = (re.sub(r'^["`]|["`]$', "", found[part]) for part in ("table", "column"))
            return '"{}.{}"'.format(*parts)
        if found["sum"] or found[0] == "(":
            closing.append(")" + _AFTER_SUM * bool(found["sum"]))
            return f"{_BEFORE_SUM}sum(" if found["sum"] else "("
        return closing.pop() if found[0] == ")" and closing else found[0]

    return _TOKEN.sub(token, text)


@contextmanager
def explained(option: str, events: Events, columns: Iterable[pl.Series] = ()) -> Iterator[None]:
    """Turn what polars says of an expression on these columns into a message."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = cause_of(error).rstrip(".").replace(_BEFORE_SUM, "").replace(_AFTER_SUM, "")
        hint = next(
            filter(None, map(_slip_in, columns)), f"{_QUOTES} {example(option, events.log)}"
        )
        raise InputError(f"`{option}` cannot be evaluated: {cause}. {hint}") from None


def _slip_in(cells: pl.Series) -> str | None:
    """What keeps a column of mostly numbers from being read as such."""
    if cells.dtype != pl.String or is_like_an_id(cells.name):
        return None
    if not cells.count():
        return f"The column {cells.name!r} is empty."
    others = cells.filter(as_numbers(cells).is_null()).drop_nulls()
    if not 0 < 2 * len(others) < cells.count():
        return None
    return (
        f"The column {cells.name!r} has {counted(len(others), 'cell')} with something other than "
        f"a number, such as {others[0][:40]!r}. Correct those, or pass "
        f"`type={f'{cells.name}=number'!r}` to treat them as empty."
    )


def example(option: str, log: Table) -> str:
    """One that works on this table of events."""
    log = log.without([TIME, *date_columns(log)])
    cells = (
        each for each in log.frame.head(100) if is_plain(each) and not is_like_an_id(each.name)
    )
    numbers = (each.name for each in cells if 2 * as_numbers(each).count() > len(each))
    name = next((k for k in numbers if k != log.schema.roles.get("id")), None)
    name = name if name is None or name.isidentifier() else '"{}"'.format(name.replace('"', '""'))
    if option == "where":
        return f"For example, `where={f'{name} > 0'!r}`." if name else ""
    amount = (
        f"`outcome={f'sum({name})'!r}` gives a total"
        if name
        else "`outcome='count(*)'` gives a count"
    )
    return f"For example, `outcome='count(*) = 0'` asks who will have no event, and {amount}."
