"""Folds that go forward in time, and an estimate for the period that comes next."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hopstack.graph.history import History
from hopstack.graph.labels import Split
from hopstack.runtime.messages import InputError
from hopstack.schema.times import written
from hopstack.targets.examples import Supervision
from hopstack.targets.scales import Scale, scale_of
from hopstack.validation.estimate import estimate
from hopstack.validation.held_out import HeldOut
from hopstack.validation.splitter import GroupSplitter, Seed, Trial

_PERIODS, _HELD_SHARE, _MOST_HELD = 5, 0.5, 10_000
# A period counts this much beside the next one.
_FADING = 0.7
# As a logarithm. Two periods alone would give an interval without meaning.
_WIDEST = 4
_ONE_PERIOD = "Only one period could be scored, so the interval allows for no change in time."


def periods_of(times: np.ndarray, count: int, horizon: float) -> np.ndarray:
    """The first dates of the last periods, which have about equal numbers of these labels.

    They cover the later half, or more if that has too few dates. Each has earlier labels to learn.
    """
    dates = np.unique(times)
    dates = dates[dates > dates[0] + horizon] if len(dates) else dates
    if len(dates) <= count:
        return dates
    shares = 1 - _HELD_SHARE * np.arange(count, 0, -1) / count
    places = np.searchsorted(dates, np.quantile(times, shares, method="higher"))
    # Each moves back as far as it must to be a date of its own.
    turns = np.arange(count)
    places = np.minimum(places - turns, len(dates) - count)
    places = np.minimum.accumulate(places[::-1])[::-1].clip(0) + turns
    return dates[places]


def forward_splits(history: History, known: np.ndarray, count: int) -> list[Split]:
    """Each of the last periods is tested, after training on what was known by then."""
    starts = periods_of(history.times[known], count, history.horizon)
    if len(starts) < count:
        raise InputError(
            f"Only {len(starts)} of the labels' dates come over a horizon after the first, so "
            f"there cannot be {count} periods."
        )
    period, none = np.searchsorted(starts, history.times, "right"), np.zeros_like(known)
    return [Split(known & (period < k), none, known & (period == k)) for k in range(1, count + 1)]


@dataclass(frozen=True, eq=False)
class ForwardSplitter(GroupSplitter):
    """The groups are periods. Group 0 is all that comes before the first, and is never held out."""

    times: np.ndarray
    horizon: float

    @classmethod
    def of(cls, history: History, labelled: np.ndarray) -> Self:
        starts = periods_of(history.times[labelled], _PERIODS, history.horizon)
        period = np.searchsorted(starts, history.times, "right")
        return cls(period, "periods", history.times, history.horizon)

    def trials(self, labels: Supervision, count: int, seed: Seed) -> list[Trial]:
        """The latest first. Each trains on the labels that were known before its period."""
        train, trials = labels.train, []
        times, periods = self.times[train.rows], self.groups(train.rows)
        for period in np.unique(periods[periods > 0])[::-1]:
            held = np.flatnonzero(periods == period)
            seen = train.take(np.flatnonzero(times + self.horizon < times[held].min()))
            if len(seen) and labels.target.is_enough(seen.values):
                some = train.take(held[:: 1 + len(held) // _MOST_HELD])
                trials.append(Trial(replace(labels, train=seen), some))
        return trials

    def worth(self, rows: np.ndarray) -> np.ndarray:
        """A node that is asked about again and again says less each time."""
        return np.full(len(rows), 0.5, np.float32)

    def name(self, count: int) -> str:
        return f"predicting each of the last {count} periods from those before it"


@dataclass(frozen=True, eq=False)
class Forward:
    """What `DistanceMatching` is to other data."""

    folds: ForwardSplitter

    def serves(self, held_out: HeldOut) -> bool:
        return False

    def judged(
        self, held_out: HeldOut, outputs: Callable[[], np.ndarray]
    ) -> tuple[HeldOut, "Outlook"]:
        held_out = replace(held_out, examples=replace(held_out.examples, weights=None))
        return held_out, Outlook(self.folds, held_out.examples.rows)


@dataclass(frozen=True, eq=False)
class Outlook:
    """What `LabelSample` is to other data."""

    folds: ForwardSplitter
    rows: np.ndarray

    def summary(self) -> dict[str, Any]:
        times = self.folds.times[self.rows]
        text = (
            f"The questions from {written(times.min())} to {written(times.max())} were answered as "
            "they came, each period from the labels that were known by then. The estimate is for "
            "the next period, if it is no more unlike these than they are unlike each other."
        )
        periods = len(np.unique(self.folds.groups(self.rows)))
        return {
            "text": text,
            "differs_in": {},
            "held_out_together": "periods",
            "independent": periods,
            "beyond": 0.0,
        }

    def estimate(
        self, held_out: HeldOut, metric: str, outputs: Callable[[], np.ndarray]
    ) -> dict[str, Any]:
        """With each period's score, and an interval for one more of them."""
        found = estimate(held_out, metric)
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

    def _periods(self, held_out: HeldOut, metric: str) -> Iterator[dict[str, Any]]:
        groups, examples = self.folds.groups(self.rows), held_out.examples
        for period in np.unique(groups):
            places = np.flatnonzero(groups == period)
            times = self.folds.times[self.rows[places]]
            varied = examples.target.is_enough(examples.values[places])
            yield {
                "from": written(times.min()),
                "to": written(times.max()),
                "labels": len(places),
                "score": held_out.score(metric, places) if varied else None,
            }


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
