"""The losses that networks minimise. Inconsistency is measured as in GRAND."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hopstack.targets.target import NetworkLoss

_SHORT_ROW = 16


class _WeightedLoss(NetworkLoss):
    def __init__(self, weights: np.ndarray | None) -> None:
        self._weights = None if weights is None else torch.tensor(weights, dtype=torch.float32)
        self._copies: dict[torch.device, Tensor] = {}

    def _weights_beside(self, tensor: Tensor) -> Tensor | None:
        """Copied to each device once, since a copy makes the host wait."""
        if self._weights is not None and tensor.device not in self._copies:
            self._copies[tensor.device] = self._weights.to(tensor.device)
        return self._copies.get(tensor.device)


class SoftmaxLoss(_WeightedLoss):
    """Each row counts for its class's weight."""

    def __call__(self, scores: Tensor, values: Tensor, counts: Tensor | None = None) -> Tensor:
        weights = self._weights_beside(scores)
        if scores.is_cpu and scores.shape[1] < _SHORT_ROW:
            # torch's softmax is slow along short rows, so the rows become one sequence.
            scores, values = scores.t()[None], values[None]
        if counts is None:
            return functional.cross_entropy(scores, values, weights)
        losses = functional.cross_entropy(scores, values, weights, reduction="none")
        return (counts * losses).mean() / (1 if weights is None else weights[values].mean())

    def gradient(self, scores: Tensor, values: Tensor, counts: Tensor | None = None) -> Tensor:
        if self._weights is not None or counts is not None:
            return super().gradient(scores, values, counts)
        errors = scores.t().softmax(0).numpy().T
        errors[np.arange(len(errors)), values.numpy()] -= 1
        return torch.from_numpy(np.divide(errors, len(errors), order="C"))

    def weight(self, values: Tensor) -> float:
        weights = self._weights_beside(values)
        return float(len(values) if weights is None else weights[values].sum())

    def inconsistency(self, passes: Tensor, temperature: float) -> Tensor:
        each = passes.softmax(2)
        sharpened = (each.detach().mean(0).clamp(min=1e-12).log() / temperature).softmax(1)
        return (each - sharpened).square().sum(2).mean()


class SigmoidLoss(_WeightedLoss):
    """The weights are those of each class's positives. A gap adds nothing."""

    def __call__(self, scores: Tensor, values: Tensor, counts: Tensor | None = None) -> Tensor:
        truth, weights = values.to(scores.dtype), self._weights_beside(scores)
        known = None if values.dtype == torch.bool else (values >= 0).to(scores.dtype)
        if counts is not None:
            known = counts[:, None] * (1 if known is None else known)
        return functional.binary_cross_entropy_with_logits(scores, truth, known, pos_weight=weights)

    def inconsistency(self, passes: Tensor, temperature: float) -> Tensor:
        each = passes.sigmoid()
        sharpened = (each.detach().mean(0).logit(eps=1e-7) / temperature).sigmoid()
        return (each - sharpened).square().mean()


class SquaredLoss(NetworkLoss):
    """On the values as `Numbers.scaled` gives them."""

    def __init__(self, centre: float, spread: float, knee: float) -> None:
        self.centre, self.spread, self.knee = centre, spread, knee

    def __call__(self, scores: Tensor, values: Tensor, counts: Tensor | None = None) -> Tensor:
        bent = torch.asinh(values / self.knee) if self.knee else values
        truth = ((bent - self.centre) / self.spread).to(scores.dtype)
        return ((1 if counts is None else counts) * (scores[:, 0] - truth).square()).mean()
