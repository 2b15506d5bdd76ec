"""Entities that no table lists: every node as of one moment, or of each of several."""

from dataclasses import replace

import numpy as np

from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import DatedNodes
from hopstack.graph.labels import LabelHistory, Labels
from hopstack.graph.tables import NodeType
from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError, NobodyError, note
from hopstack.schema.guesses import Guess
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.table import take_columns
from hopstack.schema.times import ALWAYS, DAY, last_instants, moment_of, unit_of

# Positives are learned from at most so many cutoffs.
_MOST_CUTOFFS = 12


def with_moment(data: Data, roles: Roles, listed: bool) -> Data:
    """With each node as of `at`, or of the data's end if nothing else is left to predict.

    Unless a table has `listed` the nodes, one exists from when it is first mentioned.
    """
    task, dataset, entities = data.task, data.dataset, data.task.dated
    assert entities is not None
    is_open = not task.known.all() or any(split.test.any() for split in task.splits)
    is_open = is_open if roles.moment is None else roles.moment == np.inf
    if roles.at is None and (is_open or entities.own_rows):
        return data
    if entities.own_rows:
        text = (
            "The model learns from each row as of that row's own date, so the estimate does not "
            "apply to predictions as of `at`"
        )
        note("warning", f"{text}. To predict new rows, add them without a label.")
    moment = _moment(dataset, entities, roles)
    nodes = np.flatnonzero(_first_seen(dataset, entities, listed) < moment)
    if not len(nodes):
        date = entities.written(moment)
        raise NobodyError(f"No node is known before {date}. Give `at` a later date.")
    if roles.schema and roles.at is not None:  # Only that date is asked about.
        if task.labels is not None:
            earlier = LabelHistory.of(task.labels, task.known, data.ids, entities.times)
            task = replace(task, entities=(entities := replace(entities, earlier=earlier)))
        task, entities = task.take(np.arange(0)), entities.take(np.arange(0))
    entities = replace(
        entities,
        nodes=np.append(entities.nodes, nodes),
        times=np.append(entities.times, np.full(len(nodes), moment)),
        at=moment,
    )
    columns = take_columns(
        task.table.columns, np.append(np.arange(len(task)), -np.ones_like(nodes))
    )
    count, ids = len(entities), dataset.nodes.ids.gather(entities.nodes).alias("id")
    return data.with_task(
        entities=entities,
        table=replace(task.table, ids=ids, columns=columns),
        labels=None if task.labels is None else task.labels.extended(count),
        splits=tuple(split.extended(count) for split in task.splits),
        groups=task.groups and task.groups.extended(count),
    )


def task_of_positives(dataset: Dataset, found: DatedNodes, roles: Roles, listed: bool) -> Task:
    """Which nodes will be found next, given some nodes and the times when they were `found`.

    It is learned from earlier cutoffs, one horizon apart. At each, the nodes that had not yet been
    found are ranked, and those that were found within the horizon are its positives.
    """
    moment = _moment(dataset, found, roles)
    dates = np.full(len(dataset.nodes), np.inf)
    np.minimum.at(dates, found.nodes, np.where(found.times < moment, found.times, np.inf))
    if not (dates < np.inf).any() and roles.schema is None:
        date = found.written(moment)
        raise InputError(f"No positive is known before {date}. Give `at` a later date.")
    span, step = moment - dates.min(initial=moment), found.horizon
    count = 0 if roles.schema else min(int(np.ceil(span / step)), _MOST_CUTOFFS)
    cutoffs = moment - step * np.arange(count, -1, -1)
    seen = _first_seen(dataset, found, listed)
    each = [np.flatnonzero((seen < cutoff) & (dates >= cutoff)) for cutoff in cutoffs]
    nodes, times = np.concatenate(each), np.repeat(cutoffs, [*map(len, each)])
    ids, labels = dataset.nodes.ids, Labels.of_positives(dates < np.inf)
    earlier = LabelHistory.of(labels, labels.known, ids, dates - found.lag)
    return Task(
        replace(found, nodes=nodes, times=times, at=moment, earlier=earlier),
        NodeType(ids.gather(nodes).alias("id")),
        Labels.of_positives(dates[nodes] < np.minimum(times + step, moment)),
    )


def end_of(dataset: Dataset, entities: DatedNodes, roles: Roles) -> float:
    """The midnight after the last thing known. If all dates are months, after its month."""
    own = entities.times[np.isfinite(entities.times)]
    if (last := max(dataset.period[1], own.max(initial=ALWAYS))) == ALWAYS:
        raise InputError("No row has a date. Check the columns that `time` names.")
    if roles.follows(Rule.COARSE_DATES_END_LATE):
        times = np.concatenate([own, *(t.times for _, t in dataset.tables if t.times is not None)])
        if (unit := unit_of(times)) != "instant" and dataset.period[0] < last:
            last = last_instants(np.array([last]), unit)[0]
    step = 7 * DAY if entities.counted_in == "weeks" else DAY
    return float(last // step + 1) * step


def _moment(dataset: Dataset, entities: DatedNodes, roles: Roles) -> float:
    if roles.at is not None:
        return moment_of(roles.at)
    if roles.moment is not None:
        return roles.moment
    Guess.AT_THE_END.say(date=entities.written(end := end_of(dataset, entities, roles)))
    return end


def _first_seen(dataset: Dataset, entities: DatedNodes, listed: bool) -> np.ndarray:
    if listed:
        return dataset.dates(dataset.predicted)
    first = np.full(len(dataset.nodes), np.inf)
    np.minimum.at(first, entities.nodes, entities.times)
    for edges in dataset.edge_types.values():
        for node_type, ends in ((edges.source, edges.starts), (edges.target, edges.ends)):
            if node_type == dataset.predicted:
                np.minimum.at(first, ends, dataset.times_of(edges))
    return first
