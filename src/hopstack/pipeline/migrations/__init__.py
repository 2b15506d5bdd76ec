"""Brings what an older model file holds up to today's records. No step may ever be removed."""

from collections.abc import Callable
from typing import Any

from hopstack.pipeline.migrations import from_version_1, from_version_2

_STEPS: list[Callable[[Any], Any]] = [from_version_1.migrated, from_version_2.migrated]


def migrated(state: Any, version: int) -> Any:
    for step in _STEPS[version - 1 :]:
        state = step(state)
    state.fields["schema"].fields.setdefault("rules", [])  # It predates them all.
    return state
