"""Salts, rows without a molecule, and another RDKit."""

import numpy as np
import polars as pl
import pytest
from compounds import compounds
from generated import inputs_of

import hopstack
from hopstack import Graph, GraphClassifier, InputError, NodeClassifier
from hopstack.chemistry.structures import Structures
from hopstack.schema.rules import Rule
from hopstack.schema.schema import Schema

Descriptors = pytest.importorskip("rdkit.Chem.Descriptors")

NAPSYLATE = "[O-]S(=O)(=O)c1ccc2ccccc2c1"
# The label follows the counter-ion alone.
SALTS = compounds().select(
    smiles=pl.col("smiles")
    + pl.Series([f".{NAPSYLATE}", ".Cl", ".Cl", f".{NAPSYLATE}"] * 16).shuffle(0)
)
SALTS = SALTS.with_columns(soluble=pl.col("smiles").str.ends_with("Cl"))


@pytest.fixture(scope="module")
def model():
    return GraphClassifier(effort="quick").fit(SALTS["smiles"], SALTS["soluble"])


@pytest.mark.parametrize(
    ("written", "kept", "ions"),
    [
        (f"{NAPSYLATE}.C[NH3+].O", "CN", ("napsylate", "water")),
        ("OC(=O)[C@H](O)[C@@H](O)C(=O)O.NC1CC1", "NC1CC1", ("tartrate",)),
        ("CNCC(O)C(O)C(O)C(O)CO.CCCC(=O)O", "CCCC(=O)O", ("meglumine",)),
        ("[Na+].[O-]C(=O)c1ccccc1", "O=C(O)c1ccccc1", ("[Na+]",)),
        ("CCCl.c1ccccc1.Cl", "c1ccccc1", ("chloride",)),
        ("[Na+].[Cl-]", "[Cl-].[Na+]", ()),
    ],
)
def test_known_counter_ions_go_before_sizes_are_compared(written, kept, ions):
    (found,) = Structures.parse([written])[1]
    assert (found.smiles, found.ions) == (kept, ions)


def test_a_model_from_before_that_rule_keeps_the_largest_part():
    rules = [each for each in Schema().rules if each != Rule.COUNTER_IONS_FIRST]
    read = hopstack.read_graphs(molecules=SALTS, schema=Schema(molecules=True, rules=rules))
    kept = read.task.entities.structures.smiles
    assert kept.filter(~SALTS["soluble"]).n_unique() == 1


def test_the_counter_ion_is_learned_from_in_any_batch(model):
    assert model.predict(["c1ccccc1F.Cl", f"c1ccccc1F.{NAPSYLATE}"]).tolist() == [True, False]
    assert model.predict_proba(["c1ccccc1F"]).shape == (1, 2)
    why = model.explain(["c1ccccc1CCF.Cl"], 0)
    assert why["reasons"][0]["text"].startswith(
        "counter-ion is chloride (typical: chloride in 50%), +"
    )


def test_a_column_of_salts_has_the_features_of_their_bases_and_the_counter_ion():
    salts, bases = (
        inputs_of(Graph.from_frames(nodes=each.select("smiles").with_row_index("id")))
        for each in (SALTS, compounds())
    )
    more = [each.name for each in salts.columns if each not in bases.columns]
    assert more == ["smiles: counter-ion = chloride", "smiles: counter-ion = napsylate"]


@pytest.mark.parametrize(
    ("text", "valid"),
    [
        ('smiles\nCCO\n""\nCCN\n""\n', [1, 0, 1, 0]),
        ("\nsmiles\r\n\r\nCCO\r\n\r\nCCN\r\n\r\n", [0, 1, 0, 1]),
        ("CCO\n\n# a comment\nCCN\n", [1, 0, 1]),
        ("smiles,y\nCCO,1\n,\n\nCCN,0\n,\n", [1, 0, 1]),
    ],
)
def test_an_empty_smiles_keeps_its_row(text, valid, tmp_path):
    (path := tmp_path / "new.csv").write_bytes(text.encode())
    assert hopstack.read_graphs(molecules=path).task.entities.answerable.tolist() == valid


def test_a_batch_without_a_valid_smiles_gets_empty_answers(model):
    network = GraphClassifier("gin", settings={"epochs": 1}, cross_validate=False)
    for each in (model, network.fit(SALTS["smiles"], SALTS["soluble"])):
        assert np.isnan(each.predict_proba(["C(", "c1ccc1c"])).all()
        read = hopstack.read_graphs(molecules=pl.DataFrame({"smiles": ["C("]}))
        assert each.predict_frame(read)["prediction"].to_list() == [None]


def test_a_descriptor_that_is_computed_otherwise_stops_a_model(model, tmp_path, monkeypatch):
    graph = Graph.from_frames(nodes=compounds().select("id", "smiles", "active"), label="active")
    NodeClassifier("mlp", settings={"epochs": 1}, cross_validate=False).fit(graph).save(
        tmp_path / "a"
    )
    model.save(tmp_path / "b")
    changed = dict(Descriptors.descList) | {"NumHDonors": lambda molecule: 1}
    monkeypatch.setattr(Descriptors, "descList", [*changed.items()])
    for name, data in (("a", graph), ("b", ["CCO"])):
        with pytest.raises(InputError, match=r"computes 'NumHDonors' differently.*rdkit=="):
            hopstack.load(tmp_path / name).predict(data)
