"""hopstack fit"""

from pathlib import Path
from typing import Any

import typer

from hopstack.cli.data import DataFlags
from hopstack.cli.extras import ExtraOptions
from hopstack.cli.figures import (
    addition_rows,
    events_read,
    kind_of_labels,
    molecules_read,
    score,
    time_rows,
    with_interval,
)
from hopstack.cli.link_figures import link_rows
from hopstack.cli.model import TaskFlags
from hopstack.cli.options import warn_of_unused
from hopstack.cli.resources import joined
from hopstack.cli.terminal import OutputOptions
from hopstack.options.model import ResourceOptions
from hopstack.targets.scales import scale_of

# Below this share for the rarest class, accuracy alone would hide that it is never found.
_RARE = 0.1
_WHOLE = "{rows:,} rows in {parts:,} parts, with {predicted:,} predictions (above is the sample)"
_NO_EXTRAS = ExtraOptions()


def fit(
    context: typer.Context,
    data: DataFlags,
    model: TaskFlags,
    resources: ResourceOptions,
    output: OutputOptions,
    extras: ExtraOptions,
    pairs: Path | None,
    out: Path,
    resume: bool,
    no_report: bool,
) -> None:
    """Learn from your data, and write the predictions, a report and a model.

    Examples:

    Labels: hopstack fit --edges edges.csv --nodes nodes.csv --label topic --out results

    Churn: hopstack fit --events orders.csv --outcome "count(*) = 0" --horizon 90d --out churn

    Recommendations: hopstack fit --edges likes.csv --task links --out offers
    """
    summary = run_fit(
        data, model, resources, output, out, resume, not no_report, extras, context.params, pairs
    )
    output.show(summary, [*summary_rows(summary, out), *extras.lines()])


def run_fit(
    data: DataFlags,
    model: TaskFlags,
    resources: ResourceOptions,
    output: OutputOptions,
    out: Path,
    resume: bool = False,
    report: bool = True,
    extras: ExtraOptions = _NO_EXTRAS,
    flags: dict[str, Any] | None = None,
    pairs: Path | None = None,
) -> dict[str, Any]:
    from hopstack.runtime.store.writing import RESULT_FILES, alone_in, check_output

    results, inputs = [out / name for name in RESULT_FILES], [*data.paths(), *filter(None, [pairs])]
    check_output([*results, out / "config.toml"], inputs)
    extras.check(results, inputs)
    with output.notes(), alone_in(out), joined(resources, output) as allowed:
        graph = data.load(True, allowed, cut=model.is_auto and extras.embeddings is None)
        from hopstack.io.output import TableFile
        from hopstack.workflows.fit import CHECKPOINTS, fit_to_folder

        if resume and not any((out / CHECKPOINTS).glob("*")):
            warn_of_unused("--resume", f"no run has left a checkpoint in {out}")
        plan = model.plan_for(data.task, graph, model.checks(graph) or extras.coverage is not None)
        job = plan.job(graph)
        TableFile(out / "predictions.csv").check_size(graph.count_answers(only_new=True), job.width)
        options: dict[str, Any] = {"resume": resume, "report": report, "pairs": pairs}
        with allowed.open(job, graph) as (space, graph):
            return fit_to_folder(plan, graph, space, out, options=flags, **options | vars(extras))


def summary_rows(summary: dict[str, Any], out: Path) -> list[tuple[str, str]]:
    rows = [*link_rows(summary)] if summary.get("task") == "links" else _label_rows(summary)
    head = summary["headline"]
    rows.append(("Question", head["question"]))
    if head["result"]:
        rows += [
            ("Quality", head["result"]),
            ("", f"{head['comparison']} {head['interval']}".strip()),
        ]
    rows.append(("Results", str(out / "predictions.csv")))
    return [*rows, ("Report", str(out / summary["report"]))] if summary["report"] else rows


def _label_rows(summary: dict[str, Any]) -> list[tuple[str, str]]:
    data, labels, estimate = summary["data"], summary["data"]["labels"], summary["estimate"]
    head, nodes = summary["headline"], f"{data['nodes']:,} nodes"
    own = data["schema"]["kinds"][data["schema"]["predicted"]] if data["schema"] else data["nodes"]
    own = data["graphs"]["count"] if data["graphs"] else own
    size = f"{own:,} {head['nouns']}{f', {nodes} in all' * (own != data['nodes'])}"
    size += f", {data['edges']:,} edges"
    made = data["time"] and data["time"].get("outcome")
    size = events_read(made) if made else size
    rows = [
        ("Data", molecules_read(data["molecules"]) if "molecules" in data else size),
        *(("Whole", _WHOLE.format(**whole)) for whole in [data.get("whole")] if whole),
        *time_rows(data["time"]),
        ("Labels", f"{labels['labelled']:,} {kind_of_labels(labels)}"),
        ("Model", f"{summary['model']}, fitted in {summary['seconds']['fit']:.1f} s"),
    ]
    if estimate is None or estimate["value"] is None:
        rows.append(("Expected", "unknown, since no labels were held out"))
    else:
        scores, others = summary["held_out_scores"], _other_metrics(labels, summary["metric"])
        others += ["roc-auc"] if made and "roc-auc" in scores.keys() - {summary["metric"]} else []
        rows += _estimate_rows(estimate, [score(name, scores[name]) for name in others])
        rows.append(("Sample", head.get("sample") or estimate["sample"]["text"]))
    if scores := summary["test_scores"]:
        found = score(summary["metric"], scores[summary["metric"]])
        rows.append(("Test", f"{found} on {data['split']['test']:,} test labels"))
    return [*rows, *addition_rows(summary)]


def _other_metrics(labels: dict[str, Any], metric: str) -> list[str]:
    """Those that say what the chosen one may hide."""
    if "classes" not in labels:
        names = ["r2", "mae", "rmse"] if "numbers" in labels else ["pr-auc", "roc-auc"]
        return [name for name in names if name != metric]
    rare = min(labels["classes"].values()) < _RARE * labels["labelled"]
    return [n for n in ("macro-f1", "pr-auc") if n != metric and (rare or labels["multilabel"])]


def _estimate_rows(estimate: dict[str, Any], others: list[str]) -> list[tuple[str, str]]:
    metric = estimate["metric"]
    alone = [
        f"{key.replace('_', ' ')} {scale_of(metric).shown(estimate[key])}"
        for key in ("features_only", "graph_only", "degree_only")
        if estimate.get(key) is not None
    ]
    if rule := estimate.get("plain_rule"):
        alone.insert(0, f"{rule['name']} {scale_of(metric).shown(rule['value'])}")
    if "held_out" in estimate:
        alone.insert(0, f"unadjusted test score {scale_of(metric).shown(estimate['held_out'])}")
    return [
        ("Expected", f"{metric} {with_interval(metric, estimate)}"),
        *(("", ", ".join(some)) for some in (alone, others) if some),
        ("", f"estimated by {estimate['method']}"),
    ]
