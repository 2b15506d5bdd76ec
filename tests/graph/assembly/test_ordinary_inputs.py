"""Ordinary inputs are read as they are meant, and stop only where they must."""

import market
import numpy as np
import polars as pl
import pytest

from hopstack import Graph, InputError, NodeClassifier
from hopstack.cli import main
from hopstack.schema.schema import Schema

SIZE = 200
IDS = np.arange(1, SIZE + 1)
RANDOM = np.random.default_rng(0)
NODES = pl.DataFrame({"x": RANDOM.normal(size=SIZE), "y": ["a", "b"] * 100, "id": IDS})
PARENTS = RANDOM.integers(1, IDS[1:].clip(max=30))
PAIRS = pl.DataFrame(RANDOM.integers(1, SIZE + 1, (600, 2)), schema=["source", "target"])
BACK = PAIRS[:100].select(source="target", target="source")
BOUGHT = pl.DataFrame({"user_id": PAIRS["source"], "item_id": PAIRS["target"] % 40 + 1})


def read(edges, nodes=NODES, **options):
    return Graph.from_frames(edges, nodes, label="y", **options)


@pytest.mark.parametrize("order", [1, -1])
def test_a_hierarchy_is_one_node_type(order):
    edges = pl.DataFrame({"term": IDS[1:], "broader": PARENTS})
    graph = read(edges.select(edges.columns[::order]))
    assert (graph.num_edges, len(graph.sizes)) == (SIZE - 1, 1)


@pytest.mark.parametrize(
    "above", ["supervisor_id", "reports_to", "invited_by", "mentor", "advisor"]
)
def test_a_part_played_is_one_node_type_even_with_a_root_that_loops(above):
    assert len(read(pl.DataFrame({"employee": IDS, above: [1, *PARENTS]})).sizes) == 1


@pytest.mark.parametrize("thing", ["plan", "report_id", "invite_id", "advisory"])
@pytest.mark.parametrize("absent", [0, 8])
def test_users_with_one_thing_each_are_not_merged_with_the_things(thing, absent):
    """No row loops. With every user the things cycle, and without the first they are a forest."""
    things = np.where(IDS % 10 == 0, 1, IDS % 10 + 1)
    with pytest.raises(InputError, match="may be two node types"):
        read(pl.DataFrame({"user": IDS, thing: things})[absent:])


def test_id_says_which_end_is_predicted_wherever_its_column_is():
    graph = read(BOUGHT, NODES.rename({"id": "user_id"}), id="user_id")
    assert [*graph.sizes.values()] == [SIZE, 40]


@pytest.mark.parametrize(
    ("edges", "nodes"),
    [
        (BOUGHT, NODES),
        (PAIRS, NODES.with_columns(v=pl.format("[{} 0.2 0.1 ... 0.3 0.4 0.5]", "id"))),
    ],
)
def test_a_refused_guess_names_the_schema_of_a_model(edges, nodes):
    with pytest.raises(InputError, match=r"schema=model\.schema_"):
        read(edges, nodes)


@pytest.mark.parametrize("name", ["rank", "salesRank", "risk_score"])
def test_a_measure_beside_the_first_nodes_is_no_id(name):
    labels = NODES[:80].select("id", "y", pl.Series(name, IDS[::-2][:80]))
    graph = read(PAIRS, NODES.drop("y"), labels=labels)
    assert graph.ids.filter(graph.labels.known).to_list() == [*map(str, IDS[:80])]


def test_a_key_may_point_to_a_lookup_table_without_an_id():
    geo = pl.DataFrame({"lat": np.linspace(0, 1, 20), "zip": 10_000 + 37 * np.arange(20)})
    tables = {"customers": NODES.with_columns(zip=geo["zip"].gather(IDS % 20)), "geo": geo}
    graph = read(None, "customers", database=tables, key="customers.zip=geo.zip")
    (edges,), places = graph.relations, graph.dataset.node_types["geo"]
    assert places.ids.gather(edges.ends).cast(int).to_list() == tables["customers"]["zip"].to_list()
    assert places.columns.columns == ["lat"]


@pytest.mark.parametrize(
    ("edges", "options"),
    [
        (PAIRS.with_columns(weight=np.arange(600) % 5 - 1.5), {}),
        (pl.concat([PAIRS, BACK]).with_columns(fee=np.arange(700) % 7), {"edge_features": True}),
        ({"calls": PAIRS, "texts": BACK}, {}),
    ],
)
def test_a_round_trip_through_pyg_gives_the_same_graph(edges, options):
    graph = read(edges, **options)
    assert graph.to_pyg().validate()
    back = Graph.from_pyg(graph.to_pyg())
    assert not (back.adjacency != graph.adjacency).nnz
    before, after = ([(e.name, len(e), e.negative) for e in g.relations] for g in (graph, back))
    assert after == before
    old = back.read_by(Schema(rules=[]))
    assert [(len(e), e.negative) for e in old.relations] == [(2 * n, False) for _, n, _ in before]


def test_edges_that_were_changed_in_pyg_are_all_kept():
    data = read({"calls": PAIRS, "texts": BACK}).to_pyg()
    data["texts"].edge_index = data["texts"].edge_index[:, :150]
    assert len(Graph.from_pyg(data).dataset.edge_types["texts"]) == 150


def test_a_named_model_stops_where_every_weight_is_negative():
    graph = read(PAIRS.with_columns(weight=np.log(np.linspace(0.1, 1, 600))))
    with pytest.raises(InputError, match="All the edges have negative weights"):
        NodeClassifier("gcn").fit(graph)


def test_a_model_scores_dated_labels_by_its_own_horizon():
    frames = market.tables()
    graph, bare = (market.read(frames, market.as_database, **o) for o in ({}, {"horizon": None}))
    model = NodeClassifier(effort="quick").fit(graph)
    np.testing.assert_array_equal(model.predict_proba(bare), model.predict_proba(graph))
    with pytest.raises(InputError, match="needs `horizon`"):
        model.predict_proba(bare.changed())


@pytest.mark.parametrize("command", ["fit --out out", "evaluate", "tune --out out"])
def test_learning_from_dated_labels_still_needs_a_horizon(tmp_path, monkeypatch, capsys, command):
    monkeypatch.chdir(tmp_path)
    NODES.with_columns(date=pl.date(2023, pl.col("id") % 12 + 1, 1)).write_csv("nodes.csv")
    with pytest.raises(SystemExit):
        main(f"{command} --nodes nodes.csv --label y --time date --model auto".split())
    assert "needs --horizon" in " ".join(capsys.readouterr().err.split())
