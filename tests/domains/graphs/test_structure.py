import networkx as nx
import numpy as np
import polars as pl
import pytest
from scipy import sparse

from hopstack.domains.graphs.positions import positions_of
from hopstack.features import triangles
from hopstack.features.by_id import KeptById
from hopstack.features.degrees import degree_statistics
from hopstack.features.embedding import WIDTH
from hopstack.features.inputs import Inputs
from hopstack.graph.entities import Nodes, WholeGraphs
from hopstack.pipeline.domains import blocks_to_fit, blocks_to_score
from hopstack.runtime.messages import collecting_notes
from hopstack.runtime.store.codec import built, flatten, unflatten
from hopstack.targets.classes import Classes
from hopstack.targets.examples import Examples, Supervision

NO_LABELS = Examples.none(Classes(np.arange(2)))


def adjacency_of(graph):
    return nx.to_scipy_sparse_array(graph, weight=None, dtype=np.float32)


def inputs_of(graph, **fields):
    return Inputs(
        adjacency=adjacency_of(graph),
        features=np.empty((len(graph), 0), np.float32),
        groups=(),
        ids=pl.Series([str(node) for node in graph]),
        **{"entities": Nodes(len(graph))} | fields,
    )


def fitted(inputs):
    blocks = blocks_to_fit(inputs, Supervision.only(NO_LABELS), seed=0)
    blocks.structure()
    return blocks


def restored(state):
    tensors = {}
    return built(unflatten(flatten(state, tensors), tensors))


def structure_of(inputs, blocks):
    """Through the basis of these blocks, as a model file keeps it."""
    return blocks_to_score(inputs, NO_LABELS, restored(blocks.basis), "cpu").structure()


def test_degree_statistics_match_networkx(monkeypatch):
    monkeypatch.setattr(triangles, "_ROWS_AT_ONCE", 7)
    graph = nx.karate_club_graph()
    statistics = degree_statistics(adjacency_of(graph), directed=False)
    ranks = np.array([*nx.pagerank(graph, weight=None).values()]) * len(graph)
    around = [np.log1p([graph.degree[other] for other in graph[node]]) for node in graph]
    summaries = [[logs.mean(), logs.std(), logs.min(), logs.max()] for logs in around]
    np.testing.assert_allclose(np.expm1(statistics[:, 0]), [*dict(graph.degree).values()], 1e-5)
    np.testing.assert_allclose(np.expm1(statistics[:, 3]), ranks, rtol=1e-3)
    np.testing.assert_allclose(statistics[:, 4:8], summaries, atol=1e-5)
    np.testing.assert_allclose(statistics[:, 8], [*nx.clustering(graph).values()], atol=1e-6)


def test_clustering_of_a_dense_graph_is_estimated(monkeypatch):
    monkeypatch.setattr(triangles, "_PATHS_ALWAYS", 0)
    adjacency = adjacency_of(nx.gnp_random_graph(300, 0.5, seed=0))
    assert degree_statistics(adjacency, False)[:, -1].mean() == pytest.approx(0.5, abs=0.03)


def test_edges_in_and_out_are_kept_apart():
    statistics = degree_statistics(adjacency_of(nx.DiGraph([(0, 1), (0, 2), (1, 0)])), True)
    np.testing.assert_allclose(np.expm1(statistics[:, [0, 8]]), [[2, 1], [1, 1], [0, 1]], 1e-6)
    assert statistics[:, 16].tolist() == [0.5, 1, 0]


def test_statistics_do_not_depend_on_other_components():
    club, star = adjacency_of(nx.karate_club_graph()), adjacency_of(nx.star_graph(99))
    both = sparse.block_diag([club, star], format="csr")
    np.testing.assert_allclose(degree_statistics(both, False)[:34], degree_statistics(club, False))


def test_positions_find_communities_among_many_small_components():
    graph = nx.planted_partition_graph(4, 60, 0.2, 0.005, seed=0)
    graph.add_edges_from((node, node + 1) for node in range(240, 640, 2))
    positions = positions_of(inputs_of(graph), 4, seed=0)
    similarity = positions[:240] @ positions[:240].T
    same = np.equal.outer(np.arange(240) // 60, np.arange(240) // 60)
    assert similarity[same].mean() > 0.9 > 0.1 > similarity[~same].mean()
    assert np.array_equal(positions, positions_of(inputs_of(graph), 4, seed=0))


@pytest.mark.parametrize(
    "graph", [nx.empty_graph(1), nx.empty_graph(5), nx.path_graph(2), nx.complete_graph(60)]
)
def test_degenerate_graphs_give_finite_features(graph):
    features = fitted(inputs_of(graph)).structure()
    assert features.shape == (len(graph), 9 + WIDTH)
    assert np.isfinite(features).all()


def test_features_follow_ids_into_a_reordered_graph():
    graph, reordered = nx.karate_club_graph(), nx.empty_graph(range(33, -1, -1))
    reordered.add_edges_from(graph.edges)
    blocks = fitted(inputs_of(graph))
    again = structure_of(inputs_of(reordered), blocks)
    np.testing.assert_allclose(again[::-1], blocks.structure(), atol=1e-5)


def test_a_graph_with_other_ids_keeps_the_degree_part_and_warns():
    graph = nx.karate_club_graph()
    blocks = fitted(inputs_of(graph))
    with collecting_notes() as notes:
        features = structure_of(inputs_of(nx.relabel_nodes(graph, "new{}".format)), blocks)
    assert "shares no nodes" in notes[0].text
    assert np.array_equal(features[:, :9], blocks.structure()[:, :9])
    assert not features[:, 9:].any()


def test_whole_graphs_get_no_positions():
    inputs = inputs_of(nx.path_graph(4), entities=WholeGraphs(np.array([0, 4])))
    assert structure_of(inputs, fitted(inputs)).shape == (4, 9)


def test_new_nodes_inherit_through_their_edges():
    kept = KeptById(pl.Series(["gone", "b", "a"]), np.array([[9, 9], [0, 1], [1, 0]], np.float32))
    graph = nx.DiGraph([("a", "near"), ("near", "b"), ("far", "near"), ("lost", "also lost")])
    inputs = inputs_of(graph, directed=True)
    vectors = restored(kept).on(inputs)
    assert vectors.tolist() == [[1, 0], [0.5, 0.5], [0, 1], [0.5, 0.5], [0, 0], [0, 0]]
    assert kept.overlap(inputs) == 2 / 6
