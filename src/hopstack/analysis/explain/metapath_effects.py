"""The metapaths that lead from one node, and how to cut each."""

from typing import NamedTuple

import numpy as np

from hopstack.domains.relational.metapaths import metapaths_in
from hopstack.graph.dataset import Dataset
from hopstack.graph.metapaths import Metapath


class Reach(NamedTuple):
    """A metapath is cut where the node's walks cross its last outward `edge_type`: at `edges`."""

    name: str
    edge_type: str
    edges: np.ndarray


def reaches(hetero: Dataset, node: int) -> list[Reach]:
    """The shortest first. One that turns back is cut where its outward half is, and names both."""
    named = {
        tuple(metapath.outward): (name, metapath) for name, metapath in metapaths_in(hetero).items()
    }
    found = [
        Reach(name, metapath.edge_types[-1], _last_edges(hetero, metapath, node))
        for name, metapath in named.values()
    ]
    return [each for each in found if each.edges.any()]


def _last_edges(hetero: Dataset, metapath: Metapath, node: int) -> np.ndarray:
    nodes = np.arange(len(hetero.nodes)) == node
    for step in metapath.outward:
        edges, nodes = hetero.follow(step, nodes)
    return edges
