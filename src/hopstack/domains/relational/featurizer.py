"""The featurizer of the other node types and of the edge types."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from hopstack.domains.relational.measures import along_metapaths
from hopstack.features.block import Block
from hopstack.features.columns.encoder import Encoder
from hopstack.features.featurizer import Featurizer
from hopstack.features.hetero_graph import HeteroGraph
from hopstack.features.measures import Measure, Sample
from hopstack.features.setup import Setup
from hopstack.graph.adjacency import no_edges
from hopstack.graph.assembly.edges import AGAINST
from hopstack.graph.dataset import Dataset
from hopstack.graph.tables import EdgeType, FeatureTable, NodeType
from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError, listed, muted_notes, note
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import MANY_ROWS
from hopstack.runtime.store.store import IN_MEMORY

_CROWD, _STRONGEST = 5, 10


@stored("linked tables")
@dataclass(frozen=True, eq=False, kw_only=True)
class LinkedTables(Featurizer):
    """Encodes each table on its own. `MetapathBlocks` then carry the columns along metapaths.

    Attributes:
        ends: The source and the target of each edge type that is used.
        node_types, edge_types: The encoder of each other node type, and of edges with features.
        strengths: As in `HeteroGraph`.
        by_file: Whether edge types are named after their files, which later ones seldom keep.
    """

    predicted: str
    ends: dict[str, list[str]]
    node_types: dict[str, Encoder]
    edge_types: dict[str, Encoder]
    strengths: dict[str, float]
    by_file: bool

    @classmethod
    def fit(cls, dataset: Dataset, task: Task, setup: Setup) -> Self | None:
        if task.dated is not None or not (dataset.edge_types or dataset.other_node_types):
            return None

        def fitted(table: FeatureTable) -> Encoder:
            some = table.take(np.arange(0, len(table), 1 + len(table) // MANY_ROWS))
            with muted_notes():  # `describe` says what was made of each column.
                return Encoder.fit(some, replace(setup, bags="tfidf", store=IN_MEMORY))

        edges = dataset.edge_types
        encoders = {name: fitted(each) for name, each in edges.items() if each.columns.width}
        most = max(map(len, edges.values()), default=0)
        return cls(
            predicted=dataset.predicted,
            ends={name: [each.source, each.target] for name, each in edges.items()},
            node_types={name: fitted(each) for name, each in dataset.other_node_types.items()},
            edge_types={name: each for name, each in encoders.items() if each.encodings},
            strengths={name: _strength(each, most) for name, each in edges.items()},
            by_file=not (setup.schema.table or setup.schema.options.edge_type),
        )

    def transform(self, dataset: Dataset, task: Task, setup: Setup) -> Block:
        return Block(np.zeros((len(task), 0), np.float32))

    def encoded_graph(self, dataset: Dataset, setup: Setup) -> HeteroGraph:
        if gone := [name for name in self.node_types if name not in dataset.other_node_types]:
            raise InputError(
                f"The model was fitted with nodes of the type {gone[0]!r}, which this data lacks. "
                "Give the same files or tables as for the fit."
            )
        edges, setup = self._matched(dataset), replace(setup, bags="tfidf", store=IN_MEMORY)
        of_nodes = {k: e.apart(dataset.node_types[k], k, setup) for k, e in self.node_types.items()}
        of_edges = {k: e.apart(edges[k], k, setup) for k, e in self.edge_types.items()}
        others = {
            name: NodeType(dataset.node_types[name].ids, features=block.features)
            for name, block in of_nodes.items()
        }
        for name, each in edges.items():
            features = of_edges[name].features if name in of_edges else None
            edges[name] = replace(each, columns=pl.DataFrame(), features=features)
        return HeteroGraph(
            {self.predicted: NodeType(dataset.nodes.ids), **others},
            no_edges(len(dataset.nodes)),
            edges,
            node_layouts={name: block.take(np.arange(0)) for name, block in of_nodes.items()},
            edge_layouts={name: block.take(np.arange(0)) for name, block in of_edges.items()},
            strengths=self.strengths,
            schema=setup.schema,
        )

    def reads(self) -> dict[str, list[str]]:
        encoders = self.node_types | self.edge_types
        return {name: [] for name in self.ends} | {k: e.sources() for k, e in encoders.items()}

    def describe(self) -> list[dict[str, Any]]:
        encoders = (*self.node_types.items(), *self.edge_types.items())
        return [row for name, encoder in encoders for row in encoder.describe(name)]

    def measures(self, sample: Sample) -> Iterator[Measure]:
        return along_metapaths(sample)

    def watched(self, dataset: Dataset, task: Task) -> dict[str, tuple[Encoder, FeatureTable]]:
        edges = self._matched(dataset)
        of_nodes = {k: (e, dataset.node_types[k]) for k, e in self.node_types.items()}
        return {**of_nodes, **{k: (e, edges[k]) for k, e in self.edge_types.items()}}

    def _matched(self, dataset: Dataset) -> dict[str, EdgeType]:
        """By name, or else in order, since a later file seldom has the earlier one's name."""

        def renamed(node_type: str) -> str:
            return self.predicted if node_type == dataset.predicted else node_type

        left = {
            name: replace(each, source=renamed(each.source), target=renamed(each.target))
            for name, each in dataset.listed_edge_types().items()
        }
        found = {name: left.pop(name) for name in self.ends if name in left}
        for name, ends in self.ends.items():
            if name in found:
                continue
            alike = [
                key
                for key, each in left.items()
                if [each.source, each.target] == ends
                and key.endswith(AGAINST) == name.endswith(AGAINST)
            ]
            if alike and self.by_file:
                text = (
                    f"Treated the edges {alike[0]!r} as the ones that were called {name!r} in "
                    "training."
                )
                note("guessed", text)
                found[name] = replace(left.pop(alike[0]), name=name)
            elif self.by_file and not name.endswith(AGAINST):
                raise InputError(
                    f"The model was fitted with the edges {name!r}, which this data lacks. Give "
                    "that table too; one with only its header says that there are none."
                )
            else:
                text = f"The model was fitted with the edges {name!r}, and now there are none."
                note("warning", text)
                found[name] = self._empty(name, dataset.directed)
        fitted = self.ends.values()
        if new := [key for key, each in left.items() if [each.source, each.target] in fitted]:
            note(
                "warning",
                f"The model was fitted without the edges {listed(new)}. Fit it again.",
            )
        # A table without rows has no typed columns.
        return {
            name: found[name] if len(found[name]) else self._empty(name, dataset.directed)
            for name in self.ends
        }

    def _empty(self, name: str, directed: bool) -> EdgeType:
        (source, target), none = self.ends[name], np.zeros(0, int)
        names = self.edge_types[name].sources() if name in self.edge_types else []
        columns = pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        symmetric = source == target and not directed
        return EdgeType(name, source, target, none, none, None, symmetric, columns=columns)


def _strength(edge_type: EdgeType, most_edges: int) -> float:
    """A small edge type is lifted, lest the largest drown it. Hubs reach far already."""
    if edge_type.negative:
        return 0.0
    fewest_ends = min(pl.Series(ends).n_unique() for ends in (edge_type.starts, edge_type.ends))
    count = max(len(edge_type), 1)
    crowding = max(count / max(fewest_ends, 1) / _CROWD, 1)
    return float(np.clip((most_edges / count / crowding) ** 0.5, 1, _STRONGEST))
