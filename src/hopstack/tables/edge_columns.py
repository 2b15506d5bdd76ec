"""Which columns of an edge table are the ends and the weight."""

from collections.abc import Sequence
from itertools import combinations

from hopstack.messages import InputError, listed, note
from hopstack.tables.cells import as_numbers
from hopstack.tables.ids import sample_of, share_found
from hopstack.tables.roles import (
    END_NAMES,
    ID_NAMES,
    WEIGHT_NAMES,
    Roles,
    column_called,
    end_name,
    role_name,
)
from hopstack.tables.table import Table, is_plain


def end_columns(edges: Table, roles: Roles, nodes: Table | None) -> tuple[str, str]:
    """The columns of the edges' sources and targets."""
    source, target = (
        None if name is None else edges.require(name) for name in (roles.source, roles.target)
    )
    if source and target:
        return source, target
    weight = None if roles.weight is None else edges.require(roles.weight)
    names = [name for name in edges.names if name != weight and role_name(name) not in WEIGHT_NAMES]
    if len(names) > 2:
        names = [name for name in names if name != edges.index]
    by_name = {end_name(name): name for name in reversed(names)}
    usual = [(by_name[a], by_name[b]) for a, b in END_NAMES if a in by_name and b in by_name]
    pair: Sequence[str] = usual[0] if usual else names
    if len(pair) > 2 and edges.has_header:
        twins = [(a, b) for a, b in combinations(names[:20], 2) if _are_twins(a, b)]
        pair = twins[0] if len(twins) == 1 else pair
    if 2 < len(pair) <= 20 and nodes is not None:
        fitting = [name for name in names if _holds_ids(edges, name, nodes)]
        pair = fitting if len(fitting) == 2 else pair
    if 2 < len(pair) <= 5 and not edges.has_header:
        pair = names[:2]
    if len(pair) != 2 or _is_a_matrix(edges) or (source or target or pair[0]) not in pair:
        raise InputError(
            f"Cannot tell which two columns of {edges.name} hold the ends of each edge: it has "
            f"{listed(edges.names) or 'none'}. It needs a row for each edge; name the columns with "
            "--source and --target."
        )
    source, target = pair[::-1] if source == pair[1] or target == pair[0] else pair
    if (role_name(source), role_name(target)) != ("source", "target"):
        note("guessed", f"The edges of {edges.name} go from {source!r} to {target!r}.")
    return source, target


def weight_column(others: Table, roles: Roles) -> str | None:
    """The weights, among the columns of an edge table that are not its ends."""
    if roles.weight is not None:
        return others.require(roles.weight)
    found = column_called(others, WEIGHT_NAMES)
    if not found and not others.has_header and len(others.names) == 1:
        # Whole numbers could be types or times; small fractions are hardly anything but weights.
        numbers = as_numbers(others.text(others.names[0]), others.decimal_mark)
        if (
            not numbers.has_nulls()
            and numbers.is_between(0, 1e4).all()
            and (numbers % 1 != 0).any()
        ):
            found = others.names[0]
    if found:
        note("guessed", f"The weights are {others.place(found)}. --ignore {found!r} drops them.")
    return found


def _are_twins(first: str, second: str) -> bool:
    a, b = role_name(first), role_name(second)
    return a[:-1] == b[:-1] and a[-1:] + b[-1:] in ("12", "01", "ab")


def _is_a_matrix(edges: Table) -> bool:
    """An adjacency matrix is square, with zeros on its diagonal."""
    square = not edges.has_header and len(edges) == len(edges.names) > 2
    return square and all(
        edges.text(name)[at] in ("0", "0.0") for at, name in enumerate(edges.names)
    )


def _holds_ids(edges: Table, column: str, nodes: Table) -> bool:
    if not nodes.names or not is_plain(edges.frame.get_column(column)):
        return False
    ids = column_called(nodes, ID_NAMES) or nodes.names[0]
    return share_found(sample_of(edges.text(column)), nodes, ids) > 0.5
