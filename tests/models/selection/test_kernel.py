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


def test_landmarks_may_be_near_copies_far_from_the_origin():
    random = np.random.default_rng(0)
    sides = random.integers(2, size=2500)
    points = (30 + sides[:, None] + random.normal(0, 1e-4, (2500, 170))).astype(np.float32)
    alike = kernel._alike(["gaussian"], [points], [points[:2000]])
    known = Examples(Numbers(), np.arange(2500), sides.astype(float))
    weights = kernel._solve(alike, known, np.zeros(1), 0.1)
    np.testing.assert_allclose((alike @ weights)[:, 0], sides, atol=0.01)
