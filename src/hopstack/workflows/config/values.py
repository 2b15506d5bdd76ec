"""The options of a fit, as the keys and values of a file."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from hopstack.options.config import Config
from hopstack.options.config.keys import ANY_KEY, KEYS, Key, escaped, expanded
from hopstack.runtime.urls import address_of, is_url, without_password

# These are about one run, and not about the job.
_NEVER_WRITTEN = ("resume", "as_json", "quiet")
_ALWAYS_WRITTEN = ("model", "effort", "random_state")


def values_of(
    options: Mapping[str, Any], source: Config, folder: Path
) -> Iterator[tuple[str, Key, Any]]:
    """Those that are not the default, for a file in `folder`.

    A value that the `source` took from the environment is written as it was there.
    """
    variables, in_database = source.variables("fit"), bool(options.get("database"))
    always = [name for name in _ALWAYS_WRITTEN if name != "model" or not options.get("preset")]

    def spelt(key: Key, item: Any) -> Any:
        written = variables.get((key.name, text := str(item)))
        if isinstance(item, int | float):
            return written or item
        if is_url(text):
            return _url(text, written, folder)
        if not key.names_a_file(text, Path(), in_database):
            return written or escaped(text)
        if written is None:
            return escaped(_path_from(folder, text))
        if Path(expanded(written, "")).expanduser().is_absolute():
            return written
        return _path_from(folder, source.folder / written)

    for name, key in KEYS["fit"].items():
        value = options.get(key.name, key.default)
        if key.name in _NEVER_WRITTEN or value in (None, (), []):
            continue
        if value != key.default or key.name in always:
            items = [spelt(key, x) for x in (value if isinstance(value, list | tuple) else [value])]
            yield name, key, items if len(items) > 1 or key.holds_pairs else items[0]


def of_other_commands(source: Config, folder: Path) -> dict[str, Any]:
    """The keys that `fit` lacks, and then the other commands' sections, for a file in `folder`.

    Nothing is read from the environment, since a fit does not need those variables to be set.
    """
    written = source.document

    def moved(key: Key, item: Any, in_database: bool) -> Any:
        if isinstance(item, list):
            return [moved(key, each, in_database) for each in item]
        if not isinstance(item, str):
            return item
        if is_url(item):
            if not isinstance(file := address_of(item), Path):
                return without_password(item)
            return f"{item.partition(':')[0]}:///{located(str(file))}"
        return located(item) if key.names_a_file(item, source.folder, in_database) else item

    def located(path: str) -> str:
        return path if path.startswith(("${", "~")) else _path_from(folder, source.folder / path)

    def carried(values: Mapping[str, Any], keys: Mapping[str, Key]) -> dict[str, Any]:
        in_database = "database" in {*written, *values}
        return {k: moved(keys[k], value, in_database) for k, value in values.items() if k in keys}

    top = carried(written, {k: key for k, key in ANY_KEY.items() if k not in KEYS["fit"]})
    return top | {k: carried(written[k], KEYS[k]) for k in written if k in KEYS and k != "fit"}


def _url(text: str, written: str | None, folder: Path) -> str:
    if isinstance(file := address_of(text), Path):
        return f"{text.partition(':')[0]}:///{escaped(_path_from(folder, file))}"
    # What was `written` stays, unless it may hold the password itself.
    shown = without_password(text)
    return written if written and (shown == text or not is_url(written)) else shown


def _path_from(folder: Path, given: str | Path) -> str:
    """Relative, so that a project can be moved, unless the two have only the root in common."""
    path = Path(given).expanduser().absolute()
    # A link keeps its own name, which may be a table's, and may point elsewhere tomorrow.
    if path.name == ".." or path.resolve() == folder:
        path = path.resolve()
    elif ".." in path.parts:
        path = path.parent.resolve() / path.name
    if path.parts[:2] != folder.parts[:2]:
        return path.as_posix()
    return Path(os.path.relpath(path, folder)).as_posix()
