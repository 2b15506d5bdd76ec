"""The last step of most peers: one fit of boosted trees, with a low rate and small trees."""

from typing import Any

import numpy as np

from benchmarks.baselines.peer import Columns, Kept
from benchmarks.data.problem import Problem

SETTINGS = {"n_estimators": 200, "learning_rate": 0.03, "num_leaves": 16, "reg_lambda": 5}


def lightgbm(problem: Problem, **settings: Any) -> Any:
    from lightgbm import LGBMClassifier, LGBMRegressor

    kind = LGBMRegressor if problem.numbers else LGBMClassifier
    # Left alone it counts only physical cores, where 0 takes OpenMP's threads.
    fixed = {"colsample_bytree": 0.5, "random_state": problem.seed, "n_jobs": 0, "verbose": -1}
    return kind(**SETTINGS | fixed | settings)


def answers(model: Any, table: Any, labels: np.ndarray, known: np.ndarray, kept: Kept) -> Columns:
    """For every row, by a model that is fitted on the `known` ones."""
    model = kept(lambda: model.fit(table[known], labels[known]))
    if not hasattr(model, "classes_"):
        return {"prediction": model.predict(table)}
    chances, classes = model.predict_proba(table), np.array(model.classes_.tolist())
    return {"prediction": classes[chances.argmax(axis=1)], "p_1": chances[:, -1]}
