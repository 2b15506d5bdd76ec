"""Short dense descriptions of nodes, learned without labels."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from hopstack.features.block import FeatureGroup
from hopstack.features.inputs import Inputs
from hopstack.hops.hops import Hops
from hopstack.hops.multiply import multiply
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix, Rows, Tall, dense, moments, unit_rows
from hopstack.runtime.store.store import Store

WIDTH, _LEADING = 32, 16
_SUBSPACE, _POWER_ROUNDS, _NARROW = 128, 2, 64
_STEPS, _RESTART = 10, 0.25
# Enough to find which directions of the features are smooth.
_ROUGH_STEPS = 4


@stored("embedding")
@dataclass(frozen=True, eq=False)
class Embedding:
    """Project the features, smooth them, and keep the principal components of their directions.

    In these 32 columns, nodes of one class tend to lie together if linked nodes do. A row has unit
    length, or is zero if nothing is known of its node.
    """

    projection: np.ndarray
    steps: int
    restart: float
    centre: np.ndarray
    components: np.ndarray

    @classmethod
    def fit(cls, inputs: Inputs, hops: Hops, seed: int) -> tuple[Self, np.ndarray]:
        """The embedding, and these nodes in it."""
        steps, restart = _STEPS * inputs.stride, _RESTART / inputs.stride

        def smooth(columns: Tall, steps: int = steps) -> Tall:
            return hops.smooth_features(columns, steps, restart)

        # L's rows grow with the root of the degree, so undivided the hubs would set the subspace.
        def between(columns: Tall) -> Tall:
            degrees, few = hops.degrees[:, None].astype(np.float32), _ROUGH_STEPS * inputs.stride
            return smooth(inputs.store.rowwise(np.divide, smooth(columns, few), degrees), few)

        projection = leading_subspace(inputs, column_scales(inputs), seed, between)
        directions = inputs.store.rowwise(unit_rows, smooth(_projected(inputs, projection)))
        centre, axes = principal_axes(directions)
        embedding = cls(projection, steps, restart, centre, axes[:, :WIDTH])
        return embedding, embedding._placed(inputs.store, directions)

    def transform(self, inputs: Inputs, hops: Hops) -> np.ndarray:
        projected = _projected(inputs, self.projection)
        smoothed = hops.smooth_features(projected, self.steps, self.restart)
        return self._placed(inputs.store, inputs.store.rowwise(unit_rows, smoothed))

    def _placed(self, store: Store, directions: Tall) -> np.ndarray:
        def place(rows: np.ndarray) -> np.ndarray:
            return unit_rows((rows - self.centre) @ self.components)

        return dense(store.stored(store.rowwise(place, directions)))


@stored("pca")
@dataclass(frozen=True, eq=False)
class Pca:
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
        # The narrowest first, so that a few categories do not crowd out the numbers.
        plain = np.sort(
            _columns(sorted(narrow, key=lambda each: each.stop - each.start))[:_SUBSPACE]
        )
        rest = scales.copy()
        rest[plain] = 0
        if not rest.any():
            return cls(scales, plain, np.zeros((len(scales), 0), np.float32))
        subspace = leading_subspace(inputs, rest, seed)
        _, axes = principal_axes(_projected(inputs, subspace))
        return cls(scales, plain, subspace @ axes[:, : np.count_nonzero(rest)])

    def scaled(self, features: Matrix) -> Matrix:
        if isinstance(features, np.ndarray):
            return features * self.scales
        return sparse.csr_array(features @ sparse.diags_array(self.scales))

    def transform(self, features: Matrix, components: int | None = None) -> np.ndarray:
        if len(self.plain) == len(self.scales):
            return dense(features) * self.scales
        plain = dense(features[:, self.plain]) * self.scales[self.plain]
        return np.hstack([plain, multiply(features, self.components[:, :components])])

    def leading(self, features: Matrix) -> np.ndarray:
        """With only the first 16 components, since trees lose their way among many weak ones."""
        return self.transform(features, _LEADING)


def bag_columns(inputs: Inputs) -> np.ndarray:
    return _columns([group for group in inputs.groups if group.kind == "bag"])


def column_scales(inputs: Inputs) -> np.ndarray:
    """Factors that make all the numbers and categories together weigh as much as one text."""
    scales = np.ones(inputs.features.shape[1], np.float32)
    columns = _columns([group for group in inputs.groups if group.kind in ("number", "category")])
    if len(columns):
        parts = inputs.features
        if len(columns) < len(scales):
            parts = inputs.store.rowwise(lambda rows: rows[:, columns], parts)
        squares = inputs.store.total(lambda part: float((part * part).sum()), parts)
        scales[columns] = max(squares / parts.shape[0], 1) ** -0.5
    return scales


def leading_subspace(
    inputs: Inputs,
    scales: np.ndarray,
    seed: int,
    between: Callable[[Tall], Tall] = lambda columns: columns,
) -> np.ndarray:
    """A projection onto about the leading 128 eigenvectors of Xᵀ·between(X), X being scaled."""
    from scipy.linalg import qr

    if len(scales) <= _SUBSPACE:
        return np.diag(scales)
    scales = scales[:, None]
    basis = np.random.default_rng(seed).standard_normal((len(scales), _SUBSPACE), np.float32)
    for _ in range(_POWER_ROUNDS):
        columns = between(_projected(inputs, scales * basis))
        back = inputs.store.total(
            lambda rows, part: multiply(rows.T, part), inputs.features, columns
        )
        basis = qr(scales * back, mode="economic")[0]
    return np.ascontiguousarray(scales * basis)


def principal_axes(matrix: Tall) -> tuple[np.ndarray, np.ndarray]:
    """The mean row, and the axes as columns, from the most variance to the least."""
    if isinstance(matrix, Rows):
        mean, products = moments(matrix)
        scatter = products - matrix.shape[0] * np.outer(mean, mean)
    else:
        mean = matrix.mean(axis=0)
        centred = matrix - mean
        scatter = centred.T @ centred
    axes = np.linalg.eigh(scatter).eigenvectors[:, ::-1]
    return mean.astype(np.float32), np.ascontiguousarray(axes, np.float32)


def _projected(inputs: Inputs, projection: np.ndarray) -> Tall:
    return inputs.store.rowwise(lambda rows: multiply(rows, projection), inputs.features)


def _columns(groups: list[FeatureGroup]) -> np.ndarray:
    return np.array([column for each in groups for column in range(each.start, each.stop)], int)
