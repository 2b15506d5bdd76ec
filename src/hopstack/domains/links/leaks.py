"""Columns of either end that are overwritten as links come, such as a product's total sales."""

from dataclasses import replace

import numpy as np

from hopstack.graph.adjacency import no_edges
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import DatedNodes
from hopstack.graph.leaks.check import announced
from hopstack.graph.leaks.overwritten import overwritten
from hopstack.graph.tables import EdgeType


def without_overwritten(dataset: Dataset, links: EdgeType, asked: DatedNodes) -> Dataset:
    """Each end is checked as if its nodes had labels halfway through the links."""
    assert links.times is not None
    if not len(times := links.times[np.isfinite(links.times) & (links.times < asked.at)]):
        return dataset
    then, kept = float(np.median(times)), dict(dataset.node_types)
    for name, ends in {links.target: links.ends, links.source: links.starts}.items():
        if not (table := kept[name]).columns.width:
            continue
        if not len(nodes := np.unique(ends[links.times < then])):
            continue
        node_types = {name: table} | dataset.node_types
        turned = replace(dataset, node_types=node_types, matrix=no_edges(len(table)))
        cutoffs = np.full(len(nodes), then)
        halfway = DatedNodes(nodes, cutoffs, 0, at=asked.at, counted_in=asked.counted_in)
        found = overwritten(turned, halfway, np.ones(len(nodes), bool))
        sources = announced({each: why for each, why in found if each.kind == "nodes"})
        kept[name] = table.without([each.column for each in sources])
    return replace(dataset, node_types=kept)
