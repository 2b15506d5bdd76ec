"""The keys of a config file, and the values that each takes."""

import os
import re
from dataclasses import fields
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple

from hopstack.options.commands import COMMANDS
from hopstack.options.declare import Option, flag_name
from hopstack.runtime.messages import InputError
from hopstack.runtime.urls import is_url

_VARIABLE = re.compile(r"\$\$\{|\$\{(\w+)\}")
# In a URL, a password or a parameter is read as it connects, so that it needs no escapes.
_VARIABLE_OF_A_URL = re.compile(r"\$\$\{|(?<!=)(?!(?<=:)\$\{\w+\}@)\$\{(\w+)\}")
_WANTED = {int: "a whole number", float: "a number", bool: "true or false"}


class Key(NamedTuple):
    """An option of a command. `name` is its keyword in Python."""

    name: str
    option: Option
    default: Any

    @property
    def is_path(self) -> bool:
        called = re.search("FILE|DIR|PATH", self.option.value or "")
        return self.option.parse is Path or bool(called)

    @property
    def holds_pairs(self) -> bool:
        return "=" in (self.option.value or "")

    def names_a_file(self, text: str, start: Path, in_database: bool) -> bool:
        """Whether a value is a path from `start`, and not the name of a table or of a model."""
        if self.name == "text_model":
            return (start / text).is_dir()
        if in_database and "TABLE" in (self.option.value or "") and self.name != "nodes":
            return self.is_path and (start / text).is_file()
        return self.is_path and not (in_database and self.name == "nodes")

    def items(self, given: Any) -> list[Any]:
        """Each of its values. A table stands for KEY=VALUE, and a lone value for a list of one."""
        if isinstance(given, dict) and self.holds_pairs:
            return [f"{name}={_as_typed(value)}" for name, value in given.items()]
        return given if isinstance(given, list) and self.option.repeats else [given]

    def check(self, given: Any, place: str) -> None:
        parse = self.option.parse
        allowed = {int: (int,), float: (int, float), bool: (bool,)}.get(parse)
        for item in self.items(given):
            if allowed is not None:
                fits = type(item) in allowed or (isinstance(item, str) and has_variable(item))
            else:
                plain = type(item) in (int, float) or isinstance(item, date)
                fits = isinstance(item, str) or (plain and not self.is_path)
            if not fits:
                several = ", or a list of such" * self.option.repeats
                raise InputError(f"{place} takes {_WANTED.get(parse, 'text in quotes')}{several}.")

    def parsed(self, item: Any, place: str) -> Any:
        """One checked value, with what it takes from the environment."""
        parse = self.option.parse
        if parse not in _WANTED:
            return expanded(str(item), place)
        if not isinstance(item, str):
            return item
        text = expanded(item, place).lower()
        try:
            return {"true": True, "false": False}[text] if parse is bool else parse(text)
        except (KeyError, ValueError):
            raise InputError(f"{place} takes {_WANTED[parse]}, which {item} is not.") from None


# By command, and by flag without its dashes. One file names no other.
KEYS = {
    command: {
        flag_name(each.name): Key(each.name, each.metadata["option"], each.default)
        for group in groups
        for each in fields(group)
        if each.name != "config"
    }
    for command, groups in COMMANDS.items()
}
ANY_KEY = {name: key for keys in KEYS.values() for name, key in keys.items()}


def expanded(text: str, place: str) -> str:
    """With each `${NAME}` read from the environment. `$${` stands for `${`."""

    def value(found: re.Match[str]) -> str:
        if (name := found[1]) is None:
            return "${"
        if name not in os.environ:
            raise InputError(
                f"{place} needs the environment variable {name}, which is not set. Set it, or "
                f"write $${{{name}}} if you mean that text literally."
            )
        return os.environ[name]

    return (_VARIABLE_OF_A_URL if is_url(text) else _VARIABLE).sub(value, text)


def escaped(text: str) -> str:
    """
    >>> expanded(escaped("$${a} in ${b}"), "")
    '$${a} in ${b}'
    """
    return text.replace("${", "$${")


def has_variable(text: str) -> bool:
    return any(found[1] for found in _VARIABLE.finditer(text))


def _as_typed(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_as_typed, value))
    return str(value).lower() if isinstance(value, bool) else str(value)
