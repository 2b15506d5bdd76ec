"""The splitter that goes forward in time."""

from dataclasses import dataclass, replace

import numpy as np

from hopstack.graph.task import Task
from hopstack.targets.examples import Examples, Supervision
from hopstack.validation.splitter import BY_ROW, Fold, Seed, Splitter, Trial

_HELD_SHARE, _MOST_HELD = 0.5, 10_000
# Up to so many earlier labels, a period is predicted from them all.
_ALL_LEARNED = 4000
# Where groups last from one period to the next, each period holds out one of so many parts of them.
_PARTS_OF_GROUPS = 3


def periods_of(times: np.ndarray, count: int, lag: float) -> np.ndarray:
    """The first dates of the last periods, which have about equal numbers of these labels.

    They cover the later half, or more if that has too few dates. Each has earlier labels to learn.
    """
    dates = np.unique(times)
    dates = dates[dates > dates[0] + lag] if len(dates) else dates
    if len(dates) <= count:
        return dates
    shares = 1 - _HELD_SHARE * np.arange(count, 0, -1) / count
    places = np.searchsorted(dates, np.quantile(times, shares, method="higher"))
    # Each moves back as far as it must to be a date of its own.
    turns = np.arange(count)
    places = np.minimum(places - turns, len(dates) - count)
    places = np.minimum.accumulate(places[::-1])[::-1].clip(0) + turns
    return dates[places]


@dataclass(frozen=True, eq=False)
class ForwardSplitter(Splitter):
    """Each period is held out, after training on the labels that were known before it began.

    Attributes:
        period: Of each entity. Period 0 is all that comes before the first, and is never held out.
        lag, counted_in: As in `DatedNodes`.
        within: No group of this splitter is both trained on and held out.
    """

    period: np.ndarray
    times: np.ndarray
    lag: float
    within: Splitter
    counted_in: str | None
    # To lose one period is mostly bad luck.
    alike = False
    needs, noun = "dates. Name their column with `time`", "periods"

    @classmethod
    def of(cls, task: Task, rows: np.ndarray, base: Splitter, count: int) -> Splitter | None:
        if (entities := task.dated) is None:
            return None
        starts = periods_of(entities.times[rows], count, entities.lag)
        period = np.searchsorted(starts, entities.times, "right")
        return cls(period, entities.times, entities.lag, base, entities.counted_in)

    def split(self, examples: Examples, count: int, seed: Seed) -> list[Fold]:
        """The earliest first. Their number was settled with the periods."""
        times, periods = self.times[examples.rows], self.groups(examples.rows)
        groups, parts, folds = self.within.groups(examples.rows), None, []
        for period in np.unique(periods[periods > 0]):
            held = np.flatnonzero(periods == period)
            seen = np.flatnonzero(times + self.lag < times[held].min())
            if np.isin(groups[held], groups[seen]).any():
                parts = parts or self.within.split(examples, _PARTS_OF_GROUPS, seed)
                held = np.intersect1d(held, parts[period % len(parts)][1])
                seen = seen[~np.isin(groups[seen], groups[held])]
            folds += [(seen, held)] if len(held) else []
        return folds

    def trials(self, labels: Supervision, count: int, seed: Seed) -> list[Trial]:
        """The latest first. Of many labels, each learns from no more than the earliest could."""
        train = labels.train
        most = max(round((1 - _HELD_SHARE) * len(train)), _ALL_LEARNED)

        def latest(seen: np.ndarray) -> np.ndarray:
            times = self.times[train.rows[seen]]
            return seen[times >= np.sort(times)[-most:].min(initial=np.inf)]

        folds = [(latest(seen), held) for seen, held in reversed(self.split(train, count, seed))]
        return [
            Trial(
                replace(labels, train=train.take(seen)),
                train.take(held[:: 1 + len(held) // _MOST_HELD]),
            )
            for seen, held in folds
            if len(seen) and labels.target.is_enough(train.values[seen])
        ]

    def joining(self, rows: np.ndarray, copies: np.ndarray, size: int) -> Splitter:
        return replace(self, within=self.within.joining(rows, copies, size))

    def groups(self, rows: np.ndarray) -> np.ndarray:
        return self.period[rows]

    def worth(self, rows: np.ndarray) -> np.ndarray:
        """A node that is asked about again and again says less each time."""
        return np.full(len(rows), 0.5, np.float32)

    def name(self, count: int) -> str:
        apart = "" if self.within.noun == BY_ROW.noun else f", on new {self.within.noun}"
        return f"predicting each of the last {count} periods from those before it{apart}"
