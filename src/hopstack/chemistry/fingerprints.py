"""Count fingerprints, and the similarity of two. Model files rely on this arithmetic."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from scipy import sparse

from hopstack.runtime.store.rows import spans

# Wide enough that two fragments hardly ever share a column.
WIDTH = 2**20
_RADIUS, _STRIDE = 2, 648_055
# For the fragments that this share of the molecules have, a dense product is the faster.
_COMMON = 0.04


def fingerprints_of(molecules: Iterable[Any]) -> sparse.csr_array:
    """How often each molecule has each of Morgan's circular fragments. `None` has none."""
    from rdkit.Chem.rdFingerprintGenerator import GetMorganGenerator

    count = GetMorganGenerator(radius=_RADIUS, includeChirality=True).GetSparseCountFingerprint
    found: list[dict[int, int]] = [
        {} if each is None else count(each).GetNonzeroElements() for each in molecules
    ]
    columns = np.array([key % WIDTH for each in found for key in each], np.int32)
    values = np.array([value for each in found for value in each.values()], np.float32)
    starts = np.cumsum([0, *map(len, found)], dtype=np.int32)
    counts = sparse.csr_array((values, columns, starts), (len(found), WIDTH))
    counts.sum_duplicates()
    return counts


def commonest_fragments(fingerprints: sparse.csr_array, most: int = 2048) -> np.ndarray:
    """The columns that the most molecules have."""
    found, counts = np.unique(fingerprints.indices, return_counts=True)
    return np.sort(found[np.argsort(-counts, kind="stable")[:most]])


def tanimoto(these: sparse.csr_array, those: sparse.csr_array) -> np.ndarray:
    """For each pair of rows, the sum of the lesser counts over that of the greater.

    >>> counts = sparse.csr_array(([2, 1, 1, 1], [0, 1, 0, 2], [0, 2, 4]), (2, WIDTH))
    >>> tanimoto(counts, counts).tolist()
    [[1.0, 0.25], [0.25, 1.0]]
    """
    these, those = _unary(these), _unary(those)
    found, counts = np.unique(those.indices, return_counts=True)
    common = counts > _COMMON * those.shape[0]
    shared = these[:, found[common]].toarray() @ those[:, found[common]].toarray().T
    shared += (these[:, found[~common]] @ those[:, found[~common]].T).toarray()
    either = these.sum(axis=1)[:, None] + those.sum(axis=1).clip(1)
    either -= shared
    return np.divide(shared, either, out=shared)


def nearest(
    these: sparse.csr_array, those: sparse.csr_array, barred: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """For each of these, the most similar of those and how similar, or −1 for a barred one.

    Args:
        barred: For each of these, one of those that it may not choose, or −1.
    """
    places, values = np.zeros(these.shape[0], int), np.zeros(these.shape[0], np.float32)
    for rows in spans(these.shape[0], those.shape[0]):
        alike = tanimoto(these[rows], those)
        if barred is not None:
            some = np.flatnonzero(barred[rows] >= 0)
            alike[some, barred[rows][some]] = -1
        places[rows], values[rows] = alike.argmax(axis=1), alike.max(axis=1)
    return places, values


def _unary(counts: sparse.csr_array) -> sparse.csr_array:
    """A column for each of a fragment's first, second and later uses: products are then minima."""
    times = counts.data.astype(int)
    ends = np.append(0, times.cumsum())
    uses = np.arange(ends[-1]) - np.repeat(ends[:-1], times)
    columns = (np.repeat(counts.indices, times) + _STRIDE * uses) % WIDTH
    entries = np.ones(len(uses), np.float32), columns, ends[counts.indptr]
    marks = sparse.csr_array(entries, counts.shape)
    marks.sum_duplicates()
    return marks.minimum(1)
