"""A data set as the candidates see it: named blocks of columns, and the labels they may read."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Self

import numpy as np

from hopstack.auto.mapped_hops import hops_of
from hopstack.store.rows import Matrix, Tall
from hopstack.training.problem import Examples, Inputs

MANY_ROWS = 200_000
_MADE_FROM_LABELS = ("neighbours' labels",)


class View(ABC):
    """Blocks are computed on first use. Each has a row for each node, or for each whole graph."""

    def __init__(self, inputs: Inputs, known: Examples, num_classes: int) -> None:
        self.inputs, self.known, self.num_classes = inputs, known, num_classes
        self.hops = hops_of(inputs)
        self._shared: dict[str, Tall] = {}
        self._own: dict[str, Tall] = {}

    @abstractmethod
    def compute(self, name: str) -> Tall: ...

    def __getitem__(self, name: str) -> Tall:
        cache = self._own if name in _MADE_FROM_LABELS else self._shared
        if name not in cache:
            cache[name] = self.compute(name)
        return cache[name]

    def knowing(self, known: Examples) -> Self:
        """The same data with other labels. The blocks that need no labels are shared."""
        other = copy(self)
        other.known, other._own = known, {}
        return other

    def labelled(self, name: str) -> Matrix:
        """A block's rows for the known labels."""
        block = self[name]
        return self.inputs.stored(self.inputs.rowwise(block.__getitem__, self.known.rows))

    def sample(self, rows: np.ndarray) -> np.ndarray:
        """All these rows, or past the memory budget a random choice of as many as are useful."""
        if self.inputs.work is None or len(rows) <= MANY_ROWS:
            return rows
        return np.sort(np.random.default_rng(0).choice(rows, MANY_ROWS, replace=False))

    @property
    def multilabel(self) -> bool:
        return self.known.targets.ndim == 2

    def truth(self) -> np.ndarray:
        """A row of zeros and ones for each known label."""
        return indicators(self.known.targets, self.num_classes)


def indicators(targets: np.ndarray, num_classes: int) -> np.ndarray:
    rows = targets if targets.ndim == 2 else targets[:, None] == np.arange(num_classes)
    return rows.astype(np.float32)
