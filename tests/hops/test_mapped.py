from dataclasses import replace
from types import SimpleNamespace

import generated
import numpy as np
import pytest
import torch
from scipy import sparse

from hopstack import Graph
from hopstack.hops.normalisation import OPERATORS
from hopstack.hops.operators import make_operator
from hopstack.hops.products import stored_krylov_rows
from hopstack.models.mapped import hop_stack
from hopstack.models.training.feeds import mapped_operator
from hopstack.models.training.refusals import TooLargeError
from hopstack.nn import TruncatedKrylov
from hopstack.runtime.store import rows
from hopstack.runtime.store.work_folder import work_folder


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "CELLS_AT_ONCE", 400)
    with work_folder(tmp_path) as folder:
        yield folder


def weighted_inputs(seed=0):
    """With isolated nodes, and a last block of columns that is narrower than the others."""
    random = np.random.default_rng(seed)
    adjacency = sparse.random_array((80, 80), density=0.02, rng=np.random.default_rng(0))
    graph = Graph.from_scipy(adjacency, random.normal(size=(80, 35)), np.arange(80) % 2)
    assert (graph.adjacency.sum(axis=1) == 0).any()
    return generated.blocks_of(graph).inputs


def in_memory(inputs, kind):
    edges = inputs.adjacency.tocoo()
    ends, weights = torch.tensor(np.stack(edges.coords)), torch.tensor(edges.data)
    return make_operator(ends, weights, num_nodes=inputs.num_rows, kind=kind)


@pytest.mark.parametrize("kind", OPERATORS)
def test_the_stack_is_the_one_in_memory(work, kind):
    inputs = weighted_inputs()
    operator, hop = in_memory(inputs, kind), torch.tensor(inputs.features)
    stack = hop_stack(work, inputs, TruncatedKrylov(35, 4, 2, 2, num_blocks=4, operator=kind))
    for block in np.hsplit(stack[:], 4):
        np.testing.assert_allclose(block, hop, atol=1e-6 * float(hop.abs().max()))
        hop = operator @ hop
    whole = mapped_operator(replace(inputs, store=work), kind)
    torch.testing.assert_close(whole.to_dense(), operator.to_dense())


def test_the_chebyshev_stack_is_the_one_in_memory(work):
    inputs, network = (
        weighted_inputs(),
        TruncatedKrylov(35, 4, 2, 2, num_blocks=5, basis="chebyshev"),
    )
    operator, x = in_memory(inputs, network.operator), torch.tensor(inputs.features)
    expected = torch.hstack(stored_krylov_rows([operator] * 4, x, "chebyshev"))
    np.testing.assert_allclose(hop_stack(work, inputs, network)[:], expected, atol=1e-5)


def test_only_blocks_whose_inputs_changed_are_computed_again(work, monkeypatch):
    made, keep = [], work.keep
    monkeypatch.setattr(work, "keep", lambda name, parts: made.append(name) or keep(name, parts))
    inputs, network = weighted_inputs(), TruncatedKrylov(35, 4, 2, 2, num_blocks=3)
    hop_stack(work, inputs, network)
    assert len(made) == 2 * 3
    hop_stack(work, weighted_inputs(), network)
    assert len(made) == 2 * 3
    inputs.features[5, 20] += 1
    hop_stack(work, inputs, network)
    assert len(made) == 2 * 4
    inputs.adjacency.data[0] *= 2
    hop_stack(work, inputs, network)
    assert len(made) == 2 * 7


def test_a_stack_too_large_for_the_disk_is_an_error_that_a_search_skips(work):
    network = SimpleNamespace(num_blocks=[10**15])
    with pytest.raises(TooLargeError, match="lower blocks"):
        hop_stack(work, weighted_inputs(), network)
