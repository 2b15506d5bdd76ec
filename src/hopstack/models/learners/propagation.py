"""Label propagation as a candidate."""

from dataclasses import dataclass

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted, Model, Which
from hopstack.models.training.run import Run
from hopstack.runtime.store.codec import stored


@stored("propagation")
@dataclass(frozen=True, eq=False)
class Propagation(Model):
    """The classes' shares of the label mass that diffuses to a node.

    Attributes:
        background: A little mass for each class and then their total, which every node gets. It
            decides where no label reaches, and tempers the answer where little does.
    """

    steps: int
    restart: float
    background: np.ndarray
    floor: float
    reads_labels = True

    @classmethod
    def fit(cls, blocks: Blocks, run: Run, steps: int, restart: float) -> Fitted:
        truth = blocks.known.matrix()
        shares = (truth.sum(axis=0) + 1 / blocks.target.width) / (len(truth) + 1)
        mean_mass = len(truth) / blocks.inputs.num_rows
        background = 0.02 * mean_mass * np.append(shares, 1)
        return Fitted(cls(steps, restart, background, 0.01 / blocks.target.width))

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        spread = blocks.inputs.hops.smooth(
            blocks.label_matrix(np.float32), self.steps, self.restart
        )
        mass = spread[rows] + self.background
        return blocks.target.unlink(mass[:, :-1] / mass[:, -1:], self.floor)
