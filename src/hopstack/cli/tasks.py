"""Which flags are for links, and which for labels. One that would do nothing is refused."""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hopstack.options.commands import PrintOptions, ServeOptions
from hopstack.options.data import DataOptions
from hopstack.options.model import EffortOptions, ResourceOptions
from hopstack.options.output import TableOptions
from hopstack.runtime.messages import InputError

if TYPE_CHECKING:
    from hopstack.pipeline.links import LinkPipeline
    from hopstack.pipeline.pipeline import Pipeline

_SHARED = DataOptions, EffortOptions, ResourceOptions, PrintOptions, TableOptions, ServeOptions
_FOR_LINKS = {"relation", "top", "repeats", "pairs", "link"}
_FOR_BOTH = {each.name for group in _SHARED for each in fields(group)}
_FOR_BOTH |= {"model", "model_file", "out", "no_report", "reasons", "split", "runs", "node"}
_FOR_BOTH |= {"save_config"}


def check_flags(context: Any, task: str | None) -> None:
    if task == "links" and (name := context.command.name) in ("tune", "suggest"):
        raise InputError(f"{name} works only with labels. For links, use fit or evaluate.")
    for flag in (each for each in context.command.params if each.name not in _FOR_BOTH):
        given = context.params[flag.name] not in (flag.default, None, [], ())
        if given and (flag.name in _FOR_LINKS) != (task == "links"):
            why = "labels, and has no effect for links. Leave it out"
            why = why if task == "links" else "links. Fit with `task='links'`, or leave it out"
            raise InputError(f"`{flag.name}` is for {why}.")


def model_for(context: Any, model_file: Path) -> "Pipeline | LinkPipeline":
    """Where a command has a model, that says what the task is."""
    from hopstack.pipeline.links import LinkPipeline
    from hopstack.pipeline.model_file import load_model
    from hopstack.pipeline.pipeline import Pipeline

    pipeline = load_model(model_file, Pipeline, LinkPipeline)
    check_flags(context, task := pipeline.schema.options.task)
    if (told := context.params["task"]) and (told == "links") != (task == "links"):
        raise InputError(f"{model_file} was not fitted with `task={told!r}`. Leave that out.")
    return pipeline
