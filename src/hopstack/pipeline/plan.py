"""What is to be fitted, checked before any long work."""

import numbers
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self, get_args

import numpy as np

from hopstack.domains.relational.featurizer import fit_encoder
from hopstack.domains.temporal.ensemble import TemporalEnsemble
from hopstack.features.blocks import Blocks
from hopstack.features.catalogue import blocks_to_fit
from hopstack.features.columns.encoder import Encoder
from hopstack.features.columns.text_embedding import advise_on_text_model
from hopstack.graph.history import refuse_dates
from hopstack.graph.units import Data, Task, nodes_of, units_of
from hopstack.models.on_union import OnUnion
from hopstack.models.recipe import Recipe, Settings
from hopstack.models.settings import checked_settings
from hopstack.models.training.run import Effort, Run
from hopstack.pipeline.budget import Job
from hopstack.pipeline.lookup import Kind, find_recipe, suited
from hopstack.pipeline.supervision import labels_of, supervise
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import InputError, note, unknown_name
from hopstack.runtime.store.codec import stored
from hopstack.targets.numbers import Numbers
from hopstack.targets.positives import Positives
from hopstack.validation.queue import Queue

_KINDS: dict[type, Kind] = {Numbers: "numbers", Positives: "cases"}


@stored("plan")
@dataclass(frozen=True, kw_only=True)
class Plan:
    """The estimators' arguments that decide the result of a fit.

    Attributes:
        settings: Every setting of the model.
        changed: Those that the user gave.
        kind: Of label, which decides the model's form and its defaults.
        coverage: Of the intervals around numbers, unless another is asked for.
        on_union: Whether a named model reads several kinds of node as one graph.
        dated: Whether the rows are questions, each as of a date.
    """

    task: Task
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
        cls,
        data: Data,
        model: str = "auto",
        *,
        settings: Settings | None = None,
        effort: Any = "standard",
        metric: str | None = None,
        class_shares: Any = None,
        cross_validate: bool = False,
        seed: int | None = 0,
        positive: Any = None,
        flag_top: int | None = None,
        flag_precision: float | None = None,
    ) -> Self:
        task = units_of(data).task
        recipe, target = find_recipe(model, task), labels_of(data).target
        kind: Kind = next((k for of, k in _KINDS.items() if isinstance(target, of)), "classes")
        changes = checked_settings(recipe := suited(recipe, kind), settings)
        if class_shares is not None and model != "auto":
            raise InputError(f"Only the model 'auto' uses class shares, not {model!r}.")
        if effort not in get_args(Effort):
            raise unknown_name("effort", effort, get_args(Effort))
        queue = Queue.asked(target, positive, flag_top, flag_precision)
        graph = nodes_of(data)
        if model != "auto":
            refuse_dates(graph.history, f"The model {model}", "With --time, use the model auto")
        if graph.relations and model != "auto":
            text = f"{model} reads the union of the relations, as one graph without edge features"
            note("guessed", f"{text}. The model auto also follows each of them on its own.")
        return cls(
            on_union=bool(graph.other_kinds) and model != "auto",
            dated=graph.history is not None,
            task=task,
            model=model,
            settings={**recipe.defaults, **changes},
            changed=list(changes),
            effort=effort,
            metric=target.checked_metric(metric),
            class_shares=None if class_shares is None else _plain_shares(class_shares),
            cross_validate=bool(cross_validate or queue),
            seed=checked_seed(seed),
            kind=kind,
            queue=queue,
        )

    @property
    def recipe(self) -> Recipe:
        recipe = find_recipe(self.model, self.task)
        if self.dated:
            recipe = replace(recipe, fit=TemporalEnsemble.fit, networks_at=())
        if self.on_union:
            recipe = replace(recipe, fit=partial(OnUnion.fit, on=recipe.fit))
        return suited(recipe, self.kind)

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

    def encode(self, data: Data, space: Workspace) -> tuple[Encoder, Blocks]:
        """An encoder fitted on the data, and the blocks that a model learns from."""
        labels = supervise(data, self.class_shares)
        encoder = fit_encoder(data, self.settings.get("scaling", "tfidf"), space.progress)
        advise_on_text_model(encoder.rows(data), encoder.describe(), len(labels.train))
        inputs = encoder.transform(data, space.store, space.progress)
        return encoder, blocks_to_fit(inputs, labels, self.seed, space.device)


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
