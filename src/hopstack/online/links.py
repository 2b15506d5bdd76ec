"""The engine for links. An added link counts at once for its own source's list."""

from collections import defaultdict
from dataclasses import replace
from functools import cached_property

import numpy as np
import polars as pl

from hopstack.domains.links.answers import LinkAnswers
from hopstack.domains.links.links import Edges
from hopstack.graph.assembly.events.events import Events
from hopstack.graph.assembly.events.outcomes import passing
from hopstack.graph.pairs import links_of, pairs_of
from hopstack.online.cells import Unusual, as_number
from hopstack.online.engine import Ask, Engine, Ids
from hopstack.online.source import Cells, Rows, Source, ids_in
from hopstack.schema.schema import TableSchema
from hopstack.schema.times import TIME

# By a source's id, the target, weight and time of each of its rows. The target is −1 if it is new,
# or if `where` leaves the row out.
Added = dict[str, list[tuple[int, float, float]]]


class Lists(Engine):
    """The filters, which all sources share, take the added links in when the data is read again."""

    @property
    def is_behind(self) -> bool:  # type: ignore[override]
        return bool(self.sources.added)

    def check(self) -> None:
        self._ids  # noqa: B018

    @property
    def end(self) -> float:  # type: ignore[override]
        return pairs_of(self.answers.data).at if self.at is None else np.inf

    @cached_property
    def answers(self) -> LinkAnswers:
        return self.pipeline.answers(self.data, self.space)

    @cached_property
    def _ids(self) -> tuple[Ids, Ids, pl.Series]:
        """The sources', the targets', and those in the type that they came in."""
        dataset, targets = self.answers.data.dataset, self.answers.targets
        own = Ids(dataset.nodes.ids, dataset.predicted)
        others = own if targets is dataset.nodes else Ids(targets.ids, "")
        return own, others, self.answers.ids(typed=True, parted=False)[1]

    @cached_property
    def _added(self) -> Added:
        return defaultdict(list)

    def add(self, rows: Rows) -> None:
        for source, links in self._links(rows).items():
            self._added[source] += links

    def predict(self, ask: Ask, rows: Rows) -> pl.DataFrame:
        (sources, _, targets), more, tables = self._ids, self._links(rows), []
        answers, links = replace(self.answers, reasons=ask.reasons), links_of(self.answers.data)
        for text in ask.ids:
            own, is_new = (
                [*self._added.get(text, ()), *more.get(text, ())],
                text not in sources.places,
            )
            if own and is_new and ask.reasons:
                raise Unusual
            node = np.array([len(sources.texts)]) if own and is_new else sources.require([text])
            ends, weights, times = np.array([each for each in own if each[0] >= 0]).reshape(-1, 3).T
            added = Edges(
                np.repeat(node, len(ends)),
                ends.astype(np.int32),
                None if links.weights is None else weights,
                None if links.times is None else times,
            )
            top = min(ask.top or answers.top, len(targets))
            ranked = answers.recommender.top(node, top, added=added if own else None)
            ids = self.data.origin.typed(pl.Series([text if is_new else sources.texts[node[0]]]))
            tables.append(
                answers.table(
                    ranked, ids.new_from_index(0, len(ranked.ranks)), targets.gather(ranked.targets)
                )
            )
        return pl.concat(tables, how="vertical_relaxed")

    def _links(self, rows: Rows) -> Added:
        found: Added = defaultdict(list)
        (sources, targets, _), both_ways = (
            self._ids,
            self.answers.recommender.prepared.links.symmetric,
        )
        for place, cells in rows.items():
            starts, ends = (ids_in(cells, columns) for columns in self._ends(place))
            weights, times, counting = self._measured(self.sources.by_place[place], cells)
            for row in np.flatnonzero(times < (np.inf if self.at is None else self.at)):
                if (start := starts[row]) is None or (end := ends[row]) is None:
                    continue
                for text, ids in ((start, sources), (end, targets)):
                    if text not in ids.places:
                        ids.check_new(text)
                for one, other in ((start, end), (end, start))[: 1 + both_ways]:
                    target = targets.places.get(other, -1) if counting[row] else -1
                    found[one].append((target, weights[row], times[row]))
        return found

    def _measured(self, source: Source, cells: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each row's weight and time, and whether it passes `where`."""
        times, column = self.sources.times(source, cells), self.sources.role(source.place, "weight")
        given = cells[column] if column else [None] * len(times)
        weights = np.array([as_number(1 if cell is None else cell) for cell in given], float)
        if not ((weights > 0) & (weights < np.inf)).all() or (self.roles.time and not source.dates):
            raise Unusual
        counting = np.ones(len(times), bool)
        if self.roles.where:
            table = source.apart({k: v for k, v in cells.items() if k not in source.dates})
            table, rows = table.with_columns([pl.Series(TIME, times)]), np.arange(len(times))
            events = Events(rows, times, {source.name: table}, {source.name: rows})
            events = self.sources.typed(events, {source.name: source})
            counting = passing(events, self.roles, TableSchema())
        return weights, times, counting

    def _ends(self, place: str) -> list[tuple[str, ...]]:
        """The columns of the sources and of the targets, if this is plainly the table of links."""
        sources, links, options = (
            self.sources,
            links_of(self.answers.data),
            self.data.schema.options,
        )
        if place in ("edges", "events") and not (options.edge_type or self.pipeline.plan.relation):
            ends = [
                sources.role(place, k) for k in ("source" if place == "edges" else "id", "target")
            ]
            if all(ends) and (place == "events" or not sources.tables.has_log):
                return [(str(each),) for each in ends]
        keys = [
            key for key in sources.keys if key.table == links.name == sources.by_place[place].name
        ]
        found = [
            [key.columns for key in keys if key.target == end]
            for end in (links.source, links.target)
        ]
        if options.where or [*map(len, found)] != [1, 1]:
            raise Unusual
        return [each[0] for each in found]
