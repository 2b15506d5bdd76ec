"""A job's config file, and saving it without the loss of a user's edits."""

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import tomlkit

from hopstack.graph.data import Data
from hopstack.graph.labels import is_task_unclear
from hopstack.graph.leaks.check import Leaks
from hopstack.options.config import NO_CONFIG, Config
from hopstack.options.config.config import OF_A_LABEL, parsed_file, title_of
from hopstack.options.config.keys import escaped
from hopstack.runtime.messages import Note, gist, note, spelling
from hopstack.runtime.store.writing import whole_file
from hopstack.schema.guesses import Guess
from hopstack.workflows.config.sections import Encodings, sections_of
from hopstack.workflows.config.values import of_other_commands, values_of

_HEAD = """\
# Repeat this job with: hopstack fit `config={name!r}`{out}
# Keys are the names of flags, and flags override them. Paths start from this file's folder.
"""
_CHECKSUM = "# This checksum tells hopstack whether you have edited the file: {:08x}\n"
# The guesses that a key settles. Any other is listed.
_KEYED = (
    *(Guess.IDS, Guess.ENDS, Guess.WEIGHTS, Guess.SMILES, Guess.SPLIT, Guess.TABLE, Guess.KEY),
    *(Guess.LABELS, Guess.NUMBERS, Guess.NUMBERED_CLASSES, Guess.NUMBERS_AND_WORDS),
    *(Guess.TIMES, Guess.SHORT_YEARS, Guess.ONLY_DATES, Guess.ENCODING),
)


@dataclass(frozen=True)
class Job:
    """What a command was told, and what it found.

    Attributes:
        options: By keyword, whether they came as flags or from a config file.
        columns: How each was encoded, as in summary.json.
    """

    options: Mapping[str, Any]
    data: Data
    leaks: Leaks
    columns: Encodings
    notes: Sequence[Note]

    @cached_property
    def source(self) -> Config:
        """The file that the command was given."""
        return Config.load(given) if (given := self.options.get("config")) else NO_CONFIG

    def save(self, path: Path) -> None:
        """A file that is there is first set aside, unless it is as hopstack wrote it."""
        document = self._document(path.resolve().parent)
        head = _HEAD.format(name=path.name, out=" `out='results'`" * ("out" not in document))
        body = f"{spelling.get()(head)}{tomlkit.dumps(document)}\n".encode(errors="replace")
        if path.is_file() and _is_edited(path):
            names = (f"{path.stem}.edited{f'-{k}' * (k > 1)}{path.suffix}" for k in count(1))
            kept = path.rename(next(p for p in map(path.with_name, names) if not p.exists()))
            note("warning", f"{path} held edits of yours, so it was kept as {kept}.")
        with whole_file(path) as temporary:
            temporary.write_bytes(body + _checksum_of(body))

    def save_among_results(self, out: Path) -> None:
        """The file that is being run is the user's, and gains only the leaks that are new."""
        path = out / "config.toml"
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
        tables = sections_of(self.data, self.columns)
        # `inspect` lacks the options of the model, and a file that it was given may have them.
        options = self.source.options("fit", self.options) | {**self.options, **self._guessed()}
        # What the sections say is not said twice, so that one edit is enough.
        options["key"] = None
        if any("time" in section for section in tables.values()):
            options["time"] = None
        by_title: dict[str, dict[str, Any]] = defaultdict(dict)
        values = [*values_of(options, self.source, folder)]
        label = next((title_of(value) for name, _, value in values if name == "label"), "")
        own, of_label = {}, {}
        for name, key, value in values:
            # Other commands have these keys too, and would overwrite the fit's files.
            if key.is_path and key.option.section == "Output":
                own[name] = value
            elif label and name in OF_A_LABEL:  # They must not outlast an edit of the label.
                of_label[name] = value
            else:
                by_title[key.option.section or "Output"][name] = value
        document = tomlkit.document()
        for title, keys in by_title.items():
            document.add(tomlkit.nl()).add(tomlkit.comment(title)).update(keys)
        document.update(of_other_commands(self.source, folder))
        sections: dict[str, Any] = {"for-label": of_label and {label: of_label}, "fit": own}
        sections |= {"tables": tables, "settled": self._settled()}
        document.update({name: section for name, section in sections.items() if section})
        return document

    def _guessed(self) -> dict[str, Any]:
        """The options that say what was guessed of the whole job."""
        data, schema, found = self.data, self.data.schema, dict[str, Any]()
        if self.options.get("dataset"):
            return found
        if self._said(Guess.LABELS):
            found["label"] = schema.labels
        if self._said(Guess.ENCODING):
            found["encoding"] = "cp1252"
        if data.labels is not None and not (self.options.get("positives") or schema.events):
            # `inspect` reads on where `fit` would ask, and the file must not answer for the user.
            if not is_task_unclear(data.labels):
                found["task"] = self.options.get("task") or data.labels.target.read_as
            if (separator := data.labels.target.splits_cells_at) and len(schema.labels) == 1:
                found["label_separator"] = separator
        if schema.table is not None and self.options.get("database"):
            found["nodes"] = schema.table
        return found | {"directed": data.dataset.directed}

    def _settled(self) -> Any:
        # A list of positives has no section to hold its column of ids.
        keyed = [g for g in _KEYED if g is not Guess.IDS or not self.options.get("positives")]
        said = [
            gist(each.text, self.options.values())
            for each in self.notes
            if each.kind == "guessed" or any(_says(each, guess) for guess in Guess)
            if not any(_says(each, guess) for guess in keyed)
        ]
        settled = tomlkit.table()

        def add(key: str, value: Any, meaning: str) -> None:
            if value:
                settled.add(tomlkit.comment(meaning)).add(key, value)

        add("keys", self.data.schema.table is not None, "Only the keys above link the tables.")
        leaks = _listing([*self.source.leaks, *self._leaks()])
        add("leaks", leaks, "These leak the label, so they are left out.")
        guesses = _listing([*self.source.guesses, *said])
        add(
            "guesses",
            guesses,
            "These guesses depend on the data. They are shown again only if they change.",
        )
        return settled

    def _leaks(self) -> list[str]:
        return [source.name or source.table for source in self.leaks.left_out]

    def _said(self, guess: Guess) -> bool:
        return any(_says(each, guess) for each in self.notes)


def _says(said: Note, guess: Guess) -> bool:
    """However its options are spelt."""
    parts = re.split(r"`[^`]*`|\{[^}]*\}", guess.value)
    return bool(re.fullmatch(".*".join(map(re.escape, parts)), said.text))


def _listing(texts: Iterable[str]) -> Any:
    listing = tomlkit.array()
    listing.extend(map(escaped, dict.fromkeys(texts)))
    return listing.multiline(True)


def _checksum_of(body: bytes) -> bytes:
    return _CHECKSUM.format(zlib.crc32(body)).encode()


def _is_edited(path: Path) -> bool:
    *lines, last = path.read_bytes().splitlines(keepends=True) or [b""]
    return last != _checksum_of(b"".join(lines))
