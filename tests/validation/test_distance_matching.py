"""Each way for labels to mislead, beside a twin in which they do not."""

from dataclasses import replace

import generated
import numpy as np
import polars as pl
import pytest
from scipy import sparse

from hopstack import Graph, GraphClassifier, InputError, NodeClassifier
from hopstack.graph.labels import Split
from hopstack.validation.splitter import RandomSplitter

VILLAGES, HOUSES = 60, 10
VILLAGE = np.arange(VILLAGES * HOUSES) // HOUSES


def villages(known):
    """Neighbours share their class, and nothing else tells it. A new village is a coin's toss."""
    random = np.random.default_rng(0)
    links = (VILLAGE[:, None] == VILLAGE) & (random.random((len(VILLAGE),) * 2) < 0.5)
    links |= random.random(links.shape) < 0.0005
    truth = random.integers(2, size=VILLAGES)[VILLAGE]
    features = random.normal(size=(len(truth), 3))
    adjacency = sparse.csr_array(1.0 * (links | links.T))
    return Graph.from_scipy(adjacency, features, np.where(known, truth, np.nan)), truth


def at_random(count, size=VILLAGES * HOUSES):
    return np.random.default_rng(1).permutation(size) < count


def fit(data, model="auto", **more):
    return NodeClassifier(model, effort="quick", cross_validate=True).fit(data, **more)


def holds(estimate, truth):
    return estimate["low"] <= truth <= estimate["high"]


@pytest.mark.parametrize("model", ["auto", "label-propagation", "gcn"])
def test_labels_from_a_few_neighbourhoods_do_not_promise_too_much(model):
    graph, truth = villages(known := VILLAGE < 24)
    fitted = fit(graph, model)
    estimate, sample = fitted.estimate_, fitted.estimate_["sample"]
    # Folds of single rows would promise over 95%. These promise what 24 tosses of a coin may give.
    assert estimate["value"] < 0.8
    assert estimate["low"] < 0.55
    assert estimate["high"] - estimate["low"] > 0.15
    assert sample["held_out_together"] == "neighbourhoods"
    assert sample["independent"] < 40
    assert "lie closer together in the graph" in sample["text"]
    sets = fitted.predict_sets(graph)
    assert sets[np.arange(len(truth)), truth][~known].mean() > 0.8


def test_a_random_sample_keeps_the_folds_of_single_rows():
    graph, _ = villages(at_random(240))
    assert isinstance(generated.validation_of(graph).folds, RandomSplitter)
    estimate = fit(graph).estimate_
    assert estimate["value"] > 0.85
    assert estimate["sample"]["differs_in"] == {}
    assert estimate["sample"]["independent"] == 240
    assert "look like a random sample" in estimate["sample"]["text"]


def test_a_random_sample_of_many_small_classes_is_taken_for_one():
    village = np.arange(2000) // HOUSES
    links = sparse.csr_array(1.0 * (village[:, None] == village))
    graph = Graph.from_scipy(links, None, np.where(at_random(800, 2000), village, np.nan))
    assert isinstance(generated.validation_of(graph).folds, RandomSplitter)


def with_validation(val):
    graph, _ = villages(np.ones(len(VILLAGE), bool))
    train = (VILLAGE < 24) & (np.arange(len(VILLAGE)) % 2 == 0)
    return graph.with_task(splits=(Split(train, val & ~train, ~val & ~train),))


def test_validation_labels_beside_the_training_labels_are_not_taken_at_their_word():
    graph = with_validation(VILLAGE < 24)
    for model in ("auto", "gcn"):
        estimate = fit(graph, model).estimate_
        assert estimate["value"] < 0.7
        assert "validation labels" not in estimate["method"]
    unchecked = NodeClassifier("gcn").fit(graph).estimate_
    assert "probably too high" in unchecked["sample"]["text"]


def test_validation_labels_like_the_rest_are_used_as_they_are():
    estimate = fit(with_validation(at_random(200)), "gcn").estimate_
    assert estimate["method"].startswith("the validation labels")
    assert estimate["sample"]["differs_in"] == {}


def hubs_and_loners(size=1200):
    """A node's class shows in its neighbours, so it is plain only in those that have many."""
    random = np.random.default_rng(0)
    truth, pull = np.arange(size) % 2, np.exp(random.normal(0, 1, size))
    chances = np.outer(pull, pull) * np.where(truth[:, None] == truth, 2.4, 0.6) / size
    links = np.triu(random.random((size, size)) < chances, 1)
    features = 0.7 * truth[:, None] + random.normal(size=(size, 1))
    return sparse.csr_array(1.0 * (links + links.T)), features, truth


def test_labels_that_favour_hubs_are_weighted_to_resemble_the_rest():
    adjacency, features, truth = hubs_and_loners()
    odds = adjacency.sum(axis=1) + 0.5
    rows = np.random.default_rng(0).choice(len(truth), 400, replace=False, p=odds / odds.sum())
    known = np.isin(np.arange(len(truth)), rows)
    graph = Graph.from_scipy(adjacency, features, np.where(known, truth, np.nan))
    fitted = fit(graph)
    actual, held_out = np.mean((fitted.predict(graph) == truth)[~known]), fitted._pipeline.held_out
    assert holds(fitted.estimate_, actual)
    unweighted = replace(held_out, weights=None).score("accuracy")
    assert unweighted > fitted.estimate_["value"] + 0.03
    assert "have more links" in fitted.estimate_["sample"]["text"]
    assert fitted.estimate_["sample"]["beyond"] < 0.05


def test_it_says_how_much_of_the_graph_no_label_can_vouch_for():
    adjacency, features, truth = hubs_and_loners()
    degrees = adjacency.sum(axis=1)
    known = (degrees >= 4) & at_random(600, len(truth))
    graph = Graph.from_scipy(adjacency, features, np.where(known, truth, np.nan))
    sample = fit(graph, "label-propagation").estimate_["sample"]
    assert sample["beyond"] == pytest.approx(np.mean(degrees[~known] < 4), abs=0.06)
    assert "estimate may not hold" in sample["text"]


def noise(copies, unlabelled=0):
    random = np.random.default_rng(0)
    kinds = np.append(np.arange(400) // copies, 400 + np.arange(unlabelled))
    features, labels = random.normal(size=(600, 8))[kinds], random.integers(2, size=600)[kinds]
    return Graph.from_scipy(None, features, np.where(kinds < 400, labels, np.nan))


@pytest.mark.parametrize("unlabelled", [0, 100])
def test_noise_in_four_copies_is_found_to_be_noise(unlabelled):
    estimate = fit(noise(4, unlabelled)).estimate_
    assert holds(estimate, 0.5)
    assert estimate["sample"]["held_out_together"] == "sets of copies"
    assert estimate["sample"]["independent"] == 100


def test_noise_without_copies_draws_no_word_of_them():
    assert fit(noise(1), "mlp").estimate_["sample"]["held_out_together"] is None


def test_copies_may_part_if_the_rows_to_predict_have_them_too():
    graph = noise(4)
    graph = graph.with_task(labels=replace(graph.labels, known=at_random(300, 400)))
    estimate = fit(graph).estimate_
    assert estimate["value"] > 0.8
    assert estimate["sample"]["held_out_together"] is None


def test_rows_that_are_equal_only_because_columns_have_few_values_are_no_copies():
    random = np.random.default_rng(0)
    columns = {name: random.choice(list("abcd"), 400) for name in ("city", "plan", "shop")}
    nodes = pl.DataFrame({"label": random.integers(2, size=400)} | columns)
    assert isinstance(generated.validation_of(Graph.from_frames(nodes=nodes)).folds, RandomSplitter)


def visits():
    """Each patient's visits are alike and share a label, which says nothing of other patients."""
    random, patient = np.random.default_rng(0), np.arange(300) // 5
    x = random.normal(size=(60, 6))[patient] + 0.1 * random.normal(size=(300, 6))
    known = {"patient": [f"P{k}" for k in patient], "label": random.integers(2, size=60)[patient]}
    return pl.DataFrame(known | {f"x{k}": x[:, k] for k in range(6)}).with_row_index("id")


def test_with_groups_the_estimate_is_for_new_groups():
    graph, plain = (
        Graph.from_frames(nodes=visits(), **role)
        for role in ({"group": "patient"}, {"ignore": ["patient"]})
    )
    assert "patient" not in graph.columns.columns
    estimate = fit(graph).estimate_
    assert holds(estimate, 0.5)
    assert estimate["sample"]["independent"] == 60
    assert "new groups of 'patient'" in estimate["sample"]["text"]
    assert fit(plain, groups=visits()["patient"]).estimate_ == estimate
    assert fit(plain).estimate_["value"] > 0.9


def test_groups_that_cannot_be_used_are_refused():
    graph = Graph.from_frames(nodes=visits(), ignore=["patient"])
    with pytest.raises(InputError, match="one group"):
        fit(graph, groups=["same"] * 300)
    with pytest.raises(InputError, match="3 groups for 300 rows"):
        fit(graph, groups=[1, 2, 3])


def test_whole_graphs_that_are_labelled_only_when_small_say_so():
    sizes = np.arange(120) // 2 + 4
    rings = (np.roll(np.eye(size), 1, axis=1) for size in sizes)
    graphs = [
        Graph.from_scipy(np.triu(r + r.T, 1) if k % 2 else np.eye(len(r), k=1))
        for k, r in enumerate(rings)
    ]
    labels = np.where(sizes < 34, np.arange(120) % 2, np.nan)
    sample = GraphClassifier(effort="quick").fit(graphs, labels).estimate_["sample"]
    assert "are smaller" in sample["text"]
    assert sample["beyond"] > 0.9
