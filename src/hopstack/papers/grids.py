"""An experiment as Markdown tables, with our line under each published one."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from hopstack.papers.experiment import Cell, Experiment
from hopstack.papers.readings import duration, readings
from hopstack.papers.run_log import RunLog

_WIDEST = 6
_DATASETS = {"cora": "Cora", "citeseer": "CiteSeer", "pubmed": "PubMed"}
_LINES = {
    "score": "ours",
    "gin-protocol": "ours, GIN protocol",
    "time-ratio": "time",
    "weight-ratio": "weights",
}


def grids(experiment: Experiment, log: RunLog) -> str:
    """One table, or one for each dataset if there are many columns."""
    columns = list(dict.fromkeys(cell.column for cell in experiment.cells))
    if len(columns) <= _WIDEST:
        return _grid(experiment, log, "", columns)
    by_dataset = groupby(columns, lambda column: column.partition("/")[0])
    return "\n\n".join(_grid(experiment, log, name, list(group)) for name, group in by_dataset)


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def heading(column: str) -> str:
    """
    >>> heading("pubmed/0.0003"), heading("ppi/pool")
    ('PubMed 0.03%', 'PPI pool')
    """
    dataset, _, rest = column.partition("/")
    detail = f"{100 * float(rest):g}%" if rest[:1].isdigit() else rest
    return f"{_DATASETS.get(dataset, dataset.upper())} {detail}".strip()


def signed(number: float) -> str:
    return f"{round(number, 1) + 0.0:+.1f}".replace("-", "−")


def _grid(experiment: Experiment, log: RunLog, dataset: str, columns: list[str]) -> str:
    corner = heading(dataset)
    header = [corner, "", *(heading(column).removeprefix(corner).strip() for column in columns)]
    rows = []
    for row in experiment.table or dict.fromkeys(cell.row for cell in experiment.cells):
        for number, line in enumerate(_lines(experiment, log, row, columns)):
            if any(line[1:]):
                rows.append(["" if number else row, *line])
    return markdown_table(header, rows)


def _lines(
    experiment: Experiment, log: RunLog, row: str, columns: list[str]
) -> Iterator[list[str]]:
    cells = {cell.column: cell for cell in experiment.cells if cell.row == row}
    if figures := experiment.table.get(row):
        printed = (f"{figures[column]:.1f}" if column in figures else "" for column in columns)
        yield ["paper" if cells else "quoted", *printed]
    entries = {
        (reading["measure"], column): _entry(cell, reading)
        for column, cell in cells.items()
        for reading in readings(cell, log)
    }
    measures = list(dict.fromkeys(measure for measure, _ in entries))
    if not any(log.runs(cell) for cell in cells.values()):
        measures = measures[-1:]
    for measure in measures:
        yield [_LINES[measure], *(entries.get((measure, column), "") for column in columns)]


def _entry(cell: Cell, reading: dict[str, Any]) -> str:
    if not reading["runs"]:
        return f"not run ({duration(cell.reference_seconds())})"
    error, difference = reading["standard_error"], reading["difference"]
    digits = 2 if reading["measure"].endswith("ratio") else 1
    text = f"**{reading['mean']:.{digits}f}**" + ("" if error is None else f" ± {error:.{digits}f}")
    return f"{text} ({reading['runs']})" + ("" if difference is None else f", {signed(difference)}")
