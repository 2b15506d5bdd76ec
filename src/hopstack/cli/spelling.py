"""How the command spells an option: as a flag."""

import ast
import re
import shlex

from hopstack.options.declare import flag_name

_NAMED = re.compile(
    r"""(?<![\w'"])`([a-z_]+)(?:=('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[\w.-]+))?`"""
)
# Those of all the commands, which `with_options` adds as it declares them.
OPTIONS: set[str] = set()


def flag_of(option: str) -> str:
    return f"--{flag_name(option)}"


def with_flags(message: str) -> str:
    """
    >>> print(with_flags("Pass `split_column`, `directed=True` or `ignore='last name'`."))
    Pass --split-column, --directed or --ignore 'last name'.
    """

    def spelt(found: re.Match[str]) -> str:
        option, value = found.groups()
        if option not in OPTIONS:
            return found[0]
        if value in (None, "True"):
            return flag_of(option)
        text = ast.literal_eval(value) if value[0] in "'\"" else value
        return f"{flag_of(option)}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"

    return _NAMED.sub(spelt, message)
