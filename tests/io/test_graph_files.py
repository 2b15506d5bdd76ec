import gzip

import networkx as nx
import pytest
from reading import content_of, edges_of, labels_of, read, write

from hopstack.io import read_graph
from hopstack.messages import InputError

GML = """Creator "a graph [ in a title"
graph [ directed 1
  node [ id 1 label "Zoë" value 0 graphics [ x 1.0 ] ] node [ id 2 value 1 ] node [ id 9 ]
  edge [ source 1 target 2 ] edge [ source 1 target 2 ] ]"""


def graphml(body):
    return f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{body}</graphml>'


@pytest.mark.parametrize("writer", [nx.write_graphml, nx.write_gexf, nx.write_gml])
@pytest.mark.parametrize("packed", [False, True])
def test_each_format_gives_the_same_graph(tmp_path, writer, packed):
    given = nx.Graph()
    given.add_nodes_from([("007", {"topic": 3, "size": 1.5}), ("7", {"size": 2.0}), "al"])
    given.add_edge("007", "7", weight=2.5)
    given.add_edge("7", "al")
    path = tmp_path / "graph"
    writer(given, path)
    if packed:
        path = write(tmp_path, "graph.gz", gzip.compress(path.read_bytes()))
    ids, edges, labels, columns = content_of(read_graph(graph=path, label="topic"))
    # GML numbers its nodes, and keeps their names in `label`.
    names = dict(zip(ids, columns.get("label", ids), strict=True))
    assert list(names.values()) == ["007", "7", "al"]
    assert {(names[a], names[b]): w for (a, b), w in edges.items()} == {
        ("007", "7"): 2.5,
        ("7", "al"): 1,
    }
    assert labels == ["3", None, None]
    assert columns["size"] == [1.5, 2, None]


def test_gml_with_repeated_edges_and_directions(tmp_path):
    path = write(tmp_path, "g.gml", GML)
    graph, said = read(tmp_path, graph=path, label="value")
    assert content_of(graph) == (
        ["1", "2", "9"],
        {("1", "2"): 1},
        ["0", "1", None],
        {"label": ["Zoë", None, None]},
    )
    assert "Pass --directed" in said
    assert read_graph(graph=path, directed=True).adjacency.nnz == 1


def test_an_undirected_file_goes_both_ways_even_if_directed_is_asked_for(tmp_path):
    path = write(tmp_path, "g.gml", GML.replace("directed 1", ""))
    assert set(edges_of(read_graph(graph=path, directed=True))) == {("1", "2"), ("2", "1")}


def test_a_node_table_beside_a_graph_file(tmp_path):
    path = write(tmp_path, "g.gml", GML)
    graph, _ = read(tmp_path, nodes="id,topic\n2,x\n1,y\n", graph=path, label="topic")
    assert labels_of(graph)[:2] == ["x", "y"]
    assert graph.ids.to_list() == ["2", "1", "9"]
    assert graph.columns["value"].to_list() == [1, 0, None]
    graph, _ = read(tmp_path, nodes="id,size\n2,5\n1,6\n", graph=path, label="value")
    assert (labels_of(graph), graph.columns["size"].to_list()) == (["0", "1", None], [6, 5, None])


def test_graphml_defaults(tmp_path):
    key = '<key id="k" for="node" attr.name="size" attr.type="int"><default>4</default></key>'
    nodes = '<node id="a"/><node id="b"><data key="k">5</data></node>'
    path = write(tmp_path, "g.graphml", graphml(f"{key}<graph>{nodes}</graph>"))
    assert read_graph(graph=path, label=False).columns["size"].to_list() == [4, 5]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (graphml('<graph><node id="a"/>\n<node id="a"/></graph>'), "Line 2 .* 'a' of line 1"),
        (graphml("<graph/><graph/>"), "second graph"),
        (graphml('<graph><edge source="a"/></graph>'), "without a source or a target"),
        (graphml("<graph>"), "as XML"),
        ("<html/>", "not GraphML or GEXF"),
        ("graph [ node [ id 1 ] edge [ source 1 target 2 ] ]", "undefined target 2"),
        ("a,b\n", "--edges"),
    ],
)
def test_a_broken_file_is_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_graph(graph=write(tmp_path, "g", content))
