import dense
import pytest
import torch
from torch.testing import assert_close

from hopstack.hops import products
from hopstack.hops.operators import make_operator
from hopstack.hops.reach import walk_back
from hopstack.hops.sparse import SparseMatrix

NODES, BLOCKS = 60, 5
bases = pytest.mark.parametrize("basis", ["powers", "chebyshev"])


def krylov_problem(count, sparse, basis):
    x, edges, weights = dense.small_graph(nodes=NODES, density=0.1)
    operator = make_operator(edges, weights, num_nodes=NODES, kind="renormalised-rw")
    rows = torch.arange(count) * 2
    nodes, hops = walk_back(operator, rows, BLOCKS - 1)
    expected = dense.krylov_matrix(operator.to_dense(), x, BLOCKS, basis)[rows]
    return hops, SparseMatrix.from_torch(x[nodes]) if sparse else x[nodes], expected


@bases
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("count", [2, 20], ids=["indicators pushed back", "features pushed on"])
def test_stored_rows_are_rows_of_the_krylov_matrix(count, sparse, basis):
    hops, x, expected = krylov_problem(count, sparse, basis)
    stored = products.stored_krylov_rows(hops, x, basis)
    assert_close(torch.cat([products.as_dense(block) for block in stored], 1), expected)


@bases
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("width", [1, 50], ids=["weights first", "hops first"])
def test_every_order_of_products_gives_the_same(width, sparse, basis):
    hops, x, expected = krylov_problem(20, sparse, basis)
    weight = torch.randn(BLOCKS * dense.FEATURES, width, dtype=torch.float64)
    assert_close(products.krylov_product(hops, x, weight.chunk(BLOCKS), basis), expected @ weight)
    first = weight[: dense.FEATURES]
    one_hop = hops[0].to_dense() @ products.as_dense(x) @ first
    assert_close(products.Propagated(hops[0], x) @ first, one_hop)


def test_wide_sparse_features_stay_sparse_and_unstored():
    _, edges, _ = dense.small_graph(nodes=NODES, density=0.1)
    hop, x = (
        make_operator(edges, num_nodes=NODES, kind="affinity-rw"),
        products.compact(torch.eye(NODES, 5000)),
    )
    assert isinstance(x, SparseMatrix)
    assert products.stored_krylov_rows([hop] * 3, x) is None
    assert isinstance(products.compact(SparseMatrix.from_torch(torch.ones(3, 3))), torch.Tensor)
