import dense
import pytest
import torch
from dense import FEATURES, NODES, WIDTH, affine
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from hopstack.hops.normalisation import OPERATORS
from hopstack.hops.operators import make_operator
from hopstack.nn import FilterBankConv
from hopstack.nn.filters import FilterPair

IDENTITY = torch.eye(NODES, dtype=torch.float64)


def mixed(conv, low, high):
    if hasattr(conv.mix, "linear"):
        return affine(conv.mix.linear, torch.cat([low, high], dim=1))
    return conv.mix.balance * low + (2 - conv.mix.balance) * high


@pytest.mark.parametrize(
    "kind", [k for k in OPERATORS if not k.startswith(("laplacian", "stretched"))]
)
@given(gamma=st.floats(-0.95, 20), learn=st.booleans())
def test_the_pair_is_equation_5_and_sums_to_the_identity(kind, gamma, learn):
    _, edges, weights = dense.small_graph()
    affinity = make_operator(edges, weights, num_nodes=NODES, kind=kind).to_dense()
    pair = FilterPair(gamma, learn).double()
    low, high = pair.low(IDENTITY, affinity), pair.high(IDENTITY, affinity)
    assert_close(low + high, IDENTITY)
    assert_close(low, (gamma * IDENTITY + affinity) / (1 + gamma), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("mix", ["sum", "concat"])
@pytest.mark.parametrize("high_pass", [False, True])
@pytest.mark.parametrize("act_first", [False, True, "both"])
@pytest.mark.parametrize("act", ["relu", "adarelu"])
@pytest.mark.parametrize(("gamma", "learn"), [(0.0, False), (-0.4, False), (1.0, True)])
def test_layer_is_equations_9_and_10_under_every_switch(
    gamma, learn, act, act_first, high_pass, mix
):
    x, edges, weights = dense.small_graph()
    switches = {"act": act, "act_first": act_first, "high_pass": high_pass, "mix": mix}
    conv = FilterBankConv(
        FEATURES, WIDTH, threshold=0.7, gamma=gamma, learn_gamma=learn, **switches
    )
    conv = dense.randomised(conv)
    gamma, ceiling = conv.filters.gamma, torch.tensor(0.7).item()
    low_pass = (gamma * IDENTITY + dense.operator("affinity-rw", edges, weights)) / (1 + gamma)

    def f(h):
        return h.relu() if act == "relu" else torch.where(h > 0, h, 0.01 * h).clamp(max=ceiling)

    def channel(filter_, weights):
        h = affine(weights.extract, x)
        filtered = filter_ @ (f(h) if act_first else h)
        return filtered if act_first is True else f(filtered)

    expected = channel(low_pass, conv.low)
    if high_pass:
        expected = mixed(conv, expected, channel(IDENTITY - low_pass, conv.high))
    assert_close(conv(x, edges, weights), expected)
    assert dense.passes_gradcheck(conv, x, edges, weights)


def test_concat_starts_as_the_weighted_sum():
    low, high = torch.randn(2, NODES, WIDTH)
    concat, weighted = (FilterBankConv(1, WIDTH, mix=m, balance=1.9) for m in ("concat", "sum"))
    dense.randomised(concat).float().reset_parameters()
    assert_close(concat.mix(low, high), weighted.mix(low, high))


@pytest.mark.parametrize("aggr", ["mean", "pool", "lstm"])
def test_layer_is_equation_11_for_each_aggregator(aggr):
    x, edges, _ = dense.small_graph(density=0.4)
    conv = dense.randomised(FilterBankConv(FEATURES, WIDTH, act="tanh", aggr=aggr, gamma=0.5))

    def gathered(channel, h, node):
        neighbours = h[edges[0, edges[1] == node]]
        if not len(neighbours):
            return h[node]
        if aggr == "lstm":
            return channel.aggregate.lstm(neighbours)[0][-1]
        return neighbours.mean(0) if aggr == "mean" else neighbours.max(0).values

    a, b = affine(conv.low.extract, x).tanh(), affine(conv.high.extract, x).tanh()
    low = torch.stack([0.5 * a[i] + gathered(conv.low, a, i) for i in range(NODES)]) / 1.5
    high = torch.stack([b[i] - gathered(conv.high, b, i) for i in range(NODES)]) / 1.5
    assert_close(conv(x, edges), mixed(conv, low, high))
    assert dense.passes_gradcheck(conv, x, edges, torch.ones(edges.shape[1]).double(), False)


def test_any_module_can_extract_and_each_channel_has_its_own():
    def extractor(inputs, outputs):
        return torch.nn.Sequential(torch.nn.Linear(inputs, 7), torch.nn.Linear(7, outputs))

    x, edges, weights = dense.small_graph()
    conv = dense.randomised(FilterBankConv(FEATURES, WIDTH, act=None, extractor=extractor))
    low_pass = dense.operator("lazy-rw", edges, weights)
    low, high = low_pass @ conv.low.extract(x), (IDENTITY - low_pass) @ conv.high.extract(x)
    assert conv.low.extract is not conv.high.extract
    assert_close(conv(x.to_sparse(), edges, weights), mixed(conv, low, high))
