"""Columns by which the rows to predict seem to have none of some class.

Either the class is rare among them, or the column is set when the event comes. If it is rare, every
column that tells of the class must say so.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from hopstack.graph.leaks.outcomes import MATTERS, Outcomes
from hopstack.graph.leaks.profile import SURE, bins_of
from hopstack.graph.leaks.readings import WORDS, Reading
from hopstack.graph.leaks.sample import FEWEST_OPEN, MANY_OPEN

# Logarithms of likelihood ratios, at which a column speaks against the class being rare, or for it.
_CONTRADICTS, _AGREES = 4, -2
# Fewer labels are often gathered class by class, and are too few for weaker columns to speak.
_FEWEST_TO_DOUBT = 200


@dataclass(frozen=True, eq=False)
class _Witness:
    """What one reading says of one class.

    Attributes:
        evidence: For the open rows having the labelled rows' share of it, against having none.
        marked: How many open rows have a value that most likely is the class's.
        suspect: Whether it matters, is a count of links or mostly one value in the open rows, and
            they look like the others.
    """

    reading: Reading
    evidence: float
    marked: int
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
        marked = int(np.sum((2 * sums > sizes)[new]))
        if (gap := old.mean() - old[~members].mean()) <= 0 or not np.ptp(old):
            return None
        explained = np.corrcoef(old, members)[0, 1] ** 2
        if explained * len(old) < SURE + 2 * np.log(tries):
            return None
        excess = now.mean() - old[~members].mean()
        evidence = gap * (excess - gap / 2) / old.var() / (1 / len(now) + 1 / len(old))
        error = np.sqrt(now.var() / len(now) + old[~members].var() / np.sum(~members))
        none = excess <= min(2 * error + gap / 50, gap / 4) and evidence <= -SURE
        default = 2 * np.bincount(new).max() > len(new) or reading.source.kind == "link"
        return cls(reading, evidence, marked, explained >= MATTERS and none and default)

    def heard_from(self, witnesses: Sequence[Self]) -> tuple[float, float]:
        """The least and the most evidence of the others. One link's columns all say the same."""
        own = self.reading.path[:1] or self.reading.source
        said = [e.evidence for e in witnesses if (e.reading.path[:1] or e.reading.source) != own]
        return min(said, default=0), max(said, default=0)


def hiding_a_class(
    found: list[Reading], outcomes: Outcomes, tries: int
) -> Iterator[tuple[Reading, bool]]:
    """Each such reading that no other bears out, and whether another contradicts it."""
    # Of many classes some are usually rare, and a change in one's share moves what tells of others.
    two = outcomes.groups.shape[1] == 2
    can_doubt = two and len(outcomes.groups) >= _FEWEST_TO_DOUBT
    for witnesses in _by_class(found, outcomes, tries):
        for each in (each for each in witnesses if each.suspect and not each.reading.shared):
            least, most = each.heard_from(witnesses)
            if most >= _CONTRADICTS and (two or least > _AGREES):
                yield each.reading, True
            elif can_doubt and least > _AGREES and each.reading.aspect != WORDS:
                yield each.reading, False


def of_a_rare_class(
    lacked: list[Reading], others: list[Reading], outcomes: Outcomes, tries: int
) -> Iterator[Reading]:
    """Those of the `lacked` that a few open rows still have, as the `others` say they should."""
    for witnesses in _by_class([*lacked, *others], outcomes, tries) if lacked else ():
        trusted = [each for each in witnesses if each.reading not in lacked]
        for each in (each for each in witnesses if each not in trusted):
            least, most = each.heard_from(trusted)
            if (
                each.marked >= FEWEST_OPEN
                and max(each.evidence, least) <= -SURE
                and most < _CONTRADICTS
            ):
                yield each.reading


def _by_class(found: list[Reading], outcomes: Outcomes, tries: int) -> Iterator[list[_Witness]]:
    sample = outcomes.sample
    if sample.awaited.sum() < MANY_OPEN or all(each.shared for each in found):
        return
    binned = [(each, bins_of(each, outcomes)) for each in found]
    sides = [(each, bins[sample.labelled], bins[sample.awaited]) for each, bins in binned]
    for members in (each for each in outcomes.groups.T if MANY_OPEN <= each.sum() < len(each)):
        yield [*filter(None, (_Witness.of(*each, members, tries) for each in sides))]
