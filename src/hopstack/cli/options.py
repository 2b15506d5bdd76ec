"""Groups of flags that several commands share, each declared once as a dataclass."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Annotated, Any, get_type_hints

import typer
from typer.core import TyperCommand, TyperGroup

from hopstack.cli.spelling import OPTIONS, flag_of, with_flags
from hopstack.cli.tasks import check_flags
from hopstack.options.commands import COMMANDS
from hopstack.options.config import Config
from hopstack.options.data import SECTIONS
from hopstack.runtime.messages import InputError, listed, note, settling
from hopstack.runtime.urls import without_password

# The help of `fit` opens with these.
_MOST_NEEDED = (
    *("edges", "nodes", "label", "out", "database", "id", "ignore"),
    *("events", "outcome", "time", "horizon", "task"),
)


class _BareSwitches:
    """In the help, typer would follow each switch with <bool>, as though it took a value."""

    def get_params(self, ctx: Any) -> list[Any]:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class Command(_BareSwitches, TyperCommand):
    """Takes flags from a config file too, and refuses a second value that would be dropped."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words = [word for arg in args for word in (arg.split("=", 1) if arg[:2] == "--" else [arg])]
        if {"--model", "--preset"} <= set(words):
            raise InputError("A preset names its own model. Give --model or --preset, not both.")
        for flag in self.params:
            of_data = getattr(flag, "rich_help_panel", None) in SECTIONS
            values = dict.fromkeys(value for word, value in pairwise(words) if word in flag.opts)
            if of_data and flag.metavar and not flag.multiple and len(values) > 1:
                shown = listed(map(without_password, values))
                raise InputError(
                    f"{flag.opts[0]} was given more than once, as {shown}, and takes one value. "
                    "Keep one."
                )
        parsed = self.make_parser(ctx).parse_args([*args])[0]
        given = {name: value for name, value in parsed.items() if value is not None}
        if "config" not in given or "help" in given:
            return super().parse_args(ctx, args)
        config, for_model = Config.load(given["config"]), "model_file" in parsed
        written = config.options(str(self.name), given, for_model)
        ctx.meta["settled"] = () if for_model else config.guesses
        return super().parse_args(ctx, [*self._as_flags(written), *args])

    def invoke(self, ctx: Any) -> Any:
        if "model_file" not in ctx.params and "task" in ctx.params:
            check_flags(ctx, ctx.params["task"])
        with settling(ctx.meta.get("settled", ()), ctx.params.values()):
            return super().invoke(ctx)

    def _as_flags(self, options: dict[str, Any]) -> Iterator[str]:
        for flag in (each for each in self.params if each.name in options):
            value = options[str(flag.name)]
            if isinstance(value, bool):
                yield from flag.opts[:1] if value else ()
            else:
                yield from (f"{flag.opts[0]}={x}" for x in (value if flag.multiple else [value]))

    def format_help(self, ctx: Any, formatter: Any) -> None:
        if self.name == "fit":  # Flags without a panel come first.
            flags: dict[Any, Any] = {each.name: each for each in self.params}
            for name, flag in flags.items():
                usual = flag.rich_help_panel or "Output"
                flag.rich_help_panel = None if name in _MOST_NEEDED else usual
            self.params = [*(flags.pop(name) for name in _MOST_NEEDED), *flags.values()]
        super().format_help(ctx, formatter)


class Commands(_BareSwitches, TyperGroup):
    pass


def warn_of_unused(flag: str, reason: str) -> None:
    note("warning", f"{flag} has no effect here, since {reason}.")


def with_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Show typer each dataclass parameter as its fields, and hand the command the dataclass.

    A plain parameter is the flag of its name in `COMMANDS`, unless it is annotated for typer.
    """
    declared = {
        flag.name: flag for group in COMMANDS.get(command.__name__, ()) for flag in _flags_of(group)
    }
    hints = get_type_hints(command, include_extras=True)
    groups: dict[str, Any] = {}
    flags = []
    for name, parameter in inspect.signature(command).parameters.items():
        if dataclasses.is_dataclass(hints[name]):
            groups[name] = hints[name]
            flags += _flags_of(hints[name])
        else:
            own = parameter.replace(kind=parameter.KEYWORD_ONLY, annotation=hints[name])
            flags.append(declared.get(name, own))

    OPTIONS.update(flag.name for flag in flags)

    @functools.wraps(command)
    def expanded(**values: Any) -> Any:
        built = {
            name: group(**{each.name: values.pop(each.name) for each in dataclasses.fields(group)})
            for name, group in groups.items()
        }
        return command(**built, **values)

    expanded.__signature__ = inspect.Signature(flags)  # type: ignore[attr-defined]
    expanded.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return expanded


@functools.cache
def _flags_of(group: Any) -> list[inspect.Parameter]:
    OPTIONS.update(field.name for field in dataclasses.fields(group))  # For their help.
    types = get_type_hints(group, include_extras=True)
    return [_flag(field, types[field.name]) for field in dataclasses.fields(group)]


def _flag(field: dataclasses.Field, annotation: Any) -> inspect.Parameter:
    default = inspect.Parameter.empty if field.default is dataclasses.MISSING else field.default
    if option := field.metadata.get("option"):
        kind = list[option.parse] if option.repeats else option.parse  # type: ignore[name-defined]
        flag = typer.Option(
            flag_of(field.name),
            metavar=option.value,
            help=with_flags(option.help) + " Can be repeated." * option.repeats,
            rich_help_panel=option.section or None,
            min=option.least,
            show_default=option.value is not None,
        )
        annotation = Annotated[kind | None if option.value else bool, flag]
        default = None if option.repeats else default
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )
