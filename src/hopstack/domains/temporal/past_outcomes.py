"""The featurizer of labels that are made from events: what the outcome was in the last periods."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from hopstack.domains.temporal.scaling import scale_of, scaled
from hopstack.features.block import Block, Feature, FeatureGroup
from hopstack.features.columns.scalers import Standardiser
from hopstack.features.featurizer import Featurizer
from hopstack.features.measures import Measure, Sample
from hopstack.features.setup import Setup
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import DatedNodes
from hopstack.graph.task import Task
from hopstack.runtime.messages import InputError
from hopstack.runtime.store.codec import stored
from hopstack.schema.times import DAY, span_in_words
from hopstack.targets.numbers import Numbers
from hopstack.validation.held_out import HeldOut

_NAME, _MOST_CLASSES = "its earlier outcomes", 16
# An event that is this many horizons old is as good as none.
_OLDEST = 24


@stored("past outcomes")
@dataclass(frozen=True, eq=False)
class PastOutcomes(Featurizer):
    """They take the place of earlier labels, and are worked out from the node's own events.

    Attributes:
        classes: Those that get a column each, if the outcome is a text.
        usual: What stands for each column's value where none of the periods has one.
    """

    classes: list[str]
    usual: list[float]
    scaler: Standardiser
    bounds: np.ndarray

    @classmethod
    def fit(cls, dataset: Dataset, task: Task, setup: Setup) -> Self | None:
        if (early := early_from_events(task)) is None:
            return None
        last, classes = _last_outcomes(early), []
        if last.dtype not in (pl.Float64, pl.Boolean):
            counts = last.cast(pl.String).drop_nulls().alias("class").value_counts()
            common = counts.sort("count", "class", descending=True)["class"]
            classes = common.head(_MOST_CLASSES).to_list()
        means = last.to_frame().select(_measures(last.name, classes)).mean()
        usual = [mean or 0.0 for mean in means.row(0)]
        return cls(classes, usual, *scale_of(_block(early, classes, usual), early.times, 0))

    def transform(self, dataset: Dataset, task: Task, setup: Setup) -> Block:
        if task.dated is None or task.dated.from_events is None:
            raise InputError(
                "The model makes its features from a log of events. Read this one with "
                "schema=model.schema_."
            )
        return scaled(_block(task.dated, self.classes, self.usual), self.scaler, self.bounds)

    def reads(self) -> dict[str, list[str]]:
        return {}

    def measures(self, sample: Sample) -> Iterator[Measure]:
        """The events' own counts and totals say the same more plainly, if they can."""
        dated = sample.task.dated
        assert dated is not None
        assert dated.from_events is not None
        past = dated.from_events.past[sample.rows]
        last, span = past.columns[0], span_in_words(dated.horizon)
        unit = "number" if past[last].dtype == pl.Float64 else "flag"
        for name, each in zip(self.classes or [""], _measures(last, self.classes), strict=True):
            text = f"outcome{f' = {name}' * bool(name)} in the last {span}"
            feature = Feature(text, "labels", "outcome", "latest", dated.horizon)
            yield Measure(feature, past.select(each).to_numpy()[:, 0], text, "", unit, complexity=2)
        says = "last event that counts ", " ago"
        feature = Feature(
            f"time since the {says[0].strip()}", "labels", None, "days since the latest"
        )
        yield Measure(feature, past["age"].to_numpy() / DAY, "recency", "", "duration", (), says, 2)

    def describe(self) -> list[dict[str, Any]]:
        width = self.bounds.shape[1]
        return [{"column": _NAME, "type": "history", "encoding": "last periods", "width": width}]


def early_from_events(task: Task) -> DatedNodes | None:
    """The entities that a featurizer may be fitted on, if the task is of a log."""
    if task.dated is None or task.dated.from_events is None:
        return None
    return task.dated.take(np.flatnonzero(task.dated.times <= task.cutoff))


def plain_rule(entities: DatedNodes, held_out: HeldOut, metric: str) -> dict[str, Any]:
    """For the estimate: what a rule of thumb scores on the same labels, if they are of a log."""
    held = held_out.examples
    if entities.from_events is None or not len(held):
        return {}
    if isinstance(held.target, Numbers):
        answers = last_amounts(entities)[held.rows]
        name, value = "as in the last period", Numbers().score(metric, held.values, answers)
    else:
        name = "recency alone"
        value = held_out.rival(held_out.baselines[name], metric).score(metric)
    return {"plain_rule": {"name": name, "value": float(value)}}


def last_amounts(entities: DatedNodes) -> np.ndarray:
    """The plain rule's answers for numbers, as a column."""
    last = _last_outcomes(entities).cast(pl.Float64, strict=False)
    return last.fill_null(last.mean() or 0).to_numpy()[:, None]


def _last_outcomes(entities: DatedNodes) -> pl.Series:
    """Each one's outcome in the latest of its periods that has one."""
    assert entities.from_events is not None
    return entities.from_events.past.select(pl.coalesce(pl.exclude("age"))).to_series()


def _measures(period: str, classes: list[str]) -> list[pl.Expr]:
    cells = pl.col(period)
    found = [cells.cast(pl.String) == name for name in classes] or [cells]
    return [each.cast(pl.Float64).alias(f"{period}, {k}") for k, each in enumerate(found)]


def _block(entities: DatedNodes, classes: list[str], usual: list[float]) -> Block:
    assert entities.from_events is not None
    past, span = entities.from_events.past, entities.horizon
    periods = [name for name in past.columns if name != "age"]
    # Only a number is an amount, which is scaled so that the plain rule can be learned.
    last = "last" if past[periods[0]].dtype == pl.Float64 else "latest"
    found: dict[Feature, pl.Expr] = {}
    by_class = zip(*(_measures(period, classes) for period in periods), strict=True)
    for name, values, fill in zip(classes or [""], by_class, usual, strict=True):
        called = f"outcome = {name}" if classes else "outcome"
        for count, value in ((1, pl.coalesce(values)), (len(periods), pl.mean_horizontal(values))):
            text = f"{called} in the last {span_in_words(count * span)}"
            found[Feature(text, "labels", "outcome", last, count * span)] = value.fill_null(fill)
    lacking = Feature(f"no outcome in the last {span_in_words(span)}", "labels", None, "latest")
    found[lacking] = pl.col(periods[0]).is_null()
    unit, oldest = min(span, DAY), _OLDEST * span
    age = pl.col("age").fill_null(oldest).clip(0, oldest)
    found[Feature("recency of what counts", "labels", None, "recency")] = -(age / unit).log1p()
    table = past.select(
        each.cast(pl.Float32).alias(str(k)) for k, each in enumerate(found.values())
    )
    columns = tuple(each._replace(name=f"{_NAME}: {each.name}") for each in found)
    group = FeatureGroup(_NAME, "number", 0, len(columns), "near")
    return Block(table.to_numpy(writable=True, order="c"), (group,), columns)
