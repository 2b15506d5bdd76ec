"""A row's answer owes nothing to its own label, and uses what its links carry."""

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import hopstack
from hopstack import Graph
from hopstack.domains.graphs.node_candidates import node_candidates
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Workspace


def shop(seed, size=200):
    """Each buyer's hidden taste shows only in the prices of their purchases."""
    random = np.random.default_rng(seed)
    taste, buyer = random.normal(size=size), np.arange(5 * size) % size
    buyers = pl.DataFrame({"buyer_id": [f"b{k}" for k in range(size)]})
    price = taste[buyer] + random.normal(size=len(buyer))
    return (
        taste,
        buyers,
        pl.DataFrame({"buyer_id": buyers["buyer_id"].gather(buyer), "price": price}),
    )


def test_a_labelled_number_is_not_spread_back_to_its_own_row():
    taste, buyers, purchases = shop(0)
    tables = {"buyers": buyers.with_columns(spend=taste), "purchases": purchases}
    graph = Graph.from_frames(database=tables, nodes="buyers", label="spend")
    plan = Plan.of(graph, effort="quick")
    blocks, run = plan.encode(graph, Workspace())[1], plan.run(Workspace())
    spreading = [each for each in node_candidates(blocks.union, 1, run) if "propag" in each.name]
    assert spreading
    for candidate in spreading:
        scores = candidate.fit(blocks.union, run).model.scores(blocks.union, np.arange(len(taste)))
        assert np.ptp(scores) < 1e-3  # No two buyers are linked, so there is nothing to spread.


def test_a_ranking_reads_the_columns_of_a_junction(tmp_path):
    taste, buyers, purchases = shop(1, 400)
    goods = pl.DataFrame({"good_id": [f"g{k}" for k in range(7)]})
    purchases = purchases.with_columns(goods["good_id"].gather(np.arange(len(purchases)) % 7))
    listed = (taste > 0.8) & (np.arange(len(taste)) % 2 == 0)
    (path := tmp_path / "known.txt").write_text("\n".join(buyers["buyer_id"].filter(listed)))
    tables = {"buyers": buyers, "goods": goods, "purchases": purchases}
    graph = hopstack.read_graph(database=tables, nodes="buyers", positives=path)
    assert [each.name for each in graph.relations] == ["purchases"]
    scores = hopstack.NodeRanker(effort="quick").fit(graph).predict_frame(graph)["score"].to_numpy()
    assert roc_auc_score(taste[~listed] > 0.8, scores[~listed]) > 0.85
