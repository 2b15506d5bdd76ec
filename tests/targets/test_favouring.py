"""Favouring a rare class changes the prediction, and never a probability."""

import numpy as np
import polars as pl
import pytest
from scipy import special

import hopstack
from hopstack.targets.classes import Classes
from hopstack.targets.label_sets import LabelSets


def chances(offset):
    rare = special.expit(np.random.default_rng(0).normal(offset, 1.5, 5000))
    return np.c_[1 - rare, rare], (np.random.default_rng(1).random(5000) < rare).astype(int)


@pytest.mark.parametrize(
    ("offset", "metric", "favoured"),
    [(-2, "accuracy", False), (-2, "balanced-accuracy", True), (-5, "accuracy", True)],
)
def test_a_balanced_metric_or_a_very_rare_class_is_favoured(offset, metric, favoured):
    assert Classes(np.arange(2)).deciding(None, chances(offset)[0], metric).favours == favoured


@pytest.mark.parametrize("metric", ["macro-f1", "balanced-accuracy"])
@pytest.mark.parametrize("kind", [Classes, LabelSets])
def test_the_decision_gains_without_having_seen_a_label(kind, metric):
    outputs, values = chances(-4)
    if kind is LabelSets:
        outputs, values = outputs[:, 1:], values[:, None] == 1
    plain = kind(np.arange(outputs.shape[1]))
    favoured = plain.deciding(None, outputs, metric)
    assert favoured.score(metric, values, outputs) > plain.score(metric, values, outputs) + 0.03


def test_the_confidence_is_the_probability_of_the_prediction():
    target = Classes(np.array(["no", "yes"]), favour=np.log([1, 10]))
    columns = target.columns(np.array([[0.8, 0.2], [0.95, 0.05]]), pl.Series([None, None]))
    assert columns["prediction"].to_list() == ["yes", "no"]
    assert columns["confidence"].tolist() == [0.2, 0.95]
    assert columns["p_yes"].tolist() == [0.2, 0.05]


@pytest.mark.parametrize(("model", "checked"), [("auto", True), ("mlp", True), ("mlp", False)])
def test_a_rare_class_keeps_its_true_probability(model, checked, tmp_path):
    random = np.random.default_rng(0)
    truth = np.arange(2000) % 100 < 3
    features = 1.2 * truth[:, None] + random.normal(size=(2000, 2))
    graph = hopstack.Graph.from_scipy(None, features, np.where(np.arange(2000) < 900, truth, None))
    fitted = hopstack.NodeClassifier(
        model, metric="macro-f1", effort="quick", cross_validate=checked
    )
    fitted.fit(graph).save(tmp_path / "model")
    loaded = hopstack.load(tmp_path / "model")
    rare, answers = loaded.predict_proba(graph)[900:, 1], loaded.predict(graph)[900:]
    assert rare.mean() == pytest.approx(0.03, rel=0.25)
    assert answers.sum() > 2 * np.sum(rare > 0.5)
    assert rare[answers].min() >= rare[~answers].max()
    np.testing.assert_array_equal(answers, fitted.predict(graph)[900:])
