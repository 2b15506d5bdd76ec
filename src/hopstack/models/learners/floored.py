"""A named network as a candidate."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted, Which, Wrapper
from hopstack.models.table import MODELS
from hopstack.models.training.run import Run
from hopstack.runtime.store.codec import stored

_FLOOR = 1e-4


@stored("floored")
@dataclass(frozen=True, eq=False)
class Floored(Wrapper):
    """A model whose outputs are kept off zero, so that it rules nothing out for the ensemble."""

    floor: float

    @classmethod
    def fit(cls, blocks: Blocks, run: Run, /, name: str, **settings: Any) -> Fitted:
        """The held-out labels play no part, so that the network's scores on them stay honest."""
        recipe = MODELS[name]
        # Stacking sees to rare classes, and wants probabilities that are not tilted already.
        settings = {**recipe.defaults, "class_weights": "none", **settings}
        return Fitted(cls(recipe.fit(blocks.knowing(blocks.known), run, **settings).model, _FLOOR))

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        return blocks.target.unlink(self.model.outputs(blocks)[rows], self.floor)

    def obstacle(self) -> str | None:
        return (
            "This ensemble holds a network that cannot work from disk. Raise `memory`, or fit "
            "auto again with this budget."
        )
