"""The names of tables and columns as words, for matching keys and for describing paths."""

import re
from functools import cache


@cache
def split_words(name: str) -> tuple[str, ...]:
    return tuple(re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", " ", name).lower().split() or [name])


def words(name: str) -> str:
    """Without a final `id` or `key`.

    >>> [words(name) for name in ("InvoiceLine", "support_rep_id", "raceId", "id")]
    ['invoice line', 'support rep', 'race', 'id']
    """
    parts = split_words(name)
    return " ".join(parts[:-1] if len(parts) > 1 and parts[-1] in ("id", "key", "fk") else parts)


@cache
def singular(name: str) -> str:
    """
    >>> [singular(name) for name in ("Categories", "addresses", "races", "status", "people")]
    ['category', 'address', 'race', 'status', 'person']
    """
    for ending, stem in {"ies$": "y", "(ss|x|ch|sh|tus)es$": r"\1", "people$": "person"}.items():
        if (found := re.sub(ending, stem, words(name))) != words(name):
            return found
    return re.sub("(?<=[^sui])s$", "", words(name))


def is_named_after(column: str, table: str) -> bool:
    """Also when run together, as PostgreSQL exports names, or after the table's initial or "id".

    >>> [is_named_after(name, "orders") for name in ("OrderID", "orderid", "l_orderkey", "border")]
    [True, True, True, False]
    """
    name, joined = column.lower(), singular(table).replace(" ", "")
    last, first = (
        re.fullmatch("(.+)(id|key)", name),
        re.fullmatch(r"(?:[fps]k_)?(?:id|[fp]k)[\W_]*(.+)", name),
    )
    if last and joined in (last[1], re.sub("^[a-z]{1,2}_", "", last[1])):
        return True
    if first and singular(first[1]).replace(" ", "") == joined:
        return True
    return singular(column) == singular(table)


def mentions(table: str, column: str) -> bool:
    """
    >>> mentions("olist_customers_dataset", "customer_id"), mentions("reviews", "customer_id")
    (True, False)
    """
    return singular(column) in map(singular, words(table).split())


def plural(name: str) -> str:
    one = singular(name)
    if re.search("[^aeiou]y$", one):
        return f"{one[:-1]}ies"
    return f"{one}es" if re.search("(s|x|ch|sh)$", one) else f"{one}s"
