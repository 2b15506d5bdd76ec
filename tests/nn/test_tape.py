"""A tape gives the outputs, gradients and running statistics that autograd does."""

import copy
import gc
import weakref
from functools import partial

import pytest
import torch
from torch.testing import assert_close

from hopstack.hops import dense as kernels
from hopstack.nn import FBGIN
from hopstack.nn.gcn import GCN
from hopstack.nn.tape import Tape

NODES, FEATURES, WIDTH, CLASSES = 91, 20, 24, 3
NETWORKS = {
    "gcn": partial(GCN, FEATURES, WIDTH, 3, CLASSES),
    "gcn, wider out than in": partial(GCN, FEATURES, 4, 2, 30),
    "gcn, one layer": partial(GCN, FEATURES, WIDTH, 1, CLASSES),
    "mlp": partial(GCN, FEATURES, WIDTH, 3, CLASSES, operator=None),
    "fb-gin": partial(FBGIN, FEATURES, WIDTH, 3, CLASSES, readout_scale=0.1, gamma=0.2),
    "fb-gin, learned": partial(FBGIN, FEATURES, WIDTH, 3, CLASSES, learn_gamma=True, balance=0.7),
    "fb-gin, one layer": partial(FBGIN, FEATURES, WIDTH, 1, CLASSES),
}


@pytest.fixture(params=["NumPy", "oneDNN", "torch"])
def _each_kernel(request, monkeypatch):
    constants = {"_LEAST_WORK": 1, "_NARROW": 4, "_FEWEST_PADDED": 16, "_is_intel": lambda: False}
    constants |= {"has_avx512": lambda: request.param == "oneDNN"}
    for name, value in (constants | {"_TINY": 2**18 * (request.param == "NumPy")}).items():
        monkeypatch.setattr(kernels, name, value)


def network_and_input(name, density=1, store=True, nodes=NODES):
    torch.manual_seed(0)
    x = torch.randn(nodes, FEATURES) * (torch.rand(nodes, FEATURES) < density)
    edges = torch.randint(nodes, (2, 2 * nodes))
    network = NETWORKS[name](dropout=0.3)
    options = {"batch": torch.arange(nodes) // 7} if "gin" in name else {"rows": torch.arange(30)}
    return network, network.prepare(x, edges, store=store, **options)


def assert_as_by_autograd(network, prepared):
    twin = copy.deepcopy(network)
    for seed in range(2):
        torch.manual_seed(seed)
        expected = twin.run(prepared)
        grad = torch.randn_like(expected)
        gradients = torch.autograd.grad(expected, list(twin.parameters()), grad)
        torch.manual_seed(seed)
        with torch.no_grad():
            found = network.run_on_tape(tape := Tape(), prepared)
            tape.backward(grad)
        assert_close(found, expected, rtol=1e-4, atol=1e-4)
        for parameter, gradient in zip(network.parameters(), gradients, strict=True):
            assert_close(tape.gradients[parameter], gradient, rtol=1e-3, atol=1e-3)
    with torch.no_grad():
        found = network.eval().run_on_tape(Tape(recording=False), prepared)
        assert_close(found, twin.eval().run(prepared), rtol=1e-4, atol=1e-4)
    assert_close(network.state_dict(), twin.state_dict(), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize(("density", "store"), [(1, True), (1, False), (0.05, True)])
@pytest.mark.usefixtures("_each_kernel")
def test_a_tape_gives_what_autograd_does(name, density, store):
    assert_as_by_autograd(*network_and_input(name, density, store))


def test_a_batch_of_one_node_is_normalised_as_in_evaluation():
    assert_as_by_autograd(*network_and_input("fb-gin", nodes=1))


@pytest.mark.parametrize("name", ["gcn", "fb-gin"])
@pytest.mark.parametrize("recording", [True, False])
def test_a_tape_is_freed_without_the_garbage_collector(name, recording):
    network, prepared = network_and_input(name)
    gc.disable()
    try:
        with torch.no_grad():
            logits = network.run_on_tape(tape := Tape(recording), prepared)
            if recording:
                tape.backward(logits)
        left, tape = weakref.ref(tape), None
        assert left() is None
    finally:
        gc.enable()


def test_other_activations_and_mixes_are_left_to_autograd():
    assert all(make().taped for make in NETWORKS.values())
    assert not NETWORKS["gcn"](act="tanh").taped
    assert not NETWORKS["fb-gin"](act="relu").taped
    assert not NETWORKS["fb-gin"](mix="concat").taped
