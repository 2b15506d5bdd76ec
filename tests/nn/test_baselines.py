import dense
import torch
from dense import CLASSES, FEATURES, WIDTH, affine
from torch.testing import assert_close

from hopstack.nn.gcn import GCN
from hopstack.nn.sage import GraphSAGE


def test_gcn_and_perceptron():
    x, edges, weights = dense.small_graph()
    renormalised = dense.operator("renormalised-rw", edges, weights)
    for kind, hop in [("renormalised-rw", renormalised), (None, torch.eye(len(x)).double())]:
        model = dense.randomised(GCN(FEATURES, WIDTH, 2, CLASSES, operator=kind))
        first, second = model.layers
        assert_close(model(x, edges, weights), affine(second, hop @ affine(first, hop @ x).relu()))
        assert dense.passes_gradcheck(model, x, edges, weights, weights_too=kind is not None)


def test_sage():
    x, edges, weights = dense.small_graph()
    model, mean = (
        dense.randomised(GraphSAGE(FEATURES, WIDTH, 2, CLASSES)),
        dense.operator("affinity-rw", edges, weights),
    )

    def layer(weights, h):
        return affine(weights.own, h) + affine(weights.neighbours, mean @ h)

    assert_close(model(x, edges, weights), layer(model.layers[1], layer(model.layers[0], x).relu()))
    assert dense.passes_gradcheck(model, x, edges, weights)
