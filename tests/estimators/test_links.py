"""`LinkPredictor`, on each kind of graph that Python has."""

import pickle

import library
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from library import on_own_shelf
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import hopstack
from hopstack import Graph, InputError, LinkPredictor


def quick(**options):
    return LinkPredictor(effort="quick", **options)


def numbered(table):
    return table.with_columns(pl.all().str.slice(1).cast(int))


@pytest.fixture(scope="module")
def graph():
    return Graph.from_frames(library.likes(), library.books(), task="links")


@pytest.fixture(scope="module")
def model(graph):
    return quick(top=3).fit(graph)


def test_a_saved_or_pickled_model_gives_the_same_lists(model, graph, tmp_path):
    lists = model.predict_frame(graph)
    assert lists.shape == (3 * library.READERS, 4)
    assert on_own_shelf(lists) > 0.9
    assert model.predict_frame(graph, top=5).filter(pl.col("rank") <= 3).equals(lists)
    model.save(tmp_path / "model.safetensors")
    loaded = hopstack.load(tmp_path / "model.safetensors")
    assert (loaded.get_params(), loaded.estimate_) == (model.get_params(), model.estimate_)
    for copy in (loaded, pickle.loads(pickle.dumps(model)), clone(model).fit(graph)):
        assert copy.predict_frame(graph).equals(lists)
    assert b"r17" not in (tmp_path / "model.safetensors").read_bytes()


def test_a_list_longer_than_the_catalogue_has_every_unknown_target(model, graph):
    lists = model.predict_frame(graph, top=10**9)
    assert len(lists) == library.READERS * library.BOOKS - len(library.likes())


def test_pairs_may_come_in_any_form(model, graph, tmp_path):
    pairs = [("r7", "b95"), ("r7", "b2"), ("r7", "b404")]
    frame = pl.DataFrame(pairs, ["who", "what"], orient="row")
    scores = model.score_pairs(graph, pairs)["score"].to_list()
    assert scores[0] > scores[1]
    assert scores[2] is None
    frame.write_parquet(tmp_path / "pairs.parquet")
    for given in (np.array(pairs), frame, frame["what", "who"], tmp_path / "pairs.parquet"):
        assert model.score_pairs(graph, given)["score"].to_list() == scores
    assert model.score_pairs(graph, pairs[1:2])["score"].to_list() == scores[1:2]
    assert model.score_pairs(graph, []).shape == (0, 3)
    model.write_predictions(graph, tmp_path / "scores.csv", pairs=frame)
    assert pl.read_csv(tmp_path / "scores.csv")["score"].to_list() == pytest.approx(scores)
    with pytest.raises(InputError, match="a source and a target"):
        model.score_pairs(graph, np.array(pairs).T)


def test_pandas_comes_back_with_each_ends_own_type_of_id():
    likes = library.likes().with_columns(pl.col("reader").str.slice(1).cast(int))
    graph = Graph.from_frames(pd.DataFrame(likes.to_dict(as_series=False)), task="links")
    lists = quick().fit(graph).predict_frame(graph, top=2)
    assert isinstance(lists, pd.DataFrame)
    assert (lists["id"].dtype.kind, type(lists["target"][0])) == ("i", str)


def test_people_and_things_with_the_same_numbers_are_two_node_types():
    likes = numbered(library.likes()).select(item="book", user="reader", stars=3)
    graph = Graph.from_frames(likes, task="links")
    lists = quick().fit(graph).predict_frame(graph, top=2)
    assert set(lists["id"]) == set(range(library.READERS))
    assert lists["target"].dtype == pl.Int64
    assert lists.join(likes, left_on=["id", "target"], right_on=["user", "item"]).is_empty()


def test_a_random_graph_is_estimated_at_chance():
    estimate = quick(top=20).fit(nx.gnm_random_graph(400, 4000, seed=1)).estimate_
    assert estimate["low"] < 20 / 380 < estimate["high"]
    assert estimate["pairs"]["roc_auc"] == pytest.approx(0.5, abs=0.07)


def test_a_direction_is_kept():
    """Each node points to the next five, so a missing link is never backwards."""
    edges = [(k, (k + step) % 80) for k in range(80) for step in range(1, 6) if step != 3 or k % 8]
    graph = nx.DiGraph(edges)
    model = quick(top=1).fit(graph)
    forwards, backwards = model.score_pairs(graph, [(8, 11), (11, 8)])["score"]
    assert forwards > backwards
    with pytest.raises(InputError, match="directed"):
        model.predict_frame(Graph.from_scipy(nx.to_scipy_sparse_array(graph)))


def test_graphs_of_pyg_and_their_labels_are_no_evidence():
    torch, pyg = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.data")
    friends, likes = (
        torch.tensor(numbered(t).to_numpy().T) for t in (library.friends(), library.likes())
    )
    shelves = torch.arange(library.READERS) % library.SHELVES
    plain = pyg.Data(edge_index=friends, x=torch.eye(library.SHELVES)[shelves])
    lists = quick(top=2).fit(plain).predict_frame(plain)
    assert on_own_shelf(lists) > 0.95
    plain.y = shelves
    assert quick(top=2).fit(plain).predict_frame(plain).equals(lists)

    both = pyg.HeteroData()
    both["book"].num_nodes, both["reader"].num_nodes = library.BOOKS, library.READERS
    both["reader", "knows", "reader"].edge_index = friends
    both["reader", "likes", "book"].edge_index = likes
    both["book", "rev_likes", "reader"].edge_index = likes.flip(0)
    model = quick(top=2, relation="likes").fit(both)
    lists = model.predict_frame(both)
    assert lists["id"].max() == library.READERS - 1
    assert lists["target"].max() < library.BOOKS
    assert on_own_shelf(lists) > 0.9
    assert model.estimate_["value"] < 0.9


def test_one_of_several_edge_types_has_to_be_named():
    typed = library.friends().with_columns(how=pl.format("type {}", pl.int_range(pl.len()) % 2))
    graph = Graph.from_frames(typed, edge_type="how", task="links")
    with pytest.raises(InputError, match="`relation`: 'type 0' or 'type 1'"):
        quick().fit(graph)
    model = quick(relation="type 1").fit(graph)
    source, target, _ = typed.row(1)
    assert model.explain(graph, target, source)["known"] == 1


def test_messages_among_one_type_go_one_way_and_only_the_active_are_asked_about():
    loans = library.loans().with_columns(pl.col("book").str.replace("b", "r"))
    log = loans.rename({"reader": "sender", "book": "recipient"})
    options = {"id": "sender", "target": "recipient", "time": "date", "horizon": "28d"}
    graph = Graph.from_frames(events=log, active="3d", task="links", **options)
    lists = quick(top=2).fit(graph).predict_frame(graph)
    assert set(lists["id"]) == set(
        log.filter(pl.col("date") > log["date"].max() - pl.duration(days=3))["sender"]
    )
    assert (lists["id"] != lists["target"]).all()
    assert lists["target"].str.slice(1).cast(int).max() < library.BOOKS


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"model": "krylov"}, "cannot predict links"),
        ({"top": 0}, "whole number"),
        ({"top": 2.5}, "whole number"),
        ({"effort": "fast"}, "quick"),
    ],
)
def test_a_bad_argument_is_refused(graph, options, words):
    with pytest.raises(InputError, match=words):
        LinkPredictor(**options).fit(graph)


def test_other_data_is_refused(model, graph):
    with pytest.raises(NotFittedError):
        LinkPredictor().predict_frame(graph)
    with pytest.raises(InputError, match="in a Graph"):
        quick().fit(library.likes())
    with pytest.raises(InputError, match="look like two"):
        quick().fit(Graph.from_frames(library.likes()))
    with pytest.raises(InputError, match="whole number"):
        model.predict_frame(graph, reasons=-1)
    with pytest.raises(InputError, match="another kind"):
        model.predict_frame(Graph.from_scipy(np.eye(30, k=1)))
