"""Small changes to a molecule that leave a real one, by which a model can be questioned."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from hopstack.chemistry.parsing import rdkit


class Edit(NamedTuple):
    """Which atoms are taken away, what they and their stand-in are, and the SMILES that is left."""

    atoms: tuple[int, ...]
    part: str
    replaced_by: str
    result: str


def edits_of(smiles: str) -> list[Edit]:
    """Each side group gives way to hydrogen, and each other atom that is no carbon to carbon."""
    with rdkit() as chem:
        molecule = chem.MolFromSmiles(smiles)
        cuts = list(_cuts(chem, molecule))
        alone = {edit.atoms for edit in cuts}
        found = cuts + [edit for edit in _swaps(chem, molecule) if edit.atoms not in alone]
    return sorted(found, key=lambda edit: len(edit.atoms))


def _cuts(chem: Any, molecule: Any) -> Iterator[Edit]:
    count = molecule.GetNumAtoms()
    for bond in molecule.GetBonds():
        if bond.IsInRing():
            continue
        ends, sides = (bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()), list[tuple[int, ...]]()
        apart = chem.FragmentOnBonds(molecule, [bond.GetIdx()], dummyLabels=[(0, 0)])
        pieces = chem.GetMolFrags(apart, True, False, fragsMolAtomMapping=sides)
        touched = [k for k, side in enumerate(sides) if set(ends) & set(side)]
        lesser = min(touched, key=lambda k: len(sides[k]))
        atoms = tuple(atom for atom in sides[lesser] if atom < count)
        rest = chem.RWMol(molecule)
        stub = rest.GetAtomWithIdx(next(end for end in ends if end not in atoms))
        stub.SetNumExplicitHs(stub.GetTotalNumHs() + int(bond.GetBondTypeAsDouble()))
        for atom in sorted(atoms, reverse=True):
            rest.RemoveAtom(atom)
        yield Edit(atoms, chem.MolToSmiles(pieces[lesser]), "hydrogen", chem.MolToSmiles(rest))


def _swaps(chem: Any, molecule: Any) -> Iterator[Edit]:
    for atom in molecule.GetAtoms():
        if atom.GetAtomicNum() != 6 and atom.GetDegree():
            changed = chem.RWMol(molecule)
            carbon = chem.Atom(6)
            carbon.SetIsAromatic(atom.GetIsAromatic())
            changed.ReplaceAtom(atom.GetIdx(), carbon)
            part = f"{atom.GetSymbol()} in a {'ring' if atom.IsInRing() else 'chain'}"
            if not chem.DetectChemistryProblems(changed):
                yield Edit((atom.GetIdx(),), part, "carbon", chem.MolToSmiles(changed))
