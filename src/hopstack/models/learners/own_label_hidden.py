"""A candidate that spreads labels, asked about a labelled row as it was about held-out ones."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted, Which, Wrapper
from hopstack.models.training.run import Run
from hopstack.runtime.store.codec import stored

_PARTS = 4


@stored("own label hidden")
@dataclass(frozen=True, eq=False)
class OwnLabelHidden(Wrapper):
    """Its stacking weight suits what arrives from other rows, and would magnify a row's own."""

    @classmethod
    def fit(cls, blocks: Blocks, run: Run, /, fit: Callable[..., Fitted]) -> Fitted:
        fitted = fit(blocks, run)
        return replace(fitted, model=cls(fitted.model))

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        known, asked = blocks.known, np.arange(blocks.inputs.num_rows)[rows]
        scores, parts = np.array(self.model.scores(blocks, asked)), np.arange(len(known)) % _PARTS
        for part in range(_PARTS if len(known) > 1 else 0):
            if (own := np.isin(asked, known.rows[parts == part])).any():
                others = blocks.knowing(known.take(np.flatnonzero(parts != part)))
                scores[own] = self.model.scores(others, asked[own])
        return scores
