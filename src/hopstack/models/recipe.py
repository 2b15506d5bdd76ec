"""What the table of models says about each model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from hopstack.features.inputs import Inputs
from hopstack.graph.entities import Level
from hopstack.models.model import Fitted
from hopstack.models.training.device import asks_for_gpu
from hopstack.models.training.run import Effort, Run
from hopstack.runtime.messages import note

Settings = Mapping[str, Any]

# In the work folder, other values would have a node read more than its own row of the hop stack.
_KRYLOV = {"depth": 1, "propagate_output": False}
# Or would change the stack with each step, or need the rows of unlabelled nodes.
_KRYLOV_TRAINING = {"fan_out": 0, "input_dropout": 0, "node_dropout": 0, "consistency": 0}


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
    level: Level = "nodes"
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
        advice = (
            " The models auto and fb-snowball use the directions."
            if inputs.entities.share_ids
            else ""
        )
        note("warning", f"The model {model} ignores the direction of edges.{advice}")


def obstacle_of(model: str, settings: Settings, fitted: bool = False) -> str | None:
    """Why this model cannot go through the work folder, and the remedy."""
    if model == "krylov":
        needed = _KRYLOV if fitted else _KRYLOV | _KRYLOV_TRAINING
        wrong = [key for key, value in needed.items() if settings[key] != value]
    elif model == "fb-sage":
        wrong = [key for key in ("batch_size", "fan_out") if not (fitted or settings[key])]
    else:
        return _refusal(model)
    return _refusal(f"{model} with {wrong[0]}={settings[wrong[0]]}") if wrong else None


def _refusal(name: str) -> str:
    return (
        f"The model {name} needs more memory than the budget, and cannot work from disk. Raise "
        "`memory`, or use a model that can: auto, or krylov or fb-sage with their default "
        "settings."
    )
