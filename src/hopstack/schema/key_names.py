"""What the names of columns and tables say about keys."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import cache

from hopstack.schema.words import is_named_after, mentions, plural, singular, split_words

# These make a name an id's wherever they stand, and those only as its last word.
_ANYWHERE = {"id", "fk", "pk", "uuid", "guid"}
_FIRST = {"code", "cod", "key", "sk"}
_LAST = {"key", "code", "no", "nr", "num", "number", "sku", "ref"}
_WITHIN_A_TABLE = re.compile(
    r"(parent|manager|boss|supervisor|mentor|previous|referr?er|(reports|reply|replies) to"
    r"|(referred|managed|supervised) by|\b(report|reply|referral))$"
)
_SORTS = {"status", "state", "type", "kind", "category", "group", "class", "level", "tier"}
_SORTS |= {"source", "segment", "method", "reason", "priority", "stage", "line", "country"}
_SORTS |= {"region", "area", "city", "zip", "postal", "phone", "age"}
# Each kind of thing has its own of these, whereas a region or a category may be shared.
_OWN_SORTS = {"status", "type", "kind", "stage", "reason", "priority"}
_IN_FULL = {"cust": "customer", "prod": "product", "emp": "employee", "dept": "department"}
_IN_FULL |= {"acct": "account", "usr": "user", "txn": "transaction", "cat": "category"}
_CODES = {"id", "code", "sku", "version", "build", "firmware", "zip", "postcode", "phone"}


class Naming(IntEnum):
    """How strongly a column's name points to a table."""

    NOT = 0
    FAINTLY = 1
    BY_ITS_ENDING = 2
    IN_A_ROLE = 3
    AS_ITS_ID = 4
    IN_PART = 5
    IN_FULL = 6


@cache
def is_like_an_id(column: str) -> bool:
    """
    >>> [is_like_an_id(name) for name in ("id_student", "SK_ID_CURR", "OrderNo", "no_of_orders")]
    [True, True, True, False]
    """
    parts = split_words(column)
    return bool(_ANYWHERE & {*parts}) or parts[0] in _FIRST or parts[-1] in _LAST


def holds_codes(column: str) -> bool:
    """Whether its cells are names, though they may look like 12.11.15 or 30W.

    >>> [holds_codes(name) for name in ("app_version", "SKU", "version_date", "date_id")]
    [True, True, False, False]
    """
    parts = split_words(column)
    return parts[-1] in _CODES and not {"date", "day", "time"} & {*parts}


@cache
def subject(column: str) -> str:
    """What an id is of, or "" for a name such as `id` or `code`.

    >>> [subject(name) for name in ("id_student", "billing_customer_no", "code")]
    ['student', 'billing customer', '']
    """
    parts = [_IN_FULL.get(word, word) for word in split_words(column) if word not in _ANYWHERE]
    parts = parts[1:] if parts and parts[0] in _FIRST else parts
    return " ".join(parts[:-1] if parts and parts[-1] in _LAST else parts)


def is_own_id(column: str, table: str) -> bool:
    return split_words(column) == ("id",) or is_named_after(column, table)


def naming(table: str, column: str, target: str, target_id: str) -> Naming:
    """Of a `column` of `table`, for the id of `target`."""
    ours, like_an_id = subject(column), is_like_an_id(column)
    theirs = _IN_FULL.get(singular(target), singular(target))
    if is_named_after(column, target) or plural(column) == plural(target):  # As of movies.
        return Naming.IN_FULL
    if table == target:
        role = _WITHIN_A_TABLE.search(ours.removesuffix(theirs).strip())
        if role or not like_an_id or not ours.endswith(f" {theirs}"):
            return Naming.FAINTLY if role else Naming.NOT
    if not like_an_id or not ours:
        same = column.casefold() == target_id.casefold() and not is_own_id(column, table)
        return Naming.FAINTLY if same else Naming.NOT
    if theirs == f"{singular(table)} {ours}":  # As orders.status_id is to order_statuses.
        return Naming.IN_FULL
    if ours == subject(target_id):
        return Naming.IN_PART if is_about(target, column) else Naming.AS_ITS_ID
    if f" {ours}".endswith(f" {theirs}"):
        return Naming.IN_A_ROLE
    if theirs.endswith(f" {ours}"):  # After a prefix, as in auth_group.
        return Naming.BY_ITS_ENDING
    within = f" {theirs} " in f" {ours} " and not _SORTS & {*ours.split()}
    return Naming.FAINTLY if within else Naming.NOT


def is_anothers_sort(table: str, column: str, target: str, tables: Iterable[str]) -> bool:
    """Whether `target` lists the statuses or types of one of the other `tables`.

    >>> [is_anothers_sort(k, "type_id", "order_types", ["orders"]) for k in ("users", "order_log")]
    [True, False]
    """
    if (sort := subject(column)) not in _OWN_SORTS:
        return False
    owners = (singular(k) for k in tables if singular(target) == f"{singular(k)} {sort}")
    own = " ".join(map(singular, split_words(table)))
    return any(owner != singular(table) and f" {owner} " not in f" {own} " for owner in owners)


def is_about(table: str, column: str) -> bool:
    return mentions(table, subject(column) or column)
