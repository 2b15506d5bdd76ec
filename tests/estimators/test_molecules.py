import numpy as np
import pytest
from compounds import RINGS, compounds

import hopstack

pytest.importorskip("rdkit")

TABLE = compounds(RINGS[:3])


@pytest.fixture(scope="module")
def model():
    smiles, active = TABLE["smiles"].to_list(), TABLE["active"].to_list()
    return hopstack.GraphClassifier(effort="quick").fit(smiles, active)


def test_a_list_of_smiles_gets_an_answer_for_each(model):
    asked = ["NCCc1cccs1", "not one", "Clc1cccs1"]
    assert model.predict(asked).tolist() == [True, None, False]
    assert np.isnan(model.predict_proba(asked)).all(axis=1).tolist() == [False, True, False]
    assert model.predict_frame(asked)["prediction"].to_list() == [True, None, False]


def test_an_answer_depends_on_neither_the_spelling_nor_the_other_rows(model):
    alone = model.predict_proba(["NCCc1cccs1"])
    among = model.predict_proba(["[Zn]", "C1=CSC(CC[NH3+])=C1.[Cl-]", "CCCCCCCCCCCC"])
    np.testing.assert_allclose(among[1:2], alone, atol=1e-5)


def test_an_explanation_finds_the_part_that_the_label_follows(model):
    found = model.explain(["Clc1ccsc1CCN"], 0, True)
    effects = {part["part"]: part["effect"] for part in found["parts"]}
    assert effects["*N"] > 0.3 > abs(effects["*Cl"])
    assert found["labelled"][0]["smiles"].startswith("NCC")
    assert found["drawing"].startswith("<svg")


def test_the_other_columns_are_features():
    warm = np.random.default_rng(0).random(len(TABLE)) < 0.5
    table = TABLE.select("smiles", room=warm * 20.0 + np.arange(len(warm)) % 3, melts=warm)
    molecules = hopstack.read_graphs(molecules=table.to_pandas(), label="melts")
    model = hopstack.GraphClassifier(effort="quick").fit(molecules)
    assert model.estimate_["value"] > 0.9
    found = model.explain(molecules, 0)
    assert found["columns"][0]["effect"] > max(abs(part["effect"]) for part in found["parts"])
    with pytest.raises(hopstack.InputError, match="room"):
        model.predict(["CCO"])


def test_a_model_of_molecules_refuses_bare_graphs(model):
    with pytest.raises(hopstack.InputError, match="fitted on molecules"):
        model.predict(list(hopstack.read_graphs(molecules=TABLE.select("smiles"))))
