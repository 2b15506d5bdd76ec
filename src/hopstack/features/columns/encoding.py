"""`Encoding`: a reader of some raw columns, and the scaler of what it reads."""

from dataclasses import dataclass
from itertools import cycle, repeat

import numpy as np

from hopstack.features.block import Feature
from hopstack.features.columns import readers
from hopstack.features.columns.scalers import Scaler
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix


@stored("encoding")
@dataclass(frozen=True)
class Encoding:
    """Encoded columns that share an origin.

    Attributes:
        sources: The user's columns that `reader` needs.
        type: What the user is told that they hold.
    """

    name: str
    sources: list[str]
    type: str
    reader: readers.Reader
    scaler: Scaler

    def count_gaps(self, raw: Matrix) -> int:
        """How many of the user's cells are empty or unusable, given the reader's matrix."""
        gaps = ~np.isfinite(raw if isinstance(raw, np.ndarray) else raw.data)
        return int(gaps.any(axis=1).sum() if isinstance(self.reader, readers.Date) else gaps.sum())

    def columns(self, table: str) -> list[Feature]:
        # Each is made from the one source, or from its own, or from a matrix.
        sources = cycle(self.sources) if self.sources else repeat(None)
        return [Feature(name, table, next(sources)) for name in self.reader.names()]
