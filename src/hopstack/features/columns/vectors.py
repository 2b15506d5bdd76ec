"""Columns whose cells stand for long vectors, of which the principal components are kept."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np
import polars as pl

from hopstack.features.block import FeatureKind
from hopstack.features.columns import readers
from hopstack.features.embedding import principal_axes
from hopstack.features.setup import Setup
from hopstack.graph.tables import FeatureTable
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix, dense

_MOST_ROWS = 50_000
# A row's usual length, where that of a text's word counts is 1.
_LENGTH = 2.0


@dataclass(frozen=True, eq=False, kw_only=True)
class Vectors(ABC):
    """A reader of the main directions about the mean. An empty cell gives zeros."""

    column: str
    centre: np.ndarray = field(default_factory=lambda: np.zeros(0))
    axes: np.ndarray = field(default_factory=lambda: np.zeros((0, 0)))
    noun: ClassVar[str]

    @abstractmethod
    def vectors(self, texts: pl.Series, setup: Setup) -> np.ndarray: ...

    def fitted(self, table: FeatureTable, components: int, setup: Setup) -> Self:
        vectors = self.vectors(texts_of(table, self.column).drop_nulls(), setup)
        vectors = vectors[:: 1 + len(vectors) // _MOST_ROWS]
        centre, axes = principal_axes(vectors)
        # A few cells span few directions, and the rest would be arbitrary.
        axes = axes[:, : min(components, max(len(np.unique(vectors[:, 0])) - 1, 1))]
        length = np.sqrt(np.mean(np.sum(((vectors - centre) @ axes) ** 2, axis=1)))
        return replace(self, centre=centre, axes=axes * np.float32(_LENGTH / max(length, 1e-3)))

    def read(self, table: FeatureTable, setup: Setup) -> Matrix:
        texts = texts_of(table, self.column)
        found = np.zeros((len(texts), self.axes.shape[1]), np.float32)
        if texts.count():
            vectors = self.vectors(texts.drop_nulls(), setup)
            found[texts.is_not_null().to_numpy()] = (vectors - self.centre) @ self.axes
        return found

    def names(self) -> list[str]:
        return [f"{self.column} ({self.noun}) {place}" for place in range(self.axes.shape[1])]


@stored("embedded")
@dataclass(frozen=True)
class Embedded:
    """The scaler of what its reader has scaled already. `model` says where the vectors are from."""

    kind: ClassVar[FeatureKind] = "embedding"
    model: str

    def scale(self, matrix: Matrix) -> Matrix:
        return dense(matrix)

    def describe(self) -> str:
        return self.model


def texts_of(table: FeatureTable, column: str) -> pl.Series:
    return readers.cells_of(table, column).cast(pl.String).str.strip_chars().replace("", None)
