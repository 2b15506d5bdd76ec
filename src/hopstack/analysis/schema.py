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
        for relation in [each for each in left if node_type in (each.source, each.target)]:
            left.remove(relation)
            end = relation.target if relation.source == node_type else relation.source
            branches[node_type].append((relation, end, end not in found))
            found += [end] * (end not in found)

    def row(relation: EdgeType, end: str, first: bool, depth: int) -> dict[str, Any]:
        ends = {"source": relation.source, "target": relation.target}
        way = "both" if relation.symmetric else "out" if end == relation.target else "in"
        place = {"depth": depth, "direction": way, "reaches": end, "first": first}
        return {"name": relation.name, **ends, "edges": edges_in(relation, sizes), **place}

    def below(node_type: str, depth: int) -> Iterator[dict[str, Any]]:
        for relation, end, first in branches[node_type]:
            yield row(relation, end, first, depth)
            yield from below(end, depth + 1) if first else ()

    apart = [row(each, each.target, False, 0) for each in left]
    return {
        "predicted": graph.predicted,
        "kinds": sizes,
        "relations": [*below(graph.predicted, 0), *apart],
    }


def edges_in(relation: EdgeType, sizes: dict[str, int]) -> int:
    """A pair of nodes counts once, unless each of its edges has a date."""
    if relation.times is not None:
        return len(relation)
    edges = relation.matrix(sizes)
    return int(
        (edges.nnz + (edges.diagonal() != 0).sum()) // 2 if relation.symmetric else edges.nnz
    )
