import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from hopstack import Graph, InputError
from hopstack.analysis import operator_matrix, spectrum


def test_a_star_has_the_eigenvalues_minus_one_zero_and_one():
    found = spectrum(Graph.from_networkx(nx.star_graph(9)), "affinity-rw")
    assert found.exact
    assert (found.negative, found.near_zero, found.near_one) == (0.1, 0.8, 0.1)
    assert found.centres[found.shares > 0].tolist() == [-1, 0, 1]


@pytest.mark.parametrize("operator", ["renormalised-rw", "affinity-sym", "lazy-sym"])
def test_the_estimate_is_near_the_count(operator):
    # So sparse that it has isolated nodes, small components and repeated eigenvalues.
    graph = Graph.from_networkx(nx.gnm_random_graph(300, 330, seed=0))
    counted, estimated = (spectrum(graph, operator, exact=exact) for exact in (True, False))
    values = np.linalg.eigvals(operator_matrix(graph, operator).toarray()).real
    assert_allclose(counted.shares, np.histogram(values, 41, (-1.025, 1.025))[0] / 300)
    assert_allclose(estimated.shares.cumsum(), counted.shares.cumsum(), atol=0.01)
    assert estimated.shares.sum() == pytest.approx(1)


def test_a_large_graph_is_estimated_and_a_ring_follows_the_arcsine_law():
    nodes = np.arange(70_000)
    ring = sparse.csr_array((np.ones(len(nodes)), (nodes, np.roll(nodes, 1))))
    found = spectrum(Graph.from_scipy(ring + ring.T), "affinity-sym")
    below = 1 - np.arccos(np.minimum(found.centres + 0.025, 1)) / np.pi
    assert not found.exact
    assert_allclose(found.shares.cumsum(), below, atol=0.004)


def test_directions_are_dropped_with_a_warning(caplog):
    path = np.eye(5, k=1)
    found = spectrum(Graph.from_scipy(path, directed=True))
    assert_allclose(found.shares, spectrum(Graph.from_scipy(path + path.T)).shares)
    assert "ignores the direction" in caplog.text


@pytest.mark.parametrize(
    ("operator", "message"), [("laplacian", "exceeds"), ("afinity-sym", "Did you mean")]
)
def test_refusals(operator, message):
    with pytest.raises(InputError, match=message):
        spectrum(Graph.from_scipy(1 - np.eye(3)), operator)
