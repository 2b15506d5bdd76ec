"""Whether the two ends of a table's edges are one node type, so that equal ids are one node."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import PurePath

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.runtime.messages import InputError, note
from hopstack.schema.edge_columns import are_twins, end_columns, holds_ids, two_node_types
from hopstack.schema.guesses import READ_AS_FITTED
from hopstack.schema.ids import sample_of
from hopstack.schema.nouns import PEOPLE, THINGS, noun_of
from hopstack.schema.role_columns import END_NAMES, end_name, role_name
from hopstack.schema.roles import Roles
from hopstack.schema.table import Table
from hopstack.schema.table_sample import TableSample
from hopstack.schema.times import TIME

# Words for one end of a link between equals, which make no other node type.
_PEERS = re.compile(
    "friend|follow|neighbo|other|partner|contact|peer|cit(?!y|ies)|refer|source|target|src|dst"
    "|from|^to(?!wn|y|ol)"
)
# Words for a part that a node plays. Those who play it may have numbers of their own.
_PARTS_PLAYED = re.compile(
    "parent|child|manager|boss|buyer|seller|supervis|mentor|report(s|ing)?to|directreport"
    "|invite[der]|advis(e|or(?!y))"
)
_FEWEST_TO_JUDGE, _UNLIKE, _DENSE, _DENSE_UNNAMED = 20, 0.8, 0.5, 0.9
# Two numberings would meet in at least so many rows, while the edges of one type seldom loop.
_TELLING_LOOPS = 4
# Two numberings make a forest by chance about as often as a parent is a root.
_MOST_ROOTS = 0.1
# Up to this share of one end's ids may be the other's by chance, if the two are named apart.
_BY_CHANCE = 0.1


def other_end(
    edges: Table, source: str, target: str, roles: Roles, nodes: Table | None
) -> str | None:
    """The end that is of another node type than the predicted one, if either is."""
    if roles.schema is not None:
        fitted = edges.fitted and edges.fitted.roles.get("other_kind")
        found = edges.find(fitted) if fitted else None
        if fitted and found not in (source, target):
            assert edges.fitted is not None
            found = source if edges.fitted.roles.get("source") == fitted else target
    else:
        said_one = len(roles.other_types) < len(roles.other_kind)
        guess = partial(_guessed, edges, source, target, nodes, roles.id)
        found = None if said_one else edges.column_for("other_kind", guess)
    edges.schema.roles["other_kind"] = found
    return found


def type_of_targets(edges: Table, roles: Roles, nodes: Sequence[Table]) -> str | None:
    """Of links to predict, the column of what is offered, if that is clearly another node type."""

    def guess() -> str | None:
        ends = roles.usable(edges).without([TIME, roles.edge_type and edges.find(roles.edge_type)])
        if roles.schema is not None or edges.known or len(edges) < _FEWEST_TO_JUDGE:
            return None
        told = [ends.require(name) for name in (roles.source, roles.target) if name]
        people, things = (
            [name for name in (told if told[1:] else ends.names) if kind.fullmatch(noun_of(name))]
            for kind in (PEOPLE, THINGS)
        )
        if len(people) == len(things) == 1 and not told:
            return _said_other(edges, things[0])
        source, target = end_columns(ends, roles, next(iter(nodes), None))
        if {source, target} == {*people[:1], *things[:1]}:
            return _said_other(edges, target)
        alike = not edges.has_header or are_named_alike(source, target)
        # Two numberings overlap whatever they count, so then only the names can tell.
        nouns = f"{noun_of(source)} {noun_of(target)}"
        apart = any((source in kind) != (target in kind) for kind in (people, things))
        if apart and not (alike or _PARTS_PLAYED.search(nouns)) and _are_numbers(edges, target):
            return _said_other(edges, target)
        if _overlap(edges, source, target) > (0 if alike else _BY_CHANCE):
            return None
        together = any(holds_ids(edges, source, t) and holds_ids(edges, target, t) for t in nodes)
        return None if together else _said_other(edges, target)

    asked = roles.task == "links" and not roles.other_kind
    return edges.column_for("other_kind", guess) if asked else None


def are_equals(log: Table, source: str, target: str) -> bool:
    """Whether a log's links lead to nodes of their sources' own type, as calls and follows do."""
    alike = are_named_alike(source, target) and not THINGS.search(noun_of(target))
    return (alike or not _are_numbers(log, target)) and _overlap(log, source, target) > _BY_CHANCE


def _are_numbers(table: Table, column: str) -> bool:
    return not sample_of(table.text(column)).cast(pl.Int64, strict=False).has_nulls()


def _overlap(table: Table, *columns: str) -> float:
    """The share of the ids of the column with fewer that the other has too."""
    fewer, more = sorted((table.text(name).drop_nulls().unique() for name in columns), key=len)
    return len(fewer.filter(fewer.is_in(more.implode()))) / max(len(fewer), 1)


def _said_other(edges: Table, column: str) -> str:
    note(
        "guessed",
        f"Treated {edges.place(column)} as the ids of a second node type. If the same id in both "
        "columns means the same node, pass `other_kind='none'`.",
    )
    return column


def _guessed(
    edges: Table, source: str, target: str, nodes: Table | None, named: str | None
) -> str | None:
    both = f"{source!r} and {target!r} of {edges.name}"
    spaces = [re.search(r"_ID\((.+)\)", name, re.IGNORECASE) for name in (source, target)]
    if spaces[0] and spaces[1] and spaces[0][1] != spaces[1][1]:  # Neo4j's id spaces
        if edges.text(source).is_in(edges.text(target).drop_nulls().implode()).any():
            raise two_node_types(f"{both} have ids in common")
        return None
    if edges.known or (edges.has_header and are_named_alike(source, target)):
        return None
    samples = [sample_of(edges.frame.get_column(name)) for name in (source, target)]
    if any(each.is_empty() or each.cast(pl.Int64, strict=False).has_nulls() for each in samples):
        return None
    nouns = [noun_of(source), noun_of(target)]
    if any(map(PEOPLE.fullmatch, nouns)) and any(map(THINGS.fullmatch, nouns)):
        starts, ends = _numbers(edges, source, target)
        if not np.isin(starts, ends).any() and not isinstance(edges, TableSample):
            return None
        return _not_predicted(edges, dict(zip(nouns, (source, target), strict=True)), nodes, named)
    if _may_count_apart(edges, source, target, samples):
        raise InputError(
            f"{both} seem to be numbered separately, so they may be two node types, such as users "
            "and items. If they are, name the one that is not predicted, as in "
            f"`other_kind={target!r}`. If the same number in both columns means the same node, "
            f"pass `other_kind='none'`. {READ_AS_FITTED}"
        )
    return None


def _not_predicted(
    edges: Table, ends: dict[str, str], nodes: Table | None, named: str | None
) -> str:
    """The end that the `named` id, the nodes' first column and their table are not called after."""
    names = [named] if named else []
    if nodes is not None and nodes.names:
        first = next(iter(nodes.without([nodes.index]).names), "")
        names += [first, PurePath(nodes.name).name.partition(".")[0]]
    called = [each for name in names if (each := noun_of(name)) in ends]
    if not called:
        source, target = ends.values()
        refusal = two_node_types(
            f"{source!r} and {target!r} of {edges.name} seem to name different kinds of thing"
        )
        raise InputError(f"{refusal} {READ_AS_FITTED}")
    (other,) = (column for noun, column in ends.items() if noun != called[0])
    return _said_other(edges, other)


def are_named_alike(source: str, target: str) -> bool:
    names = end_name(source), end_name(target)
    return (
        names in END_NAMES
        or names[::-1] in END_NAMES
        or are_twins(source, target)
        or names[0] in names[1]
        or names[1] in names[0]
        or any(_PEERS.search(name) and not THINGS.fullmatch(name) for name in names)
        or (len(names[0]) > 3 and names[0][:-1] == names[1][:-1])  # As payer and payee.
    )


def _numbers(edges: Table, source: str, target: str) -> tuple[np.ndarray, np.ndarray]:
    pairs = edges.frame[[source, target]].cast(pl.Int64, strict=False).drop_nulls()
    return pairs[source].to_numpy(), pairs[target].to_numpy()


def _may_count_apart(edges: Table, source: str, target: str, samples: list[pl.Series]) -> bool:
    """Whether both fill a run of numbers from the same start, and nothing shows them to be one.

    One run must be much the shorter, unless the columns are called the ids of unlike things.
    """
    names = [role_name(name) for name in (source, target)]
    plays_a_part = edges.has_header and any(map(_PARTS_PLAYED.search, names))
    called_apart = all(name.endswith("id") for name in names) and not plays_a_part
    most = 1 if called_apart else _UNLIKE
    fewer, more = sorted(int(each.cast(pl.Int64).to_numpy().max()) for each in samples)
    # The first rows of a sorted file say nothing of its shape.
    partial = isinstance(edges, TableSample)
    if len(edges) < _FEWEST_TO_JUDGE or fewer > most * more or (partial and not called_apart):
        return False
    starts, ends = _numbers(edges, source, target)
    short, long = sorted((np.unique(starts), np.unique(ends)), key=lambda ids: ids[-1])
    filled = [len(ids) / (int(ids[-1]) - min(int(ids[0]), 1) + 1) for ids in (short, long)]
    if edges.has_header:
        counts = filled[0] >= _DENSE and bool(np.isin(short, long).any())
    else:
        counts = short[0] == long[0] and min(filled) >= _DENSE_UNNAMED
    if not counts or short[-1] > most * long[-1]:
        return False
    return not (
        _avoid_loops(starts, ends)
        or _is_mutual(starts, ends)
        or _is_hierarchy(starts, ends, 1 if plays_a_part else _MOST_ROOTS)
    )


def _is_hierarchy(starts: np.ndarray, ends: np.ndarray, most_roots: float) -> bool:
    """Few parents have none, and following them never cycles, though the first may be its own."""
    from scipy.sparse.csgraph import connected_components

    roots = min(
        np.isin(np.unique(a), b, invert=True).mean() for a, b in ((starts, ends), (ends, starts))
    )
    ids, places = np.unique([starts, ends], return_inverse=True)
    if roots > most_roots or (starts[starts == ends] > ids[0]).any():
        return False
    links = sparse.coo_array((np.ones(len(starts)), tuple(places.reshape(2, -1))), (len(ids),) * 2)
    return bool(connected_components(links, connection="strong")[0] == len(ids))


def _is_mutual(starts: np.ndarray, ends: np.ndarray) -> bool:
    """Whether most edges are listed both ways, where few of the possible ones are listed at all."""
    size = max(starts.max(), ends.max()) + 1
    pairs = np.unique(starts * size + ends)
    sparse_enough = 4 * len(pairs) < len(np.unique(starts)) * len(np.unique(ends))
    return bool(sparse_enough and np.isin(ends * size + starts, pairs).mean() > 0.5)


def _avoid_loops(starts: np.ndarray, ends: np.ndarray) -> bool:
    (firsts, outs), (seconds, ins) = (
        np.unique(each, return_counts=True) for each in (starts, ends)
    )
    _, here, there = np.intersect1d(firsts, seconds, assume_unique=True, return_indices=True)
    return bool(outs[here] @ ins[there] >= _TELLING_LOOPS * len(starts) and (starts != ends).all())
