"""Labels, nodes and edges that come in more than one file; types and encodings."""

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from reading import PATH, edges_of, labels_of, read, write

from hopstack import Graph, InputError, read_graph, read_graphs
from hopstack.features.columns.encoder import Encoder
from hopstack.features.setup import Setup

NODES = "id,age\nd,40\nc,30\nb,20\na,10\nlone,5\n"
LINKS = {("a", "b"): 1, ("b", "c"): 1, ("c", "d"): 1}


def files(folder, *texts):
    return [write(folder, f"file{number}.csv", text) for number, text in enumerate(texts)]


def test_labels_in_a_file_of_their_own(tmp_path):
    labels = write(tmp_path, "l.csv", "who,topic,split,note\na,x,train,p\nc,y,test,q\n")
    graph, said = read(tmp_path, PATH, NODES, labels=labels, label="topic")
    assert graph.ids.to_list() == [*"dcba", "lone"]
    assert labels_of(graph) == [None, "y", None, "x", None]
    assert graph.splits[0].test.tolist() == [False, True, False, False, False]
    assert graph.columns.columns == ["age"]
    assert "Did not use 'note'" in said


def test_a_copy_of_the_labels_among_the_nodes_is_no_feature(tmp_path):
    labels = write(tmp_path, "l.csv", "id,topic\na,x\nb,x\n")
    graph, _ = read(tmp_path, PATH, "id,topic,age\na,y,1\nb,y,2\nc,y,3\nd,y,4\n", labels=labels)
    assert (labels_of(graph), graph.columns.columns) == (["x", "x", None, None], ["age"])


def test_a_number_names_the_column_of_the_labels_file_alone(tmp_path):
    labels = write(tmp_path, "l.txt", "b y\na x\n")
    graph, _ = read(tmp_path, PATH, "a 5\nb 6\nc 7\nd 8\n", labels=labels, label="2")
    assert (labels_of(graph)[:2], graph.columns["column_2"].to_list()) == (["x", "y"], [5, 6, 7, 8])


def test_labels_without_ids_follow_the_node_table(tmp_path):
    graph, said = read(tmp_path, PATH, NODES, labels=write(tmp_path, "l.csv", "y\n1\n0\n1\n1\n0\n"))
    assert labels_of(graph) == list("10110")
    assert "in order" in said


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        ("id,topic\np,x\nq,y\n", "Only 0 of the 2 ids"),
        ("id,topic\n1,x\n2,y\n3,x\n", r"seems to count the nodes from 1"),
        ("", "There are no nodes in"),
        ("topic\nx\n\ny\n", "only 2 rows for 3 nodes"),
        ("id,topic,day\n0,x,1\n0,y,2\n", r"Rows 2 and 3"),
    ],
)
def test_labels_that_do_not_fit_are_refused(tmp_path, labels, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, "0 1\n1 2\n", labels=write(tmp_path, "l.csv", labels), label="topic")


@pytest.mark.parametrize("first", [0, 1])
def test_labels_as_an_array_or_as_json(tmp_path, first):
    a, b, c = range(first, first + 3)
    np.save(tmp_path / "y.npy", [5, 5, 6])
    np.save(tmp_path / "hot.npy", np.eye(7)[[5, 5, 6]])
    write(tmp_path, "y.json", f'{{"{c}": 6, "{a}": 5, "{b}": 5}}')
    write(tmp_path, "y.clu", "*Vertices 3\n5\n5\n6\n")
    for name in ("y.npy", "hot.npy", "y.json", "y.clu")[: 3 + first]:
        graph, _ = read(tmp_path, f"{c} {b}\n{b} {a}\n", labels=tmp_path / name)
        assert labels_of(graph) == list("655")


def test_graph_files_that_each_count_their_nodes_are_joined_by_name(tmp_path):
    paths = [tmp_path / "one.gml", tmp_path / "two.gml"]
    for path, names in zip(paths, ("abc", "cd"), strict=True):
        nx.write_gml(nx.path_graph(names), path)
    assert edges_of(read_graph(paths)) == LINKS


def test_node_tables_are_joined_by_id(tmp_path):
    more = "node,topic,town\na,x,Oslo\nc,y,Rome\nb,x,Oslo\nnew,y,Rome\n"
    parts = "id,set,patient\nc,test,p\na,train,q\nb,train,q\nd,train,p\n"
    edges, *nodes = files(tmp_path, PATH, NODES, more, parts)
    graph = read_graph(edges, nodes, label="topic", group="patient")
    assert graph.ids.to_list() == [*"dcba", "lone", "new"]
    assert labels_of(graph) == [None, "y", "x", "x", None, "y"]
    assert graph.columns.row(1, named=True) == {"age": 30, "town": "Rome"}
    assert graph.splits[0].train.tolist() == [False, False, True, True, False, False]
    assert graph.groups.codes[:4].tolist() == [0, 0, 1, 1]


def test_node_tables_with_the_same_columns_are_more_rows(tmp_path):
    graph = read_graph(nodes=files(tmp_path, "id,age\na,1\n", "Age,ID\n2,b\n"), label=False)
    assert (graph.ids.to_list(), graph.columns["age"].to_list()) == (["a", "b"], [1, 2])
    with pytest.raises(InputError, match=r"Rows 2 \(in .*file0.csv\) and 2 \(in .*file1.csv\)"):
        read_graph(nodes=files(tmp_path, "id,age\na,1\n", "id,age\na,2\n"), label=False)


@pytest.mark.parametrize(
    "tables",
    [("user_id,age\n1,5\n2,6\n", "item_id,price\n1,9\n2,8\n"), (NODES, "id,p\nx,1\ny,2\n")],
)
def test_tables_of_two_kinds_of_node_are_refused(tmp_path, tables):
    with pytest.raises(InputError, match="two node types"):
        read_graph(nodes=files(tmp_path, *tables))


def test_every_file_of_edges_is_read_by_its_own_columns(tmp_path):
    paths = files(tmp_path, "source,target,n\na,b,3\n", "to,from\nc,b\n", "c d\n")
    graph = read_graph(
        paths, write(tmp_path, "nodes.csv", NODES), weight="n", directed=True, label=False
    )
    assert edges_of(graph) == LINKS | {("a", "b"): 3}


@pytest.mark.parametrize(
    "texts",
    [
        ("source,target\na,b\n", "target,source\nc,b\n", "", "source,target\nc,d\n"),
        ("source,target\na,b\n", "b,c\n", "c,d\n"),
        ("a,b\nb,c\n", "c,d\n"),
    ],
)
@pytest.mark.parametrize("pattern", ["", "file*.csv"])
def test_parts_in_a_folder_or_by_a_pattern(tmp_path, texts, pattern):
    files(tmp_path, *texts)
    for name in ("_SUCCESS", ".file0.csv.crc"):
        write(tmp_path, name, b"\0\1")
    assert edges_of(read_graph(tmp_path / pattern, directed=True)) == LINKS


def test_the_folders_of_partitions_are_a_column(tmp_path):
    for topic, ids in (("x", [1, 2]), ("y%2Fz", [3])):
        (tmp_path / f"topic={topic}").mkdir()
        pl.DataFrame({"id": ids}).write_parquet(tmp_path / f"topic={topic}" / "part-0.parquet")
    assert labels_of(read_graph(nodes=tmp_path, label="topic")) == ["x", "x", "y/z"]


def test_parts_that_are_not_alike_or_not_there_are_refused(tmp_path):
    with pytest.raises(InputError, match="There are no files in"):
        read_graph(tmp_path / "*.csv")
    files(tmp_path, PATH, NODES)
    with pytest.raises(InputError, match=r"file1.csv has 'id' and 'age'"):
        read_graph(tmp_path)


def test_many_graphs_from_several_files(tmp_path):
    texts = ["g,source,target\nx,0,1\n", "g,source,target\ny,1,0\n", "g,toxic\ny,1\nx,0\n"]
    texts += ["g,id,atom\nx,0,C\nx,1,N\ny,0,O\ny,1,H\n", "g,id,mass\ny,1,1\nx,0,12\n"]
    *edges, labels, atoms, masses = files(tmp_path, *texts)
    graphs = read_graphs(edges, [atoms, masses], labels=labels, graph_id="g", label="toxic")
    assert (labels_of(graphs), [graph.num_edges for graph in graphs]) == (["1", "0"], [1, 1])
    assert graphs.union.columns.rows() == [("O", None), ("H", 1), ("C", 12), ("N", None)]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ("1.5 2.5 3.5 4.5 5.5 six", "number"),
        ("1.5 2.5 ３.5", "number"),
        ("1 2 1 2 1 3+", "category"),
    ],
)
def test_a_word_among_numbers(tmp_path, cells, kind):
    rows = (f"n{row},{cell}" for row, cell in enumerate(cells.split()))
    graph, _ = read(tmp_path, nodes="\n".join(["id,size", *rows]), label=False)
    assert Encoder.fit(graph.dataset.nodes, Setup()).describe()[0]["type"] == kind


def test_a_type_overrides_the_guess(tmp_path):
    rows = [f"n{n},{n % 3},{n},2024010{1 + n % 9},w{n % 2} w{n % 3},00{n % 4}" for n in range(30)]
    nodes = "\n".join(["id,zone,rank,day,bio,size", *rows])
    told = {"zone": "category", "rank": "number", "day": "date", "bio": "text", "size": "number"}

    def types(**options):
        graph, _ = read(tmp_path, nodes=nodes, label=False, **options)
        return {
            each["column"]: each["type"]
            for each in Encoder.fit(graph.dataset.nodes, Setup()).describe()
        }

    assert types(type=[f"{name.upper()}={kind}" for name, kind in told.items()]) == told
    assert not types().items() & told.items()


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("age", "COL=TYPE"),
        ("age=numbr", "Did you mean 'number'"),
        ("aeg=number", "Did you mean 'age'"),
        ("age=date", "as dates"),
        ("town=number", "No cell .* is a number"),
    ],
)
def test_a_type_that_cannot_be_is_refused(tmp_path, kind, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, nodes="id,age,town\na,1,Oslo\n", type=kind, label=False)


@pytest.mark.parametrize("encoding", ["cp1251", "KOI8-R", "utf-16-le", "shift_jis"])
def test_a_named_encoding_is_for_the_files_that_are_not_utf8(tmp_path, encoding):
    edges, nodes = "source,target\nмох,b\n", "id,topic\nмох,да\nb,нет\n".encode(encoding)
    graph, said = read(tmp_path, edges, nodes, label="topic", encoding=encoding)
    assert (graph.ids.to_list(), labels_of(graph), said) == (["мох", "b"], ["да", "нет"], "")


@pytest.mark.parametrize("encoding", ["cp9999", "hex"])
def test_an_unknown_encoding_is_refused(tmp_path, encoding):
    with pytest.raises(InputError, match="There is no encoding"):
        read(tmp_path, PATH, encoding=encoding)


@pytest.mark.parametrize(
    ("given", "flag"),
    [
        ({"nodes": NODES, "weight": "age"}, "`weight`"),
        ({"nodes": NODES, "directed": True}, "`directed`"),
        ({"edges": PATH, "id": "x"}, "`id`"),
        ({"edges": PATH, "split_column": "x"}, "`split_column`"),
        ({"nodes": NODES, "unlabelled": 0, "label": False}, "`unlabelled`"),
    ],
)
def test_a_flag_with_nothing_to_act_on_is_warned_of(tmp_path, given, flag):
    assert f"{flag} has no effect" in read(tmp_path, **given)[1]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("ids", [[7, 3], ["7", "3"]])
def test_a_graph_remembers_the_form_of_its_ids(frame, ids):
    edges = frame({"source": ids[:1], "target": ids[1:]})
    labels = frame({"id": ids[1:], "topic": [5]})
    for nodes in (None, [frame({"id": ids}), frame({"id": ids, "age": [1, 2]})]):
        graph = Graph.from_frames(edges, nodes, labels=labels, label="topic").subgraph(np.arange(2))
        assert (graph.origin.typed(graph.ids).to_list(), labels_of(graph)) == (ids, [None, 5])
        assert graph.origin.from_pandas == (frame is pd.DataFrame)
