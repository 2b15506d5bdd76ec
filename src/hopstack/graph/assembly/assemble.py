"""The assembler: tables go in, and a `Dataset`, a `Task` and their `Schema` come out."""

from dataclasses import replace

from hopstack.graph.assembly.configured import configured, section_names, warn_of_idle_roles
from hopstack.graph.assembly.database import assemble_nodes
from hopstack.graph.assembly.dated import assemble_dated
from hopstack.graph.assembly.events.assemble import (
    assemble_events,
    refuse_label_of_a_log,
    with_time_of_events,
)
from hopstack.graph.assembly.given import Tables
from hopstack.graph.assembly.molecules import assemble_molecules
from hopstack.graph.assembly.undated import row_dates
from hopstack.graph.assembly.whole_graphs import assemble_graphs
from hopstack.graph.data import Data
from hopstack.runtime.messages import InputError
from hopstack.schema.json_fields import with_json_fields
from hopstack.schema.roles import Roles
from hopstack.schema.schema import Schema, TableSchema
from hopstack.schema.table import Table

_OF_EVENTS = ("outcome", "where", "active", "every")
_OF_TIME = ("time", "horizon", "at", *_OF_EVENTS)
_OF_TYPES = ("edge_type", "edge_features", "other_kind", "link_by", "key")
# The options that mean nothing for such entities, after the reason.
_REFUSED: dict[str, dict[str, tuple[str, ...]]] = {
    "nodes": {},
    "links": {
        "With `task='links'` the edges are predicted, and there are no labels": (
            *("label", "outcome", "every", "group", "split_column", "graph_id"),
            *("unlabelled", "label_separator"),
        ),
        "Links have only a `weight` and a `time`": ("edge_features",),
    },
    "graphs": {
        "Dates can be used only to predict nodes, not whole graphs": _OF_TIME,
        "Whole graphs have one node type and one edge type, without features": _OF_TYPES,
    },
    "molecules": {
        "A molecule's edges are its bonds": (
            *("source", "target", "weight", "directed", "graph_id"),
            *_OF_TYPES,
        ),
        "Dates can be used only to predict nodes, not molecules": _OF_TIME,
    },
}


def assemble(given: Tables, roles: Roles) -> Data:
    """What `roles.schema` says of a table is applied to it. The rest is inferred, and kept."""
    check_options(given.about, roles)
    source = (given, roles) if roles.to_serve else None
    if roles.task == "links":
        check_options("links", roles)
        if given.labels is not None:
            raise InputError("With `task='links'` the edges are predicted. Leave out `labels`.")
    roles = replace(roles, directed=True) if given.directed else roles
    given = given.both_ways() if given.symmetric and roles.directed else given
    if (database := given.database) is not None:
        bare = given.emptied(roles.ignore)  # As they come from a server.
        copies = (bare.database or database).copies_of(bare.labels)
        given = replace(given, database=database.apart_from(copies, given.predicted, roles.schema))
        given = given.map(lambda k, t: with_json_fields(k, t, roles) if k[:6] == "table " else t)
    given, roles = configured(given, roles)
    if given.database is not None and roles.schema and roles.schema.events:
        given = replace(given, events_in=given.events_in or roles.schema.events)
    roles = _with_bare_names(given, roles) if given.of_events and database is None else roles
    roles = with_time_of_events(given, roles) if given.has_log else roles
    rules = (roles.schema or Schema()).rules
    inferred: dict[str, TableSchema] = {}

    def with_schema(place: str, table: Table) -> Table:
        inferred[place] = TableSchema(table.names)
        fitted = roles.schema.of_table(place) if roles.schema else None
        return replace(table, schema=inferred[place], fitted=fitted, rules=rules)

    try:
        data = _ASSEMBLERS[given.about](given := given.map(with_schema), roles)
    except InputError:
        if not given.has_log:
            refuse_label_of_a_log(given, roles)
        raise
    warn_of_idle_roles(given, roles)
    labels = roles.label_names if roles.more_labels else [data.labels.name] if data.labels else []
    options = roles.kept()
    if (dated := data.task.dated) is not None and roles.horizon is not None:
        options = replace(options, horizon=f"{dated.horizon:f}s")
    tables = inferred | data.schema.tables
    return data.changed(
        schema=replace(data.schema, options=options, tables=tables, labels=labels, rules=rules),
        origin=replace(data.origin, tables=section_names(given)),
        config=roles.config,
        source=source,
    )


def check_options(about: str, roles: Roles) -> None:
    for reason, refused in _REFUSED[about].items():
        if names := [name for name in refused if getattr(roles, name)]:
            raise InputError(f"{reason}. Leave out {' and '.join(f'`{name}`' for name in names)}.")


def _with_bare_names(given: Tables, roles: Roles) -> Roles:
    """Messages name a log's or a catalogue's columns as TABLE.COL, so options take those too."""
    tables = [*given.of_events, *given.of_nodes]
    called = {"events", *(name for each in given.of_events for name in (each.noun, *each.names))}

    def bare(name: str) -> str:
        table, _, column = name.partition(".")
        is_whole = table not in called or any(each.find(name) for each in tables)
        return column if not is_whole and any(each.find(column) for each in tables) else name

    parts = (str(text).rpartition("=") for text in roles.type)
    types = [bare(name) + sign + kind for name, sign, kind in parts]
    return replace(roles, ignore=[*map(bare, roles.ignore)], type=types)


def _of_nodes(given: Tables, roles: Roles) -> Data:
    if given.has_log:
        return assemble_events(given, roles)
    if roles.schema and roles.schema.events:
        raise InputError(
            "The model was fitted on a log of events. Give a copy of it with `events`."
        )
    if names := [name for name in _OF_EVENTS if getattr(roles, name) is not None]:
        raise InputError(f"`{names[0]}` is for a log of events. Give one with `events`.")
    if roles.time:
        return assemble_dated(given, roles)
    roles.warn_if_given(["horizon", "at"], "`time` was not given")
    data = assemble_nodes(given, roles)
    if roles.timeless or roles.schema is not None:
        return data
    return data.changed(dates=row_dates(data, given, roles))


_ASSEMBLERS = {"nodes": _of_nodes, "graphs": assemble_graphs, "molecules": assemble_molecules}
