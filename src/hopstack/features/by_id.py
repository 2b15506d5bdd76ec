"""Vectors and labels that belong to particular nodes, and find them again in another graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from operator import matmul
from typing import Any, Self

import numpy as np
import polars as pl

from hopstack.features.inputs import Inputs
from hopstack.runtime.store.adjacency import by_rows
from hopstack.runtime.store.codec import stored
from hopstack.targets.examples import Examples
from hopstack.targets.target import Target

_HOPS = 8


@stored("kept by id")
@dataclass(frozen=True, eq=False)
class KeptById:
    """A row of `vectors` for each of the distinct `ids`."""

    ids: pl.Series
    vectors: np.ndarray

    def on(self, inputs: Inputs) -> np.ndarray:
        """A vector for each node of a graph.

        A known node gets its own. A new node gets the weighted mean of those neighbours that are
        nearer than it to a known node, or zeros if no known node is within 8 hops. The result
        may be `vectors` itself, and must not be changed.
        """
        if inputs.same_nodes and inputs.ids.equals(self.ids):
            return self.vectors
        positions = self._positions(inputs)
        reached = positions >= 0
        vectors = np.zeros((len(positions), *self.vectors.shape[1:]), self.vectors.dtype)
        vectors[reached] = self.vectors[positions[reached]]
        if reached.all() or not reached.any():
            return vectors
        adjacency = inputs.hops.undirected
        for _ in range(_HOPS):
            waiting = np.flatnonzero(~reached)
            weights = by_rows(adjacency, matmul, reached.astype(np.float64))[waiting]
            nodes, weights = waiting[weights > 0], weights[weights > 0]
            if not len(nodes):
                break
            vectors[nodes] = adjacency[nodes].multiply(1 / weights[:, None]).tocsr() @ vectors
            reached[nodes] = True
        return vectors

    def overlap(self, inputs: Inputs) -> float:
        """The share of a graph's nodes that are known."""
        return np.count_nonzero(self._positions(inputs) >= 0) / max(len(inputs.ids), 1)

    def _positions(self, inputs: Inputs) -> np.ndarray:
        """Each node's row in `vectors`, or -1."""
        if not inputs.same_nodes:
            return np.full(len(inputs.ids), -1)
        return find_ids(inputs.ids, self.ids)


@stored("known labels")
@dataclass(frozen=True, eq=False)
class KnownLabels:
    """The training labels, so that they can be found again in a graph that has changed."""

    ids: pl.Series
    values: np.ndarray
    weights: np.ndarray | None = None

    @classmethod
    def of(cls, inputs: Inputs, labels: Examples, needed: bool = True) -> Self:
        kept = labels if needed and inputs.entities.share_ids else Examples.none(labels.target)
        return cls(inputs.ids.gather(kept.rows), kept.values, kept.weights)

    def on(self, inputs: Inputs, target: Target) -> Examples:
        """The labels of the nodes that this graph shares with the training graph."""
        if not (len(self.ids) and inputs.same_nodes):
            return Examples.none(target)
        rows = find_ids(self.ids, inputs.ids)
        return Examples(target, rows, self.values, self.weights).take(rows >= 0)


def keeps_ids(basis: Mapping[str, Any]) -> bool:
    """Whether any part of it, or of a basis within it, belongs to particular nodes."""
    return any(
        keeps_ids(part) if isinstance(part, Mapping) else isinstance(part, KeptById)
        for part in basis.values()
    )


def find_ids(wanted: pl.Series, ids: pl.Series) -> np.ndarray:
    """Where each wanted id is among the distinct `ids`, or -1."""
    if wanted.equals(ids):
        return np.arange(len(ids))
    places = ids.to_frame("id").with_row_index("position")
    found = wanted.to_frame("id").join(places, on="id", how="left", maintain_order="left")
    return found["position"].cast(pl.Int64).fill_null(-1).to_numpy()
