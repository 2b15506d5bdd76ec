import generated
import numpy as np
import pytest
from scipy import sparse

import hopstack
from hopstack import Graph, GraphClassifier, NodeClassifier
from hopstack.features.edge_weights import are_uneven


def weighted(draw, size=90, labelled=30, features=True, **options):
    adjacency, x, truth = generated.communities(size)
    links = sparse.csr_array(sparse.triu(adjacency))
    links.data = draw(np.random.default_rng(0), links.nnz)
    given = [*truth[:labelled], *[None] * (size - labelled)]
    return Graph.from_scipy(links, x if features else None, given, **options), truth


def scaled(graph, factor):
    return graph.with_dataset(matrix=graph.adjacency * np.float32(factor))


@pytest.mark.parametrize(
    ("name", "options"),
    [("krylov", {}), ("gcn", {}), ("snowball", {}), ("krylov", {"memory": "10K"}), ("auto", {})],
)
def test_the_unit_changes_nothing(name, options, any_budget):
    graph, _ = weighted(lambda random, count: random.uniform(1, 3, count))
    # A power of two, so that even trees and early stops see the very same numbers.
    small, settings = scaled(graph, 2**-10), None if name == "auto" else {"epochs": 5}
    model = NodeClassifier(name, settings=settings, effort="quick", device="cpu", **options)
    expected = model.fit(graph).predict_proba(graph)
    np.testing.assert_array_equal(model.predict_proba(small), expected)
    np.testing.assert_array_equal(model.fit(small).predict_proba(small), expected)


def test_whole_graphs_keep_the_unit_of_their_training():
    graphs, names = generated.shapes(8)
    graphs = [scaled(graph, 1 + k) for k, graph in enumerate(graphs)]
    model = GraphClassifier("gin", settings={"epochs": 3}, device="cpu")
    expected = model.fit(graphs, names).predict_proba(graphs)
    np.testing.assert_allclose(model.predict_proba(graphs[:1]), expected[:1], atol=1e-5)
    small = [scaled(graph, 2**-10) for graph in graphs]
    np.testing.assert_array_equal(model.fit(small, names).predict_proba(small), expected)


def test_only_weights_that_drown_edges_are_uneven():
    def uneven(draw):
        return are_uneven(weighted(draw)[0].adjacency)

    assert not uneven(lambda random, count: np.full(count, 7.0))
    assert not uneven(lambda random, count: random.integers(1, 6, count) * 1.0)
    assert uneven(lambda random, count: random.lognormal(0, 2, count))


def test_auto_sees_through_wild_weights(tmp_path, any_budget):
    graph, truth = weighted(lambda random, count: random.lognormal(0, 4, count), 600, 60, False)
    plain = graph.with_dataset(matrix=graph.adjacency.sign())
    model = NodeClassifier(effort="quick")
    unhindered = np.mean(model.fit(plain).predict(plain) == truth)
    assert not any("unweighted" in name for name in model.details_["candidates"])
    assert np.mean(model.fit(graph).predict(graph) == truth) > unhindered - 0.02

    model.save(tmp_path / "model.safetensors")
    again = hopstack.load(tmp_path / "model.safetensors")
    np.testing.assert_array_equal(again.predict_proba(graph), model.predict_proba(graph))
    mapped = again.set_params(memory="10K").predict_proba(graph)
    np.testing.assert_allclose(mapped, model.predict_proba(graph), atol=0.01)
