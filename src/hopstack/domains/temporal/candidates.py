"""What `auto` tries on dated entities."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from hopstack.domains.temporal.blocks import TemporalBlocks
from hopstack.domains.temporal.learners import BoostedRatio, LastPeriod
from hopstack.features.blocks import Blocks
from hopstack.graph.entities import DatedNodes
from hopstack.models.histogram_trees import Shape
from hopstack.models.learners.boosted import FEWEST_TO_BOOST, Boosted, Pace
from hopstack.models.learners.forest import Forest
from hopstack.models.learners.linear import LinearModel
from hopstack.models.model import Fitted
from hopstack.models.selection.candidate import Candidate, Source
from hopstack.models.selection.stacking import Prior
from hopstack.models.training.run import Run
from hopstack.targets.examples import Examples
from hopstack.targets.numbers import Numbers

_MOST_LEARNED, _LEAST_LEAF = 50_000, 15
# The latest label weighs e to this power times as much as the earliest.
_RECENCY = 1.0
_VARIANCES = {"own": 0.3, "near": 1, "totals": 0.5, "far": 0.25}
_BOOSTED_COLUMNS = {"own": 32, "near": 96, "totals": 24, "far": 32}
_FOREST_COLUMNS = {"own": 16, "near": 64, "totals": 16, "far": 24}
# What held in one period holds less in the next, so small trees and short steps do best.
_SMALL = Shape(leaves=8, least_leaf=_LEAST_LEAF, columns=0.3, random_cuts=True, penalty=3.0)
_PACE = Pace(distance=4, shape=_SMALL._replace(leaves=5, least_leaf=30, penalty=15.0))
# A number says more than a class does, so there is more to learn from it.
_PACE_OF_NUMBERS = Pace(rounds=1.5, distance=8, shape=_SMALL)
_PACE_OF_RATIOS = Pace(rounds=0.5, distance=3, shape=_SMALL)
# A row's own columns may settle its label, in ways that only larger trees find.
_PACE_OF_ITS_OWN = Pace(rounds=0.5, distance=8, shape=_SMALL._replace(leaves=24))
# The share of zeros from which no one factor leads from the amounts' logarithms to their mean.
_OFTEN_ZERO = 0.05

Fit = Callable[[Blocks, Run], Fitted]


def dated_candidates(blocks: TemporalBlocks, run: Run) -> Iterator[Candidate]:
    def linear(variances: dict[str, float], penalty: float) -> Fit:
        present = {name: variances[name] for name in blocks.among(variances)}
        return partial(LinearModel.fit, variances=present, penalty=penalty)

    def trees(fit: Any, most: dict[str, int], **settings: Any) -> Fit:
        reads = blocks.among(most)
        return partial(fit, reads=reads, most=[most[name] for name in reads], **settings)

    count, numeric = len(blocks.known), isinstance(blocks.target, Numbers)
    # What comes next is mostly chance, which small leaves would learn by heart.
    leaf = min(_LEAST_LEAF, 1 + count // 300)
    shape = Shape(leaves=48, least_leaf=leaf, columns=0.15, rows=0.6, random_cuts=True)
    yield _tried("cautious linear on history", linear(_VARIANCES, 48.0 if numeric else 16.0))
    yield _tried("linear on history", linear(_VARIANCES, 2.0))
    # Without boosted trees beside it, the forest has to find the sharp cuts, so it is exact.
    forest = partial(Forest.fit, shape=shape if count >= FEWEST_TO_BOOST else None)
    yield _tried("trees on history", trees(forest, _FOREST_COLUMNS), share=0.5)
    if count >= FEWEST_TO_BOOST and _are_amounts(blocks.known):
        ratio = trees(BoostedRatio.fit, _BOOSTED_COLUMNS, pace=_PACE_OF_RATIOS)
        yield _tried("Tweedie trees on history", ratio)
    if count >= FEWEST_TO_BOOST and not needs_tweedie(blocks.known, run):
        pace = _PACE_OF_NUMBERS if numeric else _PACE
        yield _tried("boosted trees on history", trees(Boosted.fit, _BOOSTED_COLUMNS, pace=pace))
    if numeric and blocks.among(["amounts"]):
        yield _tried("as in the last periods", LastPeriod.fit)
    if not numeric and blocks.among(["recency"]):
        entities = blocks.inputs.entities
        is_rule = isinstance(entities, DatedNodes) and entities.from_events is not None
        source: Source = "recency alone" if is_rule else "both"
        yield _tried("recency alone", linear({"recency": 1}, 0.5), source, share=0.2)
    if blocks.among(["own"]):
        own_trees = (
            forest if count < FEWEST_TO_BOOST else partial(Boosted.fit, pace=_PACE_OF_ITS_OWN)
        )
        own = trees(own_trees, {"own": _BOOSTED_COLUMNS["own"]})
        yield _tried("trees on its own columns", own, "features only", share=0.2)


def needs_tweedie(known: Examples, run: Run) -> bool:
    """Whether the mean is wanted of amounts that are often zero."""
    amounts = run.metric != "mae" and _are_amounts(known)
    return amounts and bool(np.mean(known.values == 0) > _OFTEN_ZERO)


def _are_amounts(known: Examples) -> bool:
    """As spend is: never negative, and with a longer tail than an exponential distribution's."""
    values, numeric = known.values, isinstance(known.target, Numbers)
    return numeric and bool(values.min() >= 0 and values.std() > values.mean())


def _tried(name: str, fit: Fit, source: Source = "both", share: float = 1.0) -> Candidate:
    return Candidate(name, partial(_lately, fit=fit), source, Prior(share))


def _lately(blocks: Blocks, run: Run, fit: Fit) -> Fitted:
    """A fit to the latest labels, of which the later count for more."""
    assert isinstance(blocks.inputs.entities, DatedNodes)
    times = blocks.inputs.entities.times[blocks.known.rows]
    latest = np.sort(np.argsort(times, kind="stable")[-_MOST_LEARNED:])
    known, times = blocks.known.take(latest), times[latest]
    weights = known.row_weights() * np.exp(
        _RECENCY * np.searchsorted(np.sort(times), times) / len(times)
    )
    return fit(
        blocks.knowing(replace(known, weights=(weights / weights.mean()).astype(np.float32))), run
    )
