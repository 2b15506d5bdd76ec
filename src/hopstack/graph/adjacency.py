"""From numbered edges to the adjacency matrix."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from hopstack.runtime.messages import counted, note, note_left_out
from hopstack.runtime.store.entries import Entries

_FLOAT32 = np.finfo(np.float32)


class Dropped(NamedTuple):
    """How many edges were loops, how many weighed nothing, and how many are left."""

    loops: int
    zeros: int
    left: int

    def say(self, distinct: int, directed: bool, adds: bool) -> None:
        for count, what in ((self.loops, "from a node to itself"), (self.zeros, "of weight zero")):
            if count:
                note_left_out("repaired", f"Dropped {counted(count, 'edge')} {what}.", count)
        if repeats := self.left - distinct:
            note(
                "repaired",
                f"Merged {counted(repeats, 'repeated edge')}"
                + (
                    ""
                    if directed
                    else ", counting both directions as the same edge (pass `directed` to keep "
                    "them separate)"
                )
                + (". The weights of repeats in the same direction are added." if adds else "."),
                repeats,
            )


def unusable_weights(weights: np.ndarray) -> np.ndarray:
    return ~((weights >= 0) & (weights <= _FLOAT32.max))


def no_edges(count: int) -> sparse.csr_array:
    return sparse.csr_array((count, count), dtype=np.float32)


def usable_edges(
    sources: np.ndarray, targets: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, Dropped]:
    """Without self-loops and edges of weight zero."""
    kept = sources != targets
    linking = int(kept.sum())
    if weights is not None:
        kept &= weights > 0
        weights = weights[kept].clip(_FLOAT32.tiny).astype(np.float32)
    if (left := int(kept.sum())) < len(kept):
        sources, targets = sources[kept], targets[kept]
    return sources, targets, weights, Dropped(len(kept) - linking, linking - left, left)


def build_adjacency(
    sources: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray | None,
    num_nodes: int,
    directed: bool,
    adds: bool = True,
) -> sparse.csr_array:
    """The matrix of the usable edges.

    Repeats in one direction add up, or without `adds` keep their largest weight. Of an undirected
    edge's two directions the heavier counts, so listing it both ways changes nothing.
    """
    sources, targets, weights, dropped = usable_edges(sources, targets, weights)
    mirrored = not directed and sources > targets
    if not directed:
        sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
    entries = Entries.at(sources, targets, weights, num_nodes, mirrored, adds)
    del sources, targets, mirrored
    matrix = entries.matrix()
    del entries
    dropped.say(matrix.nnz, directed, adds)
    return matrix if directed else matrix + matrix.T
