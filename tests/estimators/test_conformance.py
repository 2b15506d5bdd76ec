"""One suite over every name in the table of models."""

import pickle
from functools import cache

import generated
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from hopstack import Graph, GraphClassifier, NodeClassifier, load
from hopstack.graph.labels import Split
from hopstack.pipeline.lookup import find_recipe, model_names

NODE_MODELS = model_names("nodes")
EVERY = [(task, name) for task in ("nodes", "graphs") for name in model_names(task)]
every_model = pytest.mark.parametrize(("task", "name"), EVERY)
node_models = pytest.mark.parametrize("name", NODE_MODELS)


def unfitted(task, name):
    # These few graphs are one batch, and batch norm's running statistics need the full schedule.
    shortened = task == "nodes" and "epochs" in find_recipe(name, task).defaults
    settings = {"epochs": 25} if shortened else None
    classifier = NodeClassifier if task == "nodes" else GraphClassifier
    return classifier(name, settings=settings, effort="quick", device="cpu")


@cache
def data(task):
    """The data, the labels to pass beside it, and the truth."""
    if task == "nodes":
        graph, truth = generated.labelled_graph()
        return graph, None, truth
    graphs, truth = generated.shapes()
    return graphs, truth, truth


@cache
def fitted(task, name):
    return unfitted(task, name).fit(*data(task)[:2])


@every_model
def test_learns_and_answers_for_every_row(task, name):
    model, (given, _, truth) = fitted(task, name), data(task)
    probabilities = model.predict_proba(given)
    assert model.classes_.tolist() == sorted(set(truth))
    assert np.allclose(probabilities.sum(axis=1), 1, atol=1e-5)
    assert np.array_equal(model.predict(given), model.classes_[probabilities.argmax(axis=1)])
    assert np.mean(model.predict(given) == truth) > 0.75
    assert len(model.transform(given)) == len(truth)


@every_model
def test_a_saved_model_is_the_same_model(task, name, tmp_path):
    model, given = fitted(task, name), data(task)[0]
    model.save(tmp_path / "first")
    loaded = load(tmp_path / "first", device="cpu")
    assert type(loaded) is type(model)
    assert np.array_equal(loaded.predict_proba(given), model.predict_proba(given))
    assert np.array_equal(loaded.classes_, model.classes_)
    assert loaded.estimate_ == model.estimate_


@every_model
def test_a_pickled_model_is_the_same_model(task, name):
    model, given = fitted(task, name), data(task)[0]
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(copy.predict_proba(given), model.predict_proba(given))


@every_model
def test_a_clone_is_unfitted_and_the_same_seed_gives_the_same_file(task, name, tmp_path):
    model, (given, labels, _) = fitted(task, name), data(task)
    again = clone(model)
    with pytest.raises(NotFittedError):
        again.predict(given)
    assert again.fit(given, labels) is again
    model.save(tmp_path / "first")
    again.save(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@node_models
def test_scores_nodes_added_after_training(name):
    graph, truth = generated.labelled_graph()
    model = unfitted("nodes", name).fit(graph.subgraph(np.arange(60)))
    order = np.random.default_rng(0).permutation(90)
    predicted = model.predict(graph.subgraph(order).with_task(labels=None))[order.argsort()]
    assert np.mean(predicted[60:] == truth[60:]) > 0.7


@node_models
def test_test_labels_change_nothing(name):
    adjacency, features, truth = generated.communities()
    part = np.arange(90) // 30
    splits = (Split(part == 0, part == 1, part == 2),)
    results = []
    for labels in (truth, np.where(part == 2, "a class of its own", truth)):
        graph = Graph.from_scipy(adjacency, features, labels).with_task(splits=splits)
        results.append(unfitted("nodes", name).fit(graph).predict_proba(graph))
    assert np.array_equal(*results)


@node_models
def test_multilabel(name):
    adjacency, features, truth = generated.communities()
    wanted = np.column_stack([truth != "ash", truth != "birch"])
    graph = Graph.from_scipy(
        adjacency, features, np.where(np.arange(90)[:, None] < 45, wanted, np.nan)
    )
    model = unfitted("nodes", name).fit(graph)
    assert model.metric_ == "micro-f1"
    assert np.mean(model.predict(graph) == wanted) > 0.75


@node_models
@pytest.mark.parametrize("features", [True, False], ids=["no edges", "no features"])
def test_half_of_the_data_is_enough_for_finite_answers(name, features):
    graph, _ = generated.labelled_graph(features=features)
    if features:
        graph = Graph.from_scipy(np.zeros((90, 90)), graph.features, [*"ab" * 5, *[None] * 80])
    assert np.isfinite(unfitted("nodes", name).fit(graph).predict_proba(graph)).all()


@pytest.mark.parametrize("name", ["auto", "mlp", "label-propagation"])
def test_sample_weights_settle_a_dispute_and_zero_is_no_label(name, tmp_path):
    """The labels are noise, so only their weights can say which is likelier."""
    adjacency, features, _ = generated.communities()
    graph, labels = Graph.from_scipy(adjacency, features), np.arange(90) // 3 % 2
    shown, model = np.arange(90) < 60, unfitted("nodes", name)
    ones = []
    for heavy in (0, 1):
        weights = np.where(labels == heavy, 20, 1) * shown
        model.fit(graph, np.where(shown, labels, 7), sample_weight=weights).save(tmp_path / "model")
        assert model.classes_.tolist() == [0, 1]
        ones.append(load(tmp_path / "model").predict(graph)[~shown].mean())
    assert ones[1] > ones[0] + 0.3
    right = model.predict(graph) == labels
    expected = np.average(right, weights=weights)
    assert model.score(graph, labels, sample_weight=weights) == pytest.approx(expected, abs=0.005)
