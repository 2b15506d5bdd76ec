import contextlib
import json

import generated
import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics import confusion_matrix, precision_score, recall_score

from hopstack import Graph
from hopstack.analysis.report import page
from hopstack.graph.collection import GraphCollection
from hopstack.pipeline.lookup import model_names
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Workspace
from hopstack.workflows.fit import fit_to_folder

SECTIONS = "classes calibration uncertain suspects data map training reliance"


def assert_whole(found):
    tested, driven = found.summary["headline"]["result"], found.summary["drivers"]
    assert (
        " ".join(found.text)
        == f"first {'verdict ' * bool(tested)}{'drivers ' * bool(driven)}{SECTIONS}"
    )
    assert bool(tested) == bool((found.summary["estimate"] or {}).get("labels"))
    words = " ".join(found.text.values())
    for fault in ("could not be drawn", "could not be measured", "nan%", " nan "):
        assert fault not in words
    assert '"nan' not in found.source


@pytest.mark.parametrize("name", model_names("nodes"))
def test_every_node_model_gets_every_section(report, name):
    found = report(name, generated.labelled_graph(size=45, labelled=21)[0])
    assert_whole(found)
    assert f"{found.summary['estimate']['value']:.1%}" in found.text["verdict"]
    assert ("Loss" in found.text["training"]) == (name not in ("auto", "label-propagation"))


@pytest.mark.parametrize("name", model_names("graphs"))
def test_whole_graphs_get_every_section(report, name):
    found = report(name, GraphCollection.from_graphs(*generated.shapes()))
    assert_whole(found)
    assert "least certain graphs" in found.text["uncertain"]
    assert "Pieces of 2 hops" in found.text["reliance"]


@pytest.mark.parametrize("name", ["auto", "gcn", "label-propagation"])
def test_multi_label_data_gets_every_section(report, name):
    adjacency, features, truth = generated.communities(45)
    graph = Graph.from_scipy(adjacency, features, np.c_[truth == "ash", truth != "birch"])
    found = report(name, graph)
    assert_whole(found)
    assert "micro-F1" in found.text["verdict"]
    assert "Each label’s mistakes" in found.text["classes"]


@pytest.mark.parametrize("name", ["auto", "gcn"])
def test_with_nothing_held_out_it_claims_nothing(report, name):
    found = report(name, generated.labelled_graph(45, labelled=3)[0], cross_validate=False)
    assert_whole(found)
    assert "is unknown" in found.text["first"]
    assert "%" not in found.text["first"].split("What drives it")[0] + found.text["classes"]


def test_a_tiny_graph_without_edges_or_features_has_a_page(report):
    graph = Graph.from_scipy(sparse.csr_array((4, 4)), labels=["a", "b", "a", "b"])
    found = report("auto", graph)
    assert_whole(found)
    assert "not clearly better than always giving the same answer" in found.text["first"]
    assert "too few different nodes" in found.text["map"]


@pytest.mark.parametrize("linked", [True, False])
def test_the_graph_is_said_to_help_only_if_it_does(report, linked):
    adjacency, features, truth = generated.communities(150)
    random = np.random.default_rng(0)
    if linked:
        features = random.normal(size=features.shape)
    else:
        order = random.permutation(150)
        adjacency = adjacency[order][:, order]
    found = report("label-propagation", Graph.from_scipy(adjacency, features, truth))
    assert ("The graph helped." if linked else "The graph did not help.") in found.text["verdict"]


def test_the_classes_figures_agree_with_scikit_learn(report, tmp_path):
    adjacency, features, truth = generated.communities()
    truth[:20] = "ash"
    text = report("label-propagation", Graph.from_scipy(adjacency, features, truth)).text["classes"]
    held_out = Pipeline.load(tmp_path / "model.safetensors").held_out
    given, said = held_out.examples.values, held_out.outputs.argmax(axis=1)
    recalls, precisions = (f(given, said, average=None) for f in (recall_score, precision_score))
    for k, row in enumerate(confusion_matrix(given, said)):
        assert f"{row.sum()} {recalls[k]:.0%} {precisions[k]:.0%}" in text
        assert " ".join(map(str, [generated.NAMES[k], *row])) in text


def test_a_wrong_label_and_the_least_certain_node_are_named(report, tmp_path):
    adjacency, features, truth = generated.communities()
    labels = ["cedar", *truth[1:60], *[None] * 30]
    graph = Graph.from_scipy(adjacency, features, labels, ids=[f"n{k}" for k in range(90)])
    found = report("auto", graph)
    assert "The model says n0 cedar" in found.text["suspects"]
    least = pl.read_csv(tmp_path / "predictions.csv")[60:].sort("confidence").row(0)
    assert f"Runner-up {least[0]} {least[1]}" in found.text["uncertain"]


def test_the_page_stays_small_however_many_and_long_the_names(report):
    rows = np.arange(1500)
    graph = Graph.from_scipy(
        sparse.eye_array(1500, k=1),
        labels=[f"{k // 15} {'&' * 500}" for k in rows],
        ids=[f"{k} {'<' * 5000}" for k in rows],
    )
    found = report("label-propagation", graph)
    assert found.path.stat().st_size < 1e6
    assert "a sample of 300 nodes" in found.text["map"]
    assert "89 others" in found.text["classes"]


def broken(*arguments):
    raise RuntimeError("no ink")


def test_a_failing_picture_is_left_out_with_a_warning(report, monkeypatch):
    monkeypatch.setattr(page, "draw_map", broken)
    found = report("label-propagation", generated.labelled_graph()[0])
    assert "could not be drawn" in found.text["map"]
    assert "no ink" in found.summary["notes"][-1]["text"]
    assert "Up to 2 hops" in found.text["reliance"]


@pytest.mark.parametrize("fault", [RuntimeError, KeyboardInterrupt])
def test_no_fault_in_drawing_costs_the_predictions(tmp_path, monkeypatch, caplog, fault):
    def render(subject, progress):
        raise fault

    (tmp_path / "report.html").write_text("of an earlier fit")
    monkeypatch.setattr(page, "render", render)
    with contextlib.suppress(KeyboardInterrupt):
        graph = generated.labelled_graph()[0]
        fit_to_folder(Plan.of(graph, "label-propagation"), graph, Workspace(), tmp_path)
    left = {file.name for file in tmp_path.iterdir()}
    assert left == {"predictions.csv", "model.safetensors", "summary.json"}
    assert json.loads((tmp_path / "summary.json").read_text())["report"] is None
    assert ("could not be made" in caplog.text) == (fault is RuntimeError)
