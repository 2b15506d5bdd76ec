import dense
import pytest
import torch
from dense import CLASSES, FEATURES, WIDTH, affine
from torch.testing import assert_close

from hopstack.nn import FBGIN
from hopstack.nn.gin import GIN

BATCH = torch.tensor([0, 0, 0, 0, 1, 1, 1, 1, 2])


def sum_and_difference(gather, a_matrix, h):
    a, b = (affine(layer, h).tanh() for layer, _ in (gather.extract_low, gather.extract_high))
    low = (1 + gather.low.filters.gamma) * a + a_matrix @ a
    high = (a_matrix[:, :, None] * (b[:, None] - b[None])).sum(1)
    return gather.mix.balance * low + (2 - gather.mix.balance) * high


def plain_sum(gather, a_matrix, h):
    return (1 + gather.filters.gamma) * h + a_matrix @ h


@pytest.mark.parametrize("learn_gamma", [False, True], ids=["-0", "-eps"])
@pytest.mark.parametrize(
    ("network", "options", "equation"),
    [(FBGIN, {"act": "tanh"}, sum_and_difference), (GIN, {}, plain_sum)],
)
def test_network_matches_its_equation(network, options, equation, learn_gamma):
    x, edges, weights = dense.small_graph()
    model = dense.randomised(
        network(FEATURES, WIDTH, 3, CLASSES, learn_gamma=learn_gamma, **options)
    )
    layers, pooling = [x], torch.nn.functional.one_hot(BATCH).T.double()
    for gather, perceptron in zip(model.gathers, model.perceptrons, strict=True):
        layers.append(perceptron(equation(gather, dense.adjacency(edges, weights), layers[-1])))
    expected = sum(out(pooling @ h) for out, h in zip(model.readouts, layers, strict=True))
    assert_close(model(x, edges, weights, batch=BATCH), expected)
    assert_close(model.run(model.prepare(x, edges, weights, batch=BATCH)), expected)
    assert dense.passes_gradcheck(model, x, edges, weights, batch=BATCH)


def test_a_batch_of_one_node_trains():
    out = FBGIN(FEATURES, WIDTH, 3, CLASSES)(torch.ones(1, FEATURES), torch.empty(2, 0).long())
    assert out.shape == (1, CLASSES)
    assert out.isfinite().all()
