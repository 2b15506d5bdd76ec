import generated
import networkx as nx
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from hopstack import Graph, InputError
from hopstack.analysis import channel_energy, label_energy
from hopstack.graph.labels import Split

RING = nx.to_numpy_array(nx.cycle_graph(12))


@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
@pytest.mark.parametrize("at_once", [100, 2**24])
def test_it_is_the_energy_of_each_centred_column_after_equation_5(storage, at_once, monkeypatch):
    monkeypatch.setattr("hopstack.analysis.energy._VALUES_AT_ONCE", at_once)
    random = np.random.default_rng(0)
    weights = np.triu(random.random((30, 30)), 1).astype(np.float32)
    weights, x = weights + weights.T, np.maximum(random.normal(size=(31, 8)), 0)
    low_pass = (np.eye(30) + weights / weights.sum(1, keepdims=True, dtype=float)) / 2
    centred = x[:30] - x[:30].mean(0)
    found = channel_energy(Graph.from_scipy(np.pad(weights, (0, 1))), storage(x))
    assert found.nodes == 30
    assert_allclose(found.low, np.square(low_pass @ centred).sum(0))
    assert_allclose(found.high, np.square(centred - low_pass @ centred).sum(0))
    assert found.low_share + found.high_share == pytest.approx(1)


def test_noise_is_shared_evenly_whatever_its_offset():
    adjacency, *_ = generated.communities()
    noise = 1e9 + np.random.default_rng(0).normal(size=(90, 200))
    assert channel_energy(Graph.from_scipy(adjacency), noise).low_share == pytest.approx(
        0.5, abs=0.02
    )


@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
def test_a_constant_and_a_graph_without_edges_have_no_share(storage):
    constant = storage(np.full((12, 1), 0.1))
    assert channel_energy(Graph.from_scipy(RING), constant).low_share is None
    assert channel_energy(Graph.from_scipy(0 * RING), storage(RING)).high_share is None


def test_labels_that_alternate_are_all_high_and_labels_by_component_all_low():
    assert label_energy(Graph.from_scipy(RING, labels=["a", "b"] * 6)).high_share == 1
    two_rings = Graph.from_scipy(sparse.block_diag([RING, RING]), labels=np.eye(2).repeat(12, 0))
    assert label_energy(two_rings).low_share == 1


def test_missing_and_test_labels_are_not_looked_at():
    graph = Graph.from_scipy(RING, labels=["a", "b"] * 3 + [None] * 2 + ["a"] * 4)
    test = np.arange(12) >= 8
    hidden = label_energy(graph.with_task(splits=(Split(~test, test & ~test, test),)))
    assert (hidden.nodes, hidden.high_share) == (6, 1)
    assert label_energy(graph).high_share < 0.9


def test_the_default_signal_is_the_features_and_the_columns_of_numbers(caplog):
    columns = {"age": np.arange(12), "name": ["x"] * 12, "gaps": [None, 1.0] * 6}
    graph = generated.with_nodes(
        Graph.from_scipy(RING, sparse.csr_array(RING)), columns=pl.DataFrame(columns)
    )
    expected = channel_energy(graph, np.column_stack([RING, columns["age"]]))
    assert_allclose(channel_energy(graph).low, expected.low)
    assert "not 'name' and 'gaps'" in caplog.text


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (channel_energy, "Pass a signal"),
        (label_energy, "no labels"),
        (lambda graph: channel_energy(graph, [1, 2]), "2 rows, but the graph has 12"),
        (lambda graph: channel_energy([graph], RING), "Expected a Graph"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(InputError, match=message):
        call(Graph.from_scipy(RING))
