"""Atoms as nodes and bonds as edges. Model files rely on these columns, so they never change."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

ELEMENTS = ("C", "N", "O", "S", "F", "Cl", "Br", "I", "P", "B", "Si")
# Each property is one-hot over its values, with a last column for any other. An edge has no type,
# so the hybridisation and the aromatic flag stand for the kinds of an atom's bonds.
_VALUES: dict[str, tuple[Any, ...]] = {
    "element": ELEMENTS,
    "bonds": (1, 2, 3, 4),
    "hydrogens": (0, 1, 2),
    "charge": (-1, 0),
    "hybridisation": ("SP", "SP2", "SP3"),
    "ring": (0, 1),
    "stereocentre": (False,),
}
WIDTHS = {name: len(values) + 1 for name, values in _VALUES.items()}


class Atoms(NamedTuple):
    """Those of several molecules, one after another from each of `offsets`."""

    features: np.ndarray
    bonds: sparse.csr_array
    offsets: np.ndarray


def atoms_of(molecules: Iterable[Any]) -> Atoms:
    """`None` has no atoms."""
    # Molecules have few kinds of atom, so each kind is encoded once.
    kinds: dict[tuple[Any, ...], int] = {}
    codes: list[int] = []
    ends: list[int] = []
    offsets = [0]
    for molecule in molecules:
        first, count = offsets[-1], 0 if molecule is None else molecule.GetNumAtoms()
        offsets.append(first + count)
        if count:
            atoms = map(molecule.GetAtomWithIdx, range(count))
            codes += [kinds.setdefault(_properties(atom), len(kinds)) for atom in atoms]
            for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
                ends += first + bond.GetBeginAtomIdx(), first + bond.GetEndAtomIdx()
    rows = np.array([*map(_one_hot, kinds)], np.float32).reshape(-1, sum(WIDTHS.values()))
    pairs = np.array(ends, np.int32).reshape(-1, 2).T
    bonds = sparse.csr_array((np.ones(pairs.shape[1], np.float32), (*pairs,)), (offsets[-1],) * 2)
    return Atoms(rows[codes], sparse.csr_array(bonds + bonds.T), np.array(offsets))


def _properties(atom: Any) -> tuple[Any, ...]:
    """In the order of `_VALUES`."""
    return (
        atom.GetSymbol(),
        atom.GetDegree(),
        atom.GetTotalNumHs(),
        max(atom.GetFormalCharge(), -1),
        atom.GetHybridization().name,
        atom.IsInRing() + atom.GetIsAromatic(),
        bool(atom.GetChiralTag()),
    )


def _one_hot(properties: tuple[Any, ...]) -> list[bool]:
    flags: list[bool] = []
    for own, values in zip(properties, _VALUES.values(), strict=True):
        flags += [*(own == value for value in values), own not in values]
    return flags
