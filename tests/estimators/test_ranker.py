from functools import cache

import generated
import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from hopstack import Graph, InputError, NodeRanker, load

KNOWN = np.arange(0, 60, 3)


@cache
def trees():
    adjacency, features, truth = generated.communities(180)
    return Graph.from_scipy(adjacency, features), truth == "ash"


@pytest.mark.parametrize("name", ["auto", "gcn", "label-propagation"])
def test_it_finds_the_unlisted_cases_and_survives_saving(name, tmp_path):
    graph, is_case = trees()
    model = NodeRanker(name, settings={"epochs": 25} if name == "gcn" else None, effort="quick")
    table = model.fit(graph, KNOWN).predict_frame(graph)
    assert table.columns == ["id", "score", "rank", "given"]
    assert table["rank"].is_null().arg_true().to_list() == KNOWN.tolist()
    assert table["given"].is_not_null().arg_true().to_list() == KNOWN.tolist()
    assert sorted(table["rank"].drop_nulls()) == list(range(1, 161))
    assert is_case[(table["rank"] <= 30).arg_true()].mean() > 0.8
    assert model.estimate_["value"] > model.estimate_["degree_only"]
    model.save(tmp_path / "model")
    assert load(tmp_path / "model").predict_frame(graph).equals(table)


def test_its_scores_are_scikit_learns_on_the_rows_that_it_ranked():
    graph, is_case = trees()
    others, hidden = np.setdiff1d(np.arange(180), KNOWN), np.arange(60, 120, 3)
    for metric, measure in {"pr-auc": average_precision_score, "roc-auc": roc_auc_score}.items():
        model = NodeRanker(metric=metric, cross_validate=False).fit(graph, KNOWN)
        expected = measure(np.isin(others, hidden), model.predict(graph)[others])
        assert model.score(graph, hidden) == pytest.approx(expected, abs=1e-3)
    with pytest.raises(InputError, match="was trained on some of these"):
        model.score(graph, is_case)


def test_cases_drawn_by_chance_are_estimated_at_chance():
    cases = np.random.default_rng(0).random(180) < 0.25
    estimate = NodeRanker(metric="roc-auc").fit(trees()[0], cases).estimate_
    assert estimate["low"] < 0.55
    assert estimate["high"] > 0.45


@pytest.mark.parametrize(
    ("cases", "cause"), [([4], "too few"), (["x"], "No id"), (np.ones(180, bool), "none to rank")]
)
def test_cases_that_cannot_rank_are_refused(cases, cause):
    with pytest.raises(InputError, match=cause):
        NodeRanker().fit(trees()[0], cases)


def test_labels_of_another_question_are_not_taken_for_cases():
    adjacency, features, truth = generated.communities(180)
    graph = Graph.from_scipy(adjacency, features, truth)
    table = NodeRanker("label-propagation").fit(graph, KNOWN).predict_frame(graph)
    assert table["given"].is_not_null().arg_true().to_list() == KNOWN.tolist()
