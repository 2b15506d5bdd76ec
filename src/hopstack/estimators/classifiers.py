"""The classifiers of nodes and of whole graphs: scikit-learn's face on a `Pipeline`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from hopstack.features.blocks import Blocks
from hopstack.graph.collection import GraphCollection
from hopstack.graph.graph import Graph
from hopstack.graph.labels import Groups, checked_labels
from hopstack.graph.units import Data, Task
from hopstack.insight.explanation import explanation
from hopstack.insight.suggest import suggestions
from hopstack.messages import InputError, collecting_notes
from hopstack.parallel.workers import workers_at
from hopstack.pipeline.budget import Job
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.plan import Plan, checked_seed
from hopstack.pipeline.workspace import Resources, Workspace
from hopstack.progress import Callback, progress_bar
from hopstack.store.rows import Tall, dense
from hopstack.targets.categorical import ClassShares, categorical
from hopstack.training.device import checked_device
from hopstack.training.run import Effort
from hopstack.validation.sets import prediction_sets


class BaseClassifier(ClassifierMixin, BaseEstimator):
    """See `NodeClassifier` for the arguments and attributes."""

    task: ClassVar[Task]
    # These three can be read from the class itself, as in every release.
    memory: int | str | None = None
    work_folder: str | Path | None = None
    ray: str | None = None

    def __init__(
        self,
        model: str = "auto",
        *,
        settings: Mapping[str, Any] | None = None,
        effort: Effort = "standard",
        metric: str | None = None,
        class_shares: ClassShares | None = None,
        cross_validate: bool = False,
        device: str = "auto",
        random_state: int | None = 0,
        verbose: bool | Callback = False,
        memory: int | str | None = None,
        work_folder: str | Path | None = None,
        ray: str | None = None,
    ) -> None:
        self.model = model
        self.settings = settings
        self.effort = effort
        self.metric = metric
        self.class_shares = class_shares
        self.cross_validate = cross_validate
        self.device = device
        self.random_state = random_state
        self.verbose = verbose
        self.memory = memory
        self.work_folder = work_folder
        self.ray = ray

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. `settings__width=128` changes one setting, as a grid search does."""
        named = [name for name in params if name.startswith("settings__")]
        if changes := {name.removeprefix("settings__"): params.pop(name) for name in named}:
            params["settings"] = {**(params.get("settings", self.settings) or {}), **changes}
        return super().set_params(**params)

    def fit(
        self,
        data: Any,
        y: Any = None,
        *,
        groups: Any = None,
        checkpoints: str | Path | None = None,
        resume: bool = False,
    ) -> Self:
        """Learn from the labels in `y`, or else from the data's own, honouring its split.

        Args:
            data: A graph for `NodeClassifier`, a sequence of graphs for `GraphClassifier`.
            y: A label for each node or graph. `None` and NaN mean no label.
            groups: A value for each, such as its patient. Those that share one stay in one fold.
            checkpoints: A folder where long training saves its state now and then.
            resume: Go on from that state, to the same result as an unbroken run.
        """
        data = self._read(data, y)
        if groups is not None:
            data = replace(data, groups=Groups.from_values(groups, len(data.ids)))
        plan = Plan.of(
            data,
            self.model,
            settings=self.settings,
            effort=self.effort,
            metric=self.metric,
            class_shares=self.class_shares,
            cross_validate=self.cross_validate,
            seed=self.random_state,
        )
        folder = None if checkpoints is None else Path(checkpoints)
        with collecting_notes(), self._workspace(plan.job(data), data) as (space, data):
            return self._adopt(Pipeline.fit(plan, data, space, folder, resume)[0])

    def predict_proba(self, data: Any) -> np.ndarray:
        """A row for each node or graph, and a column for each of `classes_`."""
        return self._ask(self._fitted().model.outputs, data)

    def predict(self, data: Any) -> np.ndarray:
        """A label for each node or graph, or a row of booleans for multi-label data."""
        target = categorical(self._fitted().target)
        return target.labels(target.decide(self.predict_proba(data)))

    def predict_sets(self, data: Any, coverage: float = 0.9) -> np.ndarray:
        """A row of booleans over `classes_`: labels that include the true one this often.

        That holds on average over the rows that the estimate is for. Raises `InputError` if the fit
        held out too few labels to promise it.
        """
        return prediction_sets(self._fitted().held_out, self.predict_proba(data), coverage)

    def suggest(self, data: Any, count: int) -> pl.DataFrame:
        """The `id` of `count` rows to label next, and how many rows each `stands_for`.

        It needs neither labels nor a fit. A fitted model also favours the rows that it doubts.
        """
        seed, space = checked_seed(self.random_state), Workspace(checked_device(self.device))
        data, fitted = self._read(data), None
        if hasattr(self, "classes_"):
            fitted = self._pipeline, self._pipeline.blocks(data, space)
        return suggestions(data, count, seed, fitted)

    def transform(self, data: Any) -> np.ndarray:
        """The learned representation, with a row for each node or graph."""
        return self._ask(self._fitted().model.embeddings, data)

    def score(self, data: Any, y: Any = None) -> float:
        """The `metric` on the data's test labels, or on all its labels if it has no split."""
        data = self._read(data, y)
        if data.labels is None:
            raise InputError("There are no labels to score against.")
        rows = data.splits[0].test if data.splits else data.labels.known
        if not (rows & data.labels.known).any():
            raise InputError("There are no test labels to score against.")
        tested = self._fitted().tested(data.labels, rows, self.predict_proba(data))
        return tested.score(self.metric_)

    def save(self, path: str | Path) -> None:
        """Write all that predicting needs to one safetensors file, for `hopstack.load`."""
        self._fitted().save(path)

    def _read(self, data: Any, y: Any = None) -> Data:
        """The data in our own types, with `y` as its labels if that is given."""
        raise NotImplementedError

    def _adopt(self, pipeline: Pipeline) -> Self:
        target, self._pipeline = categorical(pipeline.target), pipeline
        self.classes_, self.multilabel_ = target.classes, target.multilabel
        self.settings_, self.metric_ = pipeline.plan.settings, pipeline.plan.metric
        self.estimate_, self.details_ = pipeline.estimate, pipeline.details
        self.history_ = {name: curve.tolist() for name, curve in pipeline.curves.items()}
        return self

    @classmethod
    def _around(cls, pipeline: Pipeline, device: str) -> Self:
        plan = pipeline.plan
        return cls(
            plan.model,
            settings=plan.settings,
            effort=plan.effort,
            metric=plan.metric,
            class_shares=plan.class_shares,
            device=device,
            random_state=plan.seed,
        )._adopt(pipeline)

    def _fitted(self) -> Pipeline:
        check_is_fitted(self)
        return self._pipeline

    def _ask(self, question: Callable[[Blocks], Tall], data: Any) -> np.ndarray:
        with self._workspace(self._pipeline.job(), self._read(data)) as (space, data):
            return space.store.owned(dense(question(self._pipeline.blocks(data, space))))

    @contextmanager
    def _workspace(self, job: Job, data: Data) -> Iterator[tuple[Workspace, Data]]:
        with workers_at(self.ray) as workers:
            resources = Resources(
                device=self.device,
                memory=self.memory,
                work_folder=self.work_folder,
                workers=workers,
                verbose=self.verbose,
            )
            with resources.open(job, data) as (space, data):
                yield space, data


class NodeClassifier(BaseClassifier):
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
        graph, pipeline = self._read(data), self._fitted()
        with progress_bar(self.verbose) as progress:
            return explanation(
                pipeline, graph, node, label, Workspace(self.device, progress=progress)
            )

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


class GraphClassifier(BaseClassifier):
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


def load(path: str | Path, *, device: str = "auto") -> BaseClassifier:
    """Open a model that `save` or `hopstack fit` wrote. Nothing in the file is run as code."""
    checked_device(device)
    pipeline = Pipeline.load(path)
    faces = {face.task: face for face in (NodeClassifier, GraphClassifier)}
    return faces[pipeline.plan.task]._around(pipeline, device)
