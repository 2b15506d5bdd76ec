"""What gives a pair its score: boosted trees or a plain baseline, and then a calibration."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import scipy
from scipy import sparse

from hopstack.domains.links.matrices import only, ranks, strongest, with_values
from hopstack.domains.links.prepared import CANDIDATES, Query
from hopstack.domains.links.signals import BY_FEATURES
from hopstack.models.histogram_trees import Grower, Shape
from hopstack.models.trees import Trees
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import spans

# A tree's leaves are the bits of one word.
_LEAVES = 16
_ALL = 2**_LEAVES - 1
# Rows of features, whether each is a link, and their weights.
Batch = tuple[np.ndarray, np.ndarray, np.ndarray]


@stored("link trees")
@dataclass(frozen=True, eq=False)
class Reranker(Trees):
    """The log odds are the sum of the leaves."""

    name = "trees"

    @classmethod
    def fit(cls, parts: Sequence[Batch], rounds: int, seed: int, random_cuts: bool) -> Self:
        table, truth, weights = map(np.concatenate, zip(*parts, strict=True))
        leaves = int(np.clip(truth.sum() // 100, 6, _LEAVES))
        shape = Shape(leaves, 30, columns=0.3, random_cuts=random_cuts, penalty=10.0, bins=64)
        # The grower rounds each column to even steps, and most of these have long tails.
        grower = Grower(np.cbrt(table), shape, (16 if random_cuts else 9) / rounds, seed)
        share = (weights @ truth + 0.5) / (weights.sum() + 1)
        start, weights = np.float32(np.log(share / (1 - share))), weights.astype(np.float32)

        def logistic(sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            chances = 1 / (1 + np.exp(-start - sums.astype(np.float32)))
            return (chances - truth) * weights, chances * (1 - chances) * weights

        for _ in range(rounds):
            grower.add(logistic)
        arrays = grower.arrays()
        return cls(kept=[], **arrays | {"thresholds": arrays["thresholds"] ** 3})

    def lists(self, query: Query, count: int) -> sparse.csr_array:
        """The scores of at least `count` targets for each source, if there are as many."""
        pairs = query.candidates(count)
        return with_values(pairs, self.log_odds(query.table(pairs)))

    def log_odds(self, table: np.ndarray) -> np.ndarray:
        """By QuickScorer (Lucchese et al., 2015), which is several times as fast as a walk.

        A value rules out the leaves to the left of each test that it exceeds. The leaf that a row
        reaches is the first that none of its values rules out.
        """
        tests, values = self._by_column
        found, firsts = np.empty(len(table), np.float32), np.arange(len(values)) * _LEAVES - 1
        steps = [np.searchsorted(cuts, table[:, column]) for column, cuts, _ in tests]
        for rows in spans(len(table), 32 * len(values)):
            left = np.full((rows.stop - rows.start, len(values)), _ALL, np.uint16)
            for step, (_, _, masks) in zip(steps, tests, strict=True):
                left &= masks.take(step[rows], axis=0)
            found[rows] = values.take(firsts + np.bitwise_count(left ^ left - 1)).sum(axis=1)
        return found

    @cached_property
    def _by_column(self) -> tuple[list[tuple[int, np.ndarray, np.ndarray]], np.ndarray]:
        """Each column's cuts, with the leaves that are left past each; and the leaves' values."""
        values, said = np.zeros((len(self.roots), _LEAVES), np.float32), self.shares.toarray()[:, 0]
        children, masks = self.children.tolist(), np.full(len(said), _ALL, np.uint16)

        def number(node: int, tree: int, first: int) -> int:
            """Gives the leaves below a node their bits from `first`, and returns the next."""
            left, right = children[node]
            if left == node:
                values[tree, first] = said[node]
                return first + 1
            middle = number(left, tree, first)
            masks[node] = _ALL ^ (2**middle - 2**first)
            return number(right, tree, middle)

        for tree, root in enumerate(self.roots.tolist()):
            number(root, tree, 0)
        tests = []
        for column in np.unique(self.columns[masks != _ALL]):
            nodes = np.flatnonzero((self.columns == column) & (masks != _ALL))
            cuts, steps = np.unique(self.thresholds[nodes], return_inverse=True)
            trees = np.searchsorted(self.roots, nodes, "right") - 1
            left = np.full((len(cuts) + 1, len(values)), _ALL, np.uint16)
            np.bitwise_and.at(left, (steps + 1, trees), masks[nodes])
            tests.append((column, cuts, np.bitwise_and.accumulate(left)))
        return tests, values


@stored("link baseline")
@dataclass(frozen=True)
class Baseline:
    """One signal alone, by its place among them. Popular targets fill up its list.

    Attributes:
        likeness: The place of a signal that needs no link to a target. A target without links
            then has the rank that this one gives it.
    """

    name: str
    signal: int
    likeness: int | None = None

    @classmethod
    def all_of(cls, query: Query) -> list[Self]:
        """Of two that do equally well the earlier wins, so those that offer new targets lead."""
        names = [each.baseline for each in query.signals]
        barred = None if query.prepared.settings.repeats else "own history"
        ways = [names.index(BY_FEATURES), None] if BY_FEATURES in names else [None]
        rules = [(name, k) for k, name in enumerate(names) if name and name != barred]
        return [cls(*rule, likeness) for likeness in ways for rule in rules]

    def lists(self, query: Query, count: int) -> sparse.csr_array:
        """A target's score is the log of its reciprocal rank, which is calibrated later."""
        count = max(count, CANDIDATES)
        own, popular = (query.best(query.signals[each], count) for each in (self.signal, 0))
        first = with_values(own, (2 * count - ranks(own)) * (own.data > 0))
        both = strongest(first.maximum(with_values(popular, count - ranks(popular))), count)
        if self.likeness is not None:
            alike = query.best(query.signals[self.likeness], count)
            new = with_values(alike, count - 0.5 - ranks(alike))
            new = only(new, query.signals[0].at(alike) == 0)
            both = strongest(with_values(both, count - ranks(both)).maximum(new), count)
        return with_values(both, -np.log1p(ranks(both)))


Ranker = Reranker | Baseline


@stored("link calibration")
@dataclass(frozen=True)
class Calibration:
    """Platt's scaling. The slope is positive, so the order stays."""

    slope: float = 1.0
    offset: float = 0.0

    @classmethod
    def fit(cls, scores: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> Self:
        from hopstack.runtime.parallel.minimise import descend

        if not len(scores):
            return cls()
        weights, scores = weights / weights.mean(), scores.astype(np.float64)
        share = (weights @ truth + 0.5) / (len(truth) + 1)
        centre = float(np.average(scores, weights=weights))

        def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
            odds = line[0] * (scores - centre) + line[1]
            errors, away = weights * (scipy.special.expit(odds) - truth), line - start
            value = weights @ (np.logaddexp(0, odds) - truth * odds) + away @ (prior * away) / 2
            return value, np.array([errors @ (scores - centre), errors.sum()]) + prior * away

        start, prior = np.array([1, np.log(share / (1 - share))]), np.array([2, 0.1])
        slope, level = descend(loss, start, 50, 1e-7)
        if slope < 0.01:
            slope, level = 0.01, start[1]
        return cls(float(slope), float(level - slope * centre))

    def chances(self, scores: np.ndarray) -> np.ndarray:
        return scipy.special.expit(self.slope * scores.astype(np.float64) + self.offset)
