"""Any candidate, on the same graph without its edges' weights."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from hopstack.models.batched import summed_scores
from hopstack.models.model import Fitted, Model, Which
from hopstack.models.training.run import Run
from hopstack.runtime.store.codec import stored


@stored("unweighted")
@dataclass(frozen=True, eq=False)
class Unweighted(Model):
    """A model that reads `NodeBlocks.unweighted`."""

    model: Model

    @classmethod
    def fit(cls, blocks: Any, run: Run, /, fit: Callable[..., Fitted]) -> Fitted:
        return Fitted(cls(fit(blocks.unweighted, run).model))

    def scores(self, blocks: Any, rows: Which) -> np.ndarray:
        """As an ensemble of one, which takes the rows in batches."""
        no_offsets = np.zeros(blocks.target.width)
        return summed_scores(blocks.unweighted, [(1, self.model)], no_offsets, rows)
