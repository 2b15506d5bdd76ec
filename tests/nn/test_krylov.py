import dense
import generated
import pytest
from dense import CLASSES, FEATURES, WIDTH, affine
from torch.testing import assert_close

from hopstack import InputError, NodeClassifier, load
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


@pytest.mark.parametrize("blocks", [1, 2, 3, 6])
@pytest.mark.parametrize("width", [1, 40], ids=["Clenshaw's rule", "blocks first"])
def test_chebyshev_layer(blocks, width):
    x, edges, weights = dense.small_graph(symmetric=True)
    conv = dense.randomised(KrylovConv(FEATURES, width, blocks, basis="chebyshev"))
    hop = dense.operator("renormalised-sym", edges, weights)
    stack = dense.krylov_matrix(hop, x, blocks, "chebyshev")
    assert_close(conv(x, edges, weights), affine(conv.linear, stack))
    assert dense.passes_gradcheck(conv, x, edges, weights, weights_too=blocks > 1)


def test_the_basis_is_a_setting_that_a_model_file_keeps(tmp_path):
    graph, _ = generated.labelled_graph()
    powers, chebyshev = (
        NodeClassifier("krylov", settings={"epochs": 3} | given).fit(graph)
        for given in ({}, {"basis": "chebyshev"})
    )
    chebyshev.save(tmp_path / "model")
    expected = chebyshev.predict_proba(graph)
    assert_close(load(tmp_path / "model").predict_proba(graph), expected)
    assert abs(powers.predict_proba(graph) - expected).max() > 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"basis": "chebychev"}, "Did you mean 'chebyshev'"),
        ({"basis": "chebyshev", "operator": "laplacian-sym"}, "blow up"),
    ],
)
def test_a_basis_that_cannot_work_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        TruncatedKrylov(FEATURES, WIDTH, 2, CLASSES, **options)


def test_block_counts_must_match_the_layers():
    with pytest.raises(InputError, match="2 hidden layers, but 1 block"):
        TruncatedKrylov(FEATURES, WIDTH, 3, CLASSES, num_blocks=[3])
