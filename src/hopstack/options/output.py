"""The options that say which predictions are written, with what, and where."""

from dataclasses import dataclass

from hopstack.options.declare import section
from hopstack.runtime.messages import InputError, unknown_name

ROWS, IF_EXISTS = ("all", "new"), ("fail", "append", "replace")

_output = section("Output")


@dataclass(frozen=True)
class RowOptions:
    rows: str = _output(
        "all", "WHICH", "Which rows to write: all, or new (only those with no label)."
    )
    reasons: int = _output(0, "N", "Add each row's N strongest reasons.", int, least=0)

    def __post_init__(self) -> None:
        if self.rows not in ROWS:
            raise unknown_name("value of `rows` called", self.rows, ROWS)
        if not hasattr(self.reasons, "__index__") or self.reasons < 0:
            raise InputError(f"`reasons` takes a whole number, and not {self.reasons!r}.")


@dataclass(frozen=True)
class TableOptions:
    table: str | None = _output(None, "NAME", "If `out` is a database, the table to write.")
    if_exists: str = _output(
        "fail", "ACTION", "What to do if hopstack wrote that table before: fail, append or replace."
    )

    def __post_init__(self) -> None:
        if self.if_exists not in IF_EXISTS:
            raise unknown_name("value of `if_exists` called", self.if_exists, IF_EXISTS)
