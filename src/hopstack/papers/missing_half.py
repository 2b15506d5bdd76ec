"""Tables 1 to 3 of "Complete the Missing Half" (Luan, Zhao, Hua, Chang and Precup, 2020), and its
claim that a second channel doubles the cost.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from hopstack.models.presets import Preset, find_preset
from hopstack.papers.baselines import BASELINES
from hopstack.papers.experiment import Cell, Experiment, Measurement, read_published
from hopstack.papers.measurements import (
    FOLDS,
    ChannelCostMeasurement,
    FoldMeasurement,
    NodeMeasurement,
)

# A fiftieth of the published steps, with the same six halvings of the learning rate.
SHORT_SCHEDULE = {"epochs": 35, "batches_per_epoch": 10, "halve_lr_every": 5}

_TITLE = "Complete the Missing Half"
_RUNS = 20
_CITATIONS = ("cora", "citeseer", "pubmed")
_MODELS = {"GraphSAGE": "sage", "FB-GraphSAGE": "fb-sage", "GCN": "gcn", "FB-GCN": "fb-gcn"}
_TU_NAMES = {"ptc": "ptc_mr"}
# fmt: off
# The paper trains on PPI as Hamilton et al. (2017) do.
_PPI: dict[str, Any] = {
    "width": 256, "depth": 1, "fan_out": 25, "batch_size": 512, "epochs": 10, "patience": 0,
    "lr": 0.01, "weight_decay": 0.0, "dropout": 0.0, "input_dropout": 0.0, "class_weights": "none",
}
# fmt: on


def experiments() -> list[Experiment]:
    full, short = partial(_graphs, {}), partial(_graphs, SHORT_SCHEDULE)
    return [
        _table("missing-half-1", "Table 1: the ablation", _ablation),
        _table("missing-half-2", "Table 2: nodes", _nodes),
        _table("missing-half-3", "Table 3: whole graphs", full),
        _table("missing-half-3-short", "Table 3 on a short schedule", short),
        Experiment("missing-half-cost", f"{_TITLE}: what two channels cost", tuple(_cost_cells())),
    ]


def _table(name: str, title: str, measured: Callable[[str, str], Measurement]) -> Experiment:
    """`measured` gives the work of a method's cell in a column."""
    table, cells = read_published(name.removesuffix("-short")), []
    for row, figures in table.items():
        method = _MODELS.get(row) or row.lower().replace(" ", "-").replace("ε", "eps")
        for column, figure in figures.items():
            key, measurement = f"{name}/{method}/{column}", measured(method, column)
            folds = isinstance(measurement, FoldMeasurement)
            published = {"gin-protocol": figure, "score": None} if folds else {"score": figure}
            runs = FOLDS if folds else _RUNS
            cells.append(Cell(key, measurement, runs, row, column, published, folds))
    return Experiment(name, f"{_TITLE}, {title}", tuple(cells), table)


def _ablation(method: str, dataset: str) -> NodeMeasurement:
    channels, first, adaptive = method.split("-")
    base = Preset("fb-sage", _PPI) if dataset == "ppi" else find_preset("fb-gcn-cora")
    preset = base.changed(
        high_pass=channels == "2",
        activation_first=first == "y",
        activation="adarelu" if adaptive == "y" else "relu",
        # Rows that sum to 1 never reach the preset's constant, which would leave LeakyReLU.
        threshold="rms",
    )
    return NodeMeasurement(dataset, "public", True, preset)


def _nodes(model: str, column: str) -> NodeMeasurement:
    dataset, _, aggregator = column.partition("/")
    if aggregator:
        preset = Preset(model, _PPI).changed(aggregator=aggregator)
    else:
        baselines = {each.model: each for each in BASELINES.values()}
        preset = baselines.get(model) or find_preset(f"{model}-{dataset}")
    return NodeMeasurement(dataset, "public", True, preset)


def _graphs(schedule: dict[str, int], method: str, column: str) -> FoldMeasurement:
    preset = find_preset(f"{method}-{column}").changed(**schedule)
    return FoldMeasurement(_TU_NAMES.get(column, column), preset)


def _cost_cells() -> Iterator[Cell]:
    def cell(row: str, one: NodeMeasurement | FoldMeasurement, two: Preset) -> Cell:
        name = f"missing-half-cost/{two.model}/{one.dataset}"
        published = {"time-ratio": 2.0, "weight-ratio": 2.0}
        return Cell(name, ChannelCostMeasurement(one, two), 3, row, one.dataset, published)

    for row in ("FB-GCN", "FB-GraphSAGE"):
        for dataset in _CITATIONS:
            two = find_preset(f"{_MODELS[row]}-{dataset}").changed(epochs=20)
            one = NodeMeasurement(dataset, "public", True, two.changed(high_pass=False))
            yield cell(row, one, two)
    for dataset in ("mutag", "proteins", "nci1"):
        # GIN's own settings on both sides, since the published widths differ.
        gin = find_preset(f"gin-0-{dataset}").changed(epochs=8, batches_per_epoch=5)
        yield cell("FB-GIN", FoldMeasurement(dataset, gin), Preset("fb-gin", gin.settings))
