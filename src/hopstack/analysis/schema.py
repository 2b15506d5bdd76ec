"""The node types and the edge types between them, as a tree from the predicted type."""

from collections.abc import Iterator
from typing import Any

from hopstack.graph.dataset import Dataset
from hopstack.graph.tables import EdgeType


def schema(graph: Dataset) -> dict[str, Any]:
    """Each edge type follows the one that leads to it, at the `depth` of its shortest way.

    It `reaches` one of its ends, and is the `first` to do so or not.
    """
    sizes, left = graph.sizes, list(graph.edge_types.values())
    branches: dict[str, list[tuple[EdgeType, str, bool]]] = {}
    found = [graph.predicted]
    for node_type in found:
        branches[node_type] = []
        for edge_type in [each for each in left if node_type in (each.source, each.target)]:
            left.remove(edge_type)
            end = edge_type.target if edge_type.source == node_type else edge_type.source
            branches[node_type].append((edge_type, end, end not in found))
            found += [end] * (end not in found)

    def row(edge_type: EdgeType, end: str, first: bool, depth: int) -> dict[str, Any]:
        ends = {"source": edge_type.source, "target": edge_type.target}
        way = "both" if edge_type.symmetric else "out" if end == edge_type.target else "in"
        place = {"depth": depth, "direction": way, "reaches": end, "first": first}
        return {"name": edge_type.name, **ends, "edges": edges_in(edge_type, sizes), **place}

    def below(node_type: str, depth: int) -> Iterator[dict[str, Any]]:
        for edge_type, end, first in branches[node_type]:
            yield row(edge_type, end, first, depth)
            yield from below(end, depth + 1) if first else ()

    apart = [row(each, each.target, False, 0) for each in left]
    return {
        "predicted": graph.predicted,
        "kinds": sizes,
        "relations": [*below(graph.predicted, 0), *apart],
    }


def edges_in(edge_type: EdgeType, sizes: dict[str, int]) -> int:
    """A pair of nodes counts once, unless each of its edges has a date."""
    if edge_type.times is not None:
        return len(edge_type)
    edges = edge_type.matrix(sizes)
    return int(
        (edges.nnz + (edges.diagonal() != 0).sum()) // 2 if edge_type.symmetric else edges.nnz
    )
