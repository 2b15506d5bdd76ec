"""Short dense descriptions of nodes, learned without labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from hopstack.auto.hops import Hops, Matrix, dense, multiplier, unit_rows
from hopstack.training.problem import FeatureGroup, Inputs
from hopstack.training.structure import spectral_positions

WIDTH = 32
_SUBSPACE, _POWER_ROUNDS, _NARROW = 128, 2, 64
_STEPS, _RESTART = 10, 0.25


def few_label_embedding(inputs: Inputs, seed: int = 0) -> np.ndarray:
    """At most 32 columns in which nodes of one class tend to lie together, if linked nodes do.

    They are the smoothed features' principal components, or spectral positions if there are no
    features. A row has unit length, or is zero if nothing is known of its node.
    """
    if not inputs.features.shape[1]:
        return spectral_positions(inputs.adjacency, WIDTH, seed)
    hops = Hops(inputs)
    return Embedding.fit(inputs, hops, seed).transform(inputs.features, hops)


@dataclass(frozen=True, eq=False)
class Embedding:
    """Project the features, smooth them, and keep the principal components of their directions."""

    projection: np.ndarray
    steps: int
    restart: float
    centre: np.ndarray
    components: np.ndarray

    @classmethod
    def fit(cls, inputs: Inputs, hops: Hops, seed: int) -> Self:
        def smooth(columns: np.ndarray) -> np.ndarray:
            return hops.smooth(columns, _STEPS, _RESTART)

        # L's rows grow with the root of the degree, so undivided the hubs would set the subspace.
        projection = leading_subspace(
            inputs.features,
            column_scales(inputs),
            seed,
            lambda columns: smooth(smooth(columns) / hops.degrees[:, None].astype(np.float32)),
        )
        directions = unit_rows(smooth(multiplier(inputs.features)(projection)))
        centre = directions.mean(axis=0)
        return cls(projection, _STEPS, _RESTART, centre, principal_axes(directions)[:, :WIDTH])

    def transform(self, features: Matrix, hops: Hops) -> np.ndarray:
        smoothed = hops.smooth(multiplier(features)(self.projection), self.steps, self.restart)
        return unit_rows((unit_rows(smoothed) - self.centre) @ self.components)


@dataclass(frozen=True, eq=False)
class Compactor:
    """Makes any features few and dense: narrow groups stay as they are, and the rest are projected.

    Attributes:
        scales: A factor for each feature column.
        plain: The columns that stay.
        components: The principal axes of the other columns, the main one first.
    """

    scales: np.ndarray
    plain: np.ndarray
    components: np.ndarray

    @classmethod
    def fit(cls, inputs: Inputs, seed: int) -> Self:
        scales = column_scales(inputs)
        narrow = [group for group in inputs.groups if group.stop - group.start <= _NARROW]
        plain = _columns(narrow)[:_SUBSPACE]
        rest = scales.copy()
        rest[plain] = 0
        if not rest.any():
            return cls(scales, plain, np.zeros((len(scales), 0), np.float32))
        subspace = leading_subspace(inputs.features, rest, seed)
        axes = principal_axes(multiplier(inputs.features)(subspace))
        return cls(scales, plain, subspace @ axes[:, : np.count_nonzero(rest)])

    def transform(self, features: Matrix, components: int | None = None) -> np.ndarray:
        plain = dense(features[:, self.plain]) * self.scales[self.plain]
        return np.hstack([plain, multiplier(features)(self.components[:, :components])])

    def leading(self, features: Matrix) -> np.ndarray:
        """With only the first 16 components, since trees lose their way among many weak ones."""
        return self.transform(features, 16)


def bag_columns(inputs: Inputs) -> np.ndarray:
    return _columns([group for group in inputs.groups if group.kind == "bag"])


def column_scales(inputs: Inputs) -> np.ndarray:
    """Factors that make all the numbers and categories together weigh as much as one text."""
    scales = np.ones(inputs.features.shape[1], np.float32)
    columns = _columns([group for group in inputs.groups if group.kind != "bag"])
    if len(columns):
        part = inputs.features[:, columns]
        scales[columns] = max(float((part * part).sum()) / part.shape[0], 1) ** -0.5
    return scales


def leading_subspace(
    features: Matrix,
    scales: np.ndarray,
    seed: int,
    between: Callable[[np.ndarray], np.ndarray] = lambda columns: columns,
) -> np.ndarray:
    """A projection onto about the leading 128 eigenvectors of Xᵀ·between(X), X being scaled."""
    if len(scales) <= _SUBSPACE:
        return np.diag(scales)
    forward, back = multiplier(features), multiplier(features.T)
    scales = scales[:, None]
    basis = np.random.default_rng(seed).standard_normal((len(scales), _SUBSPACE), np.float32)
    for _ in range(_POWER_ROUNDS):
        basis = linalg.qr(scales * back(between(forward(scales * basis))), mode="economic")[0]
    return np.ascontiguousarray(scales * basis)


def principal_axes(matrix: np.ndarray) -> np.ndarray:
    """As columns, from the most variance to the least."""
    centred = matrix - matrix.mean(axis=0)
    return np.ascontiguousarray(np.linalg.eigh(centred.T @ centred).eigenvectors[:, ::-1])


def _columns(groups: list[FeatureGroup]) -> np.ndarray:
    return np.array([column for each in groups for column in range(each.start, each.stop)], int)
