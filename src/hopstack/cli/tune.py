"""hopstack tune"""

from typing import Annotated

import typer

from hopstack.cli.data import DataOptions
from hopstack.cli.fit import OutFolder, summary_rows
from hopstack.cli.model import ModelOptions
from hopstack.cli.resources import ResourceOptions
from hopstack.cli.terminal import OutputOptions, percent
from hopstack.messages import note
from hopstack.parallel import running_on


def tune(
    data: DataOptions,
    model: ModelOptions,
    resources: ResourceOptions,
    output: OutputOptions,
    out: OutFolder,
    trials: Annotated[int, typer.Option(metavar="N", min=1, help="How many settings to try.")] = 50,
    patience: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Stop after N trials without a gain.")
    ] = None,
) -> None:
    """Search for a model's best settings, and fit it with them. Run it again to resume.

    Example: hopstack tune --dataset cora --model krylov --trials 50 --out tuned
    """
    from hopstack.io.output import RESULT_FILES, check_output
    from hopstack.workflows import tune as workflow
    from hopstack.workflows.fit import fit_to_folder

    check_output([out / name for name in (*RESULT_FILES, workflow.STUDY_FILE)], data.paths())
    with output.notes(), running_on(resources.ray):
        graph = data.load(labels_needed=True)
        classifier = model.classifier(graph, not output.quiet, cross_validate=True)
        search = workflow.tune(classifier, graph, out, trials, patience)
        flags = [f"--model {classifier.model}"]
        flags += [f"--set {key}={_typed(value)}" for key, value in search["settings"].items()]
        others = {name: getattr(model, name) for name in ("metric", "effort", "seed")}
        flags += [f"--{k} {v}" for k, v in others.items() if v != getattr(ModelOptions, k)]
        search["flags"] = " ".join(flags)
        note(
            "warning", "The estimate uses the labels that chose the settings, so it is optimistic."
        )
        classifier.set_params(settings=search["settings"])
        summary = fit_to_folder(classifier, graph, out, resume=True, extra={"tuning": search})
    best = f"{search['metric']} {percent(search['score'])} on {search['scored_on']}"
    searched = ("Search", f"{search['trials']} trials ({search['pruned']} cut short), best {best}")
    output.show(summary, [searched, *summary_rows(summary, out), ("Repeat with", search["flags"])])


def _typed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value).lower()
