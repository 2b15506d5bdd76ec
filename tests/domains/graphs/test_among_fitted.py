"""Without edges, a row gets the same answer in any company."""

import numpy as np
import pytest
from scipy import sparse

import hopstack
from hopstack import Graph, NodeClassifier, NodeRanker, NodeRegressor

POINTS = np.random.default_rng(0).normal(size=(200, 20))
FITTED = POINTS[:140]


def words(points):
    return sparse.csr_array((points - 0.6).clip(0))


@pytest.mark.parametrize(
    ("model", "form"),
    [
        (NodeClassifier(effort="quick"), np.asarray),
        (NodeClassifier("gcn", settings={"epochs": 5}), words),
        (NodeClassifier("label-propagation"), np.asarray),
        (NodeRegressor(effort="quick"), np.asarray),
    ],
    ids=["auto", "gcn", "propagation", "numbers"],
)
def test_no_answer_depends_on_the_batch(tmp_path, model, form):
    numbers = isinstance(model, NodeRegressor)
    labels = FITTED[:, :3].sum(axis=1) if numbers else 1.0 * (FITTED[:, 0] > 0)
    labels[80:] = np.nan
    model.fit(Graph.from_scipy(None, form(FITTED), labels)).save(tmp_path / "model")
    loaded = hopstack.load(tmp_path / "model")

    def answers(points):
        graph = Graph.from_scipy(None, form(points))
        return loaded.predict(graph) if numbers else loaded.predict_proba(graph)

    together = answers(POINTS)
    assert np.ptp(together[140:], axis=0).min() > 0.01
    for rows in (np.arange(140), np.arange(140, 200), [150], [199, 3, 120, 141]):
        assert answers(POINTS[rows]) == pytest.approx(together[rows], abs=1e-5)


def test_no_score_of_a_ranking_depends_on_the_batch():
    positives = np.flatnonzero(FITTED[:, 0] > 1).astype(str)
    model = NodeRanker(effort="quick").fit(Graph.from_scipy(None, FITTED), positives)

    def ranking(rows):
        ids = [f"new {row}" for row in rows]
        return model.predict_frame(Graph.from_scipy(None, POINTS[rows], ids=ids))

    many, few = ranking(range(140, 200)), ranking(range(150, 155))
    assert few["rank"].sort().to_list() == [1, 2, 3, 4, 5]
    both = few.join(many, on="id")
    np.testing.assert_allclose(both["score"], both["score_right"], atol=1e-4)
    best = [int(each.split()[1]) for each in many.sort("rank")["id"][:10]]
    assert POINTS[best, 0].mean() > 0.5


def test_a_new_row_is_explained_as_it_is_ranked_in_any_batch():
    positives = np.flatnonzero(FITTED[:, 0] > 1).astype(str)
    model = NodeRanker(effort="quick").fit(Graph.from_scipy(None, FITTED), positives)
    for rows in (range(150, 200), range(150, 160)):
        batch = Graph.from_scipy(None, POINTS[rows], ids=[f"new {row}" for row in rows])
        score = model.predict_frame(batch).filter(id="new 150")["score"].item()
        np.testing.assert_allclose(model.explain(batch, "new 150")["score"], score, atol=1e-4)
