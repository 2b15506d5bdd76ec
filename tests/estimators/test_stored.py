"""Model files, which every later version must open with the same answers.

Never regenerate them. Those of format 1 lie beside the data, and later ones in folders of their
own. A new kind of model adds a file, and an entry to its folder's expected.json.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import hopstack
from hopstack.pipeline.lookup import model_names
from hopstack.pipeline.model_file import VERSION, read_model

STORED = Path(__file__).parent / "stored"
EXPECTED = {
    (listing.parent / f"{name}.safetensors").relative_to(STORED).as_posix(): case
    for listing in sorted(STORED.rglob("expected.json"))
    for name, case in json.loads(listing.read_text(encoding="utf-8")).items()
}


@pytest.mark.parametrize("file", EXPECTED)
def test_a_stored_model_gives_its_stored_answers_and_so_does_its_copy(file, tmp_path):
    case = EXPECTED[file]
    files = {key: STORED / name for key, name in case["files"].items()}
    if "molecules" in files:
        pytest.importorskip("rdkit")
    read = hopstack.read_graphs if {"graph_labels", "molecules"} & {*files} else hopstack.read_graph
    data, model = read(**files, **case["options"]), hopstack.load(STORED / file, device="cpu")
    if "frame" in case:
        answers, expected = model.predict_frame(data), pl.DataFrame(case["frame"])
        assert_frame_equal(answers[expected.columns], expected, check_dtypes=False, abs_tol=1e-3)
    else:
        assert model.classes_.tolist() == case["classes"]
        np.testing.assert_allclose(model.predict_proba(data), case["probabilities"], atol=1e-3)

    model.save(tmp_path / "copy")
    copy = hopstack.load(tmp_path / "copy", device="cpu")
    assert_frame_equal(copy.predict_frame(data), model.predict_frame(data), check_exact=True)
    assert copy.estimate_ == model.estimate_

    # Files that hold no drivers have theirs measured on the data at hand.
    assert model.predict_frame(data, reasons=1)["reason_1"].count() > 0
    assert "reasons" in model.explain(data, data.ids[0])


def test_every_model_and_every_format_has_a_stored_file():
    models = [hopstack.load(STORED / file) for file in EXPECTED]
    wanted = {(task, name) for task in ("nodes", "graphs") for name in model_names(task)}
    of_labels = [model for model in models if not isinstance(model, hopstack.LinkPredictor)]
    assert {(model.task, model.model) for model in of_labels} == wanted
    assert len(of_labels) < len(models)
    assert {read_model(STORED / file)[0] for file in EXPECTED} == set(range(1, VERSION + 1))
