"""What is to be fitted, checked before any long work."""

import numbers
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, cast, get_args

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.features.columns.text_embedding import advise_on_text_model
from hopstack.features.featurizer import FeatureUnion
from hopstack.graph.data import Data
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import Level
from hopstack.models.on_union import OnUnion
from hopstack.models.recipe import Recipe, Settings
from hopstack.models.settings import checked_settings
from hopstack.models.training.run import Effort, Run
from hopstack.options.declare import values_of
from hopstack.options.model import FitOptions, QueueOptions
from hopstack.pipeline.budget import Job
from hopstack.pipeline.domains import blocks_to_fit, featurize
from hopstack.pipeline.lookup import Kind, find_recipe, suited
from hopstack.pipeline.supervision import labels_of, supervise
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import InputError, note, unknown_name
from hopstack.runtime.store.codec import stored
from hopstack.schema.times import require_horizon
from hopstack.targets.numbers import Numbers
from hopstack.targets.positives import Positives
from hopstack.validation.queue import Queue

_KINDS: dict[type, Kind] = {Numbers: "numbers", Positives: "positives"}


@stored("plan")
@dataclass(frozen=True, kw_only=True)
class Plan:
    """The estimators' arguments that decide the result of a fit.

    Attributes:
        settings: Every setting of the model.
        changed: Those that the user gave.
        kind: Of label, which decides the model's form and its defaults.
        coverage: Of the intervals around numbers, unless another is asked for.
        on_union: Whether a named model reads several node types as one graph.
        dated: Whether each entity is as of a cutoff time.
    """

    level: Level
    model: str
    settings: dict[str, Any]
    changed: list[str]
    effort: Effort
    metric: str
    class_shares: dict[str, float] | list[float] | None
    cross_validate: bool
    seed: int
    kind: Kind = "classes"
    queue: Queue | None = None
    coverage: float | None = None
    on_union: bool = False
    dated: bool = False

    @classmethod
    def of(
        cls, data: Data, model: str = "auto", cross_validate: bool = False, **options: Any
    ) -> Self:
        """`options` are the other `FitOptions`."""
        asked, task, dataset = FitOptions(model=model, **options), data.task, data.dataset
        recipe, target = find_recipe(model, task.entities.level), labels_of(data).target
        kind: Kind = next((k for of, k in _KINDS.items() if isinstance(target, of)), "classes")
        changes = checked_settings(recipe := suited(recipe, kind), asked.settings)
        if (shares := asked.class_shares) is not None and model != "auto":
            raise InputError(f"Only the model 'auto' uses class shares, not {model!r}.")
        trainable = labels_of(data).values[task.trainable]
        queue = Queue.asked(target, **values_of(asked, QueueOptions))
        if model != "auto" and data.schema.parted_by:
            raise InputError(
                "This data is over the memory budget, and only the model auto can work on it in "
                f"parts, not {model}. Raise `memory`."
            )
        if model != "auto":
            task.refuse_dates(f"The model {model}", "With `time`, use the model auto")
        if task.dated is not None:
            require_horizon(data.schema.options.horizon)
        if model not in ("auto", "mlp"):  # One follows negative edges, and the other reads none.
            _refuse_only_negative_edges(dataset, model)
        if dataset.edge_types and model != "auto":
            text = (
                f"The model {model} merges all the edge types into one graph, without edge features"
            )
            note("guessed", f"{text}. The model auto also uses each edge type separately.")
        return cls(
            level=task.entities.level,
            model=model,
            settings={**recipe.defaults, **changes},
            changed=list(changes),
            effort=checked_effort(asked.effort),
            metric=target.checked_metric(asked.metric or target.metric_for(trainable)),
            class_shares=None if shares is None else _plain_shares(shares),
            cross_validate=bool(cross_validate or queue),
            seed=checked_seed(asked.random_state),
            kind=kind,
            queue=queue,
            on_union=bool(dataset.other_node_types) and model != "auto",
            dated=task.dated is not None,
        )

    @property
    def recipe(self) -> Recipe:
        recipe = find_recipe(self.model, self.level)
        if self.dated:
            recipe = replace(recipe, networks_at=())
        if self.on_union:
            recipe = replace(recipe, fit=partial(OnUnion.fit, on=recipe.fit))
        return suited(recipe, self.kind, self.dated)

    @property
    def changes(self) -> dict[str, Any]:
        return {name: self.settings[name] for name in self.changed}

    def with_settings(self, settings: Settings) -> Self:
        """With these changes to the model's defaults, in place of its own."""
        changes = checked_settings(self.recipe, settings)
        return replace(self, settings={**self.recipe.defaults, **changes}, changed=list(changes))

    def job(self, data: Data) -> Job:
        obstacle = self.recipe.obstacle(self.settings)
        return Job(self.model, self.settings, labels_of(data).target.width, obstacle)

    def run(self, space: Workspace) -> Run:
        return Run(
            seed=self.seed,
            effort=self.effort,
            metric=self.metric,
            device=space.device,
            workers=space.workers,
            progress=space.progress,
        )

    def encode(self, data: Data, space: Workspace) -> tuple[FeatureUnion, Blocks]:
        """Fitted featurizers, and a model's blocks, of data that has passed the leak check."""
        labels = supervise(data, self.class_shares)
        setup = replace(space.setup(data), bags=self.settings.get("scaling", "tfidf"))
        featurizers, inputs = featurize(data, setup)
        advise_on_text_model(data, featurizers.describe(), len(labels.train))
        return featurizers, blocks_to_fit(inputs, labels, self.seed, space.device)


def _refuse_only_negative_edges(dataset: Dataset, model: str) -> None:
    if {each.negative for each in dataset.edge_types.values() if len(each)} == {True}:
        raise InputError(
            f"All the edges have negative weights, and {model} leaves such edges out, so it would "
            "have none. Make the weights positive, as exp does for log-probabilities, leave their "
            "column out with `ignore`, or pass `model='auto'`."
        )


def checked_effort(effort: str) -> Effort:
    if effort not in get_args(Effort):
        raise unknown_name("effort", effort, get_args(Effort))
    return cast(Effort, effort)


def checked_seed(seed: int | None) -> int:
    """`None` draws one."""
    if seed is None:
        return int(np.random.default_rng().integers(2**31))
    if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**32:
        raise InputError(f"The seed must be a whole number from 0 to 2³² − 1, not {seed!r}.")
    return int(seed)


def _plain_shares(shares: Any) -> dict[str, float] | list[float]:
    try:
        if hasattr(shares, "items"):  # Also a pandas Series, whose order says nothing.
            return {str(name): float(share) for name, share in shares.items()}
        return np.asarray(shares, dtype=float).tolist()
    except (TypeError, ValueError):
        raise InputError("The class shares need a positive number for each class.") from None
