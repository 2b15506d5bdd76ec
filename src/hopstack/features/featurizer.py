"""`Featurizer`: what a new kind of feature implements. A job runs a list of them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from hopstack.features.block import Block, side_by_side
from hopstack.features.columns.encoder import Encoder
from hopstack.features.columns.nearest import link_nearest
from hopstack.features.edge_weights import in_units_of, typical_weight
from hopstack.features.hetero_graph import HeteroGraph
from hopstack.features.inputs import Inputs
from hopstack.features.measures import Measure, Sample
from hopstack.features.setup import Setup
from hopstack.graph.adjacency import no_edges
from hopstack.graph.dataset import Dataset
from hopstack.graph.tables import FeatureTable
from hopstack.graph.task import Task
from hopstack.runtime.messages import note
from hopstack.runtime.progress import show_stage
from hopstack.runtime.store.codec import stored


class Featurizer(ABC):
    """A new one is a stored dataclass, whose fields are its state, in `FEATURIZERS`.

    Attributes:
        of_nodes: Whether its block has a row for each node of whole graphs, and not for each graph.
    """

    of_nodes: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def fit(cls, dataset: Dataset, task: Task, setup: Setup) -> Self | None:
        """`None` if this data has nothing for it. With dates it learns before `task.cutoff`."""

    @classmethod
    def fit_transform(cls, dataset: Dataset, task: Task, setup: Setup) -> tuple[Self, Block] | None:
        """`fit`, and `transform` of the same data. Override it where the two share work."""
        fitted = cls.fit(dataset, task, setup)
        return None if fitted is None else (fitted, fitted.transform(dataset, task, setup))

    @abstractmethod
    def transform(self, dataset: Dataset, task: Task, setup: Setup) -> Block:
        """A row for each entity. With dates, a row holds only what was known before its cutoff."""

    @abstractmethod
    def reads(self) -> dict[str, list[str]]:
        """The tables that it needs, each with its columns."""

    def describe(self) -> list[dict[str, Any]]:
        """For the summary: the `column`, `type`, `encoding` and `width` of what it was given."""
        return []

    def encoded_graph(self, dataset: Dataset, setup: Setup) -> HeteroGraph | None:
        """For features that depend on a fold's labels, and so are made later, from this."""
        return None

    def measures(self, sample: Sample) -> Iterator[Measure]:
        """For drivers and reasons. By default its own columns, so those had better be unscaled."""
        block = self.transform(sample.dataset, sample.task, sample.setup)
        if block.features.shape[0] == len(sample.task):
            yield from Measure.of_columns(block.columns, block.features[sample.rows])

    def watched(self, dataset: Dataset, task: Task) -> dict[str, tuple[Encoder, FeatureTable]]:
        """The tables to watch for drift, with their encoders, by name. The entities' own is ""."""
        return {}


@stored("feature union")
@dataclass(frozen=True, eq=False)
class FeatureUnion:
    """A job's fitted featurizers, whose blocks are put side by side.

    Attributes:
        weight_unit: The edge weight that counts as 1, like a self-loop. `None` is the typical one
            of the graph at hand. Whole graphs keep training's, so that none affects another.
    """

    featurizers: list[Featurizer]
    weight_unit: float | None

    @classmethod
    def fit_transform(
        cls, classes: list[type[Featurizer]], dataset: Dataset, task: Task, setup: Setup
    ) -> tuple[Self, Inputs]:
        show_stage("Making features")
        pairs = [pair for each in classes if (pair := each.fit_transform(dataset, task, setup))]
        unit = None if task.entities.share_ids else typical_weight(dataset.matrix)
        union = cls([featurizer for featurizer, _ in pairs], unit)
        return union, union._inputs([block for _, block in pairs], dataset, task, setup)

    def transform(self, dataset: Dataset, task: Task, setup: Setup) -> Inputs:
        show_stage("Making features")
        blocks = [each.transform(dataset, task, setup) for each in self.featurizers]
        return self._inputs(blocks, dataset, task, setup)

    def _inputs(self, blocks: list[Block], dataset: Dataset, task: Task, setup: Setup) -> Inputs:
        entities, dated = task.entities, task.dated is not None
        of_nodes: list[Block] = []
        of_graphs: list[Block] = []
        for each, block in zip(self.featurizers, blocks, strict=True):
            (of_nodes if each.of_nodes or entities.level == "nodes" else of_graphs).append(block)
        # A dated entity's links are in its features, and no edge joins one to another.
        ids, matrix = (
            (task.table.ids, no_edges(len(task))) if dated else (dataset.nodes.ids, dataset.matrix)
        )
        nodes = _joined(of_nodes, len(ids))
        adjacency = in_units_of(self.weight_unit or typical_weight(matrix), matrix, setup.store)
        if linked := bool(dataset.link_nearest and nodes.columns and entities.share_ids):
            adjacency = link_nearest(nodes.features)
            text = (
                "There are no edges, so each node was linked to the nodes with the most similar "
                "features"
            )
            note("guessed", f"{text} ({adjacency.nnz // 2:,} edges).", adjacency.nnz // 2)
        graphs = (each.encoded_graph(dataset, setup) for each in self.featurizers)
        return Inputs(
            **vars(nodes),
            adjacency=adjacency,
            ids=ids,
            node_type=dataset.predicted,
            entities=entities,
            directed=dataset.directed and not dated,
            link_nearest=linked,
            store=setup.store,
            hetero=next((graph for graph in graphs if graph is not None), None),
            of_graphs=_joined(of_graphs, len(task)) if of_graphs else None,
        )

    def describe(self) -> list[dict[str, Any]]:
        return [row for each in self.featurizers for row in each.describe()]


def _joined(blocks: list[Block], rows: int) -> Block:
    if len(filled := [block for block in blocks if block.columns] or blocks[:1]) == 1:
        return filled[0]
    return Block.joined(filled, side_by_side([each.features for each in filled], rows))
