"""`Splitter`: which labels are held out together. Every fold is made by one."""

import heapq
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from hopstack.graph.task import Task
from hopstack.targets.examples import Examples, Supervision

Seed = int | np.random.Generator
# Positions among some examples: those to train on, and those to hold out.
Fold = tuple[np.ndarray, np.ndarray]


class Trial(NamedTuple):
    """The labels that a fit sees, and those that it is then scored on."""

    seen: Supervision
    held: Examples


@dataclass(frozen=True, eq=False, kw_only=True)
class Splitter(ABC):
    """A way to hold labels out. A new one is a subclass with a row in `SPLITTERS`.

    Attributes:
        fair_validation: Whether the validation labels are as far from the training labels as the
            rows to predict are. If not, they are dealt into the folds too.
        stratified: Whether each of the target's strata is shared out evenly.
        always: Whether every job that it applies to uses it, or only one that names it.
        by_groups: Whether its `groups` say all there is to it, so that they may be merged.
        alike: Whether the first folds stand for the rest, so that what loses them may be dropped.
        needs: Words that finish "this split needs …", for a task that it does not apply to.
        usual_count: How many folds `evaluate` makes, if its name is given without a number.
    """

    fair_validation: bool = True
    stratified: bool = True
    always: ClassVar[bool] = True
    by_groups: ClassVar[bool] = False
    alike: ClassVar[bool] = True
    needs: ClassVar[str] = "other data"
    usual_count: ClassVar[int | None] = None
    noun = "labels"

    @classmethod
    @abstractmethod
    def of(cls, task: Task, rows: np.ndarray, base: "Splitter", count: int) -> "Splitter | None":
        """For about `count` folds of these labelled rows, or `None` if it does not apply.

        `base` is that of the rows before its own in `SPLITTERS`, whose groups it has to keep whole.
        """

    @abstractmethod
    def split(self, examples: Examples, count: int, seed: Seed) -> list[Fold]:
        """At most `count` folds. No row is held out twice."""

    @abstractmethod
    def groups(self, rows: np.ndarray) -> np.ndarray:
        """A number for each row. Rows that share one tend to be right or wrong together."""

    def partition(self, examples: Examples, count: int, seed: Seed) -> list[Fold]:
        """For a choice within a fit: every row is held out once, with the rest of its group."""
        if self.by_groups:
            return self.split(examples, count, seed)
        group_of = self.groups(np.arange(examples.rows.max(initial=0) + 1))
        return GroupSplitter(group_of, stratified=self.stratified).split(examples, count, seed)

    def joining(self, rows: np.ndarray, copies: np.ndarray, size: int) -> "Splitter":
        """Also keeps together any of these rows, among `size`, that share a number in `copies`."""
        if not self.by_groups:
            return self
        group_of = merged_groups(self.groups(np.arange(size)), rows, copies)
        noun = self.noun if isinstance(self, GroupSplitter) else "sets of copies"
        return GroupSplitter(group_of, noun) if len(np.unique(group_of[rows])) > 1 else self

    def worth(self, rows: np.ndarray) -> np.ndarray:
        """How much each row says, from 0 to 1. A group of n is taken to be worth √n rows."""
        _, members, sizes = np.unique(self.groups(rows), return_inverse=True, return_counts=True)
        return (sizes[members] ** -0.5).astype(np.float32)

    def name(self, count: int) -> str:
        """Words that finish "estimated by …"."""
        return f"{count}-fold cross-validation"

    def dealt(self, labels: Supervision) -> Examples:
        """The labels that go into folds."""
        return labels.train if self.fair_validation else Examples.joined([labels.train, labels.val])

    def trials(self, labels: Supervision, count: int, seed: Seed) -> list[Trial]:
        """One for each fold that leaves something to train on."""
        dealt, trained, trials = self.dealt(labels), len(labels.train), []
        for kept, held in self.split(dealt, count, seed):
            val = labels.val if self.fair_validation else dealt.take(kept[kept >= trained])
            seen = replace(labels, train=dealt.take(kept[kept < trained]), val=val)
            trials.append(Trial(seen, dealt.take(held)))
        return [trial for trial in trials if len(trial.seen.train)]

    def _strata(self, examples: Examples) -> np.ndarray:
        return examples.target.strata(examples.values) * self.stratified


class RandomSplitter(Splitter):
    """Rows are dealt out by the target's strata, so a class with two is in every training part."""

    by_groups = True

    @classmethod
    def of(cls, task: Task, rows: np.ndarray, base: Splitter, count: int) -> Splitter:
        return base

    def split(self, examples: Examples, count: int, seed: Seed) -> list[Fold]:
        strata = self._strata(examples)
        shuffled = np.random.default_rng(seed).permutation(len(examples))
        dealt = shuffled[np.argsort(strata[shuffled], kind="stable")]
        fold_of = np.empty_like(dealt)
        fold_of[dealt] = np.arange(len(dealt)) % count
        return _folds(fold_of)

    def groups(self, rows: np.ndarray) -> np.ndarray:
        return rows


BY_ROW = RandomSplitter()


@dataclass(frozen=True, eq=False)
class GroupSplitter(Splitter):
    """A group is never divided.

    Attributes:
        group_of: A number for each row of the data.
        noun: What the groups are, in the plural.
    """

    group_of: np.ndarray
    noun: str = "groups"
    by_groups, needs = True, "groups. Name their column with `group`"

    @classmethod
    def of(cls, task: Task, rows: np.ndarray, base: Splitter, count: int) -> Splitter | None:
        return None if task.groups is None else cls(task.groups.codes, task.groups.noun)

    def split(self, examples: Examples, count: int, seed: Seed) -> list[Fold]:
        """Stratum by stratum, each group goes to the fold that has the fewest rows so far."""
        _, firsts, members, sizes = np.unique(
            self.groups(examples.rows), return_index=True, return_inverse=True, return_counts=True
        )
        strata = self._strata(examples)[firsts]
        # Large groups go first, or the last one could swell a fold that is full already.
        large = sizes * (sizes > len(examples) / count / 2)
        order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), strata, -large))
        loads, fold_of = [(0, fold) for fold in range(count)], np.empty_like(sizes)
        for group, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
            load, fold = loads[0]
            heapq.heapreplace(loads, (load + size, fold))
            fold_of[group] = fold
        return _folds(fold_of[members])

    def groups(self, rows: np.ndarray) -> np.ndarray:
        return self.group_of[rows]

    def name(self, count: int) -> str:
        return f"{super().name(count)} over {self.noun}"


def merged_groups(group_of: np.ndarray, rows: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """The groups, made one wherever these rows of theirs share a cluster."""
    from scipy.sparse.csgraph import connected_components

    count = int(group_of.max()) + 1
    size = count + int(clusters.max()) + 1
    ties = sparse.coo_array((np.ones(len(rows)), (group_of[rows], count + clusters)), (size, size))
    return connected_components(ties, directed=False)[1][group_of]


def _folds(fold_of: np.ndarray) -> list[Fold]:
    return [
        (np.flatnonzero(fold_of != fold), np.flatnonzero(fold_of == fold))
        for fold in np.unique(fold_of)
    ]
