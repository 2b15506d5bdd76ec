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
    with_times,
)
from hopstack.graph.assembly.given import Tables
from hopstack.graph.assembly.label_column import Supervising, read_labels, read_supervision
from hopstack.graph.assembly.moment import end_of, task_of_positives, with_moment
from hopstack.graph.assembly.placing import (
    as_of_the_labelled,
    named_id,
    nodes_and_rows,
    own_id,
    placed,
    with_rows,
)
from hopstack.graph.assembly.timing import Timing
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import DatedNodes
from hopstack.graph.origin import id_type_of
from hopstack.graph.tables import NodeType, row_numbers
from hopstack.graph.task import Task, cutoff_of
from hopstack.runtime.messages import InputError, counted, muted_notes, note
from hopstack.schema.feature_columns import typed_columns
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.table import Table
from hopstack.schema.time_columns import counted_in
from hopstack.schema.times import TIME, moment_of, span_of, unit_of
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
    given, unit = timing.dated()
    if timing.inherits:
        # Rows that take their dates from others show only once they are linked how fine those are.
        with muted_notes():
            entities = _dated_task(given, roles).task.dated
        if entities is not None and entities.own_rows:
            given, unit = timing.dated(unit_of(entities.times[entities.times < entities.at]))
    data = _dated_task(given, roles)
    timing.check(data.dataset, own_rows=data.schema.entities == "nodes")
    if again := _as_early_labels_suggest(data.task, roles):
        with suppress(InputError):  # Later labels that cannot be of that kind settle it.
            with muted_notes():
                data = _dated_task(given, again)
            note(
                "guessed",
                "Decided whether the labels are classes or numbers from the early labels alone, "
                "and read them again.",
            )
    return data.changed(schema=replace(data.schema, cutoff_unit=unit))


def dated_entities(
    given: Tables, nodes: np.ndarray, times: np.ndarray, roles: Roles, own: bool = False
) -> DatedNodes:
    exactly, horizon = roles.follows(Rule.LABEL_KNOWN_AT_HORIZON), span_of(roles.horizon or 0)
    unit = counted_in([*given.of_nodes, *given.of_events])
    return DatedNodes(nodes, times, horizon, own, known_at_horizon=exactly, counted_in=unit)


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
    nodes, repeating = nodes_and_rows(given.nodes, roles, labels_apart=layout == "labels")
    given = replace(given, nodes=nodes)
    if asking is None and repeating and given.labels is None and fitted != "labels":
        asking, layout = repeating[0], "repeated nodes"
    if layout == "nodes":
        if roles.follows(Rule.UNNAMED_DATES_DATE_TABLES):
            given = replace(given, nodes=as_of_the_labelled(given.nodes, roles))
        return _of_own_rows(assemble_nodes(given, roles, np.inf), given, roles)
    data = _of_asking_rows(given, asking, repeating, roles)
    return data.changed(schema=replace(data.schema, entities=layout))


def _of_asking_rows(
    given: Tables, asking: Table | None, repeating: list[Table], roles: Roles
) -> Data:
    """Each row of `asking` names a node and a date. So does each of a `repeating` table."""
    rest = for_the_rest(roles, [*repeating, *([] if asking is None else [asking])], given)
    supervising, times = _UNSUPERVISED, np.zeros(0)
    if asking is not None:
        if not len(asking := roles.usable(asking)):
            raise InputError(f"There are no rows in {asking.name}. Give it ids and dates.")
        times, others = times_in(asking.frame, len(asking)), asking.without([TIME])
        # The group is a column of this table or of the nodes', and may be the id itself.
        group = roles.group if roles.group and others.find(roles.group) else None
        named = {named_id(others, roles)} - {group and others.find(group)}
        supervising = read_supervision(others.without(named), replace(roles, group=group))
        rest = replace(rest, group=None if group else roles.group)
    if not (given.edges or given.nodes) and repeating:
        ids = repeating[0].text(named_id(repeating[0], roles) or "").drop_nulls()
        table = Table(ids.unique(maintain_order=True).to_frame("id"), repeating[0].name)
        given = replace(given, nodes=[table])
    cutoff = _cutoff(times[: 0 if given.lists_positives else None], supervising, roles)
    data = assemble_nodes(replace(given, labels=None), rest, cutoff)
    data = with_times(data, given, roles, own_rows=False)
    dataset, listed = data.dataset, bool(given.nodes or given.database)
    for table in repeating:
        dataset = with_rows(dataset, roles.usable(table).without(supervising.columns), roles)
    rows, own = np.zeros(0, int), NodeType(row_numbers(0))
    if asking is not None:
        spoken_for = [name for name in supervising.columns if name != named_id(asking, roles)]
        called = [data.schema.table, *data.schema.primary_keys.get(dataset.predicted, ())]
        called += [k for t in given.nodes[:1] for k in (t.noun, t.schema.roles.get("id"))]
        dataset, rows, column = placed(dataset, asking.without([*spoken_for, TIME]), roles, called)
        # An id of the label's own is no feature.
        counter = asking.column_for("own id", partial(own_id, asking, column, roles))
        columns = typed_columns(asking, [column, counter, TIME, *supervising.columns])
        own = replace(own, columns=columns, column_types=dict(asking.types))
        data = data.changed(origin=replace(data.origin, id_type=id_type_of(asking.frame[column])))
    entities = dated_entities(given, rows, times, roles)
    if given.lists_positives:
        task = task_of_positives(dataset, entities, roles, listed)
    else:
        task = _task(dataset, entities, own, supervising, roles)
        task = with_moment(data.changed(dataset=dataset, task=task), roles, listed).task
    if data.groups is not None and task.dated is not None:
        groups = data.groups.extended(len(dataset.nodes)).take(task.dated.nodes)
        task = replace(task, groups=groups)
    return data.changed(dataset=dataset, task=task)


def _of_own_rows(data: Data, given: Tables, roles: Roles) -> Data:
    own_rows = TIME in data.dataset.nodes.columns and roles.task != "links"
    if not own_rows and data.labels is not None:
        raise InputError(
            "With `time`, each label needs a date. Give `labels` a table of ids, dates and "
            "labels, or put the date in the table of the nodes. If the labels do not change over "
            "time, pass `time='none'`."
        )
    data = with_times(data, given, roles, own_rows)
    dataset, nodes = data.dataset, np.arange(len(data.dataset.nodes) * own_rows)
    entities = dated_entities(
        given, nodes, dataset.dates(dataset.predicted)[nodes], roles, own_rows
    )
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
        text = f"Used the end of the data as the date for {counted(count, 'row')} with no date"
        note("warning", f"{text}. The model does not learn from the labels of those rows.", count)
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


def for_the_rest(roles: Roles, taken: Sequence[Table], given: Tables) -> Roles:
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
