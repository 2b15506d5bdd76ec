"""Atoms as nodes and bonds as edges. Model files rely on these columns, so they never change."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

_ELEMENTS = ("C", "N", "O", "S", "F", "Cl", "Br", "I", "P", "B", "Si")
# Each property is one-hot over its values, with a last column for any other. An edge has no type,
# so the hybridisation and the aromatic flag stand for the kinds of an atom's bonds.
PROPERTIES: dict[str, tuple[tuple[Any, ...], Callable[[Any], Any]]] = {
    "element": (_ELEMENTS, lambda atom: atom.GetSymbol()),
    "bonds": ((1, 2, 3, 4), lambda atom: atom.GetDegree()),
    "hydrogens": ((0, 1, 2), lambda atom: atom.GetTotalNumHs()),
    "charge": ((-1, 0), lambda atom: max(atom.GetFormalCharge(), -1)),
    "hybridisation": (("SP", "SP2", "SP3"), lambda atom: atom.GetHybridization().name),
    "ring": ((0, 1), lambda atom: atom.IsInRing() + atom.GetIsAromatic()),
    "stereocentre": ((False,), lambda atom: bool(atom.GetChiralTag())),
}
WIDTHS = {name: len(values) + 1 for name, (values, _) in PROPERTIES.items()}


class Atoms(NamedTuple):
    """Those of several molecules, one after another from each of `offsets`."""

    features: np.ndarray
    bonds: sparse.csr_array
    offsets: np.ndarray


def atoms_of(molecules: Iterable[Any]) -> Atoms:
    """`None` has no atoms."""
    starts = np.cumsum([0, *WIDTHS.values()])
    readers = [({v: k for k, v in enumerate(values)}, read) for values, read in PROPERTIES.values()]
    codes: list[int] = []
    ends: list[int] = []
    offsets = [0]
    for molecule in molecules:
        first, count = offsets[-1], 0 if molecule is None else molecule.GetNumAtoms()
        offsets.append(first + count)
        if count:
            for atom in map(molecule.GetAtomWithIdx, range(count)):
                codes += [places.get(read(atom), len(places)) for places, read in readers]
            for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
                ends += first + bond.GetBeginAtomIdx(), first + bond.GetEndAtomIdx()
    features = np.zeros((offsets[-1], starts[-1]), np.float32)
    columns = np.array(codes, int).reshape(-1, len(readers)) + starts[:-1]
    np.put_along_axis(features, columns, 1, axis=1)
    pairs = np.array(ends, np.int32).reshape(-1, 2).T
    bonds = sparse.csr_array((np.ones(pairs.shape[1], np.float32), (*pairs,)), (offsets[-1],) * 2)
    return Atoms(features, sparse.csr_array(bonds + bonds.T), np.array(offsets))
