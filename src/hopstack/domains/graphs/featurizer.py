"""The featurizers of the predicted nodes' own columns, and of whole graphs' own."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from hopstack.domains.graphs.measures import of_neighbours, of_whole_graphs
from hopstack.features.block import Block
from hopstack.features.columns.encoder import Encoder
from hopstack.features.featurizer import Featurizer
from hopstack.features.measures import Measure, Sample
from hopstack.features.setup import Setup
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import Molecules
from hopstack.graph.tables import FeatureTable
from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.codec import stored


@dataclass(frozen=True, eq=False)
class _OwnColumns(Featurizer):
    """The encoder of one table, which was called `name`."""

    encoder: Encoder
    name: str

    def table(self, dataset: Dataset, task: Task) -> FeatureTable:
        return dataset.nodes if self.of_nodes else task.table

    def transform(self, dataset: Dataset, task: Task, setup: Setup) -> Block:
        if task.dated is not None:
            raise InputError(
                "The model was fitted without dates. Leave out `time`, or fit again with it."
            )
        return self.encoder.transform(self.table(dataset, task), self.name, setup)

    def reads(self) -> dict[str, list[str]]:
        return {self.name: self.encoder.sources()}

    def describe(self) -> list[dict[str, Any]]:
        return self.encoder.describe()

    def watched(self, dataset: Dataset, task: Task) -> dict[str, tuple[Encoder, FeatureTable]]:
        return {"": (self.encoder, self.table(dataset, task))}


@stored("node columns")
class NodeColumns(_OwnColumns):
    of_nodes = True

    @classmethod
    def fit(cls, dataset: Dataset, task: Task, setup: Setup) -> Self | None:
        if task.dated is not None or isinstance(task.entities, Molecules):
            return None
        return cls(Encoder.fit(dataset.nodes, setup), dataset.predicted)

    def measures(self, sample: Sample) -> Iterator[Measure]:
        inputs = sample.blocks.inputs
        columns = partial(
            sample.columns, self.name, self.encoder, sample.dataset.nodes, encoded=inputs.features
        )
        if inputs.entities.level == "graphs":
            yield from of_whole_graphs(sample, columns)
            return
        yield from columns(sample.rows)
        if inputs.hetero is None:
            yield from of_neighbours(sample, columns)


@stored("graph columns")
class GraphColumns(_OwnColumns):
    """Such as those beside a column of molecules."""

    @classmethod
    def fit(cls, dataset: Dataset, task: Task, setup: Setup) -> Self | None:
        if task.entities.level == "nodes" or not task.table.columns.width:
            return None
        return cls(Encoder.fit(task.table, setup), task.entities.noun)

    def measures(self, sample: Sample) -> Iterator[Measure]:
        encoded = (block := sample.blocks.inputs.of_graphs) and block.features
        return sample.columns(self.name, self.encoder, sample.task.table, sample.rows, "", encoded)
