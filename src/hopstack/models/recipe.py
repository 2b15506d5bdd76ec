"""What the table of models says about each model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hopstack.features.inputs import Inputs
from hopstack.graph.units import Task
from hopstack.models.model import Fitted
from hopstack.models.training.device import asks_for_gpu
from hopstack.models.training.run import Effort, Run
from hopstack.runtime.messages import note

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Range:
    """An interval to search. It holds whole numbers if both ends are."""

    low: float
    high: float
    log: bool = False


Space = dict[str, Range | tuple[Any, ...]]


def _no_obstacle(settings: Settings) -> None:
    """Most models never ask where their blocks live."""


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """One row of the table.

    Attributes:
        fit: A `Model.fit`, which is given a value for every key of `defaults`.
        defaults: Every setting that the model accepts.
        space: What `tune` searches: a range or a tuple of choices for some of the settings.
        obstacle: Why a fit with some settings cannot go through the work folder, if it cannot.
        networks_at: The efforts at which most of a fit's work is in networks.
    """

    name: str
    task: Task = "nodes"
    fit: Callable[..., Fitted]
    defaults: Settings = field(default_factory=dict)
    space: Space = field(default_factory=dict)
    obstacle: Callable[[Settings], str | None] = _no_obstacle
    networks_at: tuple[Effort, ...] = ()

    def asks_for_gpu(self, run: Run) -> bool:
        """Whether a task that fits it does."""
        return run.effort in self.networks_at and asks_for_gpu(run.device, run.workers)


def warn_of_lost_direction(inputs: Inputs, model: str) -> None:
    if inputs.directed:
        advice = " auto and fb-snowball keep them apart." if inputs.units.share_ids else ""
        note("warning", f"{model} reads each edge in both directions.{advice}")
