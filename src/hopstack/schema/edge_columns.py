"""Which columns of an edge table are the ends and the weight."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import combinations

import polars as pl

from hopstack.runtime.messages import InputError, listed
from hopstack.schema.cells import as_numbers
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import counts_from, sample_of, share_found
from hopstack.schema.nouns import PEOPLE, kind_named, noun_of
from hopstack.schema.role_columns import (
    END_NAMES,
    ID_NAMES,
    WEIGHT_NAMES,
    column_called,
    end_name,
    is_called_like_ids,
    is_id_name,
    role_name,
)
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table, is_plain

_ENDS = ("source", "target")


def end_columns(edges: Table, roles: Roles, nodes: Table | None) -> tuple[str, str]:
    """The columns of the edges' sources and targets."""
    source, target = (
        None if name is None else edges.require(name) for name in (roles.source, roles.target)
    )
    if source and target:
        return source, target
    known = edges.known_as("source"), edges.known_as("target")
    if known[0] and known[1] and not source and not target:
        return known[0], known[1]
    guess = partial(_guessed_ends, edges, source, target, roles, nodes)
    return guess() if source or target else _inferred_ends(edges, guess)


def _inferred_ends(edges: Table, guess: Callable[[], tuple[str, str]]) -> tuple[str, str]:
    """Both are settled, or else both are guessed."""
    names = [edges.settled.roles.get(role) for role in _ENDS]
    source, target = (name and edges.find(name) for name in names)
    ends = (source, target) if source and target else guess()
    edges.schema.roles.update(zip(_ENDS, ends, strict=True))
    return ends


def _guessed_ends(
    edges: Table, source: str | None, target: str | None, roles: Roles, nodes: Table | None
) -> tuple[str, str]:
    weight = None if roles.weight is None else edges.require(roles.weight)
    names = [name for name in edges.names if name != weight and role_name(name) not in WEIGHT_NAMES]
    if len(names) > 2:
        names = [name for name in names if name != edges.index]
    by_name = {end_name(name): name for name in reversed(names)}
    usual = [(by_name[a], by_name[b]) for a, b in END_NAMES if a in by_name and b in by_name]
    pair: Sequence[str] = usual[0] if usual else names
    if len(pair) > 2 and edges.has_header:
        twins = [(a, b) for a, b in combinations(names[:20], 2) if are_twins(a, b)]
        pair = twins[0] if len(twins) == 1 else pair
    if 2 < len(pair) <= 20 and nodes is not None:
        fitting = [name for name in names if holds_ids(edges, name, nodes)]
        pair = fitting if len(fitting) == 2 else pair
    if len(pair) > 2 and edges.has_header:
        keys = [name for name in names if is_called_like_ids(name) and not is_id_name(name)]
        repeat = all(edges.frame[name].is_duplicated().any() for name in keys[:2])
        pair = keys if len(keys) == 2 and repeat else pair
    if 2 < len(pair) <= 5 and not edges.has_header:
        pair = names[:3:2] if _are_triples(edges, *names[:3]) else names[:2]
    if len(pair) != 2 or (source or target or pair[0]) not in pair:
        raise InputError(
            f"Cannot tell which two columns of {edges.name} hold the ends of each edge: it has "
            f"{listed(edges.names) or 'none'}. It needs a row for each edge; name the columns with "
            "`source` and `target`."
        )
    source, target = pair[::-1] if source == pair[1] or target == pair[0] else pair
    if (role_name(source), role_name(target)) != ("source", "target"):
        Guess.ENDS.say(file=edges.name, source=source, target=target)
    return source, target


def ends_of_two_types(
    edges: Table, others: list[str], roles: Roles, nodes: Table | None
) -> tuple[str, str]:
    """The same for a table with `others`, the columns that name other node types."""
    guess = partial(_guessed_ends_of_two, edges, others, roles, nodes)
    return guess() if roles.source or roles.target else _inferred_ends(edges, guess)


def _guessed_ends_of_two(
    edges: Table, others: list[str], roles: Roles, nodes: Table | None
) -> tuple[str, str]:
    named = [edges.require(name) for name in (roles.source, roles.target) if name]
    ends = [*dict.fromkeys([*named, *others])]
    rest = edges.without([*ends, edges.index, edges.find(roles.weight or "")]).names
    rest = [name for name in rest if role_name(name) not in WEIGHT_NAMES]
    if len(ends) == 1 and len(rest) > 1 and nodes is not None:
        called = [
            name for name in rest if nodes.names and role_name(name) == role_name(nodes.names[0])
        ]
        rest = called or [name for name in rest if holds_ids(edges, name, nodes)][:1] or rest
    if unsure := roles.task == "links" and len(ends) == 1 and len(rest) > 1:
        rest.sort(key=lambda name: _unlike_sources(edges, name))
    if len(ends := ends + rest[:1] * (len(ends) == 1)) != 2:
        raise InputError(
            f"Cannot tell which two columns of {edges.name} hold the ends of each edge: it has "
            f"{listed(edges.names)}. Name them with `source` and `target`. A table that links "
            "three node types can be read with `database`."
        )
    source, target = ends if len(named) == 2 else sorted(ends, key=edges.names.index)
    if unsure:
        Guess.ENDS.say(file=edges.name, source=ends[1], target=ends[0])
    return source, target


def _unlike_sources(edges: Table, column: str) -> tuple[bool, ...]:
    """Links likeliest start from people, and otherwise from something that has several rows."""
    return (
        not PEOPLE.fullmatch(noun_of(column)),
        not edges.frame[column].is_duplicated().any(),
        not (kind_named(column) or is_called_like_ids(column)),
    )


def weight_column(others: Table, roles: Roles) -> str | None:
    """The weights, among the columns of an edge table that are not its ends."""
    if roles.weight is not None:
        return others.require(roles.weight)
    return others.column_for("weight", partial(_guessed_weight, others))


def _guessed_weight(others: Table) -> str | None:
    found = others.known_as("weight") or column_called(others, WEIGHT_NAMES)
    if not found and not others.has_header and len(others.names) == 1:
        found = others.names[0] if looks_like_weights(others, others.names[0]) else None
    if found:
        Guess.WEIGHTS.say(place=others.place(found), column=found)
    return found


def looks_like_weights(table: Table, column: str, seen_fractions: bool = False) -> bool:
    """Whole numbers could be types or times; small fractions are hardly anything but weights."""
    numbers = as_numbers(table.text(column), table.decimal_mark)
    small = not numbers.has_nulls() and numbers.is_between(0, 1e4).all()
    return small and (seen_fractions or (numbers % 1 != 0).any())


def two_node_types(sign: str) -> InputError:
    return InputError(
        f"{sign}, so there are two node types. Use `other_kind` to name the column of the edges "
        "that holds the type you are not predicting."
    )


def feature_columns(others: Table, roles: Roles) -> list[str]:
    """Of the columns that have no role. There are none if all only repeat, or name their rows."""
    if roles.edge_features:
        return others.names
    if roles.schema is not None:
        first = others.fitted and others.fitted.roles.get("features")
        new = others.new(others.names)
        names = [name for name in others.names if name not in new] if first else []
    else:
        names = [each.name for each in others.frame if _is_encodable(each)]
        telling = (n for n in names if n in others.types or _could_tell(others.frame[n]))
        first = next(telling, None)
    others.schema.roles["features"] = first or None
    return names if first else []


def _is_encodable(cells: pl.Series) -> bool:
    return is_plain(cells) or (
        isinstance(cells.dtype, pl.List | pl.Array) and cells.dtype.inner.is_numeric()
    )


def _could_tell(cells: pl.Series) -> bool:
    if (distinct := cells.n_unique()) < len(cells) or not is_plain(cells):
        return distinct > 1
    counter = not cells.dtype.is_float() and counts_from(cells.cast(pl.String)) is not None
    return distinct > 1 and not (counter or is_called_like_ids(cells.name))


def are_twins(first: str, second: str) -> bool:
    a, b = role_name(first), role_name(second)
    return a[:-1] == b[:-1] and a[-1:] + b[-1:] in ("12", "01", "ab")


def _are_triples(edges: Table, first: str, middle: str, last: str) -> bool:
    """Whether rows read "ann likes bo": a few words in the middle, which are no node's."""
    heads, words, tails = (sample_of(edges.text(name)).unique() for name in (first, middle, last))
    if not len(words) < len(tails) or as_numbers(words).count():
        return False
    apart = not words.is_in(pl.concat([heads, tails]).implode()).any()
    return (
        apart
        and (as_numbers(tails).has_nulls() or not as_numbers(heads).has_nulls())
        and (tails.is_in(edges.text(first).drop_nulls().implode()).sum() > len(words))
    )


def holds_ids(edges: Table, column: str, nodes: Table) -> bool:
    if not nodes.names or not is_plain(edges.frame.get_column(column)):
        return False
    ids = nodes.known_as("id") or column_called(nodes, ID_NAMES) or nodes.names[0]
    return share_found(sample_of(edges.text(column)), nodes, ids) > 0.5
