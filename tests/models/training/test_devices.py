"""No tensor is left on the CPU when the work is on a GPU, be it a real or a pretend one."""

import copy
from contextlib import nullcontext

import dense
import generated
import pytest
import torch
from pretend_device import DEVICE, PretendDevice, WrongDeviceError
from torch.testing import assert_close
from torch_geometric.nn import SAGEConv

from hopstack.graph.collection import GraphCollection
from hopstack.hops.reach import walk_back
from hopstack.hops.sparse import SparseMatrix
from hopstack.models.architectures import _MODULES, build_network
from hopstack.models.table import MODELS
from hopstack.models.training.loop import Trainer
from hopstack.models.training.randomness import Randomness
from hopstack.models.training.run import Run
from hopstack.models.training.schedule import Schedule
from hopstack.nn import FilterBank, make_operator
from hopstack.nn.aggregators import MaxPool

SMALL = {"width": 8, "weight_decay": 0.01, "dropout": 0.0, "input_dropout": 0.0}
CASES = [(name, {}) for name in _MODULES] + [
    ("fb-sage", {"aggregator": "pool", "batch_size": 16, "fan_out": 2, "learn_gamma": True}),
    ("sage", {"aggregator": "lstm"}),
    ("krylov", {"basis": "chebyshev", "operator": "stretched-sym", "depth": 2}),
    ("snowball", {"dropout": 0.95, "input_dropout": 0.2, "node_dropout": 0.2, "consistency": 1}),
    ("fb-gin", {"mix": "concat", "class_weights": "balanced"}),
]
every_case = pytest.mark.parametrize(("name", "changes"), CASES)


@pytest.fixture(params=["pretend", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    with PretendDevice() if request.param == "pretend" else nullcontext():
        yield str(DEVICE) if request.param == "pretend" else "cuda"


def settings_of(name, changes):
    fixed = {"norm_eps": 0.1, "depth": 2} if name == "fb-snowball" else {}
    return {**MODELS[name].defaults, **SMALL, **fixed, **changes}


def draws(settings):
    return settings["dropout"] or settings.get("aggregator") == "lstm"


def test_the_pretend_device_refuses_a_tensor_left_behind():
    with PretendDevice():
        matrix = SparseMatrix.from_torch(torch.eye(2)).to(DEVICE)
        with pytest.raises(WrongDeviceError):
            matrix @ torch.ones(2, 1)


def test_the_sparse_product_and_its_gradients(device):
    x, edges, weights = dense.small_graph()

    def product(device):
        inputs = [each.to(device).requires_grad_() for each in (x.clone(), weights.clone())]
        hop = make_operator(edges.to(device), inputs[1], num_nodes=len(x), kind="affinity-rw")
        out = hop.head(4) @ inputs[0]
        return [each.cpu() for each in (out, *torch.autograd.grad(out.sin().sum(), inputs))]

    assert_close(product(device), product("cpu"))


def test_the_sampler(device):
    edges = dense.small_graph(nodes=30)[1].to(device)
    operator = make_operator(edges, num_nodes=30, kind="affinity-rw")
    nodes, hops = walk_back(operator, torch.arange(3, device=device), 2, fan_out=2)
    assert nodes.device == edges.device
    for hop in hops:
        assert hop.pattern.lengths.max() == 2
        assert_close(hop.row_sums.cpu(), torch.ones(hop.shape[0], 1))


@every_case
def test_a_network_given_tensors_on_the_device(device, name, changes):
    x, edges, weights = dense.small_graph(symmetric=True)
    here = build_network(name, settings_of(name, changes), (x.shape[1], 3), name == "fb-snowball")
    there, graph = copy.deepcopy(here.double().eval()).to(device), (x, edges, weights)
    moved = [each.to(device) for each in graph]
    assert_close(there(*moved).cpu(), here(*graph))
    assert_close(there.run(there.prepare(*moved, rows=torch.arange(1))).cpu(), here(*graph)[:1])


def test_a_filter_bank_on_two_sides(device):
    x, edges, _ = dense.small_graph()
    here = dense.randomised(FilterBank(SAGEConv(x.shape[1], 3)))
    there, moved = copy.deepcopy(here).to(device), x.to(device)
    assert_close(there((moved, moved), edges.to(device)).cpu(), here(x, edges))


def training_losses(name, settings, device):
    on_graphs = MODELS[name].level == "graphs"
    data = (
        GraphCollection.from_graphs(*generated.shapes())
        if on_graphs
        else generated.labelled_graph()[0]
    )
    blocks = generated.blocks_of(data)
    inputs, labels = blocks.featured(), blocks.labels
    torch.manual_seed(0)
    network = build_network(name, settings, (inputs.features.shape[1], labels.target.width), False)
    schedule = Schedule.of(settings | {"epochs": 2})
    trainer = Trainer(
        network.to(device), inputs, labels, schedule, Run(device=device), Randomness(0)
    )
    trainer.train("")
    return trainer.curves["train_loss"]


@every_case
def test_training(device, name, changes):
    settings = settings_of(name, changes)
    found = training_losses(name, settings, device)
    assert draws(settings) or found == pytest.approx(training_losses(name, settings, "cpu"), 0.01)


@every_case
def test_mixed_precision_where_sparse_products_stay_in_bfloat16(name, changes, monkeypatch):
    """They do on CUDA, while the CPU's autocast widens them and so hides a mix of types."""
    monkeypatch.setattr(
        torch, "embedding_bag", torch.autocast("cpu", enabled=False)(torch.embedding_bag)
    )
    settings = settings_of(name, changes) | {"mixed_precision": True}
    assert torch.tensor(training_losses(name, settings, "cpu")).isfinite().all()


def test_the_pool_keeps_bfloat16_both_ways(device):
    x, edges, _ = dense.small_graph()
    x = x.bfloat16().to(device).requires_grad_()
    out = MaxPool()(x, make_operator(edges.to(device), num_nodes=len(x), kind="affinity-rw"))
    assert out.dtype == torch.autograd.grad(out.sum(), x)[0].dtype == torch.bfloat16
