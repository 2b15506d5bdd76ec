import generated
import numpy as np
import pytest

from hopstack import Graph
from hopstack.insight.comparison import advantage, best_constant, linear_on_features
from hopstack.targets.metrics import score
from hopstack.training.problem import Examples, HeldOut


def answers(right, count):
    """Held-out predictions of which the first are right."""
    targets = np.arange(count) % 2
    chances = np.eye(2)[np.where(np.arange(count) < right, targets, 1 - targets)]
    return HeldOut(Examples(np.arange(count), targets), chances, "a test")


@pytest.mark.parametrize(
    ("ours", "theirs", "count", "expected"),
    [(180, 150, 200, 1), (150, 180, 200, -1), (47, 44, 50, 0), (2, 0, 2, 0), (9, 9, 10, 0)],
)
def test_a_lead_must_be_more_than_chance(ours, theirs, count, expected):
    rival = answers(theirs, count).probabilities
    assert advantage("accuracy", answers(ours, count), rival) == expected


def test_the_linear_model_learns_from_features_and_never_sees_the_rows_that_it_scores():
    adjacency, telling, truth = generated.communities()
    noise, found = np.random.default_rng(0).normal(size=(90, 200)), []
    for features in (telling, noise):
        inputs, labels = generated.problem(Graph.from_scipy(adjacency, features, truth))
        held_out = HeldOut(labels.train, np.zeros((90, 3)), "folds")
        scores = linear_on_features(inputs, labels.train, held_out, seed=0)
        found.append(score("accuracy", labels.train.targets, scores))
    assert found[0] > 0.8
    assert found[1] < 0.5


def test_the_constant_answer_to_multi_label_data_is_not_the_empty_one():
    targets = np.random.default_rng(0).random((300, 3)) < [0.02, 0.4, 0.35]
    held_out = HeldOut(Examples(np.arange(300), targets), np.zeros((300, 3)), "a test")
    assert best_constant("micro-f1", held_out)[0].tolist() == [0, 1, 1]
