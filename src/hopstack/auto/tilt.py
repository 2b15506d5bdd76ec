"""Favouring small classes where the metric, or a very rare class, calls for it."""

import numpy as np

from hopstack.targets.examples import Examples

_STRENGTHS = np.linspace(0, 1, 9)
# Tilting spoils the calibration, so it has to gain at least this much.
_LEAST_GAIN = 0.02


def tilt(scores: np.ndarray, held: Examples, metric: str) -> np.ndarray:
    """Offsets for the scores, chosen on held-out rows. Usually they are all zero."""
    target = held.target
    direction, metric = target.favouring(held.values, metric)
    if not (direction.any() and len(held)):
        return np.zeros(target.width)
    outputs = (target.link(scores + strength * direction) for strength in _STRENGTHS)
    results = np.array([held.score(metric, each) for each in outputs])
    worthwhile = results.max() >= results[0] + _LEAST_GAIN
    return direction * _STRENGTHS[results.argmax()] * worthwhile
