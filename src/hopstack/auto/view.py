"""A data set as the candidates see it: named blocks of columns, and the labels they may read."""

from abc import ABC, abstractmethod
from copy import copy
from typing import Self

import numpy as np

from hopstack.auto.hops import Hops, Matrix
from hopstack.training.problem import Examples, Inputs

_MADE_FROM_LABELS = ("neighbours' labels",)


class View(ABC):
    """Blocks are computed on first use. Each has a row for each node, or for each whole graph."""

    def __init__(self, inputs: Inputs, known: Examples, num_classes: int) -> None:
        self.inputs, self.known, self.num_classes = inputs, known, num_classes
        self.hops = Hops(inputs)
        self._shared: dict[str, Matrix] = {}
        self._own: dict[str, Matrix] = {}

    @abstractmethod
    def compute(self, name: str) -> Matrix: ...

    def __getitem__(self, name: str) -> Matrix:
        cache = self._own if name in _MADE_FROM_LABELS else self._shared
        if name not in cache:
            cache[name] = self.compute(name)
        return cache[name]

    def knowing(self, known: Examples) -> Self:
        """The same data with other labels. The blocks that need no labels are shared."""
        other = copy(self)
        other.known, other._own = known, {}
        return other

    @property
    def multilabel(self) -> bool:
        return self.known.targets.ndim == 2

    def truth(self) -> np.ndarray:
        """A row of zeros and ones for each known label."""
        return indicators(self.known.targets, self.num_classes)


def indicators(targets: np.ndarray, num_classes: int) -> np.ndarray:
    rows = targets if targets.ndim == 2 else targets[:, None] == np.arange(num_classes)
    return rows.astype(np.float32)
