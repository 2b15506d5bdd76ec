"""The classifiers of nodes and of whole graphs."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from hopstack.estimators.base import Classifier
from hopstack.estimators.explanation import explanation
from hopstack.estimators.state import restored
from hopstack.graph.collection import GraphCollection
from hopstack.graph.graph import Graph
from hopstack.graph.labels import checked_labels
from hopstack.messages import InputError
from hopstack.pipeline.model_file import read_model


class NodeClassifier(Classifier):
    """Labels the nodes of a graph from the labels of a few.

    Args:
        model: "auto", or a name such as "krylov" or "fb-snowball". See docs/models.md.
        settings: Changes to that model's defaults, such as `{"width": 128}`.
        effort: "quick", "standard" or "thorough": how much `auto` tries, and how many folds a
            cross-validation has.
        metric: The score to choose by and to estimate. By default "accuracy", or "micro-f1" for
            multi-label data.
        class_shares: Each class's true share of all nodes, by name or in class order, for `auto`.
        cross_validate: If the fit holds out no labels itself, refit on folds for `estimate_`.
        device: "auto", "cpu" or "cuda".
        random_state: The seed. `None` draws one.
        verbose: Show progress on standard error, or report it to `verbose(stage, done, total)`.
        memory: A budget such as "8G", or in bytes. Work that needs more goes through mapped files.
            By default, a share of what is free. See docs/scaling.md.
        work_folder: Where those files go. By default, hopstack's cache folder.
        ray: "local", "auto" or the "HOST:PORT" of a Ray cluster to share the work out on.

    Attributes:
        classes_: The labels, in the order of `predict_proba`'s columns.
        multilabel_: Whether a node can have several labels.
        estimate_: The expected score and its 90% interval, or `None` if no label was held out.
        settings_, metric_: What was used, defaults included.
        details_: What the fit chose, such as the epoch or the blend.
        history_: A network's loss and score in each epoch.

    >>> import networkx as nx
    >>> adjacency = nx.to_scipy_sparse_array(nx.barbell_graph(3, 0))
    >>> graph = Graph.from_scipy(adjacency, labels=["left", None, None, None, None, "right"])
    >>> NodeClassifier("label-propagation").fit(graph).predict(graph).tolist()
    ['left', 'left', 'left', 'right', 'right', 'right']
    """

    task = "nodes"

    def explain(self, data: Any, node: Any, label: Any = None) -> dict[str, Any]:
        """What moved one node's probability of a label, by default of its likeliest.

        Args:
            data: The graph.
            node: The node's id. In a graph without ids, that is its position.
            label: Another class to explain.

        Returns:
            JSON values. `labelled`, `neighbours` and `columns` are lists, ranked by `effect`: how
            far the `probability` falls without that one thing. `meanings` says how each was made.
        """
        return explanation(self, self._read(data), node, label)

    def _read(self, data: Any, y: Any = None) -> Graph:
        if hasattr(data, "edge_index"):
            data = Graph.from_pyg(data)
        if not isinstance(data, Graph):
            raise InputError(
                f"This model labels the nodes of one Graph, but it was given a "
                f"{type(data).__name__}. Build one with read_graph or a Graph.from_… constructor."
            )
        if y is None:
            return data
        labels = checked_labels(y)
        if len(labels) != data.num_nodes:
            raise InputError(f"There are {len(labels):,} labels for {data.num_nodes:,} nodes.")
        return replace(data, labels=labels)


class GraphClassifier(Classifier):
    """Labels whole graphs. The arguments and attributes are those of `NodeClassifier`.

    It takes a sequence of `Graph`s, PyG `Data` or networkx graphs, or what `read_graphs` and
    `load_dataset` return. Its models are "auto", "fb-gin" and "gin".
    """

    task = "graphs"

    def _read(self, data: Any, y: Any = None) -> GraphCollection:
        if isinstance(data, Graph):
            raise InputError(
                "This model labels whole graphs, but it was given one Graph. Pass a list of them, "
                "or say which graph each row belongs to with --graph-id."
            )
        if isinstance(data, GraphCollection) and y is None:
            return data
        return GraphCollection.from_graphs(data, y)


def load(path: str | Path, *, device: str = "auto") -> Classifier:
    """Open a model that `save` or `hopstack fit` wrote. Nothing in the file is run as code."""
    state = read_model(path)
    try:
        return restored(classifier_for(state["task"]), state, device)
    except InputError:
        raise
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"The model file {path} does not hold a whole model ({type(error).__name__}: "
            f"{str(error)[:120]}). Train it again."
        ) from error


def classifier_for(task: str) -> type[Classifier]:
    return {"nodes": NodeClassifier, "graphs": GraphClassifier}[task]


def task_of(data: Graph | GraphCollection) -> str:
    return "nodes" if isinstance(data, Graph) else "graphs"
