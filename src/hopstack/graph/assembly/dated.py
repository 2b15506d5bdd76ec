"""Dated tables as a dataset with times, and a task whose entities are nodes as of cutoff times."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from hopstack.graph.assembly.database import assemble_nodes
from hopstack.graph.assembly.dating import (
    say_which_rows_lack_a_date,
    times_in,
    with_more_nodes,
    with_times,
)
from hopstack.graph.assembly.given import Tables
from hopstack.graph.assembly.label_column import Supervising, read_labels, read_supervision
from hopstack.graph.assembly.linking import of_other_node_types
from hopstack.graph.assembly.moment import end_of, task_of_positives, with_moment
from hopstack.graph.assembly.node_tables import match_ids
from hopstack.graph.assembly.timing import Timing, has_labels
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import DatedNodes
from hopstack.graph.origin import id_type_of
from hopstack.graph.tables import EdgeType, NodeType, row_numbers
from hopstack.graph.task import Task, cutoff_of
from hopstack.runtime.messages import InputError, counted, muted_notes, note
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.guesses import Guess
from hopstack.schema.ids import locate, sample_of
from hopstack.schema.matching_ids import matching_id_column
from hopstack.schema.role_columns import ID_NAMES, column_called, is_called_like_ids
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.stacking import stacked_if_alike
from hopstack.schema.table import Table, is_plain, take_columns
from hopstack.schema.times import NEVER, TIME, moment_of, span_of, unit_of
from hopstack.targets.label_sets import LabelSets
from hopstack.targets.numbers import Numbers

_UNSUPERVISED = Supervising(None, (), None, [])


def assemble_dated(given: Tables, roles: Roles) -> Data:
    timing = Timing.of(given, roles)
    if given.lists_positives and roles.schema is None and not span_of(roles.horizon or 0):
        raise InputError(
            "With `time`, `positives` need a `horizon` above 0: how far ahead to look for the "
            "next ones, as in `horizon='30d'`."
        )
    dated, unit = timing.dated()
    if timing.inherits:
        # Rows that take their dates from others show only once they are linked how fine those are.
        with muted_notes():
            entities = _dated_task(dated, roles).task.dated
        if entities is not None and entities.own_rows:
            dated, unit = timing.dated(unit_of(entities.times[entities.times < entities.at]))
    data = _dated_task(given := dated, roles)
    timing.check(data.dataset, own_rows=data.schema.entities == "nodes")
    if again := _as_early_labels_suggest(data.task, roles):
        with suppress(InputError):  # Later labels that cannot be of that kind settle it.
            with muted_notes():
                data = _dated_task(given, again)
            note("guessed", "Read the labels again, as the kind that the early ones are.")
    return data.changed(schema=replace(data.schema, cutoff_unit=unit))


def _entities(nodes: np.ndarray, times: np.ndarray, roles: Roles, own: bool = False) -> DatedNodes:
    exactly = roles.follows(Rule.LABEL_KNOWN_AT_HORIZON)
    return DatedNodes(nodes, times, span_of(roles.horizon or 0), own, known_at_horizon=exactly)


def _dated_task(given: Tables, roles: Roles) -> Data:
    """The entities are the rows of the dated table of labels, or of a node table, or the nodes."""
    fitted = roles.schema and roles.schema.entities
    asking = given.labels if given.labels is not None and TIME in given.labels.names else None
    if given.lists_positives and (
        asking is None or not np.isfinite(asking.frame[TIME].to_numpy()).all()
    ):
        raise InputError(
            "With `time`, each of the `positives` needs the date when it became known. Give a "
            "table of ids and dates, and name its dates with `time` too."
        )
    say_which_rows_lack_a_date(given.of_events, roles)
    layout = "labels" if asking is not None else fitted or "nodes"
    nodes, repeating = _nodes_and_rows(given.nodes, roles, labels_apart=layout == "labels")
    given = replace(given, nodes=nodes)
    if asking is None and repeating and given.labels is None and fitted != "labels":
        asking, layout = repeating[0], "repeated nodes"
    if layout == "nodes":
        if roles.follows(Rule.UNNAMED_DATES_DATE_TABLES):
            given = replace(given, nodes=_as_of_the_labelled(given.nodes, roles))
        return _of_own_rows(assemble_nodes(given, roles, np.inf), given, roles)

    rest = _for_the_rest(roles, [*repeating, *([] if asking is None else [asking])], given)
    supervising, times = _UNSUPERVISED, np.zeros(0)
    if asking is not None:
        if not len(asking := roles.usable(asking)):
            raise InputError(f"There are no rows in {asking.name}. Give it ids and dates.")
        times, others = times_in(asking.frame, len(asking)), asking.without([TIME])
        # The group is a column of this table or of the nodes', and may be the id itself.
        group = roles.group if roles.group and others.find(roles.group) else None
        named = {_named_id(others, roles)} - {group and others.find(group)}
        supervising = read_supervision(others.without(named), replace(roles, group=group))
        rest = replace(rest, group=None if group else roles.group)
    if not (given.edges or given.nodes) and repeating:
        ids = repeating[0].text(_named_id(repeating[0], roles) or "").drop_nulls()
        table = Table(ids.unique(maintain_order=True).to_frame("id"), repeating[0].name)
        given = replace(given, nodes=[table])
    cutoff = _cutoff(times[: 0 if given.lists_positives else None], supervising, roles)
    data = assemble_nodes(replace(given, labels=None), rest, cutoff)
    data = with_times(data, given, roles, own_rows=False)
    dataset, listed = data.dataset, bool(given.nodes or given.database)
    for table in repeating:
        dataset = _with_rows(dataset, roles.usable(table).without(supervising.columns), roles)
    data = data.changed(schema=replace(data.schema, entities=layout))
    rows, own = np.zeros(0, int), NodeType(row_numbers(0))
    if asking is not None:
        spoken_for = [name for name in supervising.columns if name != _named_id(asking, roles)]
        called = [data.schema.table, *data.schema.primary_keys.get(dataset.predicted, ())]
        called += [k for t in given.nodes[:1] for k in (t.noun, t.schema.roles.get("id"))]
        dataset, rows, column = _placed(dataset, asking.without([*spoken_for, TIME]), roles, called)
        # An id of the label's own is no feature.
        counter = asking.column_for("own id", partial(_own_id, asking, column, roles))
        columns = typed_columns(asking, [column, counter, TIME, *supervising.columns])
        own = replace(own, columns=columns, column_types=dict(asking.types))
        data = data.changed(origin=replace(data.origin, id_type=id_type_of(asking.frame[column])))
    entities = _entities(rows, times, roles)
    if given.lists_positives:
        task = task_of_positives(dataset, entities, roles, listed)
    else:
        task = _task(dataset, entities, own, supervising, roles)
        task = with_moment(data.changed(dataset=dataset, task=task), roles, listed).task
    if data.groups is not None and task.dated is not None:
        groups = data.groups.extended(len(dataset.nodes)).take(task.dated.nodes)
        task = replace(task, groups=groups)
    return data.changed(dataset=dataset, task=task)


def _as_of_the_labelled(tables: Sequence[Table], roles: Roles) -> list[Table]:
    """Of dated tables that are joined by id, the others lose the cells of their later rows."""
    with muted_notes():
        others = of_other_node_types(tables, roles.recalling([], tables))
    ids = {
        t: name
        for t in tables
        if TIME in t.names and t not in others
        if (name := _named_id(t, roles))
    }
    if len(ids) < 2:
        return [*tables]
    lead = next((table for table in ids if has_labels(table, roles)), next(iter(ids)))

    def early(table: Table) -> Table:
        with muted_notes():
            rows = locate(table.text(ids[table]).fill_null(""), lead.text(ids[lead]), table.name)[0]
        cutoffs = np.append(times_in(lead.frame, len(lead)), NEVER)[rows.clip(max=len(lead))]
        later = times_in(table.frame, len(table)) > cutoffs
        if count := int(later.sum()):
            text = f"Hid {counted(count, 'row')} of {table.name}, dated after the rows to predict"
            note("repaired", f"{text} that they describe.", count)
        cells = take_columns(table.frame, np.where(later, -1, np.arange(len(table))))
        return table.with_columns(cells.drop(ids[table])).without([TIME])

    return [early(table) if table in ids and table is not lead else table for table in tables]


def _of_own_rows(data: Data, given: Tables, roles: Roles) -> Data:
    own_rows = TIME in data.dataset.nodes.columns
    if not own_rows and data.labels is not None:
        raise InputError(
            "With `time`, each label needs a date. Give `labels` a table of ids, dates and labels, "
            "or put the date in the table of the nodes. If the labels hold at all times, pass "
            "`time='none'`."
        )
    data = with_times(data, given, roles, own_rows)
    dataset, nodes = data.dataset, np.arange(len(data.dataset.nodes) * own_rows)
    entities = _entities(nodes, dataset.dates(dataset.predicted)[nodes], roles, own_rows)
    supervising = (
        Supervising(data.labels, data.splits, data.groups, []) if own_rows else _UNSUPERVISED
    )
    task = _task(dataset, entities, NodeType(row_numbers(0)), supervising, roles)
    if own_rows and roles.follows(Rule.UNDATED_ROWS_HIDDEN) and task.dated is not None:
        # One without a date is then at the end of the data, where no other row sees it.
        dataset = dataset.with_nodes(replace(dataset.nodes, times=task.dated.times))
    data = data.changed(
        dataset=dataset,
        task=task,
        schema=replace(data.schema, entities="nodes" if own_rows else "labels"),
    )
    return with_moment(data, roles, listed=own_rows or data.schema.table is not None)


def _task(
    dataset: Dataset, entities: DatedNodes, own: NodeType, supervising: Supervising, roles: Roles
) -> Task:
    """An entity that has no date is as of the end of the data, and its label cannot be used."""
    labels, undated = supervising.labels, ~np.isfinite(entities.times)
    if count := int(undated.sum()):
        times = np.where(undated, end_of(dataset, entities, roles), entities.times)
        entities, labels = replace(entities, times=times), labels and labels.only(~undated)
        text = f"Predicted {counted(count, 'row')} with no date as of the end of the data"
        note("warning", f"{text}, and did not learn from any label there.", count)
    splits = tuple(replace(each, test=each.test & ~undated) for each in supervising.splits)
    own = replace(own, ids=dataset.nodes.ids.gather(entities.nodes).alias("id"))
    return Task(entities, own, labels, splits, supervising.groups)


def _cutoff(times: np.ndarray, supervising: Supervising, roles: Roles) -> float:
    known = np.zeros(len(times), bool) if supervising.labels is None else supervising.labels.known
    moment = np.inf if roles.at is None else moment_of(roles.at)
    if roles.at is not None:
        times, known = np.append(times, moment), np.append(known, False)
    test = supervising.splits[0].extended(len(times)).test if supervising.splits else None
    undated = ~np.isfinite(times)  # These are asked at the end.
    return min(cutoff_of(np.where(undated, np.inf, times), known & ~undated, test), moment)


def _for_the_rest(roles: Roles, taken: Sequence[Table], given: Tables) -> Roles:
    """The roles that are left for the other tables, once these have been read apart."""

    def is_left(name: str) -> bool:
        others = [*given.of_events, *given.nodes]
        return not any(t.find(name) for t in taken) or any(t.find(name) for t in others)

    if gone := [name for name in roles.linking_columns if not is_left(name)]:
        raise InputError(
            f"`link_by={gone[0]!r}` needs one value for each node, but {taken[0].name} has a row "
            "for each node and date. Give it in a table of its own with `nodes`, or give each row "
            "an id of its own and link by the node's id too."
        )
    return replace(
        roles,
        smiles=roles.smiles if roles.smiles and is_left(roles.smiles) else None,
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
    wanted = roles.id or roles.fitted.id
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
        others = of_other_node_types(tables, roles.recalling([], tables))
    own = stacked_if_alike([table for table in tables if table not in others])
    ids = {table: _ids_of_dated_rows(table, roles) for table in own}
    rows = [table for table, each in ids.items() if each.is_duplicated().any()]
    if not rows and roles.schema and roles.schema.entities == "repeated nodes":  # Of one date only.
        rows = [table for table, each in ids.items() if len(each)][:1]
    if labels_apart or rows:  # A node has one date, so a second dated table cannot be joined to it.
        rest = [table for table in own if table not in rows]
        if not (labels_apart and roles.follows(Rule.UNNAMED_DATES_DATE_TABLES)):
            rest = [table for table in rest if TIME in table.names]
        rows += [table for table in rest[1:] if TIME in table.names]
    return [table for table in (*own, *others) if table not in rows], rows


def _ids_of_dated_rows(table: Table, roles: Roles) -> pl.Series:
    """None at all where each row is a node of its own."""
    own_rows = roles.schema and roles.schema.entities == "nodes"
    column = _named_id(table, roles) if TIME in table.names and not own_rows else None
    if column is None or column in map(table.find, roles.linking_columns):
        return pl.Series(dtype=pl.String)
    return table.text(column).drop_nulls()


def _placed(
    dataset: Dataset, table: Table, roles: Roles, called: Sequence[str | None] = ()
) -> tuple[Dataset, np.ndarray, str]:
    """With any nodes that the table adds; each of its rows' node; and the column that said.

    That column may be `called` after the nodes.
    """
    ids = dataset.nodes.ids

    def guess() -> str:
        found = None
        if roles.schema is None:
            others = table.without([TIME, *map(table.find, roles.label_and_group)])
            found = matching_id_column(others, ids, called, dataset.nodes.columns.columns, True)
        return found or _named_id(table, roles) or _ids_in(table, ids)

    column = (roles.id and table.find(roles.id)) or str(table.column_for("id", guess))
    cells = table.text(column)
    if cells.has_nulls():
        row = table.row(cells.is_null().arg_true()[0])
        raise InputError(f"Row {row} of {table.name} has no id. Give it one, or remove it.")
    rows, strays = locate(cells, ids, table.name)
    # A saved model may well be asked mostly about newcomers.
    if not (roles.schema and (rows < len(ids)).any()):
        match_ids(cells.unique(maintain_order=True), ids, table.name)
    if count := len(strays):
        text = f"Found nothing else about {counted(count, 'node')} of {table.name}"
        note("repaired", f"{text}, such as {strays[0]!r}.", count)
    return with_more_nodes(dataset, strays), rows, column


def _own_id(table: Table, of_nodes: str, roles: Roles) -> str | None:
    name = None if roles.schema else _named_id(table, replace(roles, id=None))
    return name if name and name != of_nodes and table.frame[name].is_unique().all() else None


def _ids_in(table: Table, ids: pl.Series) -> str:
    shares = {
        each.name: sample_of(table.text(each.name)).unique().is_in(ids.implode()).sum()
        for each in table.without([TIME, table.index]).frame
        if is_plain(each)
    }
    if not any(shares.values()):
        raise InputError(f"No column of {table.name} holds the ids of nodes. Name it with `id`.")
    Guess.IDS.say(place=table.place(column := max(shares, key=lambda name: shares[name])))
    return column


def _with_rows(dataset: Dataset, table: Table, roles: Roles) -> Dataset:
    """A table with several dated rows for each node is a node type of its own."""
    dataset, nodes, column = _placed(dataset, table, roles)
    seen = np.flatnonzero(times_in(table.frame, len(table)) < NEVER)
    say_which_rows_lack_a_date([table], roles)
    table, nodes = table.take(seen), nodes[seen]
    name = "earlier rows"
    while name in dataset.node_types:  # Not the file's name, since a later copy has another.
        name = f"other {name}"
    rows = NodeType(
        row_numbers(len(table)),
        columns=typed_columns(table, [column, TIME]),
        column_types=dict(table.types),
        times=times_in(table.frame, len(table)),
    )
    edges = EdgeType(name, name, dataset.predicted, np.arange(len(table)), nodes)
    return replace(dataset, node_types=dataset.node_types | {name: rows}).with_edge_types(edges)


def _as_early_labels_suggest(task: Task, roles: Roles) -> Roles | None:
    """The roles to read with again, if later labels have swayed the guess of their kind."""
    labels, rows = task.labels, np.flatnonzero(task.trainable)
    if labels is None or not labels.target.sampled or roles.schema or roles.more_labels:
        return None
    if len(rows) in (0, labels.known.sum()):
        return None
    cells = labels.target.text(labels.values[rows]).cast(pl.String).to_frame(labels.name)
    with muted_notes():
        early = read_labels(Table(cells, "the early labels"), labels.name, roles).target
    if type(early) is type(labels.target):
        return None
    if isinstance(early, Numbers):
        return replace(roles, task="regression")
    separator = early.separator if isinstance(early, LabelSets) else ""
    return replace(roles, task="classification", label_separator=separator)
