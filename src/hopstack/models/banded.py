"""A model of numbers, with the size of each row's likely error beside its answer."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.models.histogram_trees import Shape, histogram_forest
from hopstack.models.model import Fitted, Which, Wrapper
from hopstack.models.training.run import Run
from hopstack.models.trees import Trees, table_of
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix, row_cells

_FOLDS, _TREES, _FEWEST_LABELS = 3, 24, 60
_SHAPE = Shape(leaves=48, least_leaf=12, columns=0.7, rows=0.7, random_cuts=True)
# This part of the mean error is added to each size, so that no interval shrinks to nothing.
_FLOOR = 0.1


@stored("error sizes")
class ErrorSizes(Trees):
    """Trees on a row's answer and on some of its blocks."""


@stored("banded")
@dataclass(frozen=True, eq=False)
class Banded(Wrapper):
    """The sizes are the mean of what the forests in `judges` say, plus `floor`."""

    reads: list[str]
    judges: list[ErrorSizes]
    floor: float

    @classmethod
    def fit(cls, blocks: Blocks, run: Run, /, fitted: Fitted, **settings: Any) -> Fitted:
        """A held-out row's size comes from trees that never saw its error."""
        if not (held_out := fitted.held_out) or not len(held := held_out.examples):
            return fitted
        held_out = held_out.rival(held_out.outputs, run.metric)
        answers = held_out.outputs
        fitted = replace(fitted, target=held_out.examples.target, held_out=held_out)
        if len(held) < _FEWEST_LABELS:
            return fitted
        errors, reads = np.abs(answers - held.matrix()), blocks.overview()
        columns: list[Matrix] = [answers, *(blocks[name][held.rows] for name in reads)]
        table, kept = table_of(columns, errors)
        floor = max(_FLOOR * float(errors.mean()), 1e-6)
        forests, sizes = [], np.zeros(errors.shape)
        for seen, asked in held_out.folds().split(held, _FOLDS, run.seed):
            arrays = histogram_forest(
                table[seen], errors[seen], np.ones(len(seen)), run.seed, _TREES, _SHAPE
            )
            forests.append(ErrorSizes(kept=kept, **arrays))
            sizes[asked] = floor + forests[-1].mean_vote([each[asked] for each in columns])
        held_out = replace(held_out, outputs=np.hstack([answers, sizes]))
        return replace(fitted, model=cls(fitted.model, reads, forests, floor), held_out=held_out)

    def scores(self, blocks: Blocks, rows: Which) -> np.ndarray:
        answers, read = self.model.outputs(blocks), [blocks[name] for name in self.reads]
        sizes = np.empty_like(answers)
        for part in blocks.store.spans(len(answers), row_cells(read)):
            columns = [answers[part], *(block[part] for block in read)]
            sizes[part] = np.mean([trees.mean_vote(columns) for trees in self.judges], axis=0)
        return np.hstack([answers, sizes + self.floor])[rows]
