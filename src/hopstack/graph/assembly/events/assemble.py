"""Tables with a log of events among them, as a dataset and a task."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.graph.assembly.dated import dated_entities
from hopstack.graph.assembly.dating import say_which_rows_lack_a_date
from hopstack.graph.assembly.events.calendar import Calendar
from hopstack.graph.assembly.events.events import Events
from hopstack.graph.assembly.events.keyed import read_keyed, table_of_events
from hopstack.graph.assembly.events.log import likely_ids, read_log
from hopstack.graph.assembly.events.outcomes import PLACE, Outcomes, passing
from hopstack.graph.assembly.events.sql import example
from hopstack.graph.assembly.events.task import Questions
from hopstack.graph.assembly.given import Tables
from hopstack.graph.assembly.timing import Timing
from hopstack.graph.data import Data
from hopstack.graph.labels import Groups
from hopstack.graph.pairs import IS_LINK
from hopstack.options.data import ColumnOptions
from hopstack.runtime.messages import InputError, listed, unknown_name
from hopstack.schema.guesses import Guess
from hopstack.schema.roles import Roles
from hopstack.schema.schema import TableSchema
from hopstack.schema.times import date_columns, earliest_first, finest, moment_of, span_of, unit_of
from hopstack.schema.words import is_named_after


def assemble_events(given: Tables, roles: Roles) -> Data:
    """Without an `outcome`, the nodes are asked about and none has a label."""
    data, events = read_events(given, roles)
    _check_question(given, roles, events)
    nobody = dated_entities(given, np.zeros(0, int), np.zeros(0), roles)
    to_learn = roles.schema is None
    calendar = roles.calendar or Calendar.of(events.times, _until(roles), nobody, to_learn)
    typed = TableSchema()
    outcomes = None if roles.outcome is None else Outcomes.of(events, roles, typed)
    if roles.task == "links" and roles.where is not None:
        data = _with_links_marked(data, events, passing(events, roles, typed))
    task = Questions(data.dataset, events, calendar, nobody, roles).task(outcomes)
    count = len(data.dataset.nodes)
    if roles.group and task.dated is not None:  # In a log, it is the id.
        groups = data.groups or Groups(roles.group, np.arange(count))
        task = replace(task, groups=groups.extended(count).take(task.dated.nodes))
    return data.changed(task=task, schema=replace(data.schema, tables={PLACE: typed}))


def read_events(given: Tables, roles: Roles) -> tuple[Data, Events]:
    """The dated dataset, and the events before `at` in order of time."""
    timing = Timing.of(given, roles)
    spans = [span_of(getattr(roles, name) or 0, name) for name in ("horizon", "every", "active")]
    given, unit = timing.dated(finest("day", unit_of(spans)))
    say_which_rows_lack_a_date(given.of_events, roles)
    roles = replace(roles, label=None, more_labels=(), guess_label=False, needs_label=False)
    read = read_keyed if given.events is None else read_log
    data, events = read(given, roles, _until(roles))
    timing.check(data.dataset, own_rows=False)
    timing.check_events(events.tables, events.rows)
    data = data.changed(schema=replace(data.schema, cutoff_unit=unit, entities="labels"))
    return data, events.take(earliest_first(events.times))


def with_time_of_events(given: Tables, roles: Roles) -> Roles:
    """Events always have dates. If `time` does not name them, there must be only one choice."""
    undated = "`edges`" if given.database is None else "`relation`"
    instead = f" Give undated links with {undated}." * (roles.task == "links")
    if roles.timeless:
        raise InputError(f"`events` must have dates, so `time` cannot be 'none'.{instead}")
    if roles.time:
        return roles
    logs = [] if given.events is None else [given.events]
    if not logs and (database := given.database) is not None:
        name = table_of_events(database, str(given.events_in))[0]
        logs = [log := database.tables[name]]
        if not date_columns(roles.usable(log)):  # As the lines of an order have none.
            parents = {key.target for key in database.keys if key.table == name}
            parents |= {k for k in database.tables for c in log.names if is_named_after(c, k)}
            parents -= {database.find(given.predicted or "")}
            logs = [table for k, table in database.tables.items() if k in parents]
    found = {
        f"{log.noun}.{column}" if given.database else column: (log.name, column)
        for log in logs
        for column in date_columns(roles.usable(log))
    }
    if len(found) != 1:
        choices = f": {listed(found, 'or')}" if found else ""
        text = f"Say when each of the `events` happened: give `time` a column{choices}."
        raise InputError(text + instead * (not found))
    ((file, column),) = found.values()
    Guess.ONLY_DATES.say(file=file, column=column)
    return replace(roles, time=[*found])


def refuse_label_of_a_log(given: Tables, roles: Roles) -> None:
    """Of a label that no table has, if one of them is a log from which it could be made."""
    tables = [*given.of_events, *given.of_nodes]
    if not (roles.label and roles.needs_label) or any(each.find(roles.label) for each in tables):
        return
    for log in sorted(tables, key=len, reverse=True):
        ids = [k for k in likely_ids(log) if log.frame[k].drop_nulls().is_duplicated().any()]
        if not (ids and (dates := date_columns(log))):
            continue
        options = {"events": log.name, "id": log.find(roles.id or "") or ids[0], "time": dates[0]}
        if (database := given.database) is not None:
            named = (name for name in database.tables for k in ids if is_named_after(k, name))
            if not (nodes := given.predicted or next(named, None)):
                continue
            options = {"nodes": nodes, "events": log.noun, "time": f"{log.noun}.{dates[0]}"}
        options |= {"outcome": "count(*) = 0", "horizon": "30d"}
        names = {name: 0 for each in tables for name in each.names}
        raise InputError(
            f"{unknown_name('column of labels called', roles.label, names)} To make the labels "
            f"from the events in {log.name} instead, as for who will have none in 30 days, pass "
            + " ".join(f"`{name}={value!r}`" for name, value in options.items())
            + "."
        )


def _with_links_marked(data: Data, events: Events, passes: np.ndarray) -> Data:
    dataset, name = data.dataset, events.name
    kind = "node_types" if name in dataset.node_types else "edge_types"
    if len(rows := getattr(dataset, kind)[name]) != len(events.log):
        raise InputError(
            f"Some rows of {name!r} are repeated or lack a key, so `where` cannot pick the links "
            "among them. Give `events` a view that has only the links."
        )
    marks = np.isin(np.arange(len(rows)), events.rows[name][passes])
    marked = replace(rows, columns=pl.DataFrame([*rows.columns, pl.Series(IS_LINK, marks)]))
    return data.with_dataset(**{kind: getattr(dataset, kind) | {name: marked}})


def _until(roles: Roles) -> float:
    return np.inf if roles.at is None else moment_of(roles.at)


def _check_as_fitted(roles: Roles) -> None:
    def plain(name: str, options: ColumnOptions) -> str:
        return "".join(str(getattr(options, name)).split()).casefold()

    changed = [k for k in ("outcome", "where") if plain(k, roles) != plain(k, roles.fitted)]
    # A model of months keeps the length of the shortest.
    if not math.isclose(
        span_of(roles.horizon or 0), span_of(roles.fitted.horizon or 0), rel_tol=0.07
    ):
        changed.append("horizon")
    if changed:
        raise InputError(
            f"The model was fitted with another `{changed[0]}`, and can predict only that. Leave "
            "it out, or fit again."
        )


def _check_question(given: Tables, roles: Roles, events: Events) -> None:
    labelled = given.labels is not None or (roles.label and roles.schema is None)
    if labelled or (roles.outcome is None and roles.needs_label and roles.task != "links"):
        raise InputError(
            "With `events`, the labels are made from the log, so there is no `label` or `labels`. "
            f"Say what to predict with `outcome` and `horizon`. {example('outcome', events.log)} "
            "To predict what each will be linked to next, pass `task='links'`."
        )
    if roles.schema is not None and roles.outcome is not None:
        _check_as_fitted(roles)
    if roles.outcome is None:
        roles.warn_if_given(["where"] * (roles.task != "links"), "there is no `outcome`")
    elif not span_of(roles.horizon or 0):
        raise InputError(
            "`outcome` needs a `horizon` above 0: how far ahead to look, as in `horizon='30d'`."
        )
    for name in ("every", "active"):
        if getattr(roles, name) is not None and not span_of(getattr(roles, name), name):
            raise InputError(f"`{name}` must be above 0, as in `{name}='30d'`.")
    log, column = given.events, roles.group or ""
    if log is not None and log.find(column) not in (None, log.schema.roles["id"]):
        raise InputError(
            f"`group` needs one value for each node, and {log.place(column)} has one for each "
            "event. Give it in a table of the nodes with `nodes`."
        )
