"""An additive model of another model's answers: a sum of one curve for each of a few measures.

The measures are chosen one at a time, by how much of what is left each explains, and then fitted
together by backfitting (Hastie and Tibshirani, 1990). Each half of the rows is scored by curves
that were fitted on the other half, so a measure with many levels earns nothing by chance.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from hopstack.features.measures import Measure
from hopstack.runtime.store.rows import Matrix, dense, reciprocal, unit_rows

_QUANTILES = np.array([0.01, 0.08, 0.22, 0.4, 0.6, 0.78, 0.92, 0.99])
_MOST_TERMS, _LEAST_SHARE = 12, 0.005
# Each step of complexity costs a measure this part of its gain.
_SIMPLICITY = 0.95
# Two measures whose ranks correlate by more than this are one driver.
_NEAR_COPY = 0.9
_MOST_EFFECTS, _NARROW, _ITERATIONS = 20_000, 64, 5
# Numbers are screened on so many of the answers' columns, and the best few are then fitted.
_MOST_SCREENED, _TRIED = 8, 4
# So many rows are enough to find their bins and their near-copies.
_GLANCE = 400
# Knots that differ by less than this part of their size, and of their range, are one.
_CLOSE = 0.01


def design_of(values: Matrix, knots: np.ndarray) -> Matrix:
    """Of levels, the `knots` are those that are kept. A number is shared between its two knots.

    The last column is for gaps.

    >>> design_of(np.array([1, 9, np.nan]), np.array([0, 4])).tolist()
    [[0.75, 0.25, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]
    """
    if values.ndim == 2:
        return dense(values[:, knots]) if len(knots) <= _NARROW else values[:, knots]
    places = np.nan_to_num(np.interp(values, knots, np.arange(len(knots))), nan=len(knots))
    places[np.isnan(values)] = len(knots)
    return (1 - np.abs(places[:, None] - np.arange(len(knots) + 1))).clip(0)


@dataclass(eq=False)
class Term:
    """One measure's curve. `fitted` is each row's part of the answer, by the other half's curve."""

    measure: Measure
    knots: np.ndarray
    fitted: np.ndarray
    gain: float = np.inf

    @cached_property
    def design(self) -> Matrix:
        return design_of(self.measure.values, self.knots)

    @cached_property
    def halves(self) -> list[Matrix]:
        return [self.design[0::2], self.design[1::2]]

    def fit(self, left: np.ndarray) -> None:
        """To what the other terms have left of the answers."""
        self.fitted = np.empty_like(left)
        for k in (0, 1):
            effects = ridge(self.halves[k], left[k::2])
            self.fitted[1 - k :: 2] = self.halves[1 - k] @ effects
            self.fitted[1 - k :: 2] -= self.fitted[1 - k :: 2].mean(axis=0)
        # Noisy effects overshoot, so they are shrunk to what holds in the other half.
        agreement, size = np.vdot(self.fitted, left), np.vdot(self.fitted, self.fitted)
        self.fitted *= (shrunk := np.clip(agreement / (size or 1), 0, 1))
        self.gain = float(shrunk * (2 * agreement - shrunk * size))

    @property
    def merit(self) -> float:
        return self.gain * _SIMPLICITY**self.measure.complexity


def additive_terms(
    measures: list[Measure], answers: np.ndarray
) -> list[tuple[Term, float, np.ndarray]]:
    """Each with its share of the answers' variance and its effects, the largest share first."""
    answers = answers - answers.mean(axis=0)
    if not (total := float(np.vdot(answers, answers))) > 0:
        return []
    terms = _chosen(measures, answers, _LEAST_SHARE * total)
    left = answers - sum(each.fitted for each in terms)
    for _ in range(2):
        for term in terms:
            term.fit(left := left + term.fitted)
            left = left - term.fitted
    # Pratt's shares, which add up to the part of the variance that is explained.
    shares = [float(np.vdot(each.fitted, answers)) / total for each in terms]
    found = [
        (term, share, ridge(term.design, left + term.fitted))
        for term, share in zip(terms, shares, strict=True)
        if share >= _LEAST_SHARE
    ]
    return sorted(found, key=lambda each: -each[1])


def _chosen(measures: list[Measure], left: np.ndarray, least: float) -> list[Term]:
    numbers = _Numbers([each for each in measures if each.values.ndim == 1], len(left))
    levels = [_of_levels(each, left) for each in measures if each.values.ndim == 2]
    levels, terms = [each for each in levels if len(each.knots)], list[Term]()
    while len(terms) < _MOST_TERMS:
        best = numbers.best(left)
        # A gain seldom grows, so levels whose last was too small are not tried again.
        for each in sorted(levels, key=lambda each: -each.merit):
            if each.merit > max(best.merit if best else 0, least):
                each.fit(left)
                best = each if best is None or each.merit > best.merit else best
        if best is None or best.gain < least:
            break
        terms.append(best)
        left = left - best.fitted
        numbers.rule_out(best.measure)
        levels = [each for each in levels if not _same_family(each.measure, best.measure)]
    return terms


class _Numbers:
    """Thousands of measures may be numbers, so they are screened together, by their bins' means."""

    def __init__(self, measures: list[Measure], rows: int) -> None:
        self.measures, count, bins = measures, len(measures), len(_QUANTILES) + 2
        table = np.empty((count, rows), np.float32)
        for row, each in zip(table, measures, strict=True):
            row[:] = dense(each.values).clip(-1e38, 1e38)
        cuts = _quantiles(table[:, :_GLANCE])
        codes = (bins - 1) * np.isnan(table).astype(np.int8)
        for cut in cuts.T:
            codes += table > cut[:, None]
        places = (codes + bins * np.arange(count, dtype=np.int32)[:, None]).T.ravel()
        parts = np.ones(len(places), np.float32), places, count * np.arange(rows + 1)
        self.members = sparse.csc_array(parts, (count * bins, rows))
        self.sizes = (self.members @ np.ones(rows, np.float32)).reshape(count, bins)
        ranks = np.take_along_axis(
            self.sizes.cumsum(axis=1) - self.sizes / 2, codes[:, :_GLANCE], 1
        )
        self.ranks = unit_rows(ranks - ranks.mean(axis=1, keepdims=True))
        self.worth = np.array([_SIMPLICITY**each.complexity for each in measures])
        self.worth[np.count_nonzero(self.sizes, axis=1) < 2] = 0

    def best(self, left: np.ndarray) -> Term | None:
        """Fitted to what is left."""
        if not self.worth.any():
            return None
        some = left[:, np.argsort(-left.var(axis=0))[:_MOST_SCREENED]].astype(np.float32)
        sums = np.square(self.members @ some).sum(axis=1).reshape(self.sizes.shape)
        gains = (sums / self.sizes.clip(1) - (self.sizes > 0) * some.var(axis=0).sum()).sum(axis=1)
        terms = []
        for k in np.argsort(-np.where(self.worth, gains * self.worth, -np.inf))[:_TRIED]:
            if self.worth[k]:
                terms.append(Term(self.measures[k], _knots(dense(self.measures[k].values)), left))
                terms[-1].fit(left)
        return max(terms, key=lambda each: each.merit)

    def rule_out(self, chosen: Measure) -> None:
        """Its family, and its near-copies."""
        for k, each in enumerate(self.measures):
            if each is chosen:
                self.worth[np.abs(self.ranks @ self.ranks[k]) > _NEAR_COPY] = 0
            if _same_family(each, chosen):
                self.worth[k] = 0


def _quantiles(table: np.ndarray) -> np.ndarray:
    """Of each row, without its gaps. Each is one of the values."""
    known = np.count_nonzero(~np.isnan(table), axis=1, keepdims=True)
    return np.take_along_axis(np.sort(table, axis=1), (known * _QUANTILES).astype(int), axis=1)


def _knots(values: np.ndarray) -> np.ndarray:
    """Where most values are the same, as a rare flag's are, one of the others is a knot too."""
    knots = np.unique(_quantiles(values[None]))
    apart = np.diff(knots) > _CLOSE * np.minimum(np.abs(knots[1:]), np.ptp(knots))
    knots = knots[np.append(True, apart)]
    for others in (values[values < knots[0]], values[values > knots[-1]]) if len(knots) < 3 else ():
        knots = np.union1d(knots, np.sort(others)[len(others) // 2 :][:1])
    return knots


def _same_family(one: Measure, other: Measure) -> bool:
    return one.family == other.family and one.path == other.path


def _of_levels(measure: Measure, left: np.ndarray) -> Term:
    counts = (measure.values != 0).sum(axis=0)
    commonest = np.argsort(-counts, kind="stable")[: max(_MOST_EFFECTS // left.shape[1], _NARROW)]
    return Term(measure, np.sort(commonest[counts[commonest] > 1]), left)


def ridge(design: Matrix, answers: np.ndarray) -> np.ndarray:
    """With an intercept, and a penalty that is worth one row."""
    count, answers = design.shape[0], answers - answers.mean(axis=0)
    means, squares = design.sum(axis=0) / count, (design * design).sum(axis=0)
    penalty, left = squares.sum() / count + 1e-9, design.T @ answers
    if design.shape[1] <= _NARROW:
        gram = design.T @ design - count * np.outer(means, means) + penalty * np.eye(len(means))
        return np.linalg.solve(gram, left)
    # A few steps of conjugate gradients, for all the answers' columns at once.
    scales = 1 / (squares - count * means**2 + penalty)[:, None]
    effects, way, size = np.zeros_like(left), scales * left, (scales * left**2).sum(axis=0)
    for _ in range(_ITERATIONS):
        moved = design.T @ (design @ way - means @ way) + penalty * way
        step = size * reciprocal((way * moved).sum(axis=0))
        effects, left, before = effects + step * way, left - step * moved, size
        size = (scales * left**2).sum(axis=0)
        way = scales * left + size * reciprocal(before) * way
    return effects
