"""Results on standard output, as aligned text or as JSON, and notes on standard error."""

import json
import logging
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from hopstack.options.commands import PrintOptions
from hopstack.runtime.messages import Note, collecting_notes, logger

# The second set changes the direction of a line, or breaks it.
_CONTROL = re.compile(
    r"[\x00-\x09\x0b-\x1f\x7f-\x9f]|[\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]"
)

Lines = Sequence[tuple[str, str]]


class OutputOptions(PrintOptions):
    @contextmanager
    def notes(self) -> Iterator[list[Note]]:
        """Say each note of a block once, and gather them all. Warnings show even when quiet."""
        handler = _NoteHandler(self.quiet)
        logger.addHandler(handler)
        try:
            with collecting_notes() as notes:
                yield notes
        finally:
            logger.removeHandler(handler)

    def show(self, result: Any, rows: Lines) -> None:
        """Print `result` under --json, and otherwise the rows: a heading and a text each."""
        if self.as_json:
            print(json.dumps(result, indent=2))
            return
        from rich.console import Console
        from rich.text import Text

        # Text objects, so that a label such as [red] is never read as markup.
        console, width = Console(soft_wrap=True), max(len(heading) for heading, _ in rows) + 2
        for heading, text in rows:
            console.print(Text.assemble((printable(heading).ljust(width), "bold"), printable(text)))


class _NoteHandler(logging.Handler):
    def __init__(self, quiet: bool) -> None:
        super().__init__()
        self.quiet = quiet

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if not self.quiet or text.startswith("Warning"):
            print(printable(text), file=sys.stderr)


def printable(text: str) -> str:
    r"""Spell out control characters, which a terminal would obey.

    >>> print(printable("a\x1b[2J"))
    a\x1b[2J
    """
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def percent(share: float) -> str:
    return f"{100 * share:.1f}%"
