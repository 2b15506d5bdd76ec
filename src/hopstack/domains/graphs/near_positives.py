"""Ways in which a node can be near a set of known positives.

Model files name these measures, so what a name means must never change.
"""

from collections.abc import Sequence

import numpy as np

from hopstack.domains.graphs.among_fitted import FITTED_ROWS
from hopstack.features.blocks import Blocks
from hopstack.hops.scaled import Scaled
from hopstack.runtime.store.rows import Tall, dense, moments

_HOPS, _WALK_STEPS = 3, 12
# Added to a measure's multiple of its mean, before the logarithm.
_BACKGROUND = 0.3
_MOST_COMPARED, _SHRINKAGE = 2000, 0.1


def nearness_to_positives(
    blocks: Blocks, positives: np.ndarray, rows: np.ndarray, linked: Sequence[str]
) -> dict[str, np.ndarray]:
    """Each measure for these rows. It hardly depends on how many of the positives are given.

    `linked` are blocks that tell of linked tables what the union cannot, such as edges' columns.
    """
    found = _along_links(blocks.union, positives, rows)
    for name in ("positions", "embedding", "compact", "roles"):
        found[f"like the cases in {name}"] = _likeness(blocks.union, name, positives, rows)
    for name in linked:
        found[f"like the cases in {name}"] = _likeness(blocks, name, positives, rows)
    return found


def _along_links(blocks: Blocks, positives: np.ndarray, rows: np.ndarray) -> dict[str, np.ndarray]:
    hops, size = blocks.inputs.hops, blocks.inputs.num_rows
    degrees, usual = np.diff(hops.undirected.indptr), _usual_rows(blocks)
    marks = np.bincount(positives, minlength=size)[:, None].astype(np.float32)
    both = blocks.shared(
        "symmetric walk", lambda: Scaled.of_kind(hops.undirected, "affinity-sym").without_loops()
    )
    spread: dict[str, Tall] = {}
    for name, operator in {"mean": hops.walk, "balanced": both}.items():
        hop: Tall = marks
        for count in range(1, _HOPS + 1):
            hop = spread[f"{name} of hop {count}"] = hops.filtered(operator, hop)
    spread["long walk"] = hops.filtered(both, marks, _WALK_STEPS, 0.15)
    found = {"degree": np.log1p(degrees[rows])}
    for name, column in spread.items():
        values = dense(column)[:, 0]
        found[name] = np.log(values[rows] / max(values[usual].mean(), 1e-12) + _BACKGROUND)
    linked = dense(spread["mean of hop 1"])[rows, 0] * degrees[rows]
    by_chance = degrees[rows] * degrees[positives].sum() / max(degrees[usual].sum(), 1)
    found["neighbours that are cases"] = np.log1p(linked)
    found["more of them than by chance"] = np.arcsinh(
        (linked - by_chance) / (by_chance + 0.5) ** 0.5
    )
    return found


def _likeness(blocks: Blocks, name: str, positives: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """How far a row lies from the mean row towards the positives' mean, by linear discriminants."""
    block = blocks[name]
    if not block.shape[1]:
        return np.zeros(len(rows))
    usual = _usual_rows(blocks)
    mean, whitening = blocks.shared(
        f"whitened {name}", lambda: _whitening(block[usual] if usual.stop else block)
    )
    towards = dense(block[positives[:: 1 + len(positives) // _MOST_COMPARED]]).mean(axis=0) - mean
    direction = whitening @ towards
    direction /= max(np.sqrt(direction @ towards), 1e-9)
    parts = blocks.store.spans(len(rows), block.shape[1])
    return np.concatenate([(dense(block[rows[part]]) - mean) @ direction for part in parts])


def _usual_rows(blocks: Blocks) -> slice:
    """Those that a row is measured against: all, but for any that have joined the fit's."""
    return slice(blocks.shared(FITTED_ROWS, lambda: None))


def _whitening(block: Tall) -> tuple[np.ndarray, np.ndarray]:
    mean, products = moments(block)
    covariance = products / block.shape[0] - np.outer(mean, mean)
    ridge = _SHRINKAGE * np.trace(covariance) / len(mean) + 1e-9
    return mean, np.linalg.inv(covariance + ridge * np.eye(len(mean)))
