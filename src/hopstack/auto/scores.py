"""Scores are logits: a softmax turns them into probabilities, or a sigmoid if multi-label."""

import numpy as np
from scipy import special


def to_probabilities(scores: np.ndarray, multilabel: bool) -> np.ndarray:
    return special.expit(scores) if multilabel else special.softmax(scores, axis=1)


def to_scores(probabilities: np.ndarray, multilabel: bool, floor: float) -> np.ndarray:
    """`floor` is added to each probability, so that no class is ruled out for good."""
    logs = np.log(probabilities + floor)
    return logs - np.log((1 - probabilities).clip(0) + floor) if multilabel else logs


def log_loss(scores: np.ndarray, truth: np.ndarray, multilabel: bool) -> tuple[float, np.ndarray]:
    """The summed cross-entropy, and its gradient with respect to the scores."""
    if multilabel:
        totals, probabilities = np.logaddexp(0, scores), special.expit(scores)
    else:
        greatest = scores.max(axis=1, keepdims=True)
        probabilities = np.exp(scores - greatest)
        sums = probabilities.sum(axis=1, keepdims=True)
        totals, probabilities = greatest + np.log(sums), probabilities / sums
    loss = totals.sum(dtype=np.float64) - (scores * truth).sum(dtype=np.float64)
    return float(loss), probabilities - truth


def offsets_towards(scores: np.ndarray, shares: np.ndarray, multilabel: bool) -> np.ndarray:
    """What to add to each class's scores for its mean probability to be its share (Sinkhorn)."""
    sample = scores[:: max(1, len(scores) // 2500)].astype(np.float64)
    odds = np.exp(sample.clip(-30, 30)) if multilabel else special.softmax(sample, axis=1) + 1e-12
    shares, factors = shares.clip(1e-6), np.ones(scores.shape[1])
    for _ in range(20):
        if multilabel:
            factors = shares / (odds / (1 + odds * factors)).mean(axis=0)
        else:
            factors = shares * len(odds) / (1 / (odds @ factors) @ odds)
    return np.log(factors)
