from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.csgraph import laplacian

from hopstack.papers import expansion
from hopstack.papers.ceiling import NETWORKS
from hopstack.papers.measurements import paper_data
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.workspace import Workspace
from hopstack.workflows.evaluate import evaluate

pytestmark = pytest.mark.usefixtures("small_data")


def brief(measurement, **settings):
    return replace(measurement, preset=measurement.preset.changed(**settings))


def evaluated(measurement, **options):
    data, preset = paper_data(measurement.dataset), measurement.preset
    plan = Plan.of(data, preset.model, settings=preset.settings)
    return evaluate(plan, data, Workspace("cpu"), **options)


def test_the_first_paper_has_81_settings_and_every_cell_a_cost(cells):
    tables = Counter(cell.experiment for cell in cells.values() if cell.row in NETWORKS)
    assert (tables["ceiling-2"] + tables["ceiling-3"], tables["ceiling-2-june"]) == (81, 22)
    runs = [cells[f"ceiling-3/krylov/cora/{rate}"].runs for rate in ("0.01", "0.03", "public")]
    assert runs == [20, 10, 10]
    assert all(0 < cell.measurement.work().reference_seconds < 1e6 for cell in cells.values())


def test_unlabelled_nodes_are_dropped():
    assert paper_data("citeseer").num_nodes == 89


def test_runs_are_those_of_evaluate(cells):
    measurement = brief(
        cells["ceiling-3/krylov/cora/0.03"].measurement, width=4, blocks=2, epochs=3
    )
    outcome = evaluated(measurement, split="rate:0.03", runs=3)
    expected = [round(100 * run["scores"]["accuracy"], 2) for run in outcome["runs"]]
    assert [measurement.measure(seed, "cpu")["score"] for seed in range(3)] == expected
    assert len(set(expected)) > 1


def test_the_plain_score_of_a_fold_is_that_of_a_fit_that_never_saw_it(cells):
    measurement = cells["missing-half-3/gin-0/mutag"].measurement
    measurement = brief(measurement, epochs=6, batches_per_epoch=1)
    outcome = evaluated(measurement, split="folds:10")
    results = [measurement.measure(fold, "cpu") for fold in range(10)]
    assert [r["score"] for r in results] == [100 * r["scores"]["accuracy"] for r in outcome["runs"]]
    assert any(result["score"] < max(result["curve"]) for result in results)


def test_the_ablation_has_eight_different_networks(cells):
    ablation = [c for c in cells.values() if c.experiment == "missing-half-1"]
    assert len({str(cell.measurement.preset) for cell in ablation if cell.column == "cora"}) == 8
    gcn_like = {"high_pass": False, "activation_first": False, "activation": "relu"}
    assert (
        cells["missing-half-1/1-n-n/cora"].measurement.preset.settings.items() >= gcn_like.items()
    )


def test_a_second_channel_doubles_the_weights(cells):
    result = cells["missing-half-cost/fb-gcn/citeseer"].measurement.measure(0, "cpu")
    assert result["weight-ratio"] == pytest.approx(2, abs=0.01)


def test_absorption_is_the_inverse_of_the_regularised_laplacian():
    adjacency = sparse.block_diag([paper_data("cora").adjacency, [[0]]], format="csr")
    given = np.array([0, 1, 0] + [-1] * 86 + [1])
    inverse = np.linalg.inv(laplacian(adjacency.toarray().astype(float)) + 1e-6 * np.eye(90))
    expected = inverse[:, [0, 2]].mean(axis=1) - inverse[:, 1] - inverse[:, -1]
    found = expansion.absorption(sparse.csr_array(adjacency), given, 2)
    np.testing.assert_allclose(found[:, 0] - found[:, 1], expected, atol=1e-4)


def test_union_and_intersection_drop_disagreements():
    walked, learned = np.array([0, 0, -1, 1, -1]), np.array([0, 1, 1, -1, -1])
    assert expansion.combine("union", walked, learned).tolist() == [0, -1, 1, 1, -1]
    assert expansion.combine("intersection", walked, learned).tolist() == [0, -1, -1, -1, -1]


@pytest.mark.parametrize("method", expansion.METHODS)
def test_each_expansion_learns_from_the_training_labels_alone(method, cells, monkeypatch):
    measurement = cells[f"ceiling-2/{method}/cora/0.05"].measurement
    measurement = replace(measurement, gcn=brief(measurement.gcn, epochs=40))
    honest, graph, split = (
        measurement.measure(0, "cpu"),
        paper_data("cora"),
        measurement.gcn.split_for(0),
    )
    assert honest["score"] > 75

    # Were any other label read, the answers would follow it when it changes.
    shifted = np.where(split.train, graph.labels.values, (graph.labels.values + 1) % 3)
    altered = graph.with_task(labels=replace(graph.labels, values=shifted))
    monkeypatch.setattr(expansion, "paper_data", lambda name: altered)
    assert measurement.measure(0, "cpu")["score"] <= 100.01 - honest["score"]
