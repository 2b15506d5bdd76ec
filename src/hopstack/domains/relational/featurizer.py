"""The encoders of a graph's other kinds of node, and of its edges."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.domains.molecules.featurizer import MoleculeEncoder
from hopstack.domains.relational.hetero_graph import HeteroGraph
from hopstack.domains.temporal.featurizer import TimeEncoder
from hopstack.features.columns.encoder import Encoder
from hopstack.features.columns.scalers import Bags
from hopstack.features.groups import Encoded
from hopstack.features.inputs import Inputs
from hopstack.graph.adjacency import no_edges
from hopstack.graph.edges import AGAINST
from hopstack.graph.fields import row_numbers
from hopstack.graph.graph import Graph
from hopstack.graph.label_copies_elsewhere import without_label_copies
from hopstack.graph.molecules import Molecules
from hopstack.graph.relations import Kind, Relation
from hopstack.graph.units import Data, nodes_of
from hopstack.runtime.messages import InputError, listed, muted_notes, note
from hopstack.runtime.progress import Callback, no_progress
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import MANY_ROWS
from hopstack.runtime.store.store import IN_MEMORY, Store

_CROWD, _STRONGEST = 5, 10


@stored("web encoder")
@dataclass(frozen=True, eq=False, kw_only=True)
class WebEncoder(Encoder):
    """Beside the predicted kind's columns, each other kind's are encoded on their own.

    Attributes:
        kind: The name of the predicted kind.
        relations: The source and the target of each that is used.
        kinds, edges: The encoder of each other kind, and of each relation that has features.
        strengths: As in `HeteroGraph`.
    """

    kind: str
    relations: dict[str, list[str]]
    kinds: dict[str, Encoder]
    edges: dict[str, Encoder]
    strengths: dict[str, float]

    @classmethod
    def around(cls, own: Encoder, graph: Graph, progress: Callback = no_progress) -> Self:
        kinds, relations = without_label_copies(graph)
        fitted = partial(_fitted, reading=graph.reading, progress=progress)
        with muted_notes():  # `describe` says what was made of each column.
            encoders = {name: fitted(kind) for name, kind in kinds.items()}
            edges = {each.name: fitted(_edges_of(each)) for each in relations}
        ends = {each.name: [each.source, each.target] for each in relations}
        edges = {name: each for name, each in edges.items() if each.encodings}
        most = max(map(len, relations), default=0)
        strengths = {each.name: _strength(each, most) for each in relations}
        return cls(
            **vars(own),
            kind=graph.kind,
            relations=ends,
            kinds=encoders,
            edges=edges,
            strengths=strengths,
        )

    def transform(
        self, data: Data, store: Store = IN_MEMORY, progress: Callback = no_progress
    ) -> Inputs:
        own = super().transform(data, store, progress)
        return replace(own, web=self._web(nodes_of(data), progress))

    def _web(self, graph: Graph, progress: Callback) -> HeteroGraph:
        encoded = partial(_encoded, reading=graph.reading, progress=progress)
        kinds = {name: self._kind(graph, name) for name in self.kinds}
        relations = self._matched(graph)
        return HeteroGraph(
            self.kind,
            graph.num_nodes,
            {name: kind.ids for name, kind in kinds.items()},
            {name: encoded(self.kinds[name], kind, name) for name, kind in kinds.items()},
            {name: replace(each, columns=pl.DataFrame()) for name, each in relations.items()},
            {k: encoded(each, _edges_of(relations[k]), k) for k, each in self.edges.items()},
            self.strengths,
        )

    def describe(self) -> list[dict[str, Any]]:
        """The other kinds' columns follow, each after its table's name."""
        return super().describe() + [
            row | {"column": f"{name}.{row['column']}"}
            for name, encoder in (*self.kinds.items(), *self.edges.items())
            for row in encoder.describe()
        ]

    def _kind(self, graph: Graph, name: str) -> Kind:
        if name not in graph.other_kinds:
            raise InputError(
                f"The model was fitted with nodes of the kind {name!r}, which this data lacks. "
                "Give the same files or tables as for the fit."
            )
        return graph.other_kinds[name]

    def _matched(self, graph: Graph) -> dict[str, Relation]:
        """By name, or else in order, since a later file seldom has the earlier one's name."""

        def renamed(kind: str) -> str:
            return self.kind if kind == graph.kind else kind

        given = graph.relations or (
            Relation.of_adjacency(graph.adjacency, self.kind, graph.directed),
        )
        left = {
            e.name: replace(e, source=renamed(e.source), target=renamed(e.target)) for e in given
        }
        found = {name: left.pop(name) for name in self.relations if name in left}
        # A type of edge or a key is no file, so another name there means another relation.
        by_file = not {"edge_type", "table"} & graph.reading.keys()
        for name, ends in self.relations.items():
            if name in found:
                continue
            alike = [
                key
                for key, each in left.items()
                if [each.source, each.target] == ends
                and key.endswith(AGAINST) == name.endswith(AGAINST)
            ]
            if alike and by_file:
                text = f"Took the edges {alike[0]!r} for those that were {name!r} in the fit."
                note("guessed", text)
                found[name] = replace(left.pop(alike[0]), name=name)
            else:
                text = f"The model was fitted with the edges {name!r}, and now there are none."
                note("warning", text)
                found[name] = self._empty(name, graph.directed)
        fitted = self.relations.values()
        if new := [key for key, each in left.items() if [each.source, each.target] in fitted]:
            note(
                "warning",
                f"The model was fitted without the edges {listed(new)}. Fit it again.",
            )
        return {name: found[name] for name in self.relations}

    def _empty(self, name: str, directed: bool) -> Relation:
        (source, target), none = self.relations[name], np.zeros(0, int)
        names = self.edges[name].sources() if name in self.edges else []
        columns = pl.DataFrame(schema=dict.fromkeys(names, pl.String))
        symmetric = source == target and not directed
        return Relation(name, source, target, none, none, None, columns, symmetric)


def fit_encoder(data: Data, bags: Bags = "tfidf", progress: Callback = no_progress) -> Encoder:
    if isinstance(data, Molecules):
        return MoleculeEncoder.of(data, bags, progress)
    if (graph := nodes_of(data)).history is not None:
        return TimeEncoder.of(graph)
    own = Encoder.fit(data, bags, progress)
    return WebEncoder.around(own, graph, progress) if graph.relations else own


def _strength(relation: Relation, most_edges: int) -> float:
    """A small relation is lifted, lest the largest drown it. Hubs reach far already."""
    fewest_ends = min(pl.Series(ends).n_unique() for ends in (relation.starts, relation.ends))
    count = max(len(relation), 1)
    crowding = max(count / max(fewest_ends, 1) / _CROWD, 1)
    return float(np.clip((most_edges / count / crowding) ** 0.5, 1, _STRONGEST))


def _edges_of(relation: Relation) -> Kind:
    ids = row_numbers(len(relation) * bool(relation.columns.width))
    return Kind(ids, relation.columns, None, relation.column_types)


def _as_graph(kind: Kind) -> Graph:
    return Graph(adjacency=no_edges(len(kind.ids)), **vars(kind))


def _fitted(kind: Kind, reading: dict[str, Any], progress: Callback) -> Encoder:
    graph = replace(_as_graph(kind), reading=reading)
    rows = np.arange(0, graph.num_nodes, 1 + graph.num_nodes // MANY_ROWS)
    return Encoder.fit(
        graph.with_nodes(rows, sparse.csr_array((len(rows),) * 2)), progress=progress
    )


def _encoded(
    encoder: Encoder, kind: Kind, name: str, reading: dict[str, Any], progress: Callback
) -> Encoded:
    try:
        with muted_notes():
            inputs = encoder.transform(replace(_as_graph(kind), reading=reading), progress=progress)
    except InputError as error:
        raise InputError(f"In {name!r}: {error}") from error
    return Encoded(inputs.features, inputs.groups)
