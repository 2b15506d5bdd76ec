"""What hopstack tells its user: refusals, and notes on what it guessed or repaired."""

import difflib
import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal, SupportsInt

logger = logging.getLogger("hopstack")

NoteKind = Literal["guessed", "repaired", "warning", "hint"]


class InputError(ValueError):
    """Input that cannot be used. The message names the place, the cause and the remedy."""


@dataclass(frozen=True)
class Note:
    """One sentence for the user, and the number of rows, cells or nodes that it is about."""

    kind: NoteKind
    text: str
    count: int | None = None


class _Muted(list[Note]):
    """Takes every note for one that has been said already."""

    def __contains__(self, said: object) -> bool:
        return True


_collected: ContextVar[list[Note] | None] = ContextVar("collected", default=None)


def note(kind: NoteKind, text: str, count: int | None = None) -> None:
    """Say something on standard error, and only once within `collecting_notes`."""
    said, collected = Note(kind, text, count), _collected.get()
    if collected is not None and said in collected:
        return
    if collected is not None:
        collected.append(said)
    logger.warning("%s: %s", kind.capitalize(), text)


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
def muted_notes() -> Iterator[None]:
    """Drop the notes of a block whose input is our own, such as one fold of the user's data."""
    token = _collected.set(_Muted())
    try:
        yield
    finally:
        _collected.reset(token)


def unknown_name(what: str, name: str, valid: Iterable[str]) -> InputError:
    """The refusal of a name that is not among the valid ones.

    >>> print(unknown_name("setting", "widht", ["depth", "width"]))
    There is no setting 'widht'. Did you mean 'width'? The choices are: depth, width.
    """
    names = list(valid)
    by_folded = {choice.casefold(): choice for choice in names}
    nearest = difflib.get_close_matches(str(name).casefold(), by_folded, n=1, cutoff=0.4)
    hint = f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
    listed = ", ".join(names[:30]) + (", …" if len(names) > 30 else "")
    return InputError(f"There is no {what} {name!r}.{hint} The choices are: {listed}.")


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
