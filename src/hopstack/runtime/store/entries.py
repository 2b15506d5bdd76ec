"""A sparse square matrix from entries that come in any order, and in chunks if they are many."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import sparse

from hopstack.runtime.store.spilling import in_one_file
from hopstack.runtime.store.store import Store

ENTRIES_IN_A_PART = 2**23


@dataclass(frozen=True, eq=False)
class Entries:
    """Some of those in a run of rows.

    Attributes:
        keys: Twice each one's row times `width` plus column, and 1 more if it is mirrored, which
            says that it stands for an edge the other way. In ascending order.
        weights: As float32. `None` stands for ones.
        adds: Whether equal keys add up. If not, the largest weight is kept.
    """

    keys: np.ndarray
    weights: np.ndarray | None
    rows: slice
    width: int
    adds: bool = False

    @classmethod
    def at(
        cls,
        rows: np.ndarray,
        columns: np.ndarray,
        weights: np.ndarray | None,
        width: int,
        mirrored: np.ndarray | bool = False,
        adds: bool = False,
    ) -> Self:
        keys = rows.astype(np.int64)
        keys *= width
        keys += columns.astype(np.int32, copy=False)
        keys *= 2
        keys += mirrored
        return cls(keys, weights, slice(0, width), width, adds).in_order()

    def dealt(self, parts: Sequence[slice]) -> list[Self]:
        """Those in each of these runs of rows, which follow each other."""
        cuts = np.searchsorted(self.keys, [0, *(2 * rows.stop * self.width for rows in parts)])
        return [
            replace(self._take(slice(*own)), rows=rows)
            for rows, own in zip(parts, pairwise(cuts), strict=True)
        ]

    def matrix(self, *more: Self) -> sparse.csr_array:
        """The rows, with more of their entries. Of the two directions, the heavier is kept."""
        whole = self._joined(more) if more else self
        keys, values = whole.keys, whole.weights
        if self.adds:
            keys, values = _added_up(keys, values)
        keys = keys >> 1
        if not (firsts := _firsts(keys)).all():
            keys = keys[firsts]
            values = None if values is None else np.maximum.reduceat(values, np.flatnonzero(firsts))
        values = np.ones(len(keys), np.float32) if values is None else np.array(values)
        index = sparse.get_index_dtype(maxval=len(keys))
        starts = np.arange(self.rows.start, self.rows.stop + 1) * self.width
        columns = np.remainder(
            keys, max(self.width, 1), out=np.empty(len(keys), index), casting="unsafe"
        )
        offsets = np.searchsorted(keys, starts).astype(index)
        return sparse.csr_array((values, columns, offsets), shape=(len(starts) - 1, self.width))

    def _joined(self, more: Sequence[Self]) -> Self:
        keys = np.concatenate([each.keys for each in (self, *more)])
        weights = [each.weights for each in (self, *more) if each.weights is not None]
        return replace(
            self, keys=keys, weights=np.concatenate(weights) if weights else None
        ).in_order()

    def in_order(self) -> Self:
        if self.weights is not None:
            return self._take(self.keys.argsort())
        self.keys.sort()
        return self

    def _take(self, which: np.ndarray | slice) -> Self:
        weights = None if self.weights is None else self.weights[which]
        return replace(self, keys=self.keys[which], weights=weights)


def _firsts(keys: np.ndarray) -> np.ndarray:
    return np.append(True, keys[1:] != keys[:-1])[: len(keys)]


def _added_up(keys: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray | None]:
    if (firsts := _firsts(keys)).all():
        return keys, weights
    starts = np.flatnonzero(firsts)
    if weights is None:
        sums = np.diff(starts, append=len(keys))
    else:  # In float64 their order hardly matters.
        sums = np.add.reduceat(weights, starts, dtype=np.float64).clip(max=np.finfo(np.float32).max)
    return keys[starts], sums.astype(np.float32)


def turned(part: sparse.csr_array, rows: slice) -> Entries:
    """What these rows of a matrix give to its transpose."""
    return Entries.at(part.indices, part.tocoo().row + rows.start, part.data, part.shape[1])


def even_parts(lengths: np.ndarray) -> list[slice]:
    """Runs of rows that can each be sorted in memory, given how many entries each row has."""
    offsets = np.append(0, lengths.cumsum())
    count = max(1, -(-int(offsets[-1]) // ENTRIES_IN_A_PART))
    cuts = np.searchsorted(offsets, np.linspace(0, offsets[-1], count + 1)[1:-1]).tolist()
    return [slice(*pair) for pair in pairwise([0, *cuts, len(lengths)])]


def through_store(
    chunks: Iterable[Entries], parts: Sequence[slice], store: Store, adds: bool = False
) -> sparse.csr_array:
    """The whole matrix, with no more in memory than one of the chunks, or one of the parts."""
    arrays = (each for chunk in chunks for each in (chunk.keys, chunk.weights))
    kept, width = iter(in_one_file(arrays, store)), parts[-1].stop
    # One iterator twice, which gives pairs.
    dealt = [
        Entries(*pair, slice(0, width), width, adds).dealt(parts)
        for pair in zip(kept, kept, strict=True)
    ]
    return store.stacked(Entries.matrix(*each) for each in zip(*dealt, strict=True))
