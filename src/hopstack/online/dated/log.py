"""The events that count towards an outcome, by node."""

from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import polars as pl

from hopstack.domains.temporal.events import Events as Sorted
from hopstack.domains.temporal.point_in_time import Stream
from hopstack.graph.assembly.events.events import Events
from hopstack.graph.assembly.events.keyed import keys_from, table_of_events
from hopstack.graph.assembly.events.outcomes import NODE, Outcomes
from hopstack.graph.assembly.events.task import Questions
from hopstack.graph.entities import DatedNodes
from hopstack.online.cells import Unusual
from hopstack.online.dated.index import Index
from hopstack.online.dated.intake import Added
from hopstack.online.dated.timeline import Timeline
from hopstack.online.source import Cells, Source, ids_in
from hopstack.online.sources import Sources
from hopstack.schema.schema import TableSchema
from hopstack.schema.table import Table
from hopstack.schema.times import TIME

_MOST_CHUNKS = 4


class Log:
    """Its rows are the `old` and then the `new`. In a database, `keys` lead to their parents."""

    def __init__(
        self, sources: Sources, index: Index, questions: Questions, outcomes: Outcomes
    ) -> None:
        self.sources, self.predicted = sources, index.base.predicted
        self.ids, self.questions, self.aggregate = (
            index.ids[self.predicted],
            questions,
            outcomes.aggregate,
        )
        self.old, self.new = outcomes.counted, outcomes.counted.clear()
        self.timeline, self.place, self.keys = Timeline(_stream(self.old, 0)), "events", []
        if (database := sources.tables.database) is not None and sources.keys:
            database = replace(database, keys=sources.keys)
            name, column = table_of_events(database, str(sources.schema.events))
            self.place, self.keys = _place(name), keys_from(database, name, self.predicted, column)

    def with_past(self, entities: DatedNodes) -> DatedNodes:
        places = self.timeline.all_of(np.unique(entities.nodes))[1]
        rows = self.timeline.far.rows[places]
        frame = pl.concat([self.old, self.new]) if len(self.new) else self.old
        own = frame[rows[np.lexsort((rows, self.timeline.times.rows[places]))]]
        entities = replace(entities, horizon=self.questions.entities.horizon)
        return self.questions.with_past(entities, Outcomes(own, self.aggregate), pl.DataFrame())

    def add(self, added: dict[str, Added], undo: ExitStack) -> None:
        if self.place not in added:
            return
        events = self._events(added)
        undo.callback(setattr, self, "questions", self.questions)
        if (first := events.times.min()) < (calendar := self.questions.calendar).first:
            self.questions = replace(self.questions, calendar=replace(calendar, first=first))
        counted = Outcomes.of(events, self.sources.roles, TableSchema()).counted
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
        own, name, sources = added[self.place], self.questions.events.name, self.sources.by_place
        cells, rows = {name: own.cells}, {name: np.arange(len(own.times))}
        tables = {name: self._table(name, sources[self.place], own.cells, own.times)}
        naming, about = [str(self.sources.role(self.place, "id"))], own.cells
        for key in self.keys:
            source = sources[place := _place(key.target)]
            fresh = source.by_id(added[place].cells) if place in added else {}
            found = [fresh.get(k) or source.row(k) for k in ids_in(cells[key.table], key.columns)]
            if source.dates and None in found:
                raise Unusual
            cells[key.target] = theirs = {
                k: [row and row[k] for row in found] for k in source.dtypes
            }
            rows[key.target] = np.where([row is None for row in found], -1, rows[name])
            tables[key.target] = self._table(
                key.target, source, theirs, self.sources.times(source, theirs)
            )
            if key.target == self.predicted:
                naming, about = source.naming, theirs
        nodes = [self.ids.places.get(text, -1) for text in ids_in(about, naming)]
        holders = {name: sources[self.place]} | {
            k.target: sources[_place(k.target)] for k in self.keys
        }
        return self.sources.typed(
            Events(np.array(nodes, np.int32), own.times, tables, rows), holders
        )

    def _table(self, name: str, source: Source, cells: Cells, times: np.ndarray) -> Table:
        """Like the one that the old events came from."""
        like = self.questions.events.tables[name]
        frame = source.frame({k: v for k, v in cells.items() if k in like.names})
        return replace(like, frame=frame.hstack([pl.Series(TIME, times)]), lines=None, part_of=None)


def _place(table: str) -> str:
    return f"table {table.casefold()}"


def _stream(counted: pl.DataFrame, first: int) -> Stream:
    """Its far ends are the rows' numbers."""
    events = Sorted.of(counted[NODE].to_numpy(), counted[TIME].to_numpy())
    return Stream(events, events.order + first, {})
