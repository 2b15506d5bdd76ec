"""Where a log ends, and the dates that are learned from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hopstack.graph.entities import DatedNodes
from hopstack.runtime.messages import counted, note
from hopstack.schema.guesses import Guess
from hopstack.schema.times import DAY, INSTANT, unit_of

_MONTH = 365.25 / 12 * DAY
# The end of a log is thin if it has under half of what even a quiet stretch has, and so many fewer.
_THIN, _QUIET, _FEWEST_MISSING = 0.5, 0.1, 10
# No more than this share of the events can be a thin end, unless they are of its last day or month.
_MOST_THIN = 0.05
_FEWEST_COMPARED, _MOST_COMPARED = 3, 52
# A day is cut short if this share of recent events came at a later time of day than its last.
_LATER_IN_THE_DAY = 0.25
# A thin end that is shorter than this part of a horizon hardly changes an answer.
_NEGLIGIBLE = 0.05
_ENOUGH_DATES = 6


@dataclass(frozen=True)
class Calendar:
    """Times are in seconds. Events that are dated by month move in whole months.

    Attributes:
        first: The time of the first event.
        end: The time up to which the log is whole.
        at: The time that is asked about.
        grain: The shortest step between two dates.
    """

    first: float
    end: float
    at: float
    grain: float

    @classmethod
    def of(cls, times: np.ndarray, at: float, entities: DatedNodes) -> Self:
        """Of ascending times, which are all before `at`."""
        grain = _grain(times, entities)
        period = _MONTH if grain == _MONTH else max(grain, DAY)
        end = at if at < np.inf else _start(_number(times[-1:], grain)[0] + 1, grain)
        whole = min(_end_of_whole(times, end, period, cut=grain >= DAY), end)
        if whole < end:
            count = len(times) - int(np.searchsorted(times, whole))
            text = f"The log seems whole only before {entities.written(whole)}, and has "
            text += f"{counted(count, 'event')} from then on. No label covers that time."
            note("guessed", text, count)
        if at == np.inf:
            at = whole if end - whole > _NEGLIGIBLE * entities.horizon else end
            Guess.AT_THE_END.say(date=entities.written(at))
        return cls(float(times[0]), whole, at, grain)

    @property
    def monthly(self) -> bool:
        return self.grain == _MONTH

    def after(self, time: float, span: float) -> float:
        if not self.monthly:
            return time + span
        months = np.sign(span) * max(round(abs(span) / _MONTH), 1)
        return _start(_number(np.array([time]), _MONTH)[0] + int(months), _MONTH)

    def shortest(self, span: float) -> float:
        """The least that a span comes to, wherever it starts."""
        starts = (_start(month, _MONTH) for month in range(12))
        return min(self.after(start, span) - start for start in starts)

    def cutoffs(self, horizon: float, every: float | None, most: int) -> list[float]:
        """The latest first. Each has some history before it, and a whole horizon after it."""
        last = self.after(self.end, -horizon)
        # Without history there is little to learn, but the estimate needs dates a horizon apart.
        spare = last - self.first - horizon
        earliest = self.first + np.clip(spare / 2, horizon / 8, horizon)
        if every is None:
            parts = np.ceil((_ENOUGH_DATES - 1) * horizon / max(last - earliest, horizon / 2))
            every = horizon if parts <= 1 else np.ceil(horizon / parts / self.grain) * self.grain
        found = [last] if last > self.first else []
        while 0 < len(found) < most and (time := self.after(found[-1], -every)) >= earliest:
            found.append(time)
        return found


def _grain(times: np.ndarray, entities: DatedNodes) -> float:
    if times[-1] % 1 == 1 - INSTANT and unit_of(np.unique(times) + INSTANT) in ("month", "year"):
        return _MONTH
    if entities.counted_in == "weeks":
        return 7 * DAY
    return next((each for each in (DAY, 3600.0, 60.0) if entities.horizon >= each), 1.0)


def _number(times: np.ndarray, period: float) -> np.ndarray:
    if period == _MONTH:
        return np.floor(times).astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
    return (times // period).astype(np.int64)


def _start(number: int, period: float) -> float:
    if period == _MONTH:
        return float(np.datetime64(int(number), "M").astype("datetime64[s]").astype(np.int64))
    return float(number * period)


def _end_of_whole(times: np.ndarray, end: float, period: float, cut: bool) -> float:
    """Where a thin end starts, such as a month that is still being loaded, or a few stray dates.

    With `cut`, also where a last day starts that stops at an earlier hour than days do.
    """
    numbers, stop = _number(times, period), int(_number(np.array([end]), period)[0])
    if cut and period == DAY and numbers[-1] == stop - 1:
        hours = (
            times[np.searchsorted(numbers, stop - 29) : np.searchsorted(numbers, stop - 1)] % DAY
        )
        later = np.sum(hours > times[-1] % DAY)
        if later > max(_LATER_IN_THE_DAY * len(hours), 28 * _FEWEST_MISSING / 2):
            end = _start(stop - 1, period)

    def missing(start: int) -> float:
        """By stretches of its length that end on the same day of the week."""
        length, cycle = stop - start, 7 if period == DAY else 1
        width = min(length, max((start - numbers[0]) // 4, 1))
        first = stop - cycle * int(np.ceil(length / cycle))
        ends = np.arange(first, numbers[0] + width - 1, -cycle)[:_MOST_COMPARED]
        if len(ends) < _FEWEST_COMPARED:
            return 0
        counts = np.searchsorted(numbers, ends) - np.searchsorted(numbers, ends - width)
        found = np.searchsorted(numbers, stop) - np.searchsorted(numbers, start)
        usual = np.quantile(counts, _QUIET) * length / width
        return _THIN * usual - found if usual - found >= _FEWEST_MISSING else 0

    late = np.unique(numbers[int((1 - _MOST_THIN) * len(numbers)) :])
    starts = [int(each) for each in np.union1d(late + 1, numbers[-1:]) if each < stop]
    best = max(starts, key=missing, default=None)
    return min(end, _start(best, period)) if best is not None and missing(best) > 0 else end
