import dense
import torch
from torch.testing import assert_close

from hopstack.hops.operators import make_operator
from hopstack.hops.reach import sample_entries, walk_back


def test_only_nodes_within_reach_are_kept_nearest_first():
    path = torch.stack([torch.arange(9), torch.arange(1, 10)])
    operator = make_operator(
        torch.cat([path, path.flip(0)], 1), num_nodes=10, kind="renormalised-sym"
    )
    nodes, hops = walk_back(operator, torch.tensor([5]), steps=2)
    assert nodes.tolist() == [5, 4, 6, 3, 7]
    assert [hop.shape for hop in hops] == [(3, 5), (1, 3)]


def test_a_sample_is_capped_keeps_row_sums_and_is_unbiased():
    _, edges, _ = dense.small_graph(density=0.9)
    walk = make_operator(edges, num_nodes=dense.NODES, kind="affinity-rw")
    torch.manual_seed(0)
    samples = torch.stack([sample_entries(walk, 3).to_dense() for _ in range(600)])
    assert_close(samples.count_nonzero(2)[0], walk.pattern.lengths.clamp(max=3).long())
    assert_close(samples.sum(2), torch.ones(600, dense.NODES))
    assert_close(samples.mean(0), walk.to_dense(), atol=0.03, rtol=0)
