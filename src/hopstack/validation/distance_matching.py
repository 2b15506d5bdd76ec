"""Distance-matched cross-validation: held-out rows as far from the training rows as the rest are.

Spatial statistics calls this nearest-neighbour distance matching. What folds cannot match, such as
the degrees, is made up by weighing the held-out rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from hopstack.features.blocks import Blocks
from hopstack.graph.task import Task
from hopstack.runtime.store.rows import some_of
from hopstack.validation.comparison import Comparison, Ranks
from hopstack.validation.copies import copies_in
from hopstack.validation.covariates import (
    MOST_COMPARED,
    Covariate,
    Degree,
    Features,
    GraphProximity,
    Nearness,
    Size,
)
from hopstack.validation.cross_validation import CrossValidation
from hopstack.validation.held_out import HeldOut
from hopstack.validation.sample import LabelSample
from hopstack.validation.splitter import GroupSplitter, Splitter, merged_groups

_MOST_ANCHORS, _FEWEST_TO_PREDICT = 2000, 20
_LEVELS, _FEWEST_CLUSTERS, _LARGEST_CLUSTER = 7, 20, 0.17
# Finer clusters give a steadier estimate, so they may leave this much more of a gap.
_SLACK = 0.05


@dataclass(frozen=True, eq=False)
class DistanceMatching(CrossValidation):
    """For data without dates.

    Attributes:
        plain: The folds before any cluster was formed. They keep groups and copies together.
        groups: What the user called the groups, if there are any.
        covariates: The ways in which the labelled rows may differ from the rest.
    """

    plain: Splitter
    comparison: Comparison
    groups: str | None
    noun: str
    covariates: ClassVar[tuple[type[Covariate], ...]] = (GraphProximity, Features, Degree, Size)

    @classmethod
    def of(cls, blocks: Blocks, task: Task, plain: Splitter, seed: int) -> Self:
        labels, groups, random = blocks.labels, task.groups, np.random.default_rng(seed)
        labelled, everyone = np.append(labels.train.rows, labels.val.rows), np.arange(len(task))
        group_of = everyone if groups is None else groups.codes
        # With groups, the job is to predict the groups that have no label.
        asked = ~np.isin(group_of, group_of[labelled]) & task.entities.answerable
        rest = some_of(np.flatnonzero(asked), MOST_COMPARED, random)
        rest = rest if len(rest) >= _FEWEST_TO_PREDICT and labels.target.sampled else rest[:0]

        if (copies := copies_in(blocks, labelled, rest, random)) is not None:
            merged = plain.joining(labelled, copies, len(task))
            plain = merged if len(np.unique(merged.groups(labels.train.rows))) > 1 else plain

        covariates = [each for kind in cls.covariates if (each := kind(blocks)).applies()]
        comparison = Comparison(covariates, labels, rest, seed)
        whole = cls.coarser(plain, task, comparison) if plain.by_groups else plain
        overlap = np.isin(whole.groups(labels.val.rows), whole.groups(labels.train.rows)).any()
        val = some_of(labels.val.rows, MOST_COMPARED, random)
        fair = not overlap and _too_near(comparison, whole, val) is None
        folds = replace(whole, fair_validation=fair)
        folds = _clustered(comparison, folds, len(task), random) if plain.by_groups else folds
        return cls(folds, plain, comparison, groups.name if groups else None, task.entities.noun)

    @classmethod
    def coarser(cls, plain: Splitter, task: Task, comparison: Comparison) -> Splitter:
        """Groups that this kind of data has by nature, if the rows to predict call for them."""
        return plain

    def serves(self, held_out: HeldOut) -> bool:
        rows = held_out.examples.rows
        if np.isin(rows, self.comparison.labels.val.rows).all():
            return self.folds.fair_validation
        return len(np.unique(self.folds.groups(rows))) == len(rows)

    def judged(
        self, held_out: HeldOut, outputs: Callable[[], np.ndarray]
    ) -> tuple[HeldOut, LabelSample]:
        comparison, rows = self.comparison, held_out.examples.rows
        only_val = np.isin(rows, comparison.labels.val.rows).all()
        folds = replace(self.folds, fair_validation=True) if only_val else self.folds
        some = some_of(rows, MOST_COMPARED, np.random.default_rng(comparison.seed))
        gaps = comparison.clear_gaps(self.plain, some)
        groups = np.unique(folds.groups(rows), return_inverse=True)[1]
        weights, beyond = None, 0.0
        if gaps.any():
            ranks = comparison.ranks(folds, rows)
            nearness = np.array(
                [isinstance(covariate, Nearness) for covariate in comparison.covariates]
            )
            weights, beyond = self.weights(ranks, held_out, outputs), ranks.beyond(nearness)
        grouped = groups.max(initial=-1) + 1 < len(rows)
        sample = LabelSample(
            noun=self.noun,
            sampled=comparison.labels.target.sampled,
            compared=len(comparison.rest) > 0,
            gaps=[
                pair for pair in zip(comparison.covariates, gaps.tolist(), strict=True) if pair[1]
            ],
            together=folds.noun if isinstance(folds, GroupSplitter) and not only_val else None,
            independent=int(groups.max(initial=-1)) + 1,
            new_groups=self.groups,
            flattered=bool(len(rows) and only_val and not self.folds.fair_validation),
            beyond=beyond,
            rest=comparison.rest,
        )
        held_out = replace(held_out, examples=replace(held_out.examples, weights=None))
        return replace(held_out, groups=groups if grouped else None, weights=weights), sample

    def weights(
        self, ranks: Ranks, held_out: HeldOut, outputs: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """How many of the rows to predict each held-out row stands for."""
        return ranks.weights()


def _too_near(comparison: Comparison, folds: Splitter, rows: np.ndarray) -> Nearness | None:
    """The sense in which these rows, held out, are most clearly nearer than the rest."""
    pairs = zip(comparison.clear_gaps(folds, rows), comparison.covariates, strict=True)
    found = [
        (gap, covariate) for gap, covariate in pairs if gap > 0 and isinstance(covariate, Nearness)
    ]
    return max(found, key=lambda pair: pair[0])[1] if found else None


def _clustered(
    comparison: Comparison, plain: Splitter, num_rows: int, random: np.random.Generator
) -> Splitter:
    """The finest clusters that leave held-out rows as far away as the rest, or as far as any do."""
    rows = plain.dealt(comparison.labels).rows
    some = some_of(rows, MOST_COMPARED, random)
    if (nearness := _too_near(comparison, plain, some)) is None:
        return plain
    alone = replace(comparison, covariates=[nearness])
    group_of, tried = plain.groups(np.arange(num_rows)), []
    for clusters in _levels(nearness, rows, some_of(rows, _MOST_ANCHORS, random)):
        merged = merged_groups(group_of, rows, clusters)
        if np.bincount(merged[rows]).max() > _LARGEST_CLUSTER * len(rows):
            break
        folds = GroupSplitter(merged, nearness.clusters, fair_validation=plain.fair_validation)
        tried.append((gap := alone.ranks(folds, some).gaps[0], folds))
        if gap <= 0:
            break
    best = max(0, min((gap for gap, _ in tried), default=0))
    return next((folds for gap, folds in tried if gap <= best + _SLACK), plain)


def _levels(nearness: Nearness, rows: np.ndarray, anchors: np.ndarray) -> Iterator[np.ndarray]:
    """Each row's cluster, from many small clusters to a few large ones."""
    from scipy.cluster.hierarchy import fcluster

    if len(anchors) < 2 * _FEWEST_CLUSTERS:
        return
    nearest, tree = nearness.hierarchy(rows, anchors)
    related = int(np.sum(tree[:, 2] < 1))
    fewest = max(_FEWEST_CLUSTERS, len(anchors) - related)
    counts = np.geomspace(max(len(anchors) // 2, fewest), fewest, _LEVELS).round().astype(int)
    for count in np.unique(counts)[::-1]:
        clusters = fcluster(tree, count, "maxclust")
        yield np.where(nearest < 0, clusters.max() + 1 + np.arange(len(rows)), clusters[nearest])
