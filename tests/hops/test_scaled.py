import numpy as np
import pytest
import torch
from dense import NODES, small_graph
from scipy import sparse

from hopstack.hops.normalisation import OPERATORS
from hopstack.hops.operators import make_operator
from hopstack.hops.scaled import Scaled
from hopstack.runtime.store import rows


@pytest.mark.parametrize("looped", [False, True], ids=["no loops", "loops"])
@pytest.mark.parametrize("symmetric", [False, True], ids=["directed", "undirected"])
@pytest.mark.parametrize("kind", OPERATORS)
def test_scipy_and_torch_build_the_same_operator(kind, symmetric, looped, monkeypatch):
    monkeypatch.setattr(rows, "CELLS_AT_ONCE", 8)
    # Only a symmetric matrix can be stretched.
    x, edges, weights = small_graph(symmetric=symmetric or kind == "stretched-sym")
    loops = looped * 0.7 * (np.arange(NODES) % 3)
    adjacency = sparse.csr_array((weights.numpy(), tuple(edges.numpy()[::-1])), (NODES, NODES))
    scaled = Scaled.of_kind(adjacency, kind, loops)

    edges = torch.hstack([edges, torch.arange(NODES).expand(2, -1)])
    weights = torch.cat([weights, torch.tensor(loops)])
    expected = make_operator(edges, weights, num_nodes=NODES, kind=kind).to_dense()
    np.testing.assert_allclose(scaled.matrix(np.float64).toarray(), expected, atol=1e-10)
    np.testing.assert_allclose(scaled.times(x[:, 0].numpy()), expected @ x[:, 0], atol=1e-10)
