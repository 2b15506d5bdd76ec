"""The regressors of nodes and of whole graphs."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from hopstack.estimators.base import Estimator, OfGraphs, OfNodes
from hopstack.graph.data import Data
from hopstack.graph.labels import Labels
from hopstack.targets.numbers import Numbers
from hopstack.validation.sets import Intervals


class BaseRegressor(RegressorMixin, Estimator):
    predicts = Numbers
    score = Estimator.score

    def predict(self, data: Any) -> np.ndarray:
        """A number for each node or graph."""
        return self._fitted().target.decide(self._outputs(data))

    def predict_interval(self, data: Any, coverage: float = 0.9) -> np.ndarray:
        """A low and a high end for each row, between which its true value lies this often.

        That holds on average over the rows that the estimate is for. Raises `InputError` if the fit
        held out too few labels to promise it.
        """
        return Intervals.covering(self._fitted().held_out, coverage).of(self._outputs(data))

    def _with_labels(self, data: Data, y: Any) -> Data:
        labels = (
            data.labels if y is None else y if isinstance(y, Labels) else Labels.from_numbers(y)
        )
        return self._labelled_with(data, None if labels is None else labels.as_numbers())


class NodeRegressor(OfNodes, BaseRegressor):
    """Predicts a number for each node of a graph from the numbers of a few.

    The arguments and attributes are those of `NodeClassifier` that are not about classes. The
    `metric` is "r2", "mae" or "rmse". `cross_validate` is on, since the intervals need it.

    >>> from hopstack import Graph
    >>> path = Graph.from_scipy(np.eye(5, k=1))
    >>> model = NodeRegressor("label-propagation").fit(path, [10, None, None, None, 50])
    >>> model.predict(path)[2].round().item()
    30.0
    """


class GraphRegressor(OfGraphs, BaseRegressor):
    """Predicts a number for each whole graph. See `NodeRegressor` and `GraphClassifier`."""
