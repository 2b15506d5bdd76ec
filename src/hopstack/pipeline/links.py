"""`LinkPipeline`: the way from a user's data to its likeliest links. A model file may hold one."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self, cast, get_args

from hopstack.domains.links.fitting import fit_links
from hopstack.domains.links.from_data import LinkEncoder
from hopstack.domains.links.links import Links
from hopstack.domains.links.model import LinkModel
from hopstack.features.setup import Setup
from hopstack.graph.assembly.links import as_links, pairs_of
from hopstack.graph.data import Data
from hopstack.models.training.run import Effort
from hopstack.options.model import EffortOptions, LinkOptions
from hopstack.pipeline.link_answers import LinkAnswers
from hopstack.pipeline.model_file import LINK_PIPELINE, load_model, write_model
from hopstack.pipeline.plan import checked_seed
from hopstack.runtime.messages import InputError, collecting_notes, unknown_name
from hopstack.runtime.progress import Callback
from hopstack.runtime.store.codec import stored
from hopstack.schema.schema import Schema
from hopstack.schema.times import span_in_words
from hopstack.schema.unread import unread_columns

_TOP = 10
_ANSWERS = {"yes": True, "true": True, "no": False, "false": False, "none": None}


@stored("link plan")
@dataclass(frozen=True, kw_only=True)
class LinkPlan:
    """The arguments of `LinkPredictor` that decide the result of a fit."""

    relation: str | None
    top: int
    repeats: bool | None
    effort: Effort
    seed: int

    @classmethod
    def of(cls, options: LinkOptions, work: EffortOptions, model: str = "auto") -> Self:
        """It is checked before any long work."""
        if str(model).strip().lower() != "auto":
            raise InputError(
                f"The model {model!r} cannot predict links. They are found by graph filters and "
                "ranked by trees, so leave out `model`."
            )
        if work.effort not in get_args(Effort):
            raise unknown_name("effort", work.effort, get_args(Effort))
        if (repeats := str(options.repeats).lower()) not in _ANSWERS:
            raise unknown_name("value of `repeats` called", options.repeats, ["yes", "no"])
        return cls(
            relation=options.relation,
            top=checked_top(options.top, _TOP),
            repeats=_ANSWERS[repeats],
            effort=cast(Effort, work.effort),
            seed=checked_seed(work.random_state),
        )

    def fit(
        self, links: Links, horizon: float | None, progress: Callback
    ) -> tuple[LinkModel, dict[str, Any]]:
        asked: dict[str, Any] = {k: getattr(self, k) for k in ("top", "repeats", "seed", "effort")}
        return fit_links(links, horizon=horizon, progress=progress, **asked)


@stored(LINK_PIPELINE)
@dataclass(frozen=True, eq=False, kw_only=True)
class LinkPipeline:
    """It holds no node and no link, so it serves whichever there are when it is asked.

    Attributes:
        schema: How the training data was read, and so how later data is.
        estimate: The recall to expect, as JSON values.
    """

    plan: LinkPlan
    schema: Schema
    encoder: LinkEncoder
    model: LinkModel
    estimate: dict[str, Any]

    @classmethod
    def fit(cls, plan: LinkPlan, data: Data, setup: Setup) -> tuple[Self, Links]:
        """On a task of pairs. Its links come back too, so that predicting need not encode them."""
        with collecting_notes():
            encoder, links = LinkEncoder.fit_transform(data, setup)
            model, estimate = plan.fit(links, (pairs := pairs_of(data)).horizon, setup.progress)
        periods = [each | {"time": pairs.written(each["time"])} for each in estimate["by_date"]]
        schema = data.schema.with_options(task="links", directed=data.dataset.directed)
        pipeline = cls(
            plan=plan,
            schema=replace(schema, labels=[]),
            encoder=encoder,
            model=model,
            estimate=estimate | {"by_date": periods},
        )
        return pipeline, links

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Nothing in the file is run as code."""
        return load_model(path, cls)

    def save(self, path: str | Path) -> None:
        write_model(path, self)

    @property
    def details(self) -> dict[str, Any]:
        """What ranks the targets, and whether known links may be among them."""
        return {"chosen": self.model.chosen, "repeats": self.model.repeats}

    def schema_to_score(self) -> Schema:
        """It also ignores the columns of a database that the model does not read."""
        read = [name for each in self.encoder.encoders.values() for name in each.sources()]
        unread = unread_columns(self.schema, [*read, self.schema.options.weight or ""])
        return self.schema.with_options(ignore=[*self.schema.options.ignore, *unread])

    def answers(self, data: Data, setup: Setup) -> LinkAnswers:
        """For any data with the same columns. This is the costly step, and each answer is cheap."""
        data = as_links(data, self.plan.relation)
        asked, fitted = pairs_of(data).horizon, self.model.horizon
        if asked and fitted and asked != fitted:
            raise InputError(
                f"The model predicts the links of the next {span_in_words(fitted)}. Leave out "
                "`horizon`, or fit again with the new one."
            )
        return LinkAnswers(data, self.model.prepare(self.encoder.transform(data, setup)))


def checked_top(top: Any, default: int) -> int:
    if top is not None and (isinstance(top, bool) or not hasattr(top, "__index__") or top < 1):
        raise InputError(f"`top` takes a whole number of 1 or more, and not {top!r}.")
    return default if top is None else int(top)
