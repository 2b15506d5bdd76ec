import numpy as np
import pytest
from scipy.optimize import nnls

from hopstack.runtime.parallel.minimise import descend


@pytest.mark.parametrize("scale", [1e-3, 1, 1e6])
def test_it_solves_least_squares_on_any_scale(scale):
    random = np.random.default_rng(0)
    table, truth = random.normal(size=(80, 20)) * np.arange(1, 21), random.normal(size=(80, 3))

    def objective(weights):
        errors = table @ weights - truth
        return scale * np.sum(errors**2) / 2, scale * table.T @ errors

    found = descend(objective, np.zeros((20, 3)), 500, 1e-14)
    assert found == pytest.approx(np.linalg.lstsq(table, truth)[0], abs=1e-4)


def test_it_steps_back_from_where_the_objective_is_not_a_number():
    def objective(place):
        return (100 * (place[0] - 0.01) ** 2 if place[0] < 0.1 else np.nan), 200 * (place - 0.01)

    assert descend(objective, np.zeros(1), 20, 1e-9) == pytest.approx([0.01])


def test_it_stays_where_the_gradient_is_zero():
    assert descend(lambda place: (1.0, 0 * place), np.ones(2), 20, 1e-9).tolist() == [1, 1]


@pytest.mark.parametrize("seed", range(20))
def test_it_keeps_unknowns_from_going_below_zero(seed):
    random = np.random.default_rng(seed)
    table, truth = random.normal(size=(40, 8)) + random.normal(size=(40, 1)), random.normal(size=40)

    def objective(weights):
        errors = table @ weights - truth
        return errors @ errors / 2, table.T @ errors

    found = descend(objective, np.ones(8), 200, 1e-13, positive=8)
    assert found == pytest.approx(nnls(table, truth)[0], abs=1e-4)
