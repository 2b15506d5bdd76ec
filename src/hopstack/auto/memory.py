"""The training labels, kept by id so that they can be found again in a graph that has changed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from hopstack.features.by_id import find_ids
from hopstack.training.problem import Examples, Inputs, State


@dataclass(frozen=True, eq=False)
class Memory:
    """Labelled ids with their targets."""

    ids: pl.Series
    targets: np.ndarray

    @classmethod
    def of(cls, inputs: Inputs, labels: Examples) -> Self:
        return cls(inputs.ids.gather(labels.rows), labels.targets)

    def labels_in(self, inputs: Inputs) -> Examples:
        """The labels of the nodes that this graph shares with the training graph."""
        rows = find_ids(self.ids, inputs.ids)
        present = np.flatnonzero((rows >= 0) & inputs.same_nodes)
        return Examples(rows[present], self.targets[present])

    def state(self) -> State:
        return dict(vars(self))
