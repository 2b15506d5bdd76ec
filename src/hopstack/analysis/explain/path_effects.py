"""The paths of relations that lead from one node, and how to cut each."""

from typing import NamedTuple

import numpy as np

from hopstack.domains.relational.hetero_graph import HeteroGraph
from hopstack.domains.relational.metapaths import Path, paths_in


class Reach(NamedTuple):
    """A path is cut at the `edges` of its last outward `relation` that the node's walks cross."""

    name: str
    relation: str
    edges: np.ndarray


def reaches(web: HeteroGraph, node: int) -> list[Reach]:
    """The shortest first. One that turns back is cut where its outward half is, and names both."""
    named = {tuple(path.outward): (name, path) for name, path in paths_in(web).items()}
    found = [
        Reach(name, path.relations[-1], _last_edges(web, path, node))
        for name, path in named.values()
    ]
    return [each for each in found if each.edges.any()]


def _last_edges(web: HeteroGraph, path: Path, node: int) -> np.ndarray:
    nodes = np.arange(web.count) == node
    for step in path.outward:
        edges, nodes = web.edges_of(step, nodes)
    return edges
