"""Model files of format version 1, which every later version must open with the same answers.

Never regenerate them. A new kind of model adds a file, and an entry to expected.json.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import hopstack
from hopstack.pipeline.lookup import model_names

STORED = Path(__file__).parent / "stored"
EXPECTED = json.loads((STORED / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_a_stored_model_gives_its_stored_answers(name):
    case = EXPECTED[name]
    files = {key: STORED / file for key, file in case["files"].items()}
    read = hopstack.read_graphs if "graph_labels" in files else hopstack.read_graph
    model = hopstack.load(STORED / f"{name}.safetensors", device="cpu")
    assert model.classes_.tolist() == case["classes"]
    found = model.predict_proba(read(**files, **case["options"]))
    np.testing.assert_allclose(found, case["probabilities"], atol=1e-3)


def test_every_model_has_a_stored_file():
    models = [hopstack.load(STORED / f"{name}.safetensors") for name in EXPECTED]
    wanted = {(task, name) for task in ("nodes", "graphs") for name in model_names(task)}
    assert {(model.task, model.model) for model in models} == wanted
