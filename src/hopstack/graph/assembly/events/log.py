"""One flat log as a dataset: those that it is about, its events, and what else those name."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hopstack.graph.assembly.database import assemble_nodes
from hopstack.graph.assembly.dated import for_the_rest
from hopstack.graph.assembly.dating import with_times
from hopstack.graph.assembly.events.events import Events
from hopstack.graph.assembly.given import Tables
from hopstack.graph.assembly.linking import described_nodes, type_described
from hopstack.graph.assembly.placing import placed
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.origin import id_type_of
from hopstack.graph.tables import EdgeType, NodeType, row_numbers
from hopstack.runtime.messages import (
    InputError,
    NobodyError,
    counted,
    listed,
    muted_notes,
    note_left_out,
)
from hopstack.schema.cells import without_marks
from hopstack.schema.edge_columns import are_twins
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import locate
from hopstack.schema.key_names import is_like_an_id, subject
from hopstack.schema.node_types import are_equals
from hopstack.schema.role_columns import END_NAMES, end_name
from hopstack.schema.roles import Roles
from hopstack.schema.table import COLUMN_TYPES, Table, is_plain
from hopstack.schema.times import DAY, TIME
from hopstack.schema.words import plural, singular, words

# What a log is usually about, and what else it names, even without "id" in the column's name.
_PEOPLE = {"customer", "user", "client", "account", "member", "subscriber", "buyer", "visitor"}
_PEOPLE |= {"patient", "player", "donor", "student"}
_THINGS = {"product", "item", "article", "shop", "store", "merchant", "seller", "vendor", "device"}
# An id with no more values than this says more as a category.
_FEW_VALUES = 20
_ROLES = ("source", "target", "weight", "edge_type", "group")


def read_log(given: Tables, roles: Roles, until: float) -> tuple[Data, Events]:
    """The events before a time. Any tables of nodes and edges are read as they are without them."""
    whole = given.events
    assert whole is not None
    log = whole.take(np.flatnonzero(whole.frame[TIME].to_numpy() < until))
    if not (roles.calendar or len(log)):
        remedy = "Give `at` a later date" if len(whole) and until < np.inf else "Give it dated rows"
        raise InputError(f"There are no events to read in {log.name}. {remedy}.")
    if roles.schema is None:
        Roles(ignore=roles.ignore, type=roles.type).check(given.of_events, given.of_nodes)
    column, usable = id_column(log, roles), roles.usable(log)
    ids = {column: _ids(log, column)}
    if not (roles.calendar or ids[column].count()):
        raise InputError(f"There are no ids in {log.place(column)}. Name another with `id`.")
    if count := ids[column].null_count():
        text = f"There is no {column!r} in {counted(count, 'row')} of {log.name}"
        note_left_out(
            "repaired",
            f"{text}, so they count towards nobody's own history and get no prediction.",
            count,
        )
    links, unused, categories = _other_ids(usable.without([column, TIME]), log, roles)
    ids |= {name: _ids(log, name) for name in links}
    data, targets = _nodes(given, log, ids, roles)

    name = log.noun if log.from_file and words(log.noun) == plural(log.noun) else "events"
    name = (roles.schema and roles.schema.events) or _unused(name, data.dataset)
    features, times = usable.without([TIME, *ids, *unused]), log.frame[TIME].to_numpy()
    columns = typed_columns(features)
    types = {k: features.types[k] for k in columns.columns if k in features.types}
    types |= dict.fromkeys(categories, "category")
    events = NodeType(row_numbers(len(log)), columns=columns, column_types=types, times=times)
    dataset = replace(data.dataset, node_types=data.dataset.node_types | {name: events})
    has_pair = [*targets.values()].count(dataset.predicted) > 1
    for each, target in targets.items():
        with muted_notes():
            ends = locate(ids[each].drop_nulls(), dataset.node_types[target].ids, each)[0]
        starts = np.flatnonzero(ids[each].is_not_null().to_numpy()).astype(np.int32)
        noun = words(each) if has_pair and target == dataset.predicted else None
        edges = EdgeType(f"{name}.{each}", name, target, starts, ends, noun=noun)
        dataset = dataset.with_edge_types(edges)
    keys, nodes = dataset.edge_types[f"{name}.{column}"], np.full(len(log), -1, np.int32)
    nodes[keys.starts] = keys.ends
    schema = replace(data.schema, events=name, node_type=dataset.predicted)
    tables, rows = {name: usable.with_columns(log.frame)}, {name: np.arange(len(log))}
    return data.changed(dataset=dataset, schema=schema), Events(nodes, times, tables, rows)


def _nodes(
    given: Tables, log: Table, ids: dict[str, pl.Series], roles: Roles
) -> tuple[Data, dict[str, str]]:
    """Those that the columns of `ids` name, with what other tables say, and each column's type."""
    column, *links = ids
    equal = _target_among_ids(log, column, roles)
    apart = [name for name in links if name != equal and not are_ends(column, name)]
    of_types = replace(roles, other_kind=apart)
    described = {t: found[0] for t in given.nodes if (found := type_described(t, of_types))}
    own = _distinct([ids[name] for name in ids if name not in apart], log.place(column))
    listing = Table(own.to_frame(column), log.name, known={"id": column})
    noun = singular(subject(column)) if log.has_header else None
    predicted = (roles.schema and roles.schema.node_type) or noun or "node"
    tables = [table for table in given.nodes if table not in described]
    has_edges = any(map(len, given.edges))
    if not (tables or has_edges or len(own)):
        raise NobodyError(f"This part of {log.name} names no node before `at`.")
    given = replace(given, events=None, nodes=tables, predicted=predicted)
    rest = for_the_rest(_not_of_the_log(roles, log, given), [log, *described], given)
    # A part's events may name few of the nodes that its edges do, or none.
    given = replace(given, nodes=tables or ([] if roles.calendar and has_edges else [listing]))
    data = assemble_nodes(given, rest, np.inf)
    if not data.dataset.edge_types:  # A plain graph has no name for its nodes.
        data = data.with_dataset(node_types={predicted: data.dataset.nodes}, link_nearest=False)
    data = with_times(data, given, rest, own_rows=False)
    dataset = placed(data.dataset, listing, replace(roles, id=column))[0]
    origin = replace(data.origin, from_pandas=log.from_pandas or data.origin.from_pandas)
    if not tables:
        dataset = dataset.with_nodes(replace(dataset.nodes, listed=0))
        origin = replace(origin, ids=log.place(column), id_type=id_type_of(log.frame[column]))
    targets = dict.fromkeys(ids, predicted)
    for name in apart:
        describing = [table.without([TIME]) for table in described if described[table] == name]
        named = _distinct([ids[name]], log.place(name))
        nodes = described_nodes(name, named, describing, of_types)[0]
        targets[name] = _unused(name, dataset)
        added = {targets[name]: replace(nodes, id_type=id_type_of(log.frame[name]))}
        dataset = replace(dataset, node_types=dataset.node_types | added)
    return data.changed(dataset=dataset, origin=origin), targets


def _target_among_ids(log: Table, column: str, roles: Roles) -> str | None:
    """The column that links lead to, if it names nodes of the type of the `column` of ids."""
    target = log.find(roles.target or roles.fitted.target or "") if roles.task == "links" else None
    if target is None or target == column or target in map(log.find, roles.other_types):
        return None
    return log.column_for("equals", lambda: target if are_equals(log, column, target) else None)


def _not_of_the_log(roles: Roles, log: Table, others: Tables) -> Roles:
    def elsewhere(names: Sequence[str]) -> list[str]:
        return [name for name in names if not log.find(name)]

    own: dict[str, Any] = {name: None for name in _ROLES if log.find(getattr(roles, name) or "")}
    kinds = roles.other_kind if others.edges else elsewhere(roles.other_types)
    return replace(roles, **own, other_kind=kinds, link_by=elsewhere(roles.link_by))


def likely_ids(log: Table) -> list[str]:
    """The columns that could say whom its events are about."""
    return [*filter(_names_people, log.names)] or [*filter(_names_things, log.names)]


def id_column(log: Table, roles: Roles) -> str:
    def guess() -> str:
        # The id of an order or a product may be the only one that its name gives away.
        if len(found := [*filter(_names_people, log.names)]) != 1:
            raise InputError(
                f"Cannot tell whose events {log.name} holds. Use `id` to name the column: "
                f"{listed(found or log.without([TIME]).names, 'or')}."
            )
        Guess.IDS.say(place=log.place(found[0]))
        return found[0]

    if roles.id:
        log.schema.roles["id"] = log.without([TIME]).require(roles.id)
    return log.schema.roles.get("id") or str(log.column_for("id", guess))


def _ids(log: Table, column: str) -> pl.Series:
    """Whole numbers stay so, since they are matched much faster than text."""
    cells = log.frame[column]
    return cells if cells.dtype.is_integer() else without_marks(log.text(column))


def _distinct(columns: list[pl.Series], place: str) -> pl.Series:
    """In one spelling each, and in an order that does not depend on the rows'."""
    ids = pl.concat(each.drop_nulls().unique().cast(pl.String) for each in columns).to_frame("id")
    ordered = ids.unique().sort(pl.col("id").str.len_bytes(), "id").to_series()
    return locate(ordered, ordered.clear(), place)[1]


def _names_people(column: str) -> bool:
    return _names_things(column) and singular(subject(column)) in _PEOPLE


def _names_things(column: str) -> bool:
    return is_like_an_id(column) or singular(column) in _PEOPLE | _THINGS


def _other_ids(others: Table, log: Table, roles: Roles) -> list[list[str]]:
    """The columns that are node types, those that only name their events, and the categories."""
    kinds = ("node type", "event's id", "category")
    if log.fitted:
        found = {k: v for k, v in log.fitted.roles.items() if k.startswith(kinds)}
        log.schema.roles.update(found)
        return [
            [log.without([TIME]).require(str(v)) for k, v in found.items() if k.startswith(x)]
            for x in kinds
        ]
    named = [roles.target or "", *roles.other_types, *roles.linking_columns]
    links = [*dict.fromkeys(filter(None, map(others.find, named)))]
    unused, categories, guessed = [], [], []
    for name in others.without([*links, others.index]).names:
        typed = others.types.get(name) in COLUMN_TYPES or not is_plain(others.frame[name])
        if typed or not (_names_things(name) or are_ends(str(log.schema.roles["id"]), name)):
            continue
        pairs = pl.DataFrame({"id": _ids(log, name), "time": log.frame[TIME]}).drop_nulls()
        spans = pairs.group_by("id").agg(pl.max("time") - pl.min("time"))["time"]
        if len(spans) <= _FEW_VALUES:
            categories.append(name)
        elif roles.other_kind or (spans < DAY).sum() > 0.99 * len(spans):
            unused.append(name)
        else:
            guessed.append(name)
    if guessed:
        Guess.NODE_TYPES.say(names=listed(guessed), file=log.name)
    if unused:
        why = "each id is used on only one day, as an order's number is"
        why = "other id columns were chosen" if roles.other_kind else why
        Guess.UNUSED.say(names=listed(unused), file=log.name, why=why)
    parts = [links + guessed, unused, categories]
    log.schema.roles.update(
        {f"{x} {k}": k for x, part in zip(kinds, parts, strict=True) for k in part}
    )
    return parts


def are_ends(one: str, other: str) -> bool:
    """As a sender and a recipient are, and so nodes of one type."""
    pair = end_name(one), end_name(other)
    return pair in END_NAMES or pair[::-1] in END_NAMES or are_twins(one, other)


def _unused(name: str, dataset: Dataset) -> str:
    while name in dataset.node_types:
        name = f"other {name}"
    return name
