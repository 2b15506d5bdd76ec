"""The quick way of new rows into an index. It takes only those of which there can be no doubt.

A row that is earlier than its parent, comes after its children or spells an id in another way is
`Unusual`. The assembler has rules for those, and they are not repeated here.
"""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from hopstack.domains.temporal.choice import NODE
from hopstack.domains.temporal.featurizer import History
from hopstack.domains.temporal.narrow import Encoded
from hopstack.domains.temporal.point_in_time import TableKey
from hopstack.features.setup import Setup
from hopstack.graph.assembly.label_column import read_supervision
from hopstack.graph.assembly.link_by import PLACEHOLDER
from hopstack.graph.data import Data
from hopstack.graph.labels import LabelHistory
from hopstack.graph.tables import EdgeType, FeatureTable
from hopstack.online.cells import Unusual, as_number
from hopstack.online.dated.encoding import RowEncoder
from hopstack.online.dated.index import Index
from hopstack.online.source import Cells, Rows, Source, ids_in
from hopstack.online.sources import Sources
from hopstack.schema.cells import as_text
from hopstack.schema.ids import loosen
from hopstack.schema.roles import Roles
from hopstack.schema.rules import Rule
from hopstack.schema.times import ALWAYS, finest, unit_of


class Link(NamedTuple):
    """Some `columns` name a node of the type `target`. With `makes`, any that is new is made."""

    name: str
    columns: tuple[str, ...]
    target: str
    makes: bool = False
    by_value: bool = False


@dataclass(frozen=True)
class Layout:
    """What a table's rows become: the nodes of the type `name`, or the edges between two links."""

    source: Source
    name: str
    links: list[Link]
    are_edges: bool = False


class Added(NamedTuple):
    """Some rows of a table, with their times, their own nodes, and the node of each link or −1."""

    cells: Cells
    times: np.ndarray
    nodes: np.ndarray
    ends: list[np.ndarray]


class Intake:
    def __init__(
        self, index: Index, data: Data, sources: Sources, roles: Roles, setup: Setup
    ) -> None:
        self.index, self.sources, self.roles, self.setup = index, sources, roles, setup
        self.dataset, self.schema = data.dataset, data.schema
        usual = index.history.settles_ties and {*Rule} <= {*data.schema.rules}
        self.layouts = {each.source.place: each for each in self._layouts()} if usual else {}
        linked = {self.schema.table, *(name for key in sources.keys for name in key[::2])}
        apart = (k for k, each in sources.by_place.items() if each.name not in linked)
        self.idle = {place for place in apart if place.startswith("table ") and sources.keys}
        self.fitted_names = {each.name: name for name, each in index.base.edge_types.items()}
        self.encoders = {key: self._encoder(key) for key in index.tables if key[0] != "labels"}
        self.is_dated = {k: bool((v.rows > ALWAYS).any()) for k, v in index.dates.items()}
        self.given: dict[int, str] = {}
        self._encoded_labels = lru_cache(64)(partial(_encoded_labels, index.history, setup))
        # The ids that rows or labels name, and that no row has yet. Here all of them are loose.
        self.awaited: dict[str, set[str]] = {name: set() for name in index.dates}
        earlier = index.history.earlier
        lacking = (~earlier.ids.is_in(self.dataset.nodes.ids.implode())).arg_true().to_numpy()
        earlier = earlier.take(lacking)
        self.learned = dict(zip(zip(earlier.ids, earlier.times.tolist()), earlier.labels))  # noqa: B905
        if not index.nobody.own_rows:
            self._await(self.dataset.predicted, earlier.ids)
        database = sources.tables.database
        for key in sources.keys if database else ():
            if database and key.target in self.awaited:
                self._await(key.target, database.cells(key.table, key.columns))

    def add(self, rows: Rows, undo: ExitStack) -> dict[str, Added]:
        """Parents go before their children."""
        rows = {place: cells for place, cells in rows.items() if place not in self.idle}
        if rows.keys() - self.layouts.keys():
            raise Unusual
        old = {name: each.size for name, each in self.index.dates.items()}
        waiting, done, edges = [self.layouts[place] for place in rows], {}, dict[str, EdgeType]()
        while waiting:
            names = {each.name for each in waiting if not each.are_edges}
            ready = (e for e in waiting if all(k.target not in names - {e.name} for k in e.links))
            waiting.remove(layout := next(ready, waiting[0]))
            place = layout.source.place
            done[place] = self._add(layout, rows[place], edges, undo)
        self.index.add_edges(edges, old, undo)
        for place, added in done.items():
            if self.index.nobody.own_rows and self.layouts[place].name == self.dataset.predicted:
                self._add_labels(self.layouts[place].source, added, undo)
        return done

    def _asks(self, source: Source) -> bool:
        """Whether its dates are cutoffs."""
        layout = self.layouts.get(source.place)
        return self.index.nobody.own_rows and bool(layout and layout.name == self.dataset.predicted)

    def _add(
        self, layout: Layout, cells: Cells, edges: dict[str, EdgeType], undo: ExitStack
    ) -> Added:
        source, name, index = layout.source, layout.name, self.index
        ends = [self._ends(link, cells, undo) for link in layout.links]
        times = self._after_parents(
            layout, self.sources.times(source, cells, self._asks(source)), ends
        )
        nodes = np.arange(len(times), dtype=np.int32)
        if layout.are_edges:
            kept = np.flatnonzero((ends[0] >= 0) & (ends[1] >= 0))
            if (fitted := self.fitted_names.get(name)) and len(kept):
                own = {k: [column[row] for row in kept] for k, column in cells.items()}
                if weight := self.sources.role(source.place, "weight"):
                    own["weight"] = [as_number(cell) for cell in own[weight]]
                    if not all(each and 0 < each < np.inf for each in own["weight"]):
                        raise Unusual
                edges[fitted] = self._edges(
                    fitted, own, ends[0][kept], ends[1][kept], times[kept], undo
                )
            return Added(cells, times, nodes, ends)
        nodes += index.dates[name].size
        ids = ids_in(cells, source.naming) if source.naming else [*map(str, nodes)]
        self._add_nodes(name, [*map(str, ids)], cells, times, undo)
        for link, far in zip(layout.links, ends, strict=True):
            if fitted := self.fitted_names.get(link.name):
                kept = np.flatnonzero(far >= 0)
                edges[fitted] = self._edges(fitted, None, nodes[kept], far[kept], times[kept], undo)
        return Added(cells, times, nodes, ends)

    def _ends(self, link: Link, cells: Cells, undo: ExitStack) -> np.ndarray:
        ids, texts = self.index.ids[link.target], ids_in(cells, link.columns)
        if link.by_value:
            texts = [text and " ".join(text.lower().split()) for text in texts]
            if any(re.search(rf"[|;,[]|{PLACEHOLDER}", text or "a") for text in texts):
                raise Unusual
        if new := [k for k in dict.fromkeys(texts) if k is not None and k not in ids.places]:
            is_entity = self.index.nobody.own_rows and link.target == self.dataset.predicted
            if link.makes and not is_entity:
                self._add_nodes(link.target, new, None, np.full(len(new), ALWAYS), undo)
            elif self.is_dated[link.target] or link.makes:
                raise Unusual
            else:
                awaited = self.awaited[link.target]
                more = {*map(ids.check_new, new)} - awaited
                undo.callback(awaited.difference_update, more)
                awaited |= more
        return np.array([ids.places.get(text, -1) for text in texts], np.int32)

    def _after_parents(self, layout: Layout, own: np.ndarray, ends: list[np.ndarray]) -> np.ndarray:
        """The rows' times. One without a date of its own takes the latest of its parents'."""
        times, source = own, layout.source
        if source.place == "events":  # A flat log's rows keep theirs.
            return times
        for link, far in zip(layout.links, ends, strict=True):
            if not self.is_dated[link.target]:
                continue
            theirs = np.where(far < 0, ALWAYS, self.index.dates[link.target].rows[far])
            is_history = {link.name, layout.name} & {*self.schema.earlier_keys}
            keeps = self._asks(source) or (is_history and link.target == self.dataset.predicted)
            early = source.dates and not keeps and (own < theirs).any()
            if early or ((theirs == ALWAYS) & (far >= 0)).any():
                raise Unusual
            times = times if source.dates else np.maximum(times, theirs)
        was_dated = (
            self.is_dated[layout.name]
            if not layout.are_edges
            else self.dataset.edge_types[layout.name].times is not None
        )
        if ((times > ALWAYS) != was_dated).any():
            raise Unusual
        # A cutoff at a finer time than any before changes how the other tables' dates are read.
        if self._asks(source) and not self.sources.reads_alike(
            finest(str(self.schema.cutoff_unit), unit_of(times))
        ):
            raise Unusual
        return times

    def _add_nodes(
        self, name: str, ids: list[str], cells: Cells | None, times: np.ndarray, undo: ExitStack
    ) -> None:
        if known := self.index.ids.get(name):
            undo.callback(known.truncate, len(known.texts))
            for text in ids:
                if known.check_new(text) in self.awaited[name]:
                    raise Unusual
                known.append(text)
        self.index.add_nodes(name, times, undo)
        for key in (("nodes", name), NODE)[: 1 + (name == self.dataset.predicted)]:
            if key in self.encoders:
                self.index.add_rows(key, self.encoders[key].encode(cells, times, undo), undo)

    def _edges(
        self,
        name: str,
        cells: Cells | None,
        starts: np.ndarray,
        ends: np.ndarray,
        times: np.ndarray,
        undo: ExitStack,
    ) -> EdgeType:
        fitted = self.index.base.edge_types[name]
        key: TableKey = "edges", name
        found = EdgeType(
            name,
            fitted.source,
            fitted.target,
            starts,
            ends,
            symmetric=fitted.symmetric,
            inherits=fitted.inherits,
            times=None if fitted.times is None else times,
        )
        self.index.add_rows(
            key, self.encoders[key].encode(cells, self.index.dataset.times_of(found), undo), undo
        )
        return found

    def _add_labels(self, source: Source, added: Added, undo: ExitStack) -> None:
        """The rows' own, and those that the fit has of them. These count among all already."""
        ids, given = self.index.ids[self.dataset.predicted].texts, self._labels(source, added)
        for node, text in given.items():
            undo.callback(self.given.pop, node)
            self.given[node] = text
        keys = zip(added.nodes.tolist(), added.times.tolist(), strict=True)
        fitted = {k: old for k, time in keys if (old := self.learned.get((ids[k], time)))}
        if any(given.pop(node, text) != text for node, text in fitted.items()):
            raise Unusual
        for texts in filter(None, (given, fitted)):
            encoded = self._encoded_labels(*texts.values())
            self.index.add_labels(np.array([*texts], np.int32), encoded, texts is given, undo)

    def _labels(self, source: Source, added: Added) -> dict[int, str]:
        """By node, as text."""
        cells = {name: added.cells[name] for name in self.schema.labels if name in added.cells}
        if all(cell is None for column in cells.values() for cell in column):
            return {}
        roles = replace(self.roles, group=None, split_column=None)
        if (labels := read_supervision(source.apart(cells), roles).labels) is None:
            return {}
        found = LabelHistory.of(labels, labels.known, pl.Series(added.nodes), added.times)
        return dict(zip(found.ids, found.labels, strict=True))

    def _await(self, name: str, ids: pl.Series) -> None:
        if name in self.index.ids:
            ids = as_text(ids).drop_nulls().unique()
            strays = ids.filter(~ids.is_in(self.dataset.node_types[name].ids.implode()))
            self.awaited[name] |= {*loosen(strays)}

    def _encoder(self, key: TableKey) -> RowEncoder:
        history, name = self.index.history, self.dataset.predicted if key == NODE else key[1]
        table: FeatureTable
        if key[0] == "edges":
            table = edges = self.index.base.edge_types[name]
            narrow, called = history.edge_types[name], (edges.name, True)
        else:
            table, called = self.dataset.node_types[name], (name, False)
            narrow = history.node if key == NODE else history.node_types[name]
        sources = (e.source for e in self.layouts.values() if (e.name, e.are_edges) == called)
        return RowEncoder(narrow, name, table, next(sources, None), self.setup)

    def _layouts(self) -> Iterator[Layout]:
        """Of the tables that have a quick way."""
        dataset, sources, tables = self.dataset, self.sources, self.sources.tables
        by_name = {each.name: each for each in sources.by_place.values()}
        for place, source in sources.by_place.items():
            links, name, edge_types = [], source.name, dataset.edge_types
            is_main = name == self.schema.table or (place, len(tables.nodes)) == ("nodes", 1)
            if is_main and (
                tables.features is not None or self.schema.entities == "repeated nodes"
            ):
                continue
            for group in self.roles.link_by if is_main else ():
                links.append(Link(group, (group,), group, makes=True, by_value=True))
            if place == "events":
                name = str(self.schema.events)
                keys = (each for each in edge_types.values() if each.source == name)
                links = [
                    Link(e.name, (e.name.removeprefix(f"{name}."),), e.target, True) for e in keys
                ]
            elif place.startswith("edges"):
                edges = edge_types.get(
                    name := source.table.noun if source.table.from_file else source.table.name
                )
                ends = [sources.role(place, role) or "" for role in ("source", "target")]
                if edges is None or edges.times is None or self.schema.options.edge_type:
                    continue
                links = [
                    Link(name, (k,), v, True)
                    for k, v in zip(ends, (edges.source, edges.target), strict=True)
                ]
            elif place.startswith("table ") and (sources.keys or not self.schema.foreign_keys):
                keys_ = [key for key in sources.keys if key.table == name]
                if any([*key.target_columns] != by_name[key.target].naming for key in keys_):
                    continue
                if not source.naming and any(key.target == name for key in sources.keys):
                    continue
                links += [Link(key.name, key.columns, key.target) for key in keys_]
            elif is_main:
                name = dataset.predicted
            else:
                continue
            are_edges = name in edge_types and (
                name not in dataset.node_types or place.startswith("edges")
            )
            are_there = all(
                {*k.columns} <= {*source.dtypes} and k.target in self.index.ids for k in links
            )
            if are_there and (are_edges or name in dataset.node_types):
                yield Layout(source, name, links, are_edges)


def _encoded_labels(history: History, setup: Setup, *texts: str) -> Encoded:
    cells = FeatureTable(columns=pl.DataFrame({"label": texts}))
    return history.labels.transform(cells, "labels", setup)
