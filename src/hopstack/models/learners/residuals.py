"""What other models got wrong of the labelled nodes, spread to their neighbours.

Linked nodes tend to be misjudged alike (Jia and Benson, 2020).
"""

from dataclasses import dataclass

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.features.by_id import KnownLabels
from hopstack.models.model import Fitted, Model, Which
from hopstack.models.training.run import Run
from hopstack.runtime.store.codec import stored
from hopstack.targets.examples import Examples

_STEPS = 12


@stored("residuals")
@dataclass(frozen=True, eq=False)
class Residuals(Model):
    """Each step keeps `carried` of what arrives, and puts the known residuals back."""

    known: KnownLabels
    carried: float
    reads_labels = True

    @classmethod
    def fit(cls, blocks: Blocks, run: Run, residuals: Examples, carried: float) -> Fitted:
        """`residuals` holds the errors of scores that were made without each row's label."""
        seen = residuals.take(np.isin(residuals.rows, blocks.known.rows))
        return Fitted(cls(KnownLabels.of(blocks.inputs, seen), carried))

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        known = self.known.on(blocks.inputs, blocks.target)
        known = known.take(np.isin(known.rows, blocks.known.rows))
        spread = np.zeros((blocks.inputs.num_rows, blocks.target.width), np.float32)
        for _ in range(_STEPS if len(known) else 0):
            spread[known.rows] = known.values
            spread = self.carried * blocks.inputs.hops.smooth(spread, 1, 0)
        return spread[rows]
