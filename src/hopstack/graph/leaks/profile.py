"""What the labelled rows have of a column, to tell whether the rows to predict lack it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hopstack.graph.leaks.giveaways import is_sorted
from hopstack.graph.leaks.outcomes import (
    LEANED_ON,
    MATTERS,
    Outcomes,
    commonest,
    ranked,
    standardised,
)
from hopstack.graph.leaks.readings import WORDS, Reading, Source
from hopstack.graph.leaks.sample import FEWEST_OPEN, FEWEST_ROWS, MANY_OPEN, Sample
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import some_of

# The rows to predict lack what they have at most this often, beside the labelled ones.
_NONE, _FEW = 0.1, 0.5
# The same for a word, which an honest text has less often wherever its class is rarer.
_NO_WORD = 0.01
# A column that is filled this often may tell of the label together with others.
_USUAL = 0.2
# The logarithm of a likelihood ratio that chance reaches about once in 100,000 times.
SURE = 10
# An honest number may go by the date so many times more among the rows to predict.
_MORE_BY_DATE = 3
_MOST_VALUES, _FEWEST_ALIKE, _BINS = 20, 5, 10


@stored("leak profile")
@dataclass(frozen=True, eq=False, kw_only=True)
class Profile:
    """One reading of the labelled rows.

    Attributes:
        reached, filled: How many got to the source, and how many had a cell there.
        least: The least share of any class that had one. No mix of the classes has fewer.
        lean: The part of the labels' variance that it explains.
        values: A checksum of each common value, or `None` if only gaps are compared.
        having, only, leans: For each of those, how many rows had it, how many had no other, and its
            part of `lean`.
        steady: Whether every labelled period had it about as often, so that the next should too.
        by_date: The part of its numbers' variance that goes by the date, as a trend or a season.
        keep_as: As in `Reading`.
    """

    source: Source
    reached: int
    filled: int
    least: float
    lean: float
    values: list[int] | None
    having: list[int]
    only: list[int]
    leans: list[float]
    steady: bool = False
    by_date: float = 1
    keep_as: str | None = None

    @classmethod
    def of(cls, reading: Reading, outcomes: Outcomes, together: float, times: np.ndarray) -> Self:
        """`together` is what it explains with other columns."""
        labelled, common = outcomes.sample.labelled, _chosen_values(reading, outcomes)
        marks = np.zeros((len(common) + 1, len(labelled)), bool)
        marks[_places(reading, common), reading.owners] = True
        marks = marks.compress(labelled, axis=1)
        having = np.count_nonzero(marks[:-1], axis=1)
        leans = ((marks[:-1] @ outcomes.table) ** 2).sum(axis=1) / having - 2 / marks.shape[1]
        reached, filled = reading.reached[labelled], reading.filled[labelled]
        ways = [reading.filled.astype(int), _by_value(reading, common), _by_size(reading, labelled)]
        binned = [outcomes.by_bins(each[labelled]) for each in ways]
        lean = max(together, leans.max(initial=0), *binned)
        sizes, have = (each.astype(float) @ outcomes.groups for each in (reached, filled))
        ranks, dates = _ranks_by_date(reading, labelled, times)
        profile = cls(
            source=reading.source,
            reached=int(reached.sum()),
            filled=int(filled.sum()),
            least=float((have / sizes.clip(1))[sizes >= _FEWEST_ALIKE].min(initial=1)),
            lean=float(min(leans.sum(), 1) if reading.aspect == WORDS else lean),
            values=None,
            having=having.tolist(),
            only=np.count_nonzero(marks[:-1] & (marks.sum(axis=0) == 1), axis=1).tolist(),
            leans=leans.tolist(),
            by_date=abs(float(ranks[1:] @ ranks[:-1])) if dates.any() else 1,
            keep_as=reading.keep_as,
        )
        if profile.lean < MATTERS:
            return profile
        if _has_values_of_its_own(reading, outcomes.sample):
            profile = replace(profile, values=reading.checksums[common].tolist())
        return profile.over_time(reading, outcomes.sample.periods)

    def over_time(self, reading: Reading, periods: list[np.ndarray]) -> Self:
        """What some labelled period lacked, as a summer does snow, the next may lack too."""
        shares = (reading.filled[p].sum() / max(reading.reached[p].sum(), 1) for p in periods)
        seasonal = any(self.lack_of_values(reading, each) for each in periods)
        steady = min(shares, default=0) > _FEW * self.filled / max(self.reached, 1)
        return replace(self, values=None if seasonal else self.values, steady=bool(steady))

    def lack(self, reading: Reading, is_open: np.ndarray, times: np.ndarray) -> str | None:
        """How these rows lack it, if they do."""
        return self.lack_of_cells(reading, is_open, times) or self.lack_of_values(reading, is_open)

    def lack_of_cells(self, reading: Reading, is_open: np.ndarray, times: np.ndarray) -> str | None:
        reached, filled = (int(each[is_open].sum()) for each in (reading.reached, reading.filled))
        if reached < FEWEST_OPEN or reading.aspect == WORDS:
            return None
        then, now = self.filled / max(self.reached, 1), filled / reached
        leaned = self.lean >= LEANED_ON
        none = now <= _NONE * then and (leaned or then >= _USUAL)
        # Without periods to show otherwise, they may just have more of the class that has least.
        usual = then if self.steady else min(self.least, then)
        few = leaned and reached >= MANY_OPEN and now <= _FEW * usual
        if (none or few) and _is_rarer(filled, reached, self.filled, self.reached):
            return (
                f"{then:.0%} of the labelled rows have a value, against {now:.0%} of the rows to "
                "predict"
            )
        # A running total, such as what is paid so far, is final only in the labelled rows.
        least = max(MATTERS + _MORE_BY_DATE * self.by_date, 2 * SURE / max(filled, 1))
        if least < 1 and np.dot(*_ranks_by_date(reading, is_open, times)) ** 2 >= least:
            return (
                "it has its final value in the labelled rows, but is still changing with time in "
                "the rows to predict"
            )
        return None

    def lack_of_values(self, reading: Reading, is_open: np.ndarray) -> str | None:
        filled, words = int(reading.filled[is_open].sum()), reading.aspect == WORDS
        if self.values is None or self.lean < MATTERS:
            return None
        if filled < (MANY_OPEN if words else FEWEST_OPEN):
            return None
        seldom = (_NO_WORD if words else _NONE) * filled / max(self.filled, 1)

        def lacks(count: int, labelled: int) -> bool:
            return count <= seldom * labelled and _is_rarer(count, filled, labelled, self.filled)

        checksums = reading.checksums
        counts = np.bincount(reading.codes[is_open[reading.owners]], minlength=len(checksums))
        usual = dict(zip(self.values, self.only, strict=True)).get(checksums[counts.argmax()], 0)
        others = reading.having(reading.codes != counts.argmax())[is_open].sum()
        if lacks(int(others), self.filled - usual):
            return (
                "it varies among the labelled rows, but the rows to predict all have the same value"
            )
        now = np.array([counts[checksums == value].sum() for value in self.values], int)
        if reading.shared or (reading.numbers is not None and 2 * now.sum() < counts.sum()):
            return None  # Numbers may all move, as prices do.
        having = np.array(self.having)
        gone = np.array([lacks(*pair) for pair in zip(now, having, strict=True)], bool)
        # Among many rows, values that are each too rare to be missed can be missed together.
        rare = now <= seldom * having
        together = lacks(now[rare].sum(), min(having[rare].sum(), self.filled))
        lost = np.array(self.leans)[rare if together and filled >= 5 * _MOST_VALUES else gone]
        if lost.sum() >= max(MATTERS, self.lean / 3):
            what = "words" if words else "values"
            return f"the {what} that predict the label occur only in the labelled rows"
        return None


def bins_of(reading: Reading, outcomes: Outcomes) -> np.ndarray:
    """A few kinds of entity: by the number of their links, or by their cells' size or value."""
    if reading.source.kind == "link" and not reading.shared:
        return np.bincount(reading.owners, minlength=len(reading.reached)).clip(max=_BINS)
    if reading.is_quantity:
        return _by_size(reading, outcomes.sample.labelled)
    return _by_value(reading, _chosen_values(reading, outcomes))


def _chosen_values(reading: Reading, outcomes: Outcomes) -> np.ndarray:
    """The codes of the labelled rows' commonest values, or of the words that matter."""
    labelled = outcomes.sample.labelled
    codes = reading.codes[seen := labelled[reading.owners]]
    counts = np.bincount(codes)
    if reading.aspect != WORDS:
        return commonest(counts, _MOST_VALUES, max(_FEWEST_ALIKE, len(codes) / 200))
    leans = outcomes.by_value(labelled.cumsum()[reading.owners[seen]] - 1, codes)
    return commonest(leans - 2 * SURE / labelled.sum(), _MOST_VALUES, MATTERS / 2)


def _places(reading: Reading, values: np.ndarray) -> np.ndarray:
    """Each cell's place among these codes. The other cells come after them."""
    places = np.full(len(reading.distinct), len(values))
    places[values] = np.arange(len(values))
    return places[reading.codes]


def _by_value(reading: Reading, values: np.ndarray) -> np.ndarray:
    """An entity with several cells goes by the last of these values that it has."""
    bins = np.zeros(len(reading.reached), int)
    np.maximum.at(bins, reading.owners, 1 + (_places(reading, values) + 1) % (len(values) + 1))
    return bins


def _by_size(reading: Reading, labelled: np.ndarray) -> np.ndarray:
    if reading.numbers is None or not (known := labelled & reading.filled).any():
        return np.zeros(len(labelled), int)
    ordered = np.sort(reading.numbers[known])
    cuts = ordered[np.arange(1, _BINS) * (len(ordered) - 1) // _BINS]
    return reading.filled * (1 + np.searchsorted(cuts, reading.numbers))


def _ranks_by_date(reading: Reading, rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Of some rows' numbers and of their dates, earliest first, centred and of length 1."""
    found = some_of(np.flatnonzero(rows & reading.filled & np.isfinite(times)), FEWEST_ROWS)
    if len(found) < MANY_OPEN or reading.shared or reading.numbers is None:
        return np.zeros((2, 0))
    found = found[np.argsort(times[found], kind="stable")]
    return standardised(ranked(np.column_stack([reading.numbers[found], times[found]]))).T


def _has_values_of_its_own(reading: Reading, sample: Sample) -> bool:
    """Rows to predict may well agree in what goes by the date, or what a far hub has."""
    if reading.shared and len(reading.path) > 1:
        return False
    if sample.task.dated is None:
        return True
    seen = sample.labelled[reading.owners]
    times = sample.times[reading.owners[seen]]
    order = np.argsort(times, kind="stable")
    codes, same_date = reading.codes[seen][order], np.diff(times[order]) == 0
    one_for_a_date = not np.diff(codes)[same_date].any() and 2 * same_date.sum() > len(codes)
    return not (one_for_a_date or is_sorted(codes))


def _is_rarer(count: int, rows: int, other_count: int, other_rows: int) -> bool:
    """Than chance would make it, by a G-test."""
    table = np.array([[count, rows - count], [other_count, other_rows - other_count]]).clip(0)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return bool(table[table > 0] @ np.log(table[table > 0] / expected[table > 0]) >= SURE)
