"""What a trained model relies on: show it less of the graph, and see how far its answers move."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hopstack.analysis.explain.probe import Probe, closeness, largest
from hopstack.hops.scaled import Scaled
from hopstack.targets.target import Target

_RADII, _FRAGMENT_RADII = range(3), range(5)
_MOST_PROBED, _FEWEST_PROBED, _MOST_ASKED = 100, 12, 400
# Limits on the work: predictions, and the nodes and edges in all of them together.
_MOST_ROUNDS, _MOST_ENTRIES = 12, 500_000
# Past the usual rounds it goes on only until it has enough nodes.
_USUAL_ROUNDS, _ENOUGH_PROBED = 2, 30
_SAMPLED_NODES = 800
# A model that finds none of its labels in a graph changes its ways, so a few always come along.
_ANCHORS = 10


@dataclass(frozen=True)
class Shift:
    """How the answers for some rows changed.

    Attributes:
        same, moved: As `Target.shift` gives them.
    """

    same: float
    moved: float
    rows: int

    @classmethod
    def between(cls, before: np.ndarray, after: np.ndarray, target: Target) -> Self:
        return cls(*target.shift(before, after), len(before))


def by_radius(probe: Probe, rows: np.ndarray) -> dict[int, Shift]:
    """For each radius, the shift when the model can see no further along the edges."""
    return {"nodes": by_hops, "graphs": by_fragments}[probe.inputs.entities.level](probe, rows)


def by_hops(probe: Probe, rows: np.ndarray) -> dict[int, Shift]:
    """For each radius, the shift when a node is shown only the graph within that many hops.

    `rows` are the nodes to ask about, in random order. As many of them are used as the limits
    allow, the same for every radius. A radius is left out if the graph is too dense for it.
    """
    links, probabilities = probe.inputs.hops.undirected, probe.outputs()
    rows, shifts = rows[:_MOST_PROBED], {}
    for radius in reversed(_RADII):
        rounds = _pack(links, rows, radius)
        count = sum(map(len, rounds))
        if count < min(_FEWEST_PROBED, len(rows)):
            continue
        rows = rows[:count]
        before = np.vstack([probabilities[list(balls)] for balls in rounds])
        after = np.vstack([_answers_alone(probe, balls) for balls in rounds])
        shifts[radius] = Shift.between(before, after, probe.labels.target)
    return dict(sorted(shifts.items()))


def by_fragments(probe: Probe, rows: np.ndarray) -> dict[int, Shift]:
    """For each radius, the shift when whole graphs are cut into pieces of at most that radius."""
    sample, _ = _sample(probe, rows)
    links, before = sample.inputs.hops.undirected, sample.outputs()
    shifts = {}
    for radius in _FRAGMENT_RADII:
        pieces = np.full(links.shape[0], -1)
        for centre in np.argsort(-np.diff(links.indptr), kind="stable"):
            if pieces[centre] < 0:
                pieces[_ball(links, centre, radius, pieces < 0)] = centre
        after = sample.cut_into(pieces).outputs()
        shifts[radius] = Shift.between(before, after, probe.labels.target)
    return shifts


def by_channel(probe: Probe, rows: np.ndarray) -> dict[str, Shift]:
    """The shift when the features X are replaced by one of their two halves, or by zeros.

    The low-pass half is (X + PX)/2 and the high-pass half (X − PX)/2. The edges stay.
    """
    sample, asked = _sample(probe, rows)
    features = sample.inputs.features
    step = Scaled.of_kind(sample.inputs.hops.undirected, "affinity-rw").matrix()
    low = ((features + step @ features) / 2).astype(np.float32)
    changed = {
        "low-pass": sample.with_features(low),
        "high-pass": sample.with_features(features - low),
        "neither": sample.with_features(0 * features),
    }
    before = sample.outputs()[asked]
    return {
        name: Shift.between(before, each.outputs(asked), probe.labels.target)
        for name, each in changed.items()
    }


def _sample(probe: Probe, rows: np.ndarray) -> tuple[Probe, np.ndarray]:
    """A sample of the nodes that hold the first of `rows`, and where those rows are among them."""
    offsets = probe.inputs.entities.offsets
    if offsets is not None:
        filled = rows[np.diff(offsets)[rows] > 0]
        count = np.searchsorted(np.diff(offsets)[filled].cumsum(), _SAMPLED_NODES) + 1
        graphs = [np.arange(offsets[row], offsets[row + 1]) for row in np.sort(filled[:count])]
        return probe.within(np.concatenate(graphs)), np.arange(len(graphs))
    if probe.inputs.num_rows <= _SAMPLED_NODES:
        return probe, rows[:_MOST_ASKED]
    rows = rows[:_MOST_PROBED]
    nearest = largest(closeness(probe.inputs, rows), _SAMPLED_NODES)
    nodes = np.unique(np.concatenate([nearest, rows, probe.labels.rows[:_ANCHORS]]))
    return probe.within(nodes), np.searchsorted(nodes, rows)


def _ball(links: sparse.csr_array, centre: int, radius: int, free: np.ndarray) -> np.ndarray:
    """The nodes within `radius` hops of the centre, by way of free nodes."""
    ball = np.array([centre])
    for _ in range(radius):
        reached = links[ball].indices
        ball = np.union1d(ball, reached[free[reached]])
    return ball


def _pack(links: sparse.csr_array, rows: np.ndarray, radius: int) -> list[dict[int, np.ndarray]]:
    """The balls around the first rows, in rounds within which no two share a node.

    It stops at the first that does not fit, since skipping it would favour nodes with few edges.
    """
    taken = np.zeros((_MOST_ROUNDS, links.shape[0]), bool)
    rounds: list[dict[int, np.ndarray]] = [{} for _ in taken]
    degrees, everywhere, entries = np.diff(links.indptr), ~taken[0], 0
    for row in rows.tolist():
        ball = _ball(links, row, radius, everywhere)
        entries += len(ball) + degrees[ball].sum() * (radius > 0)
        has_room = ~taken[:, ball].any(axis=1)
        first = int(has_room.argmax())
        has_enough = first >= _USUAL_ROUNDS and sum(map(len, rounds)) >= _ENOUGH_PROBED
        if entries > _MOST_ENTRIES or not has_room.any() or has_enough:
            break
        taken[first, ball], rounds[first][row] = True, ball
    return [balls for balls in rounds if balls]


def _answers_alone(probe: Probe, balls: dict[int, np.ndarray]) -> np.ndarray:
    """Each centre's probabilities, when its ball is cut off from the rest of the graph."""
    nodes = np.unique(np.concatenate([*balls.values(), probe.labels.rows[:_ANCHORS]]))
    pieces = np.full(len(nodes), -1)
    for centre, ball in balls.items():
        pieces[np.searchsorted(nodes, ball)] = centre
    return probe.within(nodes).cut_into(pieces).outputs(np.searchsorted(nodes, list(balls)))
