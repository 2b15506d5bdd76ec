import numpy as np
import pytest
from sklearn import metrics as reference

from hopstack.messages import InputError
from hopstack.targets.metrics import all_scores, calibration_error, score


def tied_probabilities(random, classes):
    counts = random.integers(1, 5, (200, classes))
    return counts / counts.sum(axis=1, keepdims=True)


def test_many_classes_match_scikit_learn():
    random = np.random.default_rng(0)
    targets, probabilities = random.integers(0, 4, 200), tied_probabilities(random, 4)
    answers = probabilities.argmax(axis=1)
    assert all_scores(targets, probabilities) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(targets, answers),
            "balanced-accuracy": reference.balanced_accuracy_score(targets, answers),
            "macro-f1": reference.f1_score(targets, answers, average="macro"),
            "micro-f1": reference.f1_score(targets, answers, average="micro"),
            "roc-auc": reference.roc_auc_score(targets, probabilities, multi_class="ovr"),
            "pr-auc": reference.average_precision_score(targets, probabilities),
        }
    )


def test_multilabel_matches_scikit_learn():
    random = np.random.default_rng(1)
    targets, probabilities = random.random((200, 3)) < 0.3, tied_probabilities(random, 3)
    answers = probabilities >= 0.5
    balanced = map(reference.balanced_accuracy_score, targets.T, answers.T)
    assert all_scores(targets, probabilities) == pytest.approx(
        {
            "accuracy": reference.accuracy_score(targets, answers),
            "balanced-accuracy": np.mean(list(balanced)),
            "macro-f1": reference.f1_score(targets, answers, average="macro"),
            "micro-f1": reference.f1_score(targets, answers, average="micro"),
            "roc-auc": reference.roc_auc_score(targets, probabilities),
            "pr-auc": reference.average_precision_score(targets, probabilities),
        }
    )


@pytest.mark.parametrize("rare", [0, 1])
def test_of_two_classes_pr_auc_is_the_rarer_ones(rare):
    random = np.random.default_rng(2)
    is_rare, probabilities = random.random(200) < 0.1, tied_probabilities(random, 2)
    expected = reference.average_precision_score(is_rare, probabilities[:, rare])
    targets = np.where(is_rare, rare, 1 - rare)
    assert score("pr-auc", targets, probabilities) == pytest.approx(expected)


def test_absent_classes_are_left_out():
    assert set(all_scores(np.array([0, 2]), np.eye(3)[[0, 2]]).values()) == {1}
    assert score("roc-auc", np.array([1, 1]), np.eye(2)) == 0.5
    assert np.isfinite([*all_scores(np.zeros((2, 2), bool), np.zeros((2, 2))).values()]).all()
    assert np.isnan(score("accuracy", np.array([], int), np.empty((0, 2))))


def test_calibration_error_is_the_gap_between_confidence_and_accuracy():
    probabilities = np.array([[0.75, 0.25]] * 4 + [[1, 0]] * 4)
    assert calibration_error(np.array([0, 0, 0, 1, 0, 0, 1, 1]), probabilities) == 0.25
    assert calibration_error(np.array([[True, False]]), np.array([[0.75, 0.25]])) == 0.25


def test_an_unknown_metric_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'roc-auc'"):
        score("roc_auc", np.array([0]), np.eye(1))
