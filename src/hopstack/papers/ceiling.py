"""Tables 2 and 3 of "Break the Ceiling" (Luan, Zhao, Chang and Precup, 2019)."""

from functools import partial

from hopstack.analysis.plots import name_of
from hopstack.models.presets import JUNE, NO_VALIDATION, find_preset, presets
from hopstack.papers import expansion
from hopstack.papers.baselines import BASELINES
from hopstack.papers.experiment import Cell, Experiment, Measurement, Published, read_published
from hopstack.papers.measurements import NodeMeasurement

NETWORKS = {name_of(model): model for model in ("linear-snowball", "snowball", "krylov")}
# The paper makes ten runs. With few labels, splits differ too much for that.
_RUNS, _RUNS_WITH_FEW_LABELS, _FEW_LABELS = 10, 20, 0.01
IN_JUNE = "ceiling-2-june"
# What ends the names of each table's presets.
_SUFFIXES = {"ceiling-2": NO_VALIDATION, IN_JUNE: NO_VALIDATION + JUNE, "ceiling-3": ""}


def experiments() -> list[Experiment]:
    second = read_published("ceiling-2")
    # The cells whose settings an earlier version of the authors' code found, run in its way.
    june = {
        row: {k: v for k, v in second[row].items() if _preset(IN_JUNE, row, k) in presets()}
        for row in NETWORKS
    }
    return [
        _table("ceiling-2", "Table 2: without validation", second),
        _table(IN_JUNE, "Table 2: as the code of June 2019", june),
        _table("ceiling-3", "Table 3: with validation", read_published("ceiling-3")),
    ]


def _table(name: str, title: str, table: Published) -> Experiment:
    cells = []
    for row, figures in table.items():
        method = NETWORKS.get(row) or (BASELINES[row].model if row in BASELINES else row.lower())
        for column, figure in figures.items():
            if measurement := _measurement(name, row, column):
                key = f"{name}/{method}/{column}"
                cells.append(Cell(key, measurement, _runs(column), row, column, {"score": figure}))
    return Experiment(name, f"Break the Ceiling, {title}", tuple(cells), table)


def _runs(column: str) -> int:
    labels = column.partition("/")[2]
    return _RUNS_WITH_FEW_LABELS if labels != "public" and float(labels) <= _FEW_LABELS else _RUNS


def _preset(table: str, row: str, column: str) -> str:
    return f"{NETWORKS[row]}-{column.replace('/', '-')}{_SUFFIXES[table]}"


def _measurement(table: str, row: str, column: str) -> Measurement | None:
    """`None` for a method that is only quoted."""
    dataset, labels = column.split("/")
    split = labels if labels == "public" else f"rate:{labels}"
    measured = partial(NodeMeasurement, dataset, split, NO_VALIDATION not in _SUFFIXES[table])
    if row in NETWORKS:
        return measured(find_preset(_preset(table, row, column)))
    if row.lower() in expansion.METHODS:
        return expansion.ExpansionMeasurement(row.lower(), measured(BASELINES["GCN"]))
    return measured(BASELINES[row]) if row in BASELINES else None
