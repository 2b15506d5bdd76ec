import dense
import pytest
import torch
from dense import CLASSES, FEATURES, WIDTH, affine
from torch.testing import assert_close

from hopstack.nn import FBSnowball


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("norm", ["batch", "layer", "none"])
def test_network_matches_its_equation(norm, directed):
    x, edges, weights = dense.small_graph()
    model = FBSnowball(FEATURES, WIDTH, 4, CLASSES, norm=norm, directed=directed, act="tanh")
    model = dense.randomised(model)
    inward, outward = (dense.operator("affinity-rw", e, weights) for e in (edges, edges.flip(0)))

    def bank(conv, p, h):
        a, b = affine(conv.low.extract, h).tanh(), affine(conv.high.extract, h).tanh()
        return conv.mix.balance * p @ a + (2 - conv.mix.balance) * (b - p @ b)

    layers = [affine(model.input, x)]
    for k in range(3):
        h, gate = layers[-1], model.gate_logits[k].sigmoid()
        update = bank(model.convs[k], inward, model.norms[k](h))
        if directed:
            update = update + bank(model.reverse_convs[k], outward, model.norms[k](h))
        layers.append((1 - gate) * h + gate * (inward @ h) + model.scales[k] * update)
    assert_close(model(x, edges, weights), affine(model.output, torch.cat(layers, dim=1)) / 2)
    assert dense.passes_gradcheck(model, x, edges, weights)
