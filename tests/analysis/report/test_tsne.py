import numpy as np
from sklearn.datasets import load_digits
from sklearn.manifold import TSNE, trustworthiness

from hopstack.analysis.report.tsne import tsne


def test_it_keeps_neighbours_together_as_well_as_scikit_learns():
    points = load_digits().data[:200] / 16
    start = np.random.default_rng(0).normal(scale=1e-4, size=(200, 2))
    theirs = TSNE(init=start, max_iter=400, random_state=0).fit_transform(points)
    assert trustworthiness(points, tsne(points, start)) > trustworthiness(points, theirs) - 0.01


def test_equal_points_get_finite_places():
    points = np.repeat(np.eye(2), [100, 8], axis=0)
    places = tsne(points, np.random.default_rng(0).normal(scale=1e-4, size=(108, 2)))
    assert np.isfinite(places).all()
    assert np.linalg.norm(places[:100].mean(axis=0) - places[100:].mean(axis=0)) > 1
