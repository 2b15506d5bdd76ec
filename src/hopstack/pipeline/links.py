"""`LinkPipeline`: the way from a user's data to its likeliest links. A model file may hold one."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

from hopstack.domains.links.answers import LinkAnswers
from hopstack.domains.links.drivers import drivers_of
from hopstack.domains.links.fitting import fit_links
from hopstack.domains.links.from_data import LinkEncoder
from hopstack.domains.links.given_pairs import GivenPairs
from hopstack.domains.links.links import Links
from hopstack.domains.links.model import LinkModel
from hopstack.domains.links.task import as_links
from hopstack.graph.data import Data
from hopstack.graph.leaks.check import Leaks
from hopstack.graph.pairs import Pairs, pairs_of
from hopstack.models.training.device import warn_of_idle_gpu
from hopstack.models.training.run import Effort
from hopstack.options.model import EffortOptions, LinkOptions
from hopstack.pipeline.budget import Job
from hopstack.pipeline.model_file import Saved
from hopstack.pipeline.plan import checked_effort, checked_seed
from hopstack.pipeline.workspace import Workspace
from hopstack.runtime.messages import InputError, note, unknown_name
from hopstack.runtime.store.codec import stored
from hopstack.schema.schema import Schema
from hopstack.schema.times import span_in_words
from hopstack.validation.drivers import Drivers

_ANSWERS = {"yes": True, "true": True, "no": False, "false": False, "none": None}
_JOB = Job(
    "auto",
    {},
    1,
    "Predicting these links needs more memory than the budget, and cannot work from disk. Raise "
    "`memory`.",
)


@stored("link plan")
@dataclass(frozen=True, kw_only=True)
class LinkPlan:
    """The arguments of `LinkPredictor` that decide the result of a fit."""

    relation: str | None
    top: int
    repeats: bool | None
    effort: Effort
    seed: int
    level: ClassVar = "nodes"
    model: ClassVar = "auto"
    metric: ClassVar = "recall"
    settings: ClassVar[dict[str, Any]] = {}

    @classmethod
    def of(cls, options: LinkOptions, work: EffortOptions, model: str = "auto") -> Self:
        if str(model).strip().lower() != "auto":
            raise InputError(
                f"The model {model!r} cannot predict links. Links have a model of their own, so "
                "leave out `model`."
            )
        if (repeats := str(options.repeats).lower()) not in _ANSWERS:
            raise unknown_name("value of `repeats` called", options.repeats, ["yes", "no"])
        return cls(
            relation=options.relation,
            top=_checked_top(options.top, 10),
            repeats=_ANSWERS[repeats],
            effort=checked_effort(work.effort),
            seed=checked_seed(work.random_state),
        )

    def job(self, _: Data | None = None) -> Job:
        return _JOB

    def fit(self, links: Links, task: Pairs, space: Workspace) -> tuple[LinkModel, dict[str, Any]]:
        warn_of_idle_gpu(space.device, "links are predicted without one")
        asked: dict[str, Any] = {k: getattr(self, k) for k in ("top", "repeats", "seed", "effort")}
        return fit_links(links, horizon=task.horizon, progress=space.progress, **asked)


@stored("link pipeline")
@dataclass(frozen=True, eq=False, kw_only=True)
class LinkPipeline(Saved):
    """It holds no node and no link, so it serves whichever there are when it is asked."""

    plan: LinkPlan
    schema: Schema
    encoder: LinkEncoder
    model: LinkModel
    estimate: dict[str, Any]
    drivers: Drivers
    leaks: ClassVar = Leaks()

    @classmethod
    def fit(
        cls, plan: LinkPlan, data: Data, space: Workspace, reasons: int = 0, pairs: Any = None
    ) -> tuple[Self, LinkAnswers]:
        """The pipeline, and its answers for this data, so that they need not be prepared again."""
        task = pairs_of(data := as_links(data, plan.relation, to_fit=True))
        given = GivenPairs.read(pairs, data)
        encoder, links = LinkEncoder.fit_transform(data, space.setup(data))
        model, estimate = plan.fit(links, task, space)
        periods = [each | {"time": task.written(each["time"])} for each in estimate["by_date"]]
        schema = data.schema.with_options(task="links", directed=data.dataset.directed)
        drivers = drivers_of(recommender := model.prepare(links))
        pipeline = cls(
            plan=plan,
            schema=replace(schema, labels=[]),
            encoder=encoder,
            model=model,
            estimate=estimate | {"by_date": periods},
            drivers=drivers,
        )
        asked = plan.top, reasons, given, space.progress, space.workers
        return pipeline, LinkAnswers(data, recommender, drivers, *asked)

    @property
    def details(self) -> dict[str, Any]:
        """What ranks the targets, and whether known links may be among them."""
        return {"chosen": self.model.chosen, "repeats": self.model.repeats}

    def columns_read(self) -> set[str]:
        read = {name for each in self.encoder.encoders.values() for name in each.sources()}
        return read | {self.schema.options.weight or ""}

    def job(self) -> Job:
        return _JOB

    def answers(
        self, data: Data, space: Workspace, top: Any = None, reasons: int = 0, pairs: Any = None
    ) -> LinkAnswers:
        """For any data with the same columns."""
        if top not in (None, self.plan.top) and pairs is not None:
            note("warning", "`top` has no effect here, since every one of the `pairs` is scored.")
        data, top = as_links(data, self.plan.relation), _checked_top(top, self.plan.top)
        asked, fitted = pairs_of(data).horizon, self.model.horizon
        if asked and fitted and asked != fitted:
            raise InputError(
                f"The model predicts the links of the next {span_in_words(fitted)}. Leave out "
                "`horizon`, or fit again with the new one."
            )
        given = GivenPairs.read(pairs, data)
        recommender = self.model.prepare(self.encoder.transform(data, space.setup(data)))
        wanted = top, reasons, given, space.progress, space.workers
        return LinkAnswers(data, recommender, self.drivers, *wanted)


def _checked_top(top: Any, default: int) -> int:
    if top is not None and (isinstance(top, bool) or not hasattr(top, "__index__") or top < 1):
        raise InputError(f"`top` takes a whole number of 1 or more, and not {top!r}.")
    return default if top is None else int(top)
