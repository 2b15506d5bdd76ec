"""A mark for a missing end is no node, unless the other ids are spelt like it."""

import pytest
from reading import read


@pytest.mark.parametrize("mark", ["NA", "NULL", "\\N", "NaN", "None"])
def test_edges_to_a_mark_are_skipped(tmp_path, mark):
    graph, said = read(tmp_path, f"source,target\nu1,u2\nu2,u3\nu3,u4\nu1,{mark}\nu4,{mark}\n")
    assert graph.ids.to_list() == ["u1", "u2", "u3", "u4"]
    assert "Skipped 2 rows" in said


def test_namibia_is_a_node_among_countries(tmp_path):
    assert "NA" in read(tmp_path, "source,target\nZA,NA\nNA,AO\nAO,ZM\n")[0].ids


def test_a_mark_that_the_nodes_list_is_a_node(tmp_path):
    nodes = "id,x\nu1,1\nu2,5\nNULL,2\n"
    graph, _ = read(tmp_path, "source,target\nu1,u2\nu2,NULL\n", nodes, label=False)
    assert graph.adjacency.nnz == 4
