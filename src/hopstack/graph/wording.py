"""Counts and lists, as messages write them."""

from collections.abc import Iterable
from typing import Any, SupportsInt


def counted(count: SupportsInt, noun: str) -> str:
    """A number and its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[Any], last: str = "and") -> str:
    """The first few names, in quotes.

    >>> listed(["a", "b", "c"], "or")
    "'a', 'b' or 'c'"
    """
    shown = [repr(name) for name in names]
    if len(shown) > 8:
        shown[7:] = [f"{len(shown) - 7} more"]
    return f" {last} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
