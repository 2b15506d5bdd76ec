"""The sections on numbers: predicted against true, the residuals, and the intervals."""

from typing import Any, NamedTuple

import numpy as np

from hopstack.analysis.explain.probe import largest
from hopstack.analysis.report.charts import Axis, Chart, line
from hopstack.analysis.report.subject import Subject
from hopstack.targets.numbers import Numbers
from hopstack.validation.held_out import HeldOut
from hopstack.validation.sets import Intervals

_MOST_DOTS, _LISTED, _LABELS_PER_PART = 700, 12, 40
_PARTS = ("The narrowest third", "The middle third", "The widest third")


class Ranged(NamedTuple):
    id: str
    prediction: float
    low: float
    high: float
    given: float | None = None


class Width(NamedTuple):
    """Some of the held-out rows: their typical interval, and how often it held."""

    name: str
    width: float
    held: float


def number_sections(subject: Subject) -> dict[str, Any]:
    found: dict[str, Any] = dict.fromkeys(("fit", "residuals", "widths", "uncertain", "suspects"))
    target, held_out = subject.target, subject.held_out
    if held_out is None or not isinstance(target, Numbers):
        return found
    found |= _charts(target, held_out)
    if not (promise := subject.summary.get("intervals")):
        return found
    intervals = Intervals.covering(held_out, promise["coverage"])
    rows, outputs = subject.unseen
    widest = largest(target.error_sizes(outputs), _LISTED)
    held, ends = held_out.examples, intervals.of(held_out.outputs)
    inside = (ends[:, 0] <= held.values) & (held.values <= ends[:, 1])
    misses = np.abs(held.matrix()[:, 0] - held_out.outputs[:, 0])
    sizes = target.error_sizes(held_out.outputs)
    worst = largest(misses / sizes * ~inside, min(_LISTED, int(np.sum(~inside))))

    def ranged(rows: np.ndarray, outputs: np.ndarray, *more: np.ndarray) -> list[Ranged]:
        table = np.column_stack([target.decide(outputs), intervals.of(outputs), *more]).tolist()
        return [Ranged(subject.id_of(row), *cells) for row, cells in zip(rows, table, strict=True)]

    parts = {"All": np.arange(len(held))}
    if len(held) >= len(_PARTS) * _LABELS_PER_PART and np.ptp(sizes):
        thirds = np.array_split(np.argsort(np.diff(ends)[:, 0], kind="stable"), len(_PARTS))
        parts = dict(zip(_PARTS, thirds, strict=True))
    return found | {
        "widths": [
            Width(name, float(np.median(np.diff(ends[part]))), float(inside[part].mean()))
            for name, part in parts.items()
        ],
        "uncertain": ranged(rows[widest], outputs[widest]) if np.ptp(sizes) else [],
        "suspects": ranged(held.rows[worst], held_out.outputs[worst], held.values[worst]),
    }


def _charts(target: Numbers, held_out: HeldOut) -> dict[str, Any]:
    """Where a long tail spans powers of ten, so do the axes, and a residual is a ratio."""
    shown = np.random.default_rng(0).permutation(len(held_out.examples))[:_MOST_DOTS]
    true, said = held_out.examples.values[shown], target.decide(held_out.outputs[shown])
    both = Axis.around(np.append(true, said), logarithmic=bool(target.knee))
    misses, exact = (true / said, 1.0) if both.logarithmic else (true - said, 0.0)
    missing = Axis.around(np.append(misses, exact), both.logarithmic)
    level, across = float(missing.place(np.array(exact))), both.place(said)
    fit, off = line(across, both.place(true)), line(across, missing.place(misses))
    return {
        "fit": Chart(both.ticks, both.ticks, {"guide": [(0, 0), (1, 1)]}, fit),
        "residuals": Chart(both.ticks, missing.ticks, {"guide": [(0, level), (1, level)]}, off),
        "logarithmic": both.logarithmic,
    }
