"""Favouring small classes where the metric, or a very rare class, calls for it."""

import numpy as np

from hopstack.auto.scores import to_probabilities
from hopstack.auto.view import indicators
from hopstack.targets.metrics import score

_STRENGTHS = np.linspace(0, 1, 9)
# A class is rare below this part of an even share: under 5% of two classes, or 1% of ten.
_RARE = 0.1
# Tilting spoils the calibration, so it has to gain at least this much.
_LEAST_GAIN = 0.02


def tilt(scores: np.ndarray, targets: np.ndarray, metric: str) -> np.ndarray:
    """Offsets for the classes' scores, chosen on held-out rows. Usually they are all zero.

    The most probable class is the best answer for accuracy, but a rare class may never be it.
    """
    multilabel, classes = targets.ndim == 2, scores.shape[1]
    shares = (indicators(targets, classes).sum(axis=0) + 1.0) / (len(targets) + classes)
    if multilabel and metric in ("balanced-accuracy", "macro-f1", "micro-f1"):
        rates = np.full(classes, shares.mean()) if metric == "micro-f1" else shares
        direction = np.log((1 - rates).clip(1e-6) / rates)
    elif metric in ("balanced-accuracy", "macro-f1"):
        direction = -np.log(shares * classes)
    else:
        rare = (shares * classes < _RARE) & (not multilabel)
        direction, metric = -np.log(shares * classes) * rare, "macro-f1"
    if not (direction.any() and len(targets)):
        return np.zeros(classes)
    results = np.array(
        [
            score(metric, targets, to_probabilities(scores + strength * direction, multilabel))
            for strength in _STRENGTHS
        ]
    )
    worthwhile = results.max() >= results[0] + _LEAST_GAIN
    return direction * _STRENGTHS[results.argmax()] * worthwhile
