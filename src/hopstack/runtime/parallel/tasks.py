"""How a task's result, notes and refusal come back from a worker. It needs no Ray."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from hopstack.runtime.messages import InputError, Note, held_notes, note

Result = TypeVar("Result")


class WorkersLostError(InputError):
    """Ray tried again after its workers died, and gave up."""


@dataclass(frozen=True)
class Outcome(Generic[Result]):
    """What a worker sends back: its notes, and its result or its refusal."""

    notes: list[Note]
    result: Result | InputError

    def deliver(self) -> Result:
        """Say and do what the task would have, had it run here."""
        for said in self.notes:
            note(said.kind, said.text, said.count)
        if isinstance(self.result, InputError):
            raise self.result
        return self.result


def as_task(function: Callable[..., Result], *arguments: Any) -> Outcome[Result]:
    """Call a function on a worker, keeping what it has to tell the user for `Outcome.deliver`."""
    with held_notes() as notes:
        try:
            return Outcome(notes, function(*arguments))
        except InputError as refusal:
            return Outcome(notes, refusal)
