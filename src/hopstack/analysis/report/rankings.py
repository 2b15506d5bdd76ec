"""The sections on a list to work down: the gains of a ranking, and the precision of a queue."""

from typing import Any

import numpy as np

from hopstack.analysis.report.charts import SHARES, Axis, Chart, Line, line, upright
from hopstack.analysis.report.subject import Subject
from hopstack.validation.held_out import HeldOut

_POINTS, _LISTED, _MOST_DEPTHS = 80, 15, 4


def ranking_sections(subject: Subject) -> dict[str, Any]:
    outputs, held_out = subject.outputs, subject.held_out
    ranked = np.flatnonzero((outputs[:, 1] > 0) & (outputs[:, 1] <= _LISTED))
    first = ranked[np.argsort(outputs[ranked, 1])]
    found = {"first": [(subject.id_of(row), outputs[row, 0]) for row in first]}
    return found | (_gains(held_out) if held_out else {"gains": None})


def queue_chart(queue: dict[str, Any] | None) -> Chart | None:
    if not (queue and (curve := queue["curve"])):
        return None
    lengths = np.array([point["length"] for point in curve])
    axis = Axis.around(lengths, logarithmic=True)

    def along(name: str, key: str = "value") -> Line:
        return line(axis.place(lengths), np.array([point[name][key] for point in curve]))

    band = along("precision", "low") + along("precision", "high")[::-1]
    lines = {"band": band, "train": along("recall"), "val": along("precision")}
    if queue["flagged"]:
        lines["guide"] = upright(float(axis.place(queue["flagged"])))
    return Chart(axis.ticks, SHARES, lines)


def _gains(held_out: HeldOut) -> dict[str, Any]:
    """The share of the hidden positives above each rank: ours, by degree, and by chance."""
    size = held_out.outputs[:, 2].mean()
    axis = Axis.around(np.array([1, size]), logarithmic=True)

    def found(lengths: np.ndarray) -> dict[str, np.ndarray]:
        ours, by_degree = (
            np.searchsorted(np.sort(outputs[:, 1]), lengths) / len(outputs)
            for outputs in (held_out.outputs, held_out.baselines["degree only"])
        )
        return {"val": ours, "train": by_degree, "guide": lengths / (size + 1)}

    lengths = np.unique(np.geomspace(1, size + 1, _POINTS).round())
    depths = 10 ** np.arange(1, 1 + min(int(np.log10(size)), _MOST_DEPTHS))
    lines = {name: line(axis.place(lengths), shares) for name, shares in found(lengths).items()}
    table = list(zip(depths.tolist(), *found(depths).values(), strict=True))
    return {"gains": Chart(axis.ticks, SHARES, lines), "depths": table}
