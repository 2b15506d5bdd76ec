import dense
import pytest
from dense import CLASSES, FEATURES, WIDTH, affine
from torch.testing import assert_close

from hopstack import InputError
from hopstack.nn import KrylovConv, TruncatedKrylov

operators = pytest.mark.parametrize("kind", ["renormalised-sym", "renormalised-rw", "laplacian"])


@operators
@pytest.mark.parametrize("blocks", [1, 4])
def test_layer(kind, blocks):
    x, edges, weights = dense.small_graph()
    conv = dense.randomised(KrylovConv(FEATURES, WIDTH, blocks, operator=kind))
    stack = dense.krylov_matrix(dense.operator(kind, edges, weights), x, blocks)
    assert_close(conv(x, edges, weights), affine(conv.linear, stack))
    assert dense.passes_gradcheck(conv, x, edges, weights, weights_too=blocks > 1)


@operators
@pytest.mark.parametrize("p", [0, 1])
@pytest.mark.parametrize("classifier", [None, 6])
def test_network_is_equation_10(kind, p, classifier):
    x, edges, weights = dense.small_graph()
    options = {"classifier_channels": classifier, "propagate_output": bool(p), "operator": kind}
    model = TruncatedKrylov(FEATURES, WIDTH, 3, CLASSES, num_blocks=[3, 2], **options)
    model, hop, h = dense.randomised(model), dense.operator(kind, edges, weights), x
    for conv, blocks in zip(model.convs, [3, 2], strict=True):
        h = affine(conv.linear, dense.krylov_matrix(hop, h, blocks)).tanh()
    c = affine(model.classifier.dense, h).tanh() if classifier else h
    assert_close(model(x, edges, weights), affine(model.classifier.output, hop.matrix_power(p) @ c))
    assert dense.passes_gradcheck(model, x, edges, weights)


def test_block_counts_must_match_the_layers():
    with pytest.raises(InputError, match="2 hidden layers, but 1 block"):
        TruncatedKrylov(FEATURES, WIDTH, 3, CLASSES, num_blocks=[3])
