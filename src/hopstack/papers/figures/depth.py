"""Trained accuracy against depth."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hopstack.analysis import plots
from hopstack.papers.experiment import Result
from hopstack.papers.figures.figure import PaperFigure, Part, Results, field, table
from hopstack.papers.gain import Gain, mean_and_error, verdict
from hopstack.papers.measurements import trained
from hopstack.runtime.messages import counted


class _Line(NamedTuple):
    label: str
    model: str
    settings: dict[str, Any]
    seconds: float


DEPTHS = (1, 2, 4, 8, 16, 32)
SHARED: dict[str, Any] = {
    "width": 16,
    "dropout": 0.0,
    "input_dropout": 0.0,
    "scaling": "unit",
    "optimizer": "adam",
    "lr": 0.01,
    "weight_decay": 5e-4,
    "epochs": 200,
    "patience": 100,
    "operator": "renormalised-sym",
}
_LINES = {
    "gcn-relu": _Line("GCN, ReLU", "gcn", {"activation": "relu"}, 11),
    "gcn-tanh": _Line("GCN, tanh", "gcn", {"activation": "tanh"}, 12),
    "snowball": _Line("Snowball", "snowball", {}, 50),
    "krylov": _Line("Truncated Krylov", "krylov", {"blocks": 3, "epochs_after_fit": 0}, 20),
}

_METHOD = """\
The first paper calls its networks scalable in depth, and prints no such figure. Here all networks \
train on Cora's public split with one setting, tuned for none of them and far smaller than the \
published ones: width 16, rows of unit length, Adam at 0.01, weight decay 5e-4, at most 200 \
epochs, and the epoch with the best validation accuracy. There is no dropout, which would itself \
harm a longer chain of layers more. Snowball and Krylov use tanh, and a Krylov layer has 3 blocks. \
Lines are means, and bands one standard deviation. The verdicts speak for this one setting \
only."""


def measure(name: str, seed: int, device: str) -> Result:
    line = _LINES[name]
    settings = (SHARED | line.settings | {"depth": depth} for depth in DEPTHS)
    return {"accuracy": [trained("cora", line.model, s, seed, device)[1] for s in settings]}


def draw(results: Results) -> "plots.Figure":
    figure = plots.blank_figure(6.5, 4.5)
    [axes] = plots.add_panels(figure, [""], 1)
    for style, (name, line) in enumerate(_LINES.items()):
        plots.draw_runs(axes, DEPTHS, field(results, name, "accuracy"), line.label, style)
    axes.set(xlabel="Hidden layers", ylabel="Test accuracy on Cora (%)")
    plots.log_ticks(axes, DEPTHS)
    plots.add_legend(figure, 2)
    return figure


def findings(results: Results) -> list[str]:
    runs = {name: field(results, name, "accuracy") for name in _LINES if results.get(name)}
    rows = [
        [f"{_LINES[name].label} ({counted(len(each), 'run')})", *map(mean_and_error, each.T)]
        for name, each in runs.items()
    ]
    return [
        *table(["Hidden layers", *map(str, DEPTHS)], rows),
        *table(["Claim", "Verdict", "Evidence"], _claims(runs)),
    ]


def _claims(runs: dict[str, np.ndarray]) -> Iterator[list[str]]:
    deepest = f"at {DEPTHS[-1]} layers"
    shallow, deep = ({name: each[:, end] for name, each in runs.items()} for end in (0, -1))
    by_depth = {name: Gain.paired(deep.get(name, []), shallow.get(name, [])) for name in _LINES}
    if (gain := by_depth["gcn-relu"]).tested:
        yield ["A deep GCN fails", verdict(-gain.sign), f"{gain} {deepest}, against one"]
    for name in ("gcn-tanh", "snowball", "krylov"):
        if (gain := Gain.paired(deep.get(name, []), deep.get("gcn-relu", []))).tested:
            claim = f"{_LINES[name].label} bears depth better than a GCN with ReLU"
            # Of two networks that both get most nodes wrong, neither has borne the depth.
            failed = max(deep[name].mean(), deep["gcn-relu"].mean()) < 50
            evidence = f"{gain} {deepest}" + (", but both are under 50%" if failed else "")
            yield [claim, verdict(0 if failed else gain.sign), evidence]
    for name in ("snowball", "krylov"):
        if (gain := by_depth[name]).tested:
            claim = f"{_LINES[name].label} loses nothing by depth"
            yield [claim, verdict(gain.parity), f"{gain} {deepest}, against one"]


_PARTS = [Part(key, 3, line.seconds, partial(measure, key), "cora") for key, line in _LINES.items()]
FIGURE = PaperFigure("Trained accuracy against depth", _METHOD, _PARTS, draw, findings)
