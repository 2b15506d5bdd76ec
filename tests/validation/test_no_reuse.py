"""No label is scored by something that it, or a copy of it, helped to choose."""

import generated
import market
import numpy as np
import polars as pl
import pytest

from hopstack import Graph, NodeClassifier
from hopstack.graph.labels import Labels, Split
from hopstack.pipeline.pipeline import Pipeline
from hopstack.pipeline.plan import Plan
from hopstack.pipeline.splits import make_splits
from hopstack.pipeline.workspace import Workspace
from hopstack.targets.examples import Examples
from hopstack.targets.numbers import Numbers
from hopstack.validation.held_out import HeldOut
from hopstack.workflows.evaluate import evaluate
from hopstack.workflows.objective import Objective
from hopstack.workflows.tune import tune

ORIGINAL = np.arange(320) % 80


def copied_noise():
    random = np.random.default_rng(0)
    rows = pl.DataFrame(random.normal(size=(80, 5))).with_columns(y=random.integers(2, size=80))
    return Graph.from_frames(nodes=rows[ORIGINAL], label="y")


@pytest.mark.parametrize("spec", ["folds:3", "rate:0.2", "per-class:10"])
def test_no_split_parts_copies(spec):
    for split in make_splits(copied_noise().task, spec, 2, 0, True, lambda: ORIGINAL):
        train, val, test = (set(ORIGINAL[part]) for part in vars(split).values())
        assert test
        assert not train & val | train & test | val & test


def test_evaluate_scores_copied_noise_at_chance():
    graph = copied_noise()
    plan = Plan.of(graph, "label-propagation")
    assert evaluate(plan, graph, Workspace("cpu"), split="folds:4")["mean"] < 0.7


def test_a_row_does_not_set_the_factor_that_undoes_its_logarithm():
    values, answers = np.array([1.0, 2, 3, 100]), np.array([1.0, 2, 3, 10])
    target = Numbers(knee=0.01, spread=1)
    held_out = HeldOut(Examples(target, np.arange(4), values), target.matrix(answers), "folds")
    judged = held_out.rival(held_out.outputs, "r2")
    assert judged.examples.target.lift == pytest.approx(106 / 16, rel=1e-4)
    expected = answers * [105 / 15, 104 / 14, 103 / 13, 6 / 6]
    assert judged.examples.target.decide(judged.outputs) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("validated", [False, True])
def test_the_estimate_after_tuning_rests_on_labels_that_scored_no_trial(
    validated, tmp_path, monkeypatch
):
    graph, truth = generated.labelled_graph()
    first = np.arange(len(truth)) < 45
    splits = (Split(first, ~first, np.zeros_like(first)),) * validated
    graph = graph.with_task(labels=Labels.from_values(truth), splits=splits)
    scored, try_once = set(), Objective.try_once

    def watched(objective, *arguments, **options):
        labels = objective.blocks.labels
        scored.update((labels.val if validated else labels.train).rows)
        try_once(objective, *arguments, **options)

    monkeypatch.setattr(Objective, "try_once", watched)
    plan = Plan.of(graph, "mlp", settings={"epochs": 5, "width": 8}, cross_validate=True)
    space = Workspace("cpu")
    pipeline, blocks = Pipeline.fit(plan, tune(plan, graph, space, tmp_path, 2).data, space)
    held = pipeline.held_out.examples.rows
    assert len(held) == pipeline.estimate["labels"] == (15 if validated else 30)
    assert not scored & set(held)
    assert len(blocks.labels.train) == (45 if validated else 90)


def test_copies_under_later_dates_do_not_lift_the_estimate():
    random, source = np.random.default_rng(0), np.append(np.arange(600) % 200, np.arange(200, 260))
    rows = pl.DataFrame(random.normal(size=(260, 5))).with_columns(y=random.integers(2, size=260))
    rows = rows[source].with_columns(
        y=pl.when(pl.Series(source < 200)).then("y"),
        date=market.days(random.integers(100, size=660) + 102 * (source >= 200)),
    )
    graph = Graph.from_frames(nodes=rows, label="y", time="date", horizon="1d")
    assert NodeClassifier(effort="quick", random_state=0).fit(graph).estimate_["value"] < 0.65
