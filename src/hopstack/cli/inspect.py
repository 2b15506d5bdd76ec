"""hopstack inspect"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from hopstack.cli.data import DataOptions
from hopstack.cli.terminal import OutputOptions, Rows, percent, printable

_MOST_LINES, _NAME_WIDTH = 12, 30


def inspect(data: DataOptions, output: OutputOptions) -> None:
    """Show what was read, and what kind of graph it is.

    Example: hopstack inspect --edges edges.csv --nodes nodes.csv --label topic
    """
    from hopstack.analysis import describe
    from hopstack.graph import Graph
    from hopstack.training.encoding import Encoder

    with output.notes() as notes:
        graph = data.load(labels_needed=False)
        encoder = Encoder().fit(graph)
        inputs = encoder.transform(graph)
    if isinstance(graph, Graph):
        # Without an edge file, the graph to describe is the one that the encoder built.
        graph = replace(graph, adjacency=inputs.adjacency)
    summary, columns = describe(graph), encoder.describe()
    output.show(
        {"data": summary, "columns": columns, "notes": [asdict(said) for said in notes]},
        [*_shape(summary), *_labels(summary), *_features(columns)],
    )


def _shape(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if graphs := summary["graphs"]:
        yield "Graphs", f"{graphs['count']:,}; nodes in each: {_spread(graphs['nodes'])}"
    isolated = summary["isolated_nodes"]
    yield "Nodes", f"{summary['nodes']:,}" + (f"; {isolated:,} in no edge" if isolated else "")
    kind = "directed" if summary["directed"] else "undirected"
    yield "Edges", f"{summary['edges']:,}, {kind}" + (", weighted" if summary["weighted"] else "")
    components, largest = summary["components"], summary["largest_component"]
    share = f"; the largest has {percent(largest / max(summary['nodes'], 1))} of the nodes"
    yield "Components", f"{components:,}" + (share if components > 1 and not graphs else "")
    yield "Degrees", _spread(summary["degrees"])


def _spread(spread: dict[str, float]) -> str:
    return "{min:,} to {max:,}, median {median:,g}, mean {mean:,.1f}".format(**spread)


def _labels(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    labels = summary["labels"]
    if labels is None:
        yield "Labels", "none; name their column with --label"
        return
    given, several = labels["labelled"], "; several to a row" if labels["multilabel"] else ""
    yield "Labels", f"{labels['column']!r}: {given:,} given, {labels['unlabelled']:,} not{several}"
    by_size = sorted(labels["classes"].items(), key=lambda item: -item[1])
    yield from _table(
        "Classes",
        [(name, f"{size:,}", percent(size / max(given, 1))) for name, size in by_size],
        "<>>",
    )
    if split := summary["split"]:
        first = f" (the first of {split['count']})" if split["count"] > 1 else ""
        yield "Split", "{train:,} train, {val:,} val, {test:,} test".format(**split) + first
    if homophily := summary["homophily"]:
        if homophily["adjusted"] is not None:
            figures = "{edge:.2f}, or {adjusted:.2f} adjusted for chance, over {edges:,} edges"
            yield "Homophily", figures.format(**homophily)
        yield "Homophily" if homophily["adjusted"] is None else "", homophily["meaning"]


def _features(columns: list[dict[str, Any]]) -> Rows:
    rows = [
        (
            each["column"],
            each["type"],
            each["encoding"],
            f"{each['width']:,} wide" if each["width"] else "",
        )
        for each in columns
    ]
    if any(each["width"] for each in columns):
        return _table("Features", rows, "<<<>")
    return [("Features", "none, so the graph's structure is used"), *_table("", rows, "<<<>")]


def _table(heading: str, rows: Sequence[Sequence[str]], alignments: str) -> Rows:
    """The first rows, in columns that stay aligned beside characters of double width."""
    from rich.cells import cell_len, set_cell_size

    def shortened(cell: str) -> str:
        cell = printable(cell).replace("\n", r"\n")
        return cell if cell_len(cell) <= _NAME_WIDTH else set_cell_size(cell, _NAME_WIDTH - 1) + "…"

    def padded(cell: str, width: int, alignment: str) -> str:
        gap = " " * (width - cell_len(cell))
        return cell + gap if alignment == "<" else gap + cell

    shown = [[shortened(cell) for cell in row] for row in rows[:_MOST_LINES]]
    widths = [max(map(cell_len, column)) for column in zip(*shown, strict=True)]
    lines = ["  ".join(map(padded, row, widths, alignments)).rstrip() for row in shown]
    if len(rows) > _MOST_LINES:
        lines.append(f"… and {len(rows) - _MOST_LINES:,} more; --json lists them all")
    return [("" if position else heading, line) for position, line in enumerate(lines)]
