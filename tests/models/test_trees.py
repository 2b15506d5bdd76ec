import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesRegressor

from hopstack.models.extra_trees import extra_trees
from hopstack.models.trees import Trees


@pytest.mark.parametrize("weighted", [False, True])
def test_the_forest_is_the_one_that_scikit_learn_grows(weighted):
    random = np.random.default_rng(0)
    table, truth = random.normal(size=(900, 130)).astype(np.float32), random.random((900, 3))
    weights, options = random.random(900) if weighted else None, {"max_features": 9, "max_depth": 5}
    ours = Trees([np.arange(130)], **extra_trees(table, truth, weights, 5, count=6, **options))
    theirs = ExtraTreesRegressor(6, random_state=5, **options).fit(table, truth, weights)
    np.testing.assert_allclose(ours.mean_vote([table]), theirs.predict(table), rtol=1e-5)
