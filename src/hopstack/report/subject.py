"""What a report is about."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hopstack.estimators.base import Classifier, Data
from hopstack.pipeline.supervision import supervise
from hopstack.targets.metrics import decide
from hopstack.training.problem import Examples, HeldOut, Inputs


@dataclass(frozen=True, eq=False)
class Subject:
    """A fitted model, the data that it was fitted on, its answers, and summary.json's content."""

    model: Classifier
    data: Data
    inputs: Inputs
    probabilities: np.ndarray
    summary: dict[str, Any]

    @property
    def multilabel(self) -> bool:
        return self.model.multilabel_

    @property
    def held_out(self) -> HeldOut | None:
        held_out = self.model._held_out
        return held_out if held_out and len(held_out.examples) else None

    @cached_property
    def names(self) -> list[str]:
        return [str(name) for name in self.model.classes_]

    @cached_property
    def answers(self) -> np.ndarray:
        return decide(self.probabilities, self.multilabel)

    @cached_property
    def train(self) -> Examples:
        return supervise(self.data)[1].train

    @cached_property
    def open_rows(self) -> np.ndarray:
        """The rows that the model was not trained on, or all if there are none, shuffled."""
        rows = np.random.default_rng(0).permutation(self.inputs.num_rows)
        untrained = rows[~np.isin(rows, self.train.rows)]
        return untrained if len(untrained) else rows

    @cached_property
    def unseen(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows, with probabilities that were made without their labels wherever that can be had."""
        if len(self.train) == self.inputs.num_rows and self.held_out:
            return self.held_out.examples.rows, self.held_out.probabilities
        rows = np.sort(self.open_rows)
        return rows, self.probabilities[rows]

    def id_of(self, row: int) -> str:
        return self.data.ids[int(row)]
