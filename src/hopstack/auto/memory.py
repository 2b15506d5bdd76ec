"""The training labels, kept by id so that they can be found again in a graph that has changed."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from hopstack.training.problem import Examples, Inputs, State

_SAMPLED_EDGES, _FEWEST_EDGES, _LEAST_SURVIVING = 200, 20, 0.2


@dataclass(frozen=True, eq=False)
class Memory:
    """Labelled ids with their targets, and the two ends of a sample of the training graph's edges.

    Unrelated graphs often share ids, since both number their nodes from 0. The edges tell.
    """

    ids: pl.Series
    targets: np.ndarray
    edge_starts: pl.Series
    edge_ends: pl.Series

    @classmethod
    def of(cls, inputs: Inputs, labels: Examples) -> Self:
        adjacency, ids = inputs.adjacency, inputs.ids
        entries = np.arange(0, adjacency.nnz, max(1, adjacency.nnz // _SAMPLED_EDGES))
        starts = np.searchsorted(adjacency.indptr, entries, side="right") - 1
        ends = adjacency.indices[entries]
        return cls(ids.gather(labels.rows), labels.targets, ids.gather(starts), ids.gather(ends))

    def labels_in(self, inputs: Inputs) -> Examples:
        """The labels of the nodes that this graph shares with the training graph."""
        rows = _rows(self.ids, inputs)
        present = np.flatnonzero((rows >= 0) & self._is_related(inputs))
        return Examples(rows[present], self.targets[present])

    def state(self) -> State:
        return dict(vars(self))

    def _is_related(self, inputs: Inputs) -> bool:
        starts, ends = _rows(self.edge_starts, inputs), _rows(self.edge_ends, inputs)
        both = (starts >= 0) & (ends >= 0)
        if both.sum() < _FEWEST_EDGES or not inputs.adjacency.nnz:
            return True
        return bool(np.mean(inputs.adjacency[starts[both], ends[both]] > 0) >= _LEAST_SURVIVING)


def _rows(ids: pl.Series, inputs: Inputs) -> np.ndarray:
    """Each id's row in the graph, or -1."""
    rows = inputs.ids.to_frame("id").with_row_index("row")
    found = ids.to_frame("id").join(rows, on="id", how="left", maintain_order="left")
    return found["row"].cast(pl.Int64).fill_null(-1).to_numpy()
