import generated
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.model_selection import GridSearchCV, cross_val_score

from hopstack import Graph, GraphClassifier, InputError, NodeClassifier, load
from hopstack.graph.labels import Split
from hopstack.models.training import feeds
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import collecting_notes

QUICK = {"epochs": 25}


@pytest.fixture(scope="module")
def graph():
    return generated.labelled_graph()[0]


def test_graph_classifier_works_inside_cross_val_score():
    scores = cross_val_score(GraphClassifier("fb-gin", settings=QUICK), *generated.shapes(), cv=2)
    assert scores.min() > 0.9


def test_33_graphs_in_batches_of_32_the_last_with_one_node():
    graphs = [Graph.from_scipy(np.zeros((1, 1)), [[float(k % 2)]]) for k in range(33)]
    labels = np.arange(33) % 2
    model = GraphClassifier("fb-gin", settings=QUICK | {"batch_size": 32}).fit(graphs, labels)
    assert np.isfinite(model.predict_proba(graphs)).all()


@pytest.mark.parametrize(
    "names", [[0, 1, 12], ["a", "b", "c"], [0.5, 1.0, 2.0], [False, True, True]]
)
def test_classes_keep_their_type_and_renaming_them_changes_nothing(graph, names, tmp_path):
    def fit(names):
        labels = [names[k % 3] if k < 30 else None for k in range(90)]
        return NodeClassifier("gcn", settings=QUICK).fit(graph, labels)

    fit(names).save(tmp_path / "model")
    model, plain = load(tmp_path / "model"), fit(np.unique(names, return_inverse=True)[1])
    assert [type(name) for name in model.classes_.tolist()] == [type(names[0])] * len(set(names))
    assert np.array_equal(model.predict_proba(graph), plain.predict_proba(graph))


def test_a_class_with_one_example_works_and_the_estimate_says_so(graph):
    labels = [*(["a", "b", None] * 10), None, None, "c", *[None] * 57]
    model = NodeClassifier("gcn", settings=QUICK, cross_validate=True).fit(graph, labels)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert any("only example" in caveat for caveat in model.estimate_["caveats"])


@pytest.mark.parametrize("aggregator", ["mean", "pool", "lstm"])
def test_a_prediction_does_not_depend_on_its_batch(graph, monkeypatch, aggregator):
    model = NodeClassifier("fb-sage", settings={"epochs": 5, "aggregator": aggregator}).fit(graph)
    at_once = model.predict_proba(graph)
    monkeypatch.setattr(feeds, "_NODES_SCORED_AT_ONCE", 7)
    assert np.allclose(model.predict_proba(graph), at_once, atol=1e-6)


def test_fb_sage_trains_on_some_graphs_and_labels_others():
    parts = [generated.communities(seed=seed) for seed in range(3)]
    adjacency = sparse.block_diag([part[0] for part in parts])
    features, truth = (np.concatenate([part[k] for part in parts]) for k in (1, 2))
    wanted, which = np.column_stack([truth != "ash", truth == "birch"]), np.arange(270) // 90
    union = Graph.from_scipy(adjacency, features, wanted)
    union = union.with_task(splits=(Split(which == 0, which == 1, which == 2),))
    model = NodeClassifier("fb-sage", settings=QUICK | {"batch_size": 32, "fan_out": 3}).fit(union)
    assert model.score(union) > 0.9
    alone = Graph.from_scipy(*parts[2][:2], ids=[f"other{k}" for k in range(90)])
    assert np.allclose(model.predict_proba(alone), model.predict_proba(union)[180:], atol=1e-5)


def test_only_a_directed_fb_snowball_tells_in_neighbours_from_out_neighbours():
    ring = sparse.csr_array(np.roll(np.eye(400), 1, axis=1))
    colours = np.random.default_rng(0).integers(2, size=400)
    colour_before, accuracy = np.roll(colours, 1), {}
    for directed in (True, False):
        graph = Graph.from_scipy(ring, colours[:, None], colour_before, directed=directed)
        model = NodeClassifier("fb-snowball", settings={"depth": 2, "epochs": 80})
        model.fit(graph, [*colour_before[:200], *[None] * 200])
        accuracy[directed] = np.mean(model.predict(graph)[200:] == colour_before[200:])
    assert accuracy[True] > 0.95 > 0.85 > accuracy[False]


def test_other_networks_say_that_they_ignore_direction():
    graph, _ = generated.labelled_graph(directed=True)
    with collecting_notes() as notes:
        NodeClassifier("gcn", settings=QUICK).fit(graph)
    assert any("ignores the direction" in note.text for note in notes)


def test_label_propagation_refuses_a_graph_that_shares_no_ids(graph):
    model = NodeClassifier("label-propagation").fit(graph)
    with pytest.raises(InputError, match="shares no nodes"):
        model.predict(generated.with_nodes(graph, ids="x" + graph.ids))


def test_class_shares_by_name_or_in_order(graph):
    by_name = {"Cedar": 1, "ash": 2, "birch": 1}
    for shares in (by_name, pd.Series(by_name), [50, 25, 25]):
        _, blocks = Plan.of(graph, class_shares=shares).encode(graph, Workspace())
        assert blocks.labels.class_shares.tolist() == [0.5, 0.25, 0.25]


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({}, [None] * 90, "no labels"),
        ({}, ["a"] * 90, "only the class 'a'"),
        ({}, ["a", "b"], "2 labels for 90 nodes"),
        ({"model": "krilov"}, None, "Did you mean 'krylov'"),
        ({"model": "gin"}, None, "is for graphs"),
        ({"settings": {"width": 3}}, None, "takes no settings"),
        ({"effort": "fast"}, None, "no effort 'fast'"),
        ({"metric": "auc"}, None, "no metric 'auc'"),
        ({"device": "cuda:99"}, None, "no device"),
        ({"random_state": -1}, None, "seed"),
        ({"class_shares": {"oak": 1}}, None, "no class 'oak'"),
        ({"class_shares": {"ash": None}}, None, "for each class"),
        ({"class_shares": [1, 1]}, None, "for each class"),
        ({"class_shares": [1, 1, 1], "model": "gcn"}, None, "Only the model 'auto'"),
    ],
)
def test_bad_input_is_refused(graph, options, labels, message):
    with pytest.raises(InputError, match=message):
        NodeClassifier(**options).fit(graph, labels)


@pytest.mark.parametrize("claim", [{"width": 10**9}, {"blocks": 10**9}, {"depth": 10**9}])
def test_a_file_that_claims_a_huge_network_allocates_nothing(graph, tmp_path, claim):
    NodeClassifier("krylov", settings={"epochs": 1}).fit(graph).save(tmp_path / "model")
    pipeline = Pipeline.load(tmp_path / "model")
    pipeline.model.settings.update(claim)
    pipeline.save(tmp_path / "false")
    with pytest.raises(InputError, match=r"does not hold a complete model|too many layers"):
        load(tmp_path / "false")


def test_one_label_in_each_class_gives_no_estimate():
    graph, _ = generated.labelled_graph(labelled=3)
    assert NodeClassifier("gcn", settings=QUICK, cross_validate=True).fit(graph).estimate_ is None


def test_a_grid_search_can_vary_one_setting():
    given = {"epochs": 1, "depth": 1}
    grid = {"settings__width": [3, 5]}
    search = GridSearchCV(GraphClassifier("gin", settings=given), grid, cv=2, error_score="raise")
    best = search.fit(*generated.shapes(12)).best_estimator_
    assert best.settings == given | {"width": search.best_params_["settings__width"]}
    assert best.settings_["width"] in (3, 5)
    assert given == {"epochs": 1, "depth": 1}


@pytest.mark.parametrize("library", [pd, pl])
def test_the_frame_is_of_the_users_library_and_types(library):
    nodes = library.DataFrame({"id": [10, 20, 30, 40], "kind": [7, None, None, 9]})
    edges = library.DataFrame({"source": [10, 30], "target": [20, 40]})
    graph = Graph.from_frames(edges, nodes, label="kind")
    table = NodeClassifier("label-propagation").fit(graph).predict_frame(graph)
    assert isinstance(table, library.DataFrame)
    assert list(table.columns) == ["id", "prediction", "confidence", "given", "p_7", "p_9"]
    assert table["id"].to_list() == [10, 20, 30, 40]
    assert table["prediction"].to_list() == [7, 7, 9, 9]
    assert table["given"].to_list()[::3] == [7, 9]
