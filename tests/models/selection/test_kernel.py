import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from hopstack.models.learners import kernel
from hopstack.targets.examples import Examples
from hopstack.targets.numbers import Numbers


def test_on_numbers_it_is_kernel_ridge_regression():
    points = np.random.default_rng(0).normal(size=(60, 4))
    values, target = np.sin(points[:, 0]) + points[:, 1], Numbers()
    alike = kernel._alike(["gaussian"], [points], [points])
    gamma = kernel._FALL / (2 * points.var(axis=0).sum())
    np.testing.assert_allclose(alike, rbf_kernel(points, gamma=gamma))

    weights = kernel._solve(alike, Examples(target, np.arange(60), values), np.zeros(1), 0.4)
    ridge = KernelRidge(0.4 / target.curvature(np.zeros(1))[0], kernel="precomputed")
    expected = ridge.fit(alike, values).predict(alike)
    np.testing.assert_allclose((alike @ weights)[:, 0], expected, atol=0.01)
