"""The CPU's kernels, and computing only what survives dropout, against torch's plain operations."""

import copy
from functools import partial

import dense
import pytest
import torch
from torch.testing import assert_close

from hopstack.hops import dense as dense_kernels
from hopstack.hops import layout, plain, products, sparse
from hopstack.nn import (
    FBGCN,
    FBGIN,
    Snowball,
    TruncatedKrylov,
    activations,
    classifier,
    dropout,
    filter_bank_conv,
    network,
)

NODES, FEATURES, WIDTH = 90, 40, 36
NETWORKS = {
    "snowball": partial(Snowball, operator="renormalised-rw"),
    "snowball, dense classifier": partial(Snowball, classifier_channels=20, act="relu"),
    "linear snowball": partial(Snowball, act=None, propagate_output=False),
    "krylov": partial(TruncatedKrylov, num_blocks=3),
    "krylov, chebyshev": partial(TruncatedKrylov, num_blocks=[3, 1], basis="chebyshev"),
    "fb-gcn": partial(FBGCN, learn_gamma=True),
    "fb-gcn, one channel": partial(FBGCN, high_pass=False, act="tanh", gamma=0),
    "fb-gcn, constant threshold": partial(FBGCN, threshold=0.1),
    "fb-gcn, a function": partial(FBGCN, act=torch.sin),
    "fb-gin": partial(FBGIN, learn_gamma=True),
}


@pytest.fixture(params=[True, False], ids=["AVX-512", "AVX2"])
def _each_cpu(request, monkeypatch):
    monkeypatch.setattr(dense_kernels, "_is_intel", lambda: False)
    for module in (dense_kernels, activations):
        monkeypatch.setattr(module, "has_avx512", lambda: request.param)


@pytest.fixture(autouse=True)
def _small_counts_as_large(monkeypatch):
    for module, constants in {
        dense_kernels: {"MOST_CACHED": 2000, "_LEAST_WORK": 1, "_NARROW": 4, "_FEWEST_PADDED": 16},
        layout: {"MOST_CACHED": 2000, "_THINNEST_BAND": 16},
        sparse: {
            "MOST_CACHED": 1000,
            "_VALUES_NEAR_A_CORE": 400,
            "_REREADS": 1,
            "_NARROWEST": 4,
            "_WIDEST": 8,
        },
        products: {"_TRANSPOSE_COST": 0},
        dropout: {"_FEWEST_VALUES": 0},
        filter_bank_conv: {"_GATHERED_COST": 0},
    }.items():
        for name, value in constants.items():
            monkeypatch.setattr(module, name, value)


@pytest.fixture(autouse=True)
def _one_way_to_draw(monkeypatch):
    """Dense dropout draws its masks as the sparse one does, so one seed gives both the same."""

    def drop(x, p, training):
        return x * dropout.survivors(*x.shape, p, x).to_dense() if training and p else x

    monkeypatch.setattr(dropout, "suits_cpu_kernels", lambda _: True)
    for module in (network, filter_bank_conv, classifier):
        monkeypatch.setattr(module, "dropout", drop)


def step_and_score(model, prepared):
    torch.manual_seed(1)
    out = model.train().run(prepared)
    gradients = torch.autograd.grad(out.sin().sum(), list(model.parameters()))
    with torch.no_grad():
        return out, gradients, model.eval().run(prepared), model.state_dict()


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("rows", [None, torch.arange(0, 40, 2)], ids=["all rows", "some rows"])
@pytest.mark.parametrize("density", [0.1, 1])
@pytest.mark.usefixtures("_each_cpu")
def test_outputs_and_gradients_are_those_of_plain_operations(name, rows, density, monkeypatch):
    torch.manual_seed(0)
    x = torch.randn(NODES, FEATURES) * (torch.rand(NODES, FEATURES) < density)
    graph, on_graphs = (x, dense.small_graph(nodes=NODES, density=0.03)[1]), name == "fb-gin"
    fast = NETWORKS[name](FEATURES, WIDTH, 3, 3, dropout=0 if on_graphs else 0.92)
    slow, options = copy.deepcopy(fast), {"rows": rows}
    if on_graphs:
        options["batch"] = torch.arange(NODES) // 2
    prepared = fast.prepare(*graph, **options)
    found, unstored = step_and_score(fast, prepared), slow.prepare(*graph, store=False, **options)
    if name.startswith(("snowball", "linear", "fb-gcn")):
        assert isinstance(
            copy.deepcopy(fast).train().layer_outputs(prepared)[0], sparse.SparseMatrix
        )

    for module in (network, filter_bank_conv):
        monkeypatch.setattr(module, "survivors", lambda *_: None)
    monkeypatch.setattr(plain, "in_torch_func", lambda: True)
    assert_close(found, step_and_score(slow, unstored), rtol=1e-3, atol=2e-3)


@pytest.mark.parametrize("name", ["snowball", "krylov", "fb-gcn", "fb-gin"])
@pytest.mark.usefixtures("_each_cpu")
def test_second_derivatives_are_those_of_plain_operations(name, monkeypatch):
    torch.manual_seed(0)
    graph = torch.randn(NODES, FEATURES), dense.small_graph(nodes=NODES, density=0.03)[1]
    model = NETWORKS[name](FEATURES, WIDTH, 2, 3, dropout=0 if name == "fb-gin" else 0.92)

    def curvature(model):
        torch.manual_seed(1)
        weights, loss = list(model.parameters()), model(*graph).square().mean()
        first = torch.autograd.grad(loss, weights, create_graph=True)
        second = torch.autograd.grad(
            sum(g.square().sum() for g in first), weights, materialize_grads=True
        )
        flat = torch.cat([each.flatten() for each in second])
        return flat / flat.abs().max()

    found = curvature(copy.deepcopy(model))
    monkeypatch.setattr(plain, "in_torch_func", lambda: True)
    for module in (network, filter_bank_conv):
        monkeypatch.setattr(module, "survivors", lambda *_: None)
    assert_close(found, curvature(model), rtol=1e-3, atol=1e-4)


@pytest.mark.usefixtures("_each_cpu")
def test_a_torch_without_the_onednn_operator_multiplies_as_usual(monkeypatch):
    monkeypatch.setattr(torch.ops, "mkldnn", object())
    monkeypatch.setattr(dense_kernels, "_has_onednn", dense_kernels._has_onednn.__wrapped__)
    square = torch.randn(WIDTH, WIDTH)
    assert_close(dense_kernels.dense_product([square], [square]), square @ square)
