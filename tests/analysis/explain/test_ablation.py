"""Models whose reach is known by construction."""

from dataclasses import replace

import networkx as nx
import numpy as np
import polars as pl
import pytest
from scipy import sparse, special

from hopstack.analysis.explain.ablation import by_channel, by_fragments, by_hops
from hopstack.analysis.explain.probe import Probe
from hopstack.features.inputs import Inputs
from hopstack.graph.entities import Nodes, WholeGraphs
from hopstack.hops.scaled import Scaled
from hopstack.targets.classes import Classes
from hopstack.targets.examples import Examples


def probe_on(graph, logits):
    size = len(graph)
    inputs = Inputs(
        adjacency=sparse.csr_array(nx.to_scipy_sparse_array(graph, dtype=np.float32)),
        features=np.random.default_rng(0).normal(size=(size, 3)).astype(np.float32),
        groups=(),
        ids=pl.Series([str(k) for k in range(size)]),
        entities=Nodes(size),
    )

    def answer(inputs, labels, rows):
        return special.softmax(3 * logits(inputs), axis=1)[slice(None) if rows is None else rows]

    return Probe(answer, inputs, Examples.none(Classes(np.arange(3))), reads_labels=False)


def summing(hops):
    return lambda inputs: sparse.linalg.matrix_power(inputs.adjacency, hops) @ inputs.features


@pytest.mark.parametrize("reach", [0, 1, 2, 3])
def test_answers_stop_moving_exactly_at_the_models_reach(reach):
    probe = probe_on(nx.random_regular_graph(3, 300, seed=0), summing(reach))
    shifts = by_hops(probe, np.arange(300))
    assert [shifts[radius].moved < 1e-5 for radius in range(3)] == [r >= reach for r in range(3)]
    assert len({shift.rows for shift in shifts.values()}) == 1


def test_a_graph_that_is_too_dense_gets_fewer_hops():
    probe = probe_on(nx.complete_graph(400), summing(0))
    assert list(by_hops(probe, np.arange(400))) == [0]


@pytest.mark.parametrize("size", [200, 4000])
def test_a_model_of_differences_relies_on_the_high_pass_half(size):
    def step(inputs):
        return Scaled.of_kind(inputs.adjacency, "affinity-rw").matrix() @ inputs.features

    # Between two linked nodes the two halves are exactly apart.
    pairs = nx.Graph((k, k + 1) for k in range(0, size, 2))
    for sign, kept, lost in ((-1, "high-pass", "low-pass"), (1, "low-pass", "high-pass")):
        probe = probe_on(pairs, lambda inputs, sign=sign: inputs.features + sign * step(inputs))
        shifts = by_channel(probe, np.arange(size))
        assert shifts[kept].same == 1
        assert shifts[kept].moved < 1e-5
        assert shifts[lost].moved == pytest.approx(shifts["neither"].moved, abs=1e-5)
        assert shifts[lost].moved > 0.4


def test_whole_graphs_settle_once_their_pieces_are_whole():
    def edges(inputs):
        counts = np.diff(inputs.adjacency.indptr[inputs.entities.offsets])
        return np.c_[counts - 7, np.zeros(len(counts))]

    # Each graph's hub is two hops from its far end.
    probe = probe_on(
        nx.disjoint_union_all([nx.Graph([(0, 1), (0, 2), (0, 3), (3, 4)])] * 10), edges
    )
    probe = replace(probe, inputs=replace(probe.inputs, entities=WholeGraphs(np.arange(0, 51, 5))))
    shifts = by_fragments(probe, np.arange(10))
    assert [shift.same for shift in shifts.values()] == [0, 0, 1, 1, 1]
