"""The classifiers of nodes and of whole graphs."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin

from hopstack.estimators.base import Estimator, OfGraphs, OfNodes
from hopstack.graph.data import Data
from hopstack.graph.labels import Labels, checked_labels
from hopstack.options.declare import with_help
from hopstack.options.model import ClassOptions
from hopstack.pipeline.pipeline import Pipeline
from hopstack.runtime.messages import InputError
from hopstack.targets.categorical import Categorical, categorical
from hopstack.validation.queue import Queue
from hopstack.validation.sets import Sets


@dataclass(eq=False, repr=False, kw_only=True)
class BaseClassifier(ClassifierMixin, ClassOptions, Estimator):
    """See `NodeClassifier` for the arguments and attributes."""

    predicts = Categorical
    score = Estimator.score
    cross_validate: bool = False

    def predict_proba(self, data: Any) -> np.ndarray:
        """A row for each node or graph, and a column for each of `classes_`."""
        return self._outputs(data)

    def predict(self, data: Any) -> np.ndarray:
        """A label for each node or graph, or a row of booleans for multi-label data.

        An invalid SMILES gets `None`, and NaN for its probabilities.
        """
        target, chances = categorical(self._fitted().target), self.predict_proba(data)
        labels, lacking = target.labels(target.decide(chances)), np.isnan(chances[:, 0])
        if lacking.any():
            labels = labels.astype(object)
            labels[lacking] = None
        return labels

    def predict_sets(self, data: Any, coverage: float = 0.9) -> np.ndarray:
        """A row of booleans over `classes_`: labels that include the true one this often.

        That holds on average over the rows that the estimate is for. Raises `InputError` if the fit
        held out too few labels to promise it.
        """
        return Sets.covering(self._fitted().held_out, coverage).of(self.predict_proba(data))

    def queue_outlook(self, data: Any) -> dict[str, Any]:
        """How many rows the queue flags, and the `precision` and `recall` to expect of them.

        The queue follows `set_params`, so another can be tried without a new fit.
        """
        if not (answers := self._answers(data)).has_queue:
            raise InputError(
                "This model was not asked to flag rows. Give `positive`, and `flag_top` or "
                "`flag_precision`."
            )
        return answers.summary()["queue"]

    def _queue(self) -> Queue | None:
        return Queue.asked(self._fitted().target, self.positive, self.flag_top, self.flag_precision)

    def _with_labels(self, data: Data, y: Any) -> Data:
        labels = data.labels if y is None else y if isinstance(y, Labels) else checked_labels(y)
        if labels is not None and not isinstance(labels.target, Categorical):
            raise InputError(
                f"The labels in {labels.name!r} are not classes. For a measurement use a "
                "regressor, such as NodeRegressor, and for known positives NodeRanker. To make "
                "numbers classes, give them as text, or read them with `task='classification'`."
            )
        return self._labelled_with(data, labels)

    def _adopt(self, pipeline: Pipeline) -> Self:
        target = categorical(pipeline.target)
        self.classes_, self.multilabel_ = target.classes, target.multilabel
        return super()._adopt(pipeline)


@with_help
class NodeClassifier(OfNodes, BaseClassifier):
    """Labels the nodes of a graph from the labels of a few.

    `settings` is a dict, such as `{"width": 128}`, and `class_shares` a dict or a list. With
    `cross_validate`, a fit that holds out no labels itself is repeated on folds, for `estimate_`.
    `random_state=None` draws a seed.
    `verbose` shows progress on standard error, or reports it to `verbose(stage, done, total)`.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.
        multilabel_: Whether a node can have several labels.
        estimate_: The expected score and its 90% interval, or `None` if no label was held out.
        schema_: How the training data was read. Data to predict for is read by it.
        settings_, metric_: What was used, defaults included.
        drivers_: What the answers depend on, the strongest first, as in summary.json.
        details_: What the fit chose, such as the epoch or the stacking's weights.
        history_: A network's loss and score in each epoch.

    >>> import networkx as nx
    >>> from hopstack import Graph
    >>> adjacency = nx.to_scipy_sparse_array(nx.barbell_graph(3, 0))
    >>> graph = Graph.from_scipy(adjacency, labels=["left", None, None, None, None, "right"])
    >>> NodeClassifier("label-propagation").fit(graph).predict(graph).tolist()
    ['left', 'left', 'left', 'right', 'right', 'right']
    """


class GraphClassifier(OfGraphs, BaseClassifier):
    """Labels whole graphs. The arguments and attributes are those of `NodeClassifier`.

    It takes a sequence of `Graph`s, PyG `Data` or networkx graphs, or what `read_graphs` and
    `load_dataset` return, or a sequence of SMILES. Its models are "auto", "fb-gin" and "gin".
    """
