"""A graph's operator and signals, as SciPy and NumPy matrices."""

from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.graph import Graph
from hopstack.hops.block_krylov import as_block
from hopstack.runtime.messages import InputError, listed, note
from hopstack.runtime.store.rows import Matrix


def operator_matrix(graph: Graph, kind: str = "renormalised-sym") -> sparse.csr_array:
    """The operator that a network would build from this graph, in float64.

    Args:
        graph: A directed graph is read with each edge both ways, as most networks read it.
        kind: One of the operators in docs/methods.md.

    >>> operator_matrix(Graph.from_scipy(1 - np.eye(2)), "laplacian").toarray()
    array([[ 1., -1.],
           [-1.,  1.]])
    """
    # Imported here, so that describing a graph does not wait for torch.
    import torch

    from hopstack.hops.operators import make_operator

    if not isinstance(graph, Graph):
        raise InputError(
            f"Expected a Graph, not {type(graph).__name__}. For many graphs, pass their `union`."
        )
    adjacency = graph.adjacency
    if graph.directed:
        note("warning", "The analysis ignores the direction of edges.")
        adjacency = adjacency.maximum(adjacency.T)
    edges = adjacency.tocoo()
    ends, weights = torch.from_numpy(np.stack(edges.coords)), torch.tensor(edges.data).double()
    return make_operator(ends, weights, num_nodes=graph.num_nodes, kind=kind).to_scipy()


def signal_of(graph: Graph, signal: Any) -> Matrix:
    """The given signal, checked, or else the graph's feature matrix and its numeric columns."""
    if signal is None:
        signal = _numbers(graph)
    if sparse.issparse(signal):
        signal = sparse.csr_array(signal, dtype=np.float64)
        as_block(signal.data)
    else:
        signal = as_block(signal)
    if signal.shape[0] != graph.num_nodes:
        raise InputError(
            f"The signal has {signal.shape[0]:,} rows, but the graph has {graph.num_nodes:,} "
            "nodes. Give a row for each node, in the graph's order."
        )
    return signal


def _numbers(graph: Graph) -> Matrix:
    parts = [] if graph.features is None else [graph.features]
    left_out = []
    for column in graph.columns:
        numeric = column.dtype.is_numeric() or column.dtype == pl.Boolean
        if numeric and np.isfinite(values := column.cast(pl.Float64).to_numpy()).all():
            parts.append(values[:, None])
        else:
            left_out.append(column.name)
    if not parts:
        raise InputError(
            "The graph has no feature matrix and no column that is all numbers. Pass a signal "
            "with a row for each node, or use `hopstack inspect`, which encodes any column."
        )
    if left_out:
        text = f"Only columns that are all numbers are analysed, so not {listed(left_out)}."
        note("warning", text, len(left_out))
    if sparse.issparse(parts[0]):
        return sparse.hstack([sparse.csr_array(part) for part in parts], format="csr")
    return np.hstack(parts)
