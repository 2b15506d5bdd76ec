"""Why one node got its answer: take things away one at a time, and ask the model again."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import dijkstra

from hopstack.analysis.explain.probe import Probe, closeness, largest
from hopstack.runtime.store.rows import unit_rows

# Each measurement is a whole prediction, so only this many of each kind are made.
_NEIGHBOURS, _NEAR_LABELS, _ALIKE_LABELS = 32, 12, 5
# Fewer still where each is costly, as around a hub. Work is counted in nodes, over all of them.
_MOST_WORK, _EDGES_PER_NODE, _FEWEST_OF_A_KIND = 1e6, 20, 4
# A neighbourhood stands in for the graph if it gives the node the same probability within this.
_SMALLEST_NEIGHBOURHOOD, _TOLERANCE = 300, 0.005
# Effects below this are rounding errors.
_NEGLIGIBLE = 1e-5


@dataclass(frozen=True, eq=False)
class Findings:
    """Each dict maps a node's position to its effect, the greatest first.

    An effect is how far the node's probability falls when that one thing is taken away.

    Attributes:
        labelled: Effects of withholding a label. Empty if the model does not read labels.
        alike: The labelled nodes whose representation is nearest the node's.
        similarity: The cosine between each node's centred representation and the node's.
        hops: Each node's distance from the node.
        measured_on: How many nodes the graph had on which the effects were measured.
    """

    neighbours: dict[int, float]
    labelled: dict[int, float]
    alike: list[int]
    similarity: np.ndarray
    hops: np.ndarray
    measured_on: int


def investigate(
    probe: Probe,
    node: int,
    rows: np.ndarray,
    embeddings: np.ndarray,
    progress: Callable[[str, int, int], None],
) -> Findings:
    """Measure what moves the answer for `node`, of a probe that gives one number for each row.

    `rows` are the labelled ones that may be shown as examples.
    """
    inputs = probe.inputs
    chances = probe.outputs()
    near = closeness(inputs, np.array([node]))
    hops = dijkstra(inputs.reach.undirected, indices=node, unweighted=True)[: inputs.num_rows]
    directions = unit_rows(embeddings - embeddings.mean(axis=0))
    similarity = directions @ directions[node]

    # What is near, and goes with a high or a low probability, is likeliest to matter.
    leaning = chances - chances.mean()
    linked = np.flatnonzero(hops == 1)
    neighbours = linked[largest(near[linked] * np.abs(leaning[linked]), _NEIGHBOURS)]
    alike = rows[largest(similarity[rows], _ALIKE_LABELS)]
    anchors = np.union1d(rows[largest(near[rows], _NEAR_LABELS)], alike)
    anchors = anchors[largest(near[anchors], len(anchors))]
    labelled = anchors if probe.reads_labels and len(rows) > 1 else rows[:0]

    kept = _neighbourhood(probe, node, chances[node], near, np.union1d(linked, anchors))
    local, place = probe.within(kept), np.searchsorted(kept, np.arange(len(near)))
    before = local.output(place[node])
    hetero = local.inputs.hetero
    work = (
        len(kept)
        + local.inputs.adjacency.nnz / _EDGES_PER_NODE
        + (hetero.size / 4 if hetero else 0)
    )
    asked = len(neighbours) + len(labelled)
    affordable = _MOST_WORK / work / max(asked, 1)

    def effects(stage: str, items: np.ndarray, change: Callable[[int], Probe]) -> dict[int, float]:
        found, items = {}, items[: max(_FEWEST_OF_A_KIND, int(affordable * len(items)))]
        for done, item in enumerate(items.tolist(), 1):
            effect = before - change(item).output(place[node])
            found[item] = effect if abs(effect) >= _NEGLIGIBLE else 0.0
            progress(stage, done, len(items))
        return dict(sorted(found.items(), key=lambda pair: -pair[1]))

    return Findings(
        effects("Cutting edges", neighbours, lambda k: local.unlinked(place[node], place[[k]])),
        effects("Withholding labels", labelled, lambda k: local.without_label(int(place[k]))),
        alike.tolist(),
        similarity,
        hops,
        len(kept),
    )


def _neighbourhood(
    probe: Probe, node: int, chance: float, near: np.ndarray, needed: np.ndarray
) -> np.ndarray:
    """The fewest nodes near `node`, with the needed ones, that reproduce its probability."""
    size = max(_SMALLEST_NEIGHBOURHOOD, len(needed))
    while 2 * size < len(near):
        kept = np.union1d(largest(near, size), np.append(needed, node))
        found = probe.within(kept).output(int(np.searchsorted(kept, node)))
        if abs(found - chance) <= _TOLERANCE:
            return kept
        size *= 2
    return np.arange(len(near))
