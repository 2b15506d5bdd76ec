"""A model file is its owner's alone, and holds no id that scoring does not read."""

import os
import sys

import generated
import numpy as np
import pytest

import hopstack
from hopstack import NodeClassifier


@pytest.fixture(scope="module")
def graph():
    found, _ = generated.labelled_graph()
    return generated.with_nodes(found, ids="patient-" + found.ids)


@pytest.mark.parametrize(("name", "keeps"), [("mlp", False), ("gcn", False), ("auto", True)])
def test_ids_are_kept_only_by_a_model_that_reads_them(graph, name, keeps, tmp_path):
    model = NodeClassifier(name, settings={} if keeps else {"epochs": 2}, effort="quick")
    model.fit(graph).save(path := tmp_path / "model.safetensors")
    assert (b"patient-" in path.read_bytes()) == keeps
    loaded = hopstack.load(path)
    np.testing.assert_array_equal(loaded.predict_proba(graph), model.predict_proba(graph))
    examples = loaded.explain(graph, "patient-0")["labelled"]
    assert examples
    assert {each["given"] for each in examples} <= {*graph.labels.classes}


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_only_its_owner_can_read_it(graph, tmp_path):
    model, before = NodeClassifier("label-propagation").fit(graph), os.umask(0)
    try:
        model.save(tmp_path / "model.safetensors")
    finally:
        os.umask(before)
    assert (tmp_path / "model.safetensors").stat().st_mode & 0o777 == 0o600
