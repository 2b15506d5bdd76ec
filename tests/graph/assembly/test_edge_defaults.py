"""What is made of repeats, signs, further columns, unlike ends and directions, with no option."""

import networkx as nx
import numpy as np
import polars as pl
import pytest
from reading import edges_of, read, write

from hopstack import Graph, InputError, NodeClassifier, read_graph
from hopstack.graph.collection import GraphCollection
from hopstack.io import chunks
from hopstack.runtime.store import budget
from hopstack.schema.schema import Schema

OLD = Schema(rules=[])
SIZE = 160
SIDE = np.arange(SIZE) % 2
HIDDEN = np.arange(SIZE) >= 60
NODES = pl.DataFrame({"id": range(SIZE), "side": [*map(str, SIDE[:60]), *[None] * 100]})
PAIRS = pl.DataFrame(
    np.random.default_rng(3).integers(SIZE, size=(1500, 2)), schema=["source", "target"]
)
ALIKE = SIDE[PAIRS["source"]] == SIDE[PAIRS["target"]]


def accuracy(model, graph):
    return (model.predict(graph) == SIDE.astype(str))[HIDDEN].mean()


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(chunks, "BYTES_IN_A_CHUNK", 2048)
    monkeypatch.setattr(budget, "_SMALL", 0)


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
def test_repeats_add_up_in_chunks_as_in_memory_but_not_for_an_old_model(
    tmp_path, directed, weighted
):
    rows = (PAIRS % 12).filter(pl.col("source") != pl.col("target"))
    weights = 1 + np.arange(len(rows)) % 3 * weighted
    (rows.with_columns(weight=weights) if weighted else rows).write_csv(path := tmp_path / "e.csv")
    nodes = write(tmp_path, "n.csv", "id\n" + "".join(f"{k}\n" for k in range(12)))
    for schema, merge in ((None, np.add), (OLD, np.maximum)):
        expected = np.zeros((12, 12))
        merge.at(expected, tuple(rows.to_numpy().T), weights)
        expected = expected if directed else np.maximum(expected, expected.T)
        for memory in (None, "1k"):
            graph = read_graph(path, nodes, directed=directed, schema=schema, memory=memory)
            assert (graph.adjacency.toarray() == expected).all()


@pytest.mark.usefixtures("small_chunks")
def test_a_late_mark_for_no_end_is_no_node_in_chunks_either(tmp_path):
    path = write(tmp_path, "e.csv", PAIRS.write_csv() + "3,NULL\n")
    graph = read_graph(path, memory="1k")
    assert graph.origin.in_files
    assert edges_of(graph) == edges_of(read_graph(path)) == edges_of(Graph.from_frames(PAIRS))


@pytest.mark.parametrize("model", ["auto", "label-propagation"])
@pytest.mark.parametrize("other_types", [False, True])
def test_negative_edges_join_no_union(model, other_types):
    nodes = NODES.with_columns(room=pl.int_range(SIZE) // 4) if other_types else NODES
    edges = PAIRS.with_columns(weight=np.where(ALIKE, 1, -1))
    graph = Graph.from_frames(edges, nodes, label="side", link_by=["room"] * other_types)
    assert accuracy(NodeClassifier(model, effort="quick").fit(graph), graph) > 0.95


def test_an_old_model_still_finds_negative_edges_in_the_matrix():
    edges = pl.DataFrame({"source": [0, 1], "target": [1, 2], "weight": [1, -1]})
    assert edges_of(Graph.from_frames(edges)) == {("0", "1"): 1}
    assert edges_of(Graph.from_frames(edges, schema=OLD)) == {("0", "1"): 1, ("1", "2"): 1}


def test_auto_learns_from_an_edge_column_and_a_model_keeps_its_own_reading():
    paid = PAIRS.with_columns(fee=10.0 * SIDE[PAIRS["source"]] + np.arange(len(PAIRS)) % 3)
    nodes = NODES.with_columns(side=pl.Series([*map(str, SIDE[:120]), *[None] * 40]))
    graph, bare = (Graph.from_frames(each, nodes, label="side") for each in (paid, PAIRS))
    answers = NodeClassifier(effort="quick").fit(graph).predict(graph)
    assert (answers == SIDE.astype(str))[120:].mean() > 0.9
    plain = NodeClassifier(effort="quick").fit(bare)
    assert not graph.read_by(plain.schema_).relations
    assert graph.to_pyg().edge_index.shape[1] == graph.adjacency.nnz


def test_columns_that_only_repeat_or_name_their_rows_leave_a_graph_plain(tmp_path):
    graph, said = read(tmp_path, "source,target,Id,kind\na,b,e1,x\nb,c,e2,x\nc,d,e3,x\n")
    assert not graph.relations
    assert "Did not use 'Id' and 'kind'" in said


def ratings(first, second):
    items = np.random.default_rng(0).choice([1, 2, 3, 5, 6, 7, 8, 9, 10], 200)
    return pl.DataFrame({first: 1 + np.arange(200) % 40, second: items})


def test_people_and_things_are_two_types_for_the_fit_and_for_scoring():
    users = pl.DataFrame({"customer_id": range(1, 41), "tier": ["a", "b"] * 20})
    books = pl.DataFrame({"book": range(1, 11), "pages": range(100, 200, 10)})
    edges = ratings("customer", "book")
    graph = Graph.from_frames(edges, [users, books], label="tier")
    assert graph.sizes == {"customer": 40, "book": 10}
    assert graph.other_kinds["book"].columns.columns == ["pages"]
    again = Graph.from_frames(edges[:3], [users, books], schema=graph.schema)
    assert again.sizes == graph.sizes
    assert not Graph.from_frames(edges, users, schema=OLD).other_kinds


def test_two_keys_beside_a_rating_are_the_ends():
    edges = ratings("user_id", "film_id").with_columns(stars=1 + pl.int_range(200) % 5)
    graph = Graph.from_frames(edges, pl.DataFrame({"user_id": range(1, 41)}), label=False)
    assert graph.sizes == {"user": 40, "film_id": 9}
    assert graph.relations[0].columns.columns == ["stars"]


def test_unlike_ends_are_refused_unless_they_avoid_loops():
    with pytest.raises(InputError, match=r"other_kind='plot'.*other_kind='none'"):
        Graph.from_frames(ratings("bee", "plot"))
    calls = ratings("caller", "callee").filter(pl.col("caller") != pl.col("callee"))
    assert Graph.from_frames(calls).num_nodes == 40


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("g.gml", "\n".join(nx.generate_gml(nx.DiGraph([(0, 1), (1, 2)])))),
        ("g.graphml", "\n".join(nx.generate_graphml(nx.DiGraph([(0, 1), (1, 2)])))),
        ("snap.txt", "# Directed graph: g.txt\n0\t1\n1\t2\n"),
        ("gephi.csv", "Source,Target,Type\n0,1,Directed\n1,2,Directed\n"),
    ],
    ids=["gml", "graphml", "snap", "gephi"],
)
def test_a_file_that_calls_itself_directed_is(tmp_path, name, text):
    path = write(tmp_path, name, text)
    graph = read_graph(path, label=False)
    assert (graph.directed, graph.adjacency.nnz) == (True, 2)
    for other in (read_graph(path, label=False, undirected=True), graph.read_by(Schema())):
        assert (other.directed, other.adjacency.nnz) == (False, 4)


def test_a_digraph_is_directed_and_half_a_matrix_is_not(tmp_path):
    assert Graph.from_networkx(nx.DiGraph([(0, 1)])).directed
    np.save(path := tmp_path / "a.npy", np.eye(4, k=1))
    assert not read_graph(path).directed


def test_ends_that_are_each_numbered_from_one_are_asked_about():
    random, rows = np.random.default_rng(1), 1 + np.arange(300)
    advised = pl.DataFrame({"student_id": rows, "advisor_id": random.integers(1, 31, 300)})
    paid = pl.DataFrame(random.integers(1, 200, (500, 2)), ["account_id", "merchant_id"])
    for edges in (advised, paid):
        with pytest.raises(InputError, match="may be two node types"):
            Graph.from_frames(edges)


@pytest.mark.parametrize("first", [None, 1])
def test_a_hierarchy_and_mutual_links_are_of_one_type(first):
    managers = [first, *(2 + np.arange(59) // 15 - (np.arange(59) < 15)).tolist()]
    staff = pl.DataFrame({"employee_id": range(1, 61), "manager_id": managers})
    assert Graph.from_frames(staff).num_nodes == 60
    ring = np.arange(60), (np.arange(60) + 1) % 60
    games = pl.DataFrame({"home_id": np.append(*ring), "away_id": np.append(*ring[::-1])})
    assert Graph.from_frames(games).num_nodes == 60


def test_repeats_add_up_in_a_list_of_graphs():
    import torch
    from torch_geometric.data import Data

    ends = [(0, 1), (0, 1), (1, 2), (2, 1), (2, 3)]
    for graph in (nx.MultiDiGraph(ends), Data(edge_index=torch.tensor(ends).T, num_nodes=4)):
        graphs = GraphCollection.from_graphs([graph, graph], ["a", "b"])
        assert graphs[1].adjacency.toarray().diagonal(1).tolist() == [2, 1, 1]
        earlier = graphs.read_by(OLD)
        assert earlier[1].adjacency.toarray().diagonal(1).tolist() == [1, 1, 1]
        assert earlier.labels is graphs.labels


def test_a_table_of_edges_that_the_fit_had_is_needed():
    both = {"calls": PAIRS[::2], "mails": PAIRS[1::2]}
    model = NodeClassifier(effort="quick").fit(Graph.from_frames(both, NODES, label="side"))
    with pytest.raises(InputError, match="the edges 'mails', which this data lacks"):
        model.predict(Graph.from_frames({"calls": PAIRS}, NODES, label=False))
    empty = Graph.from_frames(both | {"mails": PAIRS[:0]}, NODES, label=False)
    assert len(model.predict(empty)) == SIZE


class TestASecondTableOfNodes:
    """Users and movies are both numbered from 0, and both tables call that column id."""

    def read(self, folder, name, count=4, column="id", **options):
        ratings = "user_id,movie_id\n" + "".join(f"{k},{k % 4}\n" for k in range(9))
        users = write(folder, "users.csv", "id,age\n" + "".join(f"{k},3{k}\n" for k in range(9)))
        rows = "".join(f"{k},{'xz'[k % 2]}\n" for k in range(count))
        nodes = [users, write(folder, name, f"{column},genre\n{rows}")]
        edges = write(folder, "ratings.csv", ratings)
        return read_graph(edges, nodes, other_kind="movie_id", **options)

    def test_is_of_the_type_that_its_file_is_named_after(self, tmp_path):
        dataset = self.read(tmp_path, "movies.csv").dataset
        assert dataset.nodes.columns.columns == ["age"]
        assert dataset.node_types["movie_id"].columns.columns == ["genre"]

    def test_is_read_for_an_earlier_model_as_it_was(self, tmp_path):
        assert self.read(tmp_path, "movies.csv", schema=OLD).columns.columns == ["age", "genre"]

    def test_is_refused_if_it_could_be_of_either_type(self, tmp_path):
        with pytest.raises(InputError, match="describes 'movie_id' or the nodes of"):
            self.read(tmp_path, "films.csv")
        assert self.read(tmp_path, "films.csv", column="movie_id").columns.columns == ["age"]
        assert "genre" in self.read(tmp_path, "films.csv", column="user_id").columns.columns

    def test_is_joined_if_its_ids_are_those_of_the_predicted_nodes(self, tmp_path):
        assert self.read(tmp_path, "tastes.csv", count=9).columns.columns == ["age", "genre"]
