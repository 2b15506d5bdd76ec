import dense
import pytest
import torch
from dense import FEATURES, NODES, WIDTH
from torch.testing import assert_close
from torch_geometric.nn import GATConv, GCNConv, GINConv, SAGEConv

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
