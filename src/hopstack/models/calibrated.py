"""A named model's outputs made into chances that can be believed. Its answers stay the same."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted, Which, Wrapper
from hopstack.models.training.run import Run
from hopstack.runtime.parallel.minimise import descend
from hopstack.runtime.store.codec import stored
from hopstack.targets.categorical import categorical
from hopstack.targets.target import Target
from hopstack.validation.held_out import HeldOut

_FLOOR = 1e-6
# How far the scale's logarithm and an offset are expected to stray, before any label is seen.
_SCALE_DEVIATION, _OFFSET_DEVIATION = 0.5, 1.5


@stored("calibrated")
@dataclass(frozen=True, eq=False)
class Calibrated(Wrapper):
    """Another model's scores, times a scale, plus offsets that undo its class weights."""

    scale: float
    offsets: np.ndarray
    floor: float
    calibrated = True

    @classmethod
    def fit(cls, blocks: Blocks, run: Run, /, fitted: Fitted, **settings: Any) -> Fitted:
        """`fitted` with its model calibrated, and what the weights favoured kept as a decision."""
        target, held_out = categorical(blocks.target), fitted.held_out
        if fitted.model.calibrated:
            return fitted
        weighting = settings.get("class_weights", "none")
        weights = target.class_weights(blocks.known.values, weighting, run.metric)
        undone = np.zeros(target.width) if weights is None else -np.log(weights)
        model = cls(fitted.model, 1.0, undone, _FLOOR)
        if held_out and len(held_out.examples):
            model = model.refined(held_out, with_offsets=weights is not None)
            outputs = target.link(model.corrected(held_out.outputs, target))
            held_out = replace(held_out, outputs=outputs)
        elif weights is None:
            return fitted
        target = replace(target, favour=None if weights is None else -model.offsets)
        return replace(fitted, model=model, held_out=held_out, target=target)

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        return self.corrected(self.model.outputs(blocks)[rows], blocks.target).astype(np.float32)

    def corrected(self, outputs: np.ndarray, target: Target) -> np.ndarray:
        return self.scale * target.unlink(outputs, self.floor) + self.offsets

    def refined(self, held_out: HeldOut, with_offsets: bool) -> "Calibrated":
        """The most probable scale and offsets, given the held-out labels."""
        held, target = held_out.examples.take(held_out.typical), held_out.examples.target
        scores = target.unlink(held_out.outputs[held_out.typical].astype(np.float64), self.floor)
        losses, evidence = held.objective(), len(held_out.examples) / len(held)
        deviations = np.append(_SCALE_DEVIATION, np.full(target.width, _OFFSET_DEVIATION))
        deviations[1:] *= with_offsets

        def unpacked(strays: np.ndarray) -> tuple[float, np.ndarray]:
            moves = strays * deviations
            return float(np.exp(moves[0])), self.offsets + moves[1:]

        def objective(strays: np.ndarray) -> tuple[float, np.ndarray]:
            scale, offsets = unpacked(strays)
            loss, errors = losses(scale * scores + offsets)
            gradient = np.append(scale * np.vdot(errors, scores), errors.sum(axis=0)) * deviations
            return evidence * loss + strays @ strays / 2, evidence * gradient + strays

        scale, offsets = unpacked(descend(objective, np.zeros(len(deviations)), 200, 1e-9))
        return replace(self, scale=scale, offsets=offsets)
