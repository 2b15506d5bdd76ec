"""What the training labels say of each history and column, where there is room for only some.

The estimate is made from the same labels. So they decide only where chance is ruled out among all
that were tried, and a weaker sign counts for nothing.
"""

from collections.abc import Hashable
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Self

import numpy as np
import polars as pl

from hopstack.graph.task import Task
from hopstack.targets.numbers import Numbers

# The chance that anything passes, if nothing has a bearing on the labels.
_FALSE_ALARM = 0.05
_PERIODS, _MOST_CLASSES = 8, 16


@dataclass(eq=False)
class Evidence:
    """It gathers the best score of each candidate, in standard errors.

    Attributes:
        truth: The labels as columns, less the mean of their period, so that a trend is no evidence.
        groups: A group of entities is one witness, however many labels it has.
    """

    truth: np.ndarray
    groups: np.ndarray | None
    _of_tables: dict[Hashable, np.ndarray] = field(default_factory=dict)
    _of_histories: dict[str | None, float] = field(default_factory=dict)
    _tried: int = 0

    @classmethod
    def of(cls, task: Task, trained: np.ndarray) -> Self:
        """Of dated entities, all of which are `trained` on unless the labels are positives."""
        assert task.dated is not None
        if (labels := task.labels) is None or not trained.any():
            return cls(np.zeros((len(task), 0), np.float32), None)
        if not labels.target.sampled:
            truth = trained[:, None]
        elif isinstance(labels.target, Numbers):
            truth = pl.Series(labels.values).rank().to_numpy()[:, None] / len(task)
        else:
            truth = labels.target.matrix(labels.values)
        spreads, times = truth.std(axis=0).round(6), task.dated.times
        commonest = np.argsort(-spreads, kind="stable")[:_MOST_CLASSES]
        truth = truth[:, commonest[spreads[commonest] > 0]].astype(np.float32)
        periods = np.searchsorted(np.sort(times), times) * _PERIODS // len(times)
        for period in np.unique(periods):
            truth[periods == period] -= truth[periods == period].mean(axis=0)
        if task.groups is None:
            return cls(truth, None)
        return cls(truth, np.unique(task.groups.codes, return_inverse=True)[1])

    def weigh(
        self,
        values: np.ndarray,
        rows: np.ndarray | None = None,
        history: str | None = None,
        table: Hashable = None,
    ) -> None:
        """`values` are those of some `rows` of the entities, and stand for a table's columns."""
        if not values.size:
            return
        rows = np.arange(len(values)) if rows is None else rows
        values = values - values.mean(axis=0)
        sizes = np.abs(values)  # Both ends of a column may tell the same.
        scores, spreads = np.zeros(values.shape[1]), sizes.mean(axis=0)
        if self.truth.size:
            scores = np.maximum(self._z(values, rows), self._z(sizes - spreads, rows))
            self._tried += 2 * values.shape[1] * self.truth.shape[1]
        self._of_histories[history] = max(self._of_histories.get(history, 0), scores.max())
        if table is not None:
            self._of_tables[table] = np.maximum(self._of_tables.get(table, 0), [scores, spreads])

    def for_history(self, name: str) -> float:
        return float(self._beyond_chance(np.array(self._of_histories.get(name, 0))))

    def for_columns(self, table: Hashable) -> np.ndarray | None:
        """In two rows: each one's score, and how much it varies between entities."""
        if (found := self._of_tables.get(table)) is None:
            return None
        return np.array([self._beyond_chance(found[0]), found[1].round(4)])

    def _beyond_chance(self, scores: np.ndarray) -> np.ndarray:
        """Zero for the rest. Rounded, lest the order of a sum's terms decide between equals."""
        least = -NormalDist().inv_cdf(_FALSE_ALARM / 2 / max(self._tried, 1))
        return np.where(scores > least, scores, 0).round(2)

    def _z(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The covariance over its standard error, with the class that each column follows best."""
        values, truth = values.astype(np.float32, copy=False), self.truth[rows]
        truth -= truth.mean(axis=0)
        sums = np.abs(values.T @ truth)
        pooled = np.outer(np.einsum("ij,ij->j", values, values), truth.var(axis=0)) + 1e-9
        best = np.arange(len(sums)), (sums / np.sqrt(pooled)).argmax(axis=1)
        products = values * truth.take(best[1], axis=1)
        if self.groups is not None:
            products = np.column_stack([np.bincount(self.groups[rows], x) for x in products.T])
        # Either variance alone is too small for some rare column beside a rare class.
        robust = np.einsum("ij,ij->j", products, products)
        return sums[best] / np.sqrt(np.maximum(pooled[best], robust))
