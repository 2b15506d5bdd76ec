"""On a large graph, costly blocks have to earn their place. Small ones stand in for it here."""

import numpy as np
import pytest
from generated import blocks_of, planted
from scipy import sparse

import hopstack
from hopstack import Graph, NodeClassifier, NodeRegressor
from hopstack.domains.graphs import race
from hopstack.domains.graphs.node_blocks import NodeBlocks
from hopstack.models.learners import collective
from hopstack.models.selection.scorer import OutOfFoldScorer
from hopstack.models.training.run import Run
from hopstack.runtime.messages import collecting_notes

SIZE, LABELS = 900, 450


@pytest.fixture(autouse=True)
def _all_are_large(monkeypatch):
    monkeypatch.setattr("hopstack.domains.graphs.node_blocks._LARGE", 0)
    monkeypatch.setattr(race, "_FEWEST_LABELS", 0)


def fitted(graph, **options):
    return NodeClassifier(effort="quick", **options).fit(graph)


@pytest.mark.parametrize("options", [{}, {"memory": "1K"}], ids=["in memory", "mapped"])
@pytest.mark.usefixtures("any_budget")
def test_blocks_that_add_nothing_are_never_computed(monkeypatch, tmp_path, options):
    for name in ("domains.graphs.node_blocks.positions_of", "features.blocks.degree_statistics"):
        monkeypatch.setattr(f"hopstack.{name}", lambda *_: pytest.fail("computed"))
    graph, truth = planted(SIZE, alike=1 / 3, signal=1.5, labels=LABELS)
    model = fitted(graph, work_folder=tmp_path, **options)
    assert model.details_["skipped"] == ["positions", "roles"]
    assert len(model.details_["blend"]) <= 2
    model.save(tmp_path / "model.safetensors")
    loaded = hopstack.load(tmp_path / "model.safetensors")
    assert np.mean(loaded.predict(graph)[LABELS:] == truth[LABELS:]) > 0.88
    assert len(loaded.transform(graph)) == SIZE


def test_roles_are_computed_where_the_labels_follow_them():
    random = np.random.default_rng(0)
    links = np.triu(random.random((SIZE, SIZE)) < 8 / SIZE, 1)
    links = sparse.csr_array((links | links.T).astype(np.float32))
    truth = np.digitize(links.sum(axis=1), [7, 10]) % 2
    given = [*truth[:LABELS], *[None] * (SIZE - LABELS)]
    graph = Graph.from_scipy(links, random.normal(size=(SIZE, 4)), given)
    model = fitted(graph)
    assert model.details_["skipped"] == ["positions"]
    assert np.mean(model.predict(graph)[LABELS:] == truth[LABELS:]) > 0.95


def test_numbers_are_raced_too(monkeypatch):
    monkeypatch.setattr("hopstack.features.blocks.degree_statistics", lambda *_: pytest.fail("run"))
    graph, truth = planted(SIZE, labels=LABELS)
    values = np.where(np.arange(SIZE) < LABELS, truth + 0.5, np.nan)
    graph = Graph.from_scipy(graph.adjacency, graph.features, values)
    model = NodeRegressor(effort="quick").fit(graph)
    assert "skipped" in model.details_
    assert np.corrcoef(model.predict(graph)[LABELS:], truth[LABELS:])[0, 1] > 0.95


def test_a_thorough_fit_skips_nothing():
    blocks = blocks_of(planted()[0])
    assert race.is_worth_racing(blocks, Run())
    assert not race.is_worth_racing(blocks, Run(effort="thorough"))


@pytest.mark.parametrize("alike", [0.8, 0.0], ids=["alike", "unlike"])
def test_neighbours_guesses_help_whether_or_not_linked_nodes_are_alike(alike):
    graph, truth = planted(SIZE, alike=alike, signal=0.5, labels=LABELS)
    blocks = blocks_of(graph)
    model = collective.Collective.fit(blocks, Run()).model
    own, revised = (
        np.mean(each.scores(blocks, slice(None)).argmax(axis=1)[LABELS:] == truth[LABELS:])
        for each in (model.own, model)
    )
    assert revised > own + 0.2


def test_the_scores_of_a_round_are_those_that_its_regression_was_taught():
    blocks = blocks_of(planted()[0].with_dataset(directed=True))
    model = collective.Collective.fit(blocks, Run()).model
    random = np.random.default_rng(0)
    parts = *random.random((4, 50, 3), np.float32), *random.random((2, 50, 1), np.float32)
    expected = collective._evidence(*parts) @ model.weights[0] + model.intercepts[0]
    found = collective._weighed(model.weights[0], model.intercepts[0], *parts)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_a_new_graph_is_not_left_to_guesses_that_were_taught_among_labels():
    model = fitted(planted(SIZE, alike=0.8, signal=0.3, labels=LABELS)[0])
    assert "neighbours' guesses" in model.details_["blend"]
    other, truth = planted(SIZE, alike=0.8, signal=0.3, labels=0, seed=1)
    with collecting_notes() as notes:
        chances = model.predict_proba(other)
    assert any("none of the labelled nodes" in each.text for each in notes)
    assert chances.max(axis=1).mean() < np.mean(chances.argmax(axis=1) == truth) + 0.15


def test_many_classes_with_few_labels_each():
    graph, truth = planted(400, 66, signal=8, columns=66, labels=300)
    assert np.mean(fitted(graph).predict(graph)[300:] == truth[300:]) > 0.9


def test_a_proxy_model_may_change_which_forest_serves_many_classes(monkeypatch):
    monkeypatch.setattr(OutOfFoldScorer, "needs", lambda *_: True)
    monkeypatch.setattr(NodeBlocks, "feature_agreement", lambda _: 1.0)
    graph, truth = planted(400, 66, signal=8, columns=66, labels=300)
    model = fitted(graph)
    assert "trees on structure" in model.details_["candidates"]
    assert np.mean(model.predict(graph)[300:] == truth[300:]) > 0.9
