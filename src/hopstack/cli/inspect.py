"""hopstack inspect"""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from hopstack.cli.aligned import shortened, table
from hopstack.cli.analyses import AnalysisOptions, OutcomeFigure
from hopstack.cli.data import DataFlags
from hopstack.cli.figures import kind_of_labels, molecules_read, outcome_rows, time_rows
from hopstack.cli.link_figures import inspection_rows
from hopstack.cli.terminal import Lines, OutputOptions, percent
from hopstack.runtime.progress import progress_bar, show_stage

if TYPE_CHECKING:
    from hopstack.features.setup import Setup
    from hopstack.graph.data import Data
    from hopstack.graph.leaks.check import Leaks

# What to print as JSON and as text, and what a config file must leave out.
_Found = tuple[dict[str, Any], list[tuple[str, str]], "Leaks"]


def inspect(
    context: typer.Context,
    data: DataFlags,
    analysis: AnalysisOptions,
    output: OutputOptions,
    relation: str | None,
    save_config: Path | None,
) -> None:
    """Show what was read, and what kind of graph it is.

    Example: hopstack inspect --edges edges.csv --nodes nodes.csv --label topic
    """
    from hopstack.features.setup import Setup
    from hopstack.runtime.store.writing import check_output
    from hopstack.workflows.config import Job

    analysis = OutcomeFigure(**vars(analysis)) if data.outcome else analysis
    check_output(analysis.files.values(), data.paths(), "figures")
    if save_config is not None:
        check_output([save_config], data.paths(), "save_config")
    with output.notes() as notes, progress_bar(not output.quiet) as progress:
        graph = data.load(to_fit=False)
        show_stage("Inspecting the data")
        setup = Setup(graph.schema, progress=progress)
        if data.task == "links":
            result, rows, leaks = _of_links(graph, setup, relation)
        else:
            result, rows, leaks = _of_labels(graph, setup, analysis)
        if save_config is not None:
            Job(context.params, graph, leaks, result["columns"], notes).save(save_config)
            rows.append(("Config", str(save_config)))
    output.show(result | {"notes": [*map(asdict, notes)]}, rows)


def _of_links(graph: "Data", setup: "Setup", relation: str | None) -> _Found:
    from hopstack.domains.links.describe import describe_links
    from hopstack.domains.links.from_data import LinkEncoder
    from hopstack.domains.links.task import as_links
    from hopstack.graph.leaks.check import Leaks
    from hopstack.graph.pairs import pairs_of

    graph = as_links(graph, relation, to_fit=True)
    encoder, links = LinkEncoder.fit_transform(graph, setup)
    summary, columns = describe_links(links, pairs_of(graph)), encoder.describe()
    rows = [*inspection_rows(summary), *_features(columns)]
    return {"data": summary, "columns": columns}, rows, Leaks()


def _of_labels(graph: "Data", setup: "Setup", analysis: AnalysisOptions) -> _Found:
    from hopstack.analysis import describe
    from hopstack.graph.leaks.check import Leaks
    from hopstack.pipeline.domains import featurize

    featurizers, inputs = featurize((leaks := Leaks.of(graph)).removed_from(graph), setup)
    found = analysis.run(graph := inputs.linking(graph), inputs)
    summary, columns = describe(graph), featurizers.describe()
    origin: dict[str, Any] = {
        "ids": graph.origin.ids,
        "first_id": graph.ids[0],
        "edges": graph.origin.edges,
    }
    rows = [
        *_shape(summary),
        *(_tree(summary["schema"]) if summary["schema"] else ()),
        *_taken(**origin),
        *time_rows(summary["time"]),
        *(outcome_rows(made) if (made := (summary["time"] or {}).get("outcome")) else ()),
        *_labels(summary),
        *_features(columns),
        *analysis.rows(found),
    ]
    result = {"data": summary, "taken": origin, "columns": columns}
    return result | ({"analysis": found} if found else {}), rows, leaks


def _shape(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if "molecules" in summary:
        yield "Molecules", molecules_read(summary["molecules"])
    if graphs := summary["graphs"]:
        yield "Graphs", f"{graphs['count']:,}; nodes in each: {_spread(graphs['nodes'])}"
    isolated = summary["isolated_nodes"]
    yield "Nodes", f"{summary['nodes']:,}" + (f"; {isolated:,} with no edges" if isolated else "")
    kind = "directed" if summary["directed"] else "undirected"
    yield "Edges", f"{summary['edges']:,}, {kind}" + (", weighted" if summary["weighted"] else "")
    components, largest = summary["components"], summary["largest_component"]
    share = f"; the largest has {percent(largest / max(summary['nodes'], 1))} of the nodes"
    yield "Components", f"{components:,}" + (share if components > 1 and not graphs else "")
    yield "Degrees", _spread(summary["degrees"])


def _tree(schema: dict[str, Any]) -> Iterator[tuple[str, str]]:
    sizes, arrows = schema["kinds"], {"out": "--{}->", "in": "<-{}--", "both": "--{}--"}
    yield "Schema", f"{shortened(schema['predicted'])} ({sizes[schema['predicted']]:,}), predicted"
    for each in schema["relations"]:
        arrow = arrows[each["direction"]].format(f" {shortened(each['name'])}: {each['edges']:,} ")
        size = f" ({sizes[each['reaches']]:,})" if each["first"] else ""
        yield "", f"{'|   ' * each['depth']}+ {arrow} {shortened(each['reaches'])}{size}"


def _taken(ids: str, first_id: str, edges: Sequence[str]) -> Iterator[tuple[str, str]]:
    yield "Ids", f"{ids}, such as {first_id!r}"
    for place, text in enumerate(edges):
        yield "" if place else "Links", text


def _spread(spread: dict[str, float]) -> str:
    return "{min:,} to {max:,}, median {median:,g}, mean {mean:,.1f}".format(**spread)


def _labels(summary: dict[str, Any]) -> Iterator[tuple[str, str]]:
    labels = summary["labels"]
    if labels is None:
        yield "Labels", "none; name their column with --label, or make them with --outcome"
        return
    given, several = labels["labelled"], "; several per row" if labels.get("multilabel") else ""
    yield (
        "Labels",
        f"{labels['column']!r}: {given:,} given, {labels['unlabelled']:,} to predict{several}",
    )
    if "numbers" in labels:
        yield "", kind_of_labels(labels)
    yield from table("Classes", _classes(labels), "<>>>") if "classes" in labels else ()
    if split := summary["split"]:
        first = f" (the first of {split['count']})" if split["count"] > 1 else ""
        yield "Split", "{train:,} train, {val:,} val, {test:,} test".format(**split) + first
    if homophily := summary["homophily"]:
        if homophily["adjusted"] is not None:
            figures = "{edge:.2f}, or {adjusted:.2f} adjusted for chance"
            figures = "a correlation of {adjusted:.2f}" if homophily["edge"] is None else figures
            yield "Homophily", (figures + ", over {edges:,} edges").format(**homophily)
        yield "Homophily" if homophily["adjusted"] is None else "", homophily["meaning"]


def _classes(labels: dict[str, Any]) -> list[tuple[str, ...]]:
    """The largest first. A share is of the rows for which that class is known."""
    rows: list[tuple[str, ...]] = []
    for name, size in sorted(labels["classes"].items(), key=lambda item: -item[1]):
        gaps = labels.get("gaps", {}).get(name, 0)
        share = percent(size / max(labels["labelled"] - gaps, 1))
        rows.append((name, f"{size:,}", share, f"{gaps:,} unknown" if gaps else ""))
    return rows


def _features(columns: list[dict[str, Any]]) -> Lines:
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
        return table("Features", rows, "<<<>")
    return [("Features", "none, so the graph's structure is used"), *table("", rows, "<<<>")]
