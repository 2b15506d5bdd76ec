"""The featurizer of a node's pace of events, and of how overdue its next one is.

The figures follow the BG/NBD model of repeat purchases (Fader, Hardie and Lee 2005), with round
numbers in place of its parameters. Trees cannot form such ratios for the few busiest nodes, whose
errors count the most.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from hopstack.domains.temporal.past_outcomes import early_from_events
from hopstack.domains.temporal.scaling import scale_of, scaled
from hopstack.features.block import Block, Feature, FeatureGroup
from hopstack.features.columns.scalers import Standardiser
from hopstack.features.featurizer import Featurizer
from hopstack.features.measures import Measure, Sample
from hopstack.features.setup import Setup
from hopstack.graph.dataset import Dataset
from hopstack.graph.entities import DatedNodes
from hopstack.graph.task import Task
from hopstack.runtime.store.codec import stored

_NAME = "its pace"
# Before any repeat, a node is taken to have had so many events in so many horizons.
_IMAGINED_EVENTS, _IMAGINED_TIME = 0.25, 0.25


@stored("pace")
@dataclass(frozen=True, eq=False)
class Pace(Featurizer):
    """Of the events that count towards an outcome."""

    scaler: Standardiser
    bounds: np.ndarray

    @classmethod
    def fit(cls, dataset: Dataset, task: Task, setup: Setup) -> Self | None:
        if (early := early_from_events(task)) is None:
            return None
        return cls(*scale_of(_block(early), early.times, 0))

    def transform(self, dataset: Dataset, task: Task, setup: Setup) -> Block:
        assert task.dated is not None
        return scaled(_block(task.dated), self.scaler, self.bounds)

    def reads(self) -> dict[str, list[str]]:
        return {}

    def measures(self, sample: Sample) -> Iterator[Measure]:
        """None: the counts and ages that it is made of say the same in their own units."""
        yield from ()


def _block(entities: DatedNodes) -> Block:
    assert entities.from_events is not None
    past, span = entities.from_events.past, entities.horizon
    count, first = (np.nan_to_num(1.0 * each.to_numpy()) for each in entities.from_events.so_far)
    known = first / span + _IMAGINED_TIME
    overdue = count * np.log(known / (known - np.nan_to_num(past["age"].to_numpy()) / span))
    stays = 2 * (count + 1) / (2 * (count + 1) + np.exp(overdue.clip(max=30)))
    pace = (count - 1 + _IMAGINED_EVENTS).clip(0) / known
    found = {
        ("how overdue the next event is", "latest"): np.log1p(overdue),
        ("chance that it is still active", "latest"): stays,
        ("events in a horizon", "latest"): np.log1p(pace),
    }
    if past.dtypes[0] == pl.Float64:  # These are amounts.
        usual = past.drop("age").mean_horizontal().fill_null(0).to_numpy()
        found["events to expect", "last"] = pace * stays
        found["outcome to expect", "last"] = usual * stays
    columns = tuple(Feature(f"{_NAME}: {name}", "labels", None, how, span) for name, how in found)
    group = FeatureGroup(_NAME, "number", 0, len(columns), "near")
    return Block(np.column_stack([*found.values()]).astype(np.float32), (group,), columns)
