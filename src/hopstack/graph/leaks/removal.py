"""Leaving columns and links out of the data."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.leaks.readings import Source, has_typed_columns
from hopstack.graph.tables import FeatureTable, NodeType
from hopstack.schema.table import COLUMN_TYPES


def sources_in(data: Data) -> Iterator[Source]:
    """All that could be left out. A given type keeps a column, and the links to its table."""
    dataset, matrix = data.dataset, data.dataset.nodes.features
    tables: list[tuple[str, str, FeatureTable]] = [
        ("entities", "", data.task.table),
        ("nodes", "", dataset.nodes),
        *(("other nodes", *each) for each in dataset.other_node_types.items()),
        *(("edges", *each) for each in dataset.edge_types.items()),
    ]
    for kind, name, table in tables:
        free = (k for k in table.columns.columns if table.column_types.get(k) not in COLUMN_TYPES)
        yield from (Source(kind, name, column) for column in free)
    for name, edges in dataset.edge_types.items():
        ends = map(dataset.other_node_types.get, (edges.source, edges.target))
        if not has_typed_columns(edges, *(each for each in ends if each is not None)):
            yield Source("link", name, "")
    if isinstance(matrix, np.ndarray):
        yield from (Source("matrix", "", str(place)) for place in range(matrix.shape[1]))


def without(data: Data, sources: Collection[Source]) -> Data:
    """Less whichever of these it has. A matrix keeps its width, with zeros."""
    if not sources:
        return data

    def named(kind: str, table: str = "") -> list[str]:
        return [each.column for each in sources if (each.kind, each.table) == (kind, table)]

    dataset, nodes = data.dataset, data.dataset.nodes.without(named("nodes"))
    if (places := [*map(int, named("matrix"))]) and isinstance(nodes.features, np.ndarray):
        blank = np.isin(np.arange(nodes.features.shape[1]), places)
        nodes = replace(nodes, features=np.where(blank, 0, nodes.features))
    dataset = replace(
        dataset,
        node_types={k: t.without(named("other nodes", k)) for k, t in dataset.node_types.items()},
        edge_types={k: t.without(named("edges", k)) for k, t in dataset.edge_types.items()},
    ).with_nodes(nodes)
    if links := [name for name in dataset.edge_types if named("link", name)]:
        dataset = _without_links(dataset, links)
    task = replace(data.task, table=data.task.table.without(named("entities")))
    return data.changed(dataset=dataset, task=task)


def _without_links(dataset: Dataset, names: list[str]) -> Dataset:
    """A table that only these led to keeps nothing but its ids."""
    kept = {name: each for name, each in dataset.edge_types.items() if name not in names}
    matrix, ends = dataset.matrix, {end for e in kept.values() for end in (e.source, e.target)}
    for name in names:
        edges = dataset.edge_types[name]
        if edges.source == edges.target == dataset.predicted and matrix.nnz:
            gone = replace(edges, symmetric=not dataset.directed).matrix(dataset.sizes) > 0
            matrix = sparse.csr_array(matrix - matrix.multiply(gone))
    bare = {
        name: NodeType(each.ids, times=each.times)
        for name, each in dataset.other_node_types.items()
        if name not in ends
    }
    return replace(dataset, node_types=dataset.node_types | bare, edge_types=kept, matrix=matrix)
