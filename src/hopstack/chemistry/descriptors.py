"""RDKit's descriptors of a whole molecule, such as its weight, logP and polar surface."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from hopstack.chemistry.parsing import rdkit
from hopstack.runtime.messages import InputError, listed
from hopstack.runtime.store.codec import stored

# These take two thirds of the time of all and add nothing to the rest. Ipc can also overflow.
_LEFT_OUT = re.compile(
    "qed|BCUT2D|(Avg)?Ipc|BertzCT|BalabanJ|SPS|FpDensity|Phi|Chi[234]|Kappa[23]|.*EStateIndex"
)
_READABLE = {
    "MolWt": "molecular weight in g/mol",
    "MolLogP": "logP",
    "TPSA": "polar surface area",
    "FractionCSP3": "fraction of sp3 carbons",
    "HeavyAtomCount": "number of heavy atoms",
    "NumHDonors": "number of hydrogen bond donors",
    "NumHAcceptors": "number of hydrogen bond acceptors",
    "NumRotatableBonds": "number of rotatable bonds",
    "RingCount": "number of rings",
    "NumAromaticRings": "number of aromatic rings",
    "NumAromaticHeterocycles": "number of aromatic heterocycles",
    "NumAliphaticHeterocycles": "number of aliphatic heterocycles",
    "NumAliphaticCarbocycles": "number of aliphatic carbocycles",
}
_CHARGE_BINS = 14
# Between them they have the usual rings, functional groups, elements, charges and stereocentres.
_REFERENCES = [
    "Cn1cnc2c1c(=O)n(C)c(=O)n2C",
    "CC1(C)S[C@@H]2[C@H](NC(=O)[C@H](N)c3ccc(O)cc3)C(=O)N2[C@H]1C(=O)O",
    "NS(=O)(=O)c1cc(C(=O)OC)c(NCc2ccco2)cc1Cl",
    "N#Cc1ccc2[nH]cc(CCN3CCOCC3)c2c1[N+](=O)[O-]",
    "C#C[C@]1(O)CC[C@H]2[C@@H]3CCC4=CC(=O)CC[C@@H]4[C@H]3CC[C@@]21C",
    "FC(F)(F)c1nc(NC(=N)N)sc1/C=C/c1ccc(Br)nc1I",
    "C[N+](C)(C)CCOP(=O)([O-])OCC(CS)OC(=O)NO",
    "O=CC1CC2CCC1C21CN(C(=O)NN=Cc2nnn[nH]2)C1",
    "CS(=O)c1ccc(N=Nc2cccs2)c(B(O)O)c1OCC1CO1",
]


@stored("descriptor references")
@dataclass(frozen=True, eq=False)
class References:
    """What this `version` of RDKit made of some molecules, by which to tell if another differs."""

    version: str
    smiles: list[str]
    values: np.ndarray

    @classmethod
    def of(cls, names: Sequence[str], smiles: list[str] = _REFERENCES) -> Self:
        with rdkit():
            from rdkit import __version__

            return cls(
                __version__, smiles, _described((*smiles,), (*names,), (*_functions().values(),))
            )

    def check(self, names: Sequence[str]) -> None:
        now = self.of(names, self.smiles)
        same = np.isclose(now.values, self.values, 1e-4, 1e-6, equal_nan=True).all(axis=0)
        if changed := [name for name, kept in zip(names, same, strict=True) if not kept]:
            raise InputError(
                f"RDKit {now.version} computes {listed(changed)} differently from the version "
                f"that the model was fitted with. Install rdkit=={self.version}, or fit again."
            )


def descriptor_names() -> list[str]:
    return [name for name in _functions() if not _LEFT_OUT.match(name)]


def readable_descriptors() -> dict[str, str]:
    """Those that a chemist would know, each with its meaning. RDKit documents the groups'."""
    groups = {k: each.__doc__ for k, each in _functions().items() if k.startswith("fr_")}
    groups = {k: re.sub(r"(?i)^(number of )?", "number of ", v.strip()) for k, v in groups.items()}
    # Likely sites of metabolism have no name that would be understood.
    return _READABLE | {k: v for k, v in groups.items() if not re.search("XCCNR|sites", v)}


def descriptors_of(molecules: Iterable[Any], names: Sequence[str]) -> Iterator[list[float]]:
    """NaN for one that is not defined, as partial charges are not for metals."""
    known = _functions()
    if missing := [name for name in names if name not in known]:
        raise InputError(
            f"The model uses the descriptor {missing[0]!r}, which this RDKit lacks. Install the "
            "version that it was fitted with, or fit again."
        )
    from rdkit.Chem.rdMolDescriptors import PEOE_VSA_

    # RDKit would work out all of these bins anew for each of them.
    bins = lru_cache(maxsize=1)(PEOE_VSA_)
    known |= {f"PEOE_VSA{k + 1}": lambda each, k=k: bins(each)[k] for k in range(_CHARGE_BINS)}
    functions = [known[name] for name in names]
    for molecule in molecules:
        yield [_value(function, molecule) for function in functions]


def _value(function: Callable[[Any], float], molecule: Any) -> float:
    try:
        return np.nan if molecule is None else function(molecule)
    except (ArithmeticError, LookupError, RuntimeError, ValueError):
        return np.nan


@lru_cache(maxsize=4)
def _described(smiles: tuple[str, ...], names: tuple[str, ...], functions: Any) -> np.ndarray:
    """The `functions` are there to make the values be computed again if a program replaces one."""
    with rdkit() as chem:
        return np.array([*descriptors_of(map(chem.MolFromSmiles, smiles), names)], float)


def _functions() -> dict[str, Any]:
    from rdkit.Chem import Descriptors

    return dict(Descriptors.descList)
