"""The estimate for the period that comes next."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hopstack.domains.temporal.past_outcomes import plain_rule
from hopstack.domains.temporal.splitter import ForwardSplitter
from hopstack.features.blocks import Blocks
from hopstack.graph.entities import DatedNodes
from hopstack.graph.task import Task
from hopstack.runtime.messages import counted
from hopstack.schema.times import written
from hopstack.targets.scales import Scale, scale_of
from hopstack.validation.copies import with_copies_together
from hopstack.validation.cross_validation import CrossValidation, Evidence
from hopstack.validation.estimate import estimate
from hopstack.validation.held_out import HeldOut
from hopstack.validation.splitter import GroupSplitter, Splitter

# A period counts this much beside the next one.
_FADING = 0.7
# As a logarithm. Two periods alone would give an interval without meaning.
_WIDEST = 4
_ONE_PERIOD = (
    "Only one period could be scored, so the interval does not allow for changes over time."
)
_TOO_SHORT = (
    "The log is too short to test one period after learning from another, so some {} were held "
    "out on the same dates. The estimate and any intervals do not allow for changes over time."
)


@dataclass(frozen=True, eq=False)
class ForwardValidation(CrossValidation):
    """Where a log is too short for any period to follow a known label, nodes are held out."""

    entities: DatedNodes

    @classmethod
    def of(cls, blocks: Blocks, task: Task, plain: Splitter, seed: int) -> Self:
        folds, entities = with_copies_together(plain, blocks, task, seed), task.dated
        assert entities is not None
        if entities.from_events is not None and not folds.trials(blocks.labels, 1, seed):
            by_node = GroupSplitter(entities.nodes, "nodes")
            folds = GroupSplitter.of(task, blocks.known.rows, folds, 1) or by_node
        return cls(folds, entities)

    def serves(self, held_out: HeldOut) -> bool:
        return False

    def judged(
        self, held_out: HeldOut, outputs: Callable[[], np.ndarray]
    ) -> tuple[HeldOut, Evidence]:
        held_out = replace(held_out, examples=replace(held_out.examples, weights=None))
        rows = held_out.examples.rows
        if isinstance(self.folds, ForwardSplitter):
            return held_out, Outlook(self.folds, rows, self.entities)
        groups = np.unique(self.folds.groups(rows), return_inverse=True)[1]
        held_out = replace(held_out, groups=groups)
        return held_out, SameDates(self.folds.noun, held_out.independent, self.entities)


@dataclass(frozen=True, eq=False)
class SameDates:
    """The held-out labels of some nodes, from the dates that the others were learned from."""

    noun: str
    count: int
    entities: DatedNodes

    def summary(self) -> dict[str, Any]:
        return _summary(_TOO_SHORT.format(self.noun), self.noun, self.count)

    def estimate(
        self, held_out: HeldOut, metric: str, outputs: Callable[[], np.ndarray]
    ) -> dict[str, Any]:
        found = estimate(held_out, metric) | plain_rule(self.entities, held_out, metric)
        return found | {"caveats": [*found["caveats"], _TOO_SHORT.format(self.noun)]}

    def pooled(self, held_out: HeldOut) -> HeldOut:
        return held_out


@dataclass(frozen=True, eq=False)
class Outlook:
    """The held-out labels of some periods."""

    folds: ForwardSplitter
    rows: np.ndarray
    entities: DatedNodes

    def summary(self) -> dict[str, Any]:
        span = self._span(self.rows)
        periods = len(np.unique(self.folds.groups(self.rows)))
        text = (
            f"The rows from {span['from']} to {span['to']} were predicted one period at a time, "
            "using only the labels known before each period. The estimate assumes that the next "
            f"period resembles the {counted(periods, 'period')} tested."
        )
        return _summary(text, "periods", periods)

    def estimate(
        self, held_out: HeldOut, metric: str, outputs: Callable[[], np.ndarray]
    ) -> dict[str, Any]:
        """With each period's score, and an interval for one more of them."""
        found = estimate(self.pooled(held_out), metric)
        found |= plain_rule(self.entities, held_out, metric)
        if not (periods := list(self._periods(held_out, metric))):
            return found
        found["periods"] = periods
        scores = np.array([each["score"] for each in periods if each["score"] is not None])
        if len(scores) < 2:
            return found | {"caveats": [*found["caveats"], _ONE_PERIOD]}

        scale, pooled = scale_of(metric), found["value"]
        value, ends = _next_score(scores, scale, max(each["labels"] for each in periods))
        # It is never narrower than sampling alone would make it.
        ends = np.append(ends, value + np.array([found["low"], found["high"]]) - pooled)
        ends = ends.clip(0, 1) if scale.is_share else ends
        low, high = float(ends.min()), float(ends.max())
        return found | {"value": value, "low": low, "high": high, "held_out": pooled}

    def pooled(self, held_out: HeldOut) -> HeldOut:
        pool, count = held_out.examples.target.pooled, len(np.unique(self.folds.groups(self.rows)))
        baselines = {name: pool(each, count) for name, each in held_out.baselines.items()}
        return replace(held_out, outputs=pool(held_out.outputs, count), baselines=baselines)

    def _span(self, rows: np.ndarray) -> dict[str, str]:
        times, unit = self.folds.times[rows], self.folds.counted_in
        return {"from": written(times.min(), unit), "to": written(times.max(), unit)}

    def _periods(self, held_out: HeldOut, metric: str) -> Iterator[dict[str, Any]]:
        groups, examples = self.folds.groups(self.rows), held_out.examples
        for period in np.unique(groups):
            places = np.flatnonzero(groups == period)
            varied = examples.target.is_enough(examples.values[places])
            yield {
                **self._span(self.rows[places]),
                "labels": len(places),
                "score": held_out.score(metric, places) if varied else None,
            }


def _summary(text: str, together: str, count: int) -> dict[str, Any]:
    held = {"held_out_together": together, "independent": count}
    return {"text": text, "differs_in": {}, **held, "beyond": 0.0}


def _next_score(scores: np.ndarray, scale: Scale, labels: int) -> tuple[float, np.ndarray]:
    """A mean in which later scores count for more, and Student's 90% interval for one more."""
    from scipy.special import expit, logit, stdtrit

    # A share varies on the scale of its odds, and an error by a factor.
    if scale.is_share:
        bent = logit(scores.clip(0.5 / labels, 1 - 0.5 / labels))
    else:
        bent = np.log(np.abs(scale.perfect - scores).clip(1e-300))
    weights = _FADING ** np.arange(len(scores))[::-1]
    weights /= weights.sum()
    reach = stdtrit(len(scores) - 1, 0.95) * bent.std(ddof=1) * math.sqrt(1 + weights @ weights)
    ends = weights @ bent + np.array([-1, 1]) * min(reach, _WIDEST)
    ends = expit(ends) if scale.is_share else scale.perfect - scale.sign * np.exp(ends)
    return float(weights @ scores), ends
