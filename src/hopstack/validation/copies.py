"""Labelled rows that are copies of each other, and so would give each other's labels away."""

from itertools import pairwise

import numpy as np
from scipy import sparse

from hopstack.features.blocks import Blocks
from hopstack.features.subtrees import first_colours
from hopstack.graph.entities import DatedNodes, Entities
from hopstack.graph.task import Task
from hopstack.runtime.store.rows import some_of
from hopstack.validation.covariates import MOST_COMPARED
from hopstack.validation.splitter import Splitter

# Fewer copies than this share cannot move the estimate by much.
_LEAST_SHARE = 0.03
# Copies are in the nature of the data if new rows have them this often, beside the labelled.
_NATURAL = 0.5


def copies_in(
    blocks: Blocks, labelled: np.ndarray, asked: np.ndarray, random: np.random.Generator
) -> np.ndarray | None:
    """A number for each labelled row, which its copies share, if new rows have no such copies.

    If none are `asked` about, new rows are made up by shuffling each part of the labelled ones.
    """
    if not (can_be_copies(blocks.inputs.entities) and blocks.parts()[-1] and blocks.target.sampled):
        return None
    rest = some_of(asked, MOST_COMPARED, random)
    own, blank = _digests(blocks, labelled)
    _, kinds, sizes = np.unique(own.sum(axis=1), return_inverse=True, return_counts=True)
    share = np.mean((sizes[kinds] > 1) & ~blank)
    if share < _LEAST_SHARE:
        return None
    new = _digests(blocks, rest)[0] if len(rest) else random.permuted(own, axis=0)
    if np.isin(new.sum(axis=1), own[~blank].sum(axis=1)).mean() > _NATURAL * share:
        return None
    return np.where(blank, len(sizes) + np.arange(len(kinds)), kinds)


def can_be_copies(entities: Entities) -> bool:
    """A node that is asked about again is no copy of itself."""
    return not isinstance(entities, DatedNodes) or entities.own_rows


def with_copies_together(plain: Splitter, blocks: Blocks, task: Task, seed: int) -> Splitter:
    """For a dated fit, which no row after its cutoff may sway. Those at it can be few."""
    assert task.dated is not None
    rows, random = np.flatnonzero(task.trainable), np.random.default_rng(seed)
    if copies_in(blocks, rows, np.flatnonzero(task.dated.times == task.cutoff), random) is None:
        return plain
    copies = copies_in(blocks, rows, rows[:0], random)
    return plain if copies is None else plain.joining(rows, copies, len(task))


def _digests(blocks: Blocks, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A column for each part of the rows, and which rows hold nothing."""
    cuts, digests, blank = blocks.parts(), [], []
    for batch in blocks.store.spans(len(rows), cuts[-1]):
        points = blocks.points(rows[batch])[:, : cuts[-1]]
        parts = [first_colours(points[:, start:stop]) for start, stop in pairwise(cuts)]
        # An odd factor for each part, so that parts which swap their contents make another sum.
        digests.append(np.column_stack(parts) * np.arange(1, 2 * len(parts), 2, dtype=np.uint64))
        blank.append(sparse.csr_array(points).count_nonzero(axis=1) == 0)
    return np.vstack(digests), np.concatenate(blank)
