"""Each scaler brings a reader's matrix to finite float32 values of about unit size."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, Self

import numpy as np
from scipy import sparse

from hopstack.features.block import FeatureKind
from hopstack.features.setup import Bags
from hopstack.runtime.store.codec import stored
from hopstack.runtime.store.rows import Matrix

# Up to this width a dense matrix is the faster, and small.
_DENSE_WIDTH = 64
# Words are many and rare. A few columns that are often zero are amounts, whose size matters.
_BAG_WIDTH, BAG_DENSITY = 16, 1 / 3
# A normal column has a kurtosis of 3, and an exponential one of 9.
_HEAVY_KURTOSIS = 10
_MAX_DEVIATIONS = 5
# Far beyond real data, and within the range of float32.
_LARGEST = 1e30
_CELLS_AT_ONCE = 2**23


class Scaler(Protocol):
    kind: ClassVar[FeatureKind]

    def scale(self, matrix: Matrix) -> Matrix: ...

    def describe(self) -> str: ...


def fit_scaler(matrix: Matrix, bags: Bags) -> Scaler:
    """The scaler that suits a matrix's values, whether they are held densely or sparsely."""
    rows, width = matrix.shape
    stored = matrix.data if sparse.issparse(matrix) else matrix
    used = np.count_nonzero(stored) - np.count_nonzero(np.isnan(stored))
    if used <= max(rows, BAG_DENSITY * rows * width):
        entries = _entries(matrix)
        if np.all(entries.data == 1) and np.all(np.diff(entries.indptr) <= 1):
            return OneHot()
        if width >= _BAG_WIDTH and np.all(entries.data > 0):
            return Bag.fit(entries, bags)
        if width > _DENSE_WIDTH:
            return SparseNumbers.fit(entries)
    return Standardiser.fit(matrix)


@stored("one-hot")
@dataclass(frozen=True)
class OneHot:
    kind: ClassVar[FeatureKind] = "category"

    def scale(self, matrix: Matrix) -> Matrix:
        entries = _entries(matrix).astype(np.float32)
        return entries.toarray() if entries.shape[1] <= _DENSE_WIDTH else entries

    def describe(self) -> str:
        return "one-hot"


@stored("bag")
@dataclass(frozen=True)
class Bag:
    """TF-IDF is log(1 + count) × (1 + log((1 + rows)/(1 + rows with the word))), in unit rows."""

    kind: ClassVar[FeatureKind] = "bag"
    mode: Bags
    rarity: np.ndarray

    @classmethod
    def fit(cls, matrix: Matrix, mode: Bags) -> Self:
        rows_with = np.bincount(_entries(matrix).indices, minlength=matrix.shape[1])
        rarity = 1 + np.log((1 + matrix.shape[0]) / (1 + rows_with))
        # No weight can be learned for a word that training never saw.
        return cls(mode, np.where(rows_with > 0, rarity, 0).astype(np.float32))

    def scale(self, matrix: Matrix) -> Matrix:
        entries = _entries(matrix)
        values = np.maximum(entries.data, 0)
        if self.mode != "raw":
            row_of = np.repeat(np.arange(entries.shape[0]), np.diff(entries.indptr))
            if self.mode == "row-sum":
                sizes = np.bincount(row_of, values)
            else:
                rarity = self.rarity if self.mode == "tfidf" else self.rarity > 0
                values = np.log1p(values) * rarity[entries.indices]
                sizes = np.sqrt(np.bincount(row_of, values**2))
            values = values / np.where(sizes > 0, sizes, 1)[row_of]
        entries.data = values.astype(np.float32)
        entries.eliminate_zeros()
        return entries

    def describe(self) -> str:
        texts = {"tfidf": "TF-IDF", "unit": "log counts in unit rows", "row-sum": "rows sum to 1"}
        return texts.get(self.mode, "as given")


@stored("sparse-numbers")
@dataclass(frozen=True)
class SparseNumbers:
    """Signed and mostly zero. Centring would fill the matrix in, so it is only scaled."""

    kind: ClassVar[FeatureKind] = "number"
    sizes: np.ndarray

    @classmethod
    def fit(cls, entries: sparse.csr_array) -> Self:
        counts = np.bincount(entries.indices, minlength=entries.shape[1])
        totals = np.bincount(entries.indices, np.abs(entries.data), minlength=entries.shape[1])
        return cls(np.where(counts > 0, totals / np.maximum(counts, 1), 1))

    def scale(self, matrix: Matrix) -> Matrix:
        entries = _entries(matrix)
        sizes = self.sizes[entries.indices]
        entries.data = np.arcsinh(_ratio(entries.data, sizes)).astype(np.float32)
        return entries

    def describe(self) -> str:
        return "scaled, kept sparse"


@stored("standardiser")
@dataclass(frozen=True)
class Standardiser:
    """Zero mean and unit deviation in each column. A gap takes the column's median.

    Attributes:
        knees: For a heavy-tailed column, the distance from the median beyond which values are
            compressed logarithmically. Zero for other columns.
    """

    kind: ClassVar[FeatureKind] = "number"
    medians: np.ndarray
    knees: np.ndarray
    means: np.ndarray
    deviations: np.ndarray

    @classmethod
    def fit(cls, matrix: Matrix) -> Self:
        step = int(np.clip(_CELLS_AT_ONCE // max(matrix.shape[0], 1), 1, _DENSE_WIDTH))
        statistics = [
            _statistics(column[np.isfinite(column)])
            for start in range(0, matrix.shape[1], step)
            for column in np.ascontiguousarray(_dense(matrix[:, start : start + step]).T)
        ]
        return cls(*np.array(statistics).reshape(-1, 4).T.copy())

    def scale(self, matrix: Matrix) -> np.ndarray:
        scaled = np.empty(matrix.shape, np.float32)
        heavy = self.knees > 0
        step = max(1, _CELLS_AT_ONCE // max(matrix.shape[1], 1))
        for start in range(0, len(scaled), step):
            values = _dense(matrix[start : start + step])
            values -= self.medians
            values[np.isnan(values)] = 0
            values[:, heavy] = np.arcsinh(_ratio(values[:, heavy], self.knees[heavy]))
            values -= self.means
            values /= np.maximum(self.deviations, 1 / _LARGEST)
            values.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS, out=scaled[start : start + step])
        return scaled

    def describe(self) -> str:
        return "standardised, tails compressed" if self.knees.any() else "standardised"


def _statistics(values: np.ndarray) -> tuple[float, float, float, float]:
    """One column's median, knee, mean and deviation."""
    median = np.median(values) if len(values) else 0.0
    values = values - median
    if not values.any() or not (deviation := values.std()) > 0:
        return median, 0, 0, np.inf
    kurtosis = np.mean(np.square(np.square((values - (mean := values.mean())) / deviation)))
    if not (kurtosis > _HEAVY_KURTOSIS and np.ptp(others := values[values != 0]) > 0):
        return median, 0, mean, deviation
    values = np.arcsinh(_ratio(values, knee := np.median(np.abs(others))))
    return median, knee, values.mean(), values.std()


def _ratio(values: np.ndarray, sizes: np.ndarray | float) -> np.ndarray:
    return values / np.maximum(sizes, 1 / _LARGEST)


def _dense(matrix: Matrix) -> np.ndarray:
    """A float64 copy, with NaN for whatever is not finite."""
    values = (sparse.csr_array(matrix).toarray() if sparse.issparse(matrix) else matrix).astype(
        float
    )
    values[np.isinf(values)] = np.nan
    return values.clip(-_LARGEST, _LARGEST, out=values)


def _entries(matrix: Matrix) -> sparse.csr_array:
    """A float64 copy that stores only finite values other than zero, in sorted order."""
    entries = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    entries.sum_duplicates()
    entries.data = np.where(np.isfinite(entries.data), entries.data, 0).clip(-_LARGEST, _LARGEST)
    entries.eliminate_zeros()
    return entries
