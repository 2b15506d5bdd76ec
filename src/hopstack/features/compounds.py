"""What a model may read of molecules, beside their atoms and bonds."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hopstack.chemistry.structures import Structures
from hopstack.features.groups import Encoded


@dataclass(frozen=True, eq=False)
class Compounds:
    """`columns` are the table's other columns, encoded, with a row for each molecule."""

    structures: Structures
    columns: Encoded

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(self.structures.take(rows), self.columns.take(rows))
