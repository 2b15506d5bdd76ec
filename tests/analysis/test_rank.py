from itertools import islice

import dense
import generated
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from hopstack import Graph, InputError
from hopstack.analysis import operator_matrix, rank_by_depth
from hopstack.analysis.rank import hidden_layers
from hopstack.nn import Snowball, TruncatedKrylov
from hopstack.nn.gcn import GCN

MODULES = {
    "gcn": (GCN, {}, lambda model: [layer.weight for layer in model.layers]),
    "snowball": (Snowball, {}, lambda model: [w for layer in model.layers for w in layer.weights]),
    "krylov": (
        TruncatedKrylov,
        {"num_blocks": 3},
        lambda model: [w for conv in model.convs for w in list(conv.linear.weights)[::-1]],
    ),
}


@pytest.fixture(scope="module")
def graph():
    return generated.labelled_graph()[0]


@pytest.mark.parametrize("network", MODULES)
@pytest.mark.parametrize("activation", ["tanh", "adarelu"])
def test_the_layers_are_those_of_the_modules(graph, network, activation):
    module, options, weights_of = MODULES[network]
    model = dense.randomised(module(6, 4, 4, 2, act=activation, **options)).train()
    for name, parameter in model.named_parameters():
        parameter.data *= "bias" not in name
    x, weights = graph.features.astype(float), iter(weights_of(model))
    expected = model.layer_outputs(model.prepare(torch.tensor(x), graph.to_pyg().edge_index))
    layers = hidden_layers(
        operator_matrix(graph), x, network, activation, lambda _: next(weights).numpy(force=True)
    )
    assert_allclose(list(islice(layers, 3)), torch.stack(expected[:3]).detach(), atol=1e-10)


def test_a_linear_gcn_collapses_and_tanh_does_not(graph):
    linear, tanh = (
        rank_by_depth(graph, activation=name, depth=200, width=16) for name in ("identity", "tanh")
    )
    # Six features, so the first layer has rank six before its activation.
    assert (linear[0], tanh[0]) == (6, 16)
    assert linear[-1] <= 3 < tanh[-1]


def test_the_seed_sets_the_weights(graph):
    first, same, other = (rank_by_depth(graph, depth=30, width=16, seed=s) for s in (0, 0, 1))
    assert first.tolist() == same.tolist() != other.tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"network": "snowbal"}, "Did you mean 'snowball'"),
        ({"activation": "rellu"}, "Did you mean 'relu'"),
        ({"depth": 0}, "at least 1"),
        ({"activation": "identity", "depth": 1000, "width": 16}, "outgrow float64"),
        ({"network": "snowball", "depth": 10**9}, "GB is free"),
    ],
)
def test_refusals(graph, options, message):
    with pytest.raises(InputError, match=message):
        rank_by_depth(graph, **options)


def test_three_cliques_leave_rank_three_after_one_layer():
    cliques = Graph.from_scipy(np.kron(np.eye(3), 1 - np.eye(4)), np.eye(12))
    assert rank_by_depth(cliques, activation="tanh", depth=2, width=8).tolist() == [3, 3]
