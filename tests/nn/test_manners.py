"""What a user of PyG's own layers expects of any layer."""

import copy
import pickle
import subprocess
import sys
from functools import partial

import dense
import pytest
import torch
from dense import CLASSES, FEATURES, NODES, WIDTH
from torch.autograd import forward_ad
from torch.func import functional_call, grad, jacfwd, jacrev, vmap
from torch.testing import assert_close
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.nn import GCNConv, HeteroConv

import hopstack.nn
from hopstack import InputError
from hopstack.nn import (
    FBGCN,
    FBGIN,
    FBGraphSAGE,
    FBSnowball,
    FilterBank,
    FilterBankConv,
    KrylovConv,
    Snowball,
    SnowballConv,
    TruncatedKrylov,
    make_operator,
)

SIZES = FEATURES, WIDTH, 2, CLASSES
WEIGHTED = {
    "KrylovConv": partial(KrylovConv, FEATURES, CLASSES, 3),
    "SnowballConv": partial(SnowballConv, FEATURES, CLASSES),
    "FilterBankConv": partial(FilterBankConv, FEATURES, CLASSES, learn_gamma=True),
    "FilterBank": lambda: FilterBank(GCNConv(FEATURES, CLASSES, normalize=False)),
    "Snowball": partial(Snowball, *SIZES),
    "Snowball, linear": partial(Snowball, *SIZES, act=None),
    "TruncatedKrylov": partial(TruncatedKrylov, *SIZES, num_blocks=3, basis="chebyshev"),
    "FBGCN": partial(FBGCN, *SIZES),
    "FBGraphSAGE": partial(FBGraphSAGE, *SIZES),
    "FBSnowball": partial(FBSnowball, *SIZES),
    "FBSnowball, directed": partial(FBSnowball, *SIZES, directed=True),
    "FBGIN": partial(FBGIN, *SIZES, learn_gamma=True),
}
# The LSTM's shapes follow the degrees, which neither `vmap` nor one compiled graph allows.
STATIC = WEIGHTED | {"FBGraphSAGE, pool": partial(FBGraphSAGE, *SIZES, aggr="pool")}
LAYERS = STATIC | {"FBGraphSAGE, lstm": partial(FBGraphSAGE, *SIZES, aggr="lstm")}
every_layer = pytest.mark.parametrize("name", LAYERS)
X, EDGES, WEIGHTS = dense.small_graph()


def build(name):
    layer = dense.randomised(LAYERS[name]())
    layer.train()(X, EDGES, WEIGHTS)  # Gives AdaReLU a threshold.
    return layer.eval()


def gradients(layer, out):
    return torch.autograd.grad(out.sin().sum(), list(layer.parameters()), materialize_grads=True)


def test_every_exported_layer_that_reads_edges_is_tried():
    tried = {name.partition(",")[0] for name in LAYERS}
    assert set(hopstack.nn.__all__) - tried == {"AdaReLU", "make_operator"}


@every_layer
def test_gnn_explainer_finds_edges_and_leaves_the_layer_as_it_was(name):
    layer, level = build(name).float(), "graph" if name == "FBGIN" else "node"
    before, weights = layer(X.float(), EDGES), list(layer.state_dict())
    task = {"mode": "regression", "task_level": level, "return_type": "raw"}
    explainer = Explainer(layer, GNNExplainer(epochs=2), "model", task, "attributes", "object")
    explanation = explainer(X.float(), EDGES)
    assert explanation.edge_mask.count_nonzero() > 0
    assert_close(layer(X.float(), EDGES), before)
    assert list(pickle.loads(pickle.dumps(layer)).state_dict()) == weights


@every_layer
def test_an_edge_mask_changes_the_output_unless_it_is_all_ones(name):
    layer = build(name)
    model, expected = torch.nn.ModuleList([layer]), layer(X, EDGES, WEIGHTS)
    set_masks(model, torch.ones_like(WEIGHTS), EDGES, apply_sigmoid=False)
    assert_close(layer(X, EDGES, WEIGHTS), expected)
    set_masks(model, torch.zeros_like(WEIGHTS), EDGES, apply_sigmoid=True)
    assert not layer(X, EDGES, WEIGHTS).allclose(expected)
    clear_masks(model)
    assert_close(layer(X, EDGES, WEIGHTS), expected)


def test_a_mask_reaches_the_high_pass_channel_of_a_filter_bank():
    bank = build("FilterBank")

    def high_pass():
        return bank(X, EDGES) - bank.mix.balance * bank.conv(X, EDGES)

    unmasked = high_pass()
    set_masks(torch.nn.ModuleList([bank]), torch.zeros_like(WEIGHTS), EDGES)
    assert not high_pass().allclose(unmasked)


def test_a_mask_changes_only_its_own_graph_of_a_batch():
    layer, edges = build("FBGIN"), torch.cat([EDGES, EDGES + NODES], dim=1)
    graphs = partial(layer, X.repeat(2, 1), edges, batch=torch.arange(2).repeat_interleave(NODES))
    before, ones = graphs(), torch.ones_like(WEIGHTS)
    set_masks(layer, torch.cat([ones, ones / 2]), edges, apply_sigmoid=False)
    assert graphs().isclose(before).all(dim=1).tolist() == [True, False]


@pytest.mark.parametrize("name", ["KrylovConv", "SnowballConv", "FilterBankConv"])
def test_a_convolution_sums_over_relations_in_hetero_conv(name):
    layer, edges = build(name), {("a", "to", "a"): EDGES, ("a", "from", "a"): EDGES.flip(0)}
    found = HeteroConv(dict.fromkeys(edges, layer))({"a": X}, edges)
    assert_close(found["a"], layer(X, EDGES) + layer(X, EDGES.flip(0)))


def test_a_mask_scales_each_message_as_in_gcnconv():
    ours, theirs = dense.randomised(SnowballConv(FEATURES, WIDTH)), GCNConv(FEATURES, WIDTH)
    theirs.lin.weight.data, theirs.bias = ours.linear.weights[0].T, ours.linear.bias
    set_masks(torch.nn.ModuleList([ours, theirs]), WEIGHTS.log(), EDGES)
    assert_close(ours(X, EDGES, WEIGHTS), theirs(X, EDGES, WEIGHTS))
    with pytest.raises(InputError, match="needs edge_index"):
        ours(X, make_operator(EDGES, num_nodes=NODES, kind=ours.operator))


def test_a_mask_reaches_prepared_rows():
    layer, rows = build("FBGraphSAGE, pool"), torch.tensor([3, 1])
    set_masks(layer, WEIGHTS.log(), EDGES)
    assert_close(layer.run(layer.prepare(X, EDGES, rows=rows)), layer(X, EDGES)[rows])


def test_a_network_needs_no_pyg_and_can_be_explained_once_it_is_imported():
    script = """
import sys, torch
from hopstack.nn import Snowball
network, graph = Snowball(1, 2, 2, 2), (torch.eye(2, 1), torch.tensor([[0], [1]]))
before = network(*graph)
assert list(network.parameters()) and "torch_geometric" not in sys.modules
from torch_geometric.explain.algorithm.utils import set_masks
set_masks(network, torch.zeros(1), graph[1])
assert not network(*graph).equal(before)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("name", WEIGHTED)
def test_gradients_reach_the_edge_weights(name):
    layer, weights = build(name), WEIGHTS.clone().requires_grad_()
    assert torch.autograd.grad(layer(X, EDGES, weights).sum(), weights)[0].count_nonzero() > 0
    assert torch.autograd.gradcheck(partial(layer, X, EDGES), weights, fast_mode=True)


@every_layer
def test_second_derivatives_are_right(name):
    layer, inputs = build(name), (X.clone().requires_grad_(), WEIGHTS.clone().requires_grad_())
    output = lambda x, weights: layer(x, EDGES, weights).sin()  # noqa: E731
    assert torch.autograd.gradgradcheck(output, inputs, fast_mode=True)


@every_layer
def test_torch_func_gives_autograds_gradients(name):
    layer = build(name)

    def loss(parameters):
        return functional_call(layer, parameters, (X, EDGES, WEIGHTS)).sin().sum()

    found = grad(loss)(dict(layer.named_parameters()))
    assert_close(tuple(found.values()), gradients(layer, layer(X, EDGES, WEIGHTS)))


@pytest.mark.parametrize("name", STATIC)
def test_vmap_and_both_jacobians_agree_with_loops(name):
    layer = build(name)
    output = lambda x, weights: layer(x, EDGES, weights)  # noqa: E731
    xs, weights = torch.stack([X, X.cos()]), torch.stack([WEIGHTS, WEIGHTS.square()])
    assert_close(vmap(output)(xs, weights), torch.stack(list(map(output, xs, weights))))
    assert_close(vmap(output, (None, 0))(X, weights)[1], output(X, weights[1]))
    expected = torch.autograd.functional.jacobian(output, (X, WEIGHTS))
    assert_close(jacrev(output, (0, 1))(X, WEIGHTS), expected)
    assert_close(jacfwd(output, (0, 1))(X, WEIGHTS), expected)
    with forward_ad.dual_level():
        tangent = forward_ad.unpack_dual(output(forward_ad.make_dual(X, X), WEIGHTS)).tangent
    assert_close(tangent, (expected[0] * X).sum((2, 3)))


def test_gradients_for_each_sample_in_training_leave_the_network_usable():
    network = FBGCN(*SIZES, dropout=0.5).double()

    def loss(parameters, x):
        return functional_call(network, parameters, (x, EDGES)).sum()

    each = vmap(grad(loss), (None, 0), randomness="different")
    found = each(dict(network.named_parameters()), torch.stack([X, X]))
    assert not torch.equal(*found["output.low.extract.weight"])
    assert copy.deepcopy(network)(X, EDGES).isfinite().all()


@every_layer
@pytest.mark.filterwarnings("ignore:The .grad attribute")  # The compiler's own, at a graph break.
def test_compiled_gives_the_same(name):
    torch.compiler.reset()
    layer = build(name).train(name in STATIC)
    twin = copy.deepcopy(layer)
    compiled = torch.compile(twin, backend="eager", fullgraph=name in STATIC)
    out, expected = compiled(X, EDGES, WEIGHTS), layer(X, EDGES, WEIGHTS)
    assert_close(out, expected)
    assert_close(gradients(twin, out), gradients(layer, expected))
    assert_close(twin.state_dict(), layer.state_dict())


@pytest.mark.gpu
@every_layer
def test_masks_and_derivatives_on_a_gpu_are_those_on_the_cpu(name):
    def derivatives(device):
        layer, edges = build(name).to(device), EDGES.to(device)
        x, mask = (each.to(device, copy=True).requires_grad_() for each in (X, WEIGHTS))
        by_func = grad(lambda x: layer(x, edges).sin().sum())(x.detach())
        set_masks(torch.nn.ModuleList([layer]), mask, edges)
        (first,) = torch.autograd.grad(layer(x, edges).sin().sum(), x, create_graph=True)
        second = torch.autograd.grad(first.square().sum(), x)[0]
        return [each.cpu() for each in (by_func, first, second)]

    assert_close(derivatives("cuda"), derivatives("cpu"))
