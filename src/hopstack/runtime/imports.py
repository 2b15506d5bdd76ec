"""Imports a library without the others that it would import only in case they are used."""

import sys
from importlib import import_module
from threading import Lock
from typing import Any

# Each of these takes longer to import than a small job takes to grow its trees.
_UNUSED = {"lightgbm": ("sklearn", "pandas"), "sklearn.tree": ("pandas",)}
# The command sets this. In a user's own program, the libraries have to stay whole.
owns_the_process = False
_one_at_a_time = Lock()


def imported(name: str) -> Any:
    with _one_at_a_time:
        return sys.modules.get(name) or _without_unused(name)


def _without_unused(name: str) -> Any:
    hidden = [each for each in _UNUSED[name] if owns_the_process and each not in sys.modules]
    # Python refuses to import a name that stands for None, and the library then does without.
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        return import_module(name)
    finally:
        for each in hidden:
            del sys.modules[each]
