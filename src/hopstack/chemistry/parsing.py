"""From SMILES as people write them to one standard form for each molecule."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, reduce
from typing import Any, NamedTuple

from hopstack.chemistry.counter_ions import counter_ion, is_organic
from hopstack.runtime.extras import require_extra

# Some descriptors take cubic time, and a protein is no job for them.
MOST_ATOMS = 1000
_PROBLEMS = {
    "AtomValenceException": "an atom has too many bonds",
    "AtomKekulizeException": "an aromatic atom is in no ring",
    "KekulizeException": "an aromatic ring cannot be so, as when [nH] is written n",
}


class Parsed(NamedTuple):
    """The canonical SMILES, whether parts were left out and which ions, or what is wrong.

    Attributes:
        pickled: What RDKit reads from that SMILES. It is restored five times as fast as it is
            parsed, and RDKit's objects would take far more room.
    """

    smiles: str | None
    stripped: bool = False
    problem: str | None = None
    ions: tuple[str, ...] = ()
    pickled: bytes | None = None


@contextmanager
def rdkit() -> Iterator[Any]:
    """RDKit's `Chem`, which meanwhile prints nothing of its own."""
    require_extra("molecules")
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        yield Chem


def standardised(chem: Any, written: str | None, ions_first: bool = True) -> Parsed:
    """The largest organic part, uncharged where it can be. What has no carbon stays whole.

    Args:
        ions_first: Whether known counter-ions are left out before sizes are compared.
    """
    if not (text := (written or "").strip()):
        return Parsed(None, problem="the cell is empty")
    options, _, uncharger = _tools(chem)
    # RDKit would stop at a strange letter or a line's end, and keep what came before it.
    plain = text.isascii() and text.isprintable()
    if not plain or (molecule := chem.MolFromSmiles(text, options)) is None:
        return Parsed(None, problem="it is not SMILES")
    if not 0 < molecule.GetNumAtoms() <= MOST_ATOMS:
        return Parsed(None, problem=f"it needs from 1 to {MOST_ATOMS:,} atoms")
    if problems := chem.DetectChemistryProblems(molecule):
        return Parsed(None, problem=_PROBLEMS.get(problems[0].GetType(), "RDKit refuses it"))
    molecule = chem.RemoveHs(molecule)
    for atom in molecule.GetAtoms() if ":" in text else ():
        atom.SetAtomMapNum(0)
    stripped = "." in text and len(chem.GetMolFrags(molecule)) > 1 and is_organic(molecule)
    parent, ions = _parted(chem, molecule, ions_first) if stripped else (molecule, ())
    # Everything later starts from this text, so it has to read back. A ring that is aromatic only
    # by its charge, as in ferrocene, does not once it is neutral.
    for smiles in map(chem.MolToSmiles, (uncharger.uncharge(parent), parent)):
        if (read := chem.MolFromSmiles(smiles)) is not None:
            pickled = read.ToBinary(chem.PropertyPickleOptions.AllProps)
            return Parsed(smiles, stripped, ions=ions, pickled=pickled)
    return Parsed(None, problem="RDKit refuses it")


def _parted(chem: Any, salt: Any, ions_first: bool) -> tuple[Any, tuple[str, ...]]:
    """The part to keep, and the others' names. Of counter-ions alone, the largest is kept."""
    _, chooser, uncharger = _tools(chem)
    if not ions_first:
        return chooser.choose(salt), ()
    parts = chem.GetMolFrags(salt, asMols=True)
    names = [counter_ion(chem, uncharger.uncharge(part)) for part in parts]
    others = [part for part, name in zip(parts, names, strict=True) if name is None]
    parent = chooser.choose(reduce(chem.CombineMols, others) if others else salt)
    own = counter_ion(chem, uncharger.uncharge(parent))
    return parent, tuple(sorted({name for name in names if name and name != own}))


@cache
def _tools(chem: Any) -> tuple[Any, Any, Any]:
    from rdkit.Chem.MolStandardize import rdMolStandardize

    options = chem.SmilesParserParams()
    # With names allowed, "C C O" would be methane.
    options.parseName = options.sanitize = options.removeHs = False
    sizing = rdMolStandardize.CleanupParameters()
    sizing.preferOrganic, sizing.largestFragmentChooserCountHeavyAtomsOnly = True, True
    return options, rdMolStandardize.LargestFragmentChooser(sizing), rdMolStandardize.Uncharger()
