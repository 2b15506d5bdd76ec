"""The encoder of dated questions. All that it learns is from before the fit's cutoff."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from hopstack.domains.temporal.aggregations import Aggregation, Past, looks_of
from hopstack.domains.temporal.point_in_time import Named, PointInTimeJoin
from hopstack.features.by_id import find_ids
from hopstack.features.columns.encoder import Encoder
from hopstack.features.columns.narrow import Narrow
from hopstack.features.columns.scalers import Standardiser
from hopstack.features.groups import FeatureGroup
from hopstack.features.inputs import Inputs
from hopstack.graph.adjacency import no_edges
from hopstack.graph.dating import cutoff_and_training
from hopstack.graph.edges import AGAINST
from hopstack.graph.graph import Graph
from hopstack.graph.history import EarlierLabels, History
from hopstack.graph.labels import Labels
from hopstack.graph.relations import Kind, Relation
from hopstack.graph.units import Data, Questions, nodes_of
from hopstack.runtime.messages import InputError, counted, listed, note
from hopstack.runtime.progress import Callback, no_progress
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.store import IN_MEMORY, Store
from hopstack.schema.times import ALWAYS, DAY, span_in_words, written
from hopstack.targets.numbers import Numbers

_OF_AN_EVENT, _OF_ITS_OWN, _RAREST_IN_EVENTS = 16, 200, 0.02
_MOST_MEASURED, _MOST_CELLS = 5000, 150_000_000
_NO_IDS = pl.Series(dtype=pl.String)
_DATE, _USUAL = "the date", (0.005, 0.995)


@stored("time encoder")
@dataclass(frozen=True, eq=False, kw_only=True)
class TimeEncoder(Encoder):
    """A question's own columns and its node's, and then those of each of the `looks`.

    Attributes:
        kinds, edges, labels: The columns of each kind's nodes, each relation's edges, and a label.
        relations: The source and the target of each.
        earlier: The labels of the fit, which later questions may see.
        bounds: The least and the most of each column. A history drifts, and a line that was fitted
            to it must not be followed beyond what was seen.
        patience: How long after the last event a question is still like those of the fit.
    """

    question: Narrow
    node: Narrow
    kinds: dict[str, Narrow]
    edges: dict[str, Narrow]
    labels: Narrow
    relations: dict[str, list[str]]
    looks: dict[str, Aggregation]
    earlier: EarlierLabels
    patience: float
    scaler: Standardiser
    bounds: np.ndarray
    names: list[str]

    @classmethod
    def of(cls, graph: Graph) -> Self:
        history, (cutoff, trained) = graph.history, cutoff_and_training(graph)
        assert history is not None
        asked = np.flatnonzero(trained if trained.any() else history.times <= cutoff)
        past = Past.of(history, cutoff)
        measured = asked[:: 1 + len(asked) // _MOST_MEASURED]
        looks = looks_of(past, history, measured, cutoff)
        earlier = _labels_of(graph, trained)

        def of_events(kind: Kind, early: np.ndarray) -> Narrow:
            return Narrow.fit(kind, early, _OF_AN_EVENT, _RAREST_IN_EVENTS, dates=False)

        def of_its_own(kind: Kind, early: np.ndarray) -> Narrow:
            return Narrow.fit(kind, early, _OF_ITS_OWN, _RAREST_IN_EVENTS / 2, dates=True)

        numeric = graph.labels is not None and isinstance(graph.labels.target, Numbers)
        labels = Kind(
            _NO_IDS,
            earlier.labels.to_frame("label"),
            None,
            {"label": "number" if numeric else "category"},
        )
        early = {name: dates < cutoff for name, dates in history.dates.items()}
        spans = [span for look in looks.values() for span in look.spans if span < np.inf]
        encoder = cls(
            encodings=[],
            dropped={},
            question=of_its_own(_own_columns(graph), np.isin(np.arange(graph.num_nodes), asked)),
            node=of_its_own(history.kinds[history.kind], early[history.kind]),
            kinds={
                name: of_events(history.kinds[name], early[name])
                for name in sorted(
                    {end for e in past.relations.values() for end in (e.source, e.target)}
                )
            },
            edges={
                name: of_events(
                    Kind(_NO_IDS, each.columns, None, each.column_types), np.ones(len(each), bool)
                )
                for name, each in past.relations.items()
            },
            labels=Narrow.fit(
                labels, np.ones(len(earlier.ids), bool), _OF_AN_EVENT, 0, dates=False
            ),
            relations={name: [each.source, each.target] for name, each in past.relations.items()},
            looks=looks,
            earlier=earlier,
            patience=max(2 * history.horizon, 3 * min(spans, default=DAY), DAY),
            scaler=Standardiser.fit(np.zeros((0, 0))),
            bounds=np.zeros((2, 0)),
            names=[],
        )
        return encoder._measured(graph.subgraph(measured), len(asked))

    def transform(
        self, data: Data, store: Store = IN_MEMORY, progress: Callback = no_progress
    ) -> Inputs:
        graph = nodes_of(data)
        if (history := graph.history) is None:
            raise InputError(
                "The model was fitted on dated data. Read this with its time columns too."
            )
        self._warn_of_dates(history, graph.labels)
        graph = self._with_own_columns(graph)
        features, groups, start = np.empty((graph.num_nodes, len(self.names)), np.float32), [], 0
        for name, (values, _) in self._parts(graph):
            groups.append(FeatureGroup(name, "number", start, start + values.shape[1]))
            features[:, start : (start := groups[-1].stop)] = values
        for first in range(0, len(features), _MOST_MEASURED):
            part = features[first : first + _MOST_MEASURED]
            part[:] = self.scaler.scale(part.clip(*self.bounds))
        sections = np.repeat(
            [self._section(g.name) for g in groups], [g.stop - g.start for g in groups]
        )
        return Inputs(
            adjacency=no_edges(graph.num_nodes),
            features=features,
            groups=tuple(groups),
            ids=graph.ids,
            units=Questions(graph.num_nodes),
            times=history.times,
            sections={name: np.flatnonzero(sections == name) for name in ("own", "near", "far")},
        )

    def describe(self) -> list[dict[str, Any]]:
        """The question's and its node's columns, the other tables', and then the looks."""
        rows = self.question.encoder.describe() + self.node.encoder.describe()
        rows += [
            row | {"column": f"{name}.{row['column']}"}
            for name, each in (*self.kinds.items(), *self.edges.items())
            for row in each.encoder.describe()
            if row["width"]
        ]
        for name, look in self.looks.items():
            spans = ", ".join(
                "ever" if span == np.inf else span_in_words(span) for span in look.spans
            )
            width = sum(each.startswith(f"{name}: ") for each in self.feature_names())
            rows.append({"column": name, "type": "history", "encoding": spans, "width": width})
        return rows

    def feature_names(self) -> list[str]:
        return self.names

    def _section(self, name: str) -> str:
        if (look := self.looks.get(name)) is None:
            return "far" if name == _DATE else "own"
        # What a question's row points to, such as its customer, is as near as its node.
        return "near" if look.at != "all" and sum(look.followed) == len(look.followed) else "far"

    def _measured(self, sample: Graph, asked: int) -> Self:
        """With the scale of each column, and only the looks that there is room for."""
        parts: list[tuple[str, Named]] = []
        cells = 0
        for name, part in self._parts(sample):
            if (
                (cells := cells + asked * len(part.names)) > _MOST_CELLS
                and name in self.looks
                and parts
            ):
                break
            parts.append((name, part))
        table = np.hstack([part.values for _, part in parts])
        assert sample.history is not None
        later = table[sample.history.times >= np.median(sample.history.times)]
        bounds = np.quantile(later, _USUAL, axis=0)
        bounds[:, : len(self.question.kept) + len(self.node.kept)] = [[-np.inf], [np.inf]]
        return replace(
            self,
            looks={name: self.looks[name] for name, _ in parts if name in self.looks},
            scaler=Standardiser.fit(table.clip(*bounds)),
            bounds=bounds.astype(np.float32),
            names=[
                f"{name}: {each}" if name in self.looks else each
                for name, part in parts
                for each in part.names
            ],
        )

    def _parts(self, graph: Graph) -> Iterator[tuple[str, Named]]:
        history = graph.history
        assert history is not None
        own = history.kinds[history.kind]
        dates = history.dates[history.kind][history.nodes]
        seen = (dates < history.times) | history.own_rows
        of_nodes = (
            self.node.transform(own, len(own.ids), history.kind)[history.nodes] * seen[:, None]
        )
        yield from _by_column(
            self.question,
            self.question.transform(_own_columns(graph), graph.num_nodes, "the questions"),
        )
        yield from _by_column(self.node, of_nodes)
        ages = np.where(seen & (dates > ALWAYS), history.times - dates, 0) / DAY
        yield (
            _DATE,
            Named(
                np.column_stack([history.times / DAY, np.log1p(ages)]),
                ["the date", "the date, since the node's"],
            ),
        )

        hindsight = self._hindsight(graph, history)
        direct: dict[str, np.ndarray] = {}
        for name, look in self.looks.items():
            values, names = hindsight.columns(look)
            means = {
                each: column
                for each, column in zip(names, values.T, strict=True)
                if each.startswith("mean ")
            }
            if not look.followed and look.at != "all":
                direct = means | direct
            elif look.followed and len(look.spans) > 1:
                # The high half: how the node's own history differs from theirs.
                shared = [each for each in means if each in direct][: len(means) // len(look.spans)]
                values = np.column_stack([values, *(direct[each] - means[each] for each in shared)])
                names = names + [f"its own less their {each}" for each in shared]
            yield name, Named(values, names)

    def _hindsight(self, graph: Graph, history: History) -> PointInTimeJoin:
        given = _labels_of(graph, None).then(history.earlier).then(self.earlier)
        nodes = find_ids(given.ids, history.kinds[history.kind].ids)
        if history.own_rows:  # Ids may be the rows' numbers, which another file gives to others.
            nodes = np.where(history.dates[history.kind][nodes] == given.times, nodes, -1)
        # In one order, wherever they came from, so that their sums are rounded alike.
        order = (
            pl.DataFrame({"time": given.times, "id": given.ids})
            .with_row_index()
            .sort("time", "id", maintain_order=True)["index"]
            .to_numpy()
        )
        labels = Kind(_NO_IDS, given.labels.gather(order).to_frame("label"))
        relations = self._relations(history)

        def named(narrow: Narrow, kind: Kind, count: int, name: str) -> Named:
            return Named(
                narrow.transform(kind, count, name), [f"{name}.{each}" for each in narrow.names]
            )

        kinds = {name: history.kinds[name] for name in self.kinds}
        return PointInTimeJoin(
            history,
            relations,
            np.append(history.nodes, nodes[order]).astype(np.int32),
            np.append(history.times, given.times[order]),
            graph.num_nodes,
            graph.num_nodes + np.arange(len(order)),
            Named(self.labels.transform(labels, len(order), "the labels"), self.labels.names),
            {k: named(self.kinds[k], each, len(each.ids), k) for k, each in kinds.items()},
            {
                k: named(self.edges[k], Kind(_NO_IDS, each.columns), len(each), k)
                for k, each in relations.items()
            },
        )

    def _relations(self, history: History) -> dict[str, Relation]:
        found = {name: _relation(history, name, self.relations) for name in self.relations}
        timed = (look.last.outward for look in self.looks.values() if len(look.spans) > 1)
        for name in sorted({step[0] for steps in timed for step in steps}):
            if len(found[name]) and history.times_of(found[name]).max() == ALWAYS:
                raise InputError(
                    f"The model was fitted with a date for each of the edges {name!r}, which this "
                    "data lacks. Give that column under the same name, or name it with --time."
                )
        if new := [e.name for e in history.relations if len(e) and e not in found.values()]:
            note("warning", f"Passed over the edges {listed(new)}: there were none to learn from.")
        return found

    def _with_own_columns(self, graph: Graph) -> Graph:
        """A question that --at makes has no row, and so none of the columns of one."""
        if not (names := [each.name for each in self.question.encoder.encodings]):
            return graph
        if not graph.columns.width:
            empty = pl.repeat(None, graph.num_nodes, dtype=pl.String, eager=True)
            graph = replace(graph, columns=pl.DataFrame(dict.fromkeys(names, empty)))
        blank = graph.columns.select(pl.all_horizontal(pl.all().is_null())).to_series().to_numpy()
        asked = blank if graph.labels is None else blank[~graph.labels.known]
        if len(asked) and asked.all():
            note(
                "warning",
                f"The model learned from {listed(names)}, which the open questions lack, so it may "
                "do worse than its estimate. Give those questions rows, or fit with --ignore.",
            )
        return graph

    def _warn_of_dates(self, history: History, labels: Labels | None) -> None:
        """Where the questions, or their history, lie too early or too late for this fit."""
        learned = self.earlier.times.max(initial=ALWAYS)
        asked = history.times if labels is None else history.times[~labels.known]
        if count := int(np.sum(asked <= learned + history.horizon)):
            text = f"The model learned from labels that came after {counted(count, 'question')}"
            note("warning", f"{text} without one, so the estimate is not for those.", count)
        if self.relations and ALWAYS < learned < (first := history.first_event) < np.inf:
            note(
                "warning",
                f"The data begins on {written(first)}, after the last label of the fit, so its "
                "nodes will seem to have no past. Give the earlier rows too.",
            )
        last = history.last_event
        if last > ALWAYS and (count := int(np.sum(history.times > last + self.patience))):
            note(
                "warning",
                f"The last event is of {written(last)}, up to "
                f"{span_in_words(history.times.max() - last)} before {counted(count, 'question')}. "
                "Their nodes will seem to have gone quiet. Give later data, or an earlier date.",
                count,
            )


def _own_columns(graph: Graph) -> Kind:
    return Kind(graph.ids, graph.columns, None, graph.column_types)


def _by_column(narrow: Narrow, values: np.ndarray) -> Iterator[tuple[str, Named]]:
    owners, names = np.array([each.name for each in narrow.owners]), np.array(narrow.names)
    for name in dict.fromkeys(owners.tolist()):
        yield name, Named(values[:, owners == name], names[owners == name].tolist())


def _labels_of(graph: Graph, mask: np.ndarray | None) -> EarlierLabels:
    if (labels := graph.labels) is None or graph.history is None:
        return EarlierLabels()
    mask = labels.known if mask is None else mask
    return EarlierLabels.of(labels, mask, graph.ids, graph.history.times)


def _relation(history: History, name: str, fitted: dict[str, list[str]]) -> Relation:
    """By name, or else the one that has taken its place, as a later file's would."""

    def is_alike(other: str, ends: list[str]) -> bool:
        return ends == fitted[name] and other.endswith(AGAINST) == name.endswith(AGAINST)

    here = {e.name: e for e in history.relations if is_alike(e.name, [e.source, e.target])}
    if name in here:
        return here[name]
    gone = [each for each, ends in fitted.items() if is_alike(each, ends) and each not in here]
    new = [each for each in here if each not in fitted]
    if len(gone) == len(new) == 1:
        return here[new[0]]
    raise InputError(
        f"The model was fitted with the edges {name!r}, which this data lacks. Give the same files "
        "or tables as for the fit, under the same names."
    )
