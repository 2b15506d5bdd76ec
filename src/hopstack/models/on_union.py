"""Any model of a plain graph, on a heterogeneous graph with all its types merged."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.model import Fitted, Which, Wrapper
from hopstack.models.training.run import Run
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Tall


@stored("on the union")
@dataclass(frozen=True, eq=False)
class OnUnion(Wrapper):
    """Only the predicted node type's rows, which come first, are kept."""

    @classmethod
    def fit(cls, blocks: Blocks, run: Run, /, on: Callable[..., Fitted], **settings: Any) -> Fitted:
        """`on` is that model's fit."""
        fitted = on(blocks.union, run, **settings)
        return replace(fitted, model=cls(fitted.model))

    def as_seen(self, blocks: Blocks) -> Blocks:
        return blocks.union

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        return self.model.scores(blocks.union, np.arange(blocks.inputs.num_rows)[rows])

    def embeddings(self, blocks: Blocks) -> Tall:
        return super().embeddings(blocks)[: blocks.inputs.num_rows]
