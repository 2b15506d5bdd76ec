import pytest
import torch

from hopstack.nn.dropout import dropout, survivors


@pytest.mark.parametrize("p", [0.02, 0.5, 0.99])
def test_drops_that_share_and_keeps_the_mean(p):
    torch.manual_seed(0)
    out = dropout(torch.ones(1001, 999), p)
    assert (out == 0).float().mean() == pytest.approx(p, abs=0.002)
    assert out.mean() == pytest.approx(1, abs=0.03)


def test_follows_the_torch_seed():
    def mask(seed):
        torch.manual_seed(seed)
        return dropout(torch.ones(64), 0.5).tolist()

    assert mask(0) == mask(0) != mask(1)


def test_extremes():
    x = torch.ones(3)
    assert dropout(x, 0.5, training=False) is x
    assert not dropout(x, 1.0).any()
    assert dropout(x[:0], 0.5).shape == (0,)


def test_survivors_are_spread_evenly_and_independently():
    torch.manual_seed(0)
    mask = survivors(1001, 999, 0.9, torch.ones(1)).to_dense()
    kept = (mask > 0).float()
    assert mask.mean() == pytest.approx(1, abs=0.01)
    assert (kept[:, 1:] * kept[:, :-1]).mean() == pytest.approx(0.01, abs=0.0005)
    for counts in (kept.sum(0), kept.sum(1)):
        assert counts.var() == pytest.approx(1000 * 0.9 * 0.1, rel=0.2)
        assert counts.min() > 50
