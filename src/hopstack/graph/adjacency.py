"""From numbered edges to the adjacency matrix."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from hopstack.runtime.messages import counted, note
from hopstack.runtime.store.entries import Entries

_FLOAT32 = np.finfo(np.float32)


class Dropped(NamedTuple):
    """How many edges were loops, how many weighed nothing, and how many are left."""

    loops: int
    zeros: int
    left: int

    def say(self, distinct: int, directed: bool, weighted: bool) -> None:
        for count, what in ((self.loops, "from a node to itself"), (self.zeros, "of weight zero")):
            if count:
                note("repaired", f"Dropped {counted(count, 'edge')} {what}.", count)
        if repeats := self.left - distinct:
            note(
                "repaired",
                f"Merged {counted(repeats, 'repeated edge')}"
                + ("" if directed else ", in either direction (`directed` keeps directions apart)")
                + (". Each keeps its largest weight." if weighted else "."),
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
) -> sparse.csr_array:
    """The matrix of the usable edges.

    An edge that is listed more than once keeps its largest weight, so listing every edge in both
    directions gives the same graph as listing it once.
    """
    sources, targets, weights, dropped = usable_edges(sources, targets, weights)
    if not directed:
        sources, targets = np.minimum(sources, targets), np.maximum(sources, targets)
    entries = Entries.at(sources, targets, weights, num_nodes)
    del sources, targets
    matrix = entries.matrix()
    del entries
    dropped.say(matrix.nnz, directed, weights is not None)
    return matrix if directed else matrix + matrix.T
