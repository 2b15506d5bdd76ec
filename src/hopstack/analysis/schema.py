"""The kinds of node and the relations between them, as a tree from the predicted kind."""

from collections.abc import Iterator
from typing import Any

from hopstack.graph.graph import Graph
from hopstack.graph.relations import Relation


def schema(graph: Graph) -> dict[str, Any]:
    """Each relation follows the one that leads to it, at the `depth` of its shortest way.

    It `reaches` one of its ends, and is the `first` to do so or not.
    """
    sizes, left = graph.sizes, list(graph.relations)
    branches: dict[str, list[tuple[Relation, str, bool]]] = {}
    found = [graph.kind]
    for kind in found:
        branches[kind] = []
        for relation in [each for each in left if kind in (each.source, each.target)]:
            left.remove(relation)
            end = relation.target if relation.source == kind else relation.source
            branches[kind].append((relation, end, end not in found))
            found += [end] * (end not in found)

    def row(relation: Relation, end: str, first: bool, depth: int) -> dict[str, Any]:
        ends = {"source": relation.source, "target": relation.target}
        way = "both" if relation.symmetric else "out" if end == relation.target else "in"
        place = {"depth": depth, "direction": way, "reaches": end, "first": first}
        return {"name": relation.name, **ends, "edges": edges_in(relation, sizes), **place}

    def below(kind: str, depth: int) -> Iterator[dict[str, Any]]:
        for relation, end, first in branches[kind]:
            yield row(relation, end, first, depth)
            yield from below(end, depth + 1) if first else ()

    apart = [row(each, each.target, False, 0) for each in left]
    return {"predicted": graph.kind, "kinds": sizes, "relations": [*below(graph.kind, 0), *apart]}


def edges_in(relation: Relation, sizes: dict[str, int]) -> int:
    """A pair of nodes counts once, unless each of its edges has a date."""
    if relation.times is not None:
        return len(relation)
    edges = relation.matrix(sizes)
    return int(
        (edges.nnz + (edges.diagonal() != 0).sum()) // 2 if relation.symmetric else edges.nnz
    )
