"""Laws that hold for every network."""

import copy
from functools import partial

import dense
import pytest
import torch
from dense import CLASSES, FEATURES, WIDTH
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

from hopstack.nn import (
    FBGCN,
    FBGIN,
    FBGraphSAGE,
    FBSnowball,
    Snowball,
    TruncatedKrylov,
    make_operator,
)
from hopstack.nn.gcn import GCN
from hopstack.nn.sage import GraphSAGE

NODES = 40
SAMPLED = {
    f"{network.__name__} {aggr}": partial(network, aggr=aggr)
    for network in (FBGraphSAGE, GraphSAGE)
    for aggr in ("mean", "pool", "lstm")
}
NETWORKS = SAMPLED | {
    "snowball": partial(Snowball, operator="renormalised-rw"),
    "snowball, dense classifier": partial(Snowball, classifier_channels=3),
    "snowball, p = 0": partial(Snowball, propagate_output=False),
    "linear snowball": partial(Snowball, act=None),
    "krylov": partial(TruncatedKrylov, num_blocks=3, operator="renormalised-rw"),
    "krylov, p = 1": partial(TruncatedKrylov, num_blocks=[4, 1], propagate_output=True),
    "krylov, chebyshev": partial(TruncatedKrylov, num_blocks=[5, 3], basis="chebyshev"),
    "gcn": GCN,
    "mlp": partial(GCN, operator=None),
    "fb-gcn": partial(FBGCN, learn_gamma=True),
    "fb-snowball": FBSnowball,
    "fb-snowball, layer norm": partial(FBSnowball, norm="layer"),
    "fb-snowball, directed": partial(FBSnowball, directed=True),
}
every_network = pytest.mark.parametrize("name", NETWORKS)


def build(name):
    return dense.randomised(NETWORKS[name](FEATURES, WIDTH, 3, CLASSES))


def sparse_graph(seed=0):
    x, edges, weights = dense.small_graph(seed, NODES, density=0.04)
    return x * (x > 1), edges, weights


def gradients(model, out):
    return torch.autograd.grad(out.sin().sum(), list(model.parameters()), materialize_grads=True)


@every_network
@given(
    seed=st.integers(0, 9),
    rows=st.lists(st.integers(0, NODES - 1), min_size=1, max_size=12),
    store=st.booleans(),
    training=st.booleans(),
)
def test_skipping_rows_changes_no_output_and_no_gradient(name, seed, rows, store, training):
    model, graph, rows = build(name), sparse_graph(seed), torch.tensor(rows)
    model.train()(*graph)  # Gives AdaReLU a threshold.
    # In training, AdaReLU estimates its threshold from the rows, and the LSTM shuffles them.
    model.train(training and not isinstance(model, FBGCN) and "lstm" not in name)
    whole, skipped = model(*graph)[rows], model.run(model.prepare(*graph, rows=rows, store=store))
    assert_close(skipped, whole)
    assert_close(gradients(model, skipped), gradients(model, whole))


@pytest.mark.parametrize("name", SAMPLED)
def test_a_fan_out_above_every_degree_is_the_full_graph(name):
    model, graph = build(name), dense.small_graph(nodes=NODES)
    rows = torch.tensor([7, NODES - 1, 3])
    assert_close(model.run(model.prepare(*graph, rows=rows, fan_out=NODES)), model(*graph)[rows])
    assert not model.run(model.prepare(*graph, rows=rows, fan_out=2)).allclose(model(*graph)[rows])


@every_network
@given(order=st.permutations(range(NODES)))
def test_permuting_nodes_permutes_outputs(name, order):
    model, (x, edges, weights), order = build(name), sparse_graph(), torch.tensor(order)
    assert_close(model(x[order], order.argsort()[edges], weights), model(x, edges, weights)[order])


@every_network
def test_every_form_of_input_gives_the_same(name):
    model, (x, edges, weights) = build(name), sparse_graph()
    expected = model(x, edges, weights)
    assert_close(model(x.to_sparse(), dense.adjacency(edges, weights, NODES).to_sparse()), expected)
    if not model.directed:
        operator = make_operator(edges, weights, num_nodes=NODES, kind=model.operator)
        assert_close(model(x, operator), expected)


@every_network
@pytest.mark.parametrize("nodes", [0, 3])
def test_a_graph_without_edges(name, nodes):
    out = build(name)(torch.ones(nodes, FEATURES).double(), torch.empty(2, 0, dtype=torch.long))
    assert out.shape == (nodes, CLASSES)
    assert out.isfinite().all()


@every_network
def test_reset_parameters_reaches_every_parameter(name):
    model = build(name)
    before = copy.deepcopy(model)
    model.reset_parameters()
    assert not any(map(torch.equal, model.parameters(), before.parameters()))


@pytest.mark.parametrize(
    "network", [Snowball, TruncatedKrylov, FBGCN, FBGraphSAGE, FBSnowball, FBGIN]
)
def test_trains_in_an_ordinary_pyg_loop(network):
    torch.manual_seed(0)
    graphs = []
    for seed in range(12):
        x, edges, _ = dense.small_graph(seed)
        y = torch.full((1 if network is FBGIN else len(x),), seed % 2)
        graphs.append(Data(x=x.float() + 2 * (seed % 2), edge_index=edges, y=y))
    model, losses = network(FEATURES, 8, 2, 2), []
    optimiser = torch.optim.Adam(model.parameters(), lr=0.03)
    for _ in range(12):
        for batch in DataLoader(graphs, batch_size=6, shuffle=True):
            options = {"batch": batch.batch} if network is FBGIN else {}
            out = model(batch.x, batch.edge_index, **options)
            loss = torch.nn.functional.cross_entropy(out, batch.y)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
    assert losses[-1] < losses[0] / 3
