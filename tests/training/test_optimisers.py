import pytest
import torch
from torch.testing import assert_close

from hopstack.training.optimisers import Optimiser


@pytest.mark.parametrize(
    ("name", "reference"), [("adam", torch.optim.Adam), ("rmsprop", torch.optim.RMSprop)]
)
@pytest.mark.parametrize("large", [1, 100], ids=["each in turn", "all at once"])
def test_takes_the_same_steps_as_torch(name, reference, large, monkeypatch):
    monkeypatch.setattr("hopstack.training.optimisers._LARGE", large)

    def weights():
        torch.manual_seed(0)
        return [torch.randn(4, 3, dtype=torch.float64, requires_grad=True) for _ in range(3)]

    def loss(a, b, c):
        # a and b get the very same gradient tensor, and c gets a transposed one.
        return ((a + b).sin() * torch.arange(3)).sum() + (
            c.T @ torch.ones(4, 2).double()
        ).cos().sum()

    ours, theirs = weights(), weights()
    optimiser, expected = Optimiser(name, ours, 0.05), reference(theirs, 0.01, weight_decay=0.05)
    for _ in range(100):
        optimiser.step(loss(*ours), lr=0.01)
        expected.zero_grad()
        loss(*theirs).backward()
        expected.step()
    assert_close(ours, theirs)
