import pytest
import torch

from hopstack.hops.sparse import SparseMatrix
from hopstack.models.pyg import ChebNet


@pytest.mark.parametrize("blocks", [1, 2, 4])
@pytest.mark.parametrize("as_given", [lambda x: x, SparseMatrix.from_torch])
def test_cheb_computes_what_pyg_does(blocks, as_given):
    torch.manual_seed(0)
    # Node 3 has only a self-loop, node 4 has no edge, and node 0 has a loop among others.
    edges = torch.tensor([[0, 1, 1, 2, 3, 0], [1, 0, 2, 1, 3, 0]])
    weights = torch.tensor([2.0, 2.0, 0.5, 0.5, 1.0, 3.0])
    x, network = torch.randn(5, 6), ChebNet(6, 4, 2, 3, num_blocks=blocks, dropout=0)
    first, second = network.convs
    expected = second(first(x, edges, weights).relu(), edges, weights)
    torch.testing.assert_close(network(as_given(x), edges, weights), expected)
