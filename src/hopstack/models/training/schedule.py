"""The settings that say how to train, and when to stop."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """docs/models.md describes each setting. For a count, 0 means that it is off."""

    optimizer: str = "adam"
    lr: float = 0.01
    weight_decay: float = 5e-4
    halve_lr_every: int = 0
    epochs: int = 300
    patience: int = 100
    stop_on: str = "auto"
    epochs_after_fit: int = 0
    holdout: float = 0.0
    batch_size: int = 0
    batches_per_epoch: int = 0
    fan_out: int = 0
    input_dropout: float = 0.0
    node_dropout: float = 0.0
    class_weights: str = "auto"
    consistency: float = 0.0
    sharpening: float = 0.5
    mixed_precision: bool = False

    @classmethod
    def of(cls, settings: Mapping[str, Any]) -> Self:
        """From those of a model's settings that are about training."""
        return cls(**{key: settings[key] for key in cls.__dataclass_fields__ if key in settings})

    @property
    def noisy_input(self) -> bool:
        return self.input_dropout > 0 or self.node_dropout > 0

    def lr_at(self, epoch: int) -> float:
        return self.lr * 0.5 ** (epoch // self.halve_lr_every if self.halve_lr_every else 0)


@dataclass(frozen=True)
class Decision:
    """The epoch whose weights to keep, counted from 0, and whether to stop."""

    best_epoch: int
    stop: bool


def early_stopping(curves: dict[str, list[float]], schedule: Schedule) -> Decision:
    """Apply the stopping rule to the epochs so far. Ties go to the later epoch.

    >>> early_stopping({"train_loss": [3.0, 1.0, 1.0, 2.0]}, Schedule(patience=1))
    Decision(best_epoch=2, stop=True)
    """
    part = "val" if "val_score" in curves else "train"
    by_loss = schedule.stop_on == "loss" or (schedule.stop_on == "auto" and part == "train")
    watched = curves[f"{part}_loss" if by_loss else f"{part}_score"]
    waited = watched[::-1].index(min(watched) if by_loss else max(watched))
    done = len(watched)
    fitted_at = math.inf
    if schedule.epochs_after_fit:
        scores = curves["train_score"]
        fitted_at = next((n for n, score in enumerate(scores, 1) if score > 0.99), math.inf)
    stop = (
        done >= schedule.epochs
        or 0 < schedule.patience <= waited
        or done >= fitted_at + schedule.epochs_after_fit
    )
    return Decision(done - 1 - (0 if schedule.stop_on == "last" else waited), stop)
