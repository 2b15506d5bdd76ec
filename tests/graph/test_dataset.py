import numpy as np
import polars as pl
import pytest
from scipy import sparse

from hopstack import Graph
from hopstack.graph.dataset import Dataset
from hopstack.graph.tables import EdgeType, NodeType
from hopstack.schema.times import ALWAYS


def nodes(ids, **more):
    return NodeType(pl.Series([*ids]), **more)


def edges(name, source, target, pairs, **more):
    return EdgeType(name, source, target, *np.array(pairs).T, **more)


def ids_of(dataset):
    return {name: "".join(each.ids) for name, each in dataset.node_types.items()}


@pytest.fixture(params=[np.array, sparse.csr_array])
def store(request):
    """Users a, b and c come at the times 1, 2 and 5. They buy items, which are of brands."""
    users = nodes(
        "abc",
        times=np.array([1.0, 2, 5]),
        columns=pl.DataFrame({"age": [20, 30, 40]}),
        features=request.param(np.ones((3, 1), np.float32)),
    )
    times = np.array([2.0, 3, 4, ALWAYS])
    edge_types = [
        edges("buys", "user", "item", [(0, 0), (0, 0), (1, 0), (2, 1)], times=times),
        edges("of", "item", "brand", [(0, 0), (1, 1)]),
        edges("knows", "user", "user", [(0, 1), (1, 2)], symmetric=True),
    ]
    path = sparse.csr_array(np.eye(3, k=1) + np.eye(3, k=-1), dtype=np.float32)
    node_types = {"user": users, "item": nodes("xy"), "brand": nodes("PQ")}
    return Dataset(node_types, path, {each.name: each for each in edge_types})


def test_the_adjacency_of_an_edge_type_adds_up_repeated_edges(store):
    assert store.adjacency("buys").toarray().tolist() == [[2, 0], [1, 0], [0, 1]]
    assert store.adjacency(("buys", True)).toarray().tolist() == [[2, 1, 0], [0, 0, 1]]
    assert not (store.adjacency("knows") != store.matrix).nnz


@pytest.mark.parametrize("directed", [False, True])
def test_a_plain_graph_has_the_adjacency_of_its_one_edge_type(directed):
    dataset = Graph.from_scipy(np.eye(3, k=1), directed=directed).dataset
    assert not (dataset.adjacency("edges") != dataset.matrix).nnz
    assert not (dataset.adjacency(("edges", True)) != dataset.matrix.T).nnz


def test_as_of_a_time_holds_only_what_came_before_it(store):
    early = store.as_of(4)
    assert early.sizes == store.sizes
    assert early.nodes.columns["age"].to_list() == [20, 30, None]
    assert early.nodes.features.sum(axis=1).tolist() == [1, 1, 0]
    assert early.adjacency("buys").toarray().tolist() == [[2, 0], [0, 0], [0, 0]]
    assert len(early.edge_types["of"]) == 2


def test_an_edge_without_a_date_is_as_late_as_its_ends(store):
    assert [len(store.as_of(time).edge_types["buys"]) for time in (5, 6)] == [3, 4]
    for time, count in ((2, 0), (5, 1), (6, 2)):
        early = store.as_of(time)
        assert (len(early.edge_types["knows"]), early.matrix.nnz) == (count, 2 * count)


def test_without_dates_all_is_known_at_any_time():
    dataset = Graph.from_scipy(np.eye(3, k=1)).dataset
    assert dataset.as_of(0).matrix.nnz == 4


@pytest.mark.parametrize(
    ("hops", "kept"),
    [(0, ["a", "", ""]), (1, ["ab", "x", ""]), (2, ["abc", "x", "P"]), (3, ["abc", "xy", "P"])],
)
def test_a_neighbourhood_has_what_metapaths_of_so_many_steps_reach(store, hops, kept):
    assert [*ids_of(store.neighbourhood(np.array([0]), hops)).values()] == kept


def test_a_neighbourhood_keeps_its_edges_their_times_and_its_cells(store):
    near = store.neighbourhood(np.array([2]), 1)
    assert ids_of(near) == {"user": "bc", "item": "y", "brand": ""}
    assert near.adjacency("buys").toarray().tolist() == [[0], [1]]
    assert near.matrix.toarray().tolist() == [[0, 1], [1, 0]]
    assert (near.nodes.times.tolist(), near.nodes.columns["age"].to_list()) == ([2, 5], [30, 40])


@pytest.mark.parametrize("directed", [False, True])
def test_the_neighbourhood_in_a_plain_graph(directed):
    dataset = Graph.from_scipy(np.eye(7, k=1), directed=directed).dataset
    near = dataset.neighbourhood(np.array([3]), 2)
    assert (ids_of(near), near.edge_types) == ({"node": "12345"}, {})
    assert near.matrix.nnz == (4 if directed else 8)
