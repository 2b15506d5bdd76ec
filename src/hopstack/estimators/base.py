"""What every estimator shares: scikit-learn's face on a `Pipeline`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from hopstack.analysis.explain.explanation import explanation
from hopstack.analysis.explain.molecules import molecule_explanation
from hopstack.analysis.explain.suggest import suggestions
from hopstack.features.blocks import Blocks
from hopstack.graph.assembly.molecules import are_smiles, from_smiles
from hopstack.graph.data import Data
from hopstack.graph.entities import Level
from hopstack.graph.graph import Graph
from hopstack.graph.labels import Groups, Labels
from hopstack.graph.side_by_side import stack_graphs
from hopstack.io.destinations import destination_of
from hopstack.io.output import Destination
from hopstack.models.training.device import checked_device
from hopstack.online.scorer import KEYWORDS, Scorer, options_to_score
from hopstack.options.data import DataOptions
from hopstack.options.declare import takes, values_of
from hopstack.options.model import FitOptions, ModelOptions, ResourceOptions
from hopstack.options.output import RowOptions, TableOptions
from hopstack.pipeline.answers import Answers, foreseen_columns
from hopstack.pipeline.budget import Job
from hopstack.pipeline.explaining import Explainer
from hopstack.pipeline.in_parts import remembering, scored
from hopstack.pipeline.links import LinkPipeline
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.plan import Plan, checked_seed
from hopstack.pipeline.workspace import Resources, Workspace
from hopstack.runtime.messages import InputError, collecting_notes
from hopstack.runtime.progress import Callback, progress_bar
from hopstack.runtime.store.budget import MemoryBudget
from hopstack.runtime.store.rows import Tall, dense
from hopstack.targets.target import Target
from hopstack.validation.queue import Queue

Fitted = TypeVar("Fitted", Pipeline, LinkPipeline)


class Face(ResourceOptions, BaseEstimator, Generic[Fitted]):
    """What the estimators of labels share with that of links."""

    _pipeline: Fitted
    estimate_: Any
    verbose: bool | Callback

    def save(self, path: str | Path) -> None:
        """Write all that predicting needs to one safetensors file, for `hopstack.load`."""
        self._fitted().save(path)

    @takes(DataOptions, KEYWORDS)
    def online(self, **data: Any) -> Scorer:
        """A `Scorer`, which reads the data once and then answers for one row in milliseconds.

        Tables may be files or data frames. A model of molecules needs no data.
        """
        pipeline, budget = self._fitted(), MemoryBudget(memory=self.memory)
        options = options_to_score(schema=pipeline.schema, **data)
        return Scorer(pipeline, options, checked_device(self.device), budget)

    def _adopt(self, pipeline: Fitted) -> Self:
        self._pipeline, self.schema_ = pipeline, pipeline.schema
        self.estimate_, self.details_ = pipeline.estimate, pipeline.details
        self.drivers_ = pipeline.drivers.summary() if pipeline.drivers else []
        return self

    def _fitted(self) -> Fitted:
        check_is_fitted(self)
        return self._pipeline

    def _destination(
        self, out: Any, options: TableOptions, columns: list[str], data: Any, *files: Path
    ) -> Destination:
        inputs = [*(data.origin.inputs if isinstance(data, Data) else ()), *files]
        return destination_of(out, options, inputs).checked_for(self._fitted().schema, columns)

    @contextmanager
    def _workspace(self, job: Job, data: Data) -> Iterator[tuple[Workspace, Data]]:
        with Resources.joined(self, self.verbose) as resources, resources.open(job, data) as opened:
            del data
            yield opened


@dataclass(eq=False, repr=False, kw_only=True)
class Estimator(ModelOptions, Face[Pipeline]):
    """A face is one of these for a kind of target, with `OfNodes` or `OfGraphs`."""

    task: ClassVar[Level]
    predicts: ClassVar[type[Target]]
    cross_validate: bool = True
    verbose: bool | Callback = False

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
        sample_weight: Any = None,
        groups: Any = None,
        checkpoints: str | Path | None = None,
        resume: bool = False,
    ) -> Self:
        """Learn from the labels in `y`, or else from the data's own, honouring its split.

        Args:
            data: A graph, or for whole graphs a sequence of them, or of SMILES.
            y: A label for each node or graph. `None` and NaN mean no label.
            sample_weight: How much each label counts in learning. Zero is as good as no label.
            groups: A value for each, such as its patient. Those that share one stay in one fold.
            checkpoints: A folder where long training saves its state now and then.
            resume: Go on from that state, to the same result as an unbroken run on a CPU.
        """
        data = self._read(data, own_labels=y is None)
        if self.model == "auto" and y is None and sample_weight is None and groups is None:
            data = (data.sampler and data.sampler()) or data
        data = self._labelled(data, y, sample_weight)
        if groups is not None:
            data = data.with_task(groups=Groups.from_values(groups, len(data.ids)))
        plan = Plan.of(data, cross_validate=self.cross_validate, **values_of(self, FitOptions))
        folder = None if checkpoints is None else Path(checkpoints)
        with collecting_notes(), self._workspace(plan.job(data), data) as (space, data):
            pipeline, blocks = Pipeline.fit(plan, data, space, folder, resume)
            pipeline = Explainer(pipeline, data, blocks, space).with_drivers()
            if data.parts is not None:
                pipeline = remembering(pipeline, lambda: scored(pipeline, data, space).data)
            return self._adopt(pipeline)

    def predict_frame(
        self, data: Any, coverage: float | None = None, rows: str = "all", reasons: int = 0
    ) -> Any:
        """The table of predictions.csv: in pandas if the data came from pandas, else in polars.

        Ids and labels keep the type that they came in. With `coverage`, it has prediction sets, or
        intervals that hold so often. `rows="new"` keeps only the rows that have no label.
        `reasons=3` adds each row's three strongest, as `reason_1` to `reason_3`.
        """
        wanted = RowOptions(rows=rows, reasons=reasons)
        return self._answers(data, coverage, wanted.reasons).frame(wanted.rows)

    def write_predictions(
        self,
        data: Any,
        out: Any,
        *,
        table: str | None = None,
        if_exists: str = "fail",
        rows: str = "all",
        coverage: float | None = None,
        reasons: int = 0,
    ) -> None:
        """Write the table of `predict_frame` as `hopstack predict` does: wholly, or not at all.

        Args:
            data: What to score.
            out: A .csv, .tsv, .parquet or .xlsx file, a SQLite or DuckDB file, or a server's URL.
            table: For a database, the table to write, as NAME or SCHEMA.NAME.
            if_exists: If hopstack wrote that table before: "fail", "append" or "replace".
            rows: "all", or the "new" ones, which have no label.
            coverage: As for `predict_frame`.
            reasons: As for `predict_frame`.
        """
        wanted = RowOptions(rows=rows, reasons=reasons)
        columns = foreseen_columns(self._fitted(), coverage, reasons)
        place = self._destination(
            out, TableOptions(table=table, if_exists=if_exists), columns, data
        )
        answers = self._answers(data, coverage, reasons)
        place.write(answers.batches(wanted.rows, place.keeps_types, place.parts_ids))

    def suggest(self, data: Any, count: int) -> pl.DataFrame:
        """The `id` of `count` rows to label next, and how many rows each `stands_for`.

        It needs neither labels nor a fit. A fitted model also favours the rows that it doubts.
        """
        seed, space = checked_seed(self.random_state), Workspace(checked_device(self.device))
        if not hasattr(self, "metric_"):
            return suggestions(self._read(data), count, seed, device=space.device)
        data = self._to_score(data)
        return suggestions(data, count, seed, (self._pipeline, self._pipeline.blocks(data, space)))

    def transform(self, data: Any) -> np.ndarray:
        """The learned representation, with a row for each node or graph."""
        return self._ask(self._fitted().model.embeddings, data)

    def score(self, data: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The `metric` on the data's test labels, or on all its labels if it has no split.

        An error such as "mae" is negated, since scikit-learn takes more to be better.
        """
        data = self._labelled(self._to_score(data, own_labels=y is None), y, sample_weight)
        if data.labels is None:
            raise InputError("There are no labels to score against.")
        rows = data.splits[0].test if data.splits else data.labels.known
        if not (rows & data.labels.known).any():
            raise InputError("There are no test labels to score against.")
        return self._fitted().tested(data.labels, rows, self._outputs(data)).merit(self.metric_)

    def _read(self, data: Any, own_labels: bool = True) -> Data:
        """The data in our own types."""
        raise NotImplementedError

    def _to_score(self, data: Any, own_labels: bool = True) -> Data:
        """The same, as the fit's schema reads it."""
        return self._read(data, own_labels).read_by(self._fitted().schema)

    def _with_labels(self, data: Data, y: Any) -> Data:
        """With `y` as its labels if that is given, and in any case with labels of our kind."""
        raise NotImplementedError

    def _labelled(self, data: Data, y: Any, weights: Any) -> Data:
        data = self._with_labels(data, y)
        if weights is None or data.labels is None:
            return data
        return data.with_task(labels=data.labels.weighted(weights))

    def _labelled_with(self, data: Data, labels: Labels | None) -> Data:
        if labels is not None and len(labels) != len(data.ids):
            raise InputError(
                f"There are {len(labels):,} labels for {len(data.ids):,} {self.task}. Give one for "
                "each."
            )
        return data.with_task(labels=labels)

    def _adopt(self, pipeline: Pipeline) -> Self:
        self.settings_, self.metric_ = pipeline.plan.settings, pipeline.plan.metric
        self.history_ = {name: curve.tolist() for name, curve in pipeline.curves.items()}
        return super()._adopt(pipeline)

    def _queue(self) -> Queue | None:
        return None

    def _answers(self, data: Any, coverage: float | None = None, reasons: int = 0) -> Answers:
        data, pipeline = self._to_score(data), self._fitted()
        with self._workspace(pipeline.job(), data) as (space, placed):
            blocks = pipeline.blocks(placed, space)
            explainer = Explainer(pipeline, placed, blocks, space)
            answers = Answers.by(explainer, coverage, self._queue(), reasons)
        if data.parts:
            return answers
        # What was placed ends with the workspace. A ranking's labels are the model's positives.
        return replace(answers, data=data.with_task(labels=answers.data.labels))

    def _outputs(self, data: Any) -> np.ndarray:
        return self._ask(self._fitted().model.outputs, data)

    def _ask(self, compute: Callable[[Blocks], Tall], data: Any) -> np.ndarray:
        if (data := self._to_score(data)).parts is not None:
            raise InputError(
                "This graph was read in parts, and holds only a sample of its nodes. predict_frame "
                "and write_predictions answer for them all. For arrays, read it with more `memory`."
            )
        with self._workspace(self._pipeline.job(), data) as (space, data):
            found = space.store.owned(dense(compute(self._pipeline.blocks(data, space))))
        answered = data.task.entities.answerable
        return found if answered.all() else np.where(answered[:, None], found, np.nan)


class OfNodes(Estimator):
    task = "nodes"

    def explain(self, data: Any, node: Any, label: Any = None) -> dict[str, Any]:
        """What moved one node's answer: its number, its score, or its probability of a label.

        Args:
            data: The graph.
            node: The node's id. In a graph without ids, that is its position.
            label: The class to explain, if not the predicted one.

        Returns:
            JSON values. `reasons`, `labelled` and `neighbours` are lists, in which `effect`
            is how far the answer falls without that thing. `meanings` says how.
        """
        graph, pipeline = self._to_score(data), self._fitted()
        with progress_bar(self.verbose) as progress:
            space = Workspace(self.device, progress=progress)
            return explanation(pipeline, graph, node, label, space)

    def _read(self, data: Any, own_labels: bool = True) -> Data:
        if hasattr(data, "node_types") or hasattr(data, "edge_index"):
            data = Graph.from_pyg(data)
        if not isinstance(data, Data) or data.task.entities.level != "nodes":
            raise InputError(
                f"This model labels the nodes of one Graph, but it was given a "
                f"{type(data).__name__}. Build one with read_graph or a Graph.from_… constructor."
            )
        return data


class OfGraphs(Estimator):
    task = "graphs"

    def explain(self, data: Any, molecule: Any, label: Any = None) -> dict[str, Any]:
        """What moved the answer for one molecule, or other whole graph.

        Args:
            data: The molecules or graphs.
            molecule: Its id. In a table without ids, that is its position.
            label: The class to explain, if not the predicted one.

        Returns:
            JSON values. `reasons`, and a molecule's `parts`, are lists in which `effect` is how far
            the answer falls without that thing. `labelled` are the most similar molecules, and
            `drawing` is SVG.
        """
        data, pipeline = self._to_score(data), self._fitted()
        explain = molecule_explanation if pipeline.molecules else explanation
        return explain(pipeline, data, molecule, label, Workspace(self.device))

    def _to_score(self, data: Any, own_labels: bool = True) -> Data:
        if are_smiles(data):
            return from_smiles(data, self._fitted().schema)
        return super()._to_score(data, own_labels)

    def _read(self, data: Any, own_labels: bool = True) -> Data:
        if isinstance(data, Data) and data.task.entities.level == "nodes":
            raise InputError(
                "This model labels whole graphs, but it was given one Graph. Pass a list of them, "
                "or say which graph each row belongs to with `graph_id`."
            )
        if isinstance(data, Data):
            return data
        if are_smiles(data):
            return from_smiles(data)
        return stack_graphs(data, own_labels)


def around(kind: type[Estimator], pipeline: Pipeline, device: str) -> Estimator:
    """An estimator of this kind, as if it had fitted the pipeline."""
    plan, queue = pipeline.plan, pipeline.plan.queue
    asked = {name: each for name, each in values_of(plan, FitOptions).items() if each is not None}
    if queue:
        asked |= {"positive": queue.positive, "flag_top": queue.top}
        asked |= {"flag_precision": queue.precision}
    return kind(device=device, random_state=plan.seed, **asked)._adopt(pipeline)
