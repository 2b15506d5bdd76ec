import gzip

import networkx as nx
import pytest
from reading import content_of, edges_of, labels_of, read, write

from hopstack.io import read_graph
from hopstack.runtime.messages import InputError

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
        {("1", "2"): 2},
        ["0", "1", None],
        {"label": ["Zoë", None, None]},
    )
    assert "as directed" in said
    assert graph.adjacency.nnz == 1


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
        ("a,b\n", "`edges`"),
    ],
)
def test_a_broken_file_is_refused(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read_graph(graph=write(tmp_path, "g", content))


def test_graphml_as_yed_writes_it(tmp_path):
    keys = '<key id="g" for="node" yfiles.type="nodegraphics"/><key id="w" attr.name="weight"/>'
    drawn = '<y:Node><y:Geometry x="1" y="2"/><y:NodeLabel>{}<y:Model/></y:NodeLabel></y:Node>'
    a, b = (f'<data key="g">{drawn.format(name)}</data>' for name in ("Ann", "Bo"))
    inner = (
        f'<graph edgedefault="directed"><data key="w">9</data><node id="n0::n0">{b}</node></graph>'
    )
    nodes = f'<node id="n0">{a}<port name="p"><data key="w">8</data></port>{inner}</node>'
    edge = '<edge source="n0" target="n0::n0"><data key="w">2</data></edge>'
    path = write(tmp_path, "g", graphml(f"{keys}<graph>{nodes}{edge}</graph>"))
    graph = read_graph(graph=path, id="label", directed=True)
    assert (edges_of(graph), graph.columns.width) == ({("Ann", "Bo"): 2, ("Bo", "Ann"): 2}, 0)


def test_gexf_with_mixed_directions_and_values_that_change(tmp_path):
    values = '<attvalue for="0" value="new" start="10"/><attvalue for="0" value="old" start="9"/>'
    content = f"""<gexf><graph defaultedgetype="directed"><attributes class="node">
        <attribute id="0" title="team" type="string"><default>any</default></attribute></attributes>
        <nodes><node id="a"><attvalues>{values}</attvalues><nodes><node id="b"/></nodes></node>
        <node id="c"/></nodes><edges><edge source="a" target="b" weight="3"/>
        <edge source="b" target="c" type="mutual"/></edges></graph></gexf>"""
    graph, said = read(tmp_path, graph=write(tmp_path, "g", content), label="team", directed=True)
    assert edges_of(graph) == {("a", "b"): 3, ("b", "c"): 1, ("c", "b"): 1}
    assert labels_of(graph) == ["new", "any", "any"]
    assert "latest value" in said


def test_a_pajek_project(tmp_path):
    content = """*Network n\n*Vertices 4\n1 "Ann Li" 0.1 0.2 box ic Red\n*Arcs :1 "r"\n1 2 0.5 c Red
        *Edgeslist\n2 3 4\n*Partition team.clu\n*Vertices 4\n1\n2\n1\n2\n"""
    graph = read_graph(graph=write(tmp_path, "g", content), label="team", directed=True)
    both_ways = dict.fromkeys([("2", "3"), ("2", "4"), ("3", "2"), ("4", "2")], 1)
    assert content_of(graph)[1:] == (
        {("1", "2"): 0.5} | both_ways,
        list("1212"),
        {"label": ["Ann Li", None, None, None]},
    )


def test_d3_gives_ends_by_position(tmp_path):
    content = '{"nodes": [{"name": "1"}, {"name": "0"}], "links": [{"source": 0, "target": 1}]'
    path = write(tmp_path, "g", content + ', "directed": true}')
    assert list(edges_of(read_graph(graph=path, directed=True))) == [("1", "0")]


def test_names_that_are_numbers_beat_the_file_s_own_count_unless_ignored(tmp_path):
    given = nx.Graph([(2, 0)])
    given.add_node(1)
    nx.write_gml(given, path := tmp_path / "g.gml")
    graph, said = read(tmp_path, nodes="id,label\n0,x\n1,y\n2,x\n", graph=path, label="label")
    assert labels_of(graph) == list("xyx")
    assert (list(edges_of(graph)), graph.schema.named_by) == ([("0", "2")], "label")
    assert "`ignore='label'`" in said
    graph, _ = read(tmp_path, nodes="id\n0\n1\n2\n", graph=path, ignore="label")
    assert list(edges_of(graph)) == [("0", "1")]


def test_a_type_keeps_a_column_that_looks_like_gephi_s_drawing(tmp_path):
    given = nx.Graph()
    given.add_node("a", r=1, g=2, b=3, x=4.0, y=5.0, size=6.0)
    nx.write_graphml(given, path := tmp_path / "g.graphml")
    assert read_graph(graph=path, type="x=number").columns.columns == ["x"]
