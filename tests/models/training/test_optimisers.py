import pytest
import torch
from torch.testing import assert_close

from hopstack.models.training.optimisers import Optimiser


@pytest.mark.parametrize(
    ("name", "reference"), [("adam", torch.optim.Adam), ("rmsprop", torch.optim.RMSprop)]
)
@pytest.mark.parametrize("large", [1, 100], ids=["each in turn", "all at once"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_takes_the_same_steps_as_torch(name, reference, large, device, monkeypatch):
    monkeypatch.setattr("hopstack.models.training.optimisers._LARGE", large)

    def weights():
        torch.manual_seed(0)
        return [torch.randn(4, 3).double().to(device).requires_grad_() for _ in range(3)]

    def loss(a, b, c):
        # a and b get the very same gradient tensor, and c gets a transposed one.
        summed = (a + b).sin() * torch.arange(3, device=device)
        return summed.sum() + (c.T @ c.new_ones(4, 2)).cos().sum()

    ours, theirs = weights(), weights()
    optimiser, expected = Optimiser(name, ours, 0.05), reference(theirs, 0.01, weight_decay=0.05)
    for _ in range(100):
        optimiser.step(loss(*ours), lr=0.01)
        expected.zero_grad()
        loss(*theirs).backward()
        expected.step()
    assert_close(ours, theirs)
