import dense
import pytest
import torch
from dense import FEATURES, NODES, WIDTH
from torch.testing import assert_close
from torch_geometric.nn import GATConv, GCNConv, GINConv, GINEConv, RGCNConv, SAGEConv, to_hetero
from torch_geometric.utils import bipartite_subgraph

from hopstack import InputError
from hopstack.nn import FilterBank

CONVS = {
    "gcn": lambda: GCNConv(FEATURES, WIDTH),
    "lazy gcn": lambda: GCNConv(-1, WIDTH),
    "sage": lambda: SAGEConv(FEATURES, WIDTH),
    "gat": lambda: GATConv(FEATURES, WIDTH, heads=2),
    "gat, averaged": lambda: GATConv(FEATURES, WIDTH, heads=2, concat=False),
    "gin": lambda: GINConv(
        torch.nn.Sequential(torch.nn.Linear(FEATURES, 7), torch.nn.Linear(7, 2))
    ),
}


@pytest.mark.parametrize("name", CONVS)
def test_adds_the_high_pass_channel(name):
    x, edges, weights = dense.small_graph()
    bank = FilterBank(CONVS[name](), act="tanh").double()
    bank(x, edges)  # Gives the lazy layers their sizes.
    dense.randomised(bank)

    low = bank.conv(x, edges, weights) if "gcn" in name else bank.conv(x, edges)
    high = (torch.eye(NODES) - dense.operator("lazy-rw", edges, weights)) @ bank.linear(x).tanh()
    balance = bank.mix.balance
    assert_close(bank(x, edges, weights), balance * low + (2 - balance) * high)
    assert dense.passes_gradcheck(bank, x, edges, weights)


def test_asks_for_a_width_that_it_cannot_find():
    with pytest.raises(InputError, match="pass out_channels"):
        FilterBank(GINConv(torch.nn.Identity()))


def with_low(bank, low, x, edges):
    high = (torch.eye(NODES) - dense.operator("lazy-rw", edges, edges[0].double() ** 0)) @ (
        bank.linear(x).tanh()
    )
    return bank.mix.balance * low + (2 - bank.mix.balance) * high


@pytest.mark.parametrize("by_name", [False, True])
@pytest.mark.parametrize("argument", ["edge_attr", "edge_type"])
def test_passes_on_what_describes_the_edges(argument, by_name):
    x, edges, _ = dense.small_graph()
    conv, value = {
        "edge_attr": (GINEConv(torch.nn.Linear(FEATURES, WIDTH)), x[edges[0]].cos()),
        "edge_type": (RGCNConv(FEATURES, WIDTH, 2), edges[0] % 2),
    }[argument]
    bank = dense.randomised(FilterBank(conv, FEATURES, act="tanh"))
    out = bank(x, edges, **{argument: value}) if by_name else bank(x, edges, value)
    assert_close(out, with_low(bank, conv(x, edges, value), x, edges))


def test_passes_on_further_arguments_and_further_results():
    x, edges, _ = dense.small_graph()
    bank = dense.randomised(FilterBank(GATConv(FEATURES, WIDTH, edge_dim=FEATURES), act="tanh"))
    arguments = x, edges, x[edges[1]], (NODES, NODES), True
    (out, attention), (low, expected) = bank(*arguments), bank.conv(*arguments)
    assert_close((out, attention), (with_low(bank, low, x, edges), expected))


@pytest.mark.parametrize("widths", [FEATURES, (FEATURES, FEATURES)])
def test_a_sampled_block_gives_its_targets_rows(widths):
    x, edges, _ = dense.small_graph()
    bank = dense.randomised(FilterBank(SAGEConv(widths, WIDTH), act="tanh"))
    targets = torch.tensor([NODES - 1, 2, 5])
    block, _ = bipartite_subgraph(
        (torch.arange(NODES), targets), edges, relabel_nodes=True, size=(NODES, NODES)
    )
    assert_close(bank((x, x[targets]), block, size=(NODES, 3)), bank(x, edges)[targets])


def test_both_channels_follow_the_flow_of_the_convolution():
    x, edges, _ = dense.small_graph()
    forth, back = (
        dense.randomised(FilterBank(SAGEConv(FEATURES, WIDTH, flow=flow)))
        for flow in ("source_to_target", "target_to_source")
    )
    assert_close(back(x, edges.flip(0)), forth(x, edges))


class TwoBanks(torch.nn.Module):
    def __init__(self, conv):
        super().__init__()
        self.first, self.second = FilterBank(conv((-1, -1), WIDTH)), FilterBank(conv((-1, -1), 2))

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


def test_to_hetero_gives_each_relation_a_bank():
    x = {"user": torch.randn(3, 6), "item": torch.randn(5, 2)}
    buys = torch.tensor([[0, 1, 2, 2], [4, 0, 0, 3]])
    edges = {
        ("user", "buys", "item"): buys,
        ("item", "sold", "user"): buys.flip(0),
        ("user", "knows", "user"): torch.tensor([[0, 1], [1, 2]]),
    }
    model = to_hetero(TwoBanks(SAGEConv), (list(x), list(edges)))
    out = model(x, edges)
    assert {kind: each.shape for kind, each in out.items()} == {"user": (3, 2), "item": (5, 2)}
    sum(each.sum() for each in out.values()).backward()
    assert all(parameter.grad is not None for parameter in model.parameters())
    with pytest.raises(ValueError, match="add_self_loops"):
        to_hetero(TwoBanks(GATConv), (list(x), list(edges)))


def test_two_sides_refuse_a_symmetric_operator():
    x, edges, _ = dense.small_graph()
    with pytest.raises(InputError, match="affinity-rw"):
        FilterBank(SAGEConv(FEATURES, WIDTH), operator="affinity-sym")((x, x), edges)


def test_weights_saved_for_one_side_serve_both():
    x, edges, _ = dense.small_graph()
    one = dense.randomised(FilterBank(SAGEConv(FEATURES, WIDTH)))
    both = dense.randomised(FilterBank(SAGEConv((FEATURES, FEATURES), WIDTH)), seed=1)
    both.load_state_dict(one.state_dict())
    assert_close(both(x, edges), one(x, edges))


def test_gine_with_a_layer_for_its_edges_shows_the_width_of_its_perceptron():
    x, edges, _ = dense.small_graph()
    bank = FilterBank(GINEConv(torch.nn.Linear(FEATURES, 2), edge_dim=3)).double()
    assert bank(x, edges, x.new_ones(edges.shape[1], 3)).shape == (NODES, 2)


def test_one_attribute_for_each_edge_reaches_a_convolution_that_expects_it():
    x, edges, weights = dense.small_graph()
    bank = FilterBank(GATConv(FEATURES, WIDTH, edge_dim=1)).double().eval()
    assert_close(bank(x, edges, -weights), bank(x, edges, edge_attr=-weights))
