"""hopstack evaluate"""

from hopstack.cli.data import DataFlags
from hopstack.cli.figures import with_error
from hopstack.cli.link_figures import evaluation_rows
from hopstack.cli.model import TaskFlags
from hopstack.cli.options import warn_of_unused
from hopstack.cli.resources import joined
from hopstack.cli.terminal import OutputOptions
from hopstack.options.model import ResourceOptions
from hopstack.runtime.messages import unknown_name

_ALSO_SHOWN = ("macro-f1", "r2", "mae")


def evaluate(
    data: DataFlags,
    model: TaskFlags,
    resources: ResourceOptions,
    output: OutputOptions,
    split: str | None,
    runs: int,
    no_validation: bool,
    protocol: str | None,
) -> None:
    """Measure a model on labels or links that are hidden from it.

    Example: hopstack evaluate --dataset cora --model krylov --split public --runs 5
    """
    if protocol not in (None, "gin"):
        raise unknown_name("protocol", str(protocol), ["gin"])
    with output.notes(), joined(resources, output) as allowed:
        graph = data.load(True, allowed, cut=model.is_auto)
        graph = graph.changed(parts=None)  # Of large data, the sample is enough to measure by.
        from hopstack.workflows import evaluate as workflow

        plan = model.plan_for(data.task, graph)
        if plan.effort != TaskFlags.effort and plan.model != "auto":
            warn_of_unused("--effort", f"evaluate fits {plan.model} once for each split")
        with allowed.open(plan.job(graph), graph) as (space, graph):
            result = workflow.evaluate(
                plan,
                graph,
                space,
                split=split,
                runs=runs,
                validation=not no_validation,
                gin_protocol=protocol == "gin",
            )
        if no_validation and result["split"].startswith(("folds", "group", "scaffold")):
            warn_of_unused("--no-validation", "folds have no validation labels")
        if data.split_column is not None and result["split"] != "public":
            warn_of_unused("--split-column", f"the split is {result['split']}")
    sizes = ", ".join(f"{count:,} {part}" for part, count in result["runs"][0]["labels"].items())
    seconds = sum(run["seconds"] for run in result["runs"])
    rows = [
        ("Model", result["model"]),
        ("Split", f"{result['split']} ({sizes})"),
        ("Runs", f"{len(result['runs'])}, in {seconds:.1f} s"),
        *(
            (name, with_error(name, result["scores"][name]))
            for name in dict.fromkeys([result["metric"], *_ALSO_SHOWN])
            if name in result["scores"]
        ),
    ]
    if "top" in result:
        rows[3:] = evaluation_rows(result)
    if by_degree := result.get("degree_only"):
        rows.append(("Degree only", with_error(result["metric"], by_degree)))
    if delivered := result.get("queue"):
        found = [
            f"{k} {with_error(k, delivered[k])}" for k in ("precision", "recall") if delivered[k]
        ]
        rows.append(("Queue", ", ".join(found)))
    if gin := result.get("gin_protocol"):
        caveat = f"optimistic: epoch {gin['epoch']} was chosen on the held-out folds"
        rows.append(("GIN protocol", f"{with_error(result['metric'], gin)} ({caveat})"))
    output.show(result, rows)
