"""One command of two: that for labels, and its namesake for links."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from hopstack.cli import links
from hopstack.cli.data import DataFlags
from hopstack.cli.options import with_options
from hopstack.runtime.messages import InputError

_ONLY_FOR_LINKS = "`{}` is for links. Fit with `task='links'`, or leave it out."
_ONLY_FOR_LABELS = "`{}` is for labels, and does nothing for links. Leave it out."


def by_task(command: Callable[..., Any]) -> Callable[..., Any]:
    """It has the flags of both. The task or the model says which runs, and which to refuse."""
    of_labels, namesake = with_options(command), links.COMMANDS.get(command.__name__)
    of_links = namesake and with_options(namesake)
    own = dict(inspect.signature(of_labels).parameters)
    others = dict(inspect.signature(of_links).parameters) if of_links else {}
    flags = {**own, **{name: flag for name, flag in others.items() if name not in own}}

    def are_links(values: dict[str, Any]) -> bool:
        if "model_file" not in values:
            return values.get("task") == "links"
        DataFlags(**{each.name: values[each.name] for each in fields(DataFlags)})  # Before polars.
        from hopstack.pipeline.model_file import LINK_PIPELINE, kind_of_model

        # Either command says what is wrong with a file that holds no model.
        kind = kind_of_model(values["model_file"])
        return kind == LINK_PIPELINE if kind else any(values[name] for name in flags.keys() - own)

    @functools.wraps(command)
    def either(**values: Any) -> Any:
        run, taken, refusal = of_labels, own, _ONLY_FOR_LINKS
        if are_links(values):
            if of_links is None:
                raise InputError(
                    f"{command.__name__} is for labels. For links, use fit or evaluate."
                )
            run, taken, refusal = of_links, others, _ONLY_FOR_LABELS
        for name in (name for name in flags if name not in taken and name != "context"):
            if values[name] not in (flags[name].default, [], None):
                raise InputError(refusal.format(name))
        return run(**{name: values[name] for name in taken})

    either.__signature__ = inspect.Signature([*flags.values()])  # type: ignore[attr-defined]
    either.__annotations__ = {name: flag.annotation for name, flag in flags.items()}
    return either
