"""The metapaths that lead from one node, and how to cut each."""

from typing import NamedTuple

import numpy as np

from hopstack.domains.relational.metapaths import metapaths_in
from hopstack.graph.dataset import Dataset
from hopstack.graph.metapaths import Metapath


class Reach(NamedTuple):
    """A path is cut at the `edges` of its last outward `relation` that the node's walks cross."""

    name: str
    relation: str
    edges: np.ndarray


def reaches(hetero: Dataset, node: int) -> list[Reach]:
    """The shortest first. One that turns back is cut where its outward half is, and names both."""
    named = {tuple(path.outward): (name, path) for name, path in metapaths_in(hetero).items()}
    found = [
        Reach(name, path.edge_types[-1], _last_edges(hetero, path, node))
        for name, path in named.values()
    ]
    return [each for each in found if each.edges.any()]


def _last_edges(hetero: Dataset, path: Metapath, node: int) -> np.ndarray:
    nodes = np.arange(len(hetero.nodes)) == node
    for step in path.outward:
        edges, nodes = hetero.follow(step, nodes)
    return edges
