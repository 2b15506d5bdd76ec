import numpy as np
import pytest
from reading import edges_of, labels_of, write

from hopstack.io import read_graphs
from hopstack.runtime.messages import InputError

EDGES = "mol,source,target\nm1,0,1\nm2,0,1\nm2,1,2\n"
NODES = "mol,id,atom\nm2,0,C\nm1,0,O\nm2,1,N\nm1,1,H\nm2,2,C\nm3,0,He\n"
LABELS = "mol,toxic,split\nm1,yes,train\nm2,no,test\n"


def read_many(folder, edges=EDGES, nodes=NODES, graph_labels=LABELS, **options):
    texts = {"edges": edges, "nodes": nodes, "graph_labels": graph_labels}
    paths = {role: write(folder, f"{role}.csv", text) for role, text in texts.items() if text}
    return read_graphs(**paths, **{"graph_id": "mol", "label": "toxic", **options})


def test_nodes_are_keyed_by_graph_and_id(tmp_path):
    graphs = read_many(tmp_path)
    assert graphs.ids.to_list() == ["m1", "m2", "m3"]
    assert labels_of(graphs) == ["yes", "no", None]
    assert graphs.splits[0].test.tolist() == [False, True, False]
    assert [g.columns["atom"].to_list() for g in graphs] == [["O", "H"], ["C", "N", "C"], ["He"]]
    assert [list(edges_of(g)) for g in graphs] == [[("0", "1")], [("0", "1"), ("1", "2")], []]
    assert graphs.union.columns.columns == ["atom"]


def test_features_follow_their_rows(tmp_path):
    np.save(tmp_path / "x.npy", np.arange(6))
    graphs = read_many(tmp_path, features=tmp_path / "x.npy")
    assert graphs.union.features.ravel().tolist() == [1, 3, 0, 2, 4, 5]


def test_edges_alone(tmp_path):
    graphs = read_many(tmp_path, nodes=None)
    assert [graph.num_nodes for graph in graphs] == [2, 3]
    assert read_many(tmp_path, nodes=None, graph_labels=None, label=None).labels is None


def test_a_list_of_graphs_without_labels_sets_their_order(tmp_path):
    graphs = read_many(tmp_path, graph_labels="mol\nm3\nm1\n", label=None)
    assert graphs.ids.to_list() == ["m3", "m1", "m2"]


def test_a_node_missing_from_the_table_joins_its_own_graph(tmp_path):
    graphs = read_many(tmp_path, edges=EDGES + "m1,1,2\n")
    assert graphs[0].columns["atom"].to_list() == ["O", "H", None]


def test_edges_need_no_graph_column_if_ids_are_unique(tmp_path):
    nodes = "mol,id\nm1,a\nm1,b\nm2,c\nm2,d\n"
    graphs = read_many(tmp_path, "source,target\nd,c\n", nodes)
    assert [graph.num_edges for graph in graphs] == [0, 1]
    with pytest.raises(InputError, match=r"Row 2 .* two different graphs"):
        read_many(tmp_path, "source,target\na,c\n", nodes)
    with pytest.raises(InputError, match="Add the column 'mol'"):
        read_many(tmp_path, "source,target\n0,1\n")


def test_labels_may_be_repeated_on_each_node(tmp_path):
    nodes = "mol,id,toxic\nm1,0,yes\nm1,1,yes\nm2,0,no\nm2,1,no\nm2,2,no\n"
    graphs = read_many(tmp_path, nodes=nodes, graph_labels=None)
    assert labels_of(graphs) == ["yes", "no"]
    assert graphs.union.columns.width == 0
    with pytest.raises(InputError, match=r"Rows 2 and 7 .* 'toxic'"):
        read_many(tmp_path, nodes=nodes + "m1,2,no\n", graph_labels=None)


def test_a_label_column_in_both_tables_is_not_a_feature(tmp_path):
    nodes = "mol,id,toxic\nm1,0,yes\nm1,1,yes\nm2,0,no\nm2,1,no\nm2,2,no\n"
    assert read_many(tmp_path, nodes=nodes).union.columns.width == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"graph_labels": LABELS + "m1,no,train\n"}, "Rows 2 and 4"),
        ({"graph_labels": "mol,toxic\nx,yes\ny,no\n"}, "Most graphs .* have no nodes"),
        ({"nodes": NODES + "m1,0,N\n"}, "Rows 3 and 8"),
        ({"graph_id": "moll"}, "Did you mean 'mol'"),
        ({"graph_id": None}, "`graph_id`"),
        ({"edges": None}, "`edges`"),
    ],
)
def test_refusals(tmp_path, change, cause):
    with pytest.raises(InputError, match=cause):
        read_many(tmp_path, **change)
