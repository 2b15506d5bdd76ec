"""Whether one side is ahead of another beyond noise."""

from dataclasses import dataclass
from statistics import fmean, stdev

from scipy import stats

FEWEST_RUNS = 3
# Points below a published figure at which it still counts as reached.
NEAR_ENOUGH = 1.0


@dataclass(frozen=True)
class Gain:
    """How far the side that a paper favours is ahead, in each run."""

    name: str
    each: list[float]

    @property
    def sign(self) -> int:
        """1 or −1 if the 95% interval of the mean lies above or below zero, and otherwise 0."""
        count, mean = len(self.each), fmean(self.each)
        margin = stats.t.ppf(0.975, count - 1) * stdev(self.each) / count**0.5
        return int(mean > margin) - int(mean < -margin)

    @property
    def parity(self) -> int:
        """1 if it is hardly behind, −1 if clearly, and 0 if noise may hide a gap."""
        return 1 if fmean(self.each) >= -NEAR_ENOUGH else min(self.sign, 0)
