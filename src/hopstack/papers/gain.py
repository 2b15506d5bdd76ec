"""Whether one side is ahead of another beyond noise, and the verdict on a claim that it is."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Self

from scipy import stats

from hopstack.workflows.evaluate import summarise

_FEWEST_RUNS = 3
# Points below a published figure at which it still counts as reached.
_NEAR_ENOUGH = 1.0

# A value for each seed, by its key or by its position.
Runs = Mapping[int, float] | Iterable[float]


@dataclass(frozen=True)
class Gain:
    """How far the side that a paper favours is ahead, in each run."""

    name: str
    each: list[float]

    @classmethod
    def paired(cls, favoured: Runs, other: Runs, name: str = "") -> Self:
        """Runs with the same seed share their split, so their difference has less noise."""
        a, b = (r if isinstance(r, Mapping) else dict(enumerate(r)) for r in (favoured, other))
        return cls(name, [float(a[seed] - b[seed]) for seed in a if seed in b])

    def __str__(self) -> str:
        return ("+" if self.mean >= 0 else "") + mean_and_error(self.each).replace("-", "−")

    @property
    def tested(self) -> bool:
        """Whether there are enough runs for a verdict."""
        return len(self.each) >= _FEWEST_RUNS

    @property
    def mean(self) -> float:
        return fmean(self.each)

    @property
    def sign(self) -> int:
        """1 or −1 if the 95% interval of the mean lies above or below zero, and otherwise 0."""
        count = len(self.each)
        margin = stats.t.ppf(0.975, count - 1) * stdev(self.each) / count**0.5
        return int(self.mean > margin) - int(self.mean < -margin)

    @property
    def parity(self) -> int:
        """1 if it is hardly behind, −1 if clearly, and 0 if noise may hide a gap."""
        return 1 if self.mean >= -_NEAR_ENOUGH else min(self.sign, 0)


def verdict(*outcomes: int) -> str:
    """On a claim that held (1), failed (−1) or was not shown (0) in each of its tests."""
    holding = outcomes.count(1)
    if outcomes.count(-1) > holding:
        return "Did not hold"
    if holding == len(outcomes):
        return "Held" if holding else "Not run"
    return f"Held in {holding} of {len(outcomes)}" if holding else "Not shown"


def mean_and_error(runs: Iterable[float]) -> str:
    """
    >>> mean_and_error([1.0, 3.0]), mean_and_error([])
    ('2.0 ± 1.0', 'not run')
    """
    values = [*map(float, runs)]
    if len(values) < 2:
        return f"{values[0]:.1f}" if values else "not run"
    return "{mean:.1f} ± {standard_error:.1f}".format_map(summarise(values))
