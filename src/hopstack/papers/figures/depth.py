"""Trained accuracy against depth."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hopstack.analysis import plots
from hopstack.papers.experiment import Result
from hopstack.papers.figures.figure import (
    PaperFigure,
    Part,
    Results,
    field,
    lead,
    mean_and_error,
    table,
    verdict,
)
from hopstack.papers.figures.public_split import trained
from hopstack.runtime.messages import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure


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


def draw(results: Results) -> "Figure":
    figure, [[axes]] = plots.panels(1, 1, height=4)
    for style, (name, line) in enumerate(_LINES.items()):
        if len(runs := field(results, name, "accuracy")):
            plots.draw_runs(axes, DEPTHS, runs, line.label, style)
    axes.set(xscale="log", xlabel="Hidden layers", ylabel="Test accuracy on Cora (%)")
    axes.set_xticks(DEPTHS, map(str, DEPTHS))
    axes.minorticks_off()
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
    if "gcn-relu" in runs:
        plain = runs["gcn-relu"]
        if gain := lead(plain[:, -1], plain[:, 0]):
            yield ["A deep GCN fails", verdict(-gain[0]), f"{gain[1]} {deepest}, against one"]
        for name in ("gcn-tanh", "snowball", "krylov"):
            if name in runs and (gain := lead(runs[name][:, -1], plain[:, -1])):
                claim = f"{_LINES[name].label} bears depth better than a GCN with ReLU"
                # Of two networks that both get most nodes wrong, neither has borne the depth.
                failed = max(runs[name][:, -1].mean(), plain[:, -1].mean()) < 50
                evidence = f"{gain[1]} {deepest}" + (", but both are under 50%" if failed else "")
                yield [claim, verdict(0 if failed else gain[0]), evidence]
    for name in ("snowball", "krylov"):
        if name in runs and (gain := lead(runs[name][:, -1], runs[name][:, 0], parity=True)):
            claim = f"{_LINES[name].label} loses nothing by depth"
            yield [claim, verdict(gain[0]), f"{gain[1]} {deepest}, against one"]


FIGURE = PaperFigure(
    "Trained accuracy against depth",
    _METHOD,
    tuple(
        Part(name, 3, line.seconds, partial(measure, name), "cora") for name, line in _LINES.items()
    ),
    draw,
    findings,
)
