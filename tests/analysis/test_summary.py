import json

import networkx as nx
import numpy as np
import polars as pl
import pytest

from hopstack.analysis import describe
from hopstack.analysis.homophily import homophily
from hopstack.graph.collection import GraphCollection
from hopstack.graph.graph import Graph
from hopstack.graph.labels import Labels, Split


def graph_of(network, labels=None, **fields):
    return Graph(
        adjacency=nx.to_scipy_sparse_array(network, dtype=np.float32),
        ids=pl.Series([str(node) for node in network]),
        labels=None if labels is None else Labels.from_values(labels),
        **fields,
    )


def test_adjusted_homophily_is_newmans_assortativity():
    club = nx.karate_club_graph()
    graph = graph_of(club, [side for _, side in club.nodes(data="club")])
    measured = homophily(graph.adjacency, graph.labels)
    assert (measured.edges, measured.edge) == (78, 67 / 78)
    assert measured.adjusted == pytest.approx(nx.attribute_assortativity_coefficient(club, "club"))
    one_hot = Labels.from_values(np.eye(2)[graph.labels.targets])
    assert homophily(graph.adjacency, one_hot) == measured


def test_multilabel_homophily_counts_the_labels_in_common():
    graph = graph_of(nx.path_graph(3), np.array([[1, 1, 0], [1, 0, 0], [0, 0, 1]]))
    assert homophily(graph.adjacency, graph.labels).edge == 0.25


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (np.arange(60) // 30, "mostly share"),
        (np.arange(60) // 3 % 2, "more often than by chance"),
        (np.arange(60) // 2 % 2, "about as often as by chance"),
        (np.arange(60) % 2, "tend to differ"),
        ([0, 0, 1] + [None] * 57, "Too few edges"),
        ([0, None, 1, None] * 15, "Too few edges"),
    ],
)
def test_the_sentence_follows_the_figure(labels, words):
    assert words in describe(graph_of(nx.cycle_graph(60), labels))["homophily"]["meaning"]


def test_a_graph_is_described_in_json_without_its_test_labels():
    network = nx.DiGraph([(0, 1), (1, 0), (1, 2), (2, 3)])
    network.add_node(4)
    split = Split(*np.eye(3, dtype=bool)[:, [0, 0, 1, 2, 2]])
    graph = graph_of(network, ["a", "a", "b", "b", None], directed=True, splits=(split,))
    summary = json.loads(json.dumps(describe(graph), allow_nan=False))
    assert (summary["edges"], summary["components"], summary["isolated_nodes"]) == (4, 2, 1)
    assert summary["degrees"] == {"min": 0, "median": 2, "mean": 1.6, "max": 3}
    assert summary["labels"]["classes"] == {"a": 2, "b": 2}
    assert summary["split"] == {"train": 2, "val": 1, "test": 2, "count": 1}
    assert (summary["homophily"]["edges"], summary["homophily"]["edge"]) == (2, 0.5)
    assert describe(graph.with_task(labels=None))["homophily"] is None


def test_a_collection_is_described():
    graphs = GraphCollection.from_graphs(
        [graph_of(nx.path_graph(3)), graph_of(nx.empty_graph(1))], [True, False]
    )
    summary = describe(graphs)
    assert summary["graphs"] == {"count": 2, "nodes": {"min": 1, "median": 2, "mean": 2, "max": 3}}
    assert summary["labels"]["classes"] == {"False": 1, "True": 1}
