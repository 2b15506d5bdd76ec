"""`Structures`: some molecules in standard form, and what follows from that alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl
from scipy import sparse

from hopstack.chemistry.atoms import Atoms, atoms_of
from hopstack.chemistry.descriptors import descriptors_of
from hopstack.chemistry.fingerprints import fingerprints_of
from hopstack.chemistry.parsing import Parsed, rdkit, standardised
from hopstack.runtime.progress import Callback, no_progress


@dataclass(frozen=True, eq=False)
class Structures:
    """Each thing is worked out once, for all the folds and runs that share these.

    Attributes:
        smiles: Canonical, and null where the row holds no molecule.
        ions: For each row, the names of the counter-ions that it came with.
        pickled: As in `Parsed`.
    """

    smiles: pl.Series
    ions: Sequence[tuple[str, ...]]
    pickled: Sequence[bytes | None] = field(repr=False)
    _described: dict[tuple[str, ...], np.ndarray] = field(default_factory=dict, repr=False)

    @classmethod
    def parse(
        cls, written: Sequence[str | None], ions_first: bool = True
    ) -> tuple[Self, list[Parsed]]:
        with rdkit() as chem:
            found = [standardised(chem, each, ions_first) for each in written]
        smiles = pl.Series("smiles", [each.smiles for each in found], pl.String)
        return cls(smiles, [each.ions for each in found], [each.pickled for each in found]), found

    def __len__(self) -> int:
        return len(self.smiles)

    def take(self, rows: np.ndarray) -> Self:
        described = {names: values[rows] for names, values in self._described.items()}
        ions, pickled = [self.ions[row] for row in rows], [self.pickled[row] for row in rows]
        return type(self)(self.smiles.gather(rows), ions, pickled, described)

    def common_ions(self) -> list[str]:
        """The counter-ions that several rows have, but not all."""
        counts = Counter(name for names in self.ions for name in names)
        return sorted(name for name, count in counts.items() if 1 < count < self.valid.sum())

    def has_ions(self, names: Sequence[str]) -> np.ndarray:
        flags = [name in own for own in self.ions for name in names]
        return np.array(flags, np.float32).reshape(len(self), len(names))

    @cached_property
    def valid(self) -> np.ndarray:
        return self.smiles.is_not_null().to_numpy()

    @cached_property
    def twins(self) -> np.ndarray:
        """A number for each row, which those of the same molecule share."""
        return _codes(self.smiles)

    @cached_property
    def scaffolds(self) -> np.ndarray:
        """Likewise for Bemis and Murcko's scaffold: the rings, and the chains that join them.

        Molecules without a ring have nothing in common, so each is a scaffold of its own.
        """
        with rdkit():
            from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmiles

            cores = [each and MurckoScaffoldSmiles(mol=each) for each in self._molecules()]
        return _codes(pl.Series(cores, dtype=pl.String).replace("", None).fill_null(self.smiles))

    @cached_property
    def fingerprints(self) -> sparse.csr_array:
        with rdkit():
            return fingerprints_of(self._molecules())

    def atoms(self) -> Atoms:
        return atoms_of(self._molecules())

    def descriptors(self, names: Sequence[str], progress: Callback = no_progress) -> np.ndarray:
        if (key := tuple(names)) not in self._described:
            values = np.empty((len(self), len(names)))
            for row, found in enumerate(descriptors_of(self._molecules(), names)):
                values[row] = found
                progress("Describing molecules", row + 1, len(self))
            self._described[key] = values
        return self._described[key]

    def _molecules(self) -> Iterator[Any]:
        with rdkit() as chem:
            for each in self.pickled:
                yield each and chem.Mol(each)


def _codes(keys: pl.Series) -> np.ndarray:
    """In order of first use, with a number of its own for each null."""
    rows = pl.int_range(pl.len())
    firsts = keys.to_frame("key").with_columns(row=rows).select(pl.col("row").min().over("key"))
    return np.where(keys.is_null(), np.arange(len(keys)), firsts["row"])
