"""What the table of models says about each model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from hopstack.messages import note
from hopstack.training.problem import Fitted, Inputs, Predictor, Run, State, Supervision

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Range:
    """An interval to search. It holds whole numbers if both ends are."""

    low: float
    high: float
    log: bool = False


Space = dict[str, Range | tuple[Any, ...]]


@dataclass(frozen=True, kw_only=True)
class Model:
    """One row of the table.

    Attributes:
        fit: Trains the model, given a value for every key of `defaults`.
        restore: Rebuilds a trained model from its `state()`, on a device.
        defaults: Every setting that the model accepts.
        space: What `tune` searches: a range or a tuple of choices for some of the settings.
    """

    name: str
    task: Literal["nodes", "graphs"] = "nodes"
    fit: Callable[[Inputs, Supervision, Settings, Run], Fitted]
    restore: Callable[[State, str], Predictor]
    defaults: Settings
    space: Space = field(default_factory=dict)


def warn_of_lost_direction(inputs: Inputs, model: str) -> None:
    if inputs.directed:
        advice = " auto and fb-snowball keep them apart." if inputs.offsets is None else ""
        note("warning", f"{model} reads each edge in both directions.{advice}")
