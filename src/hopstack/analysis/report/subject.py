"""What a report is about."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.features.inputs import Inputs
from hopstack.graph.data import Data
from hopstack.pipeline.pipeline import Pipeline
from hopstack.targets.examples import Examples
from hopstack.targets.target import Target
from hopstack.validation.held_out import HeldOut


@dataclass(frozen=True, eq=False)
class Subject:
    """A pipeline, the data that it was fitted on with its blocks, and summary.json's content."""

    pipeline: Pipeline
    data: Data
    blocks: Blocks
    summary: dict[str, Any]

    @property
    def inputs(self) -> Inputs:
        return self.blocks.inputs

    @property
    def train(self) -> Examples:
        return self.blocks.known

    @property
    def target(self) -> Target:
        return self.pipeline.target

    @property
    def outputs(self) -> np.ndarray:
        return self.pipeline.model.outputs(self.blocks)

    @property
    def held_out(self) -> HeldOut | None:
        held_out = self.pipeline.held_out
        return held_out if held_out and len(held_out.examples) else None

    @property
    def num_answers(self) -> int:
        return int(self._answered.sum())

    @cached_property
    def open_rows(self) -> np.ndarray:
        """The rows that the model was not trained on, or all if there are none, shuffled."""
        rows = np.random.default_rng(0).permutation(np.flatnonzero(self._answered))
        untrained = rows[~np.isin(rows, self.train.rows)]
        return untrained if len(untrained) else rows

    @cached_property
    def unseen(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows, with outputs that were made without their labels wherever that can be had."""
        if len(self.train) == self.num_answers and self.held_out:
            return self.held_out.examples.rows, self.held_out.outputs
        rows = np.sort(self.open_rows)
        return rows, self.outputs[rows]

    def id_of(self, row: int) -> str:
        dated, name = self.data.task.dated, self.data.ids[int(row)]
        return name if dated is None else f"{name} on {dated.written(dated.times[row])}"

    @property
    def _answered(self) -> np.ndarray:
        return self.data.task.entities.answerable & self.data.task.asked
