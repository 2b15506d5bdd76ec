"""Asking about every node at one moment: that of --at, or the end of the data."""

from dataclasses import replace

import numpy as np

from hopstack.graph.adjacency import no_edges
from hopstack.graph.fields import GraphFields
from hopstack.graph.history import EarlierLabels, History
from hopstack.runtime.messages import InputError, note
from hopstack.schema.guesses import Guess
from hopstack.schema.roles import Roles
from hopstack.schema.table import take_columns
from hopstack.schema.times import (
    ALWAYS,
    DAY,
    moment_of,
    written,
)


def as_questions(graph: GraphFields, history: History) -> GraphFields:
    return replace(
        graph,
        adjacency=no_edges(len(history.nodes)),
        ids=history.node_ids.alias("id"),
        features=None,
        link_nearest=False,
        other_kinds={},
        relations=(),
        history=history,
    )


def with_moment(graph: GraphFields, roles: Roles) -> GraphFields:
    """With a question for each node as of --at, or at the end if no other is left to answer."""
    history, labels = graph.history, graph.labels
    assert history is not None
    unanswered = len(graph.ids) > (0 if labels is None else labels.known.sum())
    tested = any(split.test.any() for split in graph.splits)
    if roles.at is None and (unanswered or tested or history.own_rows):
        return graph
    if history.own_rows:
        text = "Each row is learned as of its own date, so the estimate is not for --at"
        note("warning", f"{text}. To ask about new rows, add them without a label.")
    moment = end_of(history) if roles.at is None else moment_of(roles.at)
    nodes = np.flatnonzero(
        _existing(history, moment, graph.reading["listed"] or "table" in graph.reading)
    )
    if not len(nodes):
        raise InputError(f"No node is known before {written(moment)}. Give --at a later date.")
    if roles.at is None:
        Guess.AT_THE_END.say(date=written(moment))
    kept = np.arange(0 if roles.remembered and roles.at is not None else len(graph.ids))
    if labels is not None and not len(kept):
        earlier = EarlierLabels.of(labels, labels.known, graph.ids, history.times)
        history = replace(history, earlier=earlier)
    count = len(kept) + len(nodes)
    history = replace(
        history,
        nodes=np.append(history.nodes[kept], nodes),
        times=np.append(history.times[kept], np.full(len(nodes), moment)),
        moment=moment,
    )
    graph = replace(
        graph,
        columns=take_columns(graph.columns, np.append(kept, np.full(len(nodes), -1))),
        labels=labels and labels.take(kept).extended(count),
        splits=tuple(split.take(kept).extended(count) for split in graph.splits),
    )
    return as_questions(graph, history)


def end_of(history: History) -> float:
    """The midnight after the last thing that is known."""
    last = max(history.last_event, history.times.max(initial=ALWAYS))
    if last == ALWAYS:
        raise InputError("No row has a date. Check the columns that --time names.")
    return float(last // DAY + 1) * DAY


def _existing(history: History, moment: float, listed: bool) -> np.ndarray:
    """Where no table lists the nodes, one exists from when it is first mentioned."""
    if listed:
        return history.dates[history.kind] < moment
    found = np.zeros(history.sizes[history.kind], bool)
    found[history.nodes[history.times < moment]] = True
    for each in history.relations:
        for kind, ends in ((each.source, each.starts), (each.target, each.ends)):
            found[ends[(history.times_of(each) < moment) & (kind == history.kind)]] = True
    return found
