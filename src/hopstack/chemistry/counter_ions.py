"""The parts of a salt or a solvate that are not the compound. Model files rely on this list."""

from functools import cache
from typing import Any

# Whatever has no carbon is one too, and needs a row here only for its name.
_KNOWN = {
    "acetate": "CC(=O)O",
    "adipate": "OC(=O)CCCCC(=O)O",
    "ascorbate": "OCC(O)C1OC(=O)C(O)=C1O",
    "aspartate": "NC(CC(=O)O)C(=O)O",
    "benzoate": "OC(=O)c1ccccc1",
    "besylate": "OS(=O)(=O)c1ccccc1",
    "camsylate": "CC1(C)C2CCC1(CS(=O)(=O)O)C(=O)C2",
    "carbonate": "OC(=O)O",
    "citrate": "OC(=O)CC(O)(CC(=O)O)C(=O)O",
    "cyclamate": "OS(=O)(=O)NC1CCCCC1",
    "edisylate": "OS(=O)(=O)CCS(=O)(=O)O",
    "esylate": "CCS(=O)(=O)O",
    "formate": "OC=O",
    "fumarate or maleate": "OC(=O)C=CC(=O)O",
    "gluceptate": "OCC(O)C(O)C(O)C(O)C(O)C(=O)O",
    "gluconate": "OCC(O)C(O)C(O)C(O)C(=O)O",
    "glucuronate": "OC1OC(C(=O)O)C(O)C(O)C1O",
    "glutamate": "NC(CCC(=O)O)C(=O)O",
    "glycolate": "OCC(=O)O",
    "hippurate": "OC(=O)CNC(=O)c1ccccc1",
    "isethionate": "OCCS(=O)(=O)O",
    "lactate": "CC(O)C(=O)O",
    "lactobionate": "OCC(O)C(OC1OC(CO)C(O)C(O)C1O)C(O)C(O)C(=O)O",
    "lauryl sulfate": "CCCCCCCCCCCCOS(=O)(=O)O",
    "malate": "OC(=O)CC(O)C(=O)O",
    "malonate": "OC(=O)CC(=O)O",
    "mandelate": "OC(C(=O)O)c1ccccc1",
    "mesylate": "CS(=O)(=O)O",
    "methyl sulfate": "COS(=O)(=O)O",
    "mucate": "OC(=O)C(O)C(O)C(O)C(O)C(=O)O",
    "napadisylate": "OS(=O)(=O)c1cccc2c1cccc2S(=O)(=O)O",
    "napsylate": "OS(=O)(=O)c1ccc2ccccc2c1",
    "nicotinate": "OC(=O)c1cccnc1",
    "oleate": "CCCCCCCCC=CCCCCCCCC(=O)O",
    "orotate": "OC(=O)c1cc(=O)[nH]c(=O)[nH]1",
    "oxalate": "OC(=O)C(=O)O",
    "palmitate": "CCCCCCCCCCCCCCCC(=O)O",
    "pamoate": "OC(=O)c1cc2ccccc2c(Cc2c(O)c(C(=O)O)cc3ccccc23)c1O",
    "picrate": "Oc1c([N+](=O)[O-])cc([N+](=O)[O-])cc1[N+](=O)[O-]",
    "propionate": "CCC(=O)O",
    "saccharinate": "O=C1NS(=O)(=O)c2ccccc12",
    "salicylate": "OC(=O)c1ccccc1O",
    "stearate": "CCCCCCCCCCCCCCCCCC(=O)O",
    "succinate": "OC(=O)CCC(=O)O",
    "tartrate": "OC(=O)C(O)C(O)C(=O)O",
    "teoclate": "Cn1c(=O)c2[nH]c(Cl)nc2n(C)c1=O",
    "tetraphenylborate": "c1ccccc1[B-](c1ccccc1)(c1ccccc1)c1ccccc1",
    "tosylate": "Cc1ccc(cc1)S(=O)(=O)O",
    "triflate": "OS(=O)(=O)C(F)(F)F",
    "trifluoroacetate": "OC(=O)C(F)(F)F",
    "xinafoate": "OC(=O)c1ccc2ccccc2c1O",
    "bromide": "Br",
    "chloride": "Cl",
    "iodide": "I",
    "nitrate": "O[N+](=O)[O-]",
    "phosphate": "OP(=O)(O)O",
    "sulfate": "OS(=O)(=O)O",
    # Bases.
    "ammonium": "N",
    "arginine": "NC(CCCNC(=N)N)C(=O)O",
    "benzathine": "c1ccccc1CNCCNCc1ccccc1",
    "choline": "C[N+](C)(C)CCO",
    "cyclohexylamine": "NC1CCCCC1",
    "dicyclohexylamine": "C1CCCCC1NC1CCCCC1",
    "diethylamine": "CCNCC",
    "diolamine": "OCCNCCO",
    "erbumine": "CC(C)(C)N",
    "ethylenediamine": "NCCN",
    "lysine": "NCCCCC(N)C(=O)O",
    "meglumine": "CNCC(O)C(O)C(O)C(O)CO",
    "olamine": "NCCO",
    "tetrabutylammonium": "CCCC[N+](CCCC)(CCCC)CCCC",
    "triethylamine": "CCN(CC)CC",
    "trolamine": "OCCN(CCO)CCO",
    "tromethamine": "NC(CO)(CO)CO",
    # Solvents.
    "acetone": "CC(C)=O",
    "acetonitrile": "CC#N",
    "dimethyl sulfoxide": "CS(C)=O",
    "dimethylformamide": "CN(C)C=O",
    "ethanol": "CCO",
    "isopropanol": "CC(C)O",
    "methanol": "CO",
    "water": "O",
}


def is_organic(molecule: Any) -> bool:
    return any(atom.GetAtomicNum() == 6 for atom in molecule.GetAtoms())


def counter_ion(chem: Any, neutral: Any) -> str | None:
    """The name of an uncharged part, whatever its stereochemistry, if it is one."""
    smiles = chem.MolToSmiles(neutral, isomericSmiles=False)
    return _names(chem).get(smiles, None if is_organic(neutral) else smiles)


@cache
def _names(chem: Any) -> dict[str, str]:
    return {chem.CanonSmiles(smiles): name for name, smiles in _KNOWN.items()}
