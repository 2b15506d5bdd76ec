"""Ids, edges and the roles of columns."""

import numpy as np
import pytest
from reading import PATH, edges_of, labels_of, read, write

from hopstack.io import read_graph
from hopstack.runtime.messages import InputError, collecting_notes

NODES = "id,topic\na,x\nb,y\nc,x\nd,\n"


@pytest.mark.parametrize(
    "ids",
    [
        ["3", "7", "9000"],
        ["alice", "Alice", "bob"],
        ["007", "7", "07"],
        ["NA", "null", "NaN"],
        ["9223372036854775807", "9223372036854775806", "9999999999999999999"],
        ["1.1", "1.10", "1"],
        ["#python", "%rust", "#go"],
    ],
)
def test_ids_are_text_and_stay_apart(tmp_path, ids):
    a, b, c = ids
    graph, said = read(tmp_path, f"source,target\n{a},{b}\n{b},{c}\n", "\n".join(["id", *ids]))
    assert graph.ids.to_list() == ids
    assert graph.adjacency.toarray().tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert said == ""


@pytest.mark.parametrize(
    ("in_edges", "in_nodes"),
    [
        ("12.0", "12"),
        (" 12", "12"),
        ("12", "12.0"),
        ("1e+05", "100000"),
        ("7", "007"),
        ("Bo", "bo"),
    ],
)
def test_another_spelling_of_an_id_is_matched(tmp_path, in_edges, in_nodes):
    graph, said = read(tmp_path, f"source,target\n{in_edges},z\n", f"id\n{in_nodes}\nz\n")
    assert graph.ids.to_list() == [in_nodes, "z"]
    assert graph.num_edges == 1
    assert f"such as {in_edges!r} to {in_nodes!r}" in said


def test_a_spelling_that_could_mean_two_ids_matches_neither(tmp_path):
    graph, said = read(tmp_path, "source,target\n12.00,z\nz,12\n", "id\n12\n12.0\nz\n")
    assert graph.ids.to_list() == ["12", "12.0", "z", "12.00"]
    assert "Added 1 node" in said


def test_7_stays_apart_from_007_where_the_edges_use_both(tmp_path):
    graph, said = read(tmp_path, "source,target\n007,z\n7,z\n", "id\n007\nz\n")
    assert graph.ids.to_list() == ["007", "z", "7"]
    assert "such as '7' and '007'" in said


def test_edges_alone_give_nodes_in_order_of_appearance(tmp_path):
    graph, _ = read(tmp_path, "source,target\n5,3.0\n3, 1\n1,5\n")
    assert graph.ids.to_list() == ["5", "3.0", "1"]
    assert graph.num_edges == 3
    assert graph.labels is None
    assert graph.features is None
    assert graph.columns.width == 0


def test_identical_rows_merge(tmp_path):
    graph, said = read(tmp_path, PATH, NODES + "b,y\n", label="topic")
    assert graph.ids.to_list() == list("abcd")
    assert "Merged 1 repeated row" in said


def test_conflicting_rows_are_refused_naming_both(tmp_path):
    with pytest.raises(InputError, match=r"Rows 3 and 6 of .*nodes.csv .*'b'.*'topic'"):
        read(tmp_path, PATH, NODES + "b,x\n", label="topic")


def test_ids_that_r_wrote_as_missing(tmp_path):
    graph, said = read(tmp_path, PATH + "d,NA\n", NODES + "NA,x\nNA,y\n", label="topic")
    assert labels_of(graph) == ["x", "y", "x", None]
    assert all(words in said for words in ("Skipped 2 rows", "with an empty source or target"))


@pytest.mark.parametrize(("ids", "edges"), [("012", "1 2\n2 3\n"), ("123", "0 1\n1 2\n")])
def test_edges_and_nodes_that_count_from_different_numbers_are_refused(tmp_path, ids, edges):
    with pytest.raises(InputError, match=f"seems to count the nodes from {edges[0]}"):
        read(tmp_path, edges, "\n".join(["id", *ids]))


def test_a_column_of_counts_is_not_taken_for_the_ids(tmp_path):
    nodes = "posts,topic\n" + "".join(f"{n},x\n" for n in (3, 0, 1, 2, 40))
    graph, _ = read(tmp_path, "0 1\n1 2\n2 3\n3 4\n", nodes, label="topic")
    assert (graph.ids.to_list(), graph.columns.columns) == (list("01234"), ["posts"])


def test_an_empty_id_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"Row 6 of .* has no id"):
        read(tmp_path, PATH, NODES + ",x\n", label="topic")


def test_a_node_missing_from_the_table_is_added_and_counted(tmp_path):
    with collecting_notes() as notes:
        graph, _ = read(tmp_path, PATH, "id,topic,age\na,x,1\nb,y,2\nc,x,3\n", label="topic")
    assert graph.ids.to_list() == list("abcd")
    assert graph.columns["age"].to_list() == [1, 2, 3, None]
    assert labels_of(graph) == ["x", "y", "x", None]
    assert [(note.kind, note.count) for note in notes] == [("repaired", 1)]


def test_the_wrong_id_column_is_refused_naming_the_right_one(tmp_path):
    nodes = "id,handle,topic\n1,a,x\n2,b,y\n3,c,x\n4,d,y\n"
    with pytest.raises(InputError, match=r"100% of the edge ends .* pass `id='handle'`"):
        read(tmp_path, PATH, nodes, label="topic")
    assert read(tmp_path, PATH, nodes, id="handle")[0].ids.to_list() == list("abcd")


def test_unrelated_ids_are_refused(tmp_path):
    with pytest.raises(InputError, match="Check `id`, `source` and `target`"):
        read(tmp_path, PATH, "id,topic\np,x\nq,y\n", label="topic")


def test_a_table_of_only_the_labelled_nodes_is_accepted(tmp_path):
    graph, said = read(tmp_path, PATH, "id,topic\na,x\nd,y\n", label="topic")
    assert labels_of(graph) == ["x", "y", None, None]
    assert "Added 2 nodes" in said


def test_the_id_column_is_found_by_its_content(tmp_path):
    graph, said = read(tmp_path, PATH, "age,who\n1,d\n2,c\n3,b\n4,a\n", label=False)
    assert graph.ids.to_list() == list("dcba")
    assert "The ids are in column 'who'" in said


def test_two_columns_that_could_be_the_ids_are_refused(tmp_path):
    with pytest.raises(InputError, match=r"could be 'me' or 'boss'.*`id`"):
        read(tmp_path, PATH, "me,boss\na,b\nb,c\nc,d\nd,a\n")


def test_row_numbers_are_ids_only_if_they_cover_the_edges(tmp_path):
    nodes = "size,topic\n0.5,x\n0.25,y\n0.75,x\n"
    graph, said = read(tmp_path, "source,target\n0,1\n1,2\n", nodes, label="topic")
    assert graph.ids.to_list() == ["0", "1", "2"]
    assert "numbered from 0" in said
    with pytest.raises(InputError, match="`id`"):
        read(tmp_path, "source,target\n1,2\n2,3\n", nodes, label="topic")


@pytest.mark.parametrize("edges", ["source,target\n", ""])
def test_an_edge_file_with_no_rows_leaves_nodes_alone(tmp_path, edges):
    graph, said = read(tmp_path, edges, NODES, label="topic")
    assert (graph.num_nodes, graph.num_edges, graph.link_nearest) == (4, 0, False)
    assert "no edges" in said


def test_without_an_edge_file_nearest_neighbours_are_asked_for(tmp_path):
    graph, _ = read(tmp_path, nodes="text,topic\ngood film,x\nbad film,y\n", label="topic")
    assert graph.link_nearest
    assert graph.ids.to_list() == ["0", "1"]
    assert graph.columns.columns == ["text"]


def test_edges_are_undirected_unless_asked(tmp_path):
    edges = "source,target\na,b\n"
    assert read(tmp_path, edges)[0].adjacency.toarray().tolist() == [[0, 1], [1, 0]]
    assert read(tmp_path, edges, directed=True)[0].adjacency.toarray().tolist() == [[0, 1], [0, 0]]


def test_a_repeated_edge_adds_up_within_a_direction(tmp_path):
    edges = "source,target,weight\na,b,1\na,b,3\nb,a,2\n"
    graph, said = read(tmp_path, edges)
    assert edges_of(graph) == {("a", "b"): 4}
    assert "Merged 2 repeated edges" in said
    assert edges_of(read(tmp_path, edges, directed=True)[0]) == {("a", "b"): 4, ("b", "a"): 2}


def test_self_loops_and_zero_weights_are_no_edges(tmp_path):
    graph, said = read(tmp_path, "source,target,weight\na,a,1\nb,c,0\nc,d,\n")
    assert graph.ids.to_list() == list("abcd")
    assert edges_of(graph) == {("c", "d"): 1}
    assert graph.adjacency.dtype == np.float32
    for repair in ("1 edge from a node to itself", "1 edge of weight zero", "1 empty weight"):
        assert repair in said


@pytest.mark.parametrize("weight", ["-inf", "inf", "nan", "heavy", "1e99"])
def test_a_bad_weight_is_refused_naming_the_row(tmp_path, weight):
    with pytest.raises(InputError, match=f"Row 4 of .*edges.csv has the weight '{weight}'"):
        read(tmp_path, f"source,target,weight\na,b,1\n\nb,c,{weight}\n")


@pytest.mark.parametrize(
    "edges",
    [
        "source,target,time\na,b,1700000000\nb,c,1700000500\n",
        "source,target,type\na,b,2\nb,c,3\n",
        "a b 1700000000.5\nb c 1700000500.5\n",
        "a b 2\nb c 3\n",
    ],
)
def test_a_time_or_a_type_is_not_a_weight(tmp_path, edges):
    graph, said = read(tmp_path, edges)
    assert edges_of(graph) == {("a", "b"): 1, ("b", "c"): 1}
    assert "as the edge weight, name it with `weight`" in said


def test_weights_can_be_named_guessed_or_ignored(tmp_path):
    assert edges_of(read(tmp_path, "1 2 4\n", weight="3")[0]) == {("1", "2"): 4}
    assert edges_of(read(tmp_path, "1 2 0.5\n")[0]) == {("1", "2"): 0.5}
    assert edges_of(read(tmp_path, "u,v,weight\n1,2,-4\n", ignore="weight")[0]) == {("1", "2"): 1}


@pytest.mark.parametrize(
    "edges",
    [
        "Source,Target,Type\na,b,Directed\n",
        ":START_ID(Person),:TYPE,:END_ID(Person)\na,KNOWS,b\n",
        "_start,_end,_type\na,b,KNOWS\n",
        "to,from\nb,a\n",
        "when,user_1,user_2\n2020,a,b\n",
        ",follower,followed\n0,a,b\n",
        "year,buyer,seller\n2020,a,b\n",
        "a,likes,b\n",
    ],
)
def test_the_ends_are_found(tmp_path, edges):
    graph, _ = read(tmp_path, edges, "id\na\nb\n", directed=True)
    assert edges_of(graph) == {("a", "b"): 1}


def test_unclear_ends_are_asked_for(tmp_path):
    edges = "year,buyer,seller\n2020,a,b\n"
    with pytest.raises(InputError, match="`source` and `target`"):
        read(tmp_path, edges)
    graph, _ = read(tmp_path, edges, source="seller", target="buyer", directed=True)
    assert edges_of(graph) == {("b", "a"): 1}


def test_one_named_end_implies_the_other(tmp_path):
    graph, _ = read(tmp_path, "buyer,seller\na,b\n", source="seller", directed=True)
    assert edges_of(graph) == {("b", "a"): 1}


@pytest.mark.parametrize("size", [3, 4, 8])
def test_an_adjacency_matrix_is_not_read_as_edges(tmp_path, size):
    matrix = np.eye(size, k=1, dtype=int) + np.eye(size, k=-1, dtype=int)
    graph, _ = read(tmp_path, "\n".join(",".join(map(str, row)) for row in matrix))
    assert (graph.adjacency.toarray() == matrix).all()


def test_an_edge_with_an_empty_end_is_skipped_and_counted(tmp_path):
    graph, said = read(tmp_path, PATH + "d,\n")
    assert graph.num_edges == 3
    assert "with an empty source or target, such as row 5" in said


def test_neo4j_node_columns(tmp_path):
    nodes = (
        "key:ID(Person),age:int,:LABEL\na,1,Actor\nb,2,Actor;Director\nc,3,Director\nd,4,Actor\n"
    )
    graph, _ = read(tmp_path, PATH, nodes)
    assert labels_of(graph) == [["Actor"], ["Actor", "Director"], ["Director"], ["Actor"]]
    assert read(tmp_path, PATH, nodes, ignore=["age"])[0].columns.width == 0


def test_names_ignore_case_and_outer_spaces(tmp_path):
    graph, _ = read(tmp_path, PATH, NODES.replace("id,topic", " ID , Topic "), label="TOPIC ")
    assert graph.labels.name == "Topic"


@pytest.mark.parametrize("option", ["label", "id", "split_column", "ignore"])
def test_a_misspelt_name_is_refused_with_the_nearest(tmp_path, option):
    with pytest.raises(InputError, match="Did you mean 'topic'"):
        read(tmp_path, PATH, NODES, **{option: "topci"})


def test_a_column_has_one_role(tmp_path):
    with pytest.raises(InputError, match="`id` and `label` both name 'topic'"):
        read(tmp_path, PATH, NODES, id="topic", label="topic")
    with pytest.raises(InputError, match="`source` and `target` both name"):
        read(tmp_path, PATH, source="source", target="SOURCE")


def test_columns_with_a_role_are_not_features(tmp_path):
    nodes = ",id,topic,split,age,note\n0,a,x,train,1,p\n1,b,y,test,2,q\n2,c,x,val,3,r\n"
    graph, _ = read(tmp_path, PATH, nodes, label="topic", ignore=["note"])
    assert graph.columns.columns == ["age"]


def test_a_missing_file_is_refused_with_the_nearest(tmp_path):
    write(tmp_path, "edges.csv", PATH)
    with pytest.raises(InputError, match=r"There is no file .*Did you mean .*edges.csv"):
        read_graph(tmp_path / "edge.csv")
    with pytest.raises(InputError, match="No data was given"):
        read_graph()
