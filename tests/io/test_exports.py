"""What scripts, shells and spreadsheets leave in the files that they save."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.io
import xlsxwriter
from reading import PATH, edges_of, labels_of, read, write
from scipy import sparse

from hopstack import InputError, read_graph

CHAIN = {("a", "b"): 1, ("b", "c"): 1, ("c", "d"): 1}
WEIGHTED = np.array([[0, 1, 0.5], [1, 2, 2], [2, 3, 4], [3, 4, 1]])
WEIGHTS = {("0", "1"): 0.5, ("1", "2"): 2, ("2", "3"): 4, ("3", "4"): 1}


def node_link(nodes, *links):
    return json.dumps({"nodes": nodes, "links": [{"source": a, "target": b} for a, b in links]})


@pytest.mark.parametrize(
    ("key", "ids", "link", "edge"),
    [
        ("name", [1, 2, 3], (1, 2), ("1", "2")),
        ("Id", [1, 2, 3], (1, 2), ("1", "2")),
        ("id", [1.0, 2.0, 3.0], (2, 3), ("2", "3")),
        ("gene", ["a", "b", "c"], ("a", "c"), ("a", "c")),
        ("name", ["2", "0", "1"], (0, 1), ("0", "2")),
        ("rank", [2, 0, 1], (0, 1), ("0", "1")),
    ],
)
def test_the_ends_in_json_are_the_nodes_ids_or_else_their_places(tmp_path, key, ids, link, edge):
    graph, _ = read(tmp_path, node_link([{key: id} for id in ids], link), suffix=".json")
    assert (graph.num_nodes, edges_of(graph)) == (3, {edge: 1})


@pytest.mark.parametrize(
    ("suffix", "edges"),
    [
        (".json", '{"a": {"b": {}}, "b": {"c": {"weight": 1}}, "c": {"d": 1}, "d": {}}'),
        (
            ".json",
            json.dumps(
                {
                    "elements": [{"data": {"id": id}} for id in "abcd"]
                    + [{"data": {"source": a, "target": b}} for a, b in CHAIN]
                }
            ),
        ),
        (".tgf", "a Ann Xi\nb\nc\nd\n#\na b knows well\nb c\nc d\n"),
        (".csv", "name,age,friend1,friend2\na,3,b,\nb,4,a,c\nc,5,d,NA\nd,6,,\n"),
        (".csv", "edge,node1,node2\ne1,a,b\ne2,b,c\ne3,c,d\n"),
        (".csv", ",a,b,c,d\na,,x,,\nb,,,X,\nc,,,,x\nd,,,,\n"),
        (".csv", ",a,b,c,d\na,,TRUE,FALSE,\nb,,,True,\nc,,,,True\nd,False,,,\n"),
        (".txt", "+----+--+\n|from|to|\n+----+--+\n|   a| b|\n|   b| c|\n|   c| d|\n+----+--+\n"),
        (".csv", "from,to\n----,--\na,b\nb,c\nc,d\n\n(3 rows affected)\n"),
    ],
)
def test_another_export_of_a_chain(tmp_path, suffix, edges):
    graph, _ = read(tmp_path, edges, suffix=suffix)
    assert (graph.num_nodes, edges_of(graph)) == (4, CHAIN)


@pytest.mark.parametrize(
    ("flag", "content", "cause"),
    [
        ("graph", node_link([{"age": 7}, {"age": 8}], (1, 2)), "neither a node's id nor"),
        ("graph", '{"type": "node"}\n{"type": "node"}\n', "JSON Lines"),
        ("edges", "*Node data\nID\na\n", "VNA"),
        ("nodes", "1 1:0.5 7:1\n0 2:1\n1 3:1\n", "LIBSVM"),
        ("nodes", b"ARROW1\0\0", "Feather"),
    ],
)
def test_a_refusal_names_the_cause(tmp_path, flag, content, cause):
    with pytest.raises(InputError, match=cause):
        read_graph(**{flag: write(tmp_path, "file.txt", content)})


def test_gephis_weight_over_time_overrules_the_edges_own(tmp_path):
    declared = '<attributes class="edge"><attribute id="weight" title="Weight" type="double"/>'
    edge = '<edge source="a" target="b" weight="1"><attvalue for="weight" value="3"/></edge>'
    text = f"<gexf><graph>{declared}</attributes>{edge}</graph></gexf>"
    assert edges_of(read(tmp_path, text, suffix=".gexf")[0]) == {("a", "b"): 3}


@pytest.mark.parametrize(
    "own", [{"x": 1, "y": 2, "size": 3, "color": "#fff"}, {"SUID": 61, "selected": True}]
)
def test_a_programs_own_attributes_are_no_features(tmp_path, own):
    nodes = [{"id": id, "age": 7} | own for id in "ab"]
    graph, _ = read(tmp_path, node_link(nodes, "ab"), suffix=".json", label=False)
    assert graph.columns.columns == ["age"]


def test_the_numbers_that_pandas_gives_columns_are_no_row(tmp_path):
    nodes = np.arange(12)
    frames = {
        "edges": pd.DataFrame({0: nodes[:-2], 1: nodes[2:], 2: 0.5}),
        "features": pd.DataFrame({0: nodes / 4, 1: 0.5}),
        "labels": pd.Series(["x", "y"] * 6),
    }
    paths = {
        flag: write(tmp_path, f"{flag}.csv", frame.to_csv(index=False))
        for flag, frame in frames.items()
    }
    graph = read_graph(**paths)
    assert (len(edges_of(graph)), labels_of(graph)) == (10, ["x", "y"] * 6)
    assert graph.columns[:, 0].to_list() == list(nodes / 4)


def test_one_label_too_many_below_a_zero_is_refused(tmp_path):
    labels = write(tmp_path, "labels.csv", pd.Series([1, 0, 1]).to_csv(index=False))
    with pytest.raises(InputError, match="4 rows for 3 nodes"):
        read(tmp_path, "source,target\n0,1\n1,2\n", labels=labels)


def test_files_of_savetxt_go_by_their_rows(tmp_path):
    np.savetxt(edges := tmp_path / "edges.txt", WEIGHTED)
    np.savetxt(features := tmp_path / "x.txt", np.arange(10).reshape(5, 2) / 7 + 0.1)
    assert edges_of(read_graph(edges, features=features)) == WEIGHTS


def test_arrays_keep_their_weights(tmp_path):
    ends, weights = WEIGHTED[:, :2].T.astype(int), WEIGHTED[:, 2]
    matrix = sparse.csr_array((weights, tuple(ends)), shape=(5, 5))
    parts = {
        f"adj_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")
    }
    np.save(tmp_path / "rows.npy", WEIGHTED)
    np.savez(tmp_path / "pyg.npz", edge_index=ends, edge_weight=weights)
    np.savez(tmp_path / "csr.npz", **parts)
    assert [edges_of(read_graph(graph=path)) for path in tmp_path.iterdir()] == [WEIGHTS] * 3


def test_the_names_beside_a_matrix_find_their_labels(tmp_path):
    names = np.array([*"dcab"], dtype=object)
    matrix = sparse.csr_array(([1.0] * 3, ([2, 3, 1], [3, 1, 0])), shape=(4, 4))
    scipy.io.savemat(path := tmp_path / "graph.mat", {"A": matrix, "names": names})
    nodes = write(tmp_path, "nodes.csv", "id,label\na,x\nb,x\nc,y\nd,y\n")
    assert edges_of(read_graph(graph=path, nodes=nodes)) == CHAIN


@pytest.mark.parametrize(
    "cells",
    [
        ['c("x", "y")', "x", 'c("y", "x")', "y"],
        [str([*map(np.str_, each)]) for each in ("xy", "x", "yx", "y")],
    ],
)
def test_lists_of_labels_as_r_and_numpy_print_them(tmp_path, cells):
    nodes = pl.DataFrame({"id": [*"abcd"], "tags": cells}).write_csv()
    graph, _ = read(tmp_path, PATH, nodes, label="tags")
    assert graph.labels.targets.tolist() == [[1, 1], [1, 0], [1, 1], [0, 1]]


@pytest.mark.parametrize(
    "cell",
    [
        "[np.float32(0.5), np.float32(2.0)]",
        "tensor([0.5000, 2.0000], device='cuda:0', grad_fn=<SelectBackward0>)",
        "array([0.5, 2. ], dtype=float32)",
        "c(0.5, 2)",
    ],
)
def test_a_printed_vector_is_its_numbers(tmp_path, cell):
    graph, _ = read(tmp_path, PATH, f'id,v\na,"{cell}"\nb,"{cell}"\nc,\nd,\n', label=False)
    assert graph.columns.row(0) == (0.5, 2)


def test_an_array_that_was_printed_without_its_middle_is_refused(tmp_path):
    nodes = pd.DataFrame({"id": [*"abcd"], "v": list(np.ones((4, 1001)))}).to_csv(index=False)
    with pytest.raises(InputError, match=r"in place of most numbers.*`ignore='v'`"):
        read(tmp_path, PATH, nodes, label=False)


def test_sparks_sparse_vectors_keep_their_places(tmp_path):
    rows = [(0, 3, [2], [5.0]), (0, 3, [0], [6.0]), (1, None, None, [1.0, 2, 3]), (0, 3, [], [])]
    vectors = [dict(zip(("type", "size", "indices", "values"), row, strict=True)) for row in rows]
    pd.DataFrame({"id": [*"abcd"], "v": vectors}).to_parquet(path := tmp_path / "nodes.parquet")
    columns = read_graph(nodes=path, label=False).columns
    assert columns.rows() == [(0, 0, 5), (6, 0, 0), (1, 2, 3), (0, 0, 0)]


@pytest.mark.parametrize(("top", "left"), [(0, 0), (2, 3)])
def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path, top, left):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet("notes").merge_range(2, 1, 4, 1, "Read me")
        sheet = book.add_worksheet("nodes")
        sheet.write_blank(top, 0, None, book.add_format({"bold": True}))
        sheet.write_column(top, left, ["id", *"abcde"])
        sheet.write_column(top, left + 1, ["label", None, None, None, "y"])
        sheet.merge_range(top + 1, left + 1, top + 3, left + 1, "x")
    assert labels_of(read_graph(nodes=path)) == [*"xxxy", None]
