"""Graphs whose nodes are numbered from zero, as those of the named datasets are."""

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.graph import Graph
from hopstack.graph.labels import Labels, Split
from hopstack.graph.origin import ROW_NUMBERS


def numbered_ids(count: int, first: int = 0) -> pl.Series:
    return pl.int_range(first, first + count, eager=True).cast(pl.String).alias("id")


def numbered_graph(
    size: int,
    edges: np.ndarray,
    features: np.ndarray | sparse.csr_array | None,
    labels: Labels | None = None,
    splits: tuple[Split, ...] = (),
) -> Graph:
    """An undirected graph from rows of (source, target), without self-loops or repeats."""
    lengths = {size, *(len(split.train) for split in splits)}
    lengths |= {size if features is None else features.shape[0], len(labels) if labels else size}
    if len(lengths) > 1:
        raise ValueError(f"they disagree on the number of nodes: {sorted(lengths)}")
    if edges.size and not 0 <= edges.min() <= edges.max() < size:
        raise ValueError("an edge names a node that does not exist")
    sources, targets = edges[edges[:, 0] != edges[:, 1]].astype(np.int32).T
    ends = np.concatenate([sources, targets]), np.concatenate([targets, sources])
    adjacency = sparse.csr_array((np.ones(len(ends[0]), np.float32), ends), shape=(size, size))
    adjacency.data[:] = 1
    return Graph(
        adjacency=adjacency,
        ids=numbered_ids(size),
        features=features,
        labels=labels,
        splits=splits,
        origin=ROW_NUMBERS,
    )
