"""torch's sparse product, for operators, sparse features, batches and pooling alike."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from hopstack.hops.layout import MOST_CACHED, in_bands, in_strips
from hopstack.hops.plain import needs_gradient, needs_plain, remembered, suits_cpu_kernels

# A wide product is made a strip of columns at a time if its dense factor overflows a core's own
# cache and has its rows read many times. That is up to twice as fast.
_REREADS, _VALUES_NEAR_A_CORE, _NARROWEST, _WIDEST = 8, 2**18, 64, 128
_SUM_MODE = 0


@dataclass(frozen=True, eq=False)
class Pattern:
    """Where a CSR matrix has entries. Matrices that differ only in their values share one.

    Row `i` has the columns `columns[offsets[i]:offsets[i + 1]]`, which need not be sorted.
    """

    offsets: Tensor
    columns: Tensor
    num_columns: int
    is_sorted: bool = False  # A promise that each row's columns rise, as torch's own CSR needs.

    @property
    def num_rows(self) -> int:
        return self.offsets.shape[0] - 1

    @remembered
    def lengths(self) -> Tensor:
        """How many entries each row has."""
        return self.offsets.diff()

    @remembered
    def rows(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.lengths, output_size=len(self.columns))

    @remembered
    def places(self) -> Tensor:
        """Where each entry lies in the flattened dense matrix."""
        return self.rows.long().mul_(self.num_columns).add_(self.columns)

    @remembered
    def _heads(self) -> dict[int, "Pattern"]:
        return {}

    def head(self, count: int) -> "Pattern":
        """The first rows. They are remembered, since dropout gives each step new values."""
        if count not in (heads := self._heads):
            offsets = self.offsets[: count + 1]
            heads[count] = replace(self, offsets=offsets, columns=self.columns[: int(offsets[-1])])
        return heads[count]

    @remembered
    def transposed(self) -> tuple["Pattern", Tensor]:
        """The pattern of the transpose, and the entry here that each of its entries comes from."""
        if not self.columns.is_cpu or needs_plain():
            rows, order = self.columns.sort(stable=True)
            offsets = row_offsets(rows, self.num_columns)
            return Pattern(offsets, self.rows[order], self.num_rows), order
        # SciPy counts where torch sorts, which matters for a pattern that serves a single step.
        parts = np.arange(len(self.columns)), self.columns.numpy(), self.offsets.numpy()
        turned = sparse.csr_array(parts, (self.num_rows, self.num_columns)).tocsc()
        offsets, columns = (torch.from_numpy(a).int() for a in (turned.indptr, turned.indices))
        return Pattern(offsets, columns, self.num_rows), torch.from_numpy(turned.data)


@dataclass(frozen=True, eq=False)
class SparseMatrix:
    """A CSR matrix, possibly rectangular, whose product with a dense one is differentiable.

    >>> swap = SparseMatrix.from_torch(torch.tensor([[0.0, 2.0], [1.0, 0.0]]))
    >>> swap @ torch.tensor([[1.0], [10.0]])
    tensor([[20.],
            [ 1.]])
    """

    pattern: Pattern
    values: Tensor
    symmetric: bool = False  # A promise from whoever built it, which saves building the transpose.
    _heads: dict[int, "SparseMatrix"] = field(default_factory=dict, repr=False)

    @classmethod
    def from_entries(
        cls, rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]
    ) -> Self:
        """Entries may come in any order. Those in the same place add up."""
        rows, order = rows.int().sort(stable=True)
        pattern = Pattern(row_offsets(rows, shape[0]), columns.int()[order], shape[1])
        return cls(pattern, values[order])

    @classmethod
    def from_scipy(cls, matrix: sparse.sparray) -> Self:
        """Without a copy of a CSR matrix's entries, which may be in a mapped file."""
        csr = matrix.tocsr()
        offsets, columns = as_tensor(csr.indptr).int(), as_tensor(csr.indices).int()
        return cls(Pattern(offsets, columns, csr.shape[1]), as_tensor(csr.data))

    @classmethod
    def from_torch(cls, matrix: Tensor) -> Self:
        """From a torch matrix, in any layout."""
        entries = matrix.to_sparse_coo().coalesce()
        rows, columns = entries.indices()
        return cls.from_entries(rows, columns, entries.values(), (len(matrix), matrix.shape[1]))

    def to_scipy(self) -> sparse.csr_array:
        parts = (self.values, self.pattern.columns, self.pattern.offsets)
        # A copy, since SciPy sorts indices in place when it sees fit.
        return sparse.csr_array(tuple(p.numpy(force=True) for p in parts), self.shape, copy=True)

    def to_dense(self) -> Tensor:
        places = (self.pattern.rows, self.pattern.columns)
        return self.values.new_zeros(self.shape).index_put_(places, self.values, accumulate=True)

    def to(self, device: torch.device | str) -> "SparseMatrix":
        if self.values.device == torch.device(device):
            return self
        offsets, columns, values = (
            part.to(device, non_blocking=self.values.is_cpu)
            for part in (self.pattern.offsets, self.pattern.columns, self.values)
        )
        return SparseMatrix(Pattern(offsets, columns, self.shape[1]), values, self.symmetric)

    @property
    def shape(self) -> tuple[int, int]:
        return self.pattern.num_rows, self.pattern.num_columns

    @property
    def nnz(self) -> int:
        return self.values.shape[0]

    @property
    def requires_grad(self) -> bool:
        return self.values.requires_grad

    @remembered
    def T(self) -> "SparseMatrix":  # noqa: N802
        pattern, order = self.pattern.transposed
        return SparseMatrix(pattern, self.values.index_select(0, order))

    def with_values(self, values: Tensor) -> "SparseMatrix":
        return SparseMatrix(self.pattern, values)

    @remembered
    def row_sums(self) -> Tensor:
        """As a column."""
        return self @ self.values.new_ones(self.shape[1], 1)

    def enlarged(self, rows: int, columns: int) -> "SparseMatrix":
        """With empty rows and columns after its own."""
        offsets = self.pattern.offsets
        offsets = torch.cat([offsets, offsets[-1:].expand(rows - self.shape[0])])
        return replace(self, pattern=Pattern(offsets, self.pattern.columns, columns), _heads={})

    def head(self, count: int) -> "SparseMatrix":
        """The first rows. They are remembered, so that their transpose is built only once."""
        if count == self.shape[0]:
            return self
        if count not in self._heads:
            pattern = self.pattern.head(count)
            self._heads[count] = SparseMatrix(pattern, self.values[: len(pattern.columns)])
        return self._heads[count]

    @remembered
    def narrowed(self) -> "SparseMatrix":
        """Without the columns after the last that has an entry."""
        reached = int(self.pattern.columns.max()) + 1 if self.nnz else 0
        return SparseMatrix(replace(self.pattern, num_columns=reached), self.values)

    def __getitem__(self, rows: Tensor) -> "SparseMatrix":
        """These rows, each with its entries in the same order as here."""
        starts = self.pattern.offsets.index_select(0, rows)
        offsets, entries = ranges(starts, self.pattern.lengths.index_select(0, rows))
        pattern = Pattern(offsets, self.pattern.columns.index_select(0, entries), self.shape[1])
        return SparseMatrix(pattern, self.values.index_select(0, entries))

    def __matmul__(self, dense: Tensor) -> Tensor:
        if dense.ndim != 2 or dense.shape[0] != self.pattern.num_columns:
            raise ValueError(f"Cannot multiply shape {self.shape} by shape {tuple(dense.shape)}.")
        if needs_plain():
            messages = self.values.to(dense.dtype)[:, None] * dense[self.pattern.columns]
            zeros = dense.new_zeros(self.shape[0], dense.shape[1])
            return zeros.index_add(0, self.pattern.rows.long(), messages)
        if needs_gradient(dense, self.values):
            return _Product.apply(self.values, dense, self)
        return multiply(self, dense)


def row_offsets(sorted_rows: Tensor, num_rows: int) -> Tensor:
    """Where each row starts among entries that are sorted by row."""
    rows = torch.arange(num_rows + 1, dtype=sorted_rows.dtype, device=sorted_rows.device)
    return torch.searchsorted(sorted_rows, rows, out_int32=True)


def ranges(starts: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Where each of these ranges begins when they are joined, and the joined ranges.

    >>> ranges(torch.tensor([5, 0]), torch.tensor([2, 3]))[1]
    tensor([5, 6, 0, 1, 2])
    """
    offsets = torch.nn.functional.pad(lengths.cumsum(0, dtype=torch.int32), (1, 0))
    shifts = (starts - offsets[:-1]).repeat_interleave(lengths)
    return offsets, shifts + torch.arange(len(shifts), device=shifts.device)


def row_products(left: Tensor, right: Tensor, pattern: Pattern) -> Tensor:
    """The values of left·rightᵀ at a pattern's entries."""
    if pattern.is_sorted and suits_cpu_kernels(left):
        return _RowProducts.apply(left, right, pattern)
    return (left[pattern.rows] * right[pattern.columns]).sum(1)


def strip_width(matrix: SparseMatrix, dense: Tensor) -> int | None:
    """How many columns of a product to compute at a time, if not all."""
    rows, columns = dense.shape
    if columns <= 3 * _WIDEST or matrix.nnz <= _REREADS * rows or not suits_cpu_kernels(dense):
        return None
    if rows * columns <= 2 * _VALUES_NEAR_A_CORE:
        return None
    return _WIDEST if rows * _WIDEST <= _VALUES_NEAR_A_CORE else _NARROWEST


def multiply(matrix: SparseMatrix, dense: Tensor) -> Tensor:
    """The product, unchecked and out of autograd's sight."""
    offsets, columns = matrix.pattern.offsets, matrix.pattern.columns
    # Detached inputs keep the kernel from building what its own, slower backward pass would need.
    dense, values = dense.detach(), matrix.values
    if values.requires_grad or values.dtype != dense.dtype:
        values = values.detach().to(dense.dtype)
    if 0 < dense.shape[1] <= 3 * _WIDEST and matrix.nnz:
        return _bags(offsets, columns, values, dense)
    shape = matrix.pattern.num_rows, dense.shape[1]
    if matrix.nnz == 0 or shape[1] == 0:
        return dense.new_zeros(shape)

    def band(rows: slice) -> Tensor:
        starts = offsets[rows.start : rows.stop + 1]
        entries = slice(int(starts[0]), int(starts[-1]))
        return _bags(starts - starts[0], columns[entries], values[entries], dense)

    # Writing strips costs more than it saves where the result outgrows the factor.
    outgrows = shape[0] > dense.shape[0] and shape[0] * shape[1] > 2 * MOST_CACHED
    if not outgrows and (width := strip_width(matrix, dense)):
        return in_strips(lambda s: _bags(offsets, columns, values, dense[:, s]), shape, width)
    if suits_cpu_kernels(dense):
        dense = dense.contiguous()
        return in_bands(band, shape)
    return _bags(offsets, columns, values, dense)


def _bags(offsets: Tensor, columns: Tensor, values: Tensor, dense: Tensor) -> Tensor:
    """A weighted sum of embeddings is a CSR product, and the fastest that torch has on a CPU."""
    options = False, _SUM_MODE, False, values, True
    return torch.embedding_bag(dense.contiguous(), columns, offsets, *options)[0]


class _Product(torch.autograd.Function):
    """`matrix @ dense`, whose backward pass is the same product on the transpose."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, dense: Tensor, matrix: SparseMatrix) -> Tensor:
        ctx.matrix = matrix
        if values.requires_grad:
            ctx.save_for_backward(dense)
        return multiply(matrix, dense)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        matrix: SparseMatrix = ctx.matrix
        values_grad = dense_grad = None
        if ctx.needs_input_grad[0]:
            (dense,) = ctx.saved_tensors
            values_grad = row_products(grad, dense, matrix.pattern)
            # A remembered transpose would hold on to this pass's autograd graph.
            matrix = matrix.with_values(matrix.values)
        if ctx.needs_input_grad[1]:
            dense_grad = (matrix if matrix.symmetric else matrix.T) @ grad
        return values_grad, dense_grad, None


class _RowProducts(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, left: Tensor, right: Tensor, pattern: Pattern) -> Tensor:
        ctx.save_for_backward(left, right)
        ctx.pattern, shape = pattern, (len(left), len(right))
        parts = pattern.offsets, pattern.columns, left.new_zeros(len(pattern.columns))
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
            places = torch.sparse_csr_tensor(*parts, shape, check_invariants=False)
        width = 2 * _WIDEST if right.numel() > MOST_CACHED // 2 else max(right.shape[1], 1)
        for strips in zip(left.split(width, 1), right.split(width, 1), strict=True):
            first, second = (strip.contiguous() for strip in strips)
            places = torch.sparse.sampled_addmm(places, first, second.T)
        return places.values()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None]:
        (left, right), matrix = ctx.saved_tensors, SparseMatrix(ctx.pattern, grad.contiguous())
        for_left, for_right, _ = ctx.needs_input_grad
        return matrix @ right if for_left else None, matrix.T @ left if for_right else None, None


def as_tensor(array: np.ndarray) -> torch.Tensor:
    """Without a copy, even of an array that Ray shares read-only. It must then only be read."""
    if array.flags.writeable:
        return torch.from_numpy(array)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.from_numpy(array)
