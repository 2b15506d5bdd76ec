"""Label propagation as a candidate."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hopstack.auto.scores import to_scores
from hopstack.auto.view import View


@dataclass(frozen=True, eq=False)
class Propagation:
    """The classes' shares of the label mass that diffuses to a node.

    Attributes:
        background: A little mass for each class and then their total, which every node gets. It
            decides where no label reaches, and tempers the answer where little does.
    """

    steps: int
    restart: float
    background: np.ndarray
    floor: float

    @classmethod
    def fit(cls, view: View, steps: int, restart: float) -> Self:
        truth = view.truth()
        shares = (truth.sum(axis=0) + 1 / view.num_classes) / (len(truth) + 1)
        mean_mass = len(truth) / view.inputs.num_rows
        return cls(steps, restart, 0.02 * mean_mass * np.append(shares, 1), 0.01 / view.num_classes)

    def scores(self, view: View, rows: np.ndarray | slice) -> np.ndarray:
        given = np.zeros((view.inputs.num_rows, view.num_classes + 1), np.float32)
        given[view.known.rows, :-1], given[view.known.rows, -1] = view.truth(), 1
        mass = view.hops.smooth(given, self.steps, self.restart)[rows] + self.background
        return to_scores(mass[:, :-1] / mass[:, -1:], view.multilabel, self.floor)
