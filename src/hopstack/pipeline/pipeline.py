"""`Pipeline`: the way from a user's data to answers. It is what a model file holds."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from hopstack.domains.molecules.nearest import LabelledMolecules
from hopstack.features.blocks import Basis, Blocks
from hopstack.features.by_id import KnownLabels, keeps_ids
from hopstack.features.featurizer import FeatureUnion
from hopstack.graph.data import Data
from hopstack.graph.labels import Labels
from hopstack.graph.leaks.check import Leaks
from hopstack.models.model import Model
from hopstack.models.training.device import warn_of_idle_gpu
from hopstack.pipeline.budget import Job
from hopstack.pipeline.domains import blocks_to_score
from hopstack.pipeline.fitting import fit_and_estimate, prepared
from hopstack.pipeline.model_file import Saved
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.training_graph import TrainingGraph
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import collecting_notes, note
from hopstack.runtime.parallel.workers import HERE
from hopstack.runtime.store.codec import stored
from hopstack.schema.schema import Schema
from hopstack.schema.times import require_horizon, span_of
from hopstack.targets.examples import Examples
from hopstack.targets.target import Target
from hopstack.validation.drift import Sketch
from hopstack.validation.drivers import Drivers
from hopstack.validation.held_out import HeldOut


@stored("pipeline")
@dataclass(frozen=True, eq=False, kw_only=True)
class Pipeline(Saved):
    """Data goes through `featurizers` to inputs, `basis` to blocks, and `model` to scores.

    Attributes:
        schema: How the training data was read, and so how later data is.
        graph: What the training graph was like.
        known: The training labels, for a model that reads them when it scores.
        held_out: What the model said of labels that it had not seen, if there were any.
        estimate: The score to expect, as JSON values.
        details, curves: As in `Fitted`.
        sketch: What the training data's columns and degrees were like. Older files have none.
        molecules: The labelled rows, if they are molecules.
        leaks: What was left out of the data, and what later rows must not lack.
        drivers: What the answers depend on. `Explainer` adds them. Older files have none.
    """

    plan: Plan
    target: Target
    schema: Schema
    featurizers: FeatureUnion
    graph: TrainingGraph
    basis: Basis
    known: KnownLabels
    model: Model
    held_out: HeldOut | None
    estimate: dict[str, Any] | None
    details: dict[str, Any]
    curves: dict[str, np.ndarray]
    sketch: Sketch | None = None
    molecules: LabelledMolecules | None = None
    leaks: Leaks = field(default_factory=Leaks)
    drivers: Drivers | None = None

    @classmethod
    def fit(
        cls,
        plan: Plan,
        data: Data,
        space: Workspace,
        checkpoints: Path | None = None,
        resume: bool = False,
    ) -> tuple[Self, Blocks]:
        """The pipeline, and the data's blocks, so that predicting need not make them again."""
        if data.parts is not None:  # A sample is fitted sooner here than it is sent.
            space = replace(space, workers=HERE)
        with collecting_notes():
            data = (leaks := Leaks.of(data)).removed_from(data)
            featurizers, blocks = plan.encode(data, space)
            blocks, run, validation = prepared(plan, data.task, blocks, space)
            run = replace(run, checkpoints=checkpoints, resume=resume)
            fitted, expected = fit_and_estimate(plan, blocks, run, validation)
        # A ranking leaves the known positives out, whatever its model reads.
        reads_labels = fitted.model.reads_labels or not blocks.target.sampled
        by_id = reads_labels or keeps_ids(blocks.basis)
        graph = TrainingGraph.of(data.dataset, blocks.inputs, by_id)
        pipeline = cls(
            plan=plan,
            target=fitted.target or blocks.target,
            schema=_for_scoring(data, blocks.target),
            featurizers=featurizers,
            graph=graph,
            basis=dict(blocks.basis),
            known=KnownLabels.of(blocks.inputs, blocks.known, reads_labels),
            model=fitted.model,
            held_out=fitted.held_out,
            estimate=expected,
            details=fitted.details,
            curves={name: np.array(curve) for name, curve in fitted.curves.items()},
            sketch=Sketch.of(featurizers, data.dataset, data.task),
            molecules=LabelledMolecules.of(data, blocks.labels),
            leaks=leaks.among(_columns_read(featurizers)),
        )
        return pipeline, blocks

    def columns_read(self) -> set[str]:
        return _columns_read(self.featurizers)

    def job(self) -> Job:
        return Job(self.plan.model, self.plan.settings, self.target.width, self.model.obstacle())

    def blocks(self, data: Data, space: Workspace) -> Blocks:
        """Any data with the same columns, as the model sees it. Its labels are not looked at."""
        if not self.model.has_network():
            warn_of_idle_gpu(space.device, "this model has none")
        self.leaks.require(data := self.leaks.removed_from(data))
        dataset, task = data.dataset, data.task
        self.graph.check_edges(dataset)
        if (
            task.dated is not None
            and data.labels is not None
            and span_of(self.schema.options.horizon or 0)
        ):
            require_horizon(data.schema.options.horizon)  # Or labels would be seen too early.
        inputs = self.graph.reconcile(self.featurizers.transform(dataset, task, space.setup(data)))
        if inputs.hetero is None and dataset.edge_types and task.dated is None:
            note(
                "warning",
                "The model was fitted on one node type and one edge type. It ignores other node "
                "types and negative edges, and treats all other edges as one type. Fit it again "
                "to use them.",
            )
        if self.sketch is not None:
            self.sketch.warn_of_drift(self.featurizers, dataset, task)
        known = self.known.on(inputs, self.target)
        blocks = blocks_to_score(inputs, known, self.basis, space.device)
        if self.plan.model == "auto":
            blocks.prepare(space.progress)
        return blocks

    def tested(self, labels: Labels, mask: np.ndarray, outputs: np.ndarray) -> HeldOut:
        """These rows' labels beside their outputs, in one form, for scoring."""
        given = labels.examples(mask)
        target, values, outputs = self.target.aligned(
            given.target, given.values, self.target.as_held_out(outputs[given.rows])
        )
        return HeldOut(
            Examples(target, given.rows, values), outputs, "the test labels", weights=given.weights
        )


def _columns_read(featurizers: FeatureUnion) -> set[str]:
    tables = (columns for each in featurizers.featurizers for columns in each.reads().values())
    return {name for columns in tables for name in columns}


def _for_scoring(data: Data, target: Target) -> Schema:
    """Labels and directions are read as they were learned, whatever later tables suggest."""
    schema = data.schema.with_options(
        task=target.read_as, label_separator=target.splits_cells_at, directed=data.dataset.directed
    )
    return schema if len(schema.labels) > 1 else replace(schema, labels=[target.name])
