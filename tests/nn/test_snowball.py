import dense
import pytest
import torch
from dense import CLASSES, FEATURES, WIDTH, affine
from torch.testing import assert_close

from hopstack import InputError
from hopstack.nn import Snowball, SnowballConv

OPERATORS = ["renormalised-sym", "renormalised-rw"]
classifiers = pytest.mark.parametrize("classifier", [None, 6])
powers = pytest.mark.parametrize("p", [0, 1])
depths = pytest.mark.parametrize("num_layers", [1, 4])


@pytest.mark.parametrize("kind", OPERATORS)
def test_layer(kind):
    x, edges, weights = dense.small_graph()
    conv = dense.randomised(SnowballConv(FEATURES, WIDTH, operator=kind))
    hop = dense.operator(kind, edges, weights)
    assert_close(conv(x, edges, weights), affine(conv.linear, hop @ x))
    assert dense.passes_gradcheck(conv, x, edges, weights)

    conv = dense.randomised(SnowballConv([2, 3], WIDTH, operator=kind, bias=False))
    assert_close(conv([x[:, :2], x[:, 2:]], edges, weights), affine(conv.linear, hop @ x))


@classifiers
@powers
@depths
@pytest.mark.parametrize("kind", OPERATORS)
def test_network_is_equation_9(kind, num_layers, p, classifier):
    x, edges, weights = dense.small_graph()
    options = {"classifier_channels": classifier, "propagate_output": bool(p), "operator": kind}
    model = Snowball(FEATURES, WIDTH, num_layers, CLASSES, classifier_act=torch.sin, **options)
    model, hop, h = dense.randomised(model), dense.operator(kind, edges, weights), x
    for layer in model.layers:
        h = torch.cat([h, affine(layer, hop @ h).tanh()], dim=1)
    c = affine(model.classifier.dense, h).sin() if classifier else h
    assert_close(model(x, edges, weights), affine(model.classifier.output, hop.matrix_power(p) @ c))
    assert dense.passes_gradcheck(model, x, edges, weights)


@classifiers
@powers
@depths
def test_linear_snowball_is_one_krylov_filter(num_layers, p, classifier):
    x, edges, weights = dense.small_graph()
    options = {"classifier_channels": classifier, "propagate_output": bool(p)}
    model = dense.randomised(Snowball(FEATURES, WIDTH, num_layers, CLASSES, act=None, **options))
    layer_by_layer = model.train()(x, edges, weights)

    theta, hop = model.krylov_filter(), dense.operator("renormalised-sym", edges, weights)
    with_ones = torch.cat([x, torch.ones(len(x), 1)], dim=1)
    collapsed = dense.krylov_matrix(hop, with_ones, len(theta)) @ theta.flatten(0, 1)
    assert_close(collapsed, layer_by_layer)
    model.eval().layer_outputs = None  # Evaluation must not need the layers.
    assert_close(model(x, edges, weights), layer_by_layer)


def test_a_nonlinear_snowball_is_no_filter():
    with pytest.raises(InputError, match="act=None"):
        Snowball(FEATURES, WIDTH, 2, CLASSES).krylov_filter()


@pytest.mark.parametrize("rows", [None, torch.tensor([5, 2])])
def test_joining_narrow_blocks_changes_no_output_and_no_gradient(rows, monkeypatch):
    graph = dense.small_graph(nodes=60, density=0.03)
    model = dense.randomised(Snowball(dense.FEATURES, 4, 12, 3))

    def found():
        out = model.run(model.prepare(*graph, rows=rows))
        return out, torch.autograd.grad(out.sin().sum(), list(model.parameters()))

    joined = found()
    monkeypatch.setattr("hopstack.nn.snowball.grouped", lambda blocks: blocks)
    assert_close(joined, found())


def test_a_layer_refuses_too_few_blocks():
    with pytest.raises(ValueError, match="longer"):
        SnowballConv([3, 3], 2)([torch.ones(2, 3)], torch.tensor([[0], [1]]))
