"""Without edges, a row gets the same answer in any company."""

import numpy as np
import pytest
from scipy import sparse

import hopstack
from hopstack import Graph, NodeClassifier, NodeRegressor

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
