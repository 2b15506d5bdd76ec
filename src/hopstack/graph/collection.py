"""`GraphCollection`: the public face of a `Dataset` and a `Task` about whole graphs."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Self

import numpy as np

from hopstack.graph.data import Data
from hopstack.graph.graph import Graph
from hopstack.graph.labels import Labels, checked_labels
from hopstack.graph.side_by_side import stack_graphs
from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError
from hopstack.schema.schema import Schema


class GraphCollection(Data):
    """A sequence of graphs, held as one block-diagonal graph."""

    @staticmethod
    def from_graphs(graphs: Any, labels: Any = None) -> "GraphCollection":
        """Gather `Graph`s, PyG `Data`s or NetworkX graphs. Without `labels`, PyG's `y` is used."""
        if not isinstance(graphs, GraphCollection):
            graphs = GraphCollection.of(stack_graphs(graphs, with_labels=labels is None))
        if labels is None:
            return graphs
        labels = labels if isinstance(labels, Labels) else checked_labels(labels)
        if len(labels) != len(graphs):
            raise InputError(
                f"There are {len(labels):,} labels for {len(graphs):,} graphs. Give one for each."
            )
        reader = graphs.reader and partial(_labelled, graphs, labels)
        return graphs.changed(task=replace(graphs.task, labels=labels), reader=reader)

    @property
    def union(self) -> Graph:
        """All the graphs side by side. Node ids repeat from one graph to the next."""
        return Graph.of(Data(self.dataset, Task.of_nodes(self.dataset.nodes.ids)))

    @property
    def offsets(self) -> np.ndarray:
        """Graph `g` is the nodes of `union` from `offsets[g]` up to `offsets[g + 1]`."""
        return np.asarray(self.task.entities.offsets)

    def take(self, positions: Any) -> Self:
        """The graphs at these positions, in this order; or those where a mask is true."""
        return self.select(np.arange(len(self))[positions])

    def __len__(self) -> int:
        return len(self.task)

    def __getitem__(self, index: int) -> Graph:
        return self.select(np.array([range(len(self))[index]])).union

    def __iter__(self) -> Iterator[Graph]:
        return (self[index] for index in range(len(self)))

    def __repr__(self) -> str:
        return f"GraphCollection(graphs={len(self)}, nodes={len(self.dataset.nodes)})"


def _labelled(graphs: Data, labels: Labels, schema: Schema) -> Data:
    return graphs.read_by(schema).with_task(labels=labels)
