"""The featurizer of dated data. All that it learns is from before the fit's cutoff."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import numpy as np
import polars as pl

from hopstack.domains.temporal.aggregations import Aggregation, Past, aggregations_of
from hopstack.domains.temporal.checks import (
    check_length_of_log,
    matched_edge_types,
    warn_of_dates,
    with_own_columns,
)
from hopstack.domains.temporal.choice import ENTITY, NODE, choose
from hopstack.domains.temporal.measures import of_histories, of_own_row
from hopstack.domains.temporal.narrow import Encoded, Named, Narrow, Wide
from hopstack.domains.temporal.point_in_time import (
    LABELS,
    PointInTimeJoin,
    Shared,
    TableKey,
)
from hopstack.domains.temporal.scaling import scale_of, scaled
from hopstack.domains.temporal.waits import timed
from hopstack.features.block import Block, Feature, FeatureGroup, aggregated
from hopstack.features.by_id import find_ids
from hopstack.features.columns.encoder import Encoder
from hopstack.features.columns.scalers import Standardiser
from hopstack.features.featurizer import Featurizer
from hopstack.features.measures import Measure, Sample
from hopstack.features.setup import Setup
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import DatedNodes
from hopstack.graph.labels import LabelHistory
from hopstack.graph.tables import FeatureTable
from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError, listed, muted_notes, note_left_out
from hopstack.runtime.progress import show_stage
from hopstack.runtime.store.codec import stored
from hopstack.schema.times import ALWAYS, DAY, span_in_words
from hopstack.targets.numbers import Numbers

_OF_A_LABEL = 16
_MOST_MEASURED, _MOST_WEIGHED, _MOST_CELLS = 5000, 10_000, 150_000_000
_DATE = "the date"
_OF_THE_DATE = _DATE, f"{_DATE}, since the node's"


@stored("history")
@dataclass(frozen=True, eq=False, kw_only=True)
class History(Featurizer):
    """An entity's own columns and its node's, and then those of each of the `aggregations`.

    Attributes:
        node_types, edge_types, labels: The columns of each table's rows as events, and of a label.
        ends: The source and the target of each edge type.
        earlier: The labels of the fit, which later entities may see.
        patience: How long after the last event an entity is still like those of the fit.
        bounds: The least and the most of each column. A history drifts, and a line that was fitted
            to it must not be followed beyond what was seen.
        settles_ties: Whether a node's row of an entity's very date is seen, and events of one date
            count alike in any order.
    """

    entity: Narrow
    node: Narrow
    node_types: dict[str, Narrow]
    edge_types: dict[str, Narrow]
    labels: Narrow
    ends: dict[str, list[str]]
    aggregations: dict[str, Aggregation]
    earlier: LabelHistory
    patience: float
    scaler: Standardiser
    bounds: np.ndarray
    names: list[str]
    settles_ties: bool = False

    @classmethod
    def fit(cls, dataset: Dataset, task: Task, setup: Setup) -> Self | None:
        return (found := cls.fit_transform(dataset, task, setup)) and found[0]

    @classmethod
    def fit_transform(cls, dataset: Dataset, task: Task, setup: Setup) -> tuple[Self, Block] | None:
        if (entities := task.dated) is None:
            return None
        cutoff, trained = task.cutoff, task.trainable
        sampled = task.labels is None or task.labels.target.sampled
        learned = trained if sampled else ~task.asked & (entities.times < cutoff)
        asked = np.flatnonzero(learned if learned.any() else entities.times <= cutoff)
        past, measured = Past.of(dataset, cutoff, setup.schema), _some(asked, _MOST_MEASURED)
        # An entity of a new group has no labels near it, as one that is held out has.
        aggregations = aggregations_of(past, entities.take(measured), cutoff, task.groups is None)
        if entities.from_events is not None:  # `PastOutcomes` stands for the earlier labels.
            aggregations = {k: each for k, each in aggregations.items() if each.at == "edges"}
        early = np.flatnonzero(entities.earlier.times + entities.lag < cutoff)
        earlier = _labels_of(task, trained).then(entities.earlier.take(early))
        numeric = task.labels is not None and isinstance(task.labels.target, Numbers)
        labels = FeatureTable(
            columns=earlier.labels.to_frame("label"),
            column_types={"label": "number" if numeric else "category"},
        )
        of_labels = Wide.fit("labels", labels, np.arange(len(labels)), False, setup)
        nothing = Narrow.of_nothing()
        ends = {name: [each.source, each.target] for name, each in past.edge_types.items()}
        spans = [span for each in aggregations.values() for span in each.spans if span < np.inf]
        bare = cls(
            entity=nothing,
            node=nothing,
            node_types=dict.fromkeys(
                sorted({end for two in ends.values() for end in two}), nothing
            ),
            edge_types=dict.fromkeys(ends, nothing),
            labels=of_labels.narrowed(_OF_A_LABEL, rarest=0, totalled=1),
            ends=ends,
            aggregations=aggregations,
            earlier=earlier,
            patience=max(2 * entities.horizon, 3 * min(spans, default=DAY), DAY),
            scaler=Standardiser.fit(np.zeros((0, 0))),
            bounds=np.zeros((2, 0)),
            names=[],
            settles_ties=True,
        )
        sample, made = _some(asked, _MOST_WEIGHED), Shared()
        with muted_notes():
            join = bare.join(dataset, task.take(sample), setup, made)
        best, narrow = choose(join, aggregations, task, asked, sample, setup)
        chosen: Self = replace(
            bare,
            entity=narrow[ENTITY],
            node=narrow[NODE],
            node_types={name: narrow["nodes", name] for name in bare.node_types},
            edge_types={name: narrow["edges", name] for name in bare.edge_types},
        )
        kept, width = chosen._within_memory(dataset, task, best, len(asked), setup, made)
        final: Self = replace(chosen, aggregations=kept)
        own = [name for name, each in aggregations.items() if not each.followed]
        if left := [name for name in own if name not in kept]:
            text = (
                f"Left out {listed(left)}, since only a limited number of event histories can be "
                "used"
            )
            note_left_out(
                "guessed", f"{text}, and these were no more useful than the ones kept.", len(left)
            )
        block = final._unscaled(dataset, task, width, setup, made)
        unbounded = len(final.entity.kept) + len(final.node.kept)
        scaler, bounds = scale_of(block.take(measured), entities.times[measured], unbounded)
        names = [column.name for column in block.columns]
        fitted = replace(final, scaler=scaler, bounds=bounds, names=names)
        return fitted, scaled(block, scaler, bounds)

    def transform(self, dataset: Dataset, task: Task, setup: Setup) -> Block:
        if task.dated is None:
            raise InputError("The model was fitted on dated data. Read this with `time` too.")
        block = self._unscaled(dataset, task, len(self.names), setup, Shared())
        return scaled(block, self.scaler, self.bounds)

    def reads(self) -> dict[str, list[str]]:
        tables = {"entities": self.entity, "nodes": self.node} | self.node_types | self.edge_types
        return {name: each.encoder.sources() for name, each in tables.items()}

    def describe(self) -> list[dict[str, Any]]:
        """The entity's and its node's columns, the other tables', and then the aggregations."""
        rows = self.entity.encoder.describe() + self.node.encoder.describe()
        tables = (*self.node_types.items(), *self.edge_types.items())
        rows += [
            row for name, each in tables for row in each.encoder.describe(name) if row["width"]
        ]
        for name, each in self.aggregations.items():
            spans = "over " + ", ".join(
                "all time" if s == np.inf else span_in_words(s) for s in each.spans
            )
            width = sum(column.startswith(f"{name}: ") for column in self.names)
            rows.append({"column": name, "type": "history", "encoding": spans, "width": width})
        return rows

    def measures(self, sample: Sample) -> Iterator[Measure]:
        yield from of_own_row(sample, self.entity, self.node)
        # The join has only to find the events, whose cells are then read as they were given.
        nothing = Narrow.of_nothing()
        bare = replace(
            self,
            node_types=dict.fromkeys(self.node_types, nothing),
            edge_types=dict.fromkeys(self.edge_types, nothing),
        )
        join = bare.join(sample.dataset, sample.task, sample.setup, Shared())
        tables = {"nodes": self.node_types, "edges": self.edge_types}
        yield from of_histories(sample, join.of_only(sample.rows), self.aggregations, tables)

    def watched(self, dataset: Dataset, task: Task) -> dict[str, tuple[Encoder, FeatureTable]]:
        edges = matched_edge_types(dataset, self.ends, ())
        found: dict[str, tuple[Encoder, FeatureTable]] = {
            k: (each.encoder, timed(dataset, edges[k]))
            for k, each in self.edge_types.items()
            if len(each.kept)
        }
        found |= {k: (each.encoder, dataset.node_types[k]) for k, each in self.node_types.items()}
        found[dataset.predicted] = self.node.encoder, dataset.nodes
        if task.table.columns.width:
            found[""] = self.entity.encoder, replace(task.table, times=_dated(task).times)
        return found

    def _section(self, name: str) -> str:
        if (each := self.aggregations.get(name)) is None:
            return "far" if name == _DATE else "own"
        # What an entity's row points to, such as its customer, is as near as its node.
        return "near" if each.at != "all" and set(each.followed[each.with_row :]) <= {1} else "far"

    def _within_memory(
        self, dataset: Dataset, task: Task, best: list[str], asked: int, setup: Setup, made: Shared
    ) -> tuple[dict[str, Aggregation], int]:
        """The `best` aggregations that there is memory for, and the block's width with them."""
        chosen: History = replace(
            self, aggregations={k: e for k, e in self.aggregations.items() if k in best}
        )
        with muted_notes():
            join = chosen.join(dataset, task.take(np.zeros(0, int)), setup, made)
        widths = {name: len(part.columns) for name, part in chosen._histories(join)}
        own = len(self.entity.kept) + len(self.node.kept) + len(_OF_THE_DATE)
        fits = asked * (own + np.cumsum([widths[name] for name in best])) <= _MOST_CELLS
        if not fits.all():
            return self._within_memory(dataset, task, best[: fits.sum()], asked, setup, made)
        return chosen.aggregations, own + sum(widths.values())

    def _unscaled(
        self, dataset: Dataset, task: Task, width: int, setup: Setup, made: Shared
    ) -> Block:
        self._warn(dataset, task)
        task = with_own_columns(task, [*dict.fromkeys(self.entity.encoder.sources())])
        features, groups, columns = np.empty((len(task), width), np.float32), [], list[Feature]()
        own = [*self._own(dataset, task, setup, made)]
        for name, part in chain(own, self._histories(self.join(dataset, task, setup, made))):
            start = len(columns)
            columns += part.columns
            features[:, start : len(columns)] = part.values
            groups.append(FeatureGroup(name, "number", start, len(columns), self._section(name)))
            show_stage("Making features", len(columns), width)
        return Block(features, tuple(groups), tuple(columns))

    def _warn(self, dataset: Dataset, task: Task) -> None:
        if _dated(task).from_events is not None:
            spans = (span for each in self.aggregations.values() for span in each.spans)
            longest = max((span for span in spans if span < np.inf), default=0)
            check_length_of_log(dataset, self.earlier, longest)
        warn_of_dates(dataset, task, self.earlier, self.patience, has_events=bool(self.ends))

    def _of_nodes(
        self, dataset: Dataset, entities: DatedNodes, setup: Setup, made: Shared
    ) -> Named:
        """The columns of each entity's node."""
        nodes, rows, found = dataset.nodes, entities.nodes, made.tables.get(NODE)
        if self.node.has_waits:  # They differ for each time that a node is asked about.
            nodes, found = replace(nodes.take(rows), times=entities.times), None
            rows = np.arange(len(rows))
        values, columns = (found or self.node.transform(nodes, dataset.predicted, setup)).scaled
        return Named(values[rows], columns)

    def _own(
        self, dataset: Dataset, task: Task, setup: Setup, made: Shared
    ) -> Iterator[tuple[str, Named]]:
        """The columns of an entity and of its node, and its date."""
        entities, predicted = _dated(task), dataset.predicted
        dates = dataset.dates(predicted)[entities.nodes]
        seen = (dates < entities.times) | entities.own_rows
        seen |= self.settles_ties & (dates == entities.times)
        own = replace(task.table, times=entities.times)
        values, columns = self._of_nodes(dataset, entities, setup, made)
        of_entities = made.tables.get(ENTITY) or self.entity.transform(own, "labels", setup)
        yield from _by_column(self.entity, of_entities.scaled)
        yield from _by_column(self.node, Named(values * seen[:, None], columns))
        ages = np.where(seen & (dates > ALWAYS), entities.times - dates, 0) / DAY
        columns = [Feature(name, predicted) for name in _OF_THE_DATE]
        yield _DATE, Named(np.column_stack([entities.times / DAY, np.log1p(ages)]), columns)

    def _histories(self, join: PointInTimeJoin) -> Iterator[tuple[str, Named]]:
        direct = dict[str, np.ndarray]()
        for name, each in self.aggregations.items():
            values, columns = join.columns(each)
            means = {c: v for c, v in zip(columns, values.T, strict=True) if c.aggregate == "mean"}
            if not each.followed and each.at != "all":
                direct = {column.name: found for column, found in means.items()} | direct
            elif each.followed and len(each.spans) > 1:
                # The high half: how the node's own history differs from theirs.
                shared = [c for c in means if c.name in direct][: len(means) // len(each.spans)]
                values = np.column_stack([values, *(direct[c.name] - means[c] for c in shared)])
                columns = columns + aggregated(shared, "its own less their")
            yield name, Named(values, [Feature(f"{name}: {c.name}", *c[1:]) for c in columns])

    def join(self, dataset: Dataset, task: Task, setup: Setup, made: Shared) -> PointInTimeJoin:
        entities = _dated(task)
        given = _labels_of(task, task.known).then(entities.earlier).then(self.earlier)
        # In one order, wherever they came from, so that their sums are rounded alike.
        keys = pl.DataFrame({"time": given.times, "id": given.ids}).with_row_index()
        given = given.take(keys.sort("time", "id", maintain_order=True)["index"].to_numpy())
        nodes = find_ids(given.ids, dataset.nodes.ids)
        if entities.own_rows:  # Ids may be the rows' numbers, which another file gives to others.
            nodes = np.where(dataset.dates(dataset.predicted)[nodes] == given.times, nodes, -1)
        dated = (each.last.edge_types for each in self.aggregations.values() if len(each.spans) > 1)
        edge_types = matched_edge_types(dataset, self.ends, {k for names in dated for k in names})

        def named(narrow: Narrow, table: FeatureTable, key: TableKey) -> Encoded:
            name = key[1]
            parts = made.tables.get(key) or narrow.transform(table, name, setup)
            return Encoded(
                *(
                    Named(values, [each._replace(name=f"{name}.{each.name}") for each in columns])
                    for values, columns in parts
                )
            )

        labels = FeatureTable(columns=given.labels.to_frame("label"))
        tables = {LABELS: self.labels.transform(labels, "labels", setup)}
        for name, each in self.node_types.items():
            tables["nodes", name] = named(each, dataset.node_types[name], ("nodes", name))
        for name, each in self.edge_types.items():
            tables["edges", name] = named(each, timed(dataset, edge_types[name]), ("edges", name))
        return PointInTimeJoin(
            replace(dataset, edge_types=edge_types),
            entities,
            np.append(entities.nodes, nodes).astype(np.int32),
            np.append(entities.times, given.times),
            tables,
            self.settles_ties,
            made,
        )


def _some(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: 1 + len(rows) // most]


def _dated(task: Task) -> DatedNodes:
    assert task.dated is not None
    return task.dated


def _by_column(narrow: Narrow, part: Named) -> Iterator[tuple[str, Named]]:
    for name in dict.fromkeys((owners := narrow.owners).tolist()):
        places = np.flatnonzero(owners == name)
        yield name, Named(part.values[:, places], [part.columns[k] for k in places])


def _labels_of(task: Task, mask: np.ndarray) -> LabelHistory:
    """Positives have dates of their own, and are in the entities' earlier labels already."""
    if task.labels is None or not task.labels.target.sampled:
        return LabelHistory()
    if _dated(task).from_events is not None:  # None is read, and the last says when the fit was.
        last = LabelHistory.of(
            task.labels, mask & (mask.cumsum() == mask.sum()), task.table.ids, _dated(task).times
        )
        return replace(last, ids=last.ids.str.head(0))
    return LabelHistory.of(task.labels, mask, task.table.ids, _dated(task).times)
