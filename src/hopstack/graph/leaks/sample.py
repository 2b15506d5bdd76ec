"""The rows that the leak check compares: some labelled ones, and some to predict."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hopstack.graph.labels import Labels
from hopstack.graph.tables import FeatureTable
from hopstack.graph.task import Task
from hopstack.runtime.store.rows import some_of
from hopstack.schema.table import Table
from hopstack.schema.time_columns import seconds_in
from hopstack.schema.times import ALWAYS

# Fewer rows can all have an ordinary empty cell.
FEWEST_OPEN = 5
# Fewer can well be a batch of one kind, or one with many gaps.
MANY_OPEN = 30
# The sample of labelled rows is smaller where there are many columns. That of open ones is half.
FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 2_000, 20_000, 1_000_000
# As many as a dated model learns from.
_LATEST, _PERIODS = 50_000, 8


@dataclass(frozen=True, eq=False)
class Sample:
    """Some ascending `rows` of a task. The masks have an entry for each of those."""

    task: Task
    rows: np.ndarray
    labelled: np.ndarray
    is_open: np.ndarray

    @classmethod
    def at_fit(cls, task: Task, labels: Labels, seen: np.ndarray, width: int) -> Self:
        """Of the rows that are `seen`, and of those to predict, for so many columns."""
        rows, times = np.flatnonzero(seen), times_of(task)
        count = int(np.clip(_MOST_CELLS // width, FEWEST_ROWS, _MOST_ROWS))
        asked = some_of(open_rows(task, times[rows].max()), count // 2)
        if task.dated is not None:
            rows = rows[times[rows] >= np.sort(times[rows])[-_LATEST:][0]]
        rows = some_of(rows, count)
        if not (labels.target.sampled or task.dated):  # They may be too rare for a sample.
            rows = np.union1d(rows, some_of(np.flatnonzero(seen & labels.known), count // 10))
        both = np.union1d(rows, asked)
        return cls(task, both, np.isin(both, rows), np.isin(both, asked))

    @classmethod
    def to_predict(cls, task: Task, asked: np.ndarray) -> Self:
        rows = some_of(asked, FEWEST_ROWS)
        return cls(task, rows, np.zeros(len(rows), bool), np.ones(len(rows), bool))

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def times(self) -> np.ndarray:
        return times_of(self.task)[self.rows]

    def dates(self, nodes: FeatureTable, column: str) -> np.ndarray:
        """The `times`, or in a job that has none, this column's dates."""
        if self.task.dated is not None or column not in nodes.columns:
            return self.times
        return seconds_in(Table(nodes.columns.select(column)[self.rows], ""), column)

    @cached_property
    def awaited(self) -> np.ndarray:
        """A test row's outcome has happened, so it does not show that a column is there before."""
        return self.is_open & ~_test_rows(self.task)[self.rows]

    @cached_property
    def listed(self) -> np.ndarray:
        """The open rows but for those that `at`, or the end of the data, made of every node."""
        dated = self.task.dated
        return self.is_open & (self.times != (np.inf if dated is None else dated.at))

    @cached_property
    def periods(self) -> list[np.ndarray]:
        """The labelled rows, in about equal parts by date. Without dates there are none."""
        times, labelled = self.times, self.labelled
        if (count := min(_PERIODS, labelled.sum() // MANY_OPEN)) < 2 or times.max() == ALWAYS:
            return []
        starts = np.sort(times[labelled])[:: labelled.sum() // count][1:count]
        period = np.searchsorted(starts, times, "right")
        found = [labelled & (period == each) for each in np.unique(period[labelled])]
        return found if len(found) > 1 else []

    def values_of(self, labels: Labels) -> np.ndarray:
        return (labels.values if labels.target.sampled else labels.known)[self.rows]


def times_of(task: Task) -> np.ndarray:
    return np.full(len(task), ALWAYS) if task.dated is None else task.dated.times


def seen_rows(task: Task, labels: Labels) -> np.ndarray:
    """Those to learn from. Positives are set against all the other rows."""
    if labels.target.sampled:
        return task.trainable
    return ~_test_rows(task) & (times_of(task) < task.cutoff)


def open_rows(task: Task, latest: float) -> np.ndarray:
    """Those to predict: the ones without a label, from `latest` on if dated, or else a test's."""
    if task.dated is None and task.labels is not None and not task.labels.target.sampled:
        return np.zeros(0, int)  # That positives have what the rest lack is what makes a feature.
    test, answerable = _test_rows(task), task.entities.answerable
    unlabelled = ~task.known & ~test & task.asked & answerable
    later = times_of(task) >= latest
    if not later.all() and (unlabelled & later).any():
        return np.flatnonzero(unlabelled & later)
    enough = unlabelled.sum() >= FEWEST_OPEN
    return np.flatnonzero(unlabelled if enough else (unlabelled | test) & answerable)


def _test_rows(task: Task) -> np.ndarray:
    return task.splits[0].test if task.splits else np.zeros(len(task), bool)
