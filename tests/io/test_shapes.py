"""Graphs, labels and features that are not one table with a row for each edge or node."""

import gzip
from contextlib import nullcontext
from functools import partial

import networkx as nx
import numpy as np
import pytest
import scipy.io
from reading import PATH, edges_of, labels_of, read, write
from scipy import sparse

from hopstack import InputError, read_graph, read_graphs
from hopstack.graph.leaks.check import without_leaks
from hopstack.runtime.messages import collecting_notes

STAR = {("a", "b"): 1, ("a", "c"): 1, ("a", "d"): 1, ("b", "c"): 1}
TOTALS = ",A,B,C,D,Sum,\na,0,1,1,1,3,\nb,0,0,1,0,1,\nc,0,0,0,0,0,\nd,0,0,0,0,0,\nSum,0,1,2,1,4,\n"


@pytest.mark.parametrize(
    ("suffix", "edges"),
    [
        (".txt", "a b c d\nb c\nc\nd\n"),
        (".txt", "a: b c d\nb: a c\nc: a b\nd: a\n"),
        (".csv", "a,b,c,d\nb,c,,\nc,,,\nd,,,\n"),
        (".txt", "node neighbours\na b c d\nb c\nc\nd\n"),
        (".csv", "node,friends\na,b;c;d\nb,c\nc,\nd,\n"),
        (".csv", "node,friends\na,\"['b', 'c', 'd']\"\nb,['c']\nc,[]\nd,[]\n"),
        (".json", '{"a": ["b", "c", "d"], "b": ["c"], "c": [], "d": []}'),
        (".sif", "a pp b c d\nb pd c\nd\n"),
        (".txt", "a likes b\na likes c\na knows d\nb likes c\nc likes a\nd likes a\n"),
        (".csv", "Our club\n,a,b,c,d\na,-,1,1,1\nb,,-,1,\nc,,,-,\nd,,,,-\n"),
        (".csv", TOTALS),
        (".csv", "name,d,c,b,a\na,1,1,1,0\nb,0,1,0,0\nc,0,0,0,0\nd,0,0,0,0\n"),
        (".txt", '"a" "b" "c" "d"\n"a" 0 1 1 1\n"b" 1 0 1 0\n"c" 1 1 0 0\n"d" 1 0 0 0\n'),
        (".txt", "a,b,{}\na,c,{'kind': 'x, y'}\na,d,{'weight': np.float64(1.0)}\nb,c,{}\n"),
        (".csv", "SUID,shared name\n1,a (pp) b\n2,a (pp) c\n3,a (acts on) d\n4,b (pp) c\n"),
    ],
)
def test_another_shape_of_the_same_graph(tmp_path, suffix, edges):
    graph, _ = read(tmp_path, edges, suffix=suffix)
    assert edges_of(graph) == STAR
    assert graph.num_nodes == 4


@pytest.mark.parametrize(
    "edges",
    [
        "1 2 3\n2 3 1\n3 4 2\n",
        "1 2 3\n2 3\n3 4 2\n",
        "1 2 1 1700\n2 3 1 1800\n3 4 2 1900\n",
        "a b c\n1 2 3\n2 3\n3 4 2\n",
        ",0,1\n0,1,2\n1,2,3\n2,3,4\n",
        ",u,v,kind\n0,1,2,0\n1,2,3,0\n2,3,4,0\n",
        "source,target,kind\n1,2,0\n2,3,0\n3,4,0\n",
    ],
)
def test_a_small_list_of_edges_is_no_other_shape(tmp_path, edges):
    assert list(edges_of(read(tmp_path, edges)[0])) == [("1", "2"), ("2", "3"), ("3", "4")]


def test_names_with_spaces_in_rows_of_uneven_length_are_refused(tmp_path):
    edges = "New York Boston\nBoston New York\nBoston San Jose\nSan Jose New York\nOslo Boston\n"
    with pytest.raises(InputError, match=r"Line 2 .* hold spaces"):
        read(tmp_path, edges, suffix=".txt")


@pytest.mark.parametrize(
    ("ids", "said"), [("012", "from 0"), ("123", "from 1"), ("pqr", "in order"), ("210", "from 0")]
)
def test_the_rows_of_a_bare_matrix_follow_the_node_table(tmp_path, ids, said):
    graph, notes = read(tmp_path, "0 1 0\n0 0 0\n0 0 0\n", "\n".join(["id", *ids]), directed=True)
    assert list(edges_of(graph)) == [tuple(sorted(ids)[:2])]
    assert said in notes


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("\nb,", "\nbe,", "row 3 is called 'be'"), ("\nc,0", "\nc,x", "Row 4")],
)
def test_a_slip_in_a_matrix_is_named(tmp_path, old, new, cause):
    matrix = ",a,b,c,d,e,f" + "".join(f"\n{name},0,1,0,0,0,1" for name in "abcdef")
    with pytest.raises(InputError, match=cause):
        read(tmp_path, matrix.replace(old, new))


def test_a_weight_in_a_dictionary_before_a_space(tmp_path):
    assert edges_of(read(tmp_path, "a b {'weight': 2} \n")[0]) == {("a", "b"): 2}


def test_a_first_row_that_counts_the_nodes_and_edges_is_skipped(tmp_path):
    graph, _ = read(tmp_path, "13 12\n" + "".join(f"0 {n}\n" for n in range(1, 13)))
    assert (graph.num_nodes, graph.num_edges) == (13, 12)


@pytest.mark.parametrize("writer", [nx.write_adjlist, partial(nx.write_edgelist, data=False)])
def test_full_names_beside_short_ones_are_refused(tmp_path, writer):
    writer(nx.davis_southern_women_graph(), tmp_path / "g.txt")
    with pytest.raises(InputError, match="hold spaces"):
        read_graph(tmp_path / "g.txt")


@pytest.mark.parametrize(
    ("edges", "name"),
    [
        ("# a\nb 2\n# b\nc 1\n# c\nd 5\n", "LGL"),
        ("/* by us */\ndigraph {\n a -> b\n}", "DOT"),
        ("c note\np edge 2 1\ne 1 2\n", "DIMACS"),
    ],
)
def test_a_format_that_is_not_read_is_named(tmp_path, edges, name):
    with pytest.raises(InputError, match=name):
        read(tmp_path, edges)


@pytest.mark.parametrize("nodes", [None, "id,label\n3,x\n2,x\n"])
def test_a_matrix_of_features_counts_from_1_if_the_edges_do(tmp_path, nodes):
    np.save(tmp_path / "x.npy", [10, 20, 30])
    graph, _ = read(tmp_path, "1 2\n2 3\n", nodes, features=tmp_path / "x.npy")
    assert graph.features.ravel().tolist() == [10 * int(id) for id in graph.ids]


def test_a_matrix_as_r_writes_it(tmp_path):
    graph, _ = read(tmp_path, '"","V1","V2","V3"\n"1",0,2,0\n"2",2,0,1\n"3",0,1,0\n')
    assert edges_of(graph) == {("1", "2"): 2, ("2", "3"): 1}


@pytest.mark.parametrize(
    "edges",
    [
        "0 1 0 0 0 1 0\n1 0 0 0 1 0 0\n0 0 1 0 0 0 1\n",
        "user,1,2,3\n1,0,1,0\n2,1,0,0\n3,0,0,1\n4,0,1,0\n",
        ":START_ID(Person),:END_ID(Film)\n1,2\n2,1\n",
    ],
)
def test_two_kinds_of_numbered_node_are_refused(tmp_path, edges):
    with pytest.raises(InputError, match="two node types"):
        read(tmp_path, edges)


@pytest.mark.parametrize(
    ("header", "refused"),
    [("userId,movieId\n", True), ("", True), ("user_id,friend_id\n", False), ("from,to\n", False)],
)
def test_ends_that_could_be_two_kinds_are_refused(tmp_path, header, refused):
    rows = "".join(f"{1 + row % 12},{1 + row % 5}\n" for row in range(30))
    with pytest.raises(InputError, match="two node types") if refused else nullcontext():
        assert read(tmp_path, header + rows)[0].num_nodes == 12
    assert read(tmp_path, header + rows, other_kind="none")[0].num_nodes == 12


@pytest.mark.parametrize("ends", [[[0, 1, 2], [1, 2, 3]], [[0, 1], [1, 2], [2, 3]]])
def test_an_array_of_ends(tmp_path, ends):
    np.savez(tmp_path / "g.npz", edges=ends, x=np.eye(5, 2), y=[7, 7, 8, 8, 7])
    graph = read_graph(graph=tmp_path / "g.npz")
    assert list(edges_of(graph)) == [("0", "1"), ("1", "2"), ("2", "3")]
    assert (labels_of(graph), graph.features.tolist()) == (list("77887"), np.eye(5, 2).tolist())


def test_a_matlab_file_with_labels_and_features(tmp_path):
    groups = sparse.csc_array([[1, 1], [0, 1], [0, 0]])
    arrays = {
        "network": np.eye(3, k=1),
        "group": groups,
        "Attributes": np.eye(3),
        "year": [1, 2, 4],
    }
    scipy.io.savemat(tmp_path / "g.mat", arrays)
    graph = read_graph(graph=tmp_path / "g.mat", label="group")
    assert list(edges_of(graph)) == [("1", "2"), ("2", "3")]
    assert labels_of(graph) == [["0", "1"], ["1"], None]
    assert (graph.features.shape, graph.columns["year"].to_list()) == ((3, 3), [1, 2, 4])


def test_a_matlab_file_that_would_crash_scipy_is_refused(tmp_path):
    scipy.io.savemat(tmp_path / "g.mat", {"A": np.eye(3, k=1)})
    data = bytearray((tmp_path / "g.mat").read_bytes())
    data[176] = 0  # The type of the entries, which SciPy looks up unchecked.
    with pytest.raises(InputError, match="as a MATLAB file"):
        read_graph(graph=write(tmp_path, "g.mat", bytes(data)))


def test_matrix_market_with_negative_entries_gives_its_pattern(tmp_path):
    edges = "%MatrixMarket matrix coordinate real general\n3 3 2\n1 2 -4\n2 3 0.5\n"
    graph, said = read(tmp_path, edges)
    assert edges_of(graph) == {("1", "2"): 1, ("2", "3"): 1}
    assert "`weight`" in said


SEVERAL = [["x", "y"], ["x"], ["y", "z"], ["x", "z"], ["z"], ["x"], ["x"]]


@pytest.mark.parametrize(
    "nodes",
    [
        "id,label\n" + "".join(f"{n},{label}\n" for n, row in enumerate(SEVERAL) for label in row),
        "".join(f"{n} {label}\n" for n, row in enumerate(SEVERAL) for label in row),
        "".join(f"{n} {' '.join(row)}\n" for n, row in enumerate(SEVERAL)),
        "id,labels\n" + "".join(f"{n},{','.join(row)}\n" for n, row in enumerate(SEVERAL)),
        "id;label\n" + "".join(f"{n};{row}\n" for n, row in enumerate(SEVERAL)),
        "id;label\n" + "".join(f"{n};{np.array(row)}\n" for n, row in enumerate(SEVERAL)),
        "id;label\n" + "".join(f"{n};{{{','.join(row)}}}\n" for n, row in enumerate(SEVERAL)),
    ],
)
@pytest.mark.parametrize("flag", ["nodes", "labels"])
def test_each_shape_of_several_labels(tmp_path, nodes, flag):
    edges = write(tmp_path, "edges.txt", "0 1\n2 3\n4 5\n5 6\n")
    graph = read_graph(edges, **{flag: write(tmp_path, "labels.txt", nodes)})
    assert labels_of(graph) == SEVERAL
    assert graph.columns.width == 0


def test_lists_of_zeros_and_ones_name_labels_by_position(tmp_path):
    graph, _ = read(tmp_path, nodes="id;label\na;[1, 0, 1]\nb;[0, 0, 1]\nc;[1, 0, 1]\n")
    assert labels_of(graph) == [["0", "2"], ["2"], ["0", "2"]]


def test_one_id_with_two_labels_is_several_only_if_the_user_says_so(tmp_path):
    nodes = "id,topic\na,x\nb,y\nc,x\nd,y\nd,x\n"
    with pytest.raises(InputError, match="`label_separator=';'`"):
        read(tmp_path, PATH, nodes, label="topic")
    graph, _ = read(tmp_path, PATH, nodes, label="topic", label_separator=";")
    assert labels_of(graph)[3] == ["x", "y"]


@pytest.mark.parametrize("cell", ["[0.5 1.  2. ]", "0.5 1 2", "tensor([0.5, 1, 2])", "0.5|1|2"])
def test_a_vector_in_a_cell(tmp_path, cell):
    graph, _ = read(tmp_path, nodes=f'id,v\na,"{cell}"\nb,\n', label=False)
    assert graph.columns.rows() == [(0.5, 1, 2), (None, None, None)]


@pytest.mark.parametrize("cells", [("555 12 34", "555 43 21"), ("[1, 2]", "[3]"), ("1,5", "2,5")])
def test_other_numbers_in_a_cell_are_no_vector(tmp_path, cells):
    graph, _ = read(tmp_path, nodes='id,v\na,"{}"\nb,"{}"\n'.format(*cells), label=False)
    assert graph.columns.columns == ["v"]


def test_features_with_a_row_for_each_pair(tmp_path):
    path = write(tmp_path, "x.csv", "node,feature,value\na,0,2\na,2,1\nc,1,5\nc,0,1\n")
    graph, _ = read(tmp_path, PATH, features=path, nodes="id\na\nb\nc\nd\n")
    assert graph.features.toarray().tolist() == [[2, 0, 1], [0, 0, 0], [1, 5, 0], [0, 0, 0]]
    path = write(tmp_path, "x.csv", "node,tag\na,red\na,big\nb,red\nc,old\nc,red\n")
    graph, _ = read(tmp_path, PATH, features=path, nodes="id\na\nb\nc\nd\n")
    assert graph.columns["tag"].to_list() == ["red big", "red", "old red", None]


@pytest.mark.parametrize(
    ("masks", "parts"),
    [
        ("train_mask,test_mask\n1,0\n0,1\n0,0\n1,0", ["train", "test", None, "train"]),
        ("is_test\nTrue\nFalse\nFalse\nFalse", ["test", "train", "train", "train"]),
        ("train,valid\nyes,no\nno,yes\nno,no\nyes,no", ["train", "val", None, "train"]),
    ],
)
def test_masks_are_the_split(tmp_path, masks, parts):
    rows = zip(["id,label", "a,x", "b,y", "c,x", "d,y"], masks.split("\n"), strict=True)
    graph, _ = read(tmp_path, PATH, "\n".join(map(",".join, rows)))
    split = vars(graph.splits[0])
    assert [next((part for part in split if split[part][n]), None) for n in range(4)] == parts
    assert graph.columns.width == 0


def test_masks_must_not_overlap_and_one_plain_word_is_no_mask(tmp_path):
    with pytest.raises(InputError, match=r"Row 2 .* two of 'train_mask' and 'val_mask'"):
        read(tmp_path, nodes="id,train_mask,val_mask\na,1,1\nb,0,1\n")
    assert read(tmp_path, nodes="id,valid,n\na,1,2\nb,0,3\n")[0].columns.columns == ["valid", "n"]


def folder_of(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write(folder, name, gzip.compress(text.encode()) if name.endswith(".gz") else text)
    return folder


TU = {
    "raw/M_A.txt": "1, 2\n2, 1\n4, 5\n",
    "raw/M_graph_indicator.txt": "1\n1\n2\n2\n2\n",
    "raw/M_graph_labels.txt": "1\n-1\n",
    "raw/M_node_labels.txt": "3\n0\n3\n3\n1\n",
}
OGB = {
    "raw/edge.csv.gz": "0,1\n1,2\n",
    "raw/num-node-list.csv.gz": "2\n3\n",
    "raw/num-edge-list.csv.gz": "1\n1\n",
    "raw/graph-label.csv.gz": "1\n-1\n",
    "raw/node-feat.csv.gz": "3\n0\n3\n3\n1\n",
    "split/scaffold/train.csv.gz": "1\n",
    "split/scaffold/test.csv.gz": "0\n",
}


def test_the_folders_of_many_graphs(tmp_path):
    tu, ogb = (
        read_graphs(folder_of(tmp_path / "tu", TU)),
        read_graphs(folder_of(tmp_path / "o", OGB)),
    )
    for graphs in (tu, ogb):
        assert labels_of(graphs) == ["1", "-1"]
        assert [graph.adjacency.nonzero()[0].tolist() for graph in graphs] == [[0, 1], [1, 2]]
    assert tu.union.column_types == {"node_label": "category"}
    assert ogb.union.features.ravel().tolist() == [3, 0, 3, 3, 1]
    assert ogb.splits[0].test.tolist() == [True, False]


def test_the_folder_of_one_graph(tmp_path):
    one = {"raw/num-node-list.csv.gz": "5\n", "raw/num-edge-list.csv.gz": "2\n"}
    graph = read_graph(folder_of(tmp_path, OGB | one | {"raw/node-label.csv": "0\n1\nnan\n1\n0\n"}))
    assert (graph.num_edges, labels_of(graph)) == (2, ["0", "1", None, "1", "0"])
    assert graph.splits[0].train.tolist() == [False, True, False, False, False]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (TU | {"raw/M_graph_labels.txt": "1\n"}, "has 1 rows, .*in the folder imply 2"),
        (TU | {"raw/M_A.txt": "0, 1\n"}, "from 1"),
        (TU | {"raw/M_A.txt": "1, 2\n1, x\n"}, "Row 2 .* whole"),
        (OGB | {"raw/edge.csv.gz": "0,2\n1,2\n"}, "more nodes than"),
    ],
)
def test_a_folder_whose_files_disagree(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        read_graphs(folder_of(tmp_path, files))


@pytest.mark.parametrize(
    ("header", "cells", "label"),
    [
        ("topic,topic_x,topic_y", ["x,1,0", "y,0,1", "z,0,0"], "topic"),
        ("x,y,z", ["1,0,0", "0,1,0", "0,0,1"], "x"),
    ],
)
def test_the_label_in_one_hot_form_is_no_feature(tmp_path, header, cells, label):
    rows = (f"n{row},{cells[row % 3]},{row % 2}" for row in range(12))
    graph, _ = read(tmp_path, nodes="\n".join([f"id,{header},tidy", *rows]), label=label)
    with collecting_notes() as notes:
        assert without_leaks(graph).columns.columns == ["tidy"]
    assert any("one-hot" in each.text for each in notes)
