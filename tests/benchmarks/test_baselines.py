"""The expert's networks do the same work as ours, or timing them would say nothing."""

from dataclasses import replace

import pytest
import torch
from torch.nn.functional import cross_entropy
from torch.testing import assert_close

# A row of each kind, made small.
ROWS = {
    "snowball-cora": "depth=7",
    "linear-snowball-cora": "depth=2",
    "krylov-cora": "blocks=4",
    "fb-gcn-cora": "",
    "gcn-cora": "",
    "fb-gin-nci1": "depth=2 batch_size=0",
}


def outputs_and_gradients(network, logits, targets):
    gradients = torch.autograd.grad(cross_entropy(logits, targets), list(network.parameters()))
    flat = torch.cat([each.flatten() for each in gradients])
    return logits / logits.abs().max(), flat / flat.abs().max()


@pytest.mark.usefixtures("real_data")
@pytest.mark.parametrize("name", ROWS)
def test_the_experts_give_our_outputs_gradients_and_steps(name):
    from benchmarks.runners import speed

    row = speed.ROWS[name]
    settings = f"{row.settings} {ROWS[name]} width=16 dropout=0 class_weights=none"
    row = replace(row, dataset=row.dataset.replace("nci1", "mutag"), settings=settings)
    found = []
    for kind in (speed.Ours, speed.Expert, speed.TunedExpert):
        side = kind(row, "cpu")
        side.set_up()
        if kind is speed.Ours:
            batch = side.trainer.batches.only
            logits, targets = side.network.run(batch.prepared), batch.values
        else:
            logits, targets = side.only[0](), side.only[1]
        first = outputs_and_gradients(side.network, logits, targets)
        side.epoch()
        found.append((first, side.validate()))

    (expected, after_a_step), *experts = found
    for first, later in experts:
        assert_close(first, expected, rtol=0, atol=1e-4)
        assert_close(later, after_a_step, rtol=0, atol=0.01 * float(after_a_step.abs().max()))
