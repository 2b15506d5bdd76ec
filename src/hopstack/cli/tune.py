"""hopstack tune"""

from typing import Annotated, Any

import typer

from hopstack.cli.data import DataOptions
from hopstack.cli.fit import OutFolder, summary_rows
from hopstack.cli.model import ModelOptions
from hopstack.cli.resources import ResourceOptions
from hopstack.cli.terminal import OutputOptions, percent
from hopstack.messages import note
from hopstack.parallel import running_on

_OPTIMISTIC = "The estimate uses the labels that chose the settings, so it is optimistic."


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
    from hopstack.store.writing import RESULT_FILES, check_output
    from hopstack.workflows import tune as workflow
    from hopstack.workflows.fit import fit_to_folder

    check_output([out / name for name in (*RESULT_FILES, workflow.STUDY_FILE)], data.paths())
    with output.notes(), running_on(resources.ray):
        graph = data.load(labels_needed=True)
        classifier = model.classifier(graph, not output.quiet, cross_validate=True)
        with classifier.set_params(**vars(resources))._working(graph) as graph:
            search = workflow.tune(classifier, graph, out, trials, patience)
            search["flags"] = _flags(classifier.model, search["settings"], model)
            note("warning", _OPTIMISTIC)
            classifier.set_params(settings=search["settings"])
            summary = fit_to_folder(classifier, graph, out, resume=True, extra={"tuning": search})
    best = f"{search['metric']} {percent(search['score'])} on {search['scored_on']}"
    searched = ("Search", f"{search['trials']} trials ({search['pruned']} cut short), best {best}")
    output.show(summary, [searched, *summary_rows(summary, out), ("Repeat with", search["flags"])])


def _flags(name: str, settings: dict[str, Any], model: ModelOptions) -> str:
    flags = [f"--model {name}", *(f"--set {k}={_typed(v)}" for k, v in settings.items())]
    others = {option: getattr(model, option) for option in ("metric", "effort", "seed")}
    flags += [f"--{k} {v}" for k, v in others.items() if v != getattr(ModelOptions, k)]
    return " ".join(flags)


def _typed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value).lower()
