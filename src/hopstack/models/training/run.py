"""How to carry out a fit."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from hopstack.runtime.parallel.workers import HERE, Workers
from hopstack.runtime.progress import Callback, no_progress
from hopstack.validation.splitter import BY_ROW, Splitter

Effort = Literal["quick", "standard", "thorough"]


@dataclass(frozen=True, kw_only=True)
class Run:
    """What is the same for every model of one fit.

    Attributes:
        device: As the user named it. "auto" is settled when a network needs it, which takes torch.
        metric: The name of the score that choices are made by.
        folds: How labels are held out, for those choices and for the estimate.
        workers: Who may take a share of the work.
        on_epoch: Called with each epoch and its validation score. It may raise to end the fit.
        checkpoints: A folder where long training keeps its state.
        resume: Whether to go on from what is in that folder.
        in_trial: Whether the model is only to be compared with others, and then thrown away.
    """

    seed: int = 0
    device: str = "cpu"
    effort: Effort = "standard"
    metric: str = "accuracy"
    folds: Splitter = BY_ROW
    workers: Workers = HERE
    progress: Callback = no_progress
    on_epoch: Callable[[int, float], None] | None = None
    checkpoints: Path | None = None
    resume: bool = False
    in_trial: bool = False

    def __getstate__(self) -> dict[str, Any]:
        """A copy that is sent to a worker leaves behind what belongs to this process."""
        return vars(self) | {"progress": no_progress, "on_epoch": None, "checkpoints": None}
