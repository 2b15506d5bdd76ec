"""hopstack fit"""

from pathlib import Path
from typing import Annotated, Any

import typer

from hopstack.cli.data import DataOptions
from hopstack.cli.extras import ExtraOptions
from hopstack.cli.model import ModelOptions
from hopstack.cli.options import warn_of_unused
from hopstack.cli.resources import ResourceOptions
from hopstack.cli.terminal import OutputOptions, percent

OutFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="Folder for the results.")]

# Below this share for the rarest class, accuracy alone would hide that it is never found.
_RARE = 0.1
_NO_EXTRAS, _DEFAULT_RESOURCES = ExtraOptions(), ResourceOptions()


def fit(
    data: DataOptions,
    model: ModelOptions,
    resources: ResourceOptions,
    output: OutputOptions,
    extras: ExtraOptions,
    out: OutFolder,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from an interrupted run's checkpoint.")
    ] = False,
    no_report: Annotated[bool, typer.Option("--no-report", help="Skip report.html.")] = False,
) -> None:
    """Learn from the labels that there are, and label everything.

    Example: hopstack fit --edges edges.csv --nodes nodes.csv --label topic --out results
    """
    summary = run_fit(data, model, output, out, resume, not no_report, extras, resources)
    output.show(summary, [*summary_rows(summary, out), *extras.rows(summary["prediction_sets"])])


def run_fit(
    data: DataOptions,
    model: ModelOptions,
    output: OutputOptions,
    out: Path,
    resume: bool = False,
    report: bool = True,
    extras: ExtraOptions = _NO_EXTRAS,
    resources: ResourceOptions = _DEFAULT_RESOURCES,
) -> dict[str, Any]:
    from hopstack.store.writing import RESULT_FILES, alone_in, check_output

    results = [out / name for name in RESULT_FILES]
    check_output(results, data.paths())
    extras.check(results, data.paths())
    with output.notes(), alone_in(out), resources.joined(model.device, output) as allowed:
        graph = data.load(labels_needed=True)
        from hopstack.workflows.fit import CHECKPOINTS, fit_to_folder

        if resume and not any((out / CHECKPOINTS).glob("*")):
            warn_of_unused("--resume", f"no run has left a checkpoint in {out}")
        plan = model.plan(graph, cross_validate=model.checks or extras.coverage is not None)
        options: dict[str, Any] = {"resume": resume, "report": report} | vars(extras)
        with allowed.open(plan.job(graph), graph) as (space, graph):
            return fit_to_folder(plan, graph, space, out, **options)


def summary_rows(summary: dict[str, Any], out: Path) -> list[tuple[str, str]]:
    data, labels, estimate = summary["data"], summary["data"]["labels"], summary["estimate"]
    graphs = f"{data['graphs']['count']:,} graphs, " if data["graphs"] else ""
    rows = [
        ("Data", f"{graphs}{data['nodes']:,} nodes, {data['edges']:,} edges"),
        ("Labels", f"{labels['labelled']:,} in {len(labels['classes']):,} classes"),
        ("Model", f"{summary['model']}, fitted in {summary['seconds']['fit']:.1f} s"),
    ]
    if estimate is None or estimate["value"] is None:
        rows.append(("Expected", "unknown, since no labels were held out"))
    else:
        rows += _estimate_rows(estimate)
        rare = min(labels["classes"].values()) < _RARE * labels["labelled"]
        if rare or labels["multilabel"]:
            scores = summary["held_out_scores"]
            rows.append(
                ("", ", ".join(f"{m} {percent(scores[m])}" for m in ("macro-f1", "pr-auc")))
            )
    if scores := summary["test_scores"]:
        metric = summary["metric"]
        rows.append(("Test", f"{metric} {percent(scores[metric])} on {data['split']['test']:,}"))
    rows.append(("Results", str(out / "predictions.csv")))
    return [*rows, ("Report", str(out / summary["report"]))] if summary["report"] else rows


def _estimate_rows(estimate: dict[str, Any]) -> list[tuple[str, str]]:
    value, low, high = (percent(estimate[key]) for key in ("value", "low", "high"))
    rows = [("Expected", f"{estimate['metric']} {value} (90% interval: {low} to {high})")]
    alone = [
        f"{key.replace('_', ' ')} {percent(estimate[key])}"
        for key in ("features_only", "graph_only")
        if estimate[key] is not None
    ]
    if alone:
        rows.append(("", ", ".join(alone)))
    return [
        *rows,
        ("", f"estimated by {estimate['method']}"),
        ("Sample", estimate["sample"]["text"]),
    ]
