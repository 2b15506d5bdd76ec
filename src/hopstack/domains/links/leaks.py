"""Columns of either end that count undated links, such as a user's number of friends."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl
import polars.selectors as cs

from hopstack.graph.dataset import Dataset
from hopstack.graph.leaks.check import announced
from hopstack.graph.leaks.readings import Source
from hopstack.graph.tables import EdgeType
from hopstack.schema.table import COLUMN_TYPES

# A column counts the links if it is right for this share of the nodes that have several.
_NEARLY_ALL, _FEWEST = 0.9, 10


def without_counts(dataset: Dataset, links: EdgeType) -> Dataset:
    """A node's number of links would show how many of them are hidden.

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
