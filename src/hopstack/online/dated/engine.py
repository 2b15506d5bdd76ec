"""The engine for dated rows and for labels from events. A request reads only its own part."""

import time
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from hopstack.domains.temporal.choice import NODE as OF_NODES
from hopstack.domains.temporal.events import Events as Sorted
from hopstack.domains.temporal.featurizer import History
from hopstack.domains.temporal.point_in_time import Stream
from hopstack.graph.assembly.events.events import Events
from hopstack.graph.assembly.events.keyed import keys_from, table_of_events
from hopstack.graph.assembly.events.outcomes import NODE, Outcomes
from hopstack.graph.assembly.given import Tables
from hopstack.graph.assembly.moment import end_of
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import DatedNodes
from hopstack.graph.labels import LabelHistory
from hopstack.graph.tables import NodeType
from hopstack.graph.task import Task
from hopstack.online.cells import Unusual, as_id
from hopstack.online.dated.index import Index, IndexedHistory
from hopstack.online.dated.intake import Added, Intake
from hopstack.online.dated.timeline import Timeline
from hopstack.online.engine import Ask, Whole
from hopstack.online.sources import Rows, ids_in
from hopstack.pipeline.domains import blocks_to_score
from hopstack.pipeline.explaining import Explainer
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import muted_notes
from hopstack.schema.roles import Roles
from hopstack.schema.schema import TableSchema
from hopstack.schema.table import Table
from hopstack.schema.times import ALWAYS, DAY, TIME, finest, unit_of
from hopstack.targets.examples import Examples

_MOST_CHUNKS = 4


class Dated(Whole):
    """`now` is the date that a request is about unless it says: the end of the data."""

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
        fields = {
            name: getattr(history, name)
            for name in History.__dataclass_fields__
            if name != "of_nodes"
        }
        indexed = [IndexedHistory(**fields, index=self.index), *others]
        self.indexed = replace(
            pipeline, featurizers=replace(pipeline.featurizers, featurizers=indexed)
        )
        self.nobody = replace(self.index.nobody, earlier=LabelHistory(), from_events=None)
        self.log = entities.from_events and Log(self, *entities.from_events.source)
        self.now = (
            entities.at if entities.at < np.inf else end_of(self.data.dataset, entities, roles)
        )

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
        dating = (
            [added[self.log.place]]
            if self.log and self.log.place in added
            else []
            if self.log
            else added.values()
        )
        times = np.concatenate([[ALWAYS], *(each.times for each in dating)])
        # A slip in one date must not move every later answer into the future.
        latest = times[times < time.time() + DAY].max()
        if latest >= self.now:
            step = 7 * DAY if self.nobody.counted_in == "weeks" else DAY
            step = min(step, self.log.questions.calendar.grain) if self.log else step
            undo.callback(setattr, self, "now", self.now)
            self.now = (latest // step + 1) * step

    def _predict(self, ask: Ask) -> pl.DataFrame:
        ids = self.index.ids[self.index.base.predicted]
        nodes, dataset = ids.require(ask.ids), self.index.dataset
        at_own_dates = self.nobody.own_rows and ask.at is None
        times = np.full(len(nodes), self.now if ask.at is None else ask.at)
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


class Log:
    """The events that count towards an outcome, by node."""

    def __init__(self, engine: Dated, questions: Any, outcomes: Outcomes) -> None:
        self.engine, self.questions, self.aggregate = engine, questions, outcomes.aggregate
        self.old, self.new = outcomes.counted, outcomes.counted.clear()
        self.timeline, self.place, self.keys = Timeline(_stream(self.old, 0)), "events", []
        if (database := engine.sources.tables.database) is not None:
            database = replace(database, keys=engine.sources.keys)
            name, column = table_of_events(database, str(engine.data.schema.events))
            self.place = f"table {name.casefold()}"
            self.keys = (
                keys_from(database, name, engine.data.dataset.predicted, column)
                if database.keys
                else []
            )

    def with_past(self, entities: DatedNodes) -> DatedNodes:
        rows = self.timeline.far.rows[self.timeline.all_of(np.unique(entities.nodes))[1]]
        frame = pl.concat([self.old, self.new]) if len(self.new) else self.old
        times = frame[TIME].gather(rows).to_numpy()
        own = Outcomes(frame[rows[np.lexsort((rows, times))]], self.aggregate)
        entities = replace(entities, horizon=self.questions.entities.horizon)
        return self.questions.with_past(entities, own, pl.DataFrame())

    def add(self, added: dict[str, Added], undo: ExitStack) -> None:
        if self.place not in added:
            return
        events = self._events(added)
        undo.callback(setattr, self, "questions", self.questions)
        if (first := events.times.min()) < (calendar := self.questions.calendar).first:
            self.questions = replace(self.questions, calendar=replace(calendar, first=first))
        counted = Outcomes.of(events, self.engine.roles, TableSchema()).counted
        if counted.schema != self.old.schema:
            fitting = counted.cast(self.old.schema, strict=False)
            if not fitting.cast(counted.schema, strict=False).equals(counted):
                raise Unusual
            counted = fitting
        self.timeline.extend(_stream(counted, len(self.old) + len(self.new)), undo)
        undo.callback(setattr, self, "new", self.new)
        self.new = pl.concat([self.new, counted], rechunk=self.new.n_chunks() > _MOST_CHUNKS)

    def _events(self, added: dict[str, Added]) -> Events:
        """Each with the rows that its keys lead to, as they came."""
        engine, own, name = self.engine, added[self.place], self.questions.events.name
        sources, predicted = engine.sources.by_place, engine.data.dataset.predicted
        cells, rows = {name: own.cells}, {name: np.arange(len(own.times))}
        tables = {name: self._table(self.place, own.cells, own.times)}
        for key in self.keys:
            source = sources[place := f"table {key.target.casefold()}"]
            fresh = added[place].cells if place in added else {k: [] for k in source.dtypes}
            numbers = {text: row for row, text in enumerate(ids_in(fresh, source.naming))}
            found = [
                {k: v[numbers[text]] for k, v in fresh.items()}
                if text in numbers
                else source.row(text)
                for text in ids_in(cells[key.table], key.columns)
            ]
            cells[key.target] = {k: [row and row[k] for row in found] for k in source.dtypes}
            rows[key.target] = np.where([row is None for row in found], -1, rows[name])
            if source.dates and None in found:
                raise Unusual
            tables[key.target] = self._table(
                place, cells[key.target], engine.sources.times(source, cells[key.target])
            )
        if self.keys:
            texts = ids_in(cells[predicted], sources[f"table {predicted.casefold()}"].naming)
        else:
            texts = [*map(as_id, own.cells[str(engine.sources.role(self.place, "id"))])]
        nodes = np.array([engine.index.ids[predicted].places.get(k, -1) for k in texts], np.int32)
        return Events(nodes, own.times, tables, rows)

    def _table(self, place: str, cells: dict[str, list[Any]], times: np.ndarray) -> Table:
        """Like the one that the old events came from."""
        source = self.engine.sources.by_place[place]
        like = self.questions.events.tables[
            self.questions.events.name if place == self.place else source.name
        ]
        frame = source.frame({k: v for k, v in cells.items() if k in like.names})
        return replace(like, frame=frame.hstack([pl.Series(TIME, times)]), lines=None, part_of=None)


def _stream(counted: pl.DataFrame, first: int) -> Stream:
    """Its far ends are the rows' numbers."""
    events = Sorted.of(counted[NODE].to_numpy(), counted[TIME].to_numpy())
    return Stream(events, events.order + first, {})
