import generated
import numpy as np
import pytest

import hopstack
from hopstack import InputError, NodeClassifier
from hopstack.runtime.messages import collecting_notes
from hopstack.targets.classes import Classes
from hopstack.targets.examples import Examples
from hopstack.targets.label_sets import LabelSets
from hopstack.validation.held_out import HeldOut
from hopstack.validation.sets import Sets


def prediction_sets(held_out, probabilities, coverage):
    return Sets.covering(held_out, coverage).of(probabilities)


def held(values, probabilities, kind=Classes):
    target = kind(np.arange(probabilities.shape[1]))
    return HeldOut(Examples(target, np.arange(len(values)), values), probabilities, "a test")


def overconfident(count, random):
    """Classes drawn from one set of chances, and forecasts that exaggerate those chances."""
    chances = random.dirichlet(np.ones(5), count)
    classes = (random.random((count, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    return classes, chances**3 / (chances**3).sum(axis=1, keepdims=True)


@pytest.mark.parametrize("coverage", [0.8, 0.9, 0.97])
def test_sets_cover_as_asked_even_if_the_model_is_overconfident(coverage):
    random = np.random.default_rng(0)
    calibration, (classes, forecasts) = overconfident(4000, random), overconfident(4000, random)
    sets = prediction_sets(held(*calibration), forecasts, coverage)
    assert sets[np.arange(4000), classes].mean() == pytest.approx(coverage, abs=0.02)
    assert sets[np.arange(4000), forecasts.argmax(axis=1)].all()


def test_a_multi_label_set_holds_all_of_a_rows_labels():
    random = np.random.default_rng(0)
    chances = random.beta(0.4, 1.2, (6000, 6))
    labels = random.random(chances.shape) < chances
    sets = prediction_sets(held(labels[:3000], chances[:3000], LabelSets), chances[3000:], 0.9)
    assert (sets | ~labels[3000:]).all(axis=1).mean() == pytest.approx(0.9, abs=0.025)


def test_ninety_percent_takes_nine_labels_and_then_goes_by_the_worst():
    first = np.linspace(0.2, 0.9, 9)
    chances, new = np.c_[first, 1 - first], np.array([[0.79, 0.21], [0.81, 0.19]])
    with pytest.raises(InputError, match="takes 9 held-out labels, and the fit had 8"):
        prediction_sets(held(np.zeros(8, int), chances[:8]), new, 0.9)
    with collecting_notes() as notes:
        sets = prediction_sets(held(np.zeros(9, int), chances), new, 0.9)
    assert sets.tolist() == [[True, True], [True, False]]
    assert "only 9 held-out labels" in notes[0].text


@pytest.mark.parametrize("coverage", [0, 1, 90, float("nan")])
def test_a_coverage_that_is_no_share_is_refused(coverage):
    with pytest.raises(InputError, match="between 0 and 1"):
        prediction_sets(None, np.eye(2), coverage)


def test_a_model_needs_held_out_labels_and_keeps_them_in_its_file(tmp_path):
    graph, _ = generated.labelled_graph()
    with pytest.raises(InputError, match="cross_validate=True"):
        NodeClassifier("label-propagation").fit(graph).predict_sets(graph)
    model = NodeClassifier("label-propagation", cross_validate=True).fit(graph)
    model.save(tmp_path / "model.safetensors")
    sets = hopstack.load(tmp_path / "model.safetensors").predict_sets(graph, 0.95)
    assert sets.shape == (90, 3)
    assert np.array_equal(sets, model.predict_sets(graph, 0.95))
