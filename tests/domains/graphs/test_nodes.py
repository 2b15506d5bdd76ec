import json
import tracemalloc
from dataclasses import replace

import generated
import numpy as np
import polars as pl
import pytest
from generated import examples, planted
from scipy import sparse

import hopstack
from hopstack import Graph, NodeClassifier
from hopstack.graph.labels import Labels, Split
from hopstack.models.learners import forest


def fit(graph, **options):
    return NodeClassifier(**{"effort": "quick", **options}).fit(graph)


def accuracy(model, graph, truth):
    return np.mean((model.predict(graph) == truth)[~graph.labels.known])


def labelled(graph, truth, rows):
    return graph.with_task(labels=replace(Labels.from_values(truth), known=rows))


def reloaded(model, folder):
    model.save(folder / "model.safetensors")
    return hopstack.load(folder / "model.safetensors")


@pytest.fixture(scope="module")
def fitted():
    graph, truth = planted(labels=12)
    return fit(graph), graph, truth


def test_a_few_labels_are_enough_where_linked_nodes_are_alike(fitted):
    model, graph, truth = fitted
    assert accuracy(model, graph, truth) > 0.9
    assert sum(model.details_["blend"].values()) == pytest.approx(1)
    json.dumps([model.details_, model.estimate_], allow_nan=False)


def test_a_saved_model_predicts_and_embeds_the_same(fitted, tmp_path):
    model, graph, _ = fitted
    again = reloaded(model, tmp_path)
    np.testing.assert_array_equal(again.predict_proba(graph), model.predict_proba(graph))
    np.testing.assert_array_equal(again.transform(graph), model.transform(graph))


def test_the_order_of_the_nodes_does_not_matter(fitted):
    model, graph, _ = fitted
    order = np.random.default_rng(0).permutation(graph.num_nodes)
    shuffled = model.predict_proba(graph.subgraph(order))
    np.testing.assert_allclose(shuffled, model.predict_proba(graph)[order], atol=5e-3)


@pytest.mark.parametrize("nodes", [[0], [200], [0, 1, 200]])
def test_it_predicts_on_scraps_of_the_graph(fitted, nodes):
    model, graph, _ = fitted
    np.testing.assert_allclose(model.predict_proba(graph.subgraph(np.array(nodes))).sum(axis=1), 1)


def test_changing_the_test_labels_changes_no_prediction():
    graph, truth = planted()
    position = np.arange(len(truth))
    split = Split(position < 20, (position >= 20) & (position < 40), position >= 40)
    answers = [
        fit(graph.with_task(labels=Labels.from_values(labels), splits=(split,))).predict_proba(
            graph
        )
        for labels in (truth, np.where(split.test, position % 4, truth))
    ]
    np.testing.assert_array_equal(*answers)


def test_random_labels_get_an_estimate_near_chance_and_no_confidence():
    graph, _ = planted(size=400)
    noise = np.random.default_rng(1).integers(2, size=400)
    graph = labelled(graph, noise, np.arange(400) < 300)
    model = fit(graph)
    assert model.estimate_["low"] < 0.5 < model.estimate_["high"]
    assert model.predict_proba(graph)[300:].max(axis=1).mean() < 0.6


@pytest.mark.parametrize(
    ("options", "better", "worse"),
    [
        ({"signal": 0}, "graph_only", "features_only"),
        ({"signal": 2, "alike": 1 / 3}, "features_only", "graph_only"),
    ],
)
def test_the_estimate_shows_where_the_signal_is(options, better, worse):
    graph, truth = planted(labels=90, **options)
    model = fit(graph)
    assert model.estimate_[better] > model.estimate_[worse] + 0.3
    assert accuracy(model, graph, truth) > 0.85


def test_labels_overrule_a_misleading_prior():
    """The features are smooth over the graph, but the class is in one column that is not."""
    graph, _ = planted(signal=3)
    column = np.random.default_rng(2).normal(size=graph.num_nodes)
    truth = (column > 0).astype(int)
    graph = generated.with_nodes(graph, features=np.column_stack([graph.features, column]))
    graph = labelled(graph, truth, np.arange(graph.num_nodes) < 50)
    assert accuracy(fit(graph), graph, truth) > 0.85


def test_it_learns_where_linked_nodes_differ_and_is_calibrated():
    graph, truth = planted(size=900, alike=0.1, signal=0.5, labels=300)
    model = fit(graph)
    assert accuracy(model, graph, truth) > model.estimate_["features_only"] + 0.15
    assert (
        graph.labels.target.calibration_error(truth[300:], model.predict_proba(graph)[300:]) < 0.07
    )


@pytest.mark.parametrize("columns", [0, 8])
def test_new_nodes_are_scored_without_retraining(columns):
    graph, truth = planted(columns=columns)
    model = fit(graph.subgraph(np.arange(180)))
    assert np.mean(model.predict(graph)[180:] == truth[180:]) > 0.9


@pytest.mark.parametrize("prefix", ["other ", ""])
def test_another_graph_gets_the_parts_that_carry_over_even_if_ids_collide(caplog, prefix):
    model = fit(planted(signal=0.7, labels=120)[0])
    other, truth = planted(signal=0.7, seed=1)
    other = generated.with_nodes(other, ids=pl.Series([prefix + name for name in other.ids]))
    assert np.mean(model.predict(other) == truth) > 0.85
    assert "none of the labelled nodes" in caplog.text


def test_directions_are_kept_apart():
    """The class is the sign of what a node points to. What points to it is only noise."""
    random = np.random.default_rng(0)
    target, value = random.permutation(300), random.normal(size=(300, 1))
    adjacency = sparse.csr_array((np.ones(300), (np.arange(300), target)))
    truth = (value[target, 0] > 0).astype(int)
    graph = labelled(Graph.from_scipy(adjacency, value, directed=True), truth, np.arange(300) < 100)
    assert accuracy(fit(graph), graph, truth) > 0.9


def test_several_labels_on_a_node(tmp_path):
    graph, communities = planted()
    truth = np.column_stack([communities == 0, communities < 2, graph.features[:, 7] > 1])
    graph = labelled(graph, truth, np.arange(len(truth)) < 100)
    probabilities = reloaded(fit(graph), tmp_path).predict_proba(graph)
    assert examples(truth[100:]).score("macro-f1", probabilities[100:]) > 0.8


def test_a_rare_class_is_still_found():
    graph, _ = planted(size=1500, alike=1 / 3, signal=0, columns=2)
    truth = (np.arange(1500) % 50 == 0).astype(int)
    graph = generated.with_nodes(graph, features=graph.features + 1.3 * truth[:, None])
    graph = labelled(graph, truth, np.arange(1500) < 800)
    found = fit(graph).predict(graph)[800:]
    assert found[truth[800:] == 1].mean() > 0.2
    assert found.mean() < 0.1


def test_class_shares_set_the_mean_probabilities():
    graph, _ = planted(signal=0.3, alike=0.5, labels=12)
    probabilities = fit(graph, class_shares=[0.6, 0.3, 0.1]).predict_proba(graph)
    np.testing.assert_allclose(probabilities.mean(axis=0), [0.6, 0.3, 0.1], atol=0.01)


def test_one_label_for_each_class_works_but_gives_no_estimate():
    graph, truth = planted(signal=2)
    graph = labelled(graph, truth, np.isin(np.arange(240), np.unique(truth, return_index=True)[1]))
    model = fit(graph)
    assert accuracy(model, graph, truth) > 0.9
    assert model.estimate_["value"] is None


def test_a_class_with_one_example_is_predicted_and_gets_a_caveat():
    graph, truth = planted(signal=2)
    rows = (np.arange(240) < 30) & (truth < 2)
    rows[np.argmax(truth == 2)] = True
    model = fit(labelled(graph, truth, rows))
    assert np.mean(model.predict(graph)[truth == 2] == 2) > 0.5
    assert any("1 of the 3 classes" in caveat for caveat in model.estimate_["caveats"])


@pytest.mark.parametrize("edges", [False, True])
@pytest.mark.parametrize("features", [False, True])
@pytest.mark.parametrize("labels", [["a", "b"], ["a", "a", None, "b", None]])
def test_tiny_graphs_get_finite_probabilities(edges, features, labels, tmp_path):
    size = len(labels)
    adjacency = sparse.eye_array(size, k=1, format="csr") * edges
    graph = Graph.from_scipy(adjacency, np.eye(size) if features else None, labels)
    probabilities = reloaded(fit(graph), tmp_path).predict_proba(graph)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_word_counts_get_a_second_filter_on_presence(tmp_path):
    graph, truth = planted()
    random = np.random.default_rng(0)
    present = random.random((240, 300)) < np.where(truth[:, None] == np.arange(300) % 3, 0.15, 0.02)
    counts = present * np.ceil(random.lognormal(0, 2, present.shape))
    graph = generated.with_nodes(graph, features=sparse.csr_array(counts))
    model = reloaded(fit(graph), tmp_path)
    assert "self-trained filter on presence" in model.details_["blend"]
    assert accuracy(model, graph, truth) > 0.95


def test_thorough_effort_tries_networks_and_saves_them(tmp_path, monkeypatch):
    graph, truth = planted(size=90)
    position = np.arange(90)
    split = Split(position < 20, (position >= 20) & (position < 60), position >= 60)
    graph = graph.with_task(labels=Labels.from_values(truth), splits=(split,))
    monkeypatch.setattr("hopstack.models.selection.trials._ENOUGH_VALIDATION", 1)
    monkeypatch.setattr("hopstack.models.selection.stacking._LEAST_SHARE", 0)
    monkeypatch.setitem(forest._TREES, "thorough", 8)
    model = fit(graph, effort="thorough")
    assert {"krylov", "linear-snowball", "fb-gcn"} <= set(model.details_["blend"])
    again = reloaded(model, tmp_path)
    np.testing.assert_array_equal(again.predict_proba(graph), model.predict_proba(graph))


def test_a_hub_does_not_make_anything_quadratic():
    size = 8000
    star = sparse.csr_array((np.ones(size - 1), ([0] * (size - 1), range(1, size))), (size, size))
    features = np.random.default_rng(0).normal(size=(size, 2))
    graph = labelled(Graph.from_scipy(star, features), features[:, 0] > 0, np.arange(size) < 40)
    tracemalloc.start()
    try:
        fit(graph).predict(graph)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < size * size


def test_cora_with_twenty_labels_per_class(real_data):
    graph = hopstack.load_dataset("cora")
    assert NodeClassifier().fit(graph).score(graph) > 0.82


def test_on_a_long_chain_it_is_as_good_as_the_nearest_label():
    nodes = np.arange(8000)
    truth, known = nodes // 800 % 2, np.flatnonzero(np.random.default_rng(0).random(8000) < 0.02)
    labels = np.full(8000, None)
    labels[known] = truth[known]
    graph = Graph.from_scipy(sparse.eye_array(8000, k=1), labels=labels)
    nearest = truth[known[np.abs(nodes[:, None] - known).argmin(axis=1)]]
    model = NodeClassifier(effort="quick").fit(graph)
    assert np.mean(model.predict(graph) == truth) > np.mean(nearest == truth) - 0.005
    assert "nearest label" not in model.fit(generated.labelled_graph()[0]).details_["candidates"]
