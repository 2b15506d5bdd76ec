import json

import numpy as np
import pytest
from scipy import special

from hopstack.targets.classes import Classes
from hopstack.targets.examples import Examples
from hopstack.validation.estimate import estimate
from hopstack.validation.held_out import HeldOut

TARGET = Classes(np.arange(2))


def held_out(rows, seed=0):
    random = np.random.default_rng(seed)
    chances = special.expit(random.normal(-1, 2, rows))
    examples = Examples(TARGET, np.arange(rows), (random.random(rows) < chances).astype(int))
    return HeldOut(examples, np.column_stack([1 - chances, chances]), "a test")


@pytest.mark.parametrize("metric", TARGET.metrics)
def test_the_interval_holds_the_true_score_without_being_wide(metric):
    true = held_out(50_000).score(metric)
    found = [estimate(held_out(100, seed), metric) for seed in range(1, 21)]
    assert sum(each["low"] <= true <= each["high"] for each in found) >= 17
    assert np.mean([each["high"] - each["low"] for each in found]) < 0.28
    json.dumps(found, allow_nan=False)


@pytest.mark.parametrize("metric", ["accuracy", "macro-f1"])
def test_a_perfect_score_on_few_labels_is_still_doubted(metric):
    values = np.array([0, 1, 1, 1, 1, 1, 1, 1])
    baselines = {"graph only": np.eye(2)[1 - values]}
    found = estimate(
        HeldOut(Examples(TARGET, np.arange(8), values), np.eye(2)[values], "", baselines), metric
    )
    assert (found["value"], found["graph_only"], found["features_only"]) == (1, 0, None)
    assert found["low"] < 0.75
    assert len(found["caveats"]) == 2


def test_no_labels_give_no_figure():
    found = estimate(held_out(0), "accuracy")
    assert (found["value"], found["low"], found["high"]) == (None, None, None)
