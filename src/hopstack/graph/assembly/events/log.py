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
from hopstack.graph.assembly.placing import placed
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.origin import id_type_of
from hopstack.graph.tables import EdgeType, NodeType, row_numbers
from hopstack.runtime.messages import InputError, counted, listed, muted_notes, note
from hopstack.schema.cells import without_marks
from hopstack.schema.edge_columns import are_twins
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import locate
from hopstack.schema.key_names import is_like_an_id, subject
from hopstack.schema.role_columns import END_NAMES, end_name
from hopstack.schema.roles import Roles
from hopstack.schema.table import COLUMN_TYPES, Table, is_plain
from hopstack.schema.times import DAY, TIME
from hopstack.schema.words import plural, singular, words

# What a log is usually about, and what else it names, even without "id" in the column's name.
_PEOPLE = {"customer", "user", "client", "account", "member", "subscriber", "buyer", "visitor"}
_THINGS = {"product", "item", "article", "shop", "store", "merchant", "seller", "vendor", "device"}
# An id with no more values than this says more as a category.
_FEW_VALUES = 20
_OF_EDGES = ("source", "target", "weight", "edge_type")


def read_log(given: Tables, roles: Roles, until: float) -> tuple[Data, Events]:
    """The events before a time. Any tables of nodes and edges are read as they are without them."""
    whole = given.events
    assert whole is not None
    log = whole.take(np.flatnonzero(whole.frame[TIME].to_numpy() < until))
    if not len(log):
        remedy = "Give `at` a later date" if len(whole) and until < np.inf else "Give it dated rows"
        raise InputError(f"There are no events to read in {log.name}. {remedy}.")
    column, others = _id_column(log, roles), replace(given, events=None)
    ids, usable = _ids(log, column), roles.usable(log)
    if not ids.count():
        raise InputError(f"There are no ids in {log.place(column)}. Name another with `id`.")
    if count := ids.null_count():
        text = f"There is no {column!r} in {counted(count, 'row')} of {log.name}"
        note("repaired", f"{text}. They are history for the others, and get no prediction.", count)
    links, unused, categories = _other_ids(usable.without([column, TIME]), log, roles)
    alike = [name for name in links if _are_ends(column, name)]
    own = _distinct([ids, *(_ids(log, name) for name in alike)], log.place(column))
    listing = Table(own.to_frame(column), log.name, known={"id": column})
    data = _of_others(others, listing, _roles_of_others(roles, log, others))
    dataset = placed(data.dataset, listing, replace(roles, id=column))[0]

    name = log.noun if log.from_file and words(log.noun) == plural(log.noun) else "events"
    name = (roles.schema and roles.schema.events) or _unused(name, dataset)
    features = usable.without([column, TIME, *links, *unused])
    columns = typed_columns(features)
    types = {k: features.types[k] for k in columns.columns if k in features.types}
    times = log.frame[TIME].to_numpy()
    events = NodeType(
        row_numbers(len(log)),
        columns=columns,
        column_types=types | dict.fromkeys(categories, "category"),
        times=times,
    )
    dataset = replace(dataset, node_types=dataset.node_types | {name: events})
    for each in (column, *links):
        target, cells = dataset.predicted, ids if each == column else _ids(log, each)
        if each not in (column, *alike):
            target, named = _unused(each, dataset), _distinct([cells], log.place(each))
            values = NodeType(named, id_type=id_type_of(cells), listed=0)
            dataset = replace(dataset, node_types=dataset.node_types | {target: values})
        with muted_notes():
            ends = locate(cells.drop_nulls(), dataset.node_types[target].ids, each)[0]
        starts = np.flatnonzero(cells.is_not_null().to_numpy()).astype(np.int32)
        noun = words(each) if alike and target == dataset.predicted else None
        edges = EdgeType(f"{name}.{each}", name, target, starts, ends, noun=noun)
        dataset = dataset.with_edge_types(edges)
    keys, nodes = dataset.edge_types[f"{name}.{column}"], np.full(len(log), -1, np.int32)
    nodes[keys.starts] = keys.ends
    origin = replace(data.origin, from_pandas=log.from_pandas or data.origin.from_pandas)
    if not given.nodes:
        origin = replace(origin, ids=log.place(column), id_type=id_type_of(log.frame[column]))
    schema = replace(data.schema, events=name, node_type=dataset.predicted)
    data = data.changed(dataset=dataset, origin=origin, schema=schema)
    return data, Events(
        nodes, times, {name: usable.with_columns(log.frame)}, {name: np.arange(len(log))}
    )


def _of_others(given: Tables, listing: Table, roles: Roles) -> Data:
    """The nodes, with what any other tables say of them."""
    noun = subject(listing.names[0]) or "node"
    predicted = (roles.schema and roles.schema.node_type) or singular(noun)
    has_table, given = (
        given.nodes,
        replace(given, nodes=given.nodes or [listing], predicted=predicted),
    )
    data = assemble_nodes(given, roles, np.inf)
    if not has_table:
        data = data.changed(dataset=data.dataset.with_nodes(replace(data.dataset.nodes, listed=0)))
    if not data.dataset.edge_types:  # A plain graph has no name for its nodes.
        data = data.with_dataset(node_types={predicted: data.dataset.nodes}, link_nearest=False)
    return with_times(data, given, roles, own_rows=False)


def _roles_of_others(roles: Roles, log: Table, others: Tables) -> Roles:
    def elsewhere(names: Sequence[str]) -> list[str]:
        return [name for name in names if not log.find(name)]

    own: dict[str, Any] = {name: None for name in _OF_EDGES if log.find(getattr(roles, name) or "")}
    kinds = elsewhere(roles.other_types) if not others.edges else roles.other_kind
    group = None if log.find(roles.group or "") else roles.group
    roles = replace(roles, **own, other_kind=kinds, link_by=elsewhere(roles.link_by), group=group)
    return for_the_rest(roles, [log], others)


def likely_ids(log: Table) -> list[str]:
    """The columns that could say whom its events are about."""
    choices = [name for name in log.names if _names_things(name)]
    return [name for name in choices if singular(subject(name)) in _PEOPLE] or choices


def _id_column(log: Table, roles: Roles) -> str:
    def guess() -> str:
        if len(found := likely_ids(log)) != 1:
            raise InputError(
                f"Say whom the events of {log.name} are about: give `id` the column "
                f"{listed(found or log.without([TIME]).names, 'or')}."
            )
        Guess.IDS.say(place=log.place(found[0]))
        return found[0]

    if roles.id:
        log.schema.roles["id"] = log.require(roles.id)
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


def _names_things(column: str) -> bool:
    return is_like_an_id(column) or singular(column) in _PEOPLE | _THINGS


def _other_ids(others: Table, log: Table, roles: Roles) -> list[list[str]]:
    """The columns that are node types, those that only name their events, and the categories."""
    kinds = ("node type", "event's id", "category")
    if log.fitted:
        found = {k: v for k, v in log.fitted.roles.items() if k.startswith(kinds)}
        log.schema.roles.update(found)
        return [[log.require(str(v)) for k, v in found.items() if k.startswith(x)] for x in kinds]
    named = [roles.target or "", *roles.other_types, *roles.linking_columns]
    links = [*dict.fromkeys(filter(None, map(others.find, named)))]
    unused, categories, guessed = [], [], []
    for name in others.without([*links, others.index]).names:
        typed = others.types.get(name) in COLUMN_TYPES or not is_plain(others.frame[name])
        if typed or not (_names_things(name) or _are_ends(str(log.schema.roles["id"]), name)):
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
        Guess.UNUSED.say(names=f"the ids {listed(unused)} as features", file=log.name)
    parts = [links + guessed, unused, categories]
    log.schema.roles.update(
        {f"{x} {k}": k for x, part in zip(kinds, parts, strict=True) for k in part}
    )
    return parts


def _are_ends(one: str, other: str) -> bool:
    """As a sender and a recipient are, and so nodes of one type."""
    pair = end_name(one), end_name(other)
    return pair in END_NAMES or pair[::-1] in END_NAMES or are_twins(one, other)


def _unused(name: str, dataset: Dataset) -> str:
    while name in dataset.node_types:
        name = f"other {name}"
    return name
