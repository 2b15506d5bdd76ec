import numpy as np
import pytest
from sklearn import metrics as reference

from hopstack.runtime.messages import InputError
from hopstack.targets.classes import Classes
from hopstack.targets.label_sets import LabelSets

TWO_CLASSES, TWO_LABELS = Classes(np.arange(2)), LabelSets(np.arange(2))


def all_scores(kind, values, probabilities):
    target = kind(np.arange(probabilities.shape[1]))
    return {metric: target.score(metric, values, probabilities) for metric in target.metrics}


def tied_probabilities(random, classes):
    counts = random.integers(1, 5, (200, classes))
    return counts / counts.sum(axis=1, keepdims=True)


def test_many_classes_match_scikit_learn():
    random = np.random.default_rng(0)
    values, probabilities = random.integers(0, 4, 200), tied_probabilities(random, 4)
    answers = probabilities.argmax(axis=1)
    assert all_scores(Classes, values, probabilities) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(values, answers),
            "balanced-accuracy": reference.balanced_accuracy_score(values, answers),
            "macro-f1": reference.f1_score(values, answers, average="macro"),
            "micro-f1": reference.f1_score(values, answers, average="micro"),
            "roc-auc": reference.roc_auc_score(values, probabilities, multi_class="ovr"),
            "pr-auc": reference.average_precision_score(values, probabilities),
        }
    )


def test_multilabel_matches_scikit_learn():
    random = np.random.default_rng(1)
    values, probabilities = random.random((200, 3)) < 0.3, tied_probabilities(random, 3)
    answers = probabilities >= 0.5
    balanced = map(reference.balanced_accuracy_score, values.T, answers.T)
    assert all_scores(LabelSets, values, probabilities) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(values, answers),
            "balanced-accuracy": np.mean(list(balanced)),
            "macro-f1": reference.f1_score(values, answers, average="macro"),
            "micro-f1": reference.f1_score(values, answers, average="micro"),
            "roc-auc": reference.roc_auc_score(values, probabilities),
            "pr-auc": reference.average_precision_score(values, probabilities),
        }
    )


@pytest.mark.parametrize("rare", [0, 1])
def test_of_two_classes_pr_auc_is_the_rarer_ones(rare):
    random = np.random.default_rng(2)
    is_rare, probabilities = random.random(200) < 0.1, tied_probabilities(random, 2)
    expected = reference.average_precision_score(is_rare, probabilities[:, rare])
    values = np.where(is_rare, rare, 1 - rare)
    assert TWO_CLASSES.score("pr-auc", values, probabilities) == pytest.approx(expected)


def test_absent_classes_are_left_out():
    assert set(all_scores(Classes, np.array([0, 2]), np.eye(3)[[0, 2]]).values()) == {1}
    assert TWO_CLASSES.score("roc-auc", np.array([1, 1]), np.eye(2)) == 0.5
    assert np.isfinite(
        [*all_scores(LabelSets, np.zeros((2, 2), bool), np.zeros((2, 2))).values()]
    ).all()
    assert np.isnan(TWO_CLASSES.score("accuracy", np.array([], int), np.empty((0, 2))))


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    probabilities = np.array([[0.75, 0.25]] * 4 + [[1, 0]] * 4)
    assert TWO_CLASSES.calibration_error(np.array([0, 0, 0, 1, 0, 0, 1, 1]), probabilities) == 0.25
    assert TWO_LABELS.calibration_error(np.array([[True, False]]), np.array([[0.75, 0.25]])) == 0.25


def test_an_unknown_metric_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'roc-auc'"):
        TWO_CLASSES.score("roc_auc", np.array([0]), np.eye(2)[:1])
