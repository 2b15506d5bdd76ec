"""Dated data as a graph whose rows are questions: each is a node, as of a date."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.graph.assemble import Tables, assemble_graph
from hopstack.graph.dating import history_of, say_which_rows_lack_a_date, times_in, with_nodes
from hopstack.graph.fields import GraphFields
from hopstack.graph.from_database import assemble_database
from hopstack.graph.history import History, cutoff_of
from hopstack.graph.label_column import Supervising, read_supervision
from hopstack.graph.leaks import as_early_labels_suggest, warn_of_unnamed_dates, without_the_labels
from hopstack.graph.linking import of_other_kinds
from hopstack.graph.moment import as_questions, end_of, with_moment
from hopstack.graph.node_tables import match_ids
from hopstack.graph.origin import id_type_of
from hopstack.graph.relations import Kind, Relation
from hopstack.runtime.messages import InputError, counted, muted_notes, note, unknown_name
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import locate, sample_of
from hopstack.schema.keys import Database
from hopstack.schema.role_columns import ID_NAMES, column_called, is_called_like_ids
from hopstack.schema.roles import Roles
from hopstack.schema.stacking import stacked_if_alike
from hopstack.schema.table import Table, is_plain
from hopstack.schema.time_hints import say_that_time_is_ignored
from hopstack.schema.times import (
    ALWAYS,
    TIME,
    dated,
    moment_of,
    span_of,
    time_column,
)


def assemble(
    given: Tables, roles: Roles, database: Database | None = None, predicted: str | None = None
) -> GraphFields:
    """Any one graph: from tables or a database, and with or without --time."""

    everything = [*given.edges, *given.of_nodes, *(database.tables.values() if database else ())]
    if not (names := roles.time or roles.remembered.get("time", ())):
        roles.warn_if_given(["horizon", "at"], "no --time says when each row is known")
        graph = _nodes(given, roles, database, predicted)
        if graph.labels is not None and not roles.remembered:
            say_that_time_is_ignored(everything)
        return graph
    if roles.group:
        raise InputError("With --time, folds go forward in time. Leave out --group.")
    if roles.text_model:
        raise InputError("With --time, text is read as word counts. Leave out --text-model.")
    for name in roles.time or names:
        found = any(time_column(table, [name]) for table in everything)
        if not found and (roles.time or not any(time_column(t, names) for t in everything)):
            raise unknown_name(
                "column for --time called", name, {c: 0 for t in everything for c in t.names}
            )
    if database is not None:
        tables = {name: dated(table, names) for name, table in database.tables.items()}
        database = replace(database, tables=tables)
    if isinstance(given.features, Table) and time_column(given.features, names):
        given = replace(given, nodes=[*given.nodes, given.features], features=None)
    given = replace(
        given,
        edges=[dated(table, names) for table in given.edges],
        nodes=[dated(table, names) for table in given.nodes],
        labels=None if given.labels is None else dated(given.labels, names),
    )
    events = [*given.edges, *(database.tables.values() if database else ())]
    say_which_rows_lack_a_date(events)
    if not roles.remembered:
        # A date of the nodes, such as that of birth, is seldom when they became known.
        main = database.tables.get(database.find(predicted or "") or "") if database else None
        warn_of_unnamed_dates([table for table in events if table is not main], roles)
    horizon = span_of(
        roles.remembered.get("horizon", 0) if roles.horizon is None else roles.horizon
    )
    if roles.horizon is None and not roles.remembered:
        Guess.NO_HORIZON.warn()
    graph = with_moment(_questions(given, roles, horizon, database, predicted), roles)
    if again := as_early_labels_suggest(graph, roles):
        with suppress(InputError):  # Later labels that cannot be of that kind settle it.
            with muted_notes():
                graph = with_moment(_questions(given, again, horizon, database, predicted), roles)
            note("guessed", "Read the labels again, as the kind that the early ones are.")
    return replace(graph, reading=graph.reading | {"time": [*names], "horizon": f"{horizon:f}s"})


def _nodes(
    given: Tables,
    roles: Roles,
    database: Database | None,
    predicted: str | None,
    cutoff: float | None = None,
) -> GraphFields:
    if database is None:
        return assemble_graph(given, roles)
    return assemble_database(database, predicted, roles, given, cutoff)


def _questions(
    given: Tables, roles: Roles, horizon: float, database: Database | None, predicted: str | None
) -> GraphFields:
    """They are the rows of the dated table of labels, or of a node table, or else the nodes."""
    remembered = roles.remembered.get("questions")
    asking = given.labels if given.labels is not None and TIME in given.labels.names else None
    layout = "labels" if asking is not None else remembered or "nodes"
    nodes, repeating = _nodes_and_rows(given.nodes, roles, labels_apart=layout == "labels")
    given = replace(given, nodes=nodes)
    if asking is None and repeating and given.labels is None and remembered != "labels":
        asking, layout = repeating[0], "repeated nodes"
    if layout == "nodes":
        return _of_own_rows(_nodes(given, roles, database, predicted, np.inf), horizon)

    tables = [*repeating, *([] if asking is None else [asking])]
    rest = _for_the_rest(roles, tables, given)
    if asking is None:
        supervising, times = Supervising(None, (), None, []), np.zeros(0)
    else:
        if not len(asking := roles.usable(asking)):
            raise InputError(f"There are no questions in {asking.name}. Give it a row for each.")
        times, others = times_in(asking.frame, len(asking)), asking.without([TIME])
        supervising = read_supervision(others.without([_named_id(others, roles)]), roles)
        if database is not None and supervising.labels is not None:
            names = roles.label_names or [supervising.labels.name]
            database = without_the_labels(
                database, asking, [*filter(None, map(asking.find, names))]
            )
    if not (given.edges or given.nodes) and repeating:
        ids = (
            repeating[0]
            .text(_named_id(repeating[0], roles) or "")
            .drop_nulls()
            .unique(maintain_order=True)
        )
        given = replace(given, nodes=[Table(ids.to_frame("id"), repeating[0].name)])
    cutoff = _cutoff(times, supervising, roles)
    graph = _nodes(replace(given, labels=None), rest, database, predicted, cutoff)
    history = history_of(graph, horizon, own_rows=False)
    for table in repeating:
        history = _with_rows(history, roles.usable(table).without(supervising.columns), roles)
    graph = replace(
        graph, reading=graph.reading | {"questions": layout, "listed": bool(given.nodes)}
    )
    if asking is None:
        return _asking(graph, history, pl.DataFrame(), supervising)
    history, rows, column = _placed(history, asking.without([*supervising.columns, TIME]), roles)
    own = typed_columns(asking, [column, TIME, *filter(None, supervising.columns)])
    origin = replace(graph.origin, id_type=id_type_of(asking.frame.get_column(column)))
    graph = replace(graph, origin=origin, column_types=dict(asking.types))
    return _asking(graph, replace(history, nodes=rows, times=times), own, supervising)


def _of_own_rows(graph: GraphFields, horizon: float) -> GraphFields:
    if TIME not in graph.columns and graph.labels is None:
        graph = replace(graph, reading=graph.reading | {"questions": "labels", "listed": False})
        return as_questions(graph, history_of(graph, horizon, own_rows=False))
    if TIME not in graph.columns:
        raise InputError(
            "With --time, each label needs a date. Give --labels a table of ids, dates and labels, "
            "or put the date in the table of the nodes. If the labels hold at all times, leave out "
            "--time."
        )
    history = history_of(graph, horizon, own_rows=True)
    history = replace(history, nodes=np.arange(len(graph.ids)), times=history.dates[graph.kind])
    graph = replace(graph, reading=graph.reading | {"questions": "nodes", "listed": True})
    return _asking(
        graph, history, pl.DataFrame(), Supervising(graph.labels, graph.splits, None, [])
    )


def _asking(
    graph: GraphFields, history: History, own: pl.DataFrame, supervising: Supervising
) -> GraphFields:
    """One that has no date is asked at the end of the data, and its label cannot be used."""
    labels, undated = supervising.labels, history.times == ALWAYS
    if count := int(undated.sum()):
        history = replace(history, times=np.where(undated, end_of(history), history.times))
        labels = labels and replace(labels, known=labels.known & ~undated)
        text = f"Asked {counted(count, 'question')} with no date as of the end of the data"
        note("warning", f"{text}, and did not learn from any label there.", count)
    splits = tuple(replace(each, test=each.test & ~undated) for each in supervising.splits)
    return as_questions(replace(graph, labels=labels, splits=splits, columns=own), history)


def _cutoff(times: np.ndarray, supervising: Supervising, roles: Roles) -> float:
    known = np.zeros(len(times), bool) if supervising.labels is None else supervising.labels.known
    moment = np.inf if roles.at is None else moment_of(roles.at)
    if roles.at is not None:
        times, known = np.append(times, moment), np.append(known, False)
    test = supervising.splits[0].extended(len(times)).test if supervising.splits else None
    undated = times == ALWAYS  # These are asked at the end.
    return min(cutoff_of(np.where(undated, np.inf, times), known & ~undated, test), moment)


def _for_the_rest(roles: Roles, taken: Sequence[Table], given: Tables) -> Roles:
    """The roles that are left for the other tables, once these have been read apart."""

    def is_left(name: str) -> bool:
        others = [*given.edges, *given.nodes]
        return not any(t.find(name) for t in taken) or any(t.find(name) for t in others)

    if gone := [name for name in roles.linking_columns if not is_left(name)]:
        raise InputError(
            f"--link-by {gone[0]!r} needs one value for each node, but {taken[0].name} has a row "
            "for each node and date. Give it in a table of its own with --nodes, or give each row "
            "an id of its own and link by the node's id too."
        )
    return replace(
        roles,
        label=None,
        more_labels=(),
        guess_label=False,
        needs_label=False,
        split_column=None,
        unlabelled=None,
        label_separator=None,
        id=roles.id if roles.id and is_left(roles.id) else None,
        ignore=[name for name in roles.ignore if is_left(name)],
        type=[text for text, name in zip(roles.type, roles.types, strict=False) if is_left(name)],
    )


def _named_id(table: Table, roles: Roles) -> str | None:
    wanted = roles.id or roles.remembered.get("id")
    first = [
        name for name in table.without([TIME, table.index]).names[:1] if is_called_like_ids(name)
    ]
    return (
        (wanted and table.find(wanted)) or column_called(table, ID_NAMES) or next(iter(first), None)
    )


def _nodes_and_rows(
    tables: Sequence[Table], roles: Roles, labels_apart: bool
) -> tuple[list[Table], list[Table]]:
    """The tables that describe nodes, and those whose rows each are of a node and a date."""
    with muted_notes():
        others = of_other_kinds(tables, roles.recalling([], tables))
    own = stacked_if_alike([table for table in tables if table not in others])
    ids = {table: _ids_of_dated_rows(table, roles) for table in own}
    rows = [table for table, each in ids.items() if each.is_duplicated().any()]
    if not rows and roles.remembered.get("questions") == "repeated nodes":  # Of one date only.
        rows = [table for table, each in ids.items() if len(each)][:1]
    if labels_apart or rows:  # A node has one date, so a second dated table cannot be joined to it.
        rows += [table for table in own if TIME in table.names and table not in rows][1:]
    return [table for table in (*own, *others) if table not in rows], rows


def _ids_of_dated_rows(table: Table, roles: Roles) -> pl.Series:
    """None at all where each row is a node of its own."""
    own_rows = roles.remembered.get("questions") == "nodes"
    column = _named_id(table, roles) if TIME in table.names and not own_rows else None
    if column is None or column in map(table.find, roles.linking_columns):
        return pl.Series(dtype=pl.String)
    return table.text(column).drop_nulls()


def _placed(history: History, table: Table, roles: Roles) -> tuple[History, np.ndarray, str]:
    """With any nodes that the table adds; each of its rows' node; and the column that said."""
    ids = history.kinds[history.kind].ids
    if (column := _named_id(table, roles)) is None:
        shares = {
            each.name: sample_of(table.text(each.name)).unique().is_in(ids.implode()).sum()
            for each in table.without([TIME, table.index]).frame
            if is_plain(each)
        }
        if not any(shares.values()):
            raise InputError(
                f"No column of {table.name} holds the ids of nodes. Name it with --id."
            )
        Guess.IDS.say(place=table.place(column := max(shares, key=lambda name: shares[name])))
    cells = table.text(column)
    if cells.has_nulls():
        row = table.row(cells.is_null().arg_true()[0])
        raise InputError(f"Row {row} of {table.name} has no id. Give it one, or remove it.")
    rows, strays = locate(cells, ids, table.name)
    # A saved model may well be asked mostly about newcomers.
    if not (roles.remembered and (rows < len(ids)).any()):
        match_ids(cells.unique(maintain_order=True), ids, table.name)
    if count := len(strays):
        text = f"Found nothing else about {counted(count, 'node')} of {table.name}"
        note("repaired", f"{text}, such as {strays[0]!r}.", count)
    return with_nodes(history, strays), rows, column


def _with_rows(history: History, table: Table, roles: Roles) -> History:
    """A table with several dated rows for each node is a kind of its own."""
    history, nodes, column = _placed(history, table, roles)
    name, rows = "earlier rows", np.arange(len(table))
    while name in history.kinds:  # Not the file's name, since a later copy has another.
        name = f"other {name}"
    kind = Kind(
        pl.Series(rows).cast(pl.String),
        typed_columns(table, [column, TIME]),
        None,
        dict(table.types),
    )
    return replace(
        history,
        kinds=history.kinds | {name: kind},
        dates=history.dates | {name: times_in(table.frame, len(table))},
        relations=(*history.relations, Relation(name, name, history.kind, rows, nodes)),
    )
