"""Tables 2 and 3 of "Break the Ceiling" (Luan, Zhao, Chang and Precup, 2019)."""

from dataclasses import replace

from hopstack.models.presets import JUNE, NO_VALIDATION, find_preset, presets
from hopstack.papers import expansion
from hopstack.papers.baselines import BASELINES
from hopstack.papers.experiment import Cell, Experiment, Measurement, read_published
from hopstack.papers.measurements import NodeMeasurement

NETWORKS = {
    "Linear Snowball": "linear-snowball",
    "Snowball": "snowball",
    "Truncated Krylov": "krylov",
}
# The paper makes ten runs. With few labels, splits differ too much for that.
_RUNS, _RUNS_WITH_FEW_LABELS, _FEW_LABELS = 10, 20, 0.01
IN_JUNE = "ceiling-2-june"


def experiments() -> list[Experiment]:
    second = _table("ceiling-2", "Break the Ceiling, Table 2: without validation", validation=False)
    return [
        second,
        _as_in_june(second),
        _table("ceiling-3", "Break the Ceiling, Table 3: with validation", validation=True),
    ]


def _table(name: str, title: str, validation: bool) -> Experiment:
    table = read_published(name)
    cells = (
        Cell(
            f"{name}/{_method(row)}/{column}",
            measurement,
            _runs(column),
            row,
            column,
            {"score": figure},
        )
        for row, figures in table.items()
        for column, figure in figures.items()
        if (measurement := _measurement(row, column, validation))
    )
    return Experiment(name, title, tuple(cells), table)


def _as_in_june(table: Experiment) -> Experiment:
    """The cells whose settings an earlier version of the authors' code found, run in its way."""
    cells = []
    for cell in table.cells:
        name = cell.row in NETWORKS and _preset(cell.row, cell.column, validation=False) + JUNE
        if name and name in presets():
            assert isinstance(cell.measurement, NodeMeasurement)
            measurement = replace(cell.measurement, preset=find_preset(name))
            key = cell.name.replace(table.name, IN_JUNE, 1)
            cells.append(replace(cell, name=key, measurement=measurement))
    published = {
        row: {cell.column: table.table[row][cell.column] for cell in cells if cell.row == row}
        for row in NETWORKS
    }
    title = "Break the Ceiling, Table 2: as the code of June 2019"
    return Experiment(IN_JUNE, title, tuple(cells), published)


def _runs(column: str) -> int:
    labels = column.partition("/")[2]
    return _RUNS_WITH_FEW_LABELS if labels != "public" and float(labels) <= _FEW_LABELS else _RUNS


def _preset(row: str, column: str, validation: bool) -> str:
    return f"{NETWORKS[row]}-{column.replace('/', '-')}{'' if validation else NO_VALIDATION}"


def _method(row: str) -> str:
    return NETWORKS.get(row) or (BASELINES[row].model if row in BASELINES else row.lower())


def _measurement(row: str, column: str, validation: bool) -> Measurement | None:
    """`None` for a method that is only quoted."""
    dataset, labels = column.split("/")
    split = labels if labels == "public" else f"rate:{labels}"
    if row in NETWORKS:
        preset = find_preset(_preset(row, column, validation))
        return NodeMeasurement(dataset, split, validation, preset)
    if row in BASELINES:
        return NodeMeasurement(dataset, split, validation, BASELINES[row])
    if row.lower() in expansion.METHODS:
        gcn = NodeMeasurement(dataset, split, validation, BASELINES["GCN"])
        return expansion.ExpansionMeasurement(row.lower(), gcn)
    return None
