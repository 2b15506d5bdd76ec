"""Tables 2 and 3 of "Break the Ceiling" (Luan, Zhao, Chang and Precup, 2019)."""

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


def experiments() -> list[Experiment]:
    return [
        _table("ceiling-2", "Break the Ceiling, Table 2: without validation", validation=False),
        _table("ceiling-3", "Break the Ceiling, Table 3: with validation", validation=True),
    ]


def _table(name: str, title: str, validation: bool) -> Experiment:
    table = read_published(name)
    cells = (
        Cell(
            _name(name, row, column, validation),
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


def _name(table: str, row: str, column: str, validation: bool) -> str:
    from_june = row in NETWORKS and _preset(row, column, validation).endswith(JUNE)
    return f"{table}/{_method(row)}/{column}" + ("/june" if from_june else "")


def _runs(column: str) -> int:
    labels = column.partition("/")[2]
    return _RUNS_WITH_FEW_LABELS if labels != "public" and float(labels) <= _FEW_LABELS else _RUNS


def _preset(row: str, column: str, validation: bool) -> str:
    name = f"{NETWORKS[row]}-{column.replace('/', '-')}{'' if validation else NO_VALIDATION}"
    return name + JUNE if name + JUNE in presets() else name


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
