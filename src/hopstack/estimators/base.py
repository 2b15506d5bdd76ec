"""What the two classifiers share: fitting, and the questions that a fitted model answers."""

import numbers
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self, get_args

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from hopstack.auto.memory import Memory
from hopstack.estimators.state import state_of
from hopstack.estimators.suggestions import suggestions
from hopstack.features.columns import Encoder
from hopstack.graph.collection import GraphCollection
from hopstack.graph.graph import Graph
from hopstack.graph.labels import Labels
from hopstack.messages import InputError, collecting_notes, unknown_name
from hopstack.models.cross_validation import can_cross_validate, fold_predictions, joined
from hopstack.models.settings import resolve_settings
from hopstack.parallel import running_on
from hopstack.pipeline.budget import Job, current_folder
from hopstack.pipeline.lookup import Task, find_model
from hopstack.pipeline.model_file import write_model
from hopstack.pipeline.supervision import ClassShares, class_positions, supervise
from hopstack.pipeline.training_graph import TrainingGraph
from hopstack.progress import Callback, progress_bar
from hopstack.store.rows import dense
from hopstack.targets.metrics import METRICS, decide, default_metric, score
from hopstack.training.device import choose_device
from hopstack.training.problem import Effort, Inputs, Run
from hopstack.validation.estimate import estimate
from hopstack.validation.sets import prediction_sets

Data = Graph | GraphCollection


class Classifier(ClassifierMixin, BaseEstimator):
    """See `NodeClassifier` for the arguments and attributes."""

    task: ClassVar[Task]
    # For a classifier that was pickled before it had these arguments.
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

    def fit(
        self,
        data: Any,
        y: Any = None,
        *,
        checkpoints: str | Path | None = None,
        resume: bool = False,
    ) -> Self:
        """Learn from the labels in `y`, or else from the data's own, honouring its split.

        Args:
            data: A graph for `NodeClassifier`, a sequence of graphs for `GraphClassifier`.
            y: A label for each node or graph. `None` and NaN mean no label.
            checkpoints: A folder where long training saves its state now and then.
            resume: Go on from that state, to the same result as an unbroken run.
        """
        data = self._read(data, y)
        model = find_model(self.model, self.task)
        settings = resolve_settings(model, self.settings)
        classes, labels = supervise(data, self.class_shares)
        folder = None if checkpoints is None else Path(checkpoints)
        run = replace(self._plan(labels.multilabel), checkpoints=folder, resume=resume)

        with collecting_notes(), self._working(data) as data, self._progress() as progress:
            run = replace(run, progress=progress)
            encoder = Encoder(settings.get("scaling", "tfidf")).fit(data)
            inputs = encoder.transform(data, current_folder())
            fitted = model.fit(inputs, labels, settings, run)
            held_out = fitted.held_out
            if held_out is None and self.cross_validate and can_cross_validate(labels):
                held_out = joined(list(fold_predictions(model, inputs, labels, settings, run)))

        assert data.labels is not None
        self.classes_, self.multilabel_ = classes, labels.multilabel
        self.settings_, self.metric_, self.details_ = settings, run.metric, fitted.details
        self.estimate_ = held_out and estimate(held_out, run.metric)
        self.history_ = fitted.curves
        self._fitted_model, self._encoder, self._predictor = model.name, encoder, fitted.predictor
        self._label_name, self._label_separator = data.labels.name, data.labels.separator
        self._graph, self._held_out = TrainingGraph.of(_nodes(data), inputs), held_out
        self._seed = run.seed
        self._labelled = Memory.of(inputs, labels.train) if self.task == "nodes" else None
        return self

    def predict_proba(self, data: Any) -> np.ndarray:
        """A row for each node or graph, and a column for each of `classes_`."""
        with self._working(self._read(data), fitted=True) as data, self._progress():
            return _owned(self._predictor.probabilities(self._encode(data)))

    def predict(self, data: Any) -> np.ndarray:
        """A label for each node or graph, or a row of booleans for multi-label data."""
        answers = decide(self.predict_proba(data), self.multilabel_)
        return answers if self.multilabel_ else self.classes_[answers]

    def predict_sets(self, data: Any, coverage: float = 0.9) -> np.ndarray:
        """A row of booleans over `classes_`: labels that include the true one this often.

        That holds on average over rows like the labelled ones. Raises `InputError` if the fit held
        out too few labels to promise it.
        """
        probabilities = self.predict_proba(data)
        return prediction_sets(self._held_out, probabilities, coverage)

    def suggest(self, data: Any, count: int) -> pl.DataFrame:
        """The `id` of `count` rows to label next, and how many rows each `stands_for`.

        It needs neither labels nor a fit. A fitted model also favours the rows that it doubts.
        """
        return suggestions(self, self._read(data), count)

    def transform(self, data: Any) -> np.ndarray:
        """The learned representation, with a row for each node or graph."""
        with self._working(self._read(data), fitted=True) as data, self._progress():
            return _owned(dense(self._predictor.embeddings(self._encode(data))))

    def score(self, data: Any, y: Any = None) -> float:
        """The `metric` on the data's test labels, or on all its labels if it has no split."""
        data = self._read(data, y)
        if data.labels is None:
            raise InputError("There are no labels to score against.")
        rows = data.splits[0].test if data.splits else data.labels.known
        if not (rows & data.labels.known).any():
            raise InputError("There are no test labels to score against.")
        probabilities = self.predict_proba(data)
        return score(self.metric_, *align(data.labels, rows, self.classes_, probabilities))

    def save(self, path: str | Path) -> None:
        """Write all that predicting needs to one safetensors file, for `hopstack.load`."""
        check_is_fitted(self)
        write_model(path, state_of(self))

    def _read(self, data: Any, y: Any = None) -> Data:
        """The data in our own types, with `y` as its labels if that is given."""
        raise NotImplementedError

    def _plan(self, multilabel: bool) -> Run:
        """The arguments that say how to carry out a fit, checked."""
        if self.class_shares is not None and self.model != "auto":
            raise InputError(f"Only the model 'auto' uses class shares, not {self.model!r}.")
        if self.effort not in get_args(Effort):
            raise unknown_name("effort", self.effort, get_args(Effort))
        metric = self.metric or default_metric(multilabel)
        if metric not in METRICS:
            raise unknown_name("metric", metric, METRICS)
        seed = self.random_state
        if seed is None:
            seed = int(np.random.default_rng().integers(2**31))
        if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**32:
            raise InputError(f"The seed must be a whole number from 0 to 2³² − 1, not {seed!r}.")
        device = choose_device(self.device)
        return Run(seed=int(seed), device=device, effort=self.effort, metric=metric)

    def _encode(self, data: Any) -> Inputs:
        check_is_fitted(self)
        data = self._read(data)
        return self._graph.reconcile(_nodes(data), self._encoder.transform(data, current_folder()))

    @contextmanager
    def _working(self, data: Data, fitted: bool = False) -> Iterator[Data]:
        """Join Ray and open the work folder, where they are needed, for all the steps of a block.

        Past the budget it yields a copy of the data in mapped files, so the original can be let go.
        """
        with self._job(data, fitted).working(data) as data, running_on(self.ray):
            yield data

    def _job(self, data: Data, fitted: bool) -> Job:
        resources = fitted, self.memory, self.work_folder
        if not fitted:
            settings = resolve_settings(find_model(self.model, self.task), self.settings)
            classes = 0 if data.labels is None else len(data.labels.classes)
            return Job(self.model, settings, classes, False, *resources)
        check_is_fitted(self)
        blend = getattr(self._predictor, "ensemble", None)
        has_networks = blend is not None and blend.has_networks()
        return Job(self._fitted_model, self.settings_, len(self.classes_), has_networks, *resources)

    @contextmanager
    def _progress(self) -> Iterator[Callback]:
        with progress_bar(self.verbose) as progress:
            if (work := current_folder()) is None:
                yield progress
                return
            before, work.progress = work.progress, progress
            try:
                yield progress
            finally:
                work.progress = before


def _owned(array: np.ndarray) -> np.ndarray:
    """In memory, since the work folder is about to go."""
    return array if current_folder() is None else np.require(array, requirements="O")


def _nodes(data: Data) -> Graph:
    return data if isinstance(data, Graph) else data.union


def align(
    labels: Labels, rows: np.ndarray, classes: np.ndarray, probabilities: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The targets and probabilities of these rows' labels, over the same columns.

    A class that the model never saw gets a column of zeros, so its rows count as missed.
    """
    rows = rows & labels.known
    positions = class_positions(labels.classes, classes)
    unseen = np.flatnonzero(positions < 0)
    positions[unseen] = len(classes) + np.arange(len(unseen))
    padded = np.pad(probabilities[rows], ((0, 0), (0, len(unseen))))
    if not labels.multilabel:
        return positions[labels.targets[rows]], padded
    targets = np.zeros(padded.shape, dtype=bool)
    targets[:, positions] = labels.targets[rows]
    return targets, padded
