"""Columns by which the rows to predict seem to have none of some class.

Either the class is rare among them, or the column is set when the event comes. If it is rare, every
column that tells of the class must say so.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from hopstack.graph.leaks.outcomes import MATTERS, Outcomes
from hopstack.graph.leaks.profile import SURE, bins_of
from hopstack.graph.leaks.readings import WORDS, Reading
from hopstack.graph.leaks.sample import MANY_OPEN

# Logarithms of likelihood ratios, at which a column speaks against the class being rare, or for it.
_CONTRADICTS, _AGREES = 4, -2
# Fewer labels are often gathered class by class, and are too few for weaker columns to speak.
_FEWEST_TO_DOUBT = 200


@dataclass(frozen=True, eq=False)
class _Witness:
    """What one reading says of one class.

    Attributes:
        evidence: For the open rows having the labelled rows' share of it, against having none.
        suspect: Whether it matters, most open rows have one value, and they look like the others.
    """

    reading: Reading
    evidence: float
    suspect: bool

    @classmethod
    def of(
        cls, reading: Reading, bins: np.ndarray, new: np.ndarray, members: np.ndarray, tries: int
    ) -> Self | None:
        """From the bins of the labelled and the open rows. `None` if they tell nothing surely."""
        size = max(bins.max(), new.max()) + 1
        sums, sizes = np.bincount(bins, members, size), np.bincount(bins, minlength=size)
        # The class's share in a row's bin, without the row itself.
        old = (sums[bins] - members + members.mean()) / sizes[bins]
        now = ((sums + members.mean()) / (sizes + 1))[new]
        if (gap := old.mean() - old[~members].mean()) <= 0 or not np.ptp(old):
            return None
        explained = np.corrcoef(old, members)[0, 1] ** 2
        if explained * len(old) < SURE + 2 * np.log(tries):
            return None
        excess = now.mean() - old[~members].mean()
        evidence = gap * (excess - gap / 2) / old.var() / (1 / len(now) + 1 / len(old))
        error = np.sqrt(now.var() / len(now) + old[~members].var() / np.sum(~members))
        none = excess <= min(2 * error + gap / 50, gap / 4) and evidence <= -SURE
        default = 2 * np.bincount(new).max() > len(new)
        return cls(reading, evidence, explained >= MATTERS and none and default)

    @property
    def origin(self) -> object:
        """All that one link leads to says the same."""
        return self.reading.path[:1] or self.reading.source


def hiding_a_class(
    found: list[Reading], outcomes: Outcomes, tries: int
) -> Iterator[tuple[Reading, bool]]:
    """Each such reading that no other bears out, and whether another contradicts it."""
    sample, groups = outcomes.sample, outcomes.groups
    if sample.awaited.sum() < MANY_OPEN or all(each.shared for each in found):
        return
    # Of many classes some are usually rare.
    can_doubt = groups.shape[1] == 2 and len(groups) >= _FEWEST_TO_DOUBT
    binned = [(each, bins_of(each, outcomes)) for each in found]
    sides = [(each, bins[sample.labelled], bins[sample.awaited]) for each, bins in binned]
    for members in (each for each in groups.T if 0 < each.sum() < len(each)):
        witnesses = [*filter(None, (_Witness.of(*each, members, tries) for each in sides))]
        for suspect in (each for each in witnesses if each.suspect and not each.reading.shared):
            others = [each.evidence for each in witnesses if each.origin != suspect.origin]
            doubtful = can_doubt and suspect.reading.aspect != WORDS
            if max(others, default=0) >= _CONTRADICTS:
                yield suspect.reading, True
            elif doubtful and min(others, default=0) > _AGREES:
                yield suspect.reading, False
