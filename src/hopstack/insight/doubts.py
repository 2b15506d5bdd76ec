"""Which answers are shaky, and which given labels look wrong."""

import numpy as np

from hopstack.insight.probe import largest
from hopstack.targets.metrics import decide
from hopstack.training.problem import HeldOut


def confidence(probabilities: np.ndarray, multilabel: bool) -> np.ndarray:
    """The chance that a row's answer is right, taking several labels to be independent."""
    if multilabel:
        return np.maximum(probabilities, 1 - probabilities).prod(axis=1)
    return probabilities.max(axis=1)


def uncertainty(probabilities: np.ndarray, multilabel: bool) -> np.ndarray:
    """From 0 to 1: how close the two likeliest classes are, or on average each label's yes and no.

    >>> uncertainty(np.array([[0.5, 0.5, 0.0], [0.0, 1.0, 0.0]]), multilabel=False)
    array([1., 0.])
    """
    if multilabel:
        return 1 - np.abs(2 * probabilities - 1).mean(axis=1)
    second, first = np.partition(probabilities, -2, axis=1)[:, -2:].T
    return 1 - (first - second)


def support(held_out: HeldOut) -> np.ndarray:
    """The probability of each given label, or of a row's least believable yes or no."""
    targets, probabilities = held_out.examples.targets, held_out.probabilities
    if targets.ndim == 2:
        return np.where(targets, probabilities, 1 - probabilities).min(axis=1)
    return probabilities[np.arange(len(targets)), targets]


def suspects(held_out: HeldOut, count: int) -> np.ndarray:
    """Positions among the held-out labels that the model contradicts, least believable first.

    A class's only example is left out, since without it the model could not know its class.
    """
    targets = held_out.examples.targets
    contradicted = decide(held_out.probabilities, targets.ndim == 2) != targets
    if targets.ndim == 2:
        contradicted = contradicted.any(axis=1)
    else:
        contradicted &= np.bincount(targets)[targets] > 1
    found = np.flatnonzero(contradicted)
    return found[largest(-support(held_out)[found], count)]
