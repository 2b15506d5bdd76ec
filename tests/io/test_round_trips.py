"""Random graphs, written by other libraries in each format that we share, come back the same."""

import json
from collections.abc import Callable
from typing import NamedTuple

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
from reading import edges_of, labels_of
from scipy import sparse

from hopstack import read_graph

WORDS = ["007", "7", "7.5", "-3", "zoë", "犬", "Ann", "ann", "a&b", "<i>", "x_1", "o'neil", "1e3"]
IDS = {
    "phrases": [*WORDS, "New York", "Li, Bo", "a;b", "[x]", "C# dev", "50%"],
    "words": WORDS,
    "ASCII": [word for word in WORDS if word.isascii()],
    "numbers": list(range(30)),
}


class Way(NamedTuple):
    """A writer, and what its format can hold."""

    suffix: str
    write: Callable
    ids: str = "phrases"
    weights: bool = True
    attributes: bool = False
    lone_nodes: bool = True
    # Whether the file says that an edge has no direction, or lists it both ways.
    undirected: bool = True


def random_graph(seed, way, directed):
    random = np.random.default_rng(seed)
    pool = IDS[way.ids]
    size = random.integers(8, 12)
    ids = pool[:size] if way.ids == "numbers" else random.permutation(pool)[:size].tolist()
    graph = nx.DiGraph() if directed else nx.Graph()
    for place, node in enumerate(ids):
        values = {"team": "xyz"[place % 3], "score": round(random.normal(), 3)}
        graph.add_node(node, **{name: v for name, v in values.items() if random.random() < 0.8})
    linked = random.permutation(size)[2:]
    for a, b in (random.choice(linked, 2, replace=False) for _ in range(2 * size)):
        weight = float(random.choice([0.5, 1, 2.25, 1e-5, 300]))
        graph.add_edge(ids[a], ids[b], **({"weight": weight} if way.weights else {}))
    return graph


def as_json(convert):
    return lambda graph, path: path.write_text(json.dumps(convert(graph)))


def by_igraph(method, id="name", **options):
    def write(graph, path):
        copy = igraph.Graph.from_networkx(graph, vertex_attr_hashable=id)
        copy.vs["team"] = [team or "" for team in copy.vs["team"]]
        getattr(copy, method)(str(path), **options)

    return write


def by_pandas(method, **options):
    return lambda graph, path: getattr(nx.to_pandas_edgelist(graph), method)(path, **options)


def as_matrix(save):
    return lambda graph, path: save(path, nx.to_scipy_sparse_array(graph))


def as_named_matrix(method, **options):
    return lambda graph, path: getattr(nx.to_pandas_adjacency(graph), method)(path, **options)


def as_pajek(graph, path):
    """networkx writes only attributes that are text."""
    copy = graph.copy()
    for values in copy.nodes.values():
        values.update((name, str(value)) for name, value in values.items())
    nx.write_pajek(copy, path)


PAIRS = {"lone_nodes": False, "undirected": False}
WAYS = {
    "networkx GraphML": Way(".graphml", nx.write_graphml, attributes=True),
    "networkx GEXF": Way(".gexf", nx.write_gexf, attributes=True),
    "networkx GML": Way(".gml", nx.write_gml, attributes=True),
    "networkx Pajek": Way(".net", as_pajek, attributes=True),
    "networkx node-link": Way(".json", as_json(nx.node_link_data), attributes=True),
    "networkx adjacency JSON": Way(".json", as_json(nx.adjacency_data), attributes=True),
    "networkx Cytoscape JSON": Way(".cyjs", as_json(nx.cytoscape_data), attributes=True),
    "networkx adjacency list": Way(".txt", nx.write_adjlist, "words", False, undirected=False),
    "networkx edge list": Way(".txt", nx.write_edgelist, "words", **PAIRS),
    "networkx weighted list": Way(".txt", nx.write_weighted_edgelist, "words", **PAIRS),
    "igraph GraphML": Way(".graphml", by_igraph("write_graphml"), attributes=True),
    "igraph GML": Way(".gml", by_igraph("write_gml"), attributes=True),
    "igraph Pajek": Way(".net", by_igraph("write_pajek")),
    "igraph NCOL": Way(".ncol", by_igraph("write_ncol"), "ASCII", **PAIRS),
    "igraph edge list": Way(".txt", by_igraph("write_edgelist"), "numbers", False, **PAIRS),
    "igraph matrix": Way(".txt", by_igraph("write_adjacency"), "numbers", False),
    "pandas CSV": Way(".csv", by_pandas("to_csv"), **PAIRS),
    "pandas TSV": Way(".tsv.gz", by_pandas("to_csv", sep="\t", index=False), **PAIRS),
    "pandas Parquet": Way(".parquet", by_pandas("to_parquet"), **PAIRS),
    "pandas xlsx": Way(".xlsx", by_pandas("to_excel"), **PAIRS),
    "pandas matrix": Way(".csv", as_named_matrix("to_csv")),
    "pandas matrix without rows' names": Way(".csv", as_named_matrix("to_csv", index=False)),
    "pandas matrix in a sheet": Way(".xlsx", as_named_matrix("to_excel")),
    "SciPy npz": Way(".npz", as_matrix(sparse.save_npz), "numbers"),
    "SciPy Matrix Market": Way(".mtx", as_matrix(scipy.io.mmwrite), "numbers"),
    "SciPy MATLAB": Way(".mat", as_matrix(lambda p, m: scipy.io.savemat(p, {"A": m})), "numbers"),
    "NumPy npy": Way(".npy", as_matrix(lambda p, m: np.save(p, m.toarray())), "numbers"),
    "NumPy text": Way(".txt", as_matrix(lambda p, m: np.savetxt(p, m.toarray())), "numbers"),
}


def check_round_trip(folder, way, seed, directed):
    given = random_graph(seed, way, directed)
    path, nodes = folder / f"graph{way.suffix}", folder / "nodes.csv"
    way.write(given, path)
    teams = {str(node): team for node, team in given.nodes(data="team")}
    # Of a file that lists its nodes, the table need only have the labelled ones.
    listed = {id: team for id, team in teams.items() if team or not way.lone_nodes}
    table = pd.DataFrame({"id": list(listed), "kind": list(listed.values())})
    table.sample(frac=1, random_state=seed).to_csv(nodes, index=False)
    if way.ids == "numbers" and way.lone_nodes:  # Only all the ids show whether they start at 0.
        pd.DataFrame({"id": list(teams), "kind": list(teams.values())}).to_csv(nodes, index=False)

    keeping = directed or (way.undirected and seed % 2 == 0)
    graph = read_graph(path, nodes, label="kind", directed=keeping)
    links = given.to_directed() if keeping else given
    order = tuple if keeping else sorted
    expected = {
        tuple(order([str(a), str(b)])): weight for a, b, weight in links.edges.data("weight", 1)
    }
    assert edges_of(graph) == pytest.approx(expected)
    assert dict(zip(graph.ids, labels_of(graph), strict=True)) == teams
    if way.attributes:
        assert dict(zip(graph.ids, graph.columns["team"], strict=True)) == teams
        scores = {str(node): score for node, score in given.nodes(data="score")}
        assert dict(zip(graph.ids, graph.columns["score"], strict=True)) == scores


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("name", WAYS)
def test_a_random_graph_comes_back(tmp_path, name, directed):
    check_round_trip(tmp_path, WAYS[name], list(WAYS).index(name) + 101 * directed, directed)


@pytest.mark.parametrize("ids", [range(9, -1, -1), range(0, 20, 2), [5, 1, 9, 4, 0, 2, 8, 7, 3, 6]])
@pytest.mark.parametrize("name", [None, "who"])
def test_the_index_of_a_pandas_frame_comes_back_from_parquet(tmp_path, ids, name):
    frame = pd.DataFrame({"team": list("xxxxxyyyyy")}, index=pd.Index(ids, name=name))
    frame.to_parquet(tmp_path / "nodes.parquet")
    pd.DataFrame({"source": ids[:-1], "target": ids[1:]}).to_parquet(tmp_path / "edges.parquet")
    graph = read_graph(tmp_path / "edges.parquet", tmp_path / "nodes.parquet", label="team")
    assert graph.origin.typed(graph.ids).to_list() == list(ids)
    assert labels_of(graph) == list("xxxxxyyyyy")
    assert graph.columns.width == 0
