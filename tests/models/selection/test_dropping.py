import threading

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import ThreadpoolController, threadpool_limits

from hopstack import Graph, NodeRegressor
from hopstack.hops import multiply
from hopstack.models.learners import linear
from hopstack.models.selection import model_selection
from hopstack.runtime.parallel import threads
from hopstack.targets.classes import Classes
from hopstack.targets.examples import Examples


@pytest.fixture(scope="module")
def job():
    """The edges are noise, and the labels are a sum of the features."""
    random = np.random.default_rng(0)
    features = random.normal(size=(900, 3))
    edges = sparse.random_array((900, 900), density=0.003, rng=0, format="csr") > 0
    return Graph.from_scipy(edges + edges.T, features), features.sum(axis=1) + random.normal(
        size=900
    )


def test_losers_skip_the_later_folds_and_are_still_reported(job, monkeypatch):
    fitted, fit = [], model_selection._fit
    monkeypatch.setattr(
        model_selection, "_fit", lambda one, *rest: fitted.append(one.name) or fit(one, *rest)
    )
    model = NodeRegressor(random_state=0).fit(*job)
    dropped, scores = model.details_["dropped"], model.details_["candidates"]
    assert dropped
    assert {fitted.count(name) for name in dropped} == {2}
    assert all(scores[name] < scores["linear on features"] for name in dropped)
    assert model.estimate_["value"] == pytest.approx(0.75, abs=0.05)
    assert model.estimate_["graph_only"] < 0.05


def test_threads_change_no_answer(job, monkeypatch):
    found = []
    for count in (1, 3):
        monkeypatch.setattr(threads, "thread_count", lambda count=count: count)
        found.append(NodeRegressor(random_state=0).fit(*job).predict(job[0]))
    np.testing.assert_allclose(*found, atol=1e-4)


def test_an_interrupt_between_two_folds_leaves_no_threads_and_no_limit(job, monkeypatch):
    def interrupt(text, done, total):
        if any(each not in before for each in threading.enumerate()):
            raise KeyboardInterrupt

    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    with threadpool_limits(2, "blas"):
        before, pools = threading.enumerate(), ThreadpoolController().select(user_api="blas")
        with pytest.raises(KeyboardInterrupt) as kept:
            NodeRegressor(random_state=0, verbose=interrupt).fit(*job)
        assert "_try" in [each.name for each in kept.traceback]
        assert threading.enumerate() == before
        assert {pool["num_threads"] for pool in pools.info()} == {2}


def test_blas_has_one_thread_only_while_a_large_graph_is_fitted(job, monkeypatch):
    monkeypatch.setattr(threads, "thread_count", lambda: 2)
    monkeypatch.setattr(multiply, "_ENTRIES_FOR_TORCH", 100)
    with threadpool_limits(2, "blas"):
        pools, seen = ThreadpoolController().select(user_api="blas"), set()

        def look(*progress):
            seen.update(pool["num_threads"] for pool in pools.info())

        NodeRegressor(random_state=0, effort="quick", verbose=look).fit(*job)
        assert seen == {1}
        look()
        assert seen == {1, 2}


def test_two_classes_on_whitened_columns_get_the_usual_logistic_regression():
    from sklearn.linear_model import LogisticRegression

    random = np.random.default_rng(0)
    table = (random.normal(size=(2000, 6)) @ random.normal(size=(6, 6))).astype(np.float32)
    table /= table.var(axis=0).sum() ** 0.5
    values = (table[:, 0] + random.normal(scale=0.3, size=2000) > 0).astype(int)
    known = Examples(Classes(np.arange(2)), np.arange(2000), values)
    (weights,), _ = linear.regression([(table, 1)], known, penalty=0.5)
    theirs = LogisticRegression(C=2 / 0.5, tol=1e-8).fit(table, values).coef_[0]
    np.testing.assert_allclose(weights[:, 1] - weights[:, 0], theirs, atol=0.03)
