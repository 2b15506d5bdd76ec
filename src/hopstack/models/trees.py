"""Decision trees on blocks of columns. They are plain arrays, so scoring needs no library."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from hopstack.runtime.parallel.threads import threaded
from hopstack.runtime.store.rows import Matrix, dense, reciprocal

MOST_COLUMNS, _CELLS_AT_ONCE = 256, 2**22
_STEPS_BETWEEN_CHECKS, MANY_OUTPUTS = 4, 64


@dataclass(frozen=True, eq=False)
class Trees:
    """The nodes of all the trees, one after another.

    Attributes:
        kept: The columns that are read from each block.
        roots: Where each tree starts.
        columns: The column that each node tests, among those side by side.
        thresholds: A row takes the second of the node's `children` if its value is greater.
        children: Two for each node. A leaf is both of its own children.
        shares: What each leaf says, such as its share of each class. Other nodes' rows are empty.
    """

    kept: list[np.ndarray]
    roots: np.ndarray
    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    shares: sparse.csr_array

    def mean_vote(self, blocks: Sequence[Matrix]) -> np.ndarray:
        """For some rows of each block, the mean over the trees of what their leaves say."""
        step = max(1, _CELLS_AT_ONCE // max(sum(map(len, self.kept)), 8 * len(self.roots)))
        shares = self.shares if self.shares.shape[1] > MANY_OUTPUTS else self.shares.toarray()

        def votes(start: int) -> np.ndarray:
            pairs = zip(blocks, self.kept, strict=True)
            parts = [dense(block[start : start + step][:, kept]) for block, kept in pairs]
            return dense(self.leaves(np.hstack(parts, dtype=np.float32)) @ shares)

        return np.vstack(list(threaded(votes, range(0, max(blocks[0].shape[0], 1), step))))

    def leaves(self, table: np.ndarray) -> sparse.csr_array:
        """For each row, an equal weight on the leaf that it reaches in each tree."""
        count, values = len(self.roots), table.ravel()
        columns, thresholds, children = self._by_branch
        nodes = np.tile(2 * self.roots.astype(np.intp), len(table))
        reached, moving = np.empty(len(nodes), np.int32), np.arange(len(nodes))
        starts = np.repeat(np.arange(len(table)) * table.shape[1], count)
        # No path is longer than this, unless a damaged file has a loop in a tree.
        for _ in range(len(self.columns)):
            for _ in range(_STEPS_BETWEEN_CHECKS):
                # Clipping is twice as fast as checking each index.
                places = columns.take(nodes, mode="clip")
                places += starts
                nodes += values.take(places, mode="clip") > thresholds.take(nodes, mode="clip")
                nodes = children.take(nodes, mode="clip")
            reached[moving] = nodes >> 1
            if not len(inner := np.flatnonzero(children.take(nodes) != nodes)):
                break
            moving, nodes, starts = moving.take(inner), nodes.take(inner), starts.take(inner)
        weights = np.full(len(reached), 1 / count, np.float32)
        offsets = np.arange(len(table) + 1) * count
        return sparse.csr_array((weights, reached, offsets), (len(table), len(self.columns)))

    @cached_property
    def _by_branch(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """With two places for each node, a step is one addition. `take` would widen the indices."""
        columns, children = self.columns.astype(np.intp), self.children.ravel().astype(np.intp)
        return columns.repeat(2), self.thresholds.repeat(2), 2 * children


def table_of(
    blocks: Sequence[Matrix], truth: np.ndarray, most: Sequence[int] | None = None
) -> tuple[np.ndarray, list[np.ndarray]]:
    """The columns to grow trees on, side by side, and which those are in each block."""
    limits = most or [MOST_COLUMNS] * len(blocks)
    kept = [_telling_columns(*pair, truth) for pair in zip(blocks, limits, strict=True)]
    parts = [dense(block[:, columns]) for block, columns in zip(blocks, kept, strict=True)]
    return np.hstack(parts, dtype=np.float32), kept


class Nodes(NamedTuple):
    """One tree, root first. A leaf has negative children, and says its row of `values`."""

    columns: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray
    values: np.ndarray


def arrays_of(trees: Sequence[Nodes]) -> dict[str, Any]:
    """The fields of `Trees` but `kept`. In place of no tree there is a leaf that says zero."""
    trees = trees or [Nodes(np.zeros(1), np.zeros(1), np.full((1, 2), -1), np.zeros((1, 1)))]
    sizes = [len(tree.columns) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    columns, thresholds, children, values = map(np.concatenate, zip(*trees, strict=True))
    is_leaf, own = children[:, :1] < 0, np.arange(len(children))[:, None]
    children = np.where(is_leaf, own, children + np.repeat(roots, sizes)[:, None])
    return {
        "roots": roots.astype(np.int32),
        "columns": columns.clip(0).astype(np.int32),
        "thresholds": thresholds.astype(np.float32),
        "children": children.astype(np.int32),
        "shares": sparse.csr_array(values * is_leaf, dtype=np.float32),
    }


def _telling_columns(block: Matrix, most: int, truth: np.ndarray) -> np.ndarray:
    """All of a narrow block. Of a wide one, the columns most correlated with the truth."""
    if block.shape[1] <= most:
        return np.arange(block.shape[1])
    covariances = block.T @ (truth - truth.mean(axis=0))
    variances = (block * block).mean(axis=0) - block.mean(axis=0) ** 2
    explained = covariances**2 @ reciprocal(truth.var(axis=0)) / variances.clip(1e-7)
    return np.sort(np.argsort(-explained, kind="stable")[:most])
