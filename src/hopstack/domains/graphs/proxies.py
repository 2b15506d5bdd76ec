"""Proxy models for the costly blocks. They are scored like candidates, and never kept."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hopstack.domains.graphs.positions import positions_from
from hopstack.features.blocks import Blocks
from hopstack.models.learners.forest import Forest
from hopstack.models.learners.linear import regression
from hopstack.models.model import Fitted, Model, Which
from hopstack.models.selection.candidate import Candidate
from hopstack.models.selection.stacking import Prior
from hopstack.models.training.run import Run
from hopstack.runtime.store.rows import Tall, dense


@dataclass(frozen=True, eq=False)
class _RoughPositions(Model):
    """A regression on positions that were grown from half the labels, taught by the others."""

    positions: Tall
    weights: np.ndarray
    intercept: np.ndarray

    @classmethod
    def fit(cls, blocks: Blocks, run: Run) -> Fitted:
        shown, asked = map(blocks.known.take, run.folds.partition(blocks.known, 2, run.seed)[0])
        marks = blocks.knowing(shown).label_matrix(np.float32)[:, :-1]
        positions = positions_from(blocks.inputs, marks, run.seed)
        (weights,), intercept = regression([(positions[asked.rows], 1)], asked, 0.1)
        return Fitted(cls(positions, weights, intercept))

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        return dense(self.positions[rows]) @ self.weights + self.intercept


def proxy_models(prior: Prior) -> dict[str, Candidate]:
    """By the block that each stands for."""
    fits = {"positions": _RoughPositions.fit, "roles": partial(Forest.fit, reads=["sampled roles"])}
    return {
        block: Candidate(f"proxy model for {block}", fit, "graph only", prior)  # type: ignore[arg-type]
        for block, fit in fits.items()
    }
