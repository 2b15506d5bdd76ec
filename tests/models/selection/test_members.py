"""The candidates and their blocks, against scikit-learn and against their definitions."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from generated import examples, inputs_of, planted
from scipy import sparse, special
from sklearn.cluster import KMeans
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score

from hopstack.features.subtrees import first_colours, occurrences
from hopstack.graph.collection import GraphCollection
from hopstack.models.learners import forest, linear
from hopstack.models.training.run import Run
from hopstack.pipeline.domains import blocks_to_fit
from hopstack.targets.examples import Supervision


def blocks_of(inputs, truth, labels=100):
    return blocks_to_fit(inputs, Supervision.only(examples(truth[:labels])), seed=0)


@pytest.mark.parametrize("few_rows", [0, 1000])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_linear_agrees_with_scikit_learn(monkeypatch, few_rows, form):
    monkeypatch.setattr(linear, "_FEW_ROWS", few_rows)
    graph, truth = planted()
    inputs = inputs_of(graph)
    blocks = blocks_of(replace(inputs, features=form(inputs.features + 1)), truth)
    model = linear.LinearModel.fit(blocks, Run(), {"features": 1}, penalty=0.5).model
    scores = model.scores(blocks, slice(None))
    scaled = inputs.features / np.sqrt(inputs.features[:100].var(axis=0).sum())
    expected = LogisticRegression(C=2).fit(scaled[:100], truth[:100]).predict_proba(scaled)
    np.testing.assert_allclose(special.softmax(scores, axis=1), expected, atol=0.01)


def test_stored_trees_agree_with_scikit_learn(monkeypatch):
    monkeypatch.setattr("hopstack.models.trees._CELLS_AT_ONCE", 5000)
    graph, truth = planted()
    blocks = blocks_of(inputs_of(graph), truth)
    trees = forest.Forest.fit(blocks, Run(effort="quick"), ["features"]).model
    votes = np.exp(trees.scores(blocks, slice(None))) - trees.floor
    table = blocks["features"]
    theirs = ExtraTreesRegressor(32, max_features=round(2 * table.shape[1] ** 0.5), random_state=0)
    theirs.fit(table[:100], blocks.known.matrix())
    np.testing.assert_allclose(votes, theirs.predict(table), atol=1e-5)


@pytest.mark.parametrize("directed", [False, True])
def test_the_neighbours_labels_never_hold_a_nodes_own(directed):
    graph, truth = planted()
    random = np.random.default_rng(0)
    weighted = graph.adjacency.copy()
    weighted.data = random.uniform(0.1, 3, weighted.nnz).astype(np.float32)
    adjacency = weighted if directed else sparse.csr_array(weighted + weighted.T)
    blocks = blocks_of(replace(inputs_of(graph), adjacency=adjacency, directed=directed), truth)
    for node in range(5):
        without = blocks.knowing(blocks.known.take(np.delete(np.arange(100), node)))
        both = blocks["neighbours' labels"], without["neighbours' labels"]
        np.testing.assert_allclose(both[0][node], both[1][node], atol=1e-6)
        assert not np.allclose(*both)


@pytest.mark.parametrize("columns", [8, 200])
def test_the_embedding_separates_communities_whatever_the_unit_of_the_weights(columns):
    graph, truth = planted(columns=columns)
    inputs = inputs_of(graph)
    points = blocks_of(inputs, truth)["embedding"]
    assert adjusted_rand_score(truth, KMeans(3, n_init=3, random_state=0).fit_predict(points)) > 0.8
    heavier = blocks_of(replace(inputs, adjacency=inputs.adjacency * 1024), truth)["embedding"]
    np.testing.assert_allclose(heavier, points, atol=1e-4)


def test_features_agree_only_where_linked_nodes_are_alike():
    alike, unrelated = (planted(signal=3, alike=share) for share in (0.9, 1 / 3))
    assert blocks_of(inputs_of(alike[0]), alike[1]).feature_agreement() > 0.4
    assert abs(blocks_of(inputs_of(unrelated[0]), unrelated[1]).feature_agreement()) < 0.1


def test_shared_tokens_count_the_nodes_that_can_be_matched():
    tree = nx.random_labeled_tree(9, seed=0)
    renumbered = nx.Graph(sorted(nx.relabel_nodes(tree, lambda node: node * 2 % 9).edges))
    inputs = inputs_of(
        GraphCollection.from_graphs([tree, renumbered, nx.path_graph(4), nx.path_graph(6)])
    )
    tokens, graphs = occurrences(inputs, first_colours(inputs.features), rounds=2)
    sets = [set(tokens[graphs == graph]) for graph in range(4)]
    assert sets[0] == sets[1]
    assert len(sets[0]) == 3 * 9
    assert len(sets[2] & sets[3]) == 3 * 4
    assert len(sets[3] - sets[2]) == 3 * 2


def test_colours_stay_as_model_files_have_them():
    assert first_colours(np.array([[0.0, 1.0]])).tolist() == [15366901200306155041]
