"""Put graphs that a program holds side by side, as one graph."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.graph.assembly.assemble import assemble
from hopstack.graph.convert import from_pyg, networkx_tables
from hopstack.graph.data import Data
from hopstack.graph.entities import WholeGraphs
from hopstack.graph.graph import Graph
from hopstack.graph.labels import Labels, checked_labels
from hopstack.graph.origin import ROW_NUMBERS
from hopstack.graph.tables import NodeType, row_numbers
from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError, muted_notes
from hopstack.runtime.store.rows import Matrix
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.schema import Schema


def stack_graphs(graphs: Any, with_labels: bool, schema: Schema | None = None) -> Data:
    """As one dataset, with a task about each whole graph."""
    if _is_graph(graphs) or not (isinstance(graphs, Iterable) or hasattr(graphs, "__getitem__")):
        raise InputError(f"Expected a sequence of graphs, not one {type(graphs).__name__}.")
    given = list(graphs)
    if not given:
        raise InputError("There are no graphs. Give at least one.")
    for position, graph in enumerate(given):
        if not _is_graph(graph):
            raise InputError(
                f"Graph {position} is a {type(graph).__name__}. Give each as a hopstack.Graph, a "
                "PyG Data or a NetworkX graph."
            )
    adds = Rule.REPEATS_ADD_UP in (schema or Schema()).rules
    if all(hasattr(graph, "is_multigraph") for graph in given):
        union, sizes = _union_of_networkx(given, adds), [len(graph) for graph in given]
    else:
        parts = [_as_graph(graph, position, adds) for position, graph in enumerate(given)]
        union, sizes = _union(parts), [part.num_nodes for part in parts]
    if 0 in sizes:
        raise InputError(f"Graph {sizes.index(0)} has no nodes. Leave it out.")
    ys = [getattr(graph, "y", None) for graph in given]
    labelled = with_labels and all(y is not None for y in ys)
    entities, labels = WholeGraphs(np.cumsum([0, *sizes])), _labels_of(ys) if labelled else None
    task = Task(entities, NodeType(row_numbers(len(sizes))), labels)
    # Only edges that may have added up does an older model read in another way.
    differs = schema is None and (union.adjacency.data != 1).any()
    reader = partial(stack_graphs, given, with_labels) if differs else None
    return Data(union.dataset, task, origin=ROW_NUMBERS, reader=reader)


def _is_graph(graph: Any) -> bool:
    return isinstance(graph, Graph) or any(
        hasattr(type(graph), sign) for sign in ("is_multigraph", "edge_stores")
    )


def _labels_of(ys: list[Any]) -> Labels | None:
    """PyG keeps a graph's label as one value, or as one row for several labels."""
    arrays = [np.asarray(y.tolist() if hasattr(y, "tolist") else y) for y in ys]
    if any(array.size != 1 and (array.ndim != 2 or len(array) != 1) for array in arrays):
        return None
    return checked_labels([array.ravel().tolist() for array in arrays])


def _as_graph(graph: Any, position: int, adds: bool) -> Graph:
    if isinstance(graph, Graph):
        return graph
    try:
        with muted_notes():
            if hasattr(graph, "is_multigraph"):
                return Graph.from_networkx(graph, label=False)
            return Graph.of(from_pyg(graph, None, directed=False, with_labels=False, adds=adds))
    except InputError as error:
        raise InputError(f"Graph {position}: {error}") from error


def _union_of_networkx(graphs: list[Any], adds: bool) -> Graph:
    """As one table, so that each attribute gets one type in all the graphs."""
    import networkx

    whole = networkx.MultiDiGraph()  # An edge and its reverse are no repeats.
    ids: list[str] = []
    for graph in graphs:
        numbers = {node: len(ids) + place for place, node in enumerate(graph)}
        ids += map(str, graph)
        whole.add_nodes_from((numbers[node], data) for node, data in graph.nodes(data=True))
        whole.add_edges_from(
            (numbers[a], numbers[b], data) for a, b, data in graph.edges(data=True)
        )
    roles = Roles(id="id", guess_label=False, schema=Schema(rules=[Rule.REPEATS_ADD_UP] * adds))
    union = Graph.of(assemble(networkx_tables(whole, "the graphs"), roles))
    return Graph(
        adjacency=union.adjacency, ids=pl.Series("id", ids, pl.String), columns=union.columns
    )


def _union(graphs: list[Graph]) -> Graph:
    def describe(graph: Graph) -> str:
        width = 0 if graph.features is None else graph.features.shape[1]
        kind = "directed" if graph.directed else "undirected"
        return f"{kind} with {width} features and the columns {sorted(graph.columns.columns)}"

    first = describe(graphs[0])
    for position, graph in enumerate(graphs):
        if describe(graph) != first:
            raise InputError(
                f"Graph 0 is {first}, but graph {position} is {describe(graph)}. Give every graph "
                "the same kind of edges and features."
            )
    tables = [graph.columns for graph in graphs if graph.columns.width]
    matrices = [graph.features for graph in graphs if graph.features is not None]
    return Graph(
        adjacency=sparse.csr_array(sparse.block_diag([graph.adjacency for graph in graphs], "csr")),
        ids=pl.concat([graph.ids for graph in graphs], rechunk=True),
        columns=pl.concat(tables, how="diagonal_relaxed", rechunk=True)
        if tables
        else pl.DataFrame(),
        features=_stacked(matrices) if matrices else None,
        directed=graphs[0].directed,
        column_types=graphs[0].column_types,
    )


def _stacked(matrices: list[Matrix]) -> Matrix:
    if all(isinstance(matrix, np.ndarray) for matrix in matrices):
        return np.vstack(matrices)
    return sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")
