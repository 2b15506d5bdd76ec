import generated
import numpy as np
import pytest

from hopstack import Graph
from hopstack.analysis.explain.comparison import advantage, linear_on_features
from hopstack.targets.label_sets import LabelSets
from hopstack.validation.held_out import HeldOut


def answers(right, count):
    """Held-out predictions of which the first are right."""
    targets = np.arange(count) % 2
    chances = np.eye(2)[np.where(np.arange(count) < right, targets, 1 - targets)]
    return HeldOut(generated.examples(targets), chances, "a test")


@pytest.mark.parametrize(
    ("ours", "theirs", "count", "expected"),
    [(180, 150, 200, 1), (150, 180, 200, -1), (47, 44, 50, 0), (2, 0, 2, 0), (9, 9, 10, 0)],
)
def test_a_lead_must_be_more_than_chance(ours, theirs, count, expected):
    rival = answers(theirs, count)
    assert advantage("accuracy", answers(ours, count), rival) == expected


def test_the_linear_model_learns_from_features_and_never_sees_the_rows_that_it_scores():
    adjacency, telling, truth = generated.communities()
    noise, found = np.random.default_rng(0).normal(size=(90, 200)), []
    for features in (telling, noise):
        blocks = generated.blocks_of(Graph.from_scipy(adjacency, features, truth))
        held_out = HeldOut(blocks.known, np.zeros((90, 3)), "folds")
        scores = linear_on_features(blocks, held_out)
        found.append(blocks.known.score("accuracy", scores))
    assert found[0] > 0.8
    assert found[1] < 0.5


def test_the_constant_answer_to_multi_label_data_is_not_the_empty_one():
    targets = np.random.default_rng(0).random((300, 3)) < [0.02, 0.4, 0.35]
    assert LabelSets(np.arange(3)).best_constant(targets, "micro-f1").tolist() == [0, 1, 1]
