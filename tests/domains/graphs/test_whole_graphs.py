import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import hopstack
from hopstack import Graph, GraphClassifier


def ring(colours):
    adjacency = nx.to_scipy_sparse_array(nx.cycle_graph(len(colours)))
    return Graph.from_scipy(adjacency, np.eye(2)[colours])


@pytest.fixture(scope="module")
def rings():
    """Both classes have the same shapes and colours. Only the colours' order differs."""
    halves = np.random.default_rng(0).integers(3, 9, size=55)
    labels = np.arange(55) % 2
    orders = (np.tile, np.repeat)
    return [
        ring(orders[label]([0, 1], half)) for half, label in zip(halves, labels, strict=True)
    ], labels


def test_it_needs_features_and_edges_together_and_says_so(rings, tmp_path):
    graphs, labels = rings
    model = GraphClassifier(effort="quick").fit(graphs, [*labels[:30], *[None] * 25])
    assert (model.predict(graphs[30:]) == labels[30:]).all()
    assert model.estimate_["value"] > 0.95
    assert max(model.estimate_["features_only"], model.estimate_["graph_only"]) < 0.8

    model.save(tmp_path / "model.safetensors")
    again = hopstack.load(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(again.predict_proba(graphs), model.predict_proba(graphs))
    np.testing.assert_allclose(
        again.predict_proba(graphs[3:4]), model.predict_proba(graphs)[3:4], 1e-4
    )
    assert len(again.transform(graphs)) == len(graphs)


def test_graphs_without_features_and_with_several_labels():
    sizes = np.random.default_rng(0).integers(5, 15, size=40)
    graphs = [(nx.path_graph, nx.star_graph)[n % 2](size) for n, size in enumerate(sizes)]
    labels = np.column_stack([np.arange(40) % 2, sizes > 9])
    model = GraphClassifier(effort="quick").fit(graphs[:30], labels[:30])
    assert np.mean(model.predict(graphs[30:]) == labels[30:]) >= 0.9


def test_two_graphs_of_which_one_is_a_single_node():
    graphs = [Graph.from_scipy(sparse.csr_array((1, 1))), Graph.from_networkx(nx.path_graph(4))]
    model = GraphClassifier(effort="quick").fit(graphs, ["dot", "path"])
    assert model.predict(graphs).tolist() == ["dot", "path"]


def test_thorough_effort_tries_fb_gin(rings, monkeypatch):
    monkeypatch.setitem(hopstack.models.selection.trials._FOLDS, "thorough", 2)
    monkeypatch.setitem(hopstack.models.learners.forest._TREES, "thorough", 8)
    model = GraphClassifier(effort="thorough").fit(*rings)
    assert model.details_["candidates"]["fb-gin"] > 0.9
