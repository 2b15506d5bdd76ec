"""Folds that imitate the job: held-out rows as far from the training rows as the rest are.

Spatial statistics calls this nearest-neighbour distance matching. What folds cannot match, such as
the degrees, is made up by weighing the held-out rows.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hopstack.domains.molecules.splitter import (
    KnownScaffold,
    ScaffoldSplitter,
    Similarity,
    with_twins,
)
from hopstack.features.blocks import Blocks
from hopstack.features.compounds import Compounds
from hopstack.graph.labels import Groups
from hopstack.runtime.messages import InputError
from hopstack.validation.comparison import Comparison, Ranks
from hopstack.validation.copies import unfair_copies
from hopstack.validation.covariates import Nearness, covariates_of
from hopstack.validation.held_out import HeldOut
from hopstack.validation.sample import LabelSample
from hopstack.validation.series import neighbourly, with_answers
from hopstack.validation.splitter import BY_ROW, GroupSplitter, Splitter, merged_groups

_MOST_COMPARED, _MOST_ANCHORS, _FEWEST_TO_PREDICT = 1000, 2000, 20
_LEVELS, _FEWEST_CLUSTERS, _LARGEST_CLUSTER = 7, 20, 0.17
# Finer clusters give a steadier estimate, so they may leave this much more of a gap.
_SLACK = 0.05


@dataclass(frozen=True, eq=False)
class DistanceMatching:
    """How to hold out one data set's labels, and what then to make of them.

    Attributes:
        folds: For every choice of the fit, and for its estimate.
        plain: The folds before any cluster was formed. They keep groups and copies together.
        groups: What the user called the groups, if there are any.
    """

    folds: Splitter
    plain: Splitter
    comparison: Comparison
    groups: str | None
    unit: str
    compounds: Compounds | None

    @classmethod
    def of(cls, blocks: Blocks, groups: Groups | None, seed: int) -> Self:
        labels, random = blocks.labels, np.random.default_rng(seed)
        labelled = np.append(labels.train.rows, labels.val.rows)
        group_of = np.arange(blocks.inputs.num_rows) if groups is None else groups.codes
        # With groups, the job is to predict the groups that have no label.
        asked = ~np.isin(group_of, group_of[labelled])
        if compounds := blocks.inputs.compounds:
            asked &= compounds.structures.valid
        rest = _some(np.flatnonzero(asked), _MOST_COMPARED, random)
        rest = rest if len(rest) >= _FEWEST_TO_PREDICT and labels.target.sampled else rest[:0]
        plain = BY_ROW if groups is None else _by_group(groups, labels.train.rows)
        copies = unfair_copies(blocks, labelled, rest, random) if labels.target.sampled else None
        if copies is not None:
            noun = "sets of copies" if groups is None else groups.noun
            merged = GroupSplitter(merged_groups(group_of, labelled, copies), noun)
            plain = merged if len(np.unique(merged.groups(labels.train.rows))) > 1 else plain
        plain = with_twins(plain, compounds.structures, labelled) if compounds else plain

        comparison = Comparison(
            covariates_of(blocks, KnownScaffold, Similarity), labels, rest, seed
        )
        whole = _by_scaffold(comparison, plain, labelled, blocks)
        overlap = np.isin(whole.groups(labels.val.rows), whole.groups(labels.train.rows)).any()
        val = _some(labels.val.rows, _MOST_COMPARED, random)
        fair = not overlap and _too_near(comparison, whole, val) is None
        dealing = replace(whole, fair_validation=fair)
        folds = _clustered(comparison, dealing, blocks.inputs.num_rows, random)
        name = groups.name if groups else None
        return cls(folds, plain, comparison, name, blocks.inputs.noun, compounds)

    def serves(self, held_out: HeldOut) -> bool:
        """Whether labels that a model held out on its own make a fair estimate, without folds."""
        rows = held_out.examples.rows
        if np.isin(rows, self.comparison.labels.val.rows).all():
            return self.folds.fair_validation
        return len(np.unique(self.folds.groups(rows))) == len(rows)

    def judged(
        self, held_out: HeldOut, outputs: Callable[[], np.ndarray]
    ) -> tuple[HeldOut, LabelSample]:
        """With the groups and weights that make it stand for the job, and an account of that.

        Args:
            outputs: Gives the model's, for every row.
        """
        comparison, rows = self.comparison, held_out.examples.rows
        only_val = np.isin(rows, comparison.labels.val.rows).all()
        folds = replace(self.folds, fair_validation=True) if only_val else self.folds
        some = _some(rows, _MOST_COMPARED, np.random.default_rng(comparison.seed))
        gaps = comparison.clear_gaps(self.plain, some)
        groups = np.unique(folds.groups(rows), return_inverse=True)[1]
        weights, beyond = None, 0.0
        if gaps.any():
            ranks = comparison.ranks(folds, rows)
            nearness = np.array(
                [isinstance(covariate, Nearness) for covariate in comparison.covariates]
            )
            weights, beyond = self._weights(ranks, held_out, outputs), ranks.beyond(nearness)
        grouped = groups.max(initial=-1) + 1 < len(rows)
        sample = LabelSample(
            unit=self.unit,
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

    def _weights(
        self, ranks: Ranks, held_out: HeldOut, outputs: Callable[[], np.ndarray]
    ) -> np.ndarray:
        if self.compounds is None:
            return ranks.weights()
        fingerprints, rest = self.compounds.structures.fingerprints, self.comparison.rest
        start = neighbourly(fingerprints[held_out.examples.rows], fingerprints[rest])
        return with_answers(ranks, held_out.outputs, outputs()[rest]).weights(start)


def _some(rows: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    return rows if len(rows) <= count else np.sort(random.choice(rows, count, replace=False))


def _by_group(groups: Groups, train: np.ndarray) -> Splitter:
    if len(np.unique(groups.codes[train])) < 2:
        raise InputError(
            f"All the training labels are in one group of {groups.name!r}, so none can be held out "
            "to stand for a new group. Label some of a second group, or leave out --group."
        )
    return GroupSplitter(groups.codes, groups.noun)


def _by_scaffold(
    comparison: Comparison, plain: Splitter, labelled: np.ndarray, blocks: Blocks
) -> Splitter:
    """Folds of scaffolds, if the molecules to predict have new ones clearly more often."""
    if (compounds := blocks.inputs.compounds) is None:
        return plain
    rows = _some(comparison.labels.train.rows, _MOST_COMPARED, np.random.default_rng(0))
    if replace(comparison, covariates=[KnownScaffold(blocks)]).clear_gaps(plain, rows)[0] <= 0:
        return plain
    folds = ScaffoldSplitter.over(plain, compounds.structures, labelled)
    return folds if len(np.unique(folds.groups(rows))) > 1 else plain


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
    some = _some(rows, _MOST_COMPARED, random)
    if (nearness := _too_near(comparison, plain, some)) is None:
        return plain
    alone = replace(comparison, covariates=[nearness])
    group_of, tried = plain.groups(np.arange(num_rows)), []
    for clusters in _levels(nearness, rows, _some(rows, _MOST_ANCHORS, random)):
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
