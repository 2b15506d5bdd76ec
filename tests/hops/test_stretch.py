import networkx as nx
import numpy as np
import pytest

from hopstack import Graph
from hopstack.analysis import krylov_matrix, operator_matrix

GRID = nx.convert_node_labels_to_integers(nx.grid_2d_graph(20, 20))


@pytest.mark.parametrize("graph", [GRID, nx.cycle_graph(500), nx.star_graph(50), nx.path_graph(2)])
def test_the_spectrum_fills_the_interval_and_stays_within_it(graph):
    stretched = operator_matrix(Graph.from_networkx(graph), "stretched-sym")
    values = np.linalg.eigvalsh(stretched.toarray())
    assert -1 < values[0] < -0.995
    assert values[-1] == pytest.approx(1)


def test_a_graph_without_edges_keeps_the_identity():
    stretched = operator_matrix(Graph.from_scipy(np.zeros((3, 3))), "stretched-sym")
    np.testing.assert_allclose(stretched.toarray(), np.eye(3))


def test_chebyshevs_basis_is_well_conditioned_only_once_stretched():
    graph, signal = Graph.from_networkx(GRID), np.random.default_rng(0).normal(size=400)

    def condition(basis, kind):
        return np.linalg.cond(krylov_matrix(operator_matrix(graph, kind), signal, 30, basis=basis))

    assert condition("chebyshev", "stretched-sym") < 100
    assert condition("chebyshev", "renormalised-sym") > 1e9
    assert condition("powers", "stretched-sym") > 1e9
