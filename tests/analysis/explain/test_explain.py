import json

import generated
import numpy as np
import polars as pl
import pytest
from scipy import sparse

import hopstack
from hopstack import Graph, InputError, NodeClassifier
from hopstack.pipeline.lookup import model_names

QUICK = {"epochs": 25}


def fitted(name, graph):
    settings = None if name in ("auto", "label-propagation") else QUICK
    return NodeClassifier(name, settings=settings, effort="quick").fit(graph)


def cut(graph, node, other):
    adjacency = graph.adjacency.toarray()
    adjacency[node, other] = adjacency[other, node] = 0
    return graph.with_dataset(matrix=sparse.csr_array(adjacency))


@pytest.fixture(scope="module")
def graph():
    return generated.labelled_graph()[0]


@pytest.mark.parametrize("name", model_names("nodes"))
def test_every_model_is_explained_and_its_file_gives_the_same(name, graph, tmp_path):
    model = fitted(name, graph)
    model.save(tmp_path / "model.safetensors")
    found = model.explain(graph, 50)
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    assert hopstack.load(tmp_path / "model.safetensors").explain(graph, "50") == found
    assert found["prediction"] == found["class"] == model.predict(graph)[50]
    assert {int(item["id"]) for item in found["neighbours"]} == set(graph.adjacency[[50]].indices)
    assert {int(item["id"]) for item in found["labelled"]} <= set(range(30))
    assert found["labelled"]
    assert any(item["effect"] for item in found["neighbours"]) == (name != "mlp")
    assert found["reasons"][0]["effect"] > 0
    reads_labels = model.drivers_[0]["column"] == "label"
    assert reads_labels == (name == "label-propagation") or name == "auto"


@pytest.mark.parametrize(
    ("name", "size", "directed"), [("auto", 90, False), ("auto", 90, True), ("gcn", 1500, False)]
)
def test_an_effect_is_what_happens_when_that_edge_is_cut(name, size, directed):
    adjacency, features, truth = generated.communities(size)
    links = sparse.triu(adjacency) if directed else adjacency
    labels = [*truth[:30], *[None] * (size - 30)]
    graph = Graph.from_scipy(links, features, labels, directed=directed)
    model = fitted(name, graph)
    linked = 30 + np.flatnonzero(np.diff(adjacency.indptr)[30:] > 1)
    node = int(linked[model.predict_proba(graph)[linked].max(axis=1).argmin()])
    found = model.explain(graph, node)
    effects = [item["effect"] for item in found["neighbours"]]
    assert effects == sorted(effects, reverse=True)
    assert len(effects) == adjacency[[node]].nnz
    assert (found["measured_on"] < size) == (size > 1000)
    after = model.predict_proba(cut(graph, node, int(found["neighbours"][0]["id"])))[node]
    fall = found["probability"] - after[model.classes_ == found["class"]].item()
    assert effects[0] == pytest.approx(fall, rel=0.1)
    assert fall > 0.002


def test_the_nearest_label_is_what_moves_propagation():
    path = Graph.from_scipy(np.eye(7, k=1), labels=["a", *[None] * 5, "b"], ids=list("pqrstuv"))
    found = fitted("label-propagation", path).explain(path, "q")
    near, far = found["labelled"]
    assert (near["id"], near["given"], near["hops"], far["hops"]) == ("p", "a", 1, 5)
    assert near["effect"] == pytest.approx(found["probability"])
    assert far["effect"] == pytest.approx(found["probability"] - 1)


def test_auto_notices_a_withheld_label_and_a_network_says_that_it_cannot(graph):
    adjacency, _, truth = generated.communities()
    bare = Graph.from_scipy(adjacency, labels=[*truth[:6], *[None] * 84])
    first = fitted("auto", bare).explain(bare, 0)["labelled"][0]
    assert (first["id"], first["hops"]) == ("0", 0)
    assert first["effect"] > 0.001
    found = fitted("gcn", graph).explain(graph, 50)
    assert "did not necessarily cause the prediction" in found["meanings"]["labelled"]
    assert {(item["effect"], item["given"]) for item in found["labelled"]} == {(None, "cedar")}


@pytest.mark.parametrize(
    ("telling", "expected"),
    [
        (["Oslo", "Rome"], ("clue", "Rome")),
        ([1.5, 8.5], ("clue", "8.5")),
        (["the old cold fjord", "the old warm piazza"], ("clue", None)),
    ],
)
def test_the_telling_column_comes_first_under_the_users_name(telling, expected):
    random, classes = np.random.default_rng(0), np.arange(80) % 2
    clues = [telling[k] for k in classes]
    if expected[1] is None:
        clues = [f"{clue} seen on day{row}" for row, clue in enumerate(clues)]
    noise = {f"noise{k}": random.normal(size=80) for k in range(50)}
    nodes = pl.DataFrame(noise | {"id": [f"n{k}" for k in range(80)], "y": classes, "clue": clues})
    edges = pl.DataFrame({"source": ["n0"], "target": ["n1"]})
    # It copies the label, so only a type keeps it.
    kind = {"Rome": "category", "8.5": "number", None: "text"}[expected[1]]
    graph = Graph.from_frames(edges, nodes, label="y", type={"clue": kind})
    found = fitted("auto", graph).explain(graph, "n11")
    assert found["reasons"][0]["column"] == expected[0]
    assert (expected[1] or "piazza") in found["reasons"][0]["value"]
    assert found["neighbours"] == []


def test_any_label_of_multi_label_data_can_be_explained():
    adjacency, features, truth = generated.communities()
    graph = Graph.from_scipy(adjacency, features, np.c_[truth == "ash", truth != "birch"])
    model = fitted("gcn", graph)
    found = model.explain(graph, 3, label=1)
    assert (found["class"], found["given"]) == ("1", "0;1")
    assert found["probability"] == pytest.approx(model.predict_proba(graph)[3, 1])


def test_another_graph_has_no_labelled_nodes_to_show(graph):
    adjacency, features, _ = generated.communities(seed=1)
    other = Graph.from_scipy(adjacency, features, ids=[f"new{k}" for k in range(90)])
    found = fitted("auto", graph).explain(other, "new5")
    assert found["labelled"] == []
    assert "none of the labelled nodes" in found["meanings"]["labelled"]


def test_an_unknown_node_or_class_is_refused(graph):
    model = fitted("label-propagation", graph)
    with pytest.raises(InputError, match="no node with the id '90'"):
        model.explain(graph, 90)
    with pytest.raises(InputError, match="Did you mean 'birch'"):
        model.explain(graph, 0, label="brich")


def test_a_hub_is_explained_in_few_predictions(monkeypatch):
    size, predictions = 50_001, []
    leaves, features = np.arange(1, size), np.random.default_rng(0).normal(size=(size, 10))
    links = sparse.csr_array((np.ones(size - 1), (0 * leaves, leaves)), (size, size))
    star = Graph.from_scipy(links, features, [None, *"abab", *[None] * (size - 5)])
    model = NodeClassifier("gcn", settings={"epochs": 1, "width": 2}).fit(star)
    model.set_params(verbose=lambda stage, *_: predictions.append(stage))
    found = model.explain(star, 0)
    assert found["totals"]["neighbours"] == size - 1
    assert 4 <= len(predictions) == len(found["neighbours"]) < 20
