import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from hopstack.hops.sparse import SparseMatrix


def random_matrix(seed, rows, columns):
    generator = torch.Generator().manual_seed(seed)
    values = torch.randn(rows, columns, dtype=torch.float64, generator=generator)
    return values * (torch.rand(rows, columns, generator=generator) < 0.4)


@given(st.integers(0, 99), st.integers(0, 6), st.integers(0, 6), st.integers(0, 3))
def test_product_and_transpose_match_dense_for_any_shape(seed, rows, columns, width):
    dense, x = random_matrix(seed, rows, columns), random_matrix(seed + 1, columns, width)
    matrix = SparseMatrix.from_torch(dense)
    assert_close(matrix @ x, dense @ x)
    assert_close(matrix.T.to_dense(), dense.T)
    assert_close(SparseMatrix.from_scipy(matrix.to_scipy()).to_dense(), dense)


def test_first_and_second_gradients_reach_both_factors():
    matrix = SparseMatrix.from_torch(random_matrix(0, 4, 6))
    inputs = matrix.values.requires_grad_(), random_matrix(1, 6, 3).requires_grad_()

    def product(values, x):
        return matrix.with_values(values) @ x

    assert torch.autograd.gradcheck(product, inputs)
    assert torch.autograd.gradgradcheck(product, inputs)


def test_rows_can_be_picked_and_cut():
    dense = random_matrix(0, 6, 5)
    matrix, rows = SparseMatrix.from_torch(dense), torch.tensor([4, 0, 4, 2])
    assert_close(matrix[rows].to_dense(), dense[rows])
    assert_close(matrix.head(2).to_dense(), dense[:2])


def test_entries_in_one_place_add_up():
    index = torch.tensor([0, 0])
    matrix = SparseMatrix.from_entries(index, index, torch.tensor([1.0, 2.0]), (1, 1))
    assert (matrix @ torch.ones(1, 1)).item() == 3


def test_mismatched_shapes_are_refused():
    with pytest.raises(ValueError, match=r"\(2, 3\) by shape \(4, 1\)"):
        SparseMatrix.from_torch(torch.ones(2, 3)) @ torch.ones(4, 1)


@pytest.mark.parametrize("rows", [20, 600], ids=["in strips", "in bands"])
def test_a_wide_product_in_parts_is_the_same(rows, monkeypatch):
    for name in ("layout.MOST_CACHED", "sparse.MOST_CACHED", "sparse._VALUES_NEAR_A_CORE"):
        monkeypatch.setattr(f"hopstack.hops.{name}", 0)
    monkeypatch.setattr("hopstack.hops.sparse._REREADS", 1)
    dense, x = random_matrix(0, rows, 20).float(), random_matrix(1, 20, 600).float()
    assert_close(SparseMatrix.from_torch(dense) @ x, dense @ x)
