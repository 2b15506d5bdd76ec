from collections import Counter
from itertools import product

import numpy as np
import pytest

from hopstack.chemistry.atoms import WIDTHS
from hopstack.chemistry.edits import edits_of
from hopstack.chemistry.fingerprints import nearest, tanimoto
from hopstack.chemistry.structures import Structures
from hopstack.runtime.messages import InputError

Chem = pytest.importorskip("rdkit.Chem")


def structures(*written):
    return Structures.parse(written)[0]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("CCO", " OCC "),
        ("c1ccccc1", "C1=CC=CC=C1"),
        ("CO", "[H]OC([H])([H])[H]"),
        ("CCO", "[CH3:1][CH2:2]O"),
        ("CC(=O)O", "[Na+].CC([O-])=O"),
        ("c1cc[cH-]c1", "[Fe+2].c1cc[cH-]c1.c1cc[cH-]c1"),
        ("CN", "C[NH3+].[O-]S(=O)(=O)O"),
    ],
)
def test_two_spellings_of_a_molecule_are_twins(one, other):
    assert structures(one, "CCCC", other).twins.tolist() == [0, 1, 0]


def test_mirror_images_and_salts_without_carbon_are_no_twins():
    found = structures("C[C@H](N)O", "C[C@@H](N)O", "[Na+].[Cl-]", "[K+].[Cl-]", "?", "?")
    assert found.twins.tolist() == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("written", "problem"),
    [
        (None, "empty"),
        ("C1CC", "not SMILES"),
        ("C C O", "not SMILES"),
        ("CC–O", "not SMILES"),
        ("CC\nO", "not SMILES"),
        ("CC(C)(C)(C)C", "too many bonds"),
        ("c1cncc1", "[nH]"),
        ("C" * 1001, "1,000 atoms"),
    ],
    ids=range(8),
)
def test_what_is_no_molecule_has_a_reason_and_prints_nothing(written, problem, capfd):
    found, (parsed,) = Structures.parse([written])
    assert not found.valid[0]
    assert problem in parsed.problem
    assert capfd.readouterr().err == ""


def test_a_scaffold_is_the_rings_and_each_chain_is_its_own():
    found = structures("c1ccccc1CC", "Oc1ccccc1", "c1ccncc1", "CCO", "CCN", "OCC")
    assert found.scaffolds.tolist() == [0, 0, 2, 3, 4, 3]


def test_atoms_are_nodes_and_bonds_are_edges():
    atoms = structures("CC=O", "?", "[Zn+2]", "C1CC1").atoms()
    assert atoms.offsets.tolist() == [0, 3, 3, 4, 7]
    assert atoms.bonds.sum(axis=1).tolist() == [1, 2, 1, 0, 2, 2, 2]
    assert (atoms.features.sum(axis=1) == len(WIDTHS)).all()
    assert atoms.features[:, : WIDTHS["element"]].argmax(axis=1).tolist() == [0, 0, 2, 11, 0, 0, 0]


def test_the_similarity_is_tanimotos_on_rdkits_counts():
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    found = structures("CCCCCCO", "CCO", "c1ccccc1CCO", "CC(=O)Oc1ccccc1C(=O)O", "[Zn]")
    count = GetMorganGenerator(radius=2).GetSparseCountFingerprint
    counts = [Counter(count(Chem.MolFromSmiles(s)).GetNonzeroElements()) for s in found.smiles]
    expected = [(a & b).total() / (a | b).total() for a, b in product(counts, counts)]
    prints = found.fingerprints
    np.testing.assert_allclose(tanimoto(prints, prints).ravel(), expected, atol=1e-6)
    assert nearest(prints[:2], prints, np.array([0, -1]))[0].tolist() == [1, 1]


def test_a_descriptor_is_known_by_its_name():
    weights = structures("O", "?").descriptors(["MolWt"])
    np.testing.assert_allclose(weights, [[18.015], [np.nan]])
    with pytest.raises(InputError, match="which this RDKit lacks"):
        structures("O").descriptors(["Charm"])


def test_each_edit_leaves_a_molecule():
    edits = edits_of("Clc1ccncc1")
    left = structures(*(edit.result for edit in edits)).smiles
    assert {(edit.part, edit.replaced_by, s) for edit, s in zip(edits, left, strict=True)} == {
        ("*Cl", "hydrogen", "c1ccncc1"),
        ("N in a ring", "carbon", "Clc1ccccc1"),
    }
