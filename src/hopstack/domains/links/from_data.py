"""`LinkEncoder`: from a dataset and a task of pairs to the `Links` that a model reads."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from hopstack.domains.links.links import Edges, End, Evidence, Links, Side
from hopstack.features.columns.encoder import Encoder
from hopstack.features.measures import measures_of
from hopstack.features.setup import Setup
from hopstack.graph.data import Data
from hopstack.graph.pairs import links_of, pairs_of
from hopstack.graph.tables import EdgeType
from hopstack.graph.written_types import with_guessed_types, with_written_types
from hopstack.runtime.messages import InputError, listed
from hopstack.runtime.store.codec import stored
from hopstack.schema.nouns import kind_named


@stored("link encoder")
@dataclass(frozen=True, eq=False)
class LinkEncoder:
    """It keeps the fit's names, since a later copy of a file may have another.

    Attributes:
        name: That of the links.
        encoders: For the sources' columns and then any targets', by the name of the node type.
        evidence: The two ends of each other relation, by its name.
    """

    name: str
    encoders: dict[str, Encoder]
    evidence: dict[str, list[End]]
    directed: bool

    @classmethod
    def fit_transform(cls, data: Data, setup: Setup) -> tuple[Self, Links]:
        data = with_written_types(data)
        tables = {name: data.dataset.node_types[name] for name in _node_types(data)}
        # In order of id, so that no mean is rounded otherwise for another order of the rows.
        ordered = {k: nodes.take(nodes.ids.arg_sort().to_numpy()) for k, nodes in tables.items()}
        if links_of(data).times is not None:
            ordered = {k: with_guessed_types(nodes) for k, nodes in ordered.items()}
        encoders = {_called(k, data): Encoder.fit(nodes, setup) for k, nodes in ordered.items()}
        found = cls(links_of(data).name, encoders, _ends_of_evidence(data), pairs_of(data).directed)
        return found, found.transform(data, setup)

    def transform(self, data: Data, setup: Setup) -> Links:
        dataset, links = data.dataset, links_of(data)
        self._check(data)
        sides: list[Side] = []
        for (name, encoder), given in zip(self.encoders.items(), _node_types(data), strict=True):
            nodes = dataset.node_types[given]
            block = encoder.transform(nodes, name, setup)
            features = block.features if block.columns else None
            measures = partial(
                measures_of, name, encoder, nodes, Setup(setup.schema), encoded=features
            )
            sides.append(Side(name, nodes.ids, features, block.columns, nodes.since, measures))
        evidence = []
        for name, given in self._matched(_ends_of_evidence(data)).items():
            (start, end), edges = self.evidence[name], dataset.edge_types[given]
            ids = dataset.node_types[edges.target].ids if end == "other" else None
            evidence.append(Evidence(name, start, end, _edges(edges), ids))
        sources, targets = (*sides, None)[:2]
        assert sources is not None
        times = pairs_of(data).at, pairs_of(data).whole_until
        return Links(self.name, sources, targets, _edges(links), self.directed, evidence, *times)

    def describe(self) -> list[dict[str, Any]]:
        """As a `Featurizer` does. The targets' columns come after the name of their node type."""
        pairs = enumerate(self.encoders.items())
        return [row for k, (name, each) in pairs for row in each.describe(name if k else None)]

    def _check(self, data: Data) -> None:
        if len(_node_types(data)) != len(self.encoders):
            names = " to ".join(map(repr, self.encoders))
            ends = f"from {names}" if len(self.encoders) > 1 else "within one node type"
            raise InputError(
                f"The model was fitted on links {ends}, but these links are of another kind. Read "
                "them with the same `other_kind` as in training, or fit again."
            )
        if self.directed and links_of(data).symmetric:
            raise InputError("The model was fitted on directed links. Read these with `directed`.")

    def _matched(self, given: dict[str, list[End]]) -> dict[str, str]:
        """Each relation of the fit with its namesake, or else the next with the same ends."""
        found, spare = {}, [name for name in given if name not in self.evidence]
        for name, ends in self.evidence.items():
            alike = [each for each in (name, *spare) if given.get(each) == ends]
            if not alike:
                raise InputError(
                    f"The model was fitted with {name!r} as evidence, but this data has only "
                    f"{listed(given) or 'the links'}. Give {name!r} too, even if it is empty."
                )
            found[name], spare = alike[0], [each for each in spare if each != alike[0]]
        return found


def _node_types(data: Data) -> list[str]:
    links = links_of(data)
    return [*dict.fromkeys([links.source, links.target])]


def _called(node_type: str, data: Data) -> str:
    """A plain graph's nodes have no name, but the first column of its edges may give them one."""
    edges = data.schema.tables.get("edges")
    column = data.schema.options.source or (edges and edges.roles.get("source")) or ""
    return (_node_types(data) == ["node"] and kind_named(column)) or node_type


def _ends_of_evidence(data: Data) -> dict[str, list[End]]:
    links = links_of(data)
    ends: dict[str, End] = {links.target: "target", links.source: "source"}
    others = (each for each in data.dataset.edge_types.values() if each is not links)
    return {each.name: [ends[each.source], ends.get(each.target, "other")] for each in others}


def _edges(edges: EdgeType) -> Edges:
    return Edges(edges.starts, edges.ends, edges.weights, edges.times)
