"""The scores of links, and the rules of thumb that hopstack is compared with."""

import networkx as nx
import numpy as np
import polars as pl
import pytest

from benchmarks.baselines import links
from benchmarks.data.problem import Problem
from benchmarks.data.truth import hits_at_100, scores


def test_lists_are_scored_by_source_and_one_without_a_list_counts_as_zero():
    truth = pl.DataFrame({"id": [1, 1, 1, 1, 2], "target": [5, 6, 7, 8, 5]})
    lists = pl.DataFrame({"id": [1] * 4, "target": [6, 9, 5, 7], "rank": [1, 2, 3, 4]})
    wanted = {"recall@3": 0.5, "ndcg@3": 1.5 / (1.5 + 1 / np.log2(3)), "map@3": 5 / 9}
    assert scores(truth, lists, tuple(wanted)) == pytest.approx(
        {k: v / 2 for k, v in wanted.items()}
    )


def test_a_link_that_ties_with_the_hundredth_other_pair_is_no_hit():
    is_link = pl.Series([True] * 2 + [False] * 200)
    assert hits_at_100(is_link, pl.Series([101, 100, *range(200)])) == 0.5


@pytest.mark.parametrize("name", ["adamic_adar", "resource_allocation"])
def test_shared_neighbours_are_weighed_as_in_networkx(name, tmp_path):
    graph = nx.karate_club_graph()
    pairs = [*nx.non_edges(graph)]
    for file, rows in (("edges.csv", [*graph.edges]), ("pairs.csv", pairs)):
        pl.DataFrame(rows, ["source", "target"], orient="row").write_csv(tmp_path / file)
    problem = Problem("", {"edges": tmp_path / "edges.csv"}, 0, {"pairs": tmp_path / "pairs.csv"})
    wanted = [score for *_, score in getattr(nx, f"{name}_index")(graph, pairs)]
    assert getattr(links, name)(problem, None)["score"] == pytest.approx(wanted)
