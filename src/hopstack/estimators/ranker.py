"""The ranker of nodes, from known positives alone."""

from typing import Any

import numpy as np
import polars as pl

from hopstack.estimators.base import OfNodes
from hopstack.graph.assembly.label_columns import NO, YES
from hopstack.graph.assembly.positives import with_positives
from hopstack.graph.data import Data
from hopstack.graph.labels import Labels, label_array
from hopstack.runtime.messages import InputError
from hopstack.schema.cells import as_text
from hopstack.targets.categorical import class_keys
from hopstack.targets.classes import Classes
from hopstack.targets.positives import Positives


class NodeRanker(OfNodes):
    """Ranks the nodes of a graph by how like some known positives they are.

    In `fit` and `score`, `y` is the positives' ids, or a true or false for each node. Without it,
    the positives are those that `read_graph(positives=…)` read. The other nodes are not taken for
    negatives. The arguments and attributes are those of `NodeClassifier` that are not about
    classes, and the `metric` is "pr-auc" or "roc-auc".

    >>> import networkx as nx
    >>> from hopstack import Graph
    >>> graph = Graph.from_networkx(nx.barbell_graph(5, 0))
    >>> int(NodeRanker().fit(graph, [0, 1, 2, 4]).predict_frame(graph)["rank"][3])
    1
    """

    predicts = Positives

    def predict(self, data: Any) -> np.ndarray:
        """A score for each node, higher for the likelier. It is no probability."""
        return self._outputs(data)[:, 0]

    def _with_labels(self, data: Data, y: Any) -> Data:
        if y is None:
            return self._labelled_with(
                data, None if data.labels is None else _positives(data.labels)
            )
        if isinstance(y, str) or not hasattr(y, "__iter__"):
            raise InputError(
                "Give the known positives as a list of ids, or a boolean for each node."
            )
        given = label_array(y if hasattr(y, "shape") else list(y)).tolist()
        given = [None if each != each else each for each in given]
        if len(given) > 2 and set(given) <= {0, 1, None}:
            return self._labelled_with(data, Labels.of_positives(np.equal(given, 1)))
        whole = [int(each) if isinstance(each, float) and each % 1 == 0 else each for each in given]
        ids = pl.Series([str(each) for each in whole if each is not None], dtype=pl.String)
        return with_positives(data, as_text(ids), "the list")


def _positives(labels: Labels) -> Labels:
    """Labels that are all 1 or true, or else 0 or false, name the positives too."""
    if isinstance(labels.target, Positives):
        return labels
    if isinstance(labels.target, Classes):
        keys = class_keys(pl.Series(labels.target.names, dtype=pl.String))
        is_positive = keys.is_in(YES).to_numpy()
        if len(keys) and (is_positive | keys.is_in(NO).to_numpy()).all():
            return Labels.of_positives(labels.known & is_positive[labels.values])
    raise InputError(
        f"The labels in {labels.name!r} are not a list of positives. Pass the positives' ids to "
        "fit, or read them with read_graph(positives=…)."
    )
