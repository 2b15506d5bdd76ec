"""Known cases, named by their ids, as a graph's labels."""

from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.graph.graph import Graph
from hopstack.graph.labels import Labels
from hopstack.runtime.messages import InputError, counted, listed, note
from hopstack.schema.ids import locate

_MOST_NAMED = 20


def with_positives(graph: Graph, mentions: pl.Series, where: str) -> Graph:
    """The graph with these cases in place of its labels and its split."""
    mentions = mentions.drop_nulls().unique(maintain_order=True)
    positions, absent = locate(mentions, graph.ids, where)
    known = np.bincount(positions[positions < graph.num_nodes], minlength=graph.num_nodes) > 0
    if not known.any():
        found = f"such as {listed(mentions.head(2))}" if len(mentions) else "since it is empty"
        raise InputError(
            f"No id in {where} is a node's, {found}. The nodes' ids look like "
            f"{listed(graph.ids.head(2))}. List the known cases by those, one to a line."
        )
    if len(absent):
        names = ", ".join(map(repr, absent.head(_MOST_NAMED)))
        note(
            "warning",
            f"Left out {counted(len(absent), 'known case')} of the {len(mentions):,} in {where}, "
            f"which the graph lacks: {names}{', …' if len(absent) > _MOST_NAMED else '.'}",
            len(absent),
        )
    if graph.splits:
        note("warning", "Known cases have no split, so the data's own was not used.")
    return replace(graph, labels=Labels.of_positives(known), splits=())
