"""Tables 2 and 3 of "Break the Ceiling" (Luan, Zhao, Chang and Precup, 2019)."""

from hopstack.models.presets import NO_VALIDATION, find_preset
from hopstack.papers import expansion
from hopstack.papers.baselines import BASELINES
from hopstack.papers.experiment import Cell, Experiment, Measurement, read_published
from hopstack.papers.measurements import NodeMeasurement

NETWORKS = {
    "Linear Snowball": "linear-snowball",
    "Snowball": "snowball",
    "Truncated Krylov": "krylov",
}
_RUNS = 10


def experiments() -> list[Experiment]:
    return [
        _table("ceiling-2", "Break the Ceiling, Table 2: without validation", validation=False),
        _table("ceiling-3", "Break the Ceiling, Table 3: with validation", validation=True),
    ]


def _table(name: str, title: str, validation: bool) -> Experiment:
    table = read_published(name)
    cells = (
        Cell(f"{name}/{_method(row)}/{column}", measurement, _RUNS, row, column, {"score": figure})
        for row, figures in table.items()
        for column, figure in figures.items()
        if (measurement := _measurement(row, column, validation))
    )
    return Experiment(name, title, tuple(cells), table)


def _method(row: str) -> str:
    return NETWORKS.get(row) or (BASELINES[row].model if row in BASELINES else row.lower())


def _measurement(row: str, column: str, validation: bool) -> Measurement | None:
    """`None` for a method that is only quoted."""
    dataset, labels = column.split("/")
    split = labels if labels == "public" else f"rate:{labels}"
    if row in NETWORKS:
        name = f"{NETWORKS[row]}-{dataset}-{labels}{'' if validation else NO_VALIDATION}"
        return NodeMeasurement(dataset, split, validation, find_preset(name))
    if row in BASELINES:
        return NodeMeasurement(dataset, split, validation, BASELINES[row])
    if row.lower() in expansion.METHODS:
        gcn = NodeMeasurement(dataset, split, validation, BASELINES["GCN"])
        return expansion.ExpansionMeasurement(row.lower(), gcn)
    return None
