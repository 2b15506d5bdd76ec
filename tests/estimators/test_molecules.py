import numpy as np
import polars as pl
import pytest
from compounds import RINGS, compounds

import hopstack
from hopstack.analysis.report.page import render_explanation
from hopstack.runtime.messages import collecting_notes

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


def test_what_shares_no_fragment_has_no_nearest_and_an_ion_is_in_no_chain(model):
    table = model.predict_frame(["[Na+].[Cl-]", "c1ccccc1CN"])
    found = table.select("nearest", "nearest_smiles", "nearest_given", "similarity").rows()
    assert found == [(None, None, None, 0), ("4", "NCc1ccccc1", True, 1)]
    assert model.explain(["[Na+].[Cl-]"], 0)["parts"] == []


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


def test_an_explanation_says_that_an_id_repeats_and_draws_like_parts_once(model):
    table = pl.DataFrame({"id": ["a", "a"], "smiles": ["Clc1ccc(Cl)cc1", "CCO"]})
    with collecting_notes() as said:
        found = model.explain(hopstack.read_graphs(molecules=table), "a")
    assert any("2 rows have the id 'a'" in each.text for each in said)
    assert [part["part"] for part in found["parts"]] == ["*Cl", "*Cl"]
    assert render_explanation(found).count("<code>*Cl</code>") == 1


def test_the_other_columns_are_features():
    warm = np.random.default_rng(0).random(len(TABLE)) < 0.5
    table = TABLE.select("smiles", room=warm * 20.0 + np.arange(len(warm)) % 3, melts=warm)
    molecules = hopstack.read_graphs(molecules=table.to_pandas(), label="melts")
    model = hopstack.GraphClassifier(effort="quick").fit(molecules)
    assert model.estimate_["value"] > 0.9
    found = model.explain(molecules, 0)
    assert found["reasons"][0]["effect"] > max(abs(part["effect"]) for part in found["parts"])
    assert found["reasons"][0]["name"] == model.drivers_[0]["name"] == "room"
    with pytest.raises(hopstack.InputError, match="room"):
        model.predict(["CCO"])


def test_a_model_of_molecules_refuses_bare_graphs(model):
    with pytest.raises(hopstack.InputError, match="fitted on molecules"):
        model.predict(list(hopstack.read_graphs(molecules=TABLE.select("smiles"))))


def test_fb_gin_learns_a_number_in_the_few_steps_that_few_labels_give():
    smiles = [f"{'C' * length}{end}" for length in range(8, 28) for end in ("O", "N", "Cl")]
    weights = np.array([len(each) + 10.0 * each.endswith("O") for each in smiles])
    model = hopstack.GraphRegressor("fb-gin", cross_validate=False, random_state=2)
    assert model.fit(smiles[::2], weights[::2]).score(smiles[1::2], weights[1::2]) > 0.95
