import dense
import pytest
import torch
from torch.testing import assert_close

from hopstack import InputError
from hopstack.hops.normalisation import OPERATORS
from hopstack.hops.operators import make_operator


@pytest.mark.parametrize("symmetric", [False, True])
@pytest.mark.parametrize("kind", OPERATORS)
def test_operator_matches_its_definition(kind, symmetric):
    _, edges, weights = dense.small_graph(symmetric=symmetric)
    built = make_operator(edges, weights, num_nodes=dense.NODES, kind=kind, gamma=0.3)
    assert_close(built.to_dense(), dense.operator(kind, edges, weights, gamma=0.3))


# How far an operator is stretched counts as a constant.
@pytest.mark.parametrize("kind", [kind for kind in OPERATORS if kind != "stretched-sym"])
def test_gradients_reach_the_edge_weights(kind):
    x, edges, weights = dense.small_graph()

    def product(weights):
        return make_operator(edges, weights, num_nodes=dense.NODES, kind=kind) @ x

    assert torch.autograd.gradcheck(product, weights.requires_grad_())


def test_renormalising_agrees_with_pyg_and_adds_no_second_loop():
    from torch_geometric.nn.conv.gcn_conv import gcn_norm

    edges, weights = (
        torch.tensor([[0, 0, 1, 2], [0, 1, 0, 1]]),
        torch.tensor([3.0, 1, 2, 4]).double(),
    )
    expected = dense.adjacency(*gcn_norm(edges, weights, 4), nodes=4)
    assert_close(
        make_operator(edges, weights, num_nodes=4, kind="renormalised-sym").to_dense(), expected
    )


def test_a_sparse_adjacency_has_a_row_for_each_target():
    _, edges, weights = dense.small_graph()
    built = make_operator(
        dense.adjacency(edges, weights).to_sparse(), num_nodes=dense.NODES, kind="renormalised-sym"
    )
    assert_close(built.to_dense(), dense.operator("renormalised-sym", edges, weights))


@pytest.mark.parametrize(
    ("edges", "options", "message"),
    [
        (torch.tensor([[0], [2]]), {}, "outside 0 to 1"),
        (torch.eye(2), {}, "integers of shape"),
        (torch.tensor([[0], [1]]), {"edge_weight": torch.ones(3)}, "there are 1 edges"),
        (torch.tensor([[0], [1]]), {"kind": "laplace"}, "Did you mean 'laplacian'"),
        (torch.tensor([[0], [1]]), {"kind": "lazy-rw", "gamma": -1}, "must exceed -1"),
    ],
)
def test_bad_input_is_refused(edges, options, message):
    with pytest.raises(InputError, match=message):
        make_operator(edges, num_nodes=2, **{"kind": "adjacency"} | options)


def test_a_hub_is_normalised_exactly_in_half_precision():
    star = torch.stack([torch.arange(1, 600), torch.zeros(599, dtype=torch.long)])
    walk = make_operator(star, num_nodes=600, kind="affinity-rw", dtype=torch.bfloat16)
    assert walk.to_dense()[0].float().sum() == pytest.approx(1, abs=0.01)
