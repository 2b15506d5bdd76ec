"""What hopstack tells its user: refusals, and notes on what it guessed or repaired."""

import difflib
import logging
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import Any, Literal, SupportsInt

logger = logging.getLogger("hopstack")

NoteKind = Literal["guessed", "repaired", "warning", "hint", "made"]


class InputError(ValueError):
    """Input that cannot be used. The message names the place, the cause and the remedy."""

    def __init__(self, message: str = "") -> None:
        super().__init__(without_passwords(message))


class NobodyError(InputError):
    """There is no node to ask about. Of one part of large data, that is no fault."""


def without_passwords(text: str) -> str:
    """For a message that quotes a URL which was given in the wrong place, perhaps as a path.

    >>> without_passwords("There is no mysql:/ann:p@ss@db/shop?password=a&x=1.")
    'There is no mysql:/ann:…@db/shop?password=…&x=1.'
    """
    in_place = r"(\w:/{1,2}[^\s:/]*:)(?!\$\{)\S+(?=@)"
    as_parameter = r"([?&]\w*(?:password|passwd|pwd)=)(?!\$\{)[^\s&']+"
    return re.sub(f"{in_place}|{as_parameter}", r"\1\2…", text)


@dataclass(frozen=True)
class Note:
    """One sentence for the user, and the number of rows, cells or nodes that it is about.

    One that says what data was `left_out`, and why, goes on the report's first screen.
    """

    kind: NoteKind
    text: str
    count: int | None = None
    left_out: bool = False


class _Held(list[Note]):
    """Notes that are not said."""


_collected: ContextVar[list[Note] | None] = ContextVar("collected", default=None)


# A message names an option as Python takes it, in backticks: `task='regression'`, or `id` alone.
# Another interface sets this to put it in its own way.
spelling: ContextVar[Callable[[str], str]] = ContextVar("spelling", default=str)
_is_settled: ContextVar[Callable[[str], bool] | None] = ContextVar("is_settled", default=None)


def note(kind: NoteKind, text: str, count: int | None = None, left_out: bool = False) -> None:
    """Say something on standard error, and only once within `collecting_notes`."""
    text = spelling.get()(text)
    if (is_settled := _is_settled.get()) and is_settled(text):
        return
    said, collected = Note(kind, text, count, left_out), _collected.get()
    if collected is not None and said in collected:
        return
    if collected is not None:
        collected.append(said)
    if not isinstance(collected, _Held):
        logger.warning("%s: %s", kind.capitalize(), text)


note_left_out = partial(note, left_out=True)


def note_together(notes: Iterable[Note]) -> None:
    """Say once what was said of many chunks of a file, in other numbers each time."""
    alike: dict[str, list[Note]] = {}
    for each in notes:
        alike.setdefault(re.sub(r"\d[\d,]*|s\b", "", each.text), []).append(each)
    for first, *others in alike.values():
        more = sum(each.count or 0 for each in others)
        text = first.text + f" The same is true of {more:,} more, later in the file." * bool(more)
        note(first.kind, text, first.count and first.count + more, first.left_out)


@contextmanager
def collecting_notes() -> Iterator[list[Note]]:
    """Gather the notes of a block into a list. Nested blocks share the outer list."""
    outer = _collected.get()
    collected = [] if outer is None else outer
    token = _collected.set(collected)
    try:
        yield collected
    finally:
        _collected.reset(token)


@contextmanager
def held_notes() -> Iterator[list[Note]]:
    """Gather the notes of a block without saying them."""
    token = _collected.set(held := _Held())
    try:
        yield held
    finally:
        _collected.reset(token)


@contextmanager
def guesses_alone() -> Iterator[None]:
    """Drop the repairs of a block that reads the start of a file, which is then read in full."""
    with held_notes() as notes:
        yield
    for each in notes:
        if each.kind != "repaired":
            note(**vars(each))


@contextmanager
def muted_notes() -> Iterator[None]:
    """Drop the notes of a block whose input is our own, such as one fold of the user's data."""
    with held_notes():
        yield


@contextmanager
def settling(guesses: Collection[str], options: Iterable[Any]) -> Iterator[None]:
    """Drop the guesses of a block that have one of these gists."""

    def singular(text: str) -> str:
        return re.sub(r"s\b", "", text)

    settled, options = {*map(singular, guesses)}, [*options]
    token = _is_settled.set(lambda text: bool(settled) and singular(gist(text, options)) in settled)
    try:
        yield
    finally:
        _is_settled.reset(token)


def gist(text: str, options: Iterable[Any]) -> str:
    """A note's first sentence, less what changes with more rows or another working folder.

    `options` are the values that a command was given, and so include its paths.

    >>> gist("Hid 1,200 rows of my data/2024.csv, as of 2024-01-31. See.", [["my data/2024.csv"]])
    'Hid N rows of 2024.csv, as of DATE.'
    """
    items = (x for each in options for x in (each if isinstance(each, list | tuple) else [each]))
    paths = [PurePath(each) for each in items if isinstance(each, str | PurePath)]
    folders = {f"{each}{os.sep}" for path in paths for each in (path, path.parent)}
    for folder in sorted(folders, key=len, reverse=True):
        text = re.sub(rf"(?<!\S){re.escape(folder)}", "", text)
    first = re.split(r"(?<=\.) (?=[A-Z`-])", text, maxsplit=1)[0]
    figures = r"(?<=[ (])(?:(\d{4}-[-:. \d]*\d)|\d(?:[,.]?\d)*)(?=[,.)]*(?: |$))"
    return re.sub(figures, lambda found: "DATE" if found[1] else "N", first)


def unknown_name(what: str, name: str, valid: Iterable[str]) -> InputError:
    """The refusal of a name that is not among the valid ones.

    >>> print(unknown_name("setting", "widht", ["depth", "width"]))
    There is no setting 'widht'. Did you mean 'width'? The choices are: depth, width.
    >>> print(unknown_name("setting", "width", []))
    There is no setting 'width'. There are none to choose from.
    """
    names = list(valid)
    by_folded = {choice.casefold(): choice for choice in names}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded, n=1, cutoff=0.4)
    hint = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(names[:30]) + (", …" if len(names) > 30 else "")
    choices = f"The choices are: {listed}." if names else "There are none to choose from."
    return InputError(f"There is no {what} {name!r}.{hint} {choices}")


def cause_of(error: Exception) -> str:
    """The start of another library's message, to quote within one of ours."""
    return str(error).strip().partition("\n")[0][:160]


def counted(count: SupportsInt, noun: str) -> str:
    """A number and its noun.

    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"


def listed(names: Iterable[Any], last: str = "and") -> str:
    """The first few names, in quotes.

    >>> listed(["a", "b", "c"], "or")
    "'a', 'b' or 'c'"
    """
    shown = [repr(name) for name in names]
    if len(shown) > 8:
        shown[7:] = [f"{len(shown) - 7} more"]
    return f" {last} ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
