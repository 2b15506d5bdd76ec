"""Tables 1 to 3 of "Complete the Missing Half" (Luan, Zhao, Hua, Chang and Precup, 2020), and its
claim that a second channel doubles the cost.
"""

from collections.abc import Iterator
from typing import Any

from hopstack.models.presets import Preset, find_preset
from hopstack.papers.baselines import BASELINES
from hopstack.papers.channel_cost import ChannelCostMeasurement
from hopstack.papers.experiment import Cell, Experiment, read_published
from hopstack.papers.measurements import FOLDS, FoldMeasurement, NodeMeasurement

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
    return [
        _ablation(),
        _nodes(),
        _graphs("missing-half-3", "Table 3: whole graphs", {}),
        _graphs("missing-half-3-short", "Table 3 on a short schedule", SHORT_SCHEDULE),
        Experiment("missing-half-cost", f"{_TITLE}: what two channels cost", tuple(_cost_cells())),
    ]


def _ablation() -> Experiment:
    name = "missing-half-1"
    table, cells = read_published(name), []
    for row, figures in table.items():
        channels, first, adaptive = row.split()
        switches = {
            "high_pass": channels == "2",
            "activation_first": first == "Y",
            "activation": "adarelu" if adaptive == "Y" else "relu",
            # Rows that sum to 1 never reach the preset's constant, which would leave LeakyReLU.
            "threshold": "rms",
        }
        for column, figure in figures.items():
            base = Preset("fb-sage", _PPI) if column == "ppi" else find_preset("fb-gcn-cora")
            measurement = NodeMeasurement(column, "public", True, base.changed(**switches))
            key = f"{name}/{row.lower().replace(' ', '-')}/{column}"
            cells.append(Cell(key, measurement, _RUNS, row, column, {"score": figure}))
    return Experiment(name, f"{_TITLE}, Table 1: the ablation", tuple(cells), table)


def _nodes() -> Experiment:
    name = "missing-half-2"
    table, cells = read_published(name), []
    for row, figures in table.items():
        model = _MODELS[row]
        for column, figure in figures.items():
            dataset, _, aggregator = column.partition("/")
            if aggregator:
                preset = Preset(model, _PPI).changed(aggregator=aggregator)
            else:
                preset = BASELINES.get(row) or find_preset(f"{model}-{dataset}")
            measurement, key = (
                NodeMeasurement(dataset, "public", True, preset),
                f"{name}/{model}/{column}",
            )
            cells.append(Cell(key, measurement, _RUNS, row, column, {"score": figure}))
    return Experiment(name, f"{_TITLE}, Table 2: nodes", tuple(cells), table)


def _graphs(name: str, title: str, schedule: dict[str, int]) -> Experiment:
    table, cells = read_published("missing-half-3"), []
    for row, figures in table.items():
        method = row.lower().replace("ε", "eps")
        for column, figure in figures.items():
            preset = find_preset(f"{method}-{column}").changed(**schedule)
            measurement = FoldMeasurement(_TU_NAMES.get(column, column), preset)
            published = {"gin-protocol": figure, "score": None}
            key = f"{name}/{method}/{column}"
            cells.append(Cell(key, measurement, FOLDS, row, column, published, folds=True))
    return Experiment(name, f"{_TITLE}, {title}", tuple(cells), table)


def _cost_cells() -> Iterator[Cell]:
    def cell(row: str, one: NodeMeasurement | FoldMeasurement, two: Preset) -> Cell:
        name = f"missing-half-cost/{two.model}/{one.dataset}"
        published = {"time-ratio": 2.0, "weight-ratio": 2.0}
        return Cell(name, ChannelCostMeasurement(one, two), 3, row, one.dataset, published)

    for row in ("FB-GCN", "FB-GraphSAGE"):
        for dataset in _CITATIONS:
            two = find_preset(f"{_MODELS[row]}-{dataset}").changed(epochs=20)
            yield cell(
                row, NodeMeasurement(dataset, "public", True, two.changed(high_pass=False)), two
            )
    for dataset in ("mutag", "proteins", "nci1"):
        # GIN's own settings on both sides, since the published widths differ.
        gin = find_preset(f"gin-0-{dataset}").changed(epochs=8, batches_per_epoch=5)
        yield cell("FB-GIN", FoldMeasurement(dataset, gin), Preset("fb-gin", gin.settings))
