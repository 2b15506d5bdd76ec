"""How much of the labels' variance a column explains."""

import numpy as np
import polars as pl

from hopstack.graph.labels import Labels
from hopstack.graph.leaks.readings import Reading, Source
from hopstack.graph.leaks.sample import Sample
from hopstack.targets.numbers import Numbers

# The parts of it that a column must explain to be leaned on, and to matter.
LEANED_ON, MATTERS = 0.02, 0.1
_MOST_CLASSES, _MOST_TOGETHER = 30, 100


class Outcomes:
    """A sample's labels.

    Attributes:
        table: Of the labelled rows: a column for each class, or the numbers' ranks. It is centred,
            and its squares add up to 1.
        groups: Which of those rows are of each class, or of each quarter of the numbers.
    """

    def __init__(self, labels: Labels, sample: Sample) -> None:
        values = sample.values_of(labels)[sample.labelled]
        if isinstance(labels.target, Numbers):
            ranks = pl.Series(values).rank().to_numpy() / len(values)
            table, groups = ranks[:, None], (4 * ranks[:, None]).clip(0, 3) // 1 == np.arange(4)
        elif values.ndim == 2:
            table = values[:, commonest((values > 0).sum(axis=0), _MOST_CLASSES)] > 0
            groups = np.hstack([table, ~table])
        else:
            counts = np.bincount(values.astype(int))
            table = groups = values[:, None] == commonest(counts, _MOST_CLASSES)
        table = table - table.mean(axis=0)
        self.sample, self.groups = sample, groups
        self.table = np.asfortranarray(table / (np.linalg.norm(table) or 1))

    def by_value(self, rows: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The part that is due to each code, given which labelled rows have which."""
        sums = np.array([np.bincount(codes, each[rows]) for each in self.table.T], float)
        return (sums**2).sum(axis=0) / np.bincount(codes).clip(1)

    def by_bins(self, bins: np.ndarray) -> float:
        """Of each labelled row's bin, beyond what chance would explain."""
        if not (count := np.count_nonzero(np.bincount(bins)) - 1):
            return 0
        chance = (count + 4 * count**0.5) / len(bins)
        return float(self.by_value(np.arange(len(bins)), bins).sum() - chance)

    def together(self, found: list[Reading]) -> dict[Source, float]:
        """What a line through all the numbers loses without each, as with two dates' difference."""
        numbers = {each.source: each.numbers for each in found if each.numbers is not None}
        if not (sources := [*numbers][: min(_MOST_TOGETHER, len(self.table) // 10)]):
            return {}
        table = np.array([*(numbers[each] for each in sources), self.sample.times])
        table = standardised(table[:, self.sample.labelled].T)
        inverse = np.linalg.inv(table.T @ table + 1e-6 * np.eye(table.shape[1]))
        losses = ((inverse @ (table.T @ self.table)) ** 2).sum(axis=1) / inverse.diagonal()
        return dict(zip(sources, (losses - 10 / len(table)).tolist(), strict=False))

    def worth_reading(self, owners: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """A first look at many columns at once: which may tell of the label, or be lacked."""
        labelled = self.sample.labelled
        ours, theirs = numbers[labelled[owners]], numbers[self.sample.is_open[owners]]
        if not len(ours) or self.table.shape[1] == _MOST_CLASSES:
            return np.ones(numbers.shape[1], bool)
        classes = standardised(self.table[labelled.cumsum()[owners[labelled[owners]]] - 1])
        filled, centred = np.isfinite(ours), standardised(ours)
        squares = (classes.T @ centred) ** 2
        for marks in (filled, ours == 0, centred > 0, centred**2 > 1 / len(ours)):
            counts, sums = marks.sum(axis=0), classes.T @ marks.astype(float)
            squares = np.maximum(squares, sums**2 / (counts * (1 - counts / len(ours))).clip(0.5))
        chance = (5 + 2 * np.log(classes.shape[1])) / len(ours)
        lacked = 2 * np.isfinite(theirs).sum(axis=0) < len(theirs) * filled.mean(axis=0)
        return lacked | (squares.max(axis=0, initial=0) >= min(LEANED_ON / 2 + chance, 0.5))


def commonest(counts: np.ndarray, most: int, least: float = 1) -> np.ndarray:
    """The places of the largest counts, in order."""
    places = np.flatnonzero(counts >= least)
    return places[np.argsort(-counts[places], kind="stable")[:most]]


def ranked(table: np.ndarray) -> np.ndarray:
    """Each column's ranks, less their mean."""
    ranks = pl.DataFrame(table, orient="row").select(pl.all().rank()).to_numpy()
    return ranks - (len(table) + 1) / 2


def standardised(table: np.ndarray) -> np.ndarray:
    """Columns of mean 0 and length 1, with 0 for what is not known."""
    known = np.isfinite(table)
    table = np.where(known, table, 0)
    table /= np.abs(table).max(axis=0).clip(1)
    table -= table.sum(axis=0) / known.sum(axis=0).clip(1)
    table *= known
    return table / np.linalg.norm(table, axis=0).clip(1e-30)
