"""The labelled molecules, which a model keeps so that it can name each row's nearest."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.chemistry.fingerprints import nearest
from hopstack.chemistry.structures import Structures
from hopstack.graph.molecules import Molecules
from hopstack.graph.units import Data
from hopstack.runtime.store.codec import stored
from hopstack.targets.examples import Examples, Supervision


@stored("precedents")
@dataclass(frozen=True, eq=False)
class LabelledMolecules:
    """The training and validation rows, with their labels in the target's form."""

    ids: pl.Series
    smiles: pl.Series
    values: np.ndarray

    @classmethod
    def of(cls, data: Data, labels: Supervision) -> Self | None:
        if not isinstance(data, Molecules):
            return None
        seen = Examples.joined([labels.train, labels.val])
        return cls(
            data.ids.gather(seen.rows), data.structures.smiles.gather(seen.rows), seen.values
        )

    @cached_property
    def fingerprints(self) -> sparse.csr_array:
        return Structures(self.smiles).fingerprints

    def own_places(self, data: Molecules) -> np.ndarray:
        """For a labelled row that is itself one of these, which. For any other, −1."""
        places = {pair: k for k, pair in enumerate(zip(self.ids, self.smiles, strict=True))}
        pairs = zip(data.ids, data.structures.smiles, strict=True)
        found = np.array([places.get(pair, -1) for pair in pairs])
        return np.where(data.labels is not None and data.labels.known, found, -1)

    def nearest(self, data: Molecules) -> tuple[np.ndarray, np.ndarray]:
        """For each row, the most similar of these but for itself, and how similar."""
        return nearest(data.structures.fingerprints, self.fingerprints, self.own_places(data))
