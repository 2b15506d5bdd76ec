"""A pipeline's drivers, and the reasons for its answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from hopstack.features.blocks import Blocks
from hopstack.features.measures import YES, Measure, Sample
from hopstack.graph.data import Data
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import muted_notes, note
from hopstack.runtime.progress import counted, show_stage
from hopstack.runtime.store.store import IN_MEMORY
from hopstack.schema.table import take_columns
from hopstack.targets.categorical import Categorical
from hopstack.targets.classes import lopsided
from hopstack.validation.drivers import Drivers

_MOST_ROWS, _ENOUGH_ROWS, _FEWEST_ROWS = 1500, 1000, 20
# Each batch of reasons passes over all the edges, so there are only ever a few.
_BATCH, _MOST_BATCHES = 100_000, 8
# What a model never reads is no driver of it, however well it goes with the answers.
_READS: dict[str, Callable[[Measure], bool]] = {
    "mlp": lambda measure: not measure.path,
    "label-propagation": lambda measure: measure.family in ("labels", "count"),
}


@dataclass(frozen=True, eq=False)
class Explainer:
    """A pipeline, and some data with its blocks."""

    pipeline: Pipeline
    data: Data
    blocks: Blocks
    space: Workspace

    def with_drivers(self) -> Pipeline:
        """The pipeline that was just fitted on this data. A failure here must not cost the fit."""
        pipeline, blocks, held = self.pipeline, self.blocks, self.pipeline.held_out
        rows = self._shuffled(np.setdiff1d(self._answered, blocks.known.rows))
        outputs = self._outputs[rows]
        if len(rows) < _ENOUGH_ROWS and held and pipeline.target.sampled:
            # The last folds' models are the most like the final one.
            more = np.flatnonzero(~np.isin(held.examples.rows, rows))[len(rows) - _MOST_ROWS :]
            order = self._shuffled(np.arange(len(rows) + len(more)))
            rows = np.append(rows, held.examples.rows[more])[order]
            outputs = np.vstack([outputs, held.outputs[more]])[order]
        show_stage("Measuring the drivers")
        try:
            found = self._fitted(rows, outputs) if len(rows) >= _FEWEST_ROWS else self.drivers
        except Exception as error:
            note("warning", f"The drivers could not be measured ({error!r}).")
            return pipeline
        return replace(pipeline, drivers=found)

    @cached_property
    def drivers(self) -> Drivers:
        """An older model file has none, so they are measured on the data at hand."""
        if self.pipeline.drivers is not None:
            return self.pipeline.drivers
        rows = self._shuffled(self._answered)
        return replace(self._fitted(rows, self._outputs[rows]), held_out=False)

    def reasons(self, count: int) -> pl.DataFrame:
        """For every entity. They are empty for those that are not asked about."""
        rows, places = self._answered, np.full(len(self.data.task), -1)
        places[rows] = np.arange(len(rows))
        batches = np.array_split(rows, min(len(rows) // _BATCH + 1, _MOST_BATCHES))
        each = counted(show_stage, "Finding reasons", batches, len(batches))
        found = pl.concat(self.drivers.reasons(*self._measured(some), count) for some in each)
        return take_columns(found, places)

    def of_row(self, row: int, label: str | None) -> list[dict[str, object]]:
        """All its reasons, as JSON values. `label` is the class that they are to be about."""
        drivers, (measures, answers) = self.drivers, self._measured(np.array([row]))
        if label is not None and label not in drivers.classes:  # The other of two.
            each = [replace(d, effects=-d.effects, usual=-d.usual) for d in drivers.each]
            drivers, answers = replace(drivers, each=each, classes=[label]), 1 - answers
        about = 0 if label is None else drivers.classes.index(label)
        return drivers.of_row(measures, answers, about)

    @cached_property
    def _classes(self) -> list[str]:
        return sought_classes(self.pipeline, self.blocks)

    @property
    def _outputs(self) -> np.ndarray:
        return self.pipeline.model.outputs(self.blocks)

    @property
    def _answered(self) -> np.ndarray:
        return np.flatnonzero(self.data.task.entities.answerable & self.data.task.asked)

    def _shuffled(self, rows: np.ndarray) -> np.ndarray:
        return np.random.default_rng(0).permutation(rows)[:_MOST_ROWS]

    def _answers(self, outputs: np.ndarray) -> np.ndarray:
        target = self.pipeline.target
        if isinstance(target, Categorical):
            return outputs[:, [target.names.index(name) for name in self._classes]]
        return target.explained(outputs, None).of(outputs)[:, None]

    def _fitted(self, rows: np.ndarray, outputs: np.ndarray) -> Drivers:
        answers = self._answers(outputs)
        return Drivers.fit(self._measures(rows, answers, None), answers, self._classes)

    def _measured(self, rows: np.ndarray) -> tuple[list[Measure], np.ndarray]:
        answers = self._answers(self._outputs[rows])
        return self._measures(rows, answers, self.drivers.wanted()), answers

    def _measures(
        self, rows: np.ndarray, answers: np.ndarray, wanted: dict[str, set[str]] | None
    ) -> list[Measure]:
        pipeline, data = self.pipeline, self.pipeline.leaks.removed_from(self.data)
        featurizers, dataset, task = pipeline.featurizers.featurizers, data.dataset, data.task
        setup = replace(self.space.setup(data), store=IN_MEMORY)
        blocks = self.blocks.knowing(pipeline.known.on(self.blocks.inputs, pipeline.target))
        positive = self._classes[0] if len(self._classes) == 1 else None
        with muted_notes():
            tables = {k: v for each in featurizers for k, v in each.watched(dataset, task).items()}
            sample = Sample(dataset, task, setup, blocks, rows, answers, positive, tables, wanted)
            found = (measure for each in featurizers for measure in each.measures(sample))
            return [*filter(_READS.get(pipeline.plan.model), found)]


def sought_classes(pipeline: Pipeline, blocks: Blocks) -> list[str]:
    """Of two, only one: the queue's, or a yes unless nearly all are, or else the rarer."""
    target, queue, known = pipeline.target, pipeline.plan.queue, blocks.known
    if pipeline.drivers is not None:
        return pipeline.drivers.classes
    if not isinstance(target, Categorical):
        return []
    if target.multilabel or len(target.names) != 2:
        return target.names
    shares = (known.matrix() if len(known) else pipeline.model.outputs(blocks)).mean(axis=0)
    sought = target.positions([*([queue.positive] if queue else ())]).tolist()
    sought += [k for k in (0, 1) if target.names[k].lower() in YES and not lopsided(shares)]
    return [target.names[(*sought, int(shares[1] <= shares[0]))[0]]]
