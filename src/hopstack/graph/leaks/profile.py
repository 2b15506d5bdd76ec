"""What the labelled rows have of a column, to tell whether the rows to predict lack it."""

import zlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from hopstack.graph.labels import Labels
from hopstack.graph.leaks.readings import Reading, Source
from hopstack.runtime.store.codec import stored
from hopstack.schema.cells import as_text
from hopstack.targets.numbers import Numbers

# Fewer rows can all have an ordinary empty cell.
FEWEST_OPEN = 5
# Fewer can well be a batch of one kind, or one with many gaps.
MANY_OPEN = 30
# The parts of the labels' variance that a column must explain to be leaned on, and to matter.
LEANED_ON, _MATTERS = 0.02, 0.1
# The rows to predict lack what they have at most this often, beside the labelled ones.
_NONE, _FEW = 0.1, 0.5
# A column that is filled this often may tell of the label together with others.
_USUAL = 0.2
# The logarithm of a likelihood ratio that chance reaches about once in 100,000 times.
_SURE = 10
_MOST_VALUES, _FEWEST_ALIKE, _BINS, _MOST_CLASSES, _MOST_TOGETHER = 20, 5, 10, 30, 100


class Outcomes:
    """The labels of a sample's `rows`, as columns whose variance a reading may explain."""

    def __init__(self, labels: Labels, sample: np.ndarray, rows: np.ndarray) -> None:
        values = (labels.values if labels.target.sampled else labels.known)[sample[rows]]
        if isinstance(labels.target, Numbers):
            ranks = pl.Series(values).rank().to_numpy() / len(values)
            table, groups = ranks[:, None], (4 * ranks[:, None]).clip(0, 3) // 1 == np.arange(4)
        elif values.ndim == 2:
            table = values[:, _commonest((values > 0).sum(axis=0), _MOST_CLASSES)] > 0
            groups = np.hstack([table, ~table])
        else:
            counts = np.bincount(values.astype(int))
            table = groups = values[:, None] == _commonest(counts, _MOST_CLASSES)
        table = table - table.mean(axis=0)
        self.rows, self.groups = rows, groups
        self.table = table / (np.linalg.norm(table) or 1)

    def explained(self, marks: np.ndarray) -> np.ndarray:
        """The part of the variance that is due to each column of marks, which picks some rows."""
        return ((marks.T @ self.table) ** 2).sum(axis=1) / marks.sum(axis=0).clip(1)

    def explained_by_bins(self, bins: np.ndarray) -> float:
        """Beyond what chance would explain."""
        sizes = np.bincount(bins)
        sums = np.array([np.bincount(bins, each) for each in self.table.T])
        count = np.count_nonzero(sizes) - 1
        return float((sums**2 / sizes.clip(1)).sum() - (count + 4 * count**0.5) / len(bins))

    def explained_together(self, found: list[Reading], times: np.ndarray) -> dict[Source, float]:
        """What a line through all the numbers loses without each, as with two dates' difference."""
        numbers = {each.source: each.numbers for each in found if each.numbers is not None}
        sources = [*numbers][: min(_MOST_TOGETHER, len(self.table) // 10)]
        table = np.column_stack([*(numbers[each] for each in sources), times])[self.rows]
        known = np.isfinite(table)
        table = np.where(known, table, 0) / np.abs(np.where(known, table, 0)).max(axis=0).clip(1)
        table = known * (table - table.sum(axis=0) / known.sum(axis=0).clip(1))
        table /= np.linalg.norm(table, axis=0).clip(1e-30)
        inverse = np.linalg.inv(table.T @ table + 1e-6 * np.eye(table.shape[1]))
        losses = ((inverse @ (table.T @ self.table)) ** 2).sum(axis=1) / inverse.diagonal()
        return dict(zip(sources, (losses - 10 / len(table)).tolist(), strict=False))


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

    @classmethod
    def of(cls, reading: Reading, outcomes: Outcomes, lean: float, by_value: bool) -> Self:
        """`lean` is what it explains together with other columns."""
        rows, size = outcomes.rows, len(reading.reached)
        counts = np.bincount(reading.codes[rows[reading.owners]])
        common = _commonest(counts, _MOST_VALUES)
        common = common[counts[common] >= max(_FEWEST_ALIKE, counts.sum() / 200)]
        places = np.full(len(reading.distinct), len(common))
        places[common] = np.arange(len(common))
        marks = np.zeros((size, len(common) + 1), bool)
        marks[reading.owners, places[reading.codes]] = True
        marks, bins = marks[rows], np.zeros(size, int)
        bins[reading.owners] = 1 + places[reading.codes]
        reached, filled = reading.reached[rows], reading.filled[rows]
        leans = outcomes.explained(marks[:, :-1]) - 2 / len(marks)
        ways = [filled.astype(int), bins[rows]]
        if reading.numbers is not None and filled.any():
            cuts = np.nanquantile(reading.numbers[rows], np.arange(1, _BINS) / _BINS)
            ways.append(filled * (1 + np.searchsorted(cuts, reading.numbers[rows])))
        sizes, have = (outcomes.groups[each].sum(axis=0) for each in (reached, filled))
        return cls(
            source=reading.source,
            reached=int(reached.sum()),
            filled=int(filled.sum()),
            least=float((have / sizes.clip(1))[sizes >= _FEWEST_ALIKE].min(initial=1)),
            lean=float(max(lean, leans.max(initial=0), *map(outcomes.explained_by_bins, ways))),
            values=_checksums(reading, common) if by_value else None,
            having=marks.sum(axis=0)[:-1].tolist(),
            only=marks[marks.sum(axis=1) == 1].sum(axis=0)[:-1].tolist(),
            leans=leans.tolist(),
        )

    def over_time(self, reading: Reading, periods: list[np.ndarray]) -> Self:
        """What some labelled period lacked, as a summer does snow, the next may lack too."""
        if self.lean < _MATTERS or not periods:
            return self
        shares = [
            reading.filled[each].sum() / max(reading.reached[each].sum(), 1) for each in periods
        ]
        seasonal = any(self.lack_of_values(reading, each) for each in periods)
        steady = min(shares) > _FEW * self.filled / max(self.reached, 1)
        return replace(self, values=None if seasonal else self.values, steady=bool(steady))

    def lack(self, reading: Reading, is_open: np.ndarray) -> str | None:
        """How these rows lack it, if they do."""
        return self.lack_of_cells(reading, is_open) or self.lack_of_values(reading, is_open)

    def lack_of_cells(self, reading: Reading, is_open: np.ndarray) -> str | None:
        reached, filled = (int(each[is_open].sum()) for each in (reading.reached, reading.filled))
        if reached < FEWEST_OPEN:
            return None
        then, now = self.filled / max(self.reached, 1), filled / reached
        leaned = self.lean >= LEANED_ON
        none = now <= _NONE * then and (leaned or then >= _USUAL)
        # Without periods to show otherwise, they may just have more of the class that has least.
        usual = then if self.steady else min(self.least, then)
        few = leaned and reached >= MANY_OPEN and now <= _FEW * usual
        if (none or few) and _is_rarer(filled, reached, self.filled, self.reached):
            return f"{then:.0%} of the labelled rows have it, and {now:.0%} of these"
        return None

    def lack_of_values(self, reading: Reading, is_open: np.ndarray) -> str | None:
        filled = int(reading.filled[is_open].sum())
        if self.values is None or self.lean < _MATTERS or filled < FEWEST_OPEN:
            return None

        def lacks(count: int, labelled: int) -> bool:
            rare = count * self.filled <= _NONE * labelled * filled
            return rare and _is_rarer(count, filled, labelled, self.filled)

        counts = np.bincount(reading.codes[is_open[reading.owners]])
        codes = _commonest(counts, 50 * _MOST_VALUES)
        found = dict(zip(_checksums(reading, codes), codes.tolist(), strict=True))
        default = dict(zip(self.values, self.only, strict=True)).get(next(iter(found)), 0)
        if lacks(
            int(reading.having(reading.codes != codes[0])[is_open].sum()), self.filled - default
        ):
            return "it varies among the labelled rows, and these all have one value"
        shared = sum(counts[found[value]] for value in self.values if value in found)
        if reading.numbers is not None and 2 * shared < counts.sum():
            return None  # Numbers have moved, as prices do.
        having, leans = np.array(self.having), np.array(self.leans)
        now = np.array([counts[found[value]] if value in found else 0 for value in self.values])
        gone = np.array([lacks(*pair) for pair in zip(now, having, strict=True)], bool)
        # Among many rows, values that are each too rare to be missed can be missed together.
        rare = now * self.filled <= _NONE * having * filled
        together = lacks(now[rare].sum(), min(having[rare].sum(), self.filled))
        lost = leans[rare if together and filled >= 5 * _MOST_VALUES else gone].sum()
        if lost >= max(_MATTERS, self.lean / 3) and not reading.shared:
            return "only the labelled rows have the values that tell the label"
        return None


def _commonest(counts: np.ndarray, most: int) -> np.ndarray:
    return np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]


def _checksums(reading: Reading, codes: np.ndarray) -> list[int]:
    return [zlib.crc32(each.encode()) for each in as_text(reading.distinct.gather(codes))]


def _is_rarer(count: int, rows: int, other_count: int, other_rows: int) -> bool:
    """Than chance would make it, by a G-test."""
    table = np.array([[count, rows - count], [other_count, other_rows - other_count]]).clip(0)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return bool(table[table > 0] @ np.log(table[table > 0] / expected[table > 0]) >= _SURE)
