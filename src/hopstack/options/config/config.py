"""Reading a config file."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, Self

from hopstack.options.config.keys import ANY_KEY, KEYS, Key, expanded, has_variable
from hopstack.options.data import ColumnOptions
from hopstack.options.declare import flag_name
from hopstack.runtime.messages import InputError, cause_of, listed
from hopstack.runtime.urls import address_of, is_url

# The keys of a table's section that each name the column of a role.
ROLES = ("id", "source", "target", "weight", "other-kind", "smiles", "split-column")
_BY_COLUMN = ("keys", "types", "formats")
# The keys that a section [for-label.NAME] holds for that label alone.
OF_A_LABEL = ("task", "label-separator", "metric", "positive")
_SETTLED = ("keys", "leaks", "guesses")
# Values that are given join the file's, since losing those would bring back what it leaves out.
_JOINED = ("ignore", "type", "key", "settings")
# An option that is given, with another value than the file's, also sets these keys aside.
_DISPLACES = {
    "label": ("positives", "task", "label_separator"),
    "positives": ("label", "labels", "task", "label_separator"),
    "outcome": ("task", "metric", "positive"),
    "edges": ("graph",),
    "graph": ("edges",),
    "labels": ("graph_labels",),
    "graph_labels": ("labels",),
    "directed": ("undirected",),
    "undirected": ("directed",),
    "model": ("preset",),
    "preset": ("model",),
    "flag_top": ("flag_precision",),
    "flag_precision": ("flag_top",),
}
_MODEL_REMEMBERS = {"label", *(each.name for each in fields(ColumnOptions))} - {
    *("at", "encoding", "text_model")
}


@dataclass(frozen=True)
class TableConfig:
    """One table's section.

    Attributes:
        roles: The columns of each role. None at all says that no column has it.
        time: The columns that date its rows, each as COL or COL=FORMAT.
        keys: By column, the TABLE or TABLE.COL that it points to.
    """

    roles: dict[str, list[str]] = field(default_factory=dict)
    time: list[str] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)
    types: dict[str, str] = field(default_factory=dict)
    formats: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Config:
    """A file whose keys and types have been checked.

    Attributes:
        document: All of it, as it is written.
        keys_settled: Whether the tables have only the keys that it lists.
        leaks: The columns and links that an earlier fit left out, and that stay out.
        guesses: Those that have no key, and are not said again.
    """

    path: Path = Path()
    document: dict[str, Any] = field(default_factory=dict, repr=False)
    tables: dict[str, TableConfig] = field(default_factory=dict)
    keys_settled: bool = False
    leaks: Collection[str] = ()
    guesses: Collection[str] = ()

    @classmethod
    def load(cls, given: str | Path) -> Self:
        path = Path(given).expanduser()
        document = parsed_file(path).unwrap()
        _section(document, f"{path}", [*ANY_KEY, *KEYS, "for-label", "tables", "settled"])
        for name, value in document.items():
            if name in KEYS:
                _check_keys(value, f"[{name}] of {path}", KEYS[name])
            elif name in ANY_KEY:
                ANY_KEY[name].check(value, f"{name!r} in {path}")
        for name, value in _section(
            document.get("for-label", {}), f"[for-label] of {path}"
        ).items():
            _check_keys(value, f"[for-label.{name}] of {path}", {k: ANY_KEY[k] for k in OF_A_LABEL})
        tables = {
            name: _table(section, f"[tables.{name}] of {path}")
            for name, section in _section(document.get("tables", {}), f"[tables] of {path}").items()
        }
        place = f"[settled] of {path}"
        settled = _section(document.get("settled", {}), place, _SETTLED)
        if not isinstance(keys := settled.get("keys", False), bool):
            raise InputError(f"'keys' in {place} takes true or false.")
        leaks, guesses = (_texts(settled.get(k, []), f"{k!r} in {place}") for k in _SETTLED[1:])
        return cls(path, document, tables, keys, leaks, guesses)

    def __getstate__(self) -> dict[str, Any]:
        """Data keeps its config, and a pickle of it must not hold a URL's password."""
        return vars(self) | {"document": {}}

    def options(
        self, command: str, given: Mapping[str, Any], for_model: bool = False
    ) -> dict[str, Any]:
        """The file's values of a command's options, by keyword, but for those that are `given`."""
        written = dict(self._written(command, given.get("label")))
        aside = {*given} - {*_JOINED} | (_MODEL_REMEMBERS if for_model else set())
        for name in given.keys() & _DISPLACES.keys():
            values = given[name] if isinstance(given[name], list | tuple) else [given[name]]
            if not any(k.name == name and k.items(v) == [*values] for k, v in written.items()):
                aside.update(_DISPLACES[name])
        in_database = "database" in given or any(key.name == "database" for key in written)
        found: dict[str, Any] = {}
        for key, value in written.items():
            if key.name not in aside:
                items = [self._value(key, item, in_database) for item in key.items(value)]
                found[key.name] = items if key.option.repeats else items[0]
        if "time" not in aside:
            times = [f"{k}.{column}" for k, table in self.tables.items() for column in table.time]
            found["time"] = [*found.get("time", []), *times]
        if "out" in found and "out" not in self.document.get(command, {}):
            found = found if _writes_to(command, found["out"]) else found | {"out": []}
        return {name: value for name, value in found.items() if value != []}

    def variables(self, command: str) -> dict[tuple[str, str], str]:
        """How the values that come from the environment are written, by keyword and value."""
        found = {}
        for key, value in self._written(command):
            for item in key.items(value):
                if not (isinstance(item, str) and has_variable(item)):
                    continue
                with suppress(InputError):  # It is not set, so a flag has taken its place.
                    for text in (key.parsed(item, ""), self._value(key, item, False)):
                        found[key.name, str(text)] = item
        return found

    @property
    def folder(self) -> Path:
        return self.path.resolve().parent

    def _written(self, command: str, label: Any = None) -> Iterator[tuple[Key, Any]]:
        values = self.document | self.document.get(command, {})
        title = title_of(label or values.get("label", ""))
        values = self.document.get("for-label", {}).get(title, {}) | values
        return ((key, values[name]) for name, key in KEYS[command].items() if name in values)

    def _value(self, key: Key, item: Any, in_database: bool) -> Any:
        value = key.parsed(item, f"{flag_name(key.name)!r} in {self.path}")
        if not key.names_a_file(str(value), self.folder, in_database):
            return value
        if not is_url(value):
            return self._located(value)
        if isinstance(file := address_of(value), Path):
            return f"{value.partition(':')[0]}:///{self._located(str(file))}"
        return value

    def _located(self, text: str) -> str:
        """From the working folder if it is in there, since messages show it."""
        path, here = Path(os.path.normpath(self.folder / Path(text).expanduser())), Path.cwd()
        return str(path.relative_to(here) if path.is_relative_to(here) else path)


NO_CONFIG = Config()


def title_of(label: Any) -> str:
    """The NAME of [for-label.NAME], for one column or several."""
    return ",".join(map(str, label if isinstance(label, list | tuple) else [label]))


def parsed_file(path: Path) -> Any:
    """The document, with its comments and layout."""
    import tomlkit
    from bs4 import UnicodeDammit

    try:
        if not path.is_file():
            raise InputError(f"There is no file {path}. `config` takes a TOML file.")
        data = path.read_bytes()
        text = (
            data
            and UnicodeDammit(data, user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup
        )
        return tomlkit.parse(text or "")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except tomlkit.exceptions.TOMLKitError as error:
        raise InputError(
            f"{path} is not valid TOML: {cause_of(error).rstrip('.')}. Each key can appear only "
            'once, as in label = "topic". Text with a backslash goes in single quotes, as in '
            "'C:\\data'."
        ) from None


def _writes_to(command: str, out: str) -> bool:
    """Whether the `out` at the top of a file is this command's. A folder is only the fit's."""
    if command == "fit":
        return not is_url(out)
    is_file = bool(Path(out).suffix) and not Path(out).is_dir()
    return command in ("predict", "suggest") and (is_url(out) or is_file)


def _section(value: Any, place: str, known: Collection[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{place} must be a section with keys of its own, not a single value.")
    for name in (name for name in value if known is not None and name not in known):
        if place.startswith("[") and name in KEYS["fit"]:
            raise InputError(
                f"{name!r} does not belong in {place}. Move it above the first [section]."
            )
        # Swapped letters are the likelier slip: "lable" is as near to "table" as to "label".
        swapped = [key for key in known or () if sorted(key) == sorted(name)]
        nearest = swapped or get_close_matches(name, known or (), n=1, cutoff=0.5)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"It takes {listed(known or ())}."
        raise InputError(f"There is no key in {place} called {name!r}. {hint}")
    return value


def _check_keys(section: Any, place: str, known: Mapping[str, Key]) -> None:
    for name, value in _section(section, place, known).items():
        known[name].check(value, f"{name!r} in {place}")


def _texts(value: Any, place: str) -> list[str]:
    texts = value if isinstance(value, list) else [value]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{place} takes text in quotes.")
    return [expanded(text, place) for text in texts if text]


def _table(section: Any, place: str) -> TableConfig:
    _section(section, place, [*ROLES, "time", *_BY_COLUMN])
    if ("source" in section) != ("target" in section):
        raise InputError(f"{place} names one end of the edges. Give both 'source' and 'target'.")

    def by_column(name: str) -> dict[str, str]:
        within = place.replace("] of ", f".{name}] of ", 1)
        return {
            column: ",".join(_texts(value, f"{column!r} in {within}"))
            for column, value in _section(section.get(name, {}), within).items()
        }

    roles = {
        role.replace("-", "_"): _texts(section[role], f"{role!r} in {place}")
        for role in ROLES
        if role in section
    }
    time = _texts(section.get("time", []), f"'time' in {place}")
    return TableConfig(roles, time, *map(by_column, _BY_COLUMN))
