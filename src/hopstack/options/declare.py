"""How an option is declared, and how a function takes some of them as keywords."""

import functools
import inspect
import textwrap
from collections.abc import Callable, Collection
from dataclasses import field, fields
from typing import Any, NamedTuple, TypeVar

Class = TypeVar("Class", bound=type)
Function = TypeVar("Function", bound=Callable[..., Any])

_RENAMED = {
    "random_state": "seed",
    "settings": "set",
    "list_cells": "list",
    "as_json": "json",
    "class_name": "class",
}


class Option(NamedTuple):
    """What a user is told of an option. In `help`, another option's name stands in backticks.

    Attributes:
        value: What its value is called, such as FILE. A switch has none.
        parse: The type of a value that is typed as text.
        repeats: Whether it takes several values.
        least: The smallest number that it takes.
    """

    section: str
    value: str | None
    help: str
    parse: type = str
    repeats: bool = False
    least: int | None = None


def flag_name(keyword: str) -> str:
    """Without its dashes, which makes it the key of a config file too."""
    return _RENAMED.get(keyword, keyword).replace("_", "-")


def section(title: str) -> Callable[..., Any]:
    """Declares the options under this title, as fields of a dataclass."""

    def option(default: Any, *declared: Any, kw_only: bool = True, **more: Any) -> Any:
        described = Option(title, *declared, **more)
        described = described if described.value else described._replace(parse=bool)
        return field(default=default, kw_only=kw_only, metadata={"option": described})

    return option


def values_of(options: Any, group: type) -> dict[str, Any]:
    """Those of one group of options, from an object that may have more of them, or fewer."""
    return {
        each.name: getattr(options, each.name)
        for each in fields(group)
        if hasattr(options, each.name)
    }


def help_of(group: type, names: Collection[str]) -> str:
    """A docstring's section on these options."""
    lines = (
        textwrap.fill(f"{each.name}: {option.help}", 88, subsequent_indent="    ")
        for each in fields(group)
        if each.name in names and (option := each.metadata.get("option"))
    )
    return "\n\nArgs:\n" + textwrap.indent("\n".join(lines), "    ")


def with_help(cls: Class) -> Class:
    """Add the options that a dataclass takes to its docstring."""
    cls.__doc__ = inspect.cleandoc(cls.__doc__ or "") + help_of(cls, [e.name for e in fields(cls)])
    return cls


def takes(group: type, names: Collection[str]) -> Callable[[Function], Function]:
    """Spell a function's `**options` out as these keywords, in its signature and docstring."""

    def declare(function: Any) -> Any:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        keywords = [
            inspect.Parameter(each.name, inspect.Parameter.KEYWORD_ONLY, default=each.default)
            for each in fields(group)
            if each.name in names and each.name not in signature.parameters
        ]
        signature = signature.replace(parameters=[*own, *keywords])

        @functools.wraps(function)
        def checked(*arguments: Any, **options: Any) -> Any:
            try:
                signature.bind(*arguments, **options)
            except TypeError as error:
                raise TypeError(f"{function.__qualname__}() {error}") from None
            return function(*arguments, **options)

        checked.__signature__ = signature  # type: ignore[attr-defined]
        checked.__doc__ = inspect.cleandoc(function.__doc__) + help_of(group, names)
        return checked

    return declare
