"""Writing a config file: a run's options, with what was guessed made explicit."""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit

from hopstack.graph.data import Data
from hopstack.graph.labels import is_task_unclear
from hopstack.graph.leaks.check import Leaks
from hopstack.graph.written_types import places_of
from hopstack.options.config import NO_CONFIG, Config
from hopstack.options.config.config import ROLES, parsed_file
from hopstack.options.config.keys import Key, escaped, expanded, keys_by_command
from hopstack.runtime.messages import InputError, Note, gist, note, spelling
from hopstack.runtime.store.writing import check_output, whole_file
from hopstack.runtime.urls import address_of, is_url, without_password
from hopstack.schema.guesses import Guess
from hopstack.schema.table import COLUMN_TYPES

CONFIG_FILE = "config.toml"

_HEAD = """\
# Repeat this job with: hopstack fit `config={name!r}`{out}
# Keys are the names of flags, and flags override them. Paths start from this file's folder.
"""
_CHECKSUM = "# Checksum, by which hopstack knows that you have edited this file: {:08x}\n"
# These are about one run, and not about the job.
_UNSAID = ("config", "resume", "as_json", "quiet")
_ALWAYS_SAID = ("model", "effort", "random_state")
# The guesses that a key settles. Any other is listed.
_KEYED = (
    *(Guess.IDS, Guess.ENDS, Guess.WEIGHTS, Guess.SMILES, Guess.SPLIT, Guess.TABLE, Guess.KEY),
    *(Guess.LABELS, Guess.NUMBERS, Guess.NUMBERED_CLASSES, Guess.NUMBERS_AND_WORDS),
    *(Guess.TIMES, Guess.SHORT_YEARS, Guess.ONLY_DATES),
)
_TYPE_OF_ENCODING = {"boolean": "category", "code": "category"}
# A table with more columns of numbers than this does not list them.
_MOST_NUMBERS = 200


@dataclass(frozen=True)
class Job:
    """What a command was told and what it found.

    Attributes:
        options: By keyword, whether they came as flags or from a config file.
        columns: How each was encoded, as in summary.json.
    """

    options: Mapping[str, Any]
    data: Data
    leaks: Leaks
    columns: Sequence[Mapping[str, Any]]
    notes: Sequence[Note]

    @cached_property
    def source(self) -> Config:
        """The file that the command was given."""
        return Config.load(given) if (given := self.options.get("config")) else NO_CONFIG

    def save(self, path: Path) -> None:
        """A file that is there is first set aside, unless it is as hopstack wrote it."""
        document = self._document(path.resolve().parent)
        head = _HEAD.format(name=path.name, out=" `out='results'`" * ("out" not in document))
        text = spelling.get()(head) + tomlkit.dumps(document)
        if path.is_file() and _is_edited(path):
            names = (f"{path.stem}.edited{f'-{k}' * (k > 1)}{path.suffix}" for k in count(1))
            kept = path.rename(next(p for p in map(path.with_name, names) if not p.exists()))
            note("warning", f"{path} held edits of yours, so it was kept as {kept}.")
        body = f"{text}\n".encode(errors="backslashreplace")
        with whole_file(path) as temporary:
            temporary.write_bytes(body + _CHECKSUM.format(zlib.crc32(body)).encode())

    def save_among_results(self, out: Path) -> None:
        """The file that is being run is the user's, and gains only the leaks that are new."""
        path = out / CONFIG_FILE
        if not (path.is_file() and path.samefile(self.source.path)):
            self.save(path)
        elif new := [name for name in self._leaks() if name not in self.source.leaks]:
            document = parsed_file(path)
            settled = document.setdefault("settled", tomlkit.table())
            if not isinstance(settled.get("leaks"), list):
                settled["leaks"] = _listing(self.source.leaks)
            settled["leaks"].extend(map(escaped, new))
            with whole_file(path) as temporary:
                temporary.write_bytes(tomlkit.dumps(document).encode())

    def _document(self, folder: Path) -> tomlkit.TOMLDocument:
        document, title = tomlkit.document(), None
        own = tomlkit.table()
        for name, key, value in self._values(folder):
            # Other commands have these keys too, and would overwrite the fit's files.
            if key.is_path and key.option.section == "Output":
                own[name] = value
                continue
            if title != (title := key.option.section or "Output"):
                document.add(tomlkit.nl()).add(tomlkit.comment(title))
            document[name] = value
        if own:
            document["fit"] = own
        if tables := dict(self._sections()):
            document["tables"] = tables
        if settled := self._settled():
            document["settled"] = settled
        return document

    def _values(self, folder: Path) -> Iterator[tuple[str, Key, Any]]:
        # `inspect` lacks the options of the model, and a file that it was given may have them.
        lacked = self.source.options("fit", self.options)
        options = {**lacked, **self.options, **self._guessed(), "key": None}
        if any(section.get("time") for _, section in self._sections()):
            options["time"] = None
        always = [k for k in _ALWAYS_SAID if k != "model" or not options.get("preset")]
        variables = self.source.variables("fit")
        keys = keys_by_command()["fit"]
        sections = [*dict.fromkeys(key.option.section for key in keys.values())]
        last = {"Output": len(sections), "": len(sections)}

        def order(name: str) -> int:
            return last.get(section := keys[name].option.section, sections.index(section))

        for name in sorted(keys, key=order):
            key = keys[name]
            value = options.get(key.name, key.default)
            if key.name in _UNSAID or value in (None, (), []):
                continue
            if value != key.default or key.name in always:
                items = [*value] if isinstance(value, list | tuple) else [value]
                items = [self._spelt(key, item, folder, variables) for item in items]
                yield name, key, items if len(items) > 1 or key.holds_pairs else items[0]

    def _spelt(
        self, key: Key, item: Any, folder: Path, variables: Mapping[tuple[str, str], str]
    ) -> Any:
        written = variables.get((key.name, text := str(item)))
        if isinstance(item, int | float):
            return written or item
        if is_url(text):
            if isinstance(file := address_of(text), Path):
                return f"{text.partition(':')[0]}:///{escaped(_path_from(folder, str(file)))}"
            # The file's own spelling stays, unless it holds the password itself.
            shown = without_password(text)
            return written if written and (shown == text or not is_url(written)) else shown
        if not key.names_a_file(text, Path(), self.data.schema.table is not None):
            return written or escaped(text)
        if written is None:
            return escaped(_path_from(folder, text))
        if Path(expanded(written, "")).expanduser().is_absolute():
            return written
        return _path_from(folder, str(self.source.folder / written))

    def _guessed(self) -> dict[str, Any]:
        """The options that say what was guessed of the whole job."""
        data, schema, found = self.data, self.data.schema, dict[str, Any]()
        if self.options.get("dataset"):
            return found
        if self._said(Guess.LABELS):
            found["label"] = schema.labels
        if self._said(Guess.ENCODING):
            found["encoding"] = "cp1252"
        if data.labels is not None and not self.options.get("positives"):
            # `inspect` reads on where `fit` would ask, and the file must not answer for the user.
            found |= {} if is_task_unclear(data.labels) else {"task": data.labels.target.read_as}
            if (separator := data.labels.target.splits_cells_at) and len(schema.labels) == 1:
                found["label_separator"] = separator
        if schema.table is not None:
            found["nodes"] = schema.table
        return found | {"directed": data.dataset.directed}

    def _sections(self) -> Iterator[tuple[str, dict[str, Any]]]:
        schema, types = self.data.schema, self._types()
        ends = [side for key in schema.foreign_keys for side in key.rpartition("=")[::2]]
        formats = [re.split("=(?=.*%)", text, maxsplit=1) for text in schema.options.time]
        for place, name in self.data.origin.tables.items():
            table, section = schema.tables[place], dict[str, Any]()
            if place.startswith("table "):
                if name != schema.table and not any(side.startswith(f"{name}.") for side in ends):
                    continue
                section["id"] = _one_or_several(schema.primary_keys.get(name, [""]))
            elif "id" in table.roles:
                section["id"] = table.roles["id"] or ""
            for role in ROLES:
                if column := table.roles.get(role.replace("-", "_")):
                    section.setdefault(role, column)
            dates = {k: each for k, each in table.columns.items() if each.kind == "date"}
            # A format that the user gave also says whether its dates stand for days or months.
            told = [k for k, each in dates.items() if each.unit and _is_told(each.format, formats)]
            times = [f"{k}={v.format}" if k in told else k for k, v in dates.items() if v.unit]
            more = {
                "time": _one_or_several(times),
                "keys": dict(self._keys_of(name)) if place.startswith("table ") else {},
                "types": types[place],
                "formats": {k: v.format for k, v in dates.items() if v.format and k not in told},
            }
            if section := section | {k: value for k, value in more.items() if value}:
                yield name, _escaped_throughout(section)

    def _keys_of(self, name: str) -> Iterator[tuple[str, str]]:
        columns = self.data.schema.tables[f"table {name.casefold()}"].names
        for key in self.data.schema.foreign_keys:
            own, _, target = key.rpartition("=")
            rest = own.removeprefix(f"{name}.")
            if rest != own and (rest in columns or set(rest.split(",")) & set(columns)):
                yield rest, target

    def _types(self) -> dict[str, dict[str, str]]:
        """By place. A column that is left out, or was encoded in two ways, has none."""
        data, encoded = self.data, defaultdict(set)
        for row in self.columns:
            encoded[row["column"]].add(_TYPE_OF_ENCODING.get(row["type"], row["type"]))
        found: dict[tuple[str, str], set[str]] = defaultdict(set)
        for name, table in (*data.dataset.tables, ("labels", data.task.table)):
            own = table is data.dataset.nodes or table is data.task.table
            for column, place in places_of(data, name, table).items():
                if table.column_types.get(column) not in COLUMN_TYPES:
                    kinds = encoded[f"{name}.{column}"] | (encoded[column] if own else set())
                    found[place, column] |= kinds or {"unused"}
        types: dict[str, dict[str, str]] = defaultdict(dict)
        for place, section in data.config.tables.items():
            types[place] |= section.types
        for (place, column), kinds in found.items():
            if len(kinds) == 1 and kinds <= set(COLUMN_TYPES):
                types[place].setdefault(column, *kinds)
        for place, each in types.items():
            if [*each.values()].count("number") > _MOST_NUMBERS:
                types[place] = {column: kind for column, kind in each.items() if kind != "number"}
        return types

    def _settled(self) -> Any:
        keyed = [g for g in _KEYED if g is not Guess.IDS or not self.options.get("positives")]
        said = [
            gist(each.text, self.options.values())
            for each in self.notes
            if each.kind == "guessed" and not any(_says(each, guess) for guess in keyed)
        ]
        settled = tomlkit.table()
        if self.data.schema.table is not None:
            settled.add(tomlkit.comment("Only the keys above link the tables.")).add("keys", True)
        if leaks := dict.fromkeys([*self.source.leaks, *self._leaks()]):
            settled.add(tomlkit.comment("These gave the label away, and stay out."))
            settled.add("leaks", _listing(leaks))
        if guesses := dict.fromkeys([*self.source.guesses, *said]):
            settled.add(
                tomlkit.comment("These follow the data, and are said again if they change.")
            )
            settled.add("guesses", _listing(guesses))
        return settled

    def _leaks(self) -> list[str]:
        return [source.name or source.table for source in self.leaks.left_out]

    def _said(self, guess: Guess) -> bool:
        return any(_says(each, guess) for each in self.notes)


def check_config_file(path: Path, inputs: Sequence[Path]) -> None:
    try:
        check_output([path], inputs)
    except InputError as error:
        raise InputError(str(error).replace("`out`", "`save_config`")) from error


def _path_from(folder: Path, text: str) -> str:
    """Relative, so that a project can be moved, unless the two have only the root in common."""
    given = Path(text).expanduser().absolute()
    # A link keeps its own name, which may be a table's, and may point elsewhere tomorrow.
    path = given.resolve() if given.name == ".." or given.resolve() == folder else given
    path = path.parent.resolve() / path.name if ".." in path.parts else path
    if path.parts[:2] != folder.parts[:2]:
        return path.as_posix()
    return Path(os.path.relpath(path, folder)).as_posix()


def _says(said: Note, guess: Guess) -> bool:
    """However its options are spelt."""
    parts = re.split(r"`[^`]*`|\{[^}]*\}", guess.value)
    return bool(re.fullmatch(".*".join(map(re.escape, parts)), said.text))


def _is_told(form: str | None, times: Sequence[Sequence[str]]) -> bool:
    return any(form in each[1:] for each in times)


def _one_or_several(names: Sequence[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else [*names]


def _escaped_throughout(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _escaped_throughout(each) for name, each in value.items()}
    return escaped(value) if isinstance(value, str) else [*map(escaped, value)]


def _listing(texts: Iterable[str]) -> Any:
    listing = tomlkit.array()
    listing.extend(map(escaped, texts))
    return listing.multiline(True)


def _is_edited(path: Path) -> bool:
    *lines, last = path.read_bytes().splitlines(keepends=True) or [b""]
    return last != _CHECKSUM.format(zlib.crc32(b"".join(lines))).encode()
