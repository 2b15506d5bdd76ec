"""The labelled molecules, which a model keeps so that it can name each row's nearest."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.chemistry.fingerprints import fingerprints_of, nearest
from hopstack.chemistry.parsing import rdkit
from hopstack.graph.data import Data
from hopstack.graph.entities import Molecules
from hopstack.runtime.store.codec import stored
from hopstack.targets.examples import Examples, Supervision

_ALL = slice(None)


def molecules_of(data: Data) -> Molecules:
    assert isinstance(data.task.entities, Molecules)
    return data.task.entities


@stored("labelled molecules")
@dataclass(frozen=True, eq=False)
class LabelledMolecules:
    """The training and validation rows, with their labels in the target's form.

    Attributes:
        counted: Their fingerprints. Older files lack them.
    """

    ids: pl.Series
    smiles: pl.Series
    values: np.ndarray
    counted: sparse.csr_array | None = None

    @classmethod
    def of(cls, data: Data, labels: Supervision) -> Self | None:
        if not isinstance(data.task.entities, Molecules):
            return None
        seen, structures = (
            Examples.joined([labels.train, labels.val]),
            molecules_of(data).structures,
        )
        ids, smiles = data.ids.gather(seen.rows), structures.smiles.gather(seen.rows)
        return cls(ids, smiles, seen.values, structures.fingerprints[seen.rows])

    @cached_property
    def fingerprints(self) -> sparse.csr_array:
        if self.counted is not None:
            return self.counted
        with rdkit() as chem:
            return fingerprints_of(map(chem.MolFromSmiles, self.smiles))

    def own_places(self, data: Data) -> np.ndarray:
        """For a labelled row that is itself one of these, which. For any other, −1."""
        places = {pair: k for k, pair in enumerate(zip(self.ids, self.smiles, strict=True))}
        pairs = zip(data.ids, molecules_of(data).structures.smiles, strict=True)
        found = np.array([places.get(pair, -1) for pair in pairs])
        return np.where(data.task.known, found, -1)

    def nearest(self, data: Data, rows: np.ndarray | slice = _ALL) -> tuple[np.ndarray, np.ndarray]:
        """For each of the `rows`, the most similar of these but for itself, and how similar."""
        asked = molecules_of(data).structures.fingerprints[rows]
        return nearest(asked, self.fingerprints, self.own_places(data)[rows])
