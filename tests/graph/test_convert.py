from datetime import datetime

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from reading import content_of, edges_of, labels_of, read
from scipy import sparse
from torch_geometric.data import Data, HeteroData

from hopstack.graph import Graph
from hopstack.runtime.messages import InputError, collecting_notes
from hopstack.schema.schema import Schema

PATH = np.eye(3, k=1) + np.eye(3, k=-1)


def test_from_scipy_cleans_a_copy():
    given = sparse.csr_array([[5.0, 1, 0], [2, 0, 3], [0, 0, 0]])
    with collecting_notes() as notes:
        graph = Graph.from_scipy(given, sparse.eye_array(3), ids=["a", 7, "c"])
    assert edges_of(graph) == {("7", "a"): 2, ("7", "c"): 3}
    assert given[0, 0] == 5
    assert graph.features.format == "csr"
    assert [note.count for note in notes] == [1]
    assert Graph.from_scipy(given, directed=True).num_edges == 3
    assert Graph.from_scipy(None, np.eye(3)).link_nearest


@pytest.mark.parametrize(
    ("labels", "unlabelled", "expected"),
    [
        ([5, -1, 0], -1, [5, None, 0]),
        ([5, -1, 0], None, [5, -1, 0]),
        (["b", float("nan"), None], None, ["b", None, None]),
        (pd.Series([1, pd.NA, 2], dtype="Int64"), None, [1, None, 2]),
        (pl.Series([True, None, False]), None, [True, None, False]),
        (torch.tensor([[1], [0], [1]]), None, [1, 0, 1]),
        ([[1, 1], [np.nan, np.nan], [0, 0]], None, [[0, 1], None, []]),
    ],
)
def test_labels_of_every_kind(labels, unlabelled, expected):
    assert labels_of(Graph.from_scipy(PATH, labels=labels, unlabelled=unlabelled)) == expected


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"adjacency": np.ones((2, 3))}, "square"),
        ({"adjacency": -PATH}, "from 0 to 1 has the weight -1"),
        ({"features": np.ones((2, 4))}, "2 rows of features for 3 nodes"),
        ({"features": [["a"]] * 3}, "matrix of numbers"),
        ({"labels": [0, 1]}, "2 labels for 3 nodes"),
        ({"labels": [[0, 2]] * 3}, "0 or 1"),
        ({"labels": [["a"], ["a", "b"], []]}, "one label for each row"),
        ({"ids": [1, "1", 2]}, "Two nodes have the id '1'"),
    ],
)
def test_from_scipy_refuses(change, cause):
    with pytest.raises(InputError, match=cause):
        Graph.from_scipy(**{"adjacency": PATH, **change})


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_follow_the_rules_of_files(tmp_path, frame):
    edges = {"source": [1.0, 2.0, 2.0], "target": [2, 1, 9], "weight": [1, 3, 1]}
    nodes = {"id": [1, 2], "topic": ["Spam", "spam "], "size": ["1,5", None]}
    graph = Graph.from_frames(frame(edges), frame(nodes), label="topic")
    texts = (pl.DataFrame(table).write_csv() for table in (edges, nodes))
    assert content_of(graph) == content_of(read(tmp_path, *texts, label="topic")[0])
    assert edges_of(graph) == {("1", "2"): 3, ("2", "9"): 1}


def test_pandas_types_and_index():
    nodes = pd.DataFrame(
        {
            "topic": [10, None, 2],
            "kind": pd.Categorical(["u", None, "v"]),
            "count": pd.array([1, None, 3], dtype="Int64"),
            "seen": pd.to_datetime(["2024-01-31", None, "2024-02-01"]),
            "mixed": [1, "a", None],
            "vector": [np.ones(1), np.zeros(1), np.ones(1)],
        },
        index=["c", "a", "b"],
    )
    graph = Graph.from_frames(pd.DataFrame([["a", "b"]]), nodes, label="topic")
    assert graph.labels.classes.dtype == np.int64
    assert content_of(graph) == (
        ["c", "a", "b"],
        {("a", "b"): 1},
        [10, None, 2],
        {
            "kind": ["u", None, "v"],
            "count": [1, None, 3],
            "seen": [datetime(2024, 1, 31), None, datetime(2024, 2, 1)],
            "mixed": ["1", "a", None],
            "vector[0]": [1, 0, 1],
        },
    )


def test_lists_of_labels_in_a_frame():
    nodes = pl.DataFrame({"id": [1, 2, 3], "tags": [["b", "a;c"], None, ["b"]]})
    graph = Graph.from_frames(nodes=nodes, label="tags")
    assert labels_of(graph) == [["a;c", "b"], None, ["b"]]


def test_from_networkx():
    given = nx.MultiDiGraph([((0, 1), "b"), ((0, 1), "b", {"weight": 2})])
    given.add_node("b", topic=True, id=4)
    graph = Graph.from_networkx(given, label="topic")
    assert content_of(graph) == (
        ["(0, 1)", "b"],
        {("(0, 1)", "b"): 3},
        [None, True],
        {"id_": [None, 4]},
    )


def test_pyg_round_trip_with_several_splits():
    masks = torch.eye(3, dtype=torch.bool)
    data = Data(
        x=torch.eye(3),
        edge_index=torch.tensor([[0, 1, 1, 2], [1, 0, 2, 1]]),
        edge_weight=torch.tensor([2.0, 2, 3, 3]),
        y=torch.tensor([0, 1, 0]),
        train_mask=masks[:, :2],
        val_mask=masks[:, [1, 0]],
        test_mask=masks[:, 2],
    )
    graph = Graph.from_pyg(data)
    assert [split.train.argmax() for split in graph.splits] == [0, 1]
    back = graph.to_pyg()
    for name in ("x", "edge_index", "edge_weight", "y", "train_mask", "val_mask"):
        assert torch.equal(back[name], data[name])


def test_pyg_repeated_edges_and_sparse_features():
    data = Data(x=torch.eye(2).to_sparse(), edge_index=torch.tensor([[0, 0], [1, 1]]))
    graph = Graph.from_pyg(data)
    assert edges_of(graph) == {("0", "1"): 2}
    assert edges_of(graph.read_by(Schema(rules=[]))) == {("0", "1"): 1}
    assert sparse.issparse(graph.features)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (HeteroData(), "no nodes"),
        (Data(num_nodes=2, edge_index=torch.tensor([[0], [2]])), "outside 0 to 1"),
        (Data(x=torch.eye(2), train_mask=torch.ones(2), test_mask=torch.ones(2)), "two of"),
        (Data(x=torch.eye(2), y=torch.tensor([0, 1, 0])), "3 labels for 2 nodes"),
    ],
)
def test_from_pyg_refuses(data, cause):
    with pytest.raises(InputError, match=cause):
        Graph.from_pyg(data)
