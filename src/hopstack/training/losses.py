"""What training minimises: cross-entropy, and disagreement on unlabelled rows."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hopstack.training.problem import Examples

# Past this share for one class, always answering it is hard to beat without weights.
_LOPSIDED = 0.9


def class_weights(examples: Examples, num_classes: int, how: str, metric: str) -> Tensor | None:
    """A weight for each class, or for multi-label data a weight for each label's positives."""
    if how == "none":
        return None
    wants_rare_classes = how == "balanced" or metric in ("macro-f1", "balanced-accuracy")
    if examples.targets.ndim == 2:
        positives = examples.targets.sum(0)
        odds = np.maximum(len(examples) - positives, 1) / np.maximum(positives, 1)
        return torch.tensor(odds if how == "balanced" else np.sqrt(odds), dtype=torch.float32)
    counts = np.bincount(examples.targets, minlength=num_classes)
    if not wants_rare_classes and counts.max() <= _LOPSIDED * len(examples):
        return None
    return torch.tensor(len(examples) / num_classes / np.maximum(counts, 1), dtype=torch.float32)


def cross_entropy(logits: Tensor, targets: Tensor, weights: Tensor | None) -> Tensor:
    if targets.ndim == 1:
        return functional.cross_entropy(logits, targets, weights)
    truth = targets.to(logits.dtype)
    return functional.binary_cross_entropy_with_logits(logits, truth, pos_weight=weights)


def probabilities(logits: Tensor, multilabel: bool) -> Tensor:
    return logits.sigmoid() if multilabel else logits.softmax(1)


def inconsistency(passes: Tensor, multilabel: bool, temperature: float) -> Tensor:
    """How far noisy passes `(passes, rows, classes)` lie from their sharpened mean, as in GRAND."""
    each = passes.sigmoid() if multilabel else passes.softmax(2)
    mean = each.detach().mean(0)
    logits = mean.logit(eps=1e-7) if multilabel else mean.clamp(min=1e-12).log()
    squares = (each - probabilities(logits / temperature, multilabel)).square()
    return squares.mean() if multilabel else squares.sum(2).mean()
