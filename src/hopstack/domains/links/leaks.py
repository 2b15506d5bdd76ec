"""Columns of either end that are overwritten as links come, such as a product's total sales."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
import polars.selectors as cs

from hopstack.graph.adjacency import no_edges
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import DatedNodes
from hopstack.graph.leaks.check import announced
from hopstack.graph.leaks.overwritten import overwritten
from hopstack.graph.leaks.readings import Source
from hopstack.graph.tables import EdgeType
from hopstack.schema.table import COLUMN_TYPES

# A column counts the links if it is right for this share of the nodes that have several.
_NEARLY_ALL, _FEWEST = 0.9, 10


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


def without_counts(dataset: Dataset, links: EdgeType) -> Dataset:
    """Without dates: a node's number of links would show how many of them are hidden.

    One that also counts links which the data lacks is honest, so only an exact one is left out.
    """
    kept, why = dict(dataset.node_types), "which counts the links, and so would reveal hidden ones"
    for name in dict.fromkeys([links.source, links.target]):
        table = kept[name]
        told = [k for k, kind in table.column_types.items() if kind in COLUMN_TYPES]
        if not (numbers := table.without(told).columns.select(cs.numeric())).width:
            continue
        counts = [k for k in _counts(links, name, len(table)) if np.sum(k > 1) >= _FEWEST]
        found = [
            each.name
            for each in numbers
            if any(np.mean((each.to_numpy() == k)[k > 1]) >= _NEARLY_ALL for k in counts)
        ]
        announced({Source("nodes", "", each): (why, f"{each}=number") for each in found})
        kept[name] = table.without(found)
    return replace(dataset, node_types=kept)


def _counts(links: EdgeType, name: str, size: int) -> Iterator[np.ndarray]:
    """Of each node's rows, their weights and its distinct links: at each end, and at both."""
    rows = pl.DataFrame({"source": links.starts, "target": links.ends})
    ends = [end for end in rows.columns if getattr(links, end) == name]
    for each, weights in ((rows, None), (rows, links.weights), (rows.unique(), None)):
        found = [np.bincount(each[end], weights, size) for end in ends]
        yield from (*found, np.sum(found, axis=0))
