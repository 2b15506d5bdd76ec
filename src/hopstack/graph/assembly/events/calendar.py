"""Where a log ends, and the dates that are learned from."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hopstack.graph.entities import DatedNodes
from hopstack.runtime.messages import InputError, counted, note, note_left_out
from hopstack.schema.guesses import Guess
from hopstack.schema.times import DAY, INSTANT, unit_of

_MONTH = 365.25 / 12 * DAY
# A log's last day or month is thin if it has under this share of what a quiet one has, and so many
# fewer. A longer stretch must be far thinner, since business does fall off.
_THIN, _THIN_FOR_LONG, _QUIET, _FEWEST_MISSING = 0.7, 0.25, 0.1, 10
# No more than this share of the events can be a thin end, unless they are of its last day or month.
_MOST_THIN = 0.05
_FEWEST_COMPARED, _MOST_COMPARED = 3, 52
# A day is cut short if this share of recent events came at a later time of day than its last.
_LATER_IN_THE_DAY, _RECENT_DAYS = 0.25, 28
# A thin end that is shorter than this part of a horizon hardly changes an answer.
_NEGLIGIBLE = 0.05
_ENOUGH_DATES = 6
# A hole is far longer than the pause of this rank, and so many events would be expected in it.
_USUAL_PAUSE, _FEWEST_IN_A_HOLE = 5, 30


@dataclass(frozen=True)
class Calendar:
    """Times are in seconds. Events that are dated by month move in whole months.

    Attributes:
        first: The time of the first event.
        end: The time up to which the log is whole.
        at: The time that is asked about.
        grain: The shortest step between two dates.
        holes: The start and end of each stretch from which the events seem to be missing.
        is_cut: Whether the user gave `at`, so that there may be later events which were not read.
    """

    first: float
    end: float
    at: float
    grain: float
    holes: tuple[tuple[float, float], ...] = ()
    is_cut: bool = False

    @classmethod
    def of(cls, times: np.ndarray, at: float, entities: DatedNodes, to_learn: bool) -> Self:
        """Of ascending times, which are all before `at`."""
        grain = _grain(times, entities)
        if to_learn:
            _check_horizon(times, entities.horizon, grain)
        is_cut = at < np.inf
        end = at if is_cut else _start(_number(times[-1:], grain)[0] + 1, grain)
        whole = whole_until(times, end, entities)
        matters = end - whole > _NEGLIGIBLE * entities.horizon
        if whole < end and (matters or to_learn):
            text, count = said_of_thin_end(times, whole, entities)
            if matters and is_cut:
                text += (
                    "As of `at`, every node will look inactive because of that. Give the later "
                    "events"
                )
                note("warning", f"{text}, or leave out `at`.", count)
            else:
                left_out = "That period is left out" + " of the training and the test" * (
                    not matters
                )
                note_left_out("guessed", f"{text}{left_out}.", count)
        if not is_cut:
            at = whole if matters else end
            Guess.AT_THE_END.say(date=entities.written(at))
        holes = _holes(times[: np.searchsorted(times, whole)], entities.horizon) if to_learn else ()
        return cls(float(times[0]), whole, at, grain, holes, is_cut)

    @property
    def monthly(self) -> bool:
        return self.grain == _MONTH

    def after(self, time: float, span: float) -> float:
        if not self.monthly:
            return time + span
        month = _number(np.array([time]), _MONTH)[0]
        later = month + int(np.sign(span) * max(round(abs(span) / _MONTH), 1))
        same_day = _start(later, _MONTH) + time - _start(month, _MONTH)
        return min(same_day, _start(later + 1, _MONTH) - DAY)

    def shortest(self, span: float) -> float:
        """The least that a span comes to, wherever it starts."""
        starts = (_start(month, _MONTH) for month in range(12))
        return min(self.after(start, span) - start for start in starts)

    def cutoffs(self, horizon: float, every: float | None, most: int) -> list[float]:
        """The latest first. Each has some history before it, and a whole horizon after it."""
        last = self.after(self.end, -horizon)
        # Without history there is little to learn, but the estimate needs dates a horizon apart.
        spare = last - self.first - horizon
        earliest = self.first + np.clip(spare / 2, horizon / 3, horizon)
        if every is None:
            parts = np.ceil((_ENOUGH_DATES - 1) * horizon / max(last - earliest, horizon / 2))
            every = horizon if parts <= 1 else np.ceil(horizon / parts / self.grain) * self.grain
        found = [last] if last > self.first else []
        while 0 < len(found) < most and (time := self.after(found[-1], -every)) >= earliest:
            found.append(time)

        def is_whole(time: float) -> bool:
            lost = (min(stop, time + horizon) - max(start, time) for start, stop in self.holes)
            return max(lost, default=0) <= horizon / 4

        if found and not any(map(is_whole, found)):
            raise InputError(
                "Every period that could be learned from overlaps a time when the log has no "
                "events. Give the missing events, or a shorter `horizon`."
            )
        return [*filter(is_whole, found)]


def whole_until(times: np.ndarray, end: float, entities: DatedNodes) -> float:
    """Where ascending times, all before `end`, begin to be incomplete. If nowhere, `end`."""
    grain = _grain(times, entities)
    whole = _start_of_thin_end(times, end, max(grain, DAY))
    return min(whole, _start_of_short_day(times, end)) if grain == DAY else whole


def said_of_thin_end(times: np.ndarray, whole: float, entities: DatedNodes) -> tuple[str, int]:
    """A note's first sentence, and the number of events that it is about."""
    count = len(times) - int(np.searchsorted(times, whole))
    text = f"The log seems incomplete from {entities.written(whole)} on"
    return f"{text}, with only {counted(count, 'event')}. ", count


def _grain(times: np.ndarray, entities: DatedNodes) -> float:
    if times[-1] % 1 == 1 - INSTANT and unit_of(np.unique(times) + INSTANT) in ("month", "year"):
        return _MONTH
    # They may also be dated by the month's last day, or by its day of billing.
    steps = np.diff(_number(times[np.diff(times // DAY, prepend=-np.inf) > 0], _MONTH))
    enough = _FEWEST_COMPARED <= len(steps) < len(times) / _FEWEST_MISSING
    if enough and 0 < steps.min() == steps.max() and not entities.counted_in:
        return _MONTH
    if entities.counted_in == "weeks":
        return 7 * DAY
    return next((each for each in (DAY, 3600.0, 60.0) if (entities.horizon or DAY) >= each), 1.0)


def _check_horizon(times: np.ndarray, horizon: float, grain: float) -> None:
    """Windows that cut through the days or months of a log would not be alike."""
    unit, step, short = ("month", _MONTH, "mo") if grain == _MONTH else ("day", DAY, "d")
    count = max(round(horizon / step), 1)
    cuts = abs(horizon - count * step) > horizon / 10 > 0
    if cuts and (grain == _MONTH or not np.ptp(times % DAY)):
        raise InputError(
            f"The events are dated only by the {unit}, so the horizon must be whole {unit}s, as in "
            f"`horizon='{count}{short}'`."
        )


def _holes(times: np.ndarray, horizon: float) -> tuple[tuple[float, float], ...]:
    """Such as a month whose file is missing, or the time after a stray early date.

    Everyone would seem to have left. A pause that comes at the same time of another year is real.
    """
    if len(pauses := np.diff(times)) < _FEWEST_IN_A_HOLE or np.count_nonzero(pauses) < 3:
        return ()
    rank = min(_USUAL_PAUSE, int(np.count_nonzero(pauses)) // 2 + 1)
    usual = np.partition(pauses, -rank)[-rank]
    least = max(1.8 * usual, usual + horizon / 4, _FEWEST_IN_A_HOLE * pauses.mean())
    starts, stops = (times[np.flatnonzero(pauses > least) + side] for side in (0, 1))
    yearly = np.abs(np.abs(starts[:, None] - starts) - 12 * _MONTH) < _MONTH
    return tuple(zip(starts[once := ~yearly.any(axis=1)], stops[once], strict=True))


def _number(times: np.ndarray, period: float) -> np.ndarray:
    if period == _MONTH:
        return np.floor(times).astype("datetime64[s]").astype("datetime64[M]").astype(np.int64)
    return (times // period).astype(np.int64)


def _start(number: int, period: float) -> float:
    if period == _MONTH:
        return float(np.datetime64(int(number), "M").astype("datetime64[s]").astype(np.int64))
    return float(number * period)


def _start_of_thin_end(times: np.ndarray, end: float, period: float) -> float:
    """Such as a month that is still being loaded, or a few stray dates. If there is none, `end`."""
    numbers, stop = _number(times, period), _number(np.array([end]), period)[0]
    cycle = 7 if period == DAY else 1

    def quiet_rate(start: int) -> float:
        """Of earlier stretches of this end's length, which end on the same day of the week."""
        width = min(stop - start, max((start - numbers[0]) // 4, 1))
        latest = stop - cycle * int(np.ceil((stop - start) / cycle))
        ends = np.arange(latest, numbers[0] + width - 1, -cycle)[:_MOST_COMPARED]
        counts = np.searchsorted(numbers, ends) - np.searchsorted(numbers, ends - width)
        return np.quantile(counts, _QUIET) / width if len(ends) >= _FEWEST_COMPARED else 0

    late = np.unique(numbers[int((1 - _MOST_THIN) * len(numbers)) :])
    starts = np.setdiff1d(np.append(late + 1, numbers[-1]), [stop, stop + 1])
    found = np.searchsorted(numbers, stop) - np.searchsorted(numbers, starts)
    rates, lengths = np.array([*map(quiet_rate, starts)]), stop - starts
    shares = np.where(lengths == 1, _THIN, _THIN_FOR_LONG)
    thin = (found < shares * rates * lengths) & (rates * lengths - found >= _FEWEST_MISSING)
    if not thin.any():
        return end
    # By one rate for all, so that it starts where the events do fall off.
    missing = rates[thin].min() * lengths / 2 - found
    return _start(starts[thin][missing[thin].argmax()], period)


def _start_of_short_day(times: np.ndarray, end: float) -> float:
    """That of a last day whose events stop at an earlier hour than usual. Or else `end`."""
    start = end - DAY
    hours = times[slice(*np.searchsorted(times, [start - _RECENT_DAYS * DAY, start]))] % DAY
    later = np.sum(hours > times[-1] % DAY)
    is_short = later > max(_LATER_IN_THE_DAY * len(hours), _RECENT_DAYS * _FEWEST_MISSING / 2)
    return start if is_short and times[-1] >= start and not end % DAY else end
