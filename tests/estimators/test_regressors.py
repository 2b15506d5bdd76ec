import pickle
from functools import cache

import generated
import numpy as np
import pytest
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.model_selection import GridSearchCV

from hopstack import Graph, GraphRegressor, InputError, NodeClassifier, NodeRegressor, load
from hopstack.graph.labels import Split
from hopstack.pipeline.lookup import find_recipe, model_names

EVERY = [(task, name) for task in ("nodes", "graphs") for name in model_names(task)]


@cache
def data(task):
    """The data, the labels to show, and the truth."""
    if task == "graphs":
        graphs, _ = generated.shapes()
        sizes = np.array([10.0 * graph.num_nodes for graph in graphs])
        return graphs, sizes, sizes
    adjacency, features, heights = generated.landscape()
    return Graph.from_scipy(adjacency, features), generated.some_of(heights)[0], heights


@cache
def fitted():
    return NodeRegressor(effort="quick").fit(*data("nodes")[:2])


@pytest.mark.parametrize(("task", "name"), EVERY)
def test_every_model_learns_and_is_saved_pickled_and_cloned(task, name, tmp_path):
    (given, labels, truth), kind = data(task), NodeRegressor if task == "nodes" else GraphRegressor
    settings = {"epochs": 40} if "epochs" in find_recipe(name, task).defaults else None
    model = kind(name, settings=settings, effort="quick", cross_validate=False, device="cpu")
    answers = model.fit(given, labels).predict(given)
    assert is_regressor(model)
    assert model.score(given, truth) == pytest.approx(r2_score(truth, answers))
    assert r2_score(truth, answers) > 0.15
    assert len(model.transform(given)) == len(truth)

    model.save(tmp_path / "first")
    for copy in (load(tmp_path / "first", device="cpu"), pickle.loads(pickle.dumps(model))):
        assert type(copy) is kind
        assert np.array_equal(copy.predict(given), answers)
    with pytest.raises(NotFittedError):
        clone(model).predict(given)


def test_the_same_seed_gives_the_same_file_whatever_the_test_labels(tmp_path):
    graph, _, heights = data("nodes")
    part = np.random.default_rng(0).integers(3, size=len(heights))
    graph = graph.with_task(splits=(Split(part == 0, part == 1, part == 2),))
    for name, labels in {"a": heights, "b": np.where(part == 2, 1e9, heights)}.items():
        clone(fitted()).fit(graph, labels).save(tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_it_uses_both_the_features_and_the_neighbours_and_knows_how_well():
    (graph, labels, truth), estimate = data("nodes"), fitted().estimate_
    hidden = np.isnan(labels)
    actual = r2_score(truth[hidden], fitted().predict(graph)[hidden])
    assert actual > 0.85 > 0.65 > max(estimate["features_only"], estimate["graph_only"])
    assert estimate["value"] == pytest.approx(actual, abs=0.1)
    assert estimate["low"] < estimate["value"] < estimate["high"] < 1


def test_the_unit_changes_nothing():
    graph, labels, _ = data("nodes")
    again = clone(fitted()).fit(graph, labels / 2**30).predict(graph) * 2**30
    np.testing.assert_allclose(again, fitted().predict(graph), rtol=1e-4)


def test_an_interval_is_as_wide_as_its_row_is_hard():
    random = np.random.default_rng(0)
    features = random.normal(size=(1200, 2))
    hard = features[:, 1] > 0
    truth = features[:, 0] + random.normal(size=1200) * np.where(hard, 1, 0.1)
    labels, hidden = generated.some_of(truth)
    graph = Graph.from_scipy(np.zeros((1200, 1200)), features)
    model = NodeRegressor(effort="quick").fit(graph, labels)
    low, high = model.predict_interval(graph).T
    assert 0.86 < ((low <= truth) & (truth <= high))[hidden].mean() < 0.95
    assert np.median((high - low)[hard]) > 3 * np.median((high - low)[~hard])
    assert "boosted trees" in model.details_["candidates"]


def test_a_long_tail_is_learned_as_its_logarithm_and_stays_positive():
    graph, labels, heights = data("nodes")
    truth, hidden = np.exp((heights - 100) / 6), np.isnan(labels)
    model = NodeRegressor(effort="quick", metric="mae").fit(graph, np.exp((labels - 100) / 6))
    table = model.predict_frame(graph)
    assert np.median(np.abs(np.log(table["prediction"].to_numpy() / truth))[hidden]) < 0.4
    assert table["low"].min() >= 0
    error = mean_absolute_error(truth, table["prediction"])
    assert model.score(graph, truth) == pytest.approx(-error)


def test_nodes_added_after_training_are_scored():
    graph, labels, truth = data("nodes")
    old = np.flatnonzero(np.arange(len(truth)) % 8)
    answers = clone(fitted()).fit(graph.subgraph(old), labels[old]).predict(graph)
    assert r2_score(truth[::8], answers[::8]) > 0.6


def test_whole_graphs_in_a_grid_search():
    graphs, sizes, _ = data("graphs")
    search = GridSearchCV(GraphRegressor(effort="quick"), {"metric": ["r2"]}, cv=2)
    assert search.fit(graphs, sizes).best_score_ > 0.9


def test_classes_that_are_numbers_are_taken_as_numbers():
    stars = np.arange(90) % 3 * 2 + 1
    graph = Graph.from_scipy(*generated.communities()[:2], labels=stars)
    assert np.abs(NodeRegressor(effort="quick").fit(graph).predict(graph) - stars).mean() < 0.3


@pytest.mark.parametrize(
    ("change", "cause"),
    [(lambda y: y * 0 + 7, "Every training label"), (lambda y: y / 0, "infinite")],
)
def test_labels_that_cannot_be_learned_are_refused(change, cause):
    graph, labels, _ = data("nodes")
    with np.errstate(divide="ignore"), pytest.raises(InputError, match=cause):
        NodeRegressor().fit(graph, change(labels))


def test_the_wrong_estimator_names_the_right_one():
    with pytest.raises(InputError, match="NodeRegressor"):
        NodeClassifier().fit(*data("nodes")[:2])
    with pytest.raises(InputError, match=r"'ash' in row 0 .* is not a number"):
        NodeRegressor().fit(generated.labelled_graph()[0])
