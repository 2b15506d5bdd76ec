"""Stores for a large graph, which make a matrix's rows a batch at a time, as they are asked for."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from hopstack.runtime.parallel.workers import HERE, Workers
from hopstack.runtime.store.rows import (
    MANY_ROWS,
    Matrix,
    Rows,
    Tall,
    batches,
    dense,
    row_cells,
    spans,
)
from hopstack.runtime.store.store import Store


class Batched(Store):
    """Only what is costly to make is held. Subclasses differ in where, and agree bit for bit."""

    float_type = np.float32

    def name_for(self, *made_from: Any) -> str:
        """The name under which to `find` and `keep` a block."""
        return ""

    def find(self, name: str) -> np.ndarray | None:
        """A block that an earlier run has left."""
        return None

    def keep(self, name: str, parts: Iterable[np.ndarray]) -> np.ndarray:
        """A block, from batches of its rows."""
        return dense(self.stacked(parts))

    def rowwise(self, function: Callable[..., Matrix], *parts: Tall) -> Tall:
        return Rows(function, *parts)

    def total(self, function: Callable[..., Any], *parts: Tall) -> Any:
        each = spans(parts[0].shape[0], row_cells(parts))
        return sum(function(*(part[rows] for part in parts)) for rows in each)

    def stored(self, matrix: Tall) -> Matrix:
        return self.stacked(batches(matrix))

    def block(self, make: Callable[[], Tall], *made_from: Any) -> np.ndarray:
        found = self.find(name := self.name_for(*made_from))
        return self.keep(name, batches(make())) if found is None else found

    def spans(self, count: int, width: int) -> Iterable[slice]:
        return spans(count, width)

    def sample(self, rows: np.ndarray) -> np.ndarray:
        if len(rows) <= MANY_ROWS:
            return rows
        return np.sort(np.random.default_rng(0).choice(rows, MANY_ROWS, replace=False))

    def within_reach(self, workers: Workers) -> Workers:
        return HERE


class InChunks(Batched):
    """In memory."""

    def __reduce__(self) -> tuple[Any, ...]:
        return InChunks, ()

    def stored(self, matrix: Tall) -> Matrix:
        return super().stored(matrix) if isinstance(matrix, Rows) else matrix
