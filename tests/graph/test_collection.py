import networkx as nx
import numpy as np
import pytest
import torch
from reading import edges_of, labels_of
from scipy import sparse
from torch_geometric.data import Data

from hopstack.graph import Graph
from hopstack.graph.collection import GraphCollection
from hopstack.runtime.messages import InputError


def path(size, width=2):
    return Graph.from_scipy(np.eye(size, k=1), np.full((size, width), size))


@pytest.mark.parametrize("convert", [lambda graph: graph, Graph.to_pyg])
def test_graphs_come_back_as_they_went_in(convert):
    given = [path(3), path(1), path(2)]
    graphs = GraphCollection.from_graphs(map(convert, given), ["a", None, "b"])
    assert labels_of(graphs) == ["a", None, "b"]
    for graph, original in zip(graphs, given, strict=True):
        assert edges_of(graph) == edges_of(original)
        assert graph.features.tolist() == original.features.tolist()


def test_take_reorders_and_repeats():
    graphs = GraphCollection.from_graphs([path(3), path(1), path(2)], [0, 1, 2])
    taken = graphs.take([2, 0, 2])
    expected = sparse.block_diag([graphs[index].adjacency for index in (2, 0, 2)])
    assert (taken.union.adjacency != expected).nnz == 0
    assert taken.offsets.tolist() == [0, 2, 5, 7]
    assert taken.union.features[:, 0].tolist() == [2, 2, 3, 3, 3, 2, 2]
    assert (taken.ids.to_list(), labels_of(taken)) == (["2", "0", "2"], [2, 0, 2])
    assert len(graphs.take([])) == 0


def test_an_attribute_gets_one_type_across_networkx_graphs():
    given = [nx.path_graph(2), nx.path_graph(1), nx.path_graph(1)]
    nx.set_node_attributes(given[0], "12", "code")
    nx.set_node_attributes(given[1], "007", "code")
    union = GraphCollection.from_graphs(given).union
    assert union.columns["code"].to_list() == ["12", "12", "007", None]
    assert (union.ids.to_list(), union.num_edges) == (["0", "1", "0", "0"], 1)


def test_pyg_labels_are_used_unless_others_are_given():
    none = torch.zeros(2, 0, dtype=torch.long)
    given = [Data(num_nodes=1, edge_index=none, y=torch.tensor([y])) for y in (4, 2)]
    graphs = GraphCollection.from_graphs(given)
    assert labels_of(graphs) == [4, 2]
    assert labels_of(GraphCollection.from_graphs(graphs, torch.tensor([0, 1]))) == [0, 1]


@pytest.mark.parametrize(
    ("graphs", "labels", "cause"),
    [
        ([], None, "no graphs"),
        (nx.path_graph(2), None, "not one Graph"),
        ([path(2), "text"], None, "Graph 1 is a str"),
        ([path(2), path(2, width=3)], None, "graph 1 is undirected with 3 features"),
        ([nx.path_graph(2), nx.Graph()], None, "Graph 1 has no nodes"),
        ([path(2)], [0, 1], "2 labels for 1"),
    ],
)
def test_refusals(graphs, labels, cause):
    with pytest.raises(InputError, match=cause):
        GraphCollection.from_graphs(graphs, labels)
