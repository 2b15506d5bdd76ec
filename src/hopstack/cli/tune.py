"""hopstack tune"""

from pathlib import Path
from typing import Any

import typer

from hopstack.cli.data import DataFlags
from hopstack.cli.extras import ExtraOptions
from hopstack.cli.figures import score
from hopstack.cli.fit import summary_rows
from hopstack.cli.model import ModelFlags
from hopstack.cli.options import warn_of_unused
from hopstack.cli.resources import joined
from hopstack.cli.spelling import flag_of
from hopstack.cli.terminal import OutputOptions
from hopstack.options.model import ResourceOptions
from hopstack.runtime.messages import counted, note


def tune(
    context: typer.Context,
    data: DataFlags,
    model: ModelFlags,
    resources: ResourceOptions,
    output: OutputOptions,
    extras: ExtraOptions,
    out: Path,
    trials: int,
    patience: int | None,
) -> None:
    """Search for a model's best settings, and fit it with them. Run it again to resume.

    Example: hopstack tune --dataset cora --model krylov --trials 50 --out tuned
    """
    from hopstack.runtime.store.writing import RESULT_FILES, alone_in, check_output
    from hopstack.workflows import tune as workflow
    from hopstack.workflows.fit import fit_to_folder

    check_output([out / name for name in (*RESULT_FILES, workflow.STUDY_FILE)], data.paths())
    extras.check([out / name for name in RESULT_FILES], data.paths())
    with output.notes(), alone_in(out), joined(resources, output) as allowed:
        graph = data.load(to_fit=True, budget=allowed)
        plan = model.plan(graph, model.checks(graph) or extras.coverage is not None)
        fixed = ", ".join(name for name in plan.recipe.space if name in plan.changed)
        if model.preset is not None:
            note("warning", f"--preset fixes {fixed}. To search those, give --model {plan.model}.")
        if patience is not None and patience >= trials:
            warn_of_unused("--patience", f"the search ends after {counted(trials, 'trial')} anyway")
        with allowed.open(plan.job(graph), graph) as (space, graph):
            search, graph = workflow.tune(plan, graph, space, out, trials, patience)
            search["flags"] = _flags(plan.model, search["settings"], model)
            plan = plan.with_settings(search["settings"])
            best_flags = {"model": plan.model, "preset": None, "settings": _set(search["settings"])}
            more: dict[str, Any] = {
                "extra": {"tuning": search},
                "options": context.params | best_flags,
            }
            summary = fit_to_folder(plan, graph, space, out, resume=True, **more | vars(extras))
    best = f"{score(search['metric'], search['score'])} on {search['scored_on']}"
    searched = (
        "Search",
        f"{counted(search['trials'], 'trial')} ({search['pruned']} stopped early), best {best}",
    )
    output.show(summary, [searched, *summary_rows(summary, out), ("Repeat with", search["flags"])])


def _flags(name: str, settings: dict[str, Any], model: ModelFlags) -> str:
    flags = [f"--model {name}", *(f"--set {each}" for each in _set(settings))]
    others = {option: getattr(model, option) for option in ("metric", "effort", "random_state")}
    flags += [f"{flag_of(k)} {v}" for k, v in others.items() if v != getattr(ModelFlags, k)]
    return " ".join(flags)


def _set(settings: dict[str, Any]) -> list[str]:
    return [f"{name}={_typed(value)}" for name, value in settings.items()]


def _typed(value: object) -> str:
    return ",".join(map(str, value)) if isinstance(value, list) else str(value).lower()
