"""`CrossValidation`: a splitter that suits the job, and what is made of the labels held out."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.graph.task import Task
from hopstack.validation.held_out import HeldOut
from hopstack.validation.splitter import Splitter


class Evidence(Protocol):
    """What some held-out labels say of the rows to predict."""

    def estimate(
        self, held_out: HeldOut, metric: str, outputs: Callable[[], np.ndarray]
    ) -> dict[str, Any]: ...

    def summary(self) -> dict[str, Any]: ...

    def pooled(self, held_out: HeldOut) -> HeldOut:
        """In the form in which all its rows can be scored together."""


@dataclass(frozen=True, eq=False)
class CrossValidation(ABC):
    """`folds` are for every choice of the fit, and for its estimate, which has no `spent` row."""

    folds: Splitter
    spent: np.ndarray | None = field(default=None, kw_only=True)

    @classmethod
    @abstractmethod
    def of(cls, blocks: Blocks, task: Task, plain: Splitter, seed: int) -> Self:
        """`plain` keeps apart what the task says must be, and may be made stricter."""

    @abstractmethod
    def serves(self, held_out: HeldOut) -> bool:
        """Whether labels that a model held out on its own make a fair estimate, without folds."""

    @abstractmethod
    def judged(
        self, held_out: HeldOut, outputs: Callable[[], np.ndarray]
    ) -> tuple[HeldOut, Evidence]:
        """With the groups and weights that make it stand for the job, and an account of that.

        Args:
            outputs: Gives the model's, for every row.
        """
