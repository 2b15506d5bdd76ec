"""The training curves, scaled for drawing."""

import math
from dataclasses import dataclass

import numpy as np

from hopstack.analysis.report.subject import Subject

_MOST_POINTS, _TICKS = 300, 4


@dataclass(frozen=True)
class Curves:
    """One chart. `lines` and `kept` are in the unit square, and `ticks` go from the bottom up."""

    kind: str
    lines: dict[str, list[tuple[float, float]]]
    ticks: list[float]
    epochs: int
    kept: float


def training_curves(subject: Subject) -> list[Curves]:
    """The loss and the score by epoch. Empty for a model that has no epochs."""
    history, charts = subject.pipeline.curves, []
    for kind in ("loss", "score"):
        series = {part: history.get(f"{part}_{kind}") for part in ("train", "val")}
        values = {part: found for part, found in series.items() if found is not None}
        if not values:
            continue
        epochs = len(values["train"])
        shown = np.unique(np.linspace(0, epochs - 1, _MOST_POINTS).round().astype(int))
        top = 1.0 if kind == "score" else round_up(max(each.max() for each in values.values()))
        last = max(epochs - 1, 1)
        lines = {
            part: [(epoch / last, max(each[epoch], 0) / top) for epoch in shown]
            for part, each in values.items()
        }
        kept = (subject.pipeline.details.get("epoch_kept", epochs) - 1) / last
        charts.append(Curves(kind, lines, np.linspace(0, top, _TICKS + 1).tolist(), epochs, kept))
    return charts


def round_up(value: float) -> float:
    """A top for an axis, whose quarters are round numbers.

    >>> round_up(1.95), round_up(23)
    (2.0, 40.0)
    """
    power = 10.0 ** math.floor(math.log10(max(value, 1e-6)))
    return next(step * power for step in (1, 1.2, 1.6, 2, 4, 6, 8, 10) if step * power >= value)
