"""The engine for dated rows and for labels from events. A request reads only its own part."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.domains.temporal.choice import NODE as OF_NODES
from hopstack.domains.temporal.featurizer import History
from hopstack.graph.assembly.given import Tables
from hopstack.graph.assembly.moment import end_of
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.labels import LabelHistory
from hopstack.graph.tables import NodeType
from hopstack.graph.task import Task
from hopstack.online.cells import Unusual
from hopstack.online.dated.index import Index, IndexedHistory
from hopstack.online.dated.intake import Intake
from hopstack.online.dated.log import Log
from hopstack.online.engine import Ask, Whole
from hopstack.online.source import Rows
from hopstack.options.declare import values_of
from hopstack.pipeline.domains import blocks_to_score
from hopstack.pipeline.explaining import Explainer
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import muted_notes
from hopstack.schema.roles import Roles
from hopstack.schema.times import ALWAYS, DAY, finest, unit_of
from hopstack.targets.examples import Examples


class Dated(Whole):
    @staticmethod
    def serves(pipeline: Pipeline) -> bool:
        """Not for a ranking, nor for rows to predict that have columns apart from their nodes'."""
        history, *others = pipeline.featurizers.featurizers
        is_plain = type(history) is History and not history.entity.encoder.encodings
        return is_plain and pipeline.target.sampled and not any(each.reads() for each in others)

    def __init__(
        self, pipeline: Pipeline, tables: Tables, roles: Roles, space: Workspace, data: Data | None
    ) -> None:
        super().__init__(pipeline, tables, roles, space, data)
        self.setup, entities = space.setup(self.data), self.data.task.dated
        history, *others = pipeline.featurizers.featurizers
        assert entities is not None
        assert isinstance(history, History)
        self.seen = pipeline.leaks.removed_from(self.data)
        with muted_notes():
            self.index = Index(history, self.seen, self.setup)
            self.intake = Intake(self.index, self.seen, self.sources, roles, self.setup)
        indexed = [IndexedHistory(**values_of(history, History), index=self.index), *others]
        self.indexed = replace(
            pipeline, featurizers=replace(pipeline.featurizers, featurizers=indexed)
        )
        self.nobody = replace(self.index.nobody, earlier=LabelHistory(), from_events=None)
        self.log = None
        if entities.from_events:
            self.log = Log(self.sources, self.index, *entities.from_events.source)
        self.end = entities.at
        if self.end == np.inf and not entities.own_rows:  # The table of labels has rows to predict.
            has_dates = self.data.dataset.period[1] > ALWAYS
            last = end_of(self.data.dataset, self.nobody, roles) if has_dates else ALWAYS
            self.end = entities.times.max(initial=last)
        self.step = 7 * DAY if entities.counted_in == "weeks" else DAY
        self.step = min(self.step, self.log.questions.calendar.grain if self.log else np.inf)

    def check(self) -> None:
        self.pipeline.blocks(self.data, self.space)

    def suits(self, at: float | None) -> bool:
        unit = str(
            self.data.schema.cutoff_unit if self.at is None else self.pipeline.schema.cutoff_unit
        )
        return self.sources.reads_alike(unit if at is None else finest(unit, unit_of([at])))

    def add(self, rows: Rows) -> None:
        with ExitStack() as undo:
            self._add(rows, undo)
            undo.pop_all()

    def predict(self, ask: Ask, rows: Rows) -> pl.DataFrame:
        if ask.reasons and self.pipeline.drivers is None:
            raise Unusual
        with ExitStack() as undo:
            if rows:
                self._add(rows, undo)
            return self._predict(ask)

    def _add(self, rows: Rows, undo: ExitStack) -> None:
        added = self.intake.add(rows, undo)
        if self.log:
            self.log.add(added, undo)

    def _predict(self, ask: Ask) -> pl.DataFrame:
        ids = self.index.ids[self.index.base.predicted]
        nodes, dataset = ids.require(ask.ids), self.index.dataset
        at_own_dates = self.nobody.own_rows and ask.at is None
        times = np.full(len(nodes), max(self.end, ask.end) if ask.at is None else ask.at)
        times = dataset.dates(dataset.predicted)[nodes] if at_own_dates else times
        entities = replace(self.nobody, nodes=nodes, times=times, at=times.min())
        entities = self.log.with_past(entities) if self.log else entities
        task = Task(entities, NodeType(pl.Series("id", [ids.texts[node] for node in nodes])))
        if ask.reasons or (self.index.history.node.has_waits and not at_own_dates):
            dataset = self._with_cells(dataset)
        pipeline, data = self.indexed, self.seen.changed(dataset=dataset, task=task)
        inputs = pipeline.featurizers.transform(dataset, task, self.setup)
        blocks = blocks_to_score(
            inputs, Examples.none(pipeline.target), pipeline.basis, self.space.device
        )
        table = self.table(data, pipeline.model.outputs_of(blocks, np.arange(len(nodes))), ask)
        if at_own_dates and any(given := [*map(self._given, nodes.tolist())]):
            kind = pipeline.target.text(blocks.known.values).dtype
            texts = pl.Series("given", given, pl.String).cast(kind, strict=False)
            table = table.with_columns(pipeline.target.native(texts))
        if not ask.reasons:
            return table
        return table.hstack(Explainer(pipeline, data, blocks, self.space).reasons(ask.reasons))

    def _given(self, node: int) -> str | None:
        labels = self.data.labels
        if labels is None or node >= len(labels) or not labels.known[node]:
            return self.intake.given.get(node)
        return labels.target.text(labels.values[[node]]).cast(pl.String)[0]

    def _with_cells(self, dataset: Dataset) -> Dataset:
        cells = {key: each.columns() for key, each in self.intake.encoders.items()}
        own = (
            cells.pop(OF_NODES).to_dict()
            | cells.get(("nodes", dataset.predicted), pl.DataFrame()).to_dict()
        )
        cells["nodes", dataset.predicted] = pl.DataFrame(own)
        nodes = {
            k: replace(v, columns=cells.get(("nodes", k), v.columns))
            for k, v in dataset.node_types.items()
        }
        edges = {k: replace(v, columns=cells["edges", k]) for k, v in dataset.edge_types.items()}
        return replace(dataset, node_types=nodes, edge_types=edges)
