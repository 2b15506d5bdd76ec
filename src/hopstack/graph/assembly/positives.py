"""Known positives, named by their ids, as a graph's labels."""

import numpy as np
import polars as pl

from hopstack.graph.data import Data
from hopstack.graph.labels import Labels
from hopstack.runtime.messages import InputError, counted, listed, note, note_left_out
from hopstack.schema.ids import locate

_MOST_NAMED = 20


def with_positives(graph: Data, mentions: pl.Series, where: str) -> Data:
    """The graph with these positives in place of its labels and its split."""
    graph.task.refuse_dates(
        "A list of positives without dates", "Give each id its date, in a table"
    )
    mentions = mentions.drop_nulls().unique(maintain_order=True)
    positions, absent = locate(mentions, graph.ids, where)
    known = np.isin(np.arange(len(graph.ids)), positions)
    if not known.any():
        found = f"such as {listed(mentions.head(2))}" if len(mentions) else "since it is empty"
        raise InputError(
            f"No id in {where} matches a node, {found}. The nodes' ids look like "
            f"{listed(graph.ids.head(2))}. List the known positives by those ids, one per line."
        )
    if len(absent):
        names = ", ".join(map(repr, absent.head(_MOST_NAMED)))
        note_left_out(
            "warning",
            f"Left out {counted(len(absent), 'known positive')} of the {len(mentions):,} in "
            f"{where}, which the graph lacks: {names}{', …' if len(absent) > _MOST_NAMED else '.'}",
            len(absent),
        )
    if graph.splits:
        note(
            "warning",
            "The data's own train/test split was not used, since it does not apply to known "
            "positives.",
        )
    return graph.with_task(labels=Labels.of_positives(known), splits=())
